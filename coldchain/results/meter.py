"""Measures a run from its records, a window at a time. A run that is wholly in memory is one window."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, Protocol, Self

import numpy as np

from coldchain.arrays import NEVER, Flags, Ints
from coldchain.instance.columns import Columns
from coldchain.instance.extra_columns import states_of
from coldchain.instance.windows import Window
from coldchain.platform.pools import Pools
from coldchain.platform.resolved import ResolvedPlatform
from coldchain.results.bounds import Bounds
from coldchain.results.counted_jobs import CountedJobs, count_from
from coldchain.results.highest import Highest
from coldchain.results.job_reader import JobReader
from coldchain.results.occupancy import Occupancy
from coldchain.results.records import Records
from coldchain.results.states import ATTEMPT_OUTCOMES, OK, SKIPPED, WITHDRAWN
from coldchain.results.summary import PERCENTILES, new_tally
from coldchain.results.sums import Terms, sum_of
from coldchain.results.totals import Totals

_PERCENTS = tuple(PERCENTILES.values())


@dataclass(frozen=True, eq=False)
class Reading:
    """One window of a run, as a gauge sees it. Each job ends in just one, and each begins where the last stopped."""

    columns: Columns
    records: Records
    jobs: JobReader
    ranks: Ints  # of the jobs, in order of arrival
    since: int  # below 0 in the first window
    until: int  # NEVER in the last
    pools: Pools

    @property
    def latency(self) -> Ints:
        """By job, for those that have an outcome."""
        return np.asarray(self.jobs.latency)

    @cached_property
    def is_over(self) -> Flags:
        """By job: whether it has its outcome, and no attempt of it remains."""
        return np.asarray(np.asarray(self.jobs.outcome) != 0)

    @cached_property
    def is_ok(self) -> Flags:
        return np.asarray(np.asarray(self.jobs.outcome) == OK)

    @cached_property
    def is_counted(self) -> Flags:
        """By job: whether it is over, and came after the warm-up."""
        return self.is_over & (self.ranks >= self.jobs.skipped)

    @cached_property
    def calls(self) -> dict[str, Ints]:
        """The columns of the attempts, without those of tasks that only wait."""
        attempts = self.records.attempts()
        if self.columns.waiting_family < 0:
            return attempts
        is_call = self.columns.family[self.records.tasks_of_attempts()] != self.columns.waiting_family
        return {name: values[is_call] for name, values in attempts.items()}

    def of_tasks(self, name: str) -> Ints:
        return np.asarray(getattr(self.records, name))

    def of_environments(self, name: str) -> Ints:
        return np.asarray(getattr(self.records, name))[: self.records.environments]

    def new_environments(self) -> Flags:
        """By environment: whether it was a cold start, made in this window's time."""
        is_new = (self.of_environments("pool") != self.pools.waiting) & (self.of_environments("origin") < 0)
        if self.since >= 0:
            return np.asarray(is_new & (self.of_environments("created") > self.since))
        is_new[: self.records.initial] = False
        return np.asarray(is_new)


class Gauge(Protocol):
    """Something more to measure, such as latency by function."""

    def add(self, reading: Reading) -> None: ...

    def merge(self, other: Self) -> None:
        """With that of a run of other families."""


class LastReading:
    """Keeps the last window. It views the engine's memory, and so holds until the next run."""

    def add(self, reading: Reading) -> None:
        self.reading = reading

    def merge(self, other: Self) -> None:
        self.reading = other.reading


class WindowReader:
    """It serves any number of runs. The platform is as it applies to the window."""

    def __init__(
        self, window: Window, platform: ResolvedPlatform, counted_jobs: CountedJobs, is_whole: bool = False
    ) -> None:
        self.columns, self.platform, self.ranks = window.columns, platform, window.ranks
        self.bounds = Bounds(window.columns, platform, counted_jobs.census.first_arrival)
        pools = platform.pools
        self.jobs = JobReader(window.columns, self.ranks, counted_jobs.skipped, self.bounds.path_lengths)
        self.is_whole = is_whole
        self._occupancy = Occupancy(pools.function_memory, bool(platform.concurrency.max() > 1))
        # Where each task has an environment to itself for just its duration, every whole run keeps them as busy.
        self._known_busy = None
        varies = platform.cpu is not None or platform.output is not None or platform.can_fail
        if self.is_whole and not varies and platform.concurrency.max() == 1:
            self._known_busy = sum_of(pools.summed(counted_jobs.census.total_duration) * pools.function_memory)
        self._has_discount = bool(
            platform.prices["minimum_discount"] and (platform.minimum.any() or platform.timetable.changes)
        )

    def memory_times(self, records: Records, since: int, until: int) -> dict[str, Terms]:
        occupancy, attempts = self._occupancy, records.attempts() if self._has_discount or not self._known_busy else {}
        terms = {"held": occupancy.held(records, since, until)}
        terms["busy"] = self._known_busy or occupancy.busy(records, attempts, since, until, False)
        if self.platform.prices["bill_setup"]:
            terms["setting up"] = occupancy.setting_up(records, since, until)
        if self._has_discount:
            terms["permanent busy"] = occupancy.busy(records, attempts, since, until, True)
        return terms

    def failures(self, records: Records) -> dict[str, Terms]:
        """The attempts that were tried again, by outcome, and the states of workflows that were never reached."""
        counts = np.bincount(records.earlier["state"], minlength=WITHDRAWN)[OK:].tolist()
        terms: dict[str, Terms] = {
            f"earlier {name}": (count,) for name, count in zip(ATTEMPT_OUTCOMES, counts, strict=False)
        }
        if self.platform.prices["state"]:
            is_skipped = (np.asarray(records.state) == SKIPPED) & (np.asarray(self.jobs.outcome) != 0)[self.columns.job]
            terms["skipped states"] = sum_of(states_of(self.columns)[is_skipped])
        return terms


class Meter:
    """All that has been measured of one run."""

    def __init__(self, counted_jobs: CountedJobs, gauges: Sequence[Any] = ()) -> None:
        self._counted_jobs, self.gauges = counted_jobs, gauges
        self.totals, self.slowest = Totals(), counted_jobs.tail()
        self.latencies, self.slowdowns = new_tally(counted_jobs.is_binned), Highest(counted_jobs.from_p99)
        self.by_family = np.zeros(2 * len(counted_jobs.census.memory))  # see JobReader.read
        self.cold_starts = self.conversions = 0
        self.ok_jobs = 0  # of those that count
        self.measured_until, self.has_own_setups = -1, False
        self.figures: dict[str, float] = {}  # that users' rules have gathered
        self.peak_in_flight: int | None = None
        self._settled: tuple[dict[str, int], list[float]] | None = None

    def add(self, window: WindowReader, records: Records, now: int = NEVER) -> None:
        """The jobs that have ended by `now`, and the memory used until then. By default the run is over."""
        counted_jobs, jobs, since = self._counted_jobs, window.jobs, self.measured_until
        terms = jobs.read(records, self.by_family, self.slowdowns)
        latencies = jobs.latencies[: jobs.counted]
        if counted_jobs.slo is not None:
            terms["misses"] = (int(np.count_nonzero(latencies > counted_jobs.slo)),)
        if records.earlier is not None:
            terms |= window.failures(records)
        if not counted_jobs.is_at_once:
            bounds, area = window.bounds.by_job, window.columns.job_area
            terms |= jobs.waits(bounds, area, counted_jobs.quarter_ends, counted_jobs.batched, counted_jobs.batch_size)
        self.measured_until = jobs.last_end if now == NEVER else now
        self.totals.add(terms | window.memory_times(records, since, self.measured_until))
        self.cold_starts, self.peak_in_flight = records.cold_starts, records.peak_in_flight
        self.conversions, self.has_own_setups = records.conversions, records.has_own_setups
        self.ok_jobs += jobs.counted

        if window.is_whole and jobs.counted and not counted_jobs.is_binned:  # no latency need be kept for later
            self.latencies.borrow(latencies)
            percentiles = self._percentiles()
            self._settled = percentiles, jobs.sums_from(records, percentiles["p95"])
        else:
            self.latencies.add(latencies)
            self.slowest.raise_floor(latencies)
            split = jobs.split(records, self.slowest.floor, counted_jobs.skipped)
            self.slowest.add(split[:, 0], split)
        for gauge in self.gauges:
            gauge.add(Reading(window.columns, records, jobs, window.ranks, since, now, window.platform.pools))

    def merge(self, other: Self) -> None:
        """With the run of other families."""
        for name in ("totals", "slowest", "latencies", "slowdowns"):
            getattr(self, name).merge(getattr(other, name))
        for gauge, others in zip(self.gauges, other.gauges, strict=True):
            gauge.merge(others)
        self.by_family += other.by_family
        self.cold_starts += other.cold_starts
        self.ok_jobs += other.ok_jobs
        self.measured_until = max(self.measured_until, other.measured_until)
        self.peak_in_flight = None  # two peaks do not say when they came

    def latency_at(self, percent: float) -> int:
        """The least that reaches this percentile. In a histogram, that is its bin's start."""
        if self.ok_jobs == 0:
            return NEVER
        return int(self.slowest.tied(np.array(self.latencies.at([percent]))).item())

    def tail(self) -> tuple[dict[str, int], list[float]]:
        """The PERCENTILES; and of the jobs at or above p95, their count and the sums of SPLIT."""
        if self._settled:
            return self._settled
        if self.ok_jobs < self._counted_jobs.count:
            self.slowest.keep_only(count_from(95, self.ok_jobs))
        return self._percentiles(), self.slowest.sums()

    def slowdown_p99(self) -> float:
        if self.ok_jobs < self._counted_jobs.count:
            self.slowdowns.keep_only(count_from(99, self.ok_jobs))
        return self.slowdowns.lowest()

    def _percentiles(self) -> dict[str, int]:
        return dict(zip(PERCENTILES, self.latencies.at(_PERCENTS), strict=True))
