"""Tasks' times as far as a policy may know them. Compiled."""

import numpy as np

from coldchain import limits
from coldchain.arrays import NEVER, Ints, view
from coldchain.simulator.kernel.columns import Column
from coldchain.simulator.kernel.tasks import Tasks
from coldchain.simulator.schedulers.knowledge_setting import KnowledgeSetting


class Knowledge:
    def __init__(self, tasks: Tasks, setting: KnowledgeSetting) -> None:
        self.tasks, self.setting = tasks, setting
        self.exact = setting.is_exact
        self.mean_duration: memoryview = view(setting.mean_duration, np.int64)
        self.told: Column = Column(tasks, source=lambda: setting.durations(tasks.window))
        self.expected_end: Column = Column(tasks)  # the forecast sets it on assignment
        self.hides = setting.branches is not None
        if setting.branches is not None:
            chosen = setting.branches.chosen
            self.is_chosen: Column = Column(tasks, source=lambda: chosen(tasks.columns))
            self.veils: Column = Column(tasks)  # what keeps it hidden: parents that are, and a choice

    def is_seen(self, task: int) -> bool:
        """Whether a policy may know that its job, which has arrived, will run it."""
        return not self.hides or self.veils.of[task] == 0

    def is_behind_choice(self, task: int) -> bool:
        """Whether it stays hidden until its parents have ended."""
        return self.hides and self.is_chosen.of[task] != 0

    def veil(self, job: int) -> None:
        tasks = self.tasks
        for position in range(tasks.job_start[job], tasks.job_start[job + 1]):
            task = tasks.job_tasks[position]
            self.veils.of[task] = max(tasks.row[task].unended_parents, 1) + self.is_chosen.of[task]
        for position in range(tasks.job_start[job], tasks.job_start[job + 1]):
            if tasks.row[tasks.job_tasks[position]].unended_parents == 0:
                self.unveil(tasks.job_tasks[position])

    def unveil(self, task: int) -> list[int]:
        """Lift its last veil. Returns all that come into sight."""
        tasks, seen, left = self.tasks, [], [task]
        while left:
            task = left.pop()
            self.veils.of[task] -= 1
            if self.veils.of[task] == 0:
                seen.append(task)
                for edge in range(tasks.row[task].first_child, tasks.row[task + 1].first_child):
                    left.append(tasks.children[edge])
        return seen

    def duration(self, task: int) -> int:
        return self.tasks.row[task].duration if self.exact else self.told.of[task]

    def release(self, task: int) -> int:
        """The task's parents must all be assigned. One that is overdue is expected to end at once."""
        if self.tasks.row[task].release != NEVER:
            return self.tasks.row[task].release
        last_end = self.tasks.now
        for edge in range(self.tasks.graph.parent_start[task], self.tasks.graph.parent_start[task + 1]):
            parent = self.tasks.graph.parents[edge]
            if self.tasks.row[parent].end == NEVER:
                last_end = max(last_end, self.expected_end.of[parent])
        return last_end + self.tasks.overhead

    def remaining_paths(self) -> Ints:
        """The longest path from each task to its job's end, or to the next choice that is hidden."""
        # No path leads through a task of so negative a length.
        cuts = np.asarray(self.is_chosen.of) * limits.HORIZON if self.hides else 0
        return np.asarray(self.tasks.columns.graph.longest_tails(np.asarray(self.told.of) - cuts) + cuts)
