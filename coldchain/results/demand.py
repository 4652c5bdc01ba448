"""What a workload asks of a platform, whatever the policy."""

from functools import cached_property
from typing import Self

import numpy as np

from coldchain.arrays import NEVER
from coldchain.instance.demands import states_of
from coldchain.platform.resolved import ResolvedPlatform
from coldchain.results.bounds import load_of
from coldchain.results.scope import Scope
from coldchain.results.sums import sum_of
from coldchain.results.totals import Totals
from coldchain.results.window_meter import WindowMeter


class Demand:
    """A job's area is its sum of duration × memory."""

    def __init__(self, scope: Scope) -> None:
        self._scope = scope
        self.totals = Totals()
        self.greatest_area = 0.0
        self.slowest_bounds = scope.tail()
        self._time_by_family = np.zeros(len(scope.census.memory))

    def add(self, meter: WindowMeter, first_job: int = 0, first_task: int = 0) -> None:
        """The window's jobs from `first_job` on, whose tasks begin at `first_task`."""
        columns, platform, bounds = meter.columns, meter.platform, meter.bounds
        if self._scope.census.span:
            counted = bounds.by_job[first_job:][meter.arrival_ranks[first_job:] >= self._scope.skipped]
        else:
            counted = bounds.all_at_once()
        self.totals.add({"bound": sum_of(counted)})
        if platform.prices["state"]:
            self.totals.add({"states": sum_of(states_of(columns)[first_task:])})
        self.slowest_bounds.raise_floor(counted)
        slowest = counted[counted >= self.slowest_bounds.floor]
        self.slowest_bounds.add(slowest, np.ones((len(slowest), 1)))
        if not self._scope.census.span:
            return
        area = columns.job_area[first_job:]
        areas, self.greatest_area = sum_of(area), max(self.greatest_area, area.max())
        self.totals.add(
            {
                "area": areas,
                "squared area": sum_of(area * area),
                "least area": areas if bounds.least_area is columns.job_area else sum_of(bounds.least_area[first_job:]),
                "weighted bound": sum_of(area * bounds.by_job[first_job:]),
            }
        )
        if platform.cpu is not None:
            self.totals.add({"work": sum_of(columns.duration[first_task:] * platform.cpu[first_task:].astype(float))})
        if (platform.maximum < NEVER).any():
            family, shortest = columns.family[first_task:], bounds.shortest[first_task:]
            self._time_by_family += np.bincount(family, shortest, len(self._time_by_family))

    def merge(self, other: Self) -> None:
        self.totals.merge(other.totals)
        self.greatest_area = max(self.greatest_area, other.greatest_area)
        self.slowest_bounds.merge(other.slowest_bounds)
        self._time_by_family += other._time_by_family

    @cached_property
    def sums(self) -> dict[str, float]:
        """Once all windows have been added."""
        return dict.fromkeys(("area", "work"), 0.0) | self.totals.sums()

    def offered_load(self, platform: ResolvedPlatform) -> float | None:
        return self._load(self.sums["area"], platform.total_memory)

    def least_load(self, platform: ResolvedPlatform) -> float:
        """Of memory, of cores or of one family's `maximum`, whichever is highest. Above 1, no scheduler keeps up."""
        loads = [
            self._load(self.sums["least area"], platform.total_memory),
            self._load((self._time_by_family / platform.maximum / platform.concurrency).max(), 1),
        ]
        if platform.machine_cores.max(initial=0) not in (0, NEVER):
            loads.append(self._load(self.sums["work"], float(platform.machine_cores @ platform.machine_speed)))
        return max(load or 0.0 for load in loads)

    def _load(self, asked: float, supply: float) -> float | None:
        return load_of(self._scope.census.jobs, self._scope.census.span, asked, supply)
