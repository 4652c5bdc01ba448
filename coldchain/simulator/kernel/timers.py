"""The one way to plan what will happen, and to cancel it. Compiled."""

import numpy as np

from coldchain.arrays import NEVER, blank, view
from coldchain.simulator.kernel.carry import Carry
from coldchain.simulator.kernel.events import KIND_BITS, OF_TASKS, SUBJECT_BITS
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
        self.base: memoryview = blank(16, np.int64)  # by kind: where its subjects begin in `position`
        self.count = self.size = 0
        self._allocate()
        self._find_first()

    def allow(self, kind: int, subjects: int) -> None:
        """Before a run: each of that many subjects may have one event of this kind set."""
        self.clear()
        self.base[(kind & KIND_BITS) >> 28] = self.count
        self.count += subjects
        self._allocate()

    def clear(self) -> None:
        self.sure.clear()
        while self.size:
            self.set(NEVER, self.rows[self.size].event)
        self._find_first()

    def plan(self, time: int, event: int) -> None:
        self.sure.push(time, event)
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
        else:
            self.sure.pop()
            self._find_first()
        return event

    def move_on(self, carry: Carry) -> None:
        new_row: memoryview = view(carry.new_row, np.int32)
        for position in range(self.sure.size):
            event = self.sure.pairs[position].tie
            if event & KIND_BITS in OF_TASKS:
                self.sure.pairs[position].tie = event & ~SUBJECT_BITS | new_row[event & SUBJECT_BITS]
        self.sure.reorder()
        self._find_first()

    def _allocate(self) -> None:
        self.rows = blank_rows(TimerFields, self.count + 2)  # a binary heap that counts from 1
        self.position: memoryview = blank(self.count, np.int32)  # 0 for a timer that is not set

    def _timer(self, event: int) -> int:
        return self.base[(event & KIND_BITS) >> 28] + (event & SUBJECT_BITS)

    def _find_first(self) -> None:
        self.earliest, self.first = self.sure.least, self.sure.first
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
