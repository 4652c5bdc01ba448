"""The one way to plan what will happen, and to cancel it. Compiled."""

import numpy as np

from coldchain.arrays import NEVER, blank, view
from coldchain.simulator.kernel.carry import Carry
from coldchain.simulator.kernel.events import KIND_BITS, LATE, OF_PLACED_TASKS, OF_TASKS, SUBJECT_BITS
from coldchain.simulator.kernel.heaps import Heap
from coldchain.simulator.kernel.rows import blank_rows


class TimerFields:
    time: int
    event: int


class Timers:
    """The event `first` comes next, at the time `earliest`. Both are NEVER if nothing is planned.

    What is sure to happen is `plan`ned, which is quicker. What may move is `set`, in a heap that knows its places.
    """

    def __init__(self) -> None:
        self.sure: Heap = Heap()
        self.late: Heap = Heap()  # the same for reminders, which are mostly due soon
        self.base: memoryview = blank(16, np.int64)  # by kind: where its subjects begin in `position`
        self.count = self.tasks = self.size = 0
        self.position: memoryview = blank(0, np.int32)  # by timer: 0 for one that is not set

    def allow(self, kind: int, subjects: int) -> None:
        """From the next `clear` on, each of that many subjects may have one event of this kind set."""
        self.base[(kind & KIND_BITS) >> 28] = self.count
        self.count += subjects

    def allow_for_tasks(self, tasks: int) -> None:
        """The same for the events of a task that holds a place."""
        self.tasks = tasks

    def clear(self) -> None:
        self.sure.clear()
        self.late.clear()
        if self.size or len(self.position) != self.count + self.tasks:
            self.size = 0
            self._allocate()
        self._find_first()

    def rounded_up(self, time: float) -> int:
        """Compiled, math.ceil would go through Python."""
        whole = int(time)
        return whole + (time > whole)

    def plan(self, time: int, event: int) -> None:
        if event < LATE:
            self.sure.push(time, event)
        else:
            self.late.push(time, event)
        self._find_first()

    def set(self, time: int, event: int) -> None:
        """It replaces the subject's last event of that kind. NEVER cancels."""
        hole = self.position[self._timer(event)]
        if time != NEVER:
            if hole == 0:
                self.size += 1
                hole = self.size
            self._settle(hole, time, event)
        elif hole:
            self.position[self._timer(event)] = 0
            self.size -= 1
            if hole <= self.size:
                self._settle(hole, self.rows[self.size + 1].time, self.rows[self.size + 1].event)
        self._find_first()

    def pop(self) -> int:
        event = self.first
        if self.size and self.rows[1].event == event and self.rows[1].time == self.earliest:
            self.set(NEVER, event)
        elif event < LATE:
            self.sure.pop()
        else:
            self.late.pop()
        self._find_first()
        return event

    def move_on(self, carry: Carry) -> None:
        new_row: memoryview = view(carry.new_row, np.int32)
        self._renumber(self.sure, new_row)
        self._renumber(self.late, new_row)
        if self.tasks:
            self._renumber_set(new_row)
        self._find_first()

    def _renumber(self, heap: Heap, new_row: memoryview) -> None:
        for position in range(heap.size):
            heap.pairs[position].tie = self._renumbered(heap.pairs[position].tie, new_row)
        heap.reorder()

    def _renumbered(self, event: int, new_row: memoryview) -> int:
        return event & ~SUBJECT_BITS | new_row[event & SUBJECT_BITS] if event & KIND_BITS in OF_TASKS else event

    def _renumber_set(self, new_row: memoryview) -> None:
        """Rows keep their order, and so does the heap."""
        old, self.tasks = self.rows, new_row[len(new_row) - 1]
        self._allocate()
        for hole in range(1, self.size + 1):
            self._put(hole, old[hole].time, self._renumbered(old[hole].event, new_row))

    def _allocate(self) -> None:
        for kind in OF_PLACED_TASKS:
            self.base[kind >> 28] = self.count
        self.rows = blank_rows(TimerFields, self.count + self.tasks + 2)  # a binary heap that counts from 1
        self.position = blank(self.count + self.tasks, np.int32)

    def _timer(self, event: int) -> int:
        return self.base[(event & KIND_BITS) >> 28] + (event & SUBJECT_BITS)

    def _find_first(self) -> None:
        self.earliest, self.first = self.sure.least, self.sure.first
        if self.late.least < self.earliest:
            self.earliest, self.first = self.late.least, self.late.first
        if self.size and self._precedes(1, self.earliest, self.first):
            self.earliest, self.first = self.rows[1].time, self.rows[1].event

    def _precedes(self, hole: int, time: int, event: int) -> bool:
        return self.rows[hole].time - (self.rows[hole].event < event) < time

    def _settle(self, hole: int, time: int, event: int) -> None:
        while hole > 1 and not self._precedes(hole >> 1, time, event):
            self._put(hole, self.rows[hole >> 1].time, self.rows[hole >> 1].event)
            hole >>= 1
        while 2 * hole <= self.size:
            child = 2 * hole
            child += (child < self.size) & self._precedes(child + 1, self.rows[child].time, self.rows[child].event)
            if not self._precedes(child, time, event):
                break
            self._put(hole, self.rows[child].time, self.rows[child].event)
            hole = child
        self._put(hole, time, event)

    def _put(self, hole: int, time: int, event: int) -> None:
        self.rows[hole].time, self.rows[hole].event = time, event
        self.position[self._timer(event)] = hole
