"""Where a new environment goes when some machine has the unused memory. Compiled."""

import numpy as np

from coldchain.arrays import NEVER, blank
from coldchain.simulator.kernel.heaps import Forest, SizeIndex
from coldchain.simulator.schedulers.rules.rule import Rule
from coldchain.simulator.schedulers.traits import Traits


class PlacementRule(Rule):
    traits = Traits(needs_machines=True)

    def choose(self, pool: int) -> int:
        """A machine with the unused memory. At least one has it."""
        raise NotImplementedError


class FirstFit(PlacementRule):
    """The lowest-numbered machine."""

    traits = Traits()

    def choose(self, pool: int) -> int:
        return self.machines.unused.first_with(self.environments.memory_of(pool))


class ScoredPlacement(PlacementRule):
    """The machine with the lowest score, ties to the lowest number.

    Each machine is in the heap of the largest size of pool that fits on it, and the heaps are indexed by that size.
    """

    def prepare(self) -> None:
        shortfalls = -np.unique(self.tasks.platform.pools.memory)[
            ::-1
        ]  # negated, since the index finds sizes up to a limit
        self.sizes = len(shortfalls)
        self.heaps: Forest = Forest(self.sizes, self.machines.count)  # (score, machine)
        self.bests: SizeIndex = SizeIndex(shortfalls)
        self.heap_of: memoryview = blank(self.machines.count, np.int32)  # or `sizes`, if none fits
        self.node_of: memoryview = blank(self.machines.count, np.int32)

    def reset(self) -> None:
        self.seen = 0
        self.heaps.clear()
        self.bests.clear()
        for machine in range(self.machines.count):
            self.heap_of[machine] = self.sizes

    def score(self, machine: int) -> int:
        return 0

    def choose(self, pool: int) -> int:
        machine = self.machines.last_changed(self.seen)
        while machine >= 0:
            self._refile(machine)
            machine = self.machines.changed_before(machine, self.seen)
        self.seen = self.machines.changes
        return self.bests.nodes[self.bests.least(-self.environments.memory_of(pool))].tie

    def _refile(self, machine: int) -> None:
        old, new = self.heap_of[machine], self._largest_that_fits(self.machines.unused.of(machine))
        self.heap_of[machine] = new
        if old < self.sizes:
            self.heaps.remove(old, self.node_of[machine])
        if new < self.sizes:
            self.node_of[machine] = self.heaps.push(new, self.score(machine), machine)
            self._index(new)
        if old < self.sizes and old != new:
            self._index(old)

    def _largest_that_fits(self, unused: int) -> int:
        low, high = 0, self.sizes
        while low < high:
            middle = (low + high) >> 1
            if -self.bests.size[middle] <= unused:
                high = middle
            else:
                low = middle + 1
        return low

    def _index(self, heap: int) -> None:
        root = self.heaps.root[heap]
        if root < 0:
            self.bests.put(heap, NEVER, NEVER)
        else:
            self.bests.put(heap, self.heaps.nodes[root].key, self.heaps.nodes[root].tie)


class LeastLoaded(ScoredPlacement):
    """The least memory in busy environments."""

    traits = Traits(needs_machines=True, spreads=True)

    def score(self, machine: int) -> int:
        return self.machines.capacity[machine] - self.machines.room.of(machine)


class BestFit(ScoredPlacement):
    """The least unused memory that still fits."""

    def score(self, machine: int) -> int:
        return self.machines.unused.of(machine)
