"""Who goes first. Compiled."""

import re

import numpy as np

from coldchain.arrays import Floats, blank
from coldchain.instance.extra_columns import times_in
from coldchain.results.states import IN_LINE, PROMISED, QUEUED
from coldchain.simulator.cluster.cluster import SimulatedCluster
from coldchain.simulator.kernel.columns import Column, FloatColumn
from coldchain.simulator.schedulers.knowledge import Knowledge
from coldchain.simulator.schedulers.rules.rule import Rule

_DEADLINE = re.compile(r"\s*deadline(\W*|_)(ns|us|ms|s|sec|seconds)?\W*", re.IGNORECASE)


class OrderRule(Rule):
    """Lowest key first, ties by who joined first."""

    def __init__(self, cluster: SimulatedCluster, knowledge: Knowledge) -> None:
        self.ranks_pools = False
        Rule.__init__(self, cluster, knowledge)

    def key(self, task: int) -> int:
        """Fixed when the task joins the queue."""
        return 0

    def standing(self, pool: int, head_key: int, warm: bool) -> int:
        """With `ranks_pools`: what a pool's first task competes with, in place of its key."""
        return head_key


class Fifo(OrderRule):
    """All keys are equal."""


class ExistingFirst(OrderRule):
    def prepare(self) -> None:
        self.ranks_pools = True

    def standing(self, pool: int, head_key: int, warm: bool) -> int:
        return 0 if warm else 1


class ShortestFirst(OrderRule):
    def key(self, task: int) -> int:
        return self.knowledge.duration(task)


class EarliestRelease(OrderRule):
    def prepare(self) -> None:
        self.reads_releases = True

    def key(self, task: int) -> int:
        return self.knowledge.release(task)


class SmallestWork(OrderRule):
    def prepare(self) -> None:
        self.listens = True
        self.work: Column = Column(self.tasks, by_job=True)

    def work_of(self, task: int) -> int:
        return self.knowledge.duration(task)

    def arrived(self, job: int) -> None:
        self.work.of[job] = 0
        for position in range(self.tasks.job_start[job], self.tasks.job_start[job + 1]):
            if not self.knowledge.hides or self.knowledge.is_seen(self.tasks.job_tasks[position]):
                self.revealed(self.tasks.job_tasks[position], -1)

    def revealed(self, task: int, first: int) -> None:
        self.work.of[self.tasks.row[task].job] += self.work_of(task)

    def dropped(self, task: int, state: int, outcome: int) -> None:
        if state >= IN_LINE:
            self.work.of[self.tasks.row[task].job] += self.work_of(task)

    def assigned(self, task: int) -> None:
        self.work.of[self.tasks.row[task].job] -= self.work_of(task)

    def key(self, task: int) -> int:
        return self.work.of[self.tasks.row[task].job]


class CriticalPath(OrderRule):
    """HEFT's upward rank: the task with the longest path still ahead goes first."""

    def prepare(self) -> None:
        self.ahead: Column = Column(self.tasks, source=self.knowledge.remaining_paths)

    def key(self, task: int) -> int:
        return -self.ahead.of[task]


class EarliestDeadline(OrderRule):
    """A job is due its column `deadline` after it arrives or, with none, when it could end at best."""

    def prepare(self) -> None:
        self.allowed: Column = Column(self.tasks, source=self.times_allowed)

    def times_allowed(self) -> Floats:
        columns = self.tasks.columns
        allowed = np.zeros(len(columns.arrival))
        is_first = np.diff(columns.parent_start) == 0
        np.maximum.at(allowed, columns.job[is_first], self.knowledge.remaining_paths()[is_first])
        for title in filter(_DEADLINE.fullmatch, columns.extras):
            given = np.full(len(allowed), np.inf)
            np.fmin.at(given, columns.job, times_in(columns, title, self.knowledge.setting.time_unit, np.nan))
            allowed = np.where(np.isinf(given), allowed, given)
        return np.rint(allowed)

    def key(self, task: int) -> int:
        job = self.tasks.row[task].job
        return self.tasks.arrival[job] + self.allowed.of[job]


class LearnedShortest(OrderRule):
    """Shortest first, by the mean of the family's finished calls. A family not yet seen goes first."""

    def reset(self) -> None:
        self.listens = True
        self.calls: memoryview = blank(self.tasks.families, np.int64)
        self.total: memoryview = blank(self.tasks.families, np.int64)

    def ended(self, task: int) -> None:
        self.calls[self.tasks.family[task]] += 1
        self.total[self.tasks.family[task]] += self.tasks.row[task].duration

    def key(self, task: int) -> int:
        family = self.tasks.family[task]
        return self.total[family] // max(self.calls[family], 1)


class Payoff(SmallestWork):
    """Jobs that are nearly done go first, but a cold start counts against a pool unless many tasks share it.

    A task's key is its job's unassigned durations plus setups. A pool competes with the root of its first key,
    raised by its setup ÷ the tasks waiting for it, where those of longer jobs count for less.
    """

    def prepare(self) -> None:
        SmallestWork.prepare(self)
        self.ranks_pools = True
        self.urgency: FloatColumn = FloatColumn(self.tasks)
        self.rooted: memoryview = blank(self.tasks.pools, np.int64)
        self.root: memoryview[float] = blank(self.tasks.pools, np.float64)

    def reset(self) -> None:
        self.demand: memoryview[float] = blank(self.tasks.pools, np.float64)
        self.tasks_seen = self.duration_seen = 0.0

    def work_of(self, task: int) -> int:
        return self.knowledge.duration(task) + self.environments.setup_of(self.tasks.row[task].pool)

    def revealed(self, task: int, first: int) -> None:
        SmallestWork.revealed(self, task, first)
        self.tasks_seen += 1
        self.duration_seen += self.knowledge.duration(task)

    def dropped(self, task: int, state: int, outcome: int) -> None:
        SmallestWork.dropped(self, task, state, outcome)
        if state in (QUEUED, PROMISED):
            self.demand[self.tasks.row[task].pool] -= self.urgency.of[task]

    def assigned(self, task: int) -> None:
        SmallestWork.assigned(self, task)
        self.demand[self.tasks.row[task].pool] -= self.urgency.of[task]

    def key(self, task: int) -> int:
        work = self.work.of[self.tasks.row[task].job]
        self.urgency.of[task] = 1 / work**0.5
        self.demand[self.tasks.row[task].pool] += self.urgency.of[task]
        return work

    def standing(self, pool: int, head_key: int, warm: bool) -> int:
        if self.rooted[pool] != head_key:  # a power is slow, and a pool's head often stays
            self.rooted[pool], self.root[pool] = head_key, head_key**0.5
        root = self.root[pool]
        penalty = 0.0
        if not warm:
            sharers = max(self.demand[pool] * root, 1.0)
            penalty = 0.25 * self.environments.setup_of(pool) / sharers * self.tasks_seen / self.duration_seen
            if self.environments.count_alive(pool):
                penalty *= 10  # a second environment is seldom worth its setup while memory is short
        return int(min(1000 * root * (1 + penalty), 4e18))
