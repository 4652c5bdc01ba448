"""What no scheduler can beat on a platform: each job's latency, and the share of the cluster that jobs ask for."""

from functools import cached_property

import numpy as np

from coldchain.arrays import NEVER, Floats, Ints
from coldchain.instance.columns import Columns
from coldchain.platform.resolved import WORK_TOLERANCE, ResolvedPlatform


def offered_load(columns: Columns, total_memory: int) -> float | None:
    """Jobs per unit of time × a job's mean sum of duration × memory ÷ the cluster's memory."""
    return load_of(len(columns.arrival), int(np.ptp(columns.arrival)), columns.job_area.sum(), total_memory)


def load_of(jobs: int, span: int, asked: float, supply: float) -> float | None:
    """`asked` is by all the jobs, which arrive over `span`, and `supply` is per unit of time."""
    return float((jobs - 1) / span * (asked / jobs) / supply) if span and supply else None


class Bounds:
    """For the jobs of one window. The platform is as it applies to them."""

    def __init__(self, columns: Columns, platform: ResolvedPlatform, first_arrival: int) -> None:
        self._columns, self._platform, self._first_arrival = columns, platform, first_arrival

    @cached_property
    def path_lengths(self) -> Ints:
        """Each job's longest path of durations."""
        columns = self._columns
        if len(columns.job) == len(columns.arrival):
            return columns.duration
        return self._latest_ends(np.broadcast_to(0, len(columns.job)), columns.duration)

    @cached_property
    def by_job(self) -> Ints:
        """Its longest path at best speed, given that a family with no environment at the start must set one up."""
        columns, platform = self._columns, self._platform
        certain = (platform.minimum + platform.warm == 0) & (platform.setup_spread == 0)
        # The overhead counts into each task's length, and can pass during a setup.
        certain &= not platform.is_closed  # a user's job may come at any time
        starts = (self._first_arrival + platform.setup * certain - platform.overhead)[platform.pools.of_tasks(columns)]
        np.maximum(starts, columns.task_arrival, out=starts)
        lengths = self.shortest + platform.overhead if platform.overhead else self.shortest
        ends = self._latest_ends(starts, lengths)
        ends -= columns.arrival
        return ends

    def all_at_once(self) -> Ints:
        """For jobs that all arrive together: a bound on the k-th smallest latency, for every k."""
        if not self._platform.machines:
            return self.by_job.copy()
        # Before any k jobs are done, the cluster has supplied the memory × time of the k smallest.
        supplied = np.cumsum(np.sort(self._least_area())) / self._platform.total_memory
        return np.asarray(np.maximum(np.sort(self.by_job), np.ceil(supplied * (1 - 1e-9)).astype(np.int64)))

    @cached_property
    def shortest(self) -> Ints:
        """Each task's time alone, on a machine with the best speed and the most cores."""
        columns, platform = self._columns, self._platform
        if platform.cpu is None:
            return columns.duration
        most_cores, speed = (platform.machine_cores.max(), max(platform.speeds)) if platform.machines else (NEVER, 1)
        if speed == 1 and platform.cpu.max() <= min(platform.cores.min(), most_cores):
            return columns.duration
        cores = np.minimum(platform.cores, most_cores)[platform.pools.of_tasks(columns)]
        rate = np.where(platform.cpu > 0, speed * np.minimum(cores / np.maximum(platform.cpu, 1), 1), 1)
        # Twice the tolerance, so that rounding in the engine's clocks cannot put a task below its bound.
        return np.asarray(np.ceil((columns.duration - 2 * WORK_TOLERANCE) / rate), np.int64)

    def _least_area(self) -> Floats:
        """Each job's memory × time, were every environment full."""
        columns, platform = self._columns, self._platform
        if platform.cpu is None and platform.concurrency.max() == 1:
            return columns.job_area
        area = (platform.pools.memory / platform.concurrency)[platform.pools.of_tasks(columns)] * self.shortest
        return np.asarray(np.bincount(columns.job, area), np.float64)

    def _latest_ends(self, earliest_starts: Ints, lengths: Ints) -> Ints:
        """By job, with unlimited machines. It may overwrite the starts."""
        columns = self._columns
        if len(columns.job) == len(columns.arrival):
            earliest_starts += lengths
            return earliest_starts
        latest = np.zeros(len(columns.arrival), np.int64)
        np.maximum.at(latest, columns.job, columns.graph.earliest_ends(earliest_starts, lengths))
        return latest
