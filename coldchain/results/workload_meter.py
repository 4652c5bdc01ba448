"""Measures a workload's load and lower bounds, which no policy changes."""

from functools import cached_property
from typing import Self

import numpy as np

from coldchain.arrays import NEVER, Floats, Ints
from coldchain.instance.extra_columns import states_of
from coldchain.platform.resolved import ResolvedPlatform
from coldchain.platform.timetable import SPEED
from coldchain.results.bounds import load_of
from coldchain.results.counted_jobs import CountedJobs
from coldchain.results.meter import WindowReader
from coldchain.results.sums import Terms, sum_of
from coldchain.results.totals import Totals


class WorkloadMeter:
    """A job's area is its sum of duration × memory."""

    def __init__(self, counted_jobs: CountedJobs) -> None:
        self._counted_jobs = counted_jobs
        self.totals = Totals()
        self.greatest_area = 0.0
        self.slowest_bounds = counted_jobs.tail()
        self._saved_by_family = np.zeros(len(counted_jobs.census.memory))  # of their durations, at the best speed

    def add(self, window: WindowReader, first_job: int = 0, first_task: int = 0) -> None:
        """The window's jobs from `first_job` on, whose tasks begin at `first_task`."""
        counted_jobs, columns, platform, bounds = self._counted_jobs, window.columns, window.platform, window.bounds
        if counted_jobs.is_at_once:
            counted = bounds.all_at_once()
        elif counted_jobs.skipped:
            counted = bounds.by_job[first_job:][window.ranks[first_job:] >= counted_jobs.skipped]
        else:
            counted = window.jobs.latencies[first_job:]  # free until the run, and fresh memory is slow
            counted[:] = bounds.by_job[first_job:]
        self.totals.add({"bound": sum_of(counted)})
        if platform.prices["state"]:
            self.totals.add({"states": sum_of(states_of(columns)[first_task:])})
        self.slowest_bounds.raise_floor(counted)
        slowest = counted[counted >= self.slowest_bounds.floor]
        self.slowest_bounds.add(slowest, np.zeros((len(slowest), 0)))
        if not counted_jobs.is_paced:
            return
        area, shortest = columns.job_area[first_job:], bounds.shortest[first_task:]
        self.greatest_area = max(self.greatest_area, area.max())
        weighted = {"squared area": _dot(area, area), "weighted bound": _dot(area, bounds.by_job[first_job:])}
        self.totals.add({"area": sum_of(area), **weighted})
        if platform.cpu is not None:
            self.totals.add({"work": _dot(columns.duration[first_task:], platform.cpu[first_task:])})
        if bounds.shortest is not columns.duration:
            saved = columns.duration[first_task:] - shortest
            self._saved_by_family += np.bincount(columns.family[first_task:], saved, len(self._saved_by_family))

    def merge(self, other: Self) -> None:
        self.totals.merge(other.totals)
        self.greatest_area = max(self.greatest_area, other.greatest_area)
        self.slowest_bounds.merge(other.slowest_bounds)
        self._saved_by_family += other._saved_by_family

    @cached_property
    def sums(self) -> dict[str, float]:
        """Once all windows have been added."""
        return dict.fromkeys(("area", "work"), 0.0) | self.totals.sums()

    def offered_load(self, platform: ResolvedPlatform) -> float | None:
        return self._load(self.sums["area"], platform.total_memory) if self._counted_jobs.is_paced else None

    def least_load(self, platform: ResolvedPlatform) -> float:
        """The highest of those on memory, cores, the `limit` and a `maximum`. Above 1, no scheduler keeps up."""
        census = self._counted_jobs.census
        time = platform.pools.summed(census.total_duration - self._saved_by_family)
        full_time = time / platform.concurrency  # of environments
        loads = [
            self._load((full_time * platform.pools.memory).sum(), platform.total_memory),
            self._load((full_time / platform.maximum).max(), 1),
            self._load(time[platform.pools.function_memory > 0].sum(), platform.limit),
        ]
        if platform.machine_cores.max(initial=0) not in (0, NEVER):
            speeds = np.maximum(platform.machine_speed, max(platform.timetable.values(SPEED), default=0))
            loads.append(self._load(self.sums["work"], float(platform.machine_cores @ speeds)))
        return max(load or 0.0 for load in loads)

    def _load(self, asked: float, supply: float) -> float | None:
        return load_of(self._counted_jobs.census.jobs, self._counted_jobs.census.span, asked, supply)


def _dot(one: Floats | Ints, other: Floats | Ints) -> Terms:
    """Its last digits depend on the order, so it is only for thresholds. `@` would leave BLAS's threads spinning."""
    return (float(np.einsum("i,i->", one, other, dtype=np.float64)),)
