"""Random draws that take each part of a distribution in its turn.

A few jobs hold much of a trace's work. Drawn independently, a workload would have them twice or not at all.
"""

import numpy as np

from coldchain.arrays import Floats, Ints, grouping_order, offsets_of, places_in_groups

_MOST = 4096


class Strata:
    """Numbers from 0 to 1. Any `counts[g]` draws in a row for the group `g` have one in each of as many equal parts."""

    def __init__(self, counts: Ints, rng: np.random.Generator, reach: int | None = None) -> None:
        """With a `reach`, the parts come in their order, shuffled only among that many neighbours."""
        self._counts = counts.clip(1, None if reach else _MOST)
        self._is_capped, self._rng, self._first = counts > self._counts, rng, offsets_of(self._counts)
        shuffled = rng.permutation(self._first[-1])
        if reach:
            shuffled = shuffled[grouping_order(shuffled // reach)]
        group = np.repeat(np.arange(len(counts)), self._counts)
        self._turns = shuffled[grouping_order(group[shuffled])] - self._first[group]
        self._drawn = np.zeros(len(counts), np.int64)

    def anywhere(self, groups: Ints) -> Floats:
        return np.asarray((self._next_parts(groups) + self._rng.random(len(groups))) / self._counts[groups])

    def middles(self, groups: Ints) -> Floats:
        """Of the parts, which for quantiles of that many values gives the values themselves."""
        within = np.where(self._is_capped[groups], self._rng.random(len(groups)), 0.5)
        return np.asarray((self._next_parts(groups) + within) / self._counts[groups])

    def _next_parts(self, groups: Ints) -> Ints:
        if len(groups) == 0:
            return groups
        turn = self._drawn[groups] + places_in_groups(groups, grouping_order(groups))
        self._drawn += np.bincount(groups, minlength=len(self._drawn))
        return np.asarray(self._turns[self._first[groups] + turn % self._counts[groups]])


def in_proportion(weights: Floats, count: int, rng: np.random.Generator) -> Ints:
    """That many indexes in random order, each as nearly as often as its weight says."""
    ends = np.cumsum(weights)
    points = (np.arange(count) + rng.random(count)) / max(count, 1) * ends[-1]
    return rng.permutation(np.searchsorted(ends, points, "right").clip(max=len(ends) - 1).astype(np.int32))
