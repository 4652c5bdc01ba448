"""What happened in each interval of a run."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np
import pandas as pd

from coldchain import limits
from coldchain.arrays import NEVER, Floats, Ints
from coldchain.errors import ColdchainError, warn
from coldchain.instance.census import Census
from coldchain.results.groups import LatenciesByGroup
from coldchain.results.meter import Reading
from coldchain.results.occupancy import spread_spans
from coldchain.units import TIME, Amount

_MOST_INTERVALS = 100_000
LEVELS = ("queue", "in_flight", "environments", "memory")


@dataclass(frozen=True)
class Intervals:
    """From the first arrival, until past the last."""

    first: int
    length: int
    last_arrival: int
    is_binned: bool
    count: int = 0

    @classmethod
    def of(cls, census: Census, every: Amount, time_unit: str) -> Self:
        length = TIME.parse(every, time_unit, "every")
        if length == 0:
            raise ColdchainError("every is the length of an interval, and must be above zero.")
        return cls(census.first_arrival, length, census.last_arrival, census.jobs > limits.EXACT_JOBS)

    def number_of(self, times: Ints) -> Ints:
        numbers = times - self.first
        numbers //= self.length
        return numbers

    def covered(self, starts: Ints, ends: Ints, weights: Ints | None, since: int, until: int) -> Floats:
        """By interval: the sum of weight × time, over the parts of those spans from `since` until `until`."""
        since, until = max(since, self.first), min(until, self.first + self.count * self.length)
        within, steps = np.zeros(self.count + 1), np.zeros(self.count + 1)
        weights = np.zeros(0, np.int64) if weights is None else weights
        spread_spans(starts, ends, weights, since, until, self.first, self.length, within, steps)
        return np.asarray(within + steps.cumsum() * self.length)[:-1]


class TimelineGauge:
    """It covers the warm-up too."""

    def __init__(self, intervals: Intervals, is_closed: bool) -> None:
        """In a closed loop the last arrival is not known beforehand, so the intervals grow as the run goes."""
        self._intervals, self._is_closed = intervals, is_closed
        self._latencies = LatenciesByGroup(0, intervals.is_binned)
        self._cold_starts, self._areas = np.zeros(0, np.int64), np.zeros((len(LEVELS), 0))
        if not is_closed:
            self._extend_to(intervals.last_arrival)
        if intervals.first == intervals.last_arrival and not is_closed:
            warn("All jobs arrive at once, so the timeline has only its first interval.")
        # The last window's environments may outlast the run, whose end is known only once all its shares are in.
        self._lasting: list[tuple[Ints, Ints, Ints, int]] = []
        self._last_end = 0

    def add(self, reading: Reading) -> None:
        arrival = np.asarray(reading.records.arrival)
        if self._is_closed:
            self._extend_to(int(arrival.max()) if reading.until == NEVER else reading.until)
        intervals, calls = self._intervals, reading.calls
        self._latencies.add(intervals.number_of(arrival), reading.latency, reading.is_over, reading.is_ok)
        pool, created, removed = map(reading.of_environments, ("pool", "created", "removed"))
        started = intervals.number_of(created[reading.new_environments()])
        self._cold_starts += np.bincount(started[started < intervals.count], minlength=intervals.count)

        dequeued = calls["placed"] if reading.records.earlier is None else np.minimum(calls["placed"], calls["end"])
        self._areas[0] += intervals.covered(calls["release"], dequeued, None, reading.since, reading.until)
        self._areas[1] += intervals.covered(calls["placed"], calls["end"], None, reading.since, reading.until)
        self._last_end, memory = max(self._last_end, reading.jobs.last_end), reading.pools.function_memory[pool]
        if reading.until == NEVER:
            self._lasting.append((created.copy(), removed.copy(), memory, reading.since))
        else:
            self._areas[2:] += self._held(created, removed, memory, reading.since, reading.until)

    def _extend_to(self, time: int) -> None:
        count = max((time - self._intervals.first) // self._intervals.length + 1, self._intervals.count)
        limits.require_within("Intervals (give a longer --every)", count, _MOST_INTERVALS)
        more, self._intervals = (0, count - self._intervals.count), replace(self._intervals, count=count)
        self._cold_starts, self._areas = np.pad(self._cold_starts, more), np.pad(self._areas, ((0, 0), more))
        self._latencies.extend(count)

    def _held(self, created: Ints, removed: Ints, memory: Ints, since: int, until: int) -> Floats:
        """Of environments, and of their memory."""
        return np.array(
            [self._intervals.covered(created, removed, one, since, until) for one in (np.sign(memory), memory)]
        )

    def merge(self, other: Self) -> None:
        self._latencies.merge(other._latencies)
        self._cold_starts += other._cold_starts
        self._areas += other._areas
        self._lasting += other._lasting
        self._last_end = max(self._last_end, other._last_end)

    def table(self) -> pd.DataFrame:
        """A row for each interval. Its LEVELS are means, and the rest is of the jobs that arrived in it."""
        intervals, counts = self._intervals, self._latencies.counts
        numbers = np.arange(intervals.count)
        columns = {"start": numbers * intervals.length, "jobs": counts}
        columns |= {name: own.astype(float) for name, own in self._latencies.figures(numbers, "p95", "p99").items()}
        areas = self._areas.copy()
        for environments in self._lasting:
            areas[2:] += self._held(*environments, self._last_end)
        lengths = (self._last_end - intervals.first - columns["start"]).clip(1, intervals.length)
        levels = dict(zip(LEVELS, areas / lengths, strict=True))
        return pd.DataFrame(
            columns | {"cold_starts": self._cold_starts} | levels | {"failed": self._latencies.failed_shares(numbers)}
        )
