"""Setups that slow each other: each machine's `setup_lanes`, and how long each setup would have taken alone.

While k setups are under way on a machine, each does min(1, lanes ÷ k) of its work per unit of time. So any choice of
lanes gives each observed setup an amount of work. The right lanes make that work the same on every machine, and the
same whether a setup began alone or in a crowd. On a machine that is full, the work may include an eviction.
"""

from dataclasses import dataclass
from itertools import pairwise

import numpy as np
import pandas as pd
from scipy.optimize import brentq

from coldchain.arrays import Floats, Ints
from coldchain.platform.model import Platform
from coldchain.profile.observations import Observations, ends_of
from coldchain.units import MICROSECONDS, format_time, typed_time
from pipeline.validation.evictions import memory_per_place
from pipeline.validation.fit import Fit, machine_numbers, machines_of

_FEW_IN_ALL, _FEW_ON_A_MACHINE = 20, 5
_MOST_UNEXPLAINED = 0.8  # of the variance of log setup times. If lanes explain less, setups do not contend
_ROUNDS, _STANDARD_ERRORS = 20, 4


@dataclass(frozen=True)
class SharedSetups:
    lanes: "pd.Series[float]"  # by machine. Infinite where setups never slowed each other
    setups: pd.DataFrame  # a row for each, with `machine`, `family`, `time`, `crowd` and `work`, less any eviction
    eviction_time: float

    def fits(self, base: Platform) -> list[Fit]:
        """A machine that the logs do not show gets the median of the others."""
        numbers, count = machine_numbers(list(self.lanes.index), base), len(machines_of(base))
        if numbers is None:
            why = (
                f"setups slow each other on the log's {len(self.lanes):,} machines, but the base has {count:,}. "
                "Give --platform a base with those machines"
            )
            return [Fit(("machines", "setup_lanes"), None, why)]
        seen = self.setups.groupby("machine").agg(count=("time", "size"), time=("time", "mean"), most=("crowd", "max"))
        names, fits = {number: name for name, number in numbers.items()}, []
        if self.eviction_time:
            basis = f"{self.setups['evicts'].sum():,} setups on machines that had filled up were that much more work"
            fits.append(Fit(("environments", "eviction_time"), typed_time(self.eviction_time), basis))
        for number in range(count):
            lanes, basis = float(self.lanes.median()), "the median of the others, since it had too few setups"
            if number in names:
                lanes, own = float(self.lanes[names[number]]), seen.loc[names[number]].to_dict()
                basis = (
                    f"{own['count']:,.0f} setups on the log's machine {names[number]}, up to {own['most']:,.0f} at "
                    f"once, that took {format_time(float(own['time']), MICROSECONDS)} on average"
                )
            value = float(f"{max(lanes, 0.001):.3g}") if np.isfinite(lanes) else "unlimited"
            fits.append(Fit(("machines", str(number + 1), "setup_lanes"), value, basis))
        return fits


def fit_lanes(logs: list[Observations], overhead: float, base: Platform) -> SharedSetups | None:
    """None if too few setups were seen on known machines, or if they do not slow each other."""
    setups = pd.concat(_setups(log, overhead, base).assign(log=number) for number, log in enumerate(logs))
    setups = setups[setups.groupby("machine")["is_whole"].transform("sum") >= _FEW_ON_A_MACHINE]
    if setups["is_whole"].sum() < _FEW_IN_ALL:
        return None
    crowds = _Crowds(setups)
    lanes = crowds.best_lanes()
    if setups["evicts"].any() and not crowds.shows_evictions(crowds.work(lanes)):
        crowds = _Crowds(setups.assign(evicts=False))
        lanes = crowds.best_lanes()
    work = crowds.work(lanes)
    if np.var(crowds.residuals(work)) >= _MOST_UNEXPLAINED * np.var(crowds.residuals(crowds.setups["time"].to_numpy())):
        return None
    eviction_time = crowds.eviction_time(work)
    own_work = np.maximum(work - eviction_time * crowds.setups["evicts"], work / 10)
    return SharedSetups(
        pd.Series(lanes, crowds.names), crowds.setups.assign(work=own_work, crowd=crowds.crowd), eviction_time
    )


def _setups(log: Observations, overhead: float, base: Platform) -> pd.DataFrame:
    cold, has_one_machine = log.cold_starts, len(machines_of(base)) == 1
    waited = (cold["observed_latency"] - cold["duration"] - overhead).where(cold["has_own_latency"])
    setups = pd.DataFrame(
        {
            "machine": cold["machine"].fillna("0") if has_one_machine and not log.has_machines else cold["machine"],
            "family": cold["family"],
            "memory": cold["memory"],
            "time": cold["setup"].fillna(waited),
            "end": ends_of(cold) - cold["duration"],
        }
    ).dropna()
    setups = setups[(setups["time"] > 0) & log.has_times]
    setups["evicts"] = setups.groupby("machine")["memory"].cumsum() > memory_per_place(base, has_machines=True)
    # A log lacks the calls that were under way when it ended, so the last setups had rivals that it does not show.
    is_whole = setups["end"] <= log.span - setups.groupby("machine")["time"].transform("max")
    is_enough = is_whole.groupby(setups["machine"]).transform("mean") >= 0.5
    return setups.assign(is_whole=is_whole | ~is_enough)


class _Crowds:
    """Each machine's time, cut into stretches in which the same setups were under way."""

    def __init__(self, setups: pd.DataFrame) -> None:
        machine, self.names = pd.factorize(setups["machine"])
        count, is_whole = len(setups), setups["is_whole"].to_numpy(bool)
        times = np.append(setups["end"] - setups["time"], setups["end"])
        change = np.repeat([1, -1], count)
        order = np.lexsort((change, times, np.tile(setups["log"], 2), np.tile(machine, 2)))
        # After each beginning or end, until the next.
        self._under_way: Ints = change[order].cumsum()
        self._length: Floats = np.diff(times[order], append=0) * (self._under_way > 0)
        self._owner: Ints = np.tile(machine, 2)[order]
        self._first, self._last = (positions[is_whole] for positions in np.argsort(order).reshape(2, count))
        self.setups, self._machine = setups[is_whole], machine[is_whole]
        self._evicts = self.setups["evicts"].to_numpy(float)
        self._family = pd.factorize(self.setups["family"])[0]
        self.crowd = self._under_way[self._first]  # as each began, itself included
        spent = self._length * (change * np.tile(is_whole, 2))[order].cumsum()
        bounds = np.searchsorted(self._owner, np.arange(len(self.names) + 1))
        self._curves = [
            _work_by_lanes(self._under_way[start:stop], spent[start:stop]) for start, stop in pairwise(bounds)
        ]

    def work(self, lanes: Floats) -> Floats:
        pace = np.minimum(1, lanes[self._owner] / np.maximum(self._under_way, 1))
        done = np.append(0, (self._length * pace).cumsum())
        return np.asarray(np.maximum(done[self._last] - done[self._first], 1))

    def residuals(self, work: Floats) -> Floats:
        """How far each is from the usual, on a log scale."""
        return _less_group_means(np.log(work / self._usual(work)), self._family)

    def eviction_time(self, work: Floats) -> float:
        """How much more work a setup is once its machine has filled up, family by family."""
        evicts = _less_group_means(self._evicts, self._family)
        return max(float(evicts @ work / (evicts @ evicts)), 0) if evicts.any() else 0

    def shows_evictions(self, work: Floats) -> bool:
        evicts, time = _less_group_means(self._evicts, self._family), self.eviction_time(work)
        is_beyond_chance = time * np.linalg.norm(evicts) > _STANDARD_ERRORS * np.std(work - self._usual(work))
        return bool(is_beyond_chance and time > work.mean() / 10)

    def _usual(self, work: Floats) -> Floats:
        """What each would be, were its family's setups all alike."""
        of_evictions = self.eviction_time(work) * self._evicts
        return np.asarray(np.maximum(work - _less_group_means(work - of_evictions, self._family), 1))

    def best_lanes(self) -> Floats:
        """Lanes of 0.5 and setups of 1 s act just as lanes of 1 and 2 s do, so the fastest machine gets at least 1."""
        counts = np.bincount(self._machine)
        at_one_lane, unhindered = (np.array([curve[end] for curve in self._curves]) / counts for end in (1, -1))
        least, most = at_one_lane.min() / 4, unhindered.max()
        if self._crowding_left(most) <= 0:
            return self._lanes_for(most)
        least = brentq(lambda setup: min(self._lanes_for(setup).max(), 2) - 1, least, most, rtol=1e-4)
        if self._crowding_left(1.001 * least) >= 0:
            return self._lanes_for(least)
        return self._lanes_for(brentq(self._crowding_left, 1.001 * least, most, rtol=1e-4))

    def _lanes_for(self, mean_setup: float) -> Floats:
        """Those with which each machine does the work of its setups, if that is so much on average."""
        usual = np.full(len(self._family), mean_setup)
        for _ in range(_ROUNDS):
            needed = np.bincount(self._machine, usual)
            pairs = zip(needed, self._curves, strict=True)
            lanes = np.array([np.interp(work, curve, np.arange(len(curve)), right=np.inf) for work, curve in pairs])
            usual = self._usual(self.work(lanes))
            usual *= mean_setup / usual.mean()
        return lanes

    def _crowding_left(self, mean_setup: float) -> float:
        """Above 0 if setups that began in a crowd still seem to be more work. Below 1 lane, no choice changes that."""
        lanes = self._lanes_for(mean_setup)
        excess = _less_group_means(self.residuals(self.work(lanes)), self._machine)
        return float((excess * np.log(self.crowd))[lanes[self._machine] >= 1].sum())


def _work_by_lanes(under_way: Ints, spent: Floats) -> Floats:
    """The work that a machine's setups get done with 0, 1, 2, … lanes. In between, it is linear."""
    by_crowd = np.bincount(under_way, spent)[1:]
    gain_per_lane = (by_crowd / np.arange(1, len(by_crowd) + 1))[::-1].cumsum()[::-1]
    return np.append(0, gain_per_lane.cumsum())


def _less_group_means(values: Floats, group: Ints) -> Floats:
    return np.asarray(values - (np.bincount(group, values) / np.bincount(group))[group])
