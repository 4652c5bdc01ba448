"""How far along its route each pool has found machines full, so that it need not look at them again. Compiled."""

import numpy as np

from coldchain.arrays import blank, view
from coldchain.simulator.kernel.heaps import Forest
from coldchain.simulator.schedulers.routes import Routes

_MARKS_PER_MACHINE = 32


class Walks:
    """A pool leaves a mark on each machine that it passes over. A machine that gains space sends its marks back.

    So the machines that may take a task are those whose marks came back, and those beyond the pool's frontier.
    """

    def __init__(self, routes: Routes, first_position: int) -> None:
        pools, self.count, self.first_position = len(routes.home), routes.machines, first_position
        self.home: memoryview = view(routes.home, np.int64)
        self.step: memoryview = view(routes.step, np.int64)
        self.inverse_step: memoryview = blank(pools, np.int64)  # 0 until it is needed
        self.most_marks = _MARKS_PER_MACHINE * self.count + pools
        self.returned: Forest = Forest(pools, self.most_marks)  # (position, mark)
        # By mark. Marks count from 1, so that 0 can end a list.
        self.pool_of: memoryview = blank(self.most_marks + 1, np.int32)
        self.position_of: memoryview = blank(self.most_marks + 1, np.int32)
        self.next_mark: memoryview = blank(self.most_marks + 1, np.int32)
        self._forget()

    def position(self, pool: int, machine: int) -> int:
        """On the pool's route."""
        if self.inverse_step[pool] == 0:
            self.inverse_step[pool] = _inverse(self.step[pool], self.count)
        return (machine + self.count - self.home[pool]) * self.inverse_step[pool] % self.count

    def candidate(self, pool: int) -> int:
        """The first machine from `first_position` on that is not known to be full, or -1."""
        position = self._first_unmarked(pool)
        return (self.home[pool] + position * self.step[pool]) % self.count if position < self.count else -1

    def pass_over(self, pool: int) -> None:
        """Its candidate is full."""
        if self.marks == self.most_marks:
            self._forget()
        else:
            self._mark(pool)

    def _mark(self, pool: int) -> None:
        machine, position, node = self.candidate(pool), self._first_unmarked(pool), self.returned.root[pool]
        if node >= 0:
            mark = self.returned.nodes[node].tie
            self.returned.remove(pool, node)
        else:
            self.passed[pool] += 1
            self.marks += 1
            mark = self.marks
        self.pool_of[mark], self.position_of[mark] = pool, position
        self.next_mark[mark] = self.first_mark[machine]
        self.first_mark[machine] = mark

    def reopen(self, machine: int) -> None:
        mark = self.first_mark[machine]
        self.first_mark[machine] = 0
        while mark:
            self.returned.push(self.pool_of[mark], self.position_of[mark], mark)
            mark = self.next_mark[mark]

    def _first_unmarked(self, pool: int) -> int:
        node = self.returned.root[pool]
        return self.returned.nodes[node].key if node >= 0 else self.first_position + self.passed[pool]

    def _forget(self) -> None:
        self.marks = 0
        self.returned.clear()
        self.passed: memoryview = blank(len(self.home), np.int32)  # by pool, up to its frontier
        self.first_mark: memoryview = blank(self.count, np.int32)


def _inverse(step: object, count: object) -> int:
    return int(pow(step, -1, count))  # type: ignore[call-overload]
