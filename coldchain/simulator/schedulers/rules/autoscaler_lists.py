"""What spares Knative's autoscaler a look at every pool, and at every environment, in each step. Compiled."""

import numpy as np

from coldchain.arrays import LOW_HALF, blank, view
from coldchain.simulator.cluster.environments import Environments
from coldchain.simulator.cluster.machines import MemoryIndex
from coldchain.simulator.kernel.heaps import Forest


class Rota:
    """The active pools, in the order that they became so. Each is due once some amount of memory is unused."""

    def __init__(self, pools: int, most_memory: int) -> None:
        self.always = most_memory + 1
        # By position: `always` less the memory that it waits for, or 0 if it is never due. Position 0 stays empty.
        self.urgency: MemoryIndex = MemoryIndex(2 * pools + 2)
        self.pool_at: memoryview = blank(2 * pools + 2, np.int32)
        self.position: memoryview = blank(pools, np.int32)  # 0 for one that is not active
        self.size = self.last = 0

    def join(self, pool: int) -> None:
        if self.last + 1 == len(self.pool_at):
            self._close_gaps()
        self.size, self.last = self.size + 1, self.last + 1
        self.pool_at[self.last], self.position[pool] = pool, self.last
        self.await_memory(pool, 0)

    def leave(self, pool: int) -> None:
        self.pass_by(pool)
        self.size, self.position[pool] = self.size - 1, 0

    def await_memory(self, pool: int, memory: int) -> None:
        self.urgency.add(self.position[pool], self.always - memory - self.urgency.of(self.position[pool]))

    def pass_by(self, pool: int) -> None:
        self.await_memory(pool, self.always)

    def next_due(self, position: int, unused: int) -> int:
        """A later position, or -1."""
        return self.urgency.next_with(max(self.always - unused, 1), position)

    def _close_gaps(self) -> None:
        urgencies: memoryview = view(np.zeros(len(self.pool_at)), np.int64)
        kept = 0
        for position in range(1, self.last + 1):
            pool = self.pool_at[position]
            if self.position[pool] == position:
                kept += 1
                urgencies[kept] = self.urgency.of(position)
                self.pool_at[kept], self.position[pool] = pool, kept
        self.urgency.fill(urgencies)
        self.last = kept


class Emptiest:
    """Each pool's environments by the places taken, and of equals the newest first.

    An entry may count too few places, or be of an environment that has gone. That is mended when it comes first.
    """

    def __init__(self, environments: Environments) -> None:
        self.environments = environments
        self.ranks: Forest = Forest(environments.tasks.pools, environments.slots)  # (places taken, tie)
        self.node: memoryview = blank(environments.slots, np.int32)  # one more than it, or 0 for none
        self.pool: memoryview = blank(environments.slots, np.int32)  # whose node that is
        self.ranked_below: memoryview = blank(environments.tasks.pools, np.int64)  # a number

    def note_end(self, slot: int) -> None:
        if self.node[slot]:
            self._rank(slot)

    def take(self, pool: int) -> int:
        """The slot of the first that may be retired, or -1."""
        environments = self.environments
        slot = environments.alive_of.link[environments.slots + pool].older
        while slot < environments.slots and environments.number_of(slot) >= self.ranked_below[pool]:
            self._rank(slot)
            slot = environments.alive_of.link[slot].older
        self.ranked_below[pool] = environments.created
        while self.ranks.root[pool] >= 0:
            node = self.ranks.root[pool]
            slot = self.ranks.nodes[node].tie & LOW_HALF
            is_gone = environments.entry_of(slot) < 0 or environments.pool_of(slot) != pool
            if is_gone or environments.is_retired(slot) or environments.is_permanent(slot):
                self._drop(slot)
            elif self.ranks.nodes[node].key != environments.tasks_in(slot):
                self._rank(slot)
            else:
                self._drop(slot)
                return slot
        return -1

    def _rank(self, slot: int) -> None:
        self._drop(slot)
        pool, newness = self.environments.pool_of(slot), self.environments.number_of(slot)
        node = self.ranks.push(pool, self.environments.tasks_in(slot), (2147483647 - newness) << 32 | slot)
        self.node[slot], self.pool[slot] = node + 1, pool

    def _drop(self, slot: int) -> None:
        if self.node[slot]:
            self.ranks.remove(self.pool[slot], self.node[slot] - 1)
            self.node[slot] = 0
