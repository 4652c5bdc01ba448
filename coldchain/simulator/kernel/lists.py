"""Linked lists in flat arrays, one list for each owner. Compiled."""

import numpy as np

from coldchain.arrays import blank, unset, view
from coldchain.simulator.kernel.carry import Carry
from coldchain.simulator.kernel.rows import Int32, blank_rows, unset_rows
from coldchain.simulator.kernel.tasks import Tasks


class LineFields:
    line: Int32  # one more than its owner, or 0 if it is in none
    ahead: Int32
    behind: Int32


class Lines:
    """Tasks, first in and first out. A task is in one line at most."""

    def __init__(self, tasks: Tasks, owners: int, is_used: bool = True) -> None:
        owners = owners if is_used else 0
        self.length: memoryview = blank(owners, np.int32)
        self.front: memoryview = unset(owners, np.int32)
        self.back: memoryview = unset(owners, np.int32)
        self.by_task = blank_rows(LineFields, tasks.count if is_used else 0)
        self.size = 0
        if is_used:
            tasks.take_along(self)

    def join(self, owner: int, task: int) -> None:
        self.by_task[task].line, self.by_task[task].ahead, self.by_task[task].behind = owner + 1, -1, -1
        if self.length[owner]:
            self.by_task[task].ahead = self.back[owner]
        self._link(task)
        self.length[owner] += 1
        self.size += 1

    def first_of(self, owner: int) -> int:
        return self.front[owner] if self.length[owner] else -1

    def leave(self, owner: int) -> int:
        """Remove the task at the front, and return it."""
        task = self.front[owner]
        self.remove(task)
        return task

    def remove(self, task: int) -> int:
        """From wherever it stands. Returns the owner of its line, or -1 if it was in none."""
        if self.size == 0:
            return -1
        owner, ahead, behind = self.by_task[task].line - 1, self.by_task[task].ahead, self.by_task[task].behind
        if owner < 0:
            return -1
        if ahead < 0:
            self.front[owner] = behind
        else:
            self.by_task[ahead].behind = behind
        if behind < 0:
            self.back[owner] = ahead
        else:
            self.by_task[behind].ahead = ahead
        self.by_task[task].line = 0
        self.length[owner] -= 1
        self.size -= 1
        return owner

    def move_on(self, carry: Carry) -> None:
        old = self.by_task
        self.by_task = blank_rows(LineFields, len(carry.window.columns.job))
        if self.size == 0:
            return
        new_row: memoryview = view(carry.new_row, np.int32)
        for row in range(len(old)):
            if old[row].line:
                task = new_row[row]
                self.by_task[task].line = old[row].line
                self.by_task[task].ahead = new_row[old[row].ahead] if old[row].ahead >= 0 else -1
                self.by_task[task].behind = new_row[old[row].behind] if old[row].behind >= 0 else -1
                self._link(task)

    def _link(self, task: int) -> None:
        owner = self.by_task[task].line - 1
        if self.by_task[task].ahead < 0:
            self.front[owner] = task
        else:
            self.by_task[self.by_task[task].ahead].behind = task
        if self.by_task[task].behind < 0:
            self.back[owner] = task


class LinkFields:
    newer: Int32
    older: Int32


class Rings:
    """Slots, oldest first. Entry `slots + owner` closes each ring."""

    def __init__(self, owners: int, slots: int) -> None:
        self.slots = slots
        self.link = unset_rows(LinkFields, slots + owners)

    def clear(self) -> None:
        for head in range(self.slots, len(self.link)):
            self.link[head].newer = self.link[head].older = head

    def listed(self, owner: int) -> list[int]:
        slots, slot = [], self.link[self.slots + owner].newer
        while slot < self.slots:
            slots.append(slot)
            slot = self.link[slot].newer
        return slots

    def append(self, owner: int, slot: int) -> None:
        self.insert(slot, self.link[self.slots + owner].older)

    def insert(self, slot: int, after: int) -> None:
        following = self.link[after].newer
        self.link[slot].older, self.link[slot].newer = after, following
        self.link[after].newer = self.link[following].older = slot

    def unlink(self, slot: int) -> None:
        self.link[self.link[slot].older].newer = self.link[slot].newer
        self.link[self.link[slot].newer].older = self.link[slot].older
