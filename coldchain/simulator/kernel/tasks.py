"""The clock, and the state of every task in a run. Compiled."""

from typing import Any

import numpy as np

from coldchain.arrays import NEVER, Ints, view
from coldchain.instance.graph import Graph
from coldchain.instance.windows import Window
from coldchain.platform.resolved import ResolvedPlatform
from coldchain.results.states import BLOCKED, OK
from coldchain.simulator.kernel.carry import Carry
from coldchain.simulator.kernel.rows import Int32, as_rows, unset_table


class TaskFields:
    duration: int
    # Each is NEVER until it is settled. Once a task has a place, `start` is the earliest that this allows.
    release: int
    start: int
    end: int
    state: Int32
    pool: Int32  # whose environments can run it
    job: Int32
    unended_parents: Int32
    unassigned_parents: Int32  # counted down only for policies that look ahead
    first_child: Int32
    slot: Int32  # of its environment or, while it is queued, in the queue
    environment: Int32  # its row in the log, or -1


class Tasks:
    """Those of one window, and the platform as it applies to them. A spare row follows the last."""

    def __init__(self, window: Window, platform: ResolvedPlatform, moves_on: bool) -> None:
        self.overhead, self.moves_on = platform.overhead, moves_on
        self.families, self.pools = len(window.columns.memory), len(platform.pools)
        self.is_closed = platform.is_closed
        self.now = 0
        self.companions: list[Any] = []
        arrival = window.columns.arrival
        self.arrival: memoryview = view(arrival.copy() if self.is_closed else arrival, np.int64)
        self._take(window, platform)

    def take_along(self, companion: Any) -> None:
        """Its `move_on` is called at each new window, in which tasks and jobs have other rows."""
        if self.moves_on:
            self.companions.append(companion)

    def reset(self, now: int) -> None:
        self.now = now
        self.arrived = self.ended = 0
        self._clear_from(0)

    def move_on(self, carry: Carry, platform: ResolvedPlatform) -> None:
        kept: memoryview = view(carry.tasks, np.int64)
        old = self.row
        self._take(carry.window, platform)
        self.arrival = carry.by_job(self.arrival) if self.is_closed else view(self.columns.arrival, np.int64)
        self.arrived, self.ended = len(carry.jobs), 0
        for task in range(len(kept)):
            self.row[task] = old[kept[task]]  # type: ignore[index]
            self.row[task].job, self.row[task].first_child = self.job[task], self.graph.child_start[task]
            self.ended += self.row[task].state >= OK
        self._clear_from(len(kept))
        for companion in self.companions:
            companion.move_on(carry)

    def task_numbers(self) -> Ints:
        """In the whole workload."""
        return _as_array(self.window.task_numbers)

    def job_numbers(self) -> Ints:
        return _as_array(self.window.job_numbers)

    def set_arrival(self, job: int, time: int) -> None:
        """For a user's job."""
        self.arrival[job] = time
        for position in range(self.job_start[job], self.job_start[job + 1]):
            if self.row[self.job_tasks[position]].unended_parents == 0:
                self.row[self.job_tasks[position]].release = time + self.overhead

    def _take(self, window: Window, platform: ResolvedPlatform) -> None:
        columns = window.columns
        self.window, self.columns, self.platform = window, columns, platform
        self.graph: Graph = columns.graph
        self.count = self.graph.size
        self.jobs = len(columns.arrival)
        self.table = unset_table(TaskFields, self.count + 1)
        self.table[self.count] = 0
        self.row = as_rows(TaskFields, self.table)
        self.duration: memoryview = view(columns.duration, np.int64)
        self.family: memoryview = view(columns.family, np.int32)
        self.pool: memoryview = view(platform.pools.of_tasks(columns), np.int32)
        self.job: memoryview = view(columns.job, np.int32)
        self.children: memoryview = self.graph.children
        self.by_arrival: memoryview = view(columns.by_arrival, np.int32)
        self.job_start: memoryview = view(columns.job_rows[0], np.int32)
        self.job_tasks: memoryview = view(columns.job_rows[1], np.int32)

    def _clear_from(self, first: int) -> None:
        graph = self.graph
        for task in range(first, self.count):
            parents = graph.parent_start[task + 1] - graph.parent_start[task]
            self.row[task].duration, self.row[task].pool = self.duration[task], self.pool[task]
            self.row[task].job, self.row[task].first_child = self.job[task], graph.child_start[task]
            self.row[task].unended_parents = self.row[task].unassigned_parents = parents
            self.row[task].release = (
                NEVER if parents or self.is_closed else self.arrival[self.job[task]] + self.overhead
            )
            self.row[task].start = self.row[task].end = NEVER
            self.row[task].state, self.row[task].slot, self.row[task].environment = BLOCKED, 0, -1
        self.row[self.count].first_child, self.row[self.count].state = graph.child_start[self.count], OK


def _as_array(numbers: Ints | range) -> Ints:
    return np.arange(len(numbers)) if isinstance(numbers, range) else numbers
