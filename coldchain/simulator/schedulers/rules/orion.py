"""Pre-warming of a job's later stages, after ORION (Mahgoub et al., OSDI 2022). Compiled."""

import numpy as np

from coldchain.arrays import NEVER, Ints, blank
from coldchain.results.states import OK, QUEUED
from coldchain.simulator.kernel.columns import Column
from coldchain.simulator.kernel.heaps import Heap
from coldchain.simulator.schedulers.rules.steering import ScalerRule


class Orion(ScalerRule):
    """When a job arrives, each later task gets a time: its expected release, less its setup.

    From then until it is assigned, it counts as demand, and its pool is kept at a place for each such task.
    """

    def prepare(self) -> None:
        ScalerRule.prepare(self)
        self.listens = self.reads_loads = True
        self.due: Heap = Heap()  # (time, task)
        self.tasks.take_along(self.due)
        self.is_expected: Column = Column(self.tasks)
        self.offset: Column = Column(self.tasks, source=self.find_offsets)

    def reset(self) -> None:
        self.alarm = NEVER
        self.due.clear()
        self.expected: memoryview = blank(self.tasks.pools, np.int64)

    def arrived(self, job: int) -> None:
        tasks, environments = self.tasks, self.environments
        delay = 0  # of the whole job, while its first tasks start cold
        for position in range(tasks.job_start[job], tasks.job_start[job + 1]):
            pool = tasks.row[tasks.job_tasks[position]].pool
            if tasks.row[tasks.job_tasks[position]].unended_parents == 0 and environments.vacancy(pool) < 0:
                delay = max(delay, environments.setup_of(pool))
        for position in range(tasks.job_start[job], tasks.job_start[job + 1]):
            task = tasks.job_tasks[position]
            if tasks.row[task].unended_parents and self.knowledge.is_seen(task):
                lead = self.offset.of[task] + delay - environments.setup_of(tasks.row[task].pool)
                self.due.push(tasks.now + max(lead, 0), task)

    def revealed(self, task: int, first: int) -> None:
        lead = self.offset.of[task] - self.offset.of[first] - self.environments.setup_of(self.tasks.row[task].pool)
        if task != first:
            self.due.push(self.tasks.now + max(lead, 0), task)

    def dropped(self, task: int, state: int, outcome: int) -> None:
        if self.tasks.row[task].state > OK:
            self.assigned(task)

    def assigned(self, task: int) -> None:
        self.expected[self.tasks.row[task].pool] -= self.is_expected.of[task]
        self.is_expected.of[task] = 0

    def act(self) -> None:
        while self.due.least <= self.tasks.now:
            task = self.due.pop()
            if self.tasks.row[task].state <= QUEUED:
                self._expect(task, self.tasks.row[task].pool)
        self.alarm = self.due.least

    def _expect(self, task: int, pool: int) -> None:
        self.is_expected.of[task] = 1
        self.expected[pool] += 1
        wanted = self.expected[pool] + self.cluster.loads.by_pool[pool]
        if (wanted - 1) // self.environments.concurrency_of(pool) >= self.environments.count_alive(pool):
            self.placer.start(pool, -1, False)

    def find_offsets(self) -> Ints:
        """From its job's arrival to each task's release, were nothing to wait."""
        told = np.asarray(self.knowledge.told.of)
        ends = self.tasks.columns.graph.earliest_ends(np.zeros(len(told), np.int64), told + self.tasks.overhead)
        return np.asarray(ends - told)
