"""What each family had to do with a run's slow jobs, and with its memory."""

from typing import Self

import numpy as np

from coldchain.arrays import NEVER
from coldchain.results.meter import Reading


class FamilyUse:
    """A gauge. Its arrays are by family, and `times` are those of a target."""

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
        columns, families = reading.columns, len(self.waited_for_setup)
        until = reading.jobs.last_end if reading.until == NEVER else reading.until
        family, created, ready, removed = map(reading.of_environments, ("pool", "created", "ready", "removed"))
        lives = (np.minimum(removed, until) - np.maximum(ready, reading.since)).clip(0)
        setups = (ready - created) * (created > reading.since)
        work = columns.duration * (reading.latency > 0)[columns.job]
        is_permanent = reading.of_environments("permanent")[reading.of_tasks("environment")] != 0
        times = (
            (family, lives),
            (columns.family, work * is_permanent),
            (columns.family, work * ~is_permanent),
            (family, setups),
        )
        for sums, (owner, lengths) in zip(self.memory_times, times, strict=True):
            sums += np.bincount(owner, lengths, families) * columns.memory

    def merge(self, other: Self) -> None:
        self.slow_jobs += other.slow_jobs
        self.blame += other.blame
        self.waited_for_setup |= other.waited_for_setup
        self.memory_times += other.memory_times

    def _add_blame(self, reading: Reading, number: int, time: int) -> None:
        self.slow_jobs[number] += len(reading.jobs.split(reading.records, time + 1, reading.jobs.skipped))
        tasks = np.flatnonzero(reading.jobs.marked_tasks())
        job, family = reading.columns.job[tasks], reading.columns.family[tasks]
        release, start, environment = (reading.of_tasks(name)[tasks] for name in ("release", "start", "environment"))
        waits = start - release + 1e-6  # a job that never waited is shared evenly
        self.blame[number] += np.bincount(family, waits / np.bincount(job, waits)[job], len(self.waited_for_setup))
        self.waited_for_setup[family[reading.of_environments("ready")[environment] > release]] = True
