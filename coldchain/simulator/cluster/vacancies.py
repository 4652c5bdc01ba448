"""The environments that have a free place, in the order that a policy prefers them. Compiled."""

import numpy as np

from coldchain.arrays import blank
from coldchain.simulator.kernel.heaps import Forest
from coldchain.simulator.kernel.lists import Rings


class Preference:
    """Which of a pool's environments that are set up takes a task. Permanent ones go first whatever it says."""

    def __init__(self) -> None:
        # Whether, of environments with no task, it prefers the last used. They then need no ranking.
        self.follows_last_use = True

    def score(self, taken: int, use_order: int, number: int) -> int:
        """From 0 to below 2**62, and the highest is preferred. `use_order` rises with (last use, number)."""
        return 0

    def rank(self, taken: int, use_order: int, number: int) -> int:
        """The score, for code that is not compiled."""
        return self.score(taken, use_order, number)


class Vacancies:
    def __init__(self, pools: int, machines: int, slots: int) -> None:
        self.by_pool: Forest = Forest(pools, slots)  # (rank, slot)
        self.by_machine: Rings = Rings(machines, slots)
        self.of_pool: Rings = Rings(pools, slots)
        # By slot
        self.node: memoryview = blank(slots, np.int32)  # one more than its node, or 0 if it is not on offer
        self.pool: memoryview = blank(slots, np.int32)

    def clear(self) -> None:
        for node in range(self.by_pool.used):
            self.node[self.by_pool.nodes[node].tie] = 0
        self.by_pool.clear()
        self.by_machine.clear()
        self.of_pool.clear()

    def offer(self, slot: int, pool: int, machine: int, rank: int) -> None:
        """The lowest rank is best."""
        self.node[slot], self.pool[slot] = self.by_pool.push(pool, rank, slot) + 1, pool
        self.by_machine.append(machine, slot)
        self.of_pool.append(pool, slot)

    def withdraw(self, slot: int) -> None:
        if self.node[slot]:
            self.by_pool.remove(self.pool[slot], self.node[slot] - 1)
            self.by_machine.unlink(slot)
            self.of_pool.unlink(slot)
            self.node[slot] = 0

    def best(self, pool: int) -> int:
        """A slot, or -1."""
        root = self.by_pool.root[pool]
        return self.by_pool.nodes[root].tie if root >= 0 else -1

    def best_on(self, machine: int, pool: int) -> int:
        rings, ranks = self.by_machine, self.by_pool
        best = -1
        slot = rings.link[rings.slots + machine].newer
        while slot < rings.slots:
            if self.pool[slot] == pool and (
                best < 0 or ranks.nodes[self.node[slot] - 1].key < ranks.nodes[self.node[best] - 1].key
            ):
                best = slot
            slot = rings.link[slot].newer
        return best
