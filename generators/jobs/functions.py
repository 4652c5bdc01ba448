"""Gives each of a fixed set of functions a family to copy, so that their calls together are like the trace's."""

from dataclasses import dataclass

import numpy as np

from coldchain.arrays import Floats, Ints
from generators.catalogue import Catalogue

_MOST_TRIES, _TRIED_FUNCTIONS = 300, 2_000_000


@dataclass(frozen=True)
class Wanted:
    # By function
    calls: Floats  # how often it is called, in any unit
    length: Floats  # the longer ones get the longer families
    # The families that are called besides, and how often.
    fixed_entries: Ints
    fixed_calls: Floats


def matched_entries(wanted: Wanted, catalogue: Catalogue, widths: Floats, rng: np.random.Generator) -> Ints:
    """An entry of the catalogue for each function. `widths` are the tasks that a call makes, by kind.

    Functions and families are both laid out by length, each as wide as its share of the calls, and a function takes a
    family that lies beside it. Rare long families set the mean, so of many such draws the one nearest to it is kept.
    """
    kinds = catalogue.kinds
    width, mean = widths[kinds], catalogue.table["duration_mean"].to_numpy()[kinds]
    weights = catalogue.weights / width[: len(catalogue.weights)]
    by_length = np.argsort(catalogue.table["duration_p50"].to_numpy()[kinds[: len(weights)]], kind="stable")
    family_ends = np.cumsum(weights[by_length]) / weights.sum()
    target = float(catalogue.weights @ mean[: len(weights)])

    order = np.lexsort((rng.random(len(wanted.calls)), wanted.length))
    shares = wanted.calls[order] / (wanted.calls.sum() or 1)
    starts, calls = np.cumsum(shares) - shares, np.append(wanted.calls, wanted.fixed_calls)

    def draw() -> Ints:
        entries = np.empty(len(order), np.int64)
        positions = np.searchsorted(family_ends, starts + shares * rng.random(len(order)), "right")
        entries[order] = by_length[positions.clip(max=len(by_length) - 1)]
        return entries

    def miss(entries: Ints) -> float:
        called = np.append(entries, wanted.fixed_entries)
        return float(abs(np.log(np.average(mean[called], weights=calls * width[called]) / target)))

    tries = int(np.clip(_TRIED_FUNCTIONS // max(len(order), 1), 1, _MOST_TRIES))
    return min((draw() for _ in range(tries)), key=miss)
