"""The engine's priority structures. Each orders pairs of (key, tie), lowest first. Compiled."""

import numpy as np

from coldchain.arrays import LOW_HALF, NEVER, Ints, blank
from coldchain.simulator.kernel.carry import Carry
from coldchain.simulator.kernel.rows import Int32, as_rows, blank_rows, blank_table, enlarged, unset_table
from coldchain.simulator.kernel.sentinels import UNUSED

_MOST_SORTED = 128
_FRACTIONS, _FRACTION = 2.0**30, 2.0**-30


def precedes(key: int, tie: int, other_key: int, other_tie: int) -> bool:
    # Without branches: the processor cannot predict these comparisons. No key is the lowest int64.
    return key - (tie < other_tie) < other_key


class PairFields:
    key: int
    tie: int


class Heap:
    """Each pair has four below it, which share a line of the cache. The least is (`least`, `first`), or NEVER.

    A small one is instead kept sorted with its least pair last, which is quicker.
    """

    def __init__(self) -> None:
        self.table = blank_table(PairFields, 0)
        self._grow(256)
        self.size = 0
        self.clear()

    def clear(self) -> None:
        for position in range(self.size):
            self.pairs[position].key = self.pairs[position].tie = NEVER
        self.size = 0
        self.least, self.first, self.is_sorted = NEVER, NEVER, True

    def push(self, key: int, tie: int) -> None:
        if self.size + 4 == len(self.pairs):
            self._grow(2 * self.size)
        if self.is_sorted and self.size == _MOST_SORTED:
            self._reverse()
        self.size += 1
        if self.is_sorted:
            self._insert(self.size - 1, key, tie)
        else:
            self._rise(self.size - 1, key, tie)

    def pop(self) -> int:
        """Remove the least pair and return its tie."""
        first = self.first
        self.size -= 1
        size = self.size
        key, tie = self.pairs[size].key, self.pairs[size].tie
        self.pairs[size].key = self.pairs[size].tie = NEVER
        if self.is_sorted:
            self._note_least(max(size - 1, 0))
            return first
        hole = 0
        child = 1
        # The hole sinks to the bottom, since the last pair most likely belongs there. That loop is easy to predict.
        while child < size:
            child = self._lesser(self._lesser(child, child + 1), self._lesser(child + 2, child + 3))
            self.pairs[hole].key, self.pairs[hole].tie = self.pairs[child].key, self.pairs[child].tie
            hole = child
            child = 4 * hole + 1
        self.least, self.first, self.is_sorted = NEVER, NEVER, size <= 1
        if size:
            self._rise(hole, key, tie)
        return first

    def move_on(self, carry: Carry) -> None:
        """For a heap whose ties are tasks."""
        ties = self.table["tie"][: self.size]
        ties[:] = carry.new_row[ties]
        self.reorder()

    def reorder(self) -> None:
        """After its ties were changed in place."""
        self.is_sorted, size, self.size = True, self.size, 0
        for position in range(size):
            self.push(self.pairs[position].key, self.pairs[position].tie)

    def _note_least(self, position: int) -> None:
        self.least, self.first = self.pairs[position].key, self.pairs[position].tie

    def _lesser(self, one: int, other: int) -> int:
        wins = precedes(self.pairs[other].key, self.pairs[other].tie, self.pairs[one].key, self.pairs[one].tie)
        return one + ((other - one) & (0 - wins))

    def _insert(self, hole: int, key: int, tie: int) -> None:
        while hole > 0 and self.pairs[hole - 1].key < key:
            self.pairs[hole] = self.pairs[hole - 1]  # type: ignore[index]
            hole -= 1
        while hole > 0 and self.pairs[hole - 1].key == key and self.pairs[hole - 1].tie < tie:
            self.pairs[hole] = self.pairs[hole - 1]  # type: ignore[index]
            hole -= 1
        self.pairs[hole].key, self.pairs[hole].tie = key, tie
        self._note_least(self.size - 1)

    def _reverse(self) -> None:
        """Pairs that ascend are a heap."""
        self.is_sorted = False
        for low in range(self.size // 2):
            high = self.size - 1 - low
            self.pairs[low].key, self.pairs[high].key = self.pairs[high].key, self.pairs[low].key
            self.pairs[low].tie, self.pairs[high].tie = self.pairs[high].tie, self.pairs[low].tie

    def _rise(self, hole: int, key: int, tie: int) -> None:
        while hole > 0:
            parent = (hole - 1) >> 2
            if not precedes(key, tie, self.pairs[parent].key, self.pairs[parent].tie):
                break
            self.pairs[hole].key, self.pairs[hole].tie = self.pairs[parent].key, self.pairs[parent].tie
            hole = parent
        self.pairs[hole].key, self.pairs[hole].tie = key, tie
        self._note_least(0)

    def _grow(self, size: int) -> None:
        """Past the last pair, all are NEVER."""
        old, self.table = self.table, enlarged(self.table, size)
        self.table[len(old) :] = NEVER
        self.pairs = as_rows(PairFields, self.table)


class ForestFields:
    key: int
    tie: int
    child: Int32
    sibling: Int32
    before: Int32  # the left sibling, or the parent of a first child


class Forest:
    """A pairing heap per owner, over one pool of nodes. Pairs that come in order cost O(1) in and out."""

    def __init__(self, owners: int, capacity: int) -> None:
        self.table = unset_table(ForestFields, capacity)
        self.nodes = as_rows(ForestFields, self.table)
        self.root: memoryview = blank(owners, np.int32)
        self.newest: memoryview = blank(owners, np.int32)
        self.clear()

    def clear(self) -> None:
        self.used = 0
        self.spare = -1
        for owner in range(len(self.root)):
            self.root[owner] = self.newest[owner] = -1

    def reserve(self, capacity: int) -> None:
        if capacity > len(self.table):
            self.table = enlarged(self.table[: self.used], 2 * capacity)
            self.nodes = as_rows(ForestFields, self.table)

    def move_on(self, carry: Carry, capacity: int) -> None:
        """For one whose ties end in tasks."""
        self.reserve(capacity)
        nodes = self.table[: self.used]
        ties = nodes["tie"][nodes["child"] != UNUSED]
        nodes["tie"][nodes["child"] != UNUSED] = ties & ~LOW_HALF | carry.new_row[ties & LOW_HALF]

    def add_owners(self) -> list[int]:
        """As many again. Returns the new ones."""
        count = len(self.root)
        self.root = np.pad(self.root, (0, count), constant_values=-1).data
        self.newest = np.pad(self.newest, (0, count), constant_values=-1).data
        return list(range(count, 2 * count))

    def push(self, owner: int, key: int, tie: int) -> int:
        """Add a pair and return its node."""
        node = self.spare
        if node >= 0:
            self.spare = self.nodes[node].sibling
        else:
            node = self.used
            self.used += 1
        self.nodes[node].key, self.nodes[node].tie = key, tie
        self.nodes[node].child = -1
        newest = self.newest[owner]
        if self.root[owner] < 0:
            self.root[owner] = node
        elif newest >= 0 and precedes(self.nodes[newest].key, self.nodes[newest].tie, key, tie):
            self._adopt(newest, node)
        else:
            self.root[owner] = self._meld(self.root[owner], node)
        self.newest[owner] = node
        return node

    def push_goal(self, owner: int, goal: float, subject: int) -> int:
        """For a key that is no whole number. Its fraction goes into the tie, above a task or slot."""
        whole = int(goal)
        fraction = int((goal - whole) * _FRACTIONS)
        return self.push(owner, whole, fraction << 32 | subject)

    def goal_of(self, node: int) -> float:
        return self.nodes[node].key + (self.nodes[node].tie >> 32) * _FRACTION

    def remove(self, owner: int, node: int) -> None:
        orphans = self._meld_siblings(self.nodes[node].child)
        if node == self.root[owner]:
            self.root[owner] = orphans
        else:
            before, after = self.nodes[node].before, self.nodes[node].sibling
            if self.nodes[before].child == node:
                self.nodes[before].child = after
            else:
                self.nodes[before].sibling = after
            if after >= 0:
                self.nodes[after].before = before
            if orphans >= 0:
                self.root[owner] = self._meld(self.root[owner], orphans)
        if self.newest[owner] == node:
            self.newest[owner] = -1
        self.nodes[node].sibling, self.nodes[node].child = self.spare, UNUSED
        self.spare = node

    def ties_of(self, owner: int) -> list[int]:
        """In no order."""
        ties, left = [], [self.root[owner]] if self.root[owner] >= 0 else []
        while left:
            node = left.pop()
            ties.append(self.nodes[node].tie)
            child = self.nodes[node].child
            while child >= 0:
                left.append(child)
                child = self.nodes[child].sibling
        return ties

    def _adopt(self, parent: int, node: int) -> None:
        first = self.nodes[parent].child
        if first >= 0:
            self.nodes[first].before = node
        self.nodes[node].sibling, self.nodes[node].before = first, parent
        self.nodes[parent].child = node

    def _meld(self, one: int, other: int) -> int:
        if precedes(self.nodes[other].key, self.nodes[other].tie, self.nodes[one].key, self.nodes[one].tie):
            one, other = other, one
        self._adopt(one, other)
        return one

    def _meld_siblings(self, node: int) -> int:
        """Pair them left to right, then join the pairs right to left."""
        if node < 0 or self.nodes[node].sibling < 0:
            return node
        pairs = -1
        while node >= 0:
            second = self.nodes[node].sibling
            following = -1
            if second >= 0:
                following = self.nodes[second].sibling
                node = self._meld(node, second)
            self.nodes[node].sibling = pairs
            pairs = node
            node = following
        root = pairs
        pairs = self.nodes[root].sibling
        while pairs >= 0:
            following = self.nodes[pairs].sibling
            root = self._meld(root, pairs)
            pairs = following
        return root


class IndexFields:
    key: int
    tie: int
    need: int


class SizeIndex:
    """Holds a pair per leaf, and finds the least among the leaves whose size fits. Leaves ascend in size."""

    def __init__(self, sizes: Ints) -> None:
        self.leaves = int(2 ** np.ceil(np.log2(max(len(sizes), 2))))
        self.size: memoryview = np.pad(sizes.astype(np.int64), (0, self.leaves - len(sizes)), "edge").data
        # Node n has children 2n and 2n + 1, and holds the least pair below it, with that pair's size.
        self.nodes = blank_rows(IndexFields, 2 * self.leaves)
        self.clear()

    def clear(self) -> None:
        self.too_little = NEVER  # no pair fits in this much room, as far as is known
        for node in range(2 * self.leaves):
            self.nodes[node].key = self.nodes[node].tie = NEVER

    def put(self, leaf: int, key: int, tie: int) -> None:
        """A pair of NEVER empties the leaf."""
        node = self.leaves + leaf
        need = self.size[leaf]
        if tie != NEVER:
            self.too_little = min(self.too_little, need - 1)
        if (self.nodes[node].key != key) | (self.nodes[node].tie != tie):
            # To the root, and by masks: a loop that ends early, or a choice by branch, is mispredicted and slower.
            while node > 1:
                self.nodes[node].key, self.nodes[node].tie, self.nodes[node].need = key, tie, need
                sibling = node ^ 1
                loses = 0 - precedes(self.nodes[sibling].key, self.nodes[sibling].tie, key, tie)
                key ^= (key ^ self.nodes[sibling].key) & loses
                tie ^= (tie ^ self.nodes[sibling].tie) & loses
                need ^= (need ^ self.nodes[sibling].need) & loses
                node >>= 1
            self.nodes[1].key, self.nodes[1].tie, self.nodes[1].need = key, tie, need

    def least(self, room: int) -> int:
        """The node with the least pair among sizes up to `room`. Node 0 is always empty."""
        if room <= self.too_little:
            return 0
        best = 0
        node = 1
        first = 0
        span = self.leaves
        while self.size[first] <= room and precedes(
            self.nodes[node].key, self.nodes[node].tie, self.nodes[best].key, self.nodes[best].tie
        ):
            if self.nodes[node].need <= room:
                return node
            node *= 2
            span >>= 1
            left_fits = self.size[first + span] <= room
            better = left_fits & precedes(
                self.nodes[node].key, self.nodes[node].tie, self.nodes[best].key, self.nodes[best].tie
            )
            best += (node - best) * better
            node += left_fits
            first += span * left_fits
        if best == 0:
            self.too_little = room
        return best
