"""Each family's histogram of the gaps between its calls, which is all that a summary keeps of their times."""

from collections.abc import Iterator

import numpy as np
import pandas as pd
import pyarrow as pa

from coldchain import progress
from coldchain.arrays import NEVER, Ints, grouping_order
from coldchain.profile.call_times import period_of, run_calls
from coldchain.profile.counted_calls import SpreadCalls, counted_calls
from coldchain.profile.stored import StoredProfile
from coldchain.units import MINUTE

# Bins are a tenth wide. Timers and keep-alives come in whole minutes, so those are edges too.
_EDGES = np.union1d(np.ceil(MINUTE * 10 ** (np.arange(-187, 200) / 24)), MINUTE * np.arange(1, 241)).astype(np.int64)
_BINS = len(_EDGES) + 1
_RUNS_AT_ONCE, _LEAST_PILE = 10_000_000, 2_000_000


def measure_gaps(profile: StoredProfile, of_jobs: bool = False) -> pa.Table | None:
    """A row per family and bin: its mean `gap`, to four digits, and its `count`. None if the trace has no times.

    The gap from a family's last call round to its first is among them, so its gaps add up to the window. With
    `of_jobs`, a call is the beginning of a job, and some families have none.
    """
    tally = _Tally(len(profile.family_table))
    with progress.stage_of_tasks("Measuring gaps", profile.facts.totals["runs"]) as report:
        for calls in _calls(profile, of_jobs):
            tally.add(calls)
            report(len(calls.time))
    if profile.facts.kind == "counts":
        period = profile.facts.window["end"] - profile.facts.window["start"]
    else:
        period = period_of(
            int(tally.first.min()), int(tally.last.max()), profile.facts.totals["jobs" if of_jobs else "runs"]
        )
    if period == 0:
        return None
    called = np.flatnonzero(tally.first != NEVER)
    tally.count(called, period - (tally.last - tally.first)[called])
    bins = tally.pooled()
    kind, number = np.divmod(bins.index.to_numpy(), _BINS)
    mean = (bins["total"] / bins["count"]).to_numpy()
    step = 10 ** np.maximum(np.floor(np.log10(mean.clip(1))) - 3, 0)
    gap = (np.round(mean / step) * step).clip(max=np.append(_EDGES, NEVER)[number] - 1).astype(np.int64)
    return pa.table({"family": profile.family_index[kind], "gap": gap, "count": bins["count"].to_numpy()})


def _calls(profile: StoredProfile, of_jobs: bool) -> Iterator[SpreadCalls]:
    """Each family's in order of time."""
    kinds = np.arange(len(profile.family_table))
    if profile.facts.kind == "counts":
        yield from counted_calls(profile.read_parts("counts"), profile.family_index, kinds, np.random.default_rng)
        return
    turn = profile.family_table["runs"].cumsum().to_numpy() // _RUNS_AT_ONCE
    for number in np.unique(turn):
        calls = pd.concat(part[["kind", "time"]][turn[part["kind"]] == number] for part in run_calls(profile, of_jobs))
        calls = calls.sort_values("time")
        if len(calls):
            yield SpreadCalls(calls["kind"].to_numpy(), calls["time"].to_numpy())


class _Tally:
    def __init__(self, families: int) -> None:
        self.first, self.last = np.full(families, NEVER), np.zeros(families, np.int64)
        self._piles: list[pd.DataFrame] = []

    def add(self, calls: SpreadCalls) -> None:
        order = grouping_order(calls.caller)
        kind, time = calls.caller[order], calls.time[order]
        begins = np.flatnonzero(np.append(True, kind[1:] != kind[:-1]))
        gaps, called = np.diff(time, prepend=0), kind[begins]
        gaps[begins] = np.where(self.first[called] == NEVER, -1, time[begins] - self.last[called])
        self.first[called] = np.minimum(self.first[called], time[begins])
        self.last[called] = time[np.append(begins[1:], len(time)) - 1]
        self.count(kind[gaps >= 0], gaps[gaps >= 0])

    def count(self, kind: Ints, gaps: Ints) -> None:
        cell = kind.astype(np.int64) * _BINS + np.searchsorted(_EDGES, gaps, "right")
        self._piles.append(pd.DataFrame({"total": gaps, "count": 1}).groupby(cell, sort=False).sum())
        if sum(map(len, self._piles[1:])) > max(len(self._piles[0]), _LEAST_PILE):
            self._piles = [self.pooled()]

    def pooled(self) -> pd.DataFrame:
        return pd.concat(self._piles).groupby(level=0).sum()
