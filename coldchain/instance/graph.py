"""The precedence edges of all jobs as flat arrays, and the walks over them. Compiled."""

import numpy as np

from coldchain.arrays import Ints, blank, view


class Graph:
    """Task `t`'s parents are `parents[parent_start[t]:parent_start[t + 1]]`; its children, likewise, ascend."""

    def __init__(self, parent_start: Ints, parents: Ints) -> None:
        self.size = len(parent_start) - 1
        self.parent_start: memoryview = view(parent_start, np.int32)
        self.parents: memoryview = view(parents, np.int32)
        self.child_start: memoryview = blank(self.size + 2, np.int32)
        self.children: memoryview = blank(len(parents), np.int32)
        self.order: memoryview = blank(self.size, np.int32)
        self._invert()
        self.ordered = self._sort()

    def _invert(self) -> None:
        for edge in range(self.parent_start[self.size]):
            self.child_start[self.parents[edge] + 2] += 1
        for task in range(self.size):
            self.child_start[task + 2] += self.child_start[task + 1]
        for task in range(self.size):
            for edge in range(self.parent_start[task], self.parent_start[task + 1]):
                cursor = self.parents[edge] + 1
                self.children[self.child_start[cursor]] = task
                self.child_start[cursor] += 1

    def _sort(self) -> int:
        """Fill `order`, parents first, staying near row order. Tasks on or after a cycle are left out."""
        waiting: memoryview = view(np.diff(self.parent_start), np.int32)
        filled = 0
        done = 0
        for task in range(self.size):
            if waiting[task] == 0:
                self.order[filled] = task
                filled += 1
            while done < filled:
                parent = self.order[done]
                done += 1
                for edge in range(self.child_start[parent], self.child_start[parent + 1]):
                    child = self.children[edge]
                    waiting[child] -= 1
                    if waiting[child] == 0 and child < task:
                        self.order[filled] = child
                        filled += 1
        return filled

    def earliest_ends(self, earliest_starts: Ints, lengths: Ints) -> Ints:
        """When each task would end with unlimited machines."""
        ends: memoryview = view(np.array(earliest_starts, np.int64), np.int64)
        length: memoryview = view(lengths, np.int64)
        for position in range(self.ordered):
            task = self.order[position]
            for edge in range(self.parent_start[task], self.parent_start[task + 1]):
                ends[task] = max(ends[task], ends[self.parents[edge]])
            ends[task] += length[task]
        return np.asarray(ends)

    def longest_tails(self, lengths: Ints) -> Ints:
        """The longest path from each task to the end of its job, itself included."""
        tails: memoryview = blank(self.size, np.int64)
        length: memoryview = view(lengths, np.int64)
        for position in range(self.ordered - 1, -1, -1):
            task = self.order[position]
            for edge in range(self.child_start[task], self.child_start[task + 1]):
                tails[task] = max(tails[task], tails[self.children[edge]])
            tails[task] += length[task]
        return np.asarray(tails)

    def levels(self) -> Ints:
        """Each task's level: 0 without parents, else one more than its deepest parent's."""
        return self.earliest_ends(np.full(self.size, -1), np.ones(self.size, np.int64))

    def stuck(self) -> Ints:
        """The tasks on or after a cycle."""
        left = np.ones(self.size, bool)
        left[np.asarray(self.order)[: self.ordered]] = False
        return np.flatnonzero(left)
