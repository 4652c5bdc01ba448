"""The environments that have a free place, in the order that a policy prefers them. Compiled."""

import numpy as np

from coldchain.arrays import blank
from coldchain.simulator.kernel.heaps import Forest
from coldchain.simulator.kernel.lists import Rings


class Preference:
    """Which of a family's environments that are set up takes a task. Permanent ones go first whatever it says."""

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
    def __init__(self, families: int, machines: int, slots: int) -> None:
        self.by_family: Forest = Forest(families, slots)  # (rank, slot)
        self.by_machine: Rings = Rings(machines, slots)
        self.of_family: Rings = Rings(families, slots)
        # By slot
        self.node: memoryview = blank(slots, np.int32)  # one more than its node, or 0 if it is not on offer
        self.family: memoryview = blank(slots, np.int32)

    def clear(self) -> None:
        for node in range(self.by_family.used):
            self.node[self.by_family.nodes[node].tie] = 0
        self.by_family.clear()
        self.by_machine.clear()
        self.of_family.clear()

    def offer(self, slot: int, family: int, machine: int, rank: int) -> None:
        """The lowest rank is best."""
        self.node[slot], self.family[slot] = self.by_family.push(family, rank, slot) + 1, family
        self.by_machine.append(machine, slot)
        self.of_family.append(family, slot)

    def withdraw(self, slot: int) -> None:
        if self.node[slot]:
            self.by_family.remove(self.family[slot], self.node[slot] - 1)
            self.by_machine.unlink(slot)
            self.of_family.unlink(slot)
            self.node[slot] = 0

    def best(self, family: int) -> int:
        """A slot, or -1."""
        root = self.by_family.root[family]
        return self.by_family.nodes[root].tie if root >= 0 else -1

    def best_on(self, machine: int, family: int) -> int:
        rings, ranks = self.by_machine, self.by_family
        best = -1
        slot = rings.link[rings.slots + machine].newer
        while slot < rings.slots:
            if self.family[slot] == family and (
                best < 0 or ranks.nodes[self.node[slot] - 1].key < ranks.nodes[self.node[best] - 1].key
            ):
                best = slot
            slot = rings.link[slot].newer
        return best
