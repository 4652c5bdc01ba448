"""Which idle environments make way for a new one. Compiled."""

import numpy as np

from coldchain.arrays import blank
from coldchain.simulator.schedulers.rules.eviction_plans import EvictionRule, IndexedEviction, RankedEviction


class LeastRecentlyUsed(EvictionRule):
    """The first machine with room, oldest first."""

    def make_room(self, pool: int) -> int:
        machine = self.machines.room.first_with(self.environments.memory_of(pool))
        self.make_room_on(machine, pool)
        return machine

    def make_room_on(self, machine: int, pool: int) -> None:
        self.environments.remove_oldest(machine, self.environments.memory_of(pool))


class MinTime(RankedEviction):
    def prepare(self) -> None:
        RankedEviction.prepare(self)
        self.least_cost = self.environments.setup_of(0)
        for pool in range(self.tasks.pools):
            self.least_cost = min(self.least_cost, self.environments.setup_of(pool))

    def rank(self, slot: int) -> float:
        return self.environments.setup_of(self.environments.pool_of(slot))

    def cost(self, slot: int) -> float:
        return self.environments.setup_of(self.environments.pool_of(slot))


class MinFamily(IndexedEviction):
    def rank(self, slot: int) -> float:
        pool = self.environments.pool_of(slot)
        return self.taken[pool] - self.environments.count_alive(pool)

    def cost(self, slot: int) -> float:
        return 1 if self.rank(slot) == -1 else 0


class GreedyDual(RankedEviction):
    """FaasCache: priority = clock at last use + calls × setup ÷ memory. The clock rises to what was last evicted."""

    def reset(self) -> None:
        self.listens = True
        RankedEviction.reset(self)
        self.calls: memoryview = blank(self.tasks.pools, np.int64)
        self.clock_at_use: memoryview[float] = blank(self.environments.slots, np.float64)
        self.environments_seen = 0

    def assigned(self, task: int) -> None:
        pool = self.tasks.row[task].pool
        number = self.environments.number_of(self.tasks.row[task].slot)
        if number >= self.environments_seen and self.environments.count_alive(pool) == 1:
            self.calls[pool] = 0  # the count starts again once a pool has lost all its environments
        self.environments_seen = self.environments.created
        self.calls[pool] += 1
        self.clock_at_use[self.tasks.row[task].slot] = self.clock

    def prewarmed(self, slot: int) -> None:
        self.clock_at_use[slot] = self.clock

    def rank(self, slot: int) -> float:
        pool = self.environments.pool_of(slot)
        return self.clock_at_use[slot] + 1.0 * self.calls[pool] * self.environments.setup_of(
            pool
        ) / self.environments.memory_of(pool)

    def cost(self, slot: int) -> float:
        return max(self.rank(slot) - self.clock, 0.0)

    def bound_after(self, cost: float) -> float:
        """The highest rank that the plan takes. Its cost would not do, since that falls faster than the clock rises."""
        return self.by_slot[self.idle[self.planned - 1]].rank

    def evicted(self, slot: int) -> None:
        self.clock = max(self.clock, self.rank(slot))
