"""When a task joins the queue. Compiled."""

import numpy as np

from coldchain.arrays import Ints, blank
from coldchain.simulator.kernel.columns import Column
from coldchain.simulator.schedulers.rules.steering import ActingRule
from coldchain.simulator.schedulers.traits import Traits

# A pool's mean gap begins at several setups and moves slowly, so that only a lasting stream of calls brings it down.
_FIRST_GAP, _WEIGHT = 8.0, 0.03


class JoiningRule(ActingRule):
    """`def`: at its release."""

    def prepare(self) -> None:
        self.looks_ahead = self.traits.looks_ahead
        self.restarts_pass = False  # whether a pass begins anew as soon as a task joins

    def time_to_join(self, task: int) -> int:
        """Asked, if it looks ahead, once the task's parents are all assigned. NEVER asks again when they have ended."""
        return self.tasks.now

    def defers(self, task: int) -> bool:
        """Asked, if it steers, when that time has come: whether the task waits for its release after all."""
        return False


class Start(JoiningRule):
    """As soon as its parents are all assigned."""

    traits = Traits(looks_ahead=True)


class StartAndBreak(Start):
    def prepare(self) -> None:
        Start.prepare(self)
        self.restarts_pass = True


class JustInTime(Start):
    """One setup before its expected release."""

    def prepare(self) -> None:
        Start.prepare(self)
        self.reads_ahead = True

    def time_to_join(self, task: int) -> int:
        return self.knowledge.release(task) - self.environments.setup_of(self.tasks.row[task].pool)


class Ahead(JustInTime):
    """While memory is unused, early enough for its descendants too. If forecasts prove wrong, at its release."""

    def prepare(self) -> None:
        JustInTime.prepare(self)
        self.lead: Column = Column(self.tasks, source=self.find_leads)

    def time_to_join(self, task: int) -> int:
        if not self.placer.forecast.is_reliable():
            return self.tasks.row[task].release
        if self.machines.unused.largest >= self.environments.memory_of(self.tasks.row[task].pool):
            return self.knowledge.release(task) - self.lead.of[task]
        return JustInTime.time_to_join(self, task)

    def find_leads(self) -> Ints:
        """How long before its release each task must be placed for its descendants, too, to be set up in time."""
        tasks = self.tasks
        leads: memoryview = blank(tasks.count, np.int64)
        for position in range(tasks.count - 1, -1, -1):
            task = tasks.graph.order[position]
            lead = self.environments.setup_of(tasks.pool[task])
            for edge in range(tasks.graph.child_start[task], tasks.graph.child_start[task + 1]):
                if not self.knowledge.is_behind_choice(tasks.children[edge]):
                    lead = max(lead, leads[tasks.children[edge]] - self.knowledge.told.of[task] - tasks.overhead)
            leads[task] = lead
        return np.asarray(leads)


class Sparing(Ahead):
    """But a task does not hold an environment ahead of its release if others could be using it."""

    traits = Traits(looks_ahead=True, steers=True)

    def reset(self) -> None:
        self.listens = True
        self.last_end: memoryview = blank(self.tasks.pools, np.int64)  # or 0
        self.mean_gap: memoryview[float] = blank(self.tasks.pools, np.float64)

    def ended(self, task: int) -> None:
        pool, now = self.tasks.row[task].pool, self.tasks.now
        if self.last_end[pool]:
            self.mean_gap[pool] += (now - self.last_end[pool] - self.mean_gap[pool]) * _WEIGHT
        else:
            self.mean_gap[pool] = _FIRST_GAP * self.environments.setup_of(pool)
        self.last_end[pool] = now

    def defers(self, task: int) -> bool:
        """If more than two of its pool's tasks are likely to end before its release."""
        pool, now = self.tasks.row[task].pool, self.tasks.now
        if self.tasks.row[task].release <= now or self.last_end[pool] == 0:
            return False
        return 2 * max(self.mean_gap[pool], 1.0 * (now - self.last_end[pool])) < self.knowledge.release(task) - now
