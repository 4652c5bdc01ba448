"""Takes a task that has its place from its start, through its fetch and its work, to its end or timeout. Compiled."""

import numpy as np

from coldchain.arrays import NEVER, view
from coldchain.simulator.cluster.environments import Environments
from coldchain.simulator.cluster.processors import Processors
from coldchain.simulator.kernel.columns import Column
from coldchain.simulator.kernel.events import TASK_ENDS, TASK_RUNS, TASK_STARTS, TASK_TIMES_OUT
from coldchain.simulator.kernel.tasks import Tasks
from coldchain.simulator.kernel.timers import Timers


class Runner:
    def __init__(self, tasks: Tasks, timers: Timers, environments: Environments, processors: Processors) -> None:
        platform = tasks.platform
        self.tasks, self.timers, self.environments, self.processors = tasks, timers, environments, processors
        self.timeout: memoryview = view(platform.attempts["timeout"], np.int64)  # by family
        self.has_timeouts = platform.attempts["timeout"].min() < NEVER
        self.can_lose, self.transfers = self.environments.machines.can_go_down, platform.output is not None
        if self.can_lose:
            self.timers.allow_for_tasks(tasks.count)
        self.bandwidth_size, self.bandwidth_time = (platform.bandwidth or 1).as_integer_ratio()
        if self.transfers:
            self.output: Column = Column(tasks, source=lambda: tasks.platform.output)
            self.transfer: Column = Column(tasks)
        if self.processors.models_cpu:
            self.contention: Column = Column(tasks)
        self.is_plain = not (self.transfers or self.processors.models_cpu or self.has_timeouts or self.can_lose)
        self.announces_starts = False

    def launch(self, task: int) -> None:
        """The task has a place. Once its release and the end of the setup are known too, that settles its start."""
        start = max(self.tasks.row[task].start, self.tasks.row[task].release)
        if start != NEVER:
            self.tasks.row[task].start = start
            if self.announces_starts:
                self._plan(start, TASK_STARTS, task)
            elif self.is_plain:
                self.timers.plan(start + self.tasks.row[task].duration, self._event(TASK_ENDS, task))
            else:
                self.fetch(task)

    def fetch(self, task: int) -> None:
        """Plan what follows its start."""
        runs = self.tasks.row[task].start
        if self.transfers:
            self.transfer.of[task] = self.fetch_time(task, self.environments.log.machine_of(task))
            runs += self.transfer.of[task]
        if not self.processors.models_cpu:
            self._plan_in_time(runs + self.tasks.row[task].duration, TASK_ENDS, task)
        elif not self.processors.is_shared(task):
            self._plan_in_time(runs + self._time_alone(task), TASK_ENDS, task)
            self.contention.of[task] = 0
        elif runs > self.tasks.now:
            self._plan_in_time(runs, TASK_RUNS, task)
        else:
            self.run(task)

    def run(self, task: int) -> None:
        """On shared cores, where its end stays open, and moves as others come and go."""
        self.processors.add(task, self._deadline(task) if self.has_timeouts else NEVER)

    def collect_done(self, processor: int) -> None:
        """Tasks on shared cores whose work is done end now, among all others that do, and those overdue time out."""
        task = self.processors.take_done(processor)
        while task >= 0:
            running = self.tasks.now - self.tasks.row[task].start - (self.transfer.of[task] if self.transfers else 0)
            self.contention.of[task] = max(running - self._time_alone(task), 0)
            self.timers.plan(self.tasks.now, self._event(TASK_ENDS, task))
            task = self.processors.take_done(processor)
        task = self.processors.take_overdue(processor)
        while task >= 0:
            self.timers.plan(self.tasks.now, self._event(TASK_TIMES_OUT, task))
            task = self.processors.take_overdue(processor)

    def stop(self, task: int) -> None:
        """Wherever it has got to. Only a machine that goes down cuts short what has been planned."""
        if self.can_lose:
            self.timers.set(NEVER, TASK_ENDS | task)
            self.processors.remove(task)

    def fetch_time(self, task: int, machine: int) -> int:
        """Were the task on that machine. Its parents must all be assigned."""
        graph = self.tasks.graph
        total = 0
        for edge in range(graph.parent_start[task], graph.parent_start[task + 1]):
            if self.environments.log.machine_of(graph.parents[edge]) != machine:
                total += self.output.of[graph.parents[edge]]
        # Rounded up exactly, in two parts so that no product overflows.
        size, time = self.bandwidth_size, self.bandwidth_time
        return total // size * time + (total % size * time + size - 1) // size

    def _time_alone(self, task: int) -> int:
        return self.processors.time_alone(task, self.tasks.row[task].slot, self.tasks.row[task].duration)

    def _deadline(self, task: int) -> int:
        timeout = self.timeout[self.tasks.family[task]]
        return NEVER if timeout == NEVER else self.tasks.row[task].start + timeout

    def _plan_in_time(self, time: int, kind: int, task: int) -> None:
        """Or else its timeout."""
        if self.has_timeouts and time + (kind != TASK_ENDS) > self._deadline(task):
            time, kind = self._deadline(task), TASK_TIMES_OUT
        self._plan(time, kind, task)

    def _plan(self, time: int, kind: int, task: int) -> None:
        machine = self.environments.machine_of(self.tasks.row[task].slot)
        if self.can_lose and self.environments.machines.may_go_down[machine]:
            self.timers.set(time, self._event(kind, task))
        else:
            self.timers.plan(time, self._event(kind, task))

    def _event(self, kind: int, task: int) -> int:
        number = self.environments.number_of(self.tasks.row[task].slot)
        return number << 32 | kind | task
