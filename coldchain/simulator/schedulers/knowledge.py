"""Tasks' times as far as a policy may know them. Compiled."""

import numpy as np

from coldchain.arrays import NEVER, Ints, view
from coldchain.simulator.kernel.columns import Column
from coldchain.simulator.kernel.tasks import Tasks
from coldchain.simulator.schedulers.foresight import Foresight


class Knowledge:
    def __init__(self, tasks: Tasks, foresight: Foresight) -> None:
        self.tasks, self.foresight = tasks, foresight
        self.exact = foresight.is_exact
        self.mean_duration: memoryview = view(foresight.mean_duration, np.int64)
        self.told: Column = Column(tasks, source=lambda: foresight.durations(tasks.window))
        self.expected_end: Column = Column(tasks)  # the forecast sets it on assignment

    def duration(self, task: int) -> int:
        return self.tasks.row[task].duration if self.exact else self.told.of[task]

    def release(self, task: int) -> int:
        """The task's parents must all be assigned. One that is overdue is expected to end at once."""
        tasks = self.tasks
        if tasks.row[task].release != NEVER:
            return tasks.row[task].release
        last_end = tasks.now
        for edge in range(tasks.graph.parent_start[task], tasks.graph.parent_start[task + 1]):
            parent = tasks.graph.parents[edge]
            if tasks.row[parent].end == NEVER:
                last_end = max(last_end, self.expected_end.of[parent])
        return last_end + tasks.overhead

    def remaining_paths(self) -> Ints:
        """The longest path from each task to its job's end."""
        return self.tasks.columns.graph.longest_tails(np.asarray(self.told.of))
