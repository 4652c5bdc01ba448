"""Tasks that have caused a new environment, and take whichever of their pool's is free first. Compiled."""

import numpy as np

from coldchain.arrays import blank
from coldchain.simulator.cluster.environments import Environments
from coldchain.simulator.kernel.lists import Lines
from coldchain.simulator.schedulers.placer import Placer
from coldchain.simulator.schedulers.rules.steering import RouterRule


class Hedges:
    """Waiting for a busy environment is a bet on its task's duration. A hedge needs no such bet, but costs memory."""

    def __init__(self, placer: Placer) -> None:
        self.placer = placer
        self.unplaced = 0  # the memory of all tasks that have arrived and are not assigned
        self.environments: Environments = self.placer.environments
        self.lines: Lines = Lines(self.environments.tasks.pools, self.environments.tasks.count)
        self.starting: memoryview = blank(self.environments.tasks.pools, np.int32)  # for whoever is in line
        self.is_starting: memoryview = blank(self.environments.slots, np.uint8)

    def count(self, task: int, sign: int) -> None:
        """A task has arrived (1), or has been assigned (-1)."""
        self.unplaced += sign * self.environments.by_pool[self.environments.tasks.row[task].pool].memory

    def take(self, task: int, router: RouterRule) -> bool:
        """Put in line a task that has found no free place, if that is worth it."""
        pool = self.environments.tasks.row[task].pool
        if self.environments.by_pool[pool].concurrency > 1 or self.environments.by_pool[pool].setup == 0:
            return False
        if self.starting[pool] <= self.lines.length[pool]:
            if not (self.environments.by_pool[pool].alive and self._can_afford(task, pool)):
                return False
            slot = self.placer.start(pool, router.site_for(task), True)
            self.placer.forecast.forget(slot)
            self.is_starting[slot] = True
            self.starting[pool] += 1
        self.lines.join(pool, task)
        return True

    def _can_afford(self, task: int, pool: int) -> bool:
        """A quarter of the memory must be left, were every task that has arrived to get an environment.

        For a task far shorter than its setup, waiting risks little, so that quarter must be unused and not just idle.
        """
        machines, need = self.environments.machines, self.environments.by_pool[pool].memory
        quarter = 0.25 * machines.total_capacity
        if not self.placer.may_create(pool) or machines.room.total - self.unplaced < quarter:
            return False
        if machines.unused.largest >= need and machines.unused.total - need >= quarter:
            return True
        return 10.0 * self.placer.forecast.knowledge.duration(task) > self.environments.by_pool[pool].setup

    def note_taken(self, slot: int) -> None:
        """The environment is set up, or has a task."""
        self.starting[self.environments.by_slot[slot].pool] -= self.is_starting[slot]
        self.is_starting[slot] = False

    def taker_of(self, slot: int) -> int:
        """The task that leaves the line for an environment, if that has a place, or -1."""
        pool = self.environments.by_slot[slot].pool
        return self.lines.leave(pool) if self.lines.length[pool] and self.environments.has_place(slot) else -1
