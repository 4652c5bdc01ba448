"""What spares Knative's autoscaler a look at every family, and at every environment, in each step. Compiled."""

import numpy as np

from coldchain.arrays import LOW_HALF, blank, view
from coldchain.simulator.cluster.environments import Environments
from coldchain.simulator.cluster.machines import MemoryIndex
from coldchain.simulator.kernel.heaps import Forest


class Rota:
    """The active families, in the order that they became so. Each is due once some amount of memory is unused."""

    def __init__(self, families: int, most_memory: int) -> None:
        self.always = most_memory + 1
        # By position: `always` less the memory that it waits for, or 0 if it is never due. Position 0 stays empty.
        self.urgency: MemoryIndex = MemoryIndex(2 * families + 2)
        self.family_at: memoryview = blank(2 * families + 2, np.int32)
        self.position: memoryview = blank(families, np.int32)  # 0 for one that is not active
        self.size = self.last = 0

    def join(self, family: int) -> None:
        if self.last + 1 == len(self.family_at):
            self._close_gaps()
        self.size, self.last = self.size + 1, self.last + 1
        self.family_at[self.last], self.position[family] = family, self.last
        self.await_memory(family, 0)

    def leave(self, family: int) -> None:
        self.pass_by(family)
        self.size, self.position[family] = self.size - 1, 0

    def await_memory(self, family: int, memory: int) -> None:
        self.urgency.add(self.position[family], self.always - memory - self.urgency.of(self.position[family]))

    def pass_by(self, family: int) -> None:
        self.await_memory(family, self.always)

    def next_due(self, position: int, unused: int) -> int:
        """A later position, or -1."""
        return self.urgency.next_with(max(self.always - unused, 1), position)

    def _close_gaps(self) -> None:
        urgencies: memoryview = view(np.zeros(len(self.family_at)), np.int64)
        kept = 0
        for position in range(1, self.last + 1):
            family = self.family_at[position]
            if self.position[family] == position:
                kept += 1
                urgencies[kept] = self.urgency.of(position)
                self.family_at[kept], self.position[family] = family, kept
        self.urgency.fill(urgencies)
        self.last = kept


class Emptiest:
    """Each family's environments by the places taken, and of equals the newest first.

    An entry may count too few places, or be of an environment that has gone. That is mended when it comes first.
    """

    def __init__(self, environments: Environments) -> None:
        self.environments = environments
        self.ranks: Forest = Forest(environments.tasks.families, environments.slots)  # (places taken, tie)
        self.node: memoryview = blank(environments.slots, np.int32)  # one more than it, or 0 for none
        self.family: memoryview = blank(environments.slots, np.int32)  # whose node that is
        self.ranked_below: memoryview = blank(environments.tasks.families, np.int64)  # a number

    def note_end(self, slot: int) -> None:
        if self.node[slot]:
            self._rank(slot)

    def take(self, family: int) -> int:
        """The slot of the first that may be retired, or -1."""
        environments = self.environments
        slot = environments.alive_of.link[environments.slots + family].older
        while slot < environments.slots and environments.by_slot[slot].number >= self.ranked_below[family]:
            self._rank(slot)
            slot = environments.alive_of.link[slot].older
        self.ranked_below[family] = environments.created
        while self.ranks.root[family] >= 0:
            node = self.ranks.root[family]
            slot = self.ranks.nodes[node].tie & LOW_HALF
            is_gone = environments.by_slot[slot].entry < 0 or environments.by_slot[slot].family != family
            if is_gone or environments.by_slot[slot].is_retired or environments.by_slot[slot].is_permanent:
                self._drop(slot)
            elif self.ranks.nodes[node].key != environments.by_slot[slot].taken:
                self._rank(slot)
            else:
                self._drop(slot)
                return slot
        return -1

    def _rank(self, slot: int) -> None:
        self._drop(slot)
        family, newness = self.environments.by_slot[slot].family, self.environments.by_slot[slot].number
        node = self.ranks.push(family, self.environments.by_slot[slot].taken, (2147483647 - newness) << 32 | slot)
        self.node[slot], self.family[slot] = node + 1, family

    def _drop(self, slot: int) -> None:
        if self.node[slot]:
            self.ranks.remove(self.family[slot], self.node[slot] - 1)
            self.node[slot] = 0
