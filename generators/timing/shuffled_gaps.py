"""Calls drawn from a summary's histograms of gaps, for as long as anyone asks."""

from collections.abc import Callable, Iterator

import numpy as np

from coldchain.arrays import NEVER, Ints, offsets_of
from coldchain.errors import ColdchainError
from coldchain.profile.call_times import kinds_of
from coldchain.profile.counted_calls import SpreadCalls
from coldchain.profile.model import Profile

_FIRST_PIECE, _PIECE = 1 << 12, 1 << 21
_DRAWS_PER_WINDOW, _LEAST_DRAWN = 256, 256
_MOST_EXACT = 10**9  # NumPy draws without replacement only from fewer


class ShuffledGaps:
    """Over each window, a family has each of its gaps once, in a new order. So it keeps its number of calls."""

    def __init__(self, profile: Profile, of_jobs: bool = False) -> None:
        """With `of_jobs`, they are the gaps between the jobs that a family begins."""
        has_own_table = of_jobs and not profile.has_single_calls
        has_times = profile.facts.origins["arrival"] != "synthesized"
        table = profile.read_job_table("job_gaps") if has_own_table and has_times else profile.read_gaps()
        if table is None:
            raise ColdchainError(
                f"The summary {profile.path} has no times for its families. Use a full profile or bundled:azure-2019, "
                "or summarize a trace with times again."
            )
        kinds, families = kinds_of(table["family"], profile.family_index), len(profile.family_index)
        self._first_bin = offsets_of(np.bincount(kinds, minlength=families))
        self._gaps, self._counts = table["gap"].to_numpy(), table["count"].to_numpy()
        self.calls_by_kind = np.bincount(kinds, self._counts, families).astype(np.int64)
        self.period = round(np.median(np.add.reduceat(self._gaps * self._counts, self._first_bin[np.unique(kinds)])))

    def calls(self, kinds: Ints, rng_of: Callable[[int], np.random.Generator]) -> Iterator[SpreadCalls]:
        """Caller `c` has the gaps of the family `kinds[c]`, and draws from `rng_of(c)`."""
        sources = [self._times(kind, rng_of(caller)) for caller, kind in enumerate(kinds.tolist())]
        ahead = [next(source) for source in sources]
        next_call = np.array([times[0] for times in ahead])
        rate = self.calls_by_kind[kinds].sum() / self.period
        size = _FIRST_PIECE
        while True:
            until, size = next_call.min() + 1 + int(min(size / rate, 2**52)), min(4 * size, _PIECE)
            callers, pieces = [], []
            for caller in np.flatnonzero(next_call < until).tolist():
                times = ahead[caller]
                while times[-1] < until:
                    callers.append(caller)
                    pieces.append(times)
                    times = next(sources[caller])
                due = np.searchsorted(times, until)
                callers.append(caller)
                pieces.append(times[:due])
                ahead[caller], next_call[caller] = times[due:], times[due]
            time = np.concatenate(pieces)
            order = np.argsort(time, kind="stable")
            yield SpreadCalls(np.repeat(np.array(callers, np.int32), list(map(len, pieces)))[order], time[order])

    def _times(self, kind: int, rng: np.random.Generator) -> Iterator[Ints]:
        bins = slice(self._first_bin[kind], self._first_bin[kind + 1])
        gaps, others = self._gaps[bins], self._counts[bins].copy()
        if len(gaps) == 0:
            yield np.array([NEVER])
        at_once = max(others.sum() // _DRAWS_PER_WINDOW, _LEAST_DRAWN)
        # The window begins within a gap, and more likely within a long one.
        straddling = rng.choice(len(gaps), p=gaps * others / (gaps @ others))
        others[straddling] -= 1
        time = int(rng.random() * gaps[straddling])
        while True:
            yield np.array([time])
            left = others.copy()
            while left.any():
                taken = _some_of(left, at_once, rng)
                times = time + rng.permutation(np.repeat(gaps, taken)).cumsum()
                yield times
                time, left = times[-1], left - taken
            time += gaps[straddling]


def _some_of(counts: Ints, wanted: int, rng: np.random.Generator) -> Ints:
    total = counts.sum()
    if total <= wanted:
        return counts
    if total < _MOST_EXACT:
        return rng.multivariate_hypergeometric(counts, wanted)
    return np.asarray(np.minimum(rng.multinomial(wanted, counts / total), counts))
