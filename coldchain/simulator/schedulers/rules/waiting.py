"""Whether a task that finds no free place waits for one, rather than cause a new environment. Compiled."""

import numpy as np

from coldchain.arrays import blank
from coldchain.results.states import IN_LINE, OK
from coldchain.simulator.kernel.lists import Lines
from coldchain.simulator.schedulers.rules.steering import ActingRule, RouterRule
from coldchain.simulator.schedulers.traits import Traits


class WaitingRule(ActingRule):
    """`nowait`: it does not."""

    def prepare(self) -> None:
        self.waits = self.reads_ahead = self.traits.waits

    def reset(self) -> None:
        for pool in range(self.tasks.pools if self.waits else 0):
            self.placer.forecast.longest_wait[pool] = self.longest_wait(self.environments.setup_of(pool))

    def longest_wait(self, setup: int) -> int:
        """For a full environment, where a new one would take that long."""
        return setup

    def keeps(self, task: int, router: RouterRule) -> bool:
        """Asked first, if it steers: whether it takes the task out of the queue, to give it a place later."""
        return False

    def taker_of(self, slot: int) -> int:
        """One of those tasks for an environment that may have a place now, or -1."""
        return -1

    def loser_of(self, slot: int) -> int:
        """One of them that is left with no environment to count on, now that this one is lost, or -1."""
        return -1


class Wait(WaitingRule):
    traits = Traits(waits=True)


class Patient(Wait):
    def longest_wait(self, setup: int) -> int:
        """A twentieth longer, since a new environment also costs memory."""
        return setup + setup // 20


class Hedge(Patient):
    """The task causes a new environment, and takes whichever of its pool's is free first.

    Waiting for a busy environment is a bet on its task's duration. A hedge needs no such bet, but costs memory.
    """

    traits = Traits(waits=True, steers=True)

    def prepare(self) -> None:
        Patient.prepare(self)
        self.listens = True
        self.lines: Lines = Lines(self.tasks, self.tasks.pools)

    def reset(self) -> None:
        Patient.reset(self)
        self.unplaced = 0  # the memory of all tasks that have arrived and are not assigned
        self.starting: memoryview = blank(self.tasks.pools, np.int32)  # for whoever is in line
        self.is_starting: memoryview = blank(self.environments.slots, np.uint8)

    def arrived(self, job: int) -> None:
        for position in range(self.tasks.job_start[job], self.tasks.job_start[job + 1]):
            if not self.knowledge.hides or self.knowledge.is_seen(self.tasks.job_tasks[position]):
                self.unplaced += self._memory_of(self.tasks.job_tasks[position])

    def revealed(self, task: int, first: int) -> None:
        self.unplaced += self._memory_of(task)

    def dropped(self, task: int, state: int, outcome: int) -> None:
        self.lines.remove(task)
        if state >= IN_LINE:
            self.unplaced += self._memory_of(task)
        if self.tasks.row[task].state > OK and self.knowledge.is_seen(task):
            self.unplaced -= self._memory_of(task)

    def assigned(self, task: int) -> None:
        self.unplaced -= self._memory_of(task)
        self.prewarmed(self.tasks.row[task].slot)

    def prewarmed(self, slot: int) -> None:
        self.starting[self.environments.pool_of(slot)] -= self.is_starting[slot]
        self.is_starting[slot] = False

    def keeps(self, task: int, router: RouterRule) -> bool:
        pool = self.tasks.row[task].pool
        if self.environments.concurrency_of(pool) > 1 or self.environments.setup_of(pool) == 0:
            return False
        if self.starting[pool] <= self.lines.length[pool]:
            if not (self.environments.count_alive(pool) and self._can_afford(task, pool)):
                return False
            slot = self.placer.start(pool, router.site_for(task), True)
            if slot < 0:
                return False
            self.placer.forecast.forget(slot)
            self.is_starting[slot] = True
            self.starting[pool] += 1
        self.lines.join(pool, task)
        return True

    def taker_of(self, slot: int) -> int:
        pool = self.environments.pool_of(slot)
        return self.lines.leave(pool) if self.lines.length[pool] and self.environments.has_place(slot) else -1

    def loser_of(self, slot: int) -> int:
        pool = self.environments.pool_of(slot)
        self.prewarmed(slot)
        if self.lines.length[pool] <= self.starting[pool]:
            return -1
        task = self.lines.back[pool]
        self.lines.remove(task)
        return task

    def _memory_of(self, task: int) -> int:
        return self.environments.memory_of(self.tasks.row[task].pool)

    def _can_afford(self, task: int, pool: int) -> bool:
        """A quarter of the memory must be left, were every task that has arrived to get an environment.

        For a task far shorter than its setup, waiting risks little, so that quarter must be unused and not just idle.
        """
        machines, need = self.machines, self._memory_of(task)
        quarter = 0.25 * machines.up.total
        if not self.placer.may_create(pool) or machines.room.total - self.unplaced < quarter:
            return False
        if machines.unused.largest >= need and machines.unused.total - need >= quarter:
            return True
        return 10.0 * self.knowledge.duration(task) > self.environments.setup_of(pool)
