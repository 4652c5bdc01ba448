"""What each family had to do with a run's slow jobs, and with its memory."""

from typing import Self

import numpy as np

from coldchain.arrays import NEVER
from coldchain.results.meter import Reading
from coldchain.results.states import OK, SKIPPED


class FamilyUse:
    """A gauge. Its arrays are by pool, which is mostly by family, and `times` are those of a target."""

    def __init__(self, families: int, times: list[int]) -> None:
        self._times = times
        self.slow_jobs = np.zeros(len(times), np.int64)
        self.blame = np.zeros((len(times), families))  # its share of those jobs, by its waits on their critical paths
        self.waited_for_setup = np.zeros(families, bool)  # whether any of those waits was for one
        # Memory × time: of its environments, of its tasks on permanent ones and on others, and of its setups
        self.memory_times = np.zeros((4, families))

    def add(self, reading: Reading) -> None:
        for number, time in enumerate(self._times):
            self._add_blame(reading, number, time)
        self._add_failures(reading)
        columns, pools = reading.columns, reading.pools
        until = reading.jobs.last_end if reading.until == NEVER else reading.until
        pool, created, ready, removed = map(reading.of_environments, ("pool", "created", "ready", "removed"))
        lives = (np.minimum(removed, until) - np.maximum(ready, reading.since)).clip(0)
        setups = (np.minimum(np.minimum(ready, removed), until) - np.maximum(created, reading.since)).clip(0)
        work = columns.duration * (reading.is_over[columns.job] & (reading.of_tasks("start") != NEVER))
        is_permanent = np.append(reading.of_environments("permanent"), 0)[reading.of_tasks("environment")] != 0
        of_tasks = pools.of_tasks(columns)
        times = ((pool, lives), (of_tasks, work * is_permanent), (of_tasks, work * ~is_permanent), (pool, setups))
        for sums, (owner, lengths) in zip(self.memory_times, times, strict=True):
            sums += np.bincount(owner, lengths, len(pools)) * pools.memory

    def merge(self, other: Self) -> None:
        self.slow_jobs += other.slow_jobs
        self.blame += other.blame
        self.waited_for_setup |= other.waited_for_setup
        self.memory_times += other.memory_times

    def _add_blame(self, reading: Reading, number: int, time: int) -> None:
        self.slow_jobs[number] += len(reading.jobs.split(reading.records, time + 1, reading.jobs.skipped))
        tasks = np.flatnonzero(reading.jobs.marked_tasks())
        job, family = reading.columns.job[tasks], reading.pools.of_tasks(reading.columns)[tasks]
        release, start, environment = (reading.of_tasks(name)[tasks] for name in ("release", "start", "environment"))
        waits = start - release + 1e-6  # a job that never waited is shared evenly
        self.blame[number] += np.bincount(family, waits / np.bincount(job, waits)[job], len(self.waited_for_setup))
        self.waited_for_setup[family[reading.of_environments("ready")[environment] > release]] = True

    def _add_failures(self, reading: Reading) -> None:
        """A job that failed is too slow for any time. Its tasks that failed share the blame, or else all of them."""
        has_failed, job = reading.is_counted & ~reading.is_ok, reading.columns.job
        if not has_failed.any():
            return
        tasks = np.flatnonzero(has_failed[job])
        state, pool = reading.of_tasks("state")[tasks], reading.pools.of_tasks(reading.columns)[tasks]
        weights = ((state > OK) & (state < SKIPPED)) + 1e-6
        self.slow_jobs += np.count_nonzero(has_failed)
        self.blame += np.bincount(pool, weights / np.bincount(job[tasks], weights)[job[tasks]], len(reading.pools))
        self.waited_for_setup[pool] = True  # a warmer start may have saved it
