"""Ends attempts that fail, tries their tasks again, and gives up on what cannot run. Compiled."""

import numpy as np

from coldchain import limits
from coldchain.arrays import NEVER, view
from coldchain.results.states import BACKING_OFF, BLOCKED, IN_LINE, OK, PLACED, QUEUED, SKIPPED, WITHDRAWN
from coldchain.simulator.cluster.cluster import SimulatedCluster
from coldchain.simulator.kernel.carry import Carry
from coldchain.simulator.kernel.columns import Column
from coldchain.simulator.kernel.draws import Luck
from coldchain.simulator.kernel.events import TASK_JOINS
from coldchain.simulator.kernel.heaps import Heap
from coldchain.simulator.kernel.rows import Int32, as_rows, enlarged, unset_table
from coldchain.simulator.kernel.tasks import Tasks
from coldchain.simulator.overload.clients import Clients
from coldchain.simulator.schedulers.scheduler import Scheduler

_HORIZON = limits.HORIZON


class AttemptFields:
    release: int
    placed: int
    start: int
    end: int
    task: Int32
    number: Int32
    environment: Int32
    state: Int32


class Failures:
    """For one run. A task's row holds its last attempt, and `table` the earlier ones that ended in this window."""

    def __init__(self, cluster: SimulatedCluster, scheduler: Scheduler, clients: Clients) -> None:
        self.cluster, self.scheduler, self.clients = cluster, scheduler, clients
        self.tasks: Tasks = cluster.tasks
        settings, seed = self.tasks.platform.attempts, cluster.environments.seed
        # By family
        self.retries: memoryview = view(settings["retries"], np.int64)
        self.backoff: memoryview = view(settings["backoff"], np.int64)
        self.max_backoff: memoryview = view(settings["max_backoff"], np.int64)
        self.jitter: memoryview[float] = view(settings["jitter"], np.float64)
        self.error_rate: memoryview[float] = view(settings["error_rate"], np.float64)
        self.has_errors, self.refuses = settings["error_rate"].any(), self.tasks.platform.can_refuse
        # By task
        self.number: Column = Column(self.tasks, source=self.tasks.task_numbers)
        self.attempt: Column = Column(self.tasks)  # counted from 0
        self.retrying: Column = Column(self.tasks)  # from its first release to its last

        self.errors: Luck = Luck("error", seed)
        self.jitters: Luck = Luck("jitter", seed)
        self.releases: Heap = Heap()  # (time, task), of those that may come to be refused
        self.table, self.size = unset_table(AttemptFields, 256), 0
        self.rows = as_rows(AttemptFields, self.table)
        self.tasks.take_along(self)

    def move_on(self, carry: Carry) -> None:
        self.releases.move_on(carry)
        self.size = 0

    def note_release(self, task: int) -> None:
        """Its time is settled."""
        if self.refuses:
            self.releases.push(self.tasks.row[task].release, task)

    def errs(self, task: int) -> bool:
        """Whether the attempt that has done all its work fails after all."""
        rate = self.error_rate[self.tasks.family[task]]
        return rate > 0 and self.errors.of(self.number.of[task], self.attempt.of[task]) < rate

    def fail(self, task: int, outcome: int) -> None:
        tasks = self.tasks
        if self.scheduler.looks_ahead and tasks.row[task].state >= IN_LINE:
            self._withdraw_descendants(task)
        state = tasks.row[task].state
        if tasks.row[task].start > tasks.now:
            tasks.row[task].start = NEVER
        if self.cluster.records_placed and state != PLACED:
            self.cluster.placed.of[task] = NEVER
        is_last = self.attempt.of[task] == self.retries[tasks.family[task]]
        tasks.row[task].end, tasks.row[task].state = tasks.now, outcome if is_last else BACKING_OFF
        self.scheduler.drop(task, state, outcome)
        if is_last:
            self._give_up(task)
        else:
            self._record(task, outcome)
            self._retry(task)

    def withdraw(self, task: int) -> None:
        """Take back an assignment that was made ahead of the release. The task will join the queue again."""
        if self.tasks.row[task].state >= IN_LINE:
            self._withdraw_descendants(task)
        self._withdraw(task)
        self.cluster.timers.plan(self.tasks.now, TASK_JOINS | task)

    def _withdraw_descendants(self, task: int) -> None:
        """They would hold places that it may need. Each counts as unassigned before any place is freed."""
        tasks, left = self.tasks, self._unassign(task)
        while left:
            task = left.pop()
            if tasks.row[task].state >= IN_LINE and tasks.row[task].state < OK:
                left += self._unassign(task)
            if tasks.row[task].state >= QUEUED and tasks.row[task].state < OK:
                self._withdraw(task)

    def _unassign(self, task: int) -> list[int]:
        """Returns its children."""
        tasks, children = self.tasks, []
        for edge in range(tasks.row[task].first_child, tasks.row[task + 1].first_child):
            tasks.row[tasks.children[edge]].unassigned_parents += 1
            children.append(tasks.children[edge])
        return children

    def _withdraw(self, task: int) -> None:
        state = self.tasks.row[task].state
        self.tasks.row[task].state, self.tasks.row[task].start = BLOCKED, NEVER
        if state == PLACED and self.cluster.records_placed:
            self._record(task, WITHDRAWN)
        self.scheduler.drop(task, state, WITHDRAWN)
        self.tasks.row[task].environment = -1

    def _retry(self, task: int) -> None:
        tasks = self.tasks
        release = tasks.now + tasks.overhead + max(self._back_off(task), 1)
        if release > _HORIZON:
            limits.require_within("The time of a retry (give a max_backoff, or fewer retries)", release, limits.HORIZON)
        self.attempt.of[task] += 1
        self.retrying.of[task] += release - tasks.row[task].release
        tasks.row[task].release, tasks.row[task].environment = release, -1
        tasks.row[task].start = tasks.row[task].end = NEVER
        self.cluster.timers.plan(release, TASK_JOINS | task)
        self.note_release(task)

    def _back_off(self, task: int) -> int:
        family, failures = self.tasks.family[task], self.attempt.of[task]
        time, doublings = self.max_backoff[family], min(failures, 62)
        if self.backoff[family] <= time >> doublings:
            time = self.backoff[family] << doublings
        if self.jitter[family] > 0:
            return self.cluster.timers.rounded_up(
                time * (1 - self.jitter[family] * self.jitters.of(self.number.of[task], failures))
            )
        return time

    def _give_up(self, task: int) -> None:
        """Its descendants never run."""
        self._count(task)
        if self.tasks.row[task].first_child < self.tasks.row[task + 1].first_child:
            self._skip_descendants(task)

    def _skip_descendants(self, task: int) -> None:
        tasks, left = self.tasks, [task]
        while left:
            task = left.pop()
            for edge in range(tasks.row[task].first_child, tasks.row[task + 1].first_child):
                child = tasks.children[edge]
                if tasks.row[child].state != SKIPPED:
                    tasks.row[child].state = SKIPPED
                    if self.cluster.records_placed:
                        self.cluster.placed.of[child] = NEVER
                    self.scheduler.drop(child, BLOCKED, SKIPPED)
                    self._count(child)
                    left.append(child)

    def _count(self, task: int) -> None:
        self.tasks.ended += 1
        self.clients.note(task, self.tasks.row[task].state)

    def _record(self, task: int, outcome: int) -> None:
        if self.size == len(self.rows):
            self._grow()
        tasks, row = self.tasks, self.size
        self.size += 1
        self.rows[row].task, self.rows[row].number, self.rows[row].state = task, self.attempt.of[task], outcome
        self.rows[row].release, self.rows[row].start = tasks.row[task].release, tasks.row[task].start
        self.rows[row].end, self.rows[row].environment = tasks.now, tasks.row[task].environment
        self.rows[row].placed = self.cluster.placed.of[task] if self.cluster.records_placed else NEVER

    def _grow(self) -> None:
        what = "Retried attempts in memory (give fewer retries, a longer backoff or a smaller --chunk)"
        limits.require_within(what, self.size + 1, limits.FAILED_ATTEMPTS)
        self.table = enlarged(self.table, min(2 * self.size, limits.FAILED_ATTEMPTS))
        self.rows = as_rows(AttemptFields, self.table)
