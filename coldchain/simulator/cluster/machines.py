"""The machines, and the memory left on each. Compiled."""

import numpy as np

from coldchain import limits
from coldchain.arrays import blank, view
from coldchain.platform.resolved import ResolvedPlatform
from coldchain.platform.timetable import DOWN
from coldchain.simulator.kernel.lists import Rings


class MemoryIndex:
    """An amount of memory per machine, under a tree of maxima."""

    def __init__(self, machines: int) -> None:
        self.leaves = int(2 ** np.ceil(np.log2(machines)))
        self.tree: memoryview = blank(2 * self.leaves, np.int64)
        self.largest = self.total = 0

    def fill(self, amounts: memoryview) -> None:
        self.total = 0
        for machine in range(len(amounts)):
            self.total += amounts[machine]
            self.tree[self.leaves + machine] = amounts[machine]
        for node in range(self.leaves - 1, 0, -1):
            self.tree[node] = max(self.tree[2 * node], self.tree[2 * node + 1])
        self.largest = self.tree[1]

    def of(self, machine: int) -> int:
        return self.tree[self.leaves + machine]

    def add(self, machine: int, change: int) -> None:
        node = self.leaves + machine
        amount = self.tree[node] + change
        self.tree[node] = amount
        self.total += change
        while node > 1:
            amount = max(amount, self.tree[node ^ 1])
            node >>= 1
            self.tree[node] = amount
        self.largest = amount

    def first_with(self, need: int) -> int:
        """The lowest-numbered machine with at least `need`, or -1."""
        return self._descend(1, need) if self.largest >= need else -1

    def next_with(self, need: int, machine: int) -> int:
        """The same, after `machine`."""
        node = self.leaves + machine
        while node > 1:
            if node & 1 == 0 and self.tree[node + 1] >= need:
                return self._descend(node + 1, need)
            node >>= 1
        return -1

    def _descend(self, node: int, need: int) -> int:
        while node < self.leaves:
            node = 2 * node + (self.tree[2 * node] < need)
        return node - self.leaves


class Machines:
    """A platform with no machines is `boundless`. Its memory is counted on one machine that never fills."""

    def __init__(self, platform: ResolvedPlatform) -> None:
        self.boundless = platform.machines == 0
        capacities = np.array([limits.HORIZON]) if self.boundless else platform.machine_memory
        self.capacity: memoryview = view(capacities, np.int64)
        self.count = len(capacities)
        self.unused: MemoryIndex = MemoryIndex(self.count)
        self.room: MemoryIndex = MemoryIndex(self.count)  # unused plus idle
        # Once a rule asks, the machines are kept in the order of their last change, so that it can index them.
        self.by_change: Rings = Rings(1, self.count)
        self.changed_at: memoryview = blank(self.count + 1, np.int64)
        self.permanent: memoryview = blank(self.count, np.int64)  # the memory of such environments
        self.may_go_down: memoryview = view(platform.timetable.subjects(DOWN, self.count), np.uint8)
        self.can_go_down = bool(np.any(self.may_go_down))
        self.up: MemoryIndex = MemoryIndex(self.count)  # the capacity of each that is up

    def reset(self) -> None:
        self.up.fill(self.capacity)
        for machine in range(self.count):
            self.permanent[machine] = 0
        self.unused.fill(self.capacity)
        self.room.fill(self.capacity)
        self.changes = 0

    def is_down(self, machine: int) -> bool:
        return self.up.of(machine) == 0

    def set_down(self, machine: int, is_down: bool) -> None:
        """Its capacity is taken away, or given back."""
        change = -self.capacity[machine] if is_down else self.capacity[machine]
        self.up.add(machine, change)
        self.unused.add(machine, change)
        self.room.add(machine, change)
        self.note_change(machine)

    def note_change(self, machine: int) -> None:
        if self.changes:
            self.changes += 1
            self.changed_at[machine] = self.changes
            self.by_change.unlink(machine)
            self.by_change.append(0, machine)

    def last_changed(self, since: int) -> int:
        """The machine that changed last, if that was after the count `since` of `changes`, or else -1.

        Every machine has changed since 0.
        """
        if self.changes == 0:
            self.changes = 1
            self.by_change.clear()
            for machine in range(self.count):
                self.changed_at[machine] = 1
                self.by_change.append(0, machine)
        return self.changed_before(self.count, since)

    def changed_before(self, machine: int, since: int) -> int:
        """The next, going back."""
        machine = self.by_change.link[machine].older
        return machine if self.changed_at[machine] > since else -1
