"""The loop of a run: a scheduler decides, and the cluster executes. Compiled."""
# ruff: noqa: F821  (`prefetch` is put among the globals by name, since Cython lets nothing be assigned to it)

from collections.abc import Callable
from typing import Any

import numpy as np

from coldchain.arrays import NEVER, unset
from coldchain.progress import Advance
from coldchain.results.states import ERROR, OK, PLACED, TIMEOUT
from coldchain.simulator.cluster.cluster import SimulatedCluster
from coldchain.simulator.cluster.environments import Environments
from coldchain.simulator.cluster.provisioning import Initial
from coldchain.simulator.kernel.events import (
    CORES_DUE,
    JOB_ARRIVES,
    KIND_BITS,
    LATE,
    PATIENCE_ENDS,
    PLATFORM_CHANGES,
    SUBJECT_BITS,
    TASK_ENDS,
    TASK_RUNS,
    TASK_STARTS,
    TASK_TIMES_OUT,
    WAIT_ENDS,
)
from coldchain.simulator.kernel.tasks import Tasks
from coldchain.simulator.kernel.timers import Timers
from coldchain.simulator.overload.changes import Changes
from coldchain.simulator.overload.clients import Clients
from coldchain.simulator.overload.failures import Failures
from coldchain.simulator.overload.refusals import Refusals
from coldchain.simulator.schedulers.scheduler import Scheduler

_CACHED_EVENTS = 1000
_NONE: Any = None
# Compiled, this is a hint to the processor: see engine.pxd.
prefetch: Callable[[int], object]
globals()["prefetch"] = id


class Engine:
    def __init__(self, cluster: SimulatedCluster, initial: list[Initial]) -> None:
        self.cluster = cluster
        self.tasks: Tasks = cluster.tasks
        self.environments: Environments = cluster.environments
        self.timers: Timers = cluster.timers
        self.initial = initial
        self.due: memoryview = unset(256, np.int64)  # the events of this moment in environments
        platform = self.tasks.platform
        self.follows_jobs, self.can_fail, self.refuses = platform.follows_jobs, platform.can_fail, platform.can_refuse
        self.timers.allow(WAIT_ENDS, self.tasks.families + 1 if self.refuses else 0)
        self.timers.allow(PATIENCE_ENDS, 1)
        self.timers.allow(PLATFORM_CHANGES, 1)

    def begin(self, scheduler: Scheduler, first_arrival: int, report: Advance, records_placed: bool) -> None:
        """`report` is told now and then how many more tasks have ended."""
        self.scheduler, self.report = scheduler, report
        self.reported = self.steps = 0
        self.cluster.reset(first_arrival, records_placed)
        scheduler.begin()
        for pool, machine, permanent in self.initial:
            scheduler.settle(self.environments.provision(pool, machine, permanent), False)
        self.clients: Clients = Clients(self.cluster) if self.follows_jobs else _NONE
        self.failures: Failures = Failures(self.cluster, scheduler, self.clients) if self.can_fail else _NONE
        if self.refuses:
            self.refusals: Refusals = Refusals(self.cluster, self.failures)
        if self.cluster.has_events:
            self.changes: Changes = Changes(self.cluster, scheduler, self.failures)

    def admit(self) -> None:
        """Run until the next window's jobs are needed, and the moment is over."""
        self.reported = self.tasks.ended
        if self.tasks.is_closed:
            self.clients.send_next()
            while self.clients.free_users == 0 and self.tasks.ended < self.tasks.count:
                self._step(NEVER)
        while self.tasks.arrived < self.tasks.jobs or self.timers.earliest == self.tasks.now:
            self._step(self._next_arrival())
        if self.follows_jobs:
            self.clients.forget_concluded()

    def finish(self) -> None:
        """Run until every task has its outcome."""
        self.admit()
        while self.tasks.ended < self.tasks.count:
            self._step(NEVER)
        if self.cluster.has_events:
            self.changes.stop()
        while self.scheduler.winds_down():
            self._step(NEVER)
        self.cluster.expiry.remove_expired(NEVER - 1)
        self.tasks.companions.clear()  # they refer back to it, which would delay freeing their memory

    def _next_arrival(self) -> int:
        return (
            self.tasks.arrival[self.tasks.by_arrival[self.tasks.arrived]]
            if self.tasks.arrived < self.tasks.jobs
            else NEVER
        )

    def _step(self, arrival: int) -> None:
        """All that happens at the next time when anything does."""
        now = min(arrival, self.timers.earliest)
        is_instant = arrival == now
        if now == NEVER:
            now = self._last_hope()
        self.tasks.now = now
        while self.timers.earliest == now and self.timers.first < LATE:
            for position in range(self._gather(now)):
                is_instant |= self._handle(self.due[position])
        if is_instant or self.timers.earliest == now:
            self._act(now, arrival, is_instant)
        if self.follows_jobs and self.timers.earliest > now:
            self._close_moment()
        if self.timers.sure.size > _CACHED_EVENTS:
            self._prefetch_next_ends()
        self.steps += 1
        if self.steps & 32767 == 0:
            # Entering interpreted code is also what delivers Ctrl-C, and gives a Dask worker's other threads a turn.
            self.report(self.tasks.ended - self.reported)
            self.reported = self.tasks.ended

    def _last_hope(self) -> int:
        """An expiry is no instant, unless nothing else is left to happen."""
        if self.cluster.expiry.checks.least == NEVER:
            raise self.scheduler.stall()
        return max(self.cluster.expiry.checks.least, self.tasks.now)

    def _gather(self, now: int) -> int:
        """Fill `due`, and return its length. All that end now have ended before a rule hears of any."""
        count = 0
        while self.timers.earliest == now and self.timers.first < LATE:
            if self.timers.first < 0:  # a clock, which sets its own timer anew
                self._collect(self.timers.first & ~SUBJECT_BITS, self.timers.first & SUBJECT_BITS)
                continue
            event = self.timers.pop()
            if event & KIND_BITS == TASK_ENDS:
                self.tasks.row[event & SUBJECT_BITS].end = now
            if count == len(self.due):
                self._enlarge_due()
            self.due[count] = event
            count += 1
        return count

    def _collect(self, clock: int, subject: int) -> None:
        if clock == CORES_DUE:
            self.cluster.runner.collect_done(subject)
        else:
            self.cluster.collect_set_up(subject)

    def _enlarge_due(self) -> None:
        self.due = np.tile(self.due, 2).data

    def _prefetch_next_ends(self) -> None:
        """With thousands of tasks running, waiting for memory would take half the time."""
        events = self.timers.sure
        for position in range(1, 5):
            if events.pairs[position].tie & KIND_BITS == TASK_ENDS:
                prefetch(self.tasks.row[events.pairs[position].tie & SUBJECT_BITS].slot)
        if events.first & KIND_BITS == TASK_ENDS:
            slot = self.tasks.row[events.first & SUBJECT_BITS].slot
            prefetch(self.environments.by_slot[slot].ready)
            prefetch(self.environments.by_slot[slot].taken)
            prefetch(self.environments.idle_of.link[slot].newer)
            prefetch(self.cluster.expiry.by_slot[slot].expires)

    def _handle(self, event: int) -> bool:
        """Returns whether the scheduler sees it, and so acts."""
        kind, subject = event & KIND_BITS, event & SUBJECT_BITS
        if kind == TASK_ENDS and self.can_fail and self.failures.errs(subject):
            self.failures.fail(subject, ERROR)
        elif kind == TASK_ENDS:
            self._end(subject)
        elif kind == TASK_TIMES_OUT:
            self.failures.fail(subject, TIMEOUT)
        elif kind == TASK_RUNS:
            self.cluster.runner.run(subject)
            return False
        elif kind == TASK_STARTS:
            self.scheduler.started(subject)
            self.cluster.runner.fetch(subject)
        else:
            is_news = not (self.environments.is_bespoke(subject) and self.environments.tasks_in(subject))
            self.cluster.end_setup(subject)
            self.scheduler.set_up(subject)
            return is_news or self.cluster.announces_setups
        return True

    def _end(self, task: int) -> None:
        self.tasks.row[task].state = OK
        self.cluster.free_place(task)
        self.scheduler.ended(task)
        for edge in range(self.tasks.row[task].first_child, self.tasks.row[task + 1].first_child):
            self.tasks.row[self.tasks.children[edge]].unended_parents -= 1
            if self.tasks.row[self.tasks.children[edge]].unended_parents == 0:
                self._release(self.tasks.children[edge])
        self.tasks.ended += 1
        if self.follows_jobs:
            self.clients.note(task, OK)

    def _release(self, task: int) -> None:
        self.tasks.row[task].release = self.tasks.now + self.tasks.overhead
        if self.refuses:
            self.failures.note_release(task)
        if self.tasks.row[task].state == PLACED:
            self.cluster.runner.launch(task)
        else:
            self.scheduler.unblocked(task)

    def _act(self, now: int, arrival: int, is_instant: bool) -> None:
        """From expiry to the passes."""
        if self.cluster.expiry.checks.least <= now:
            self.cluster.expiry.remove_expired(now)
        if self.timers.first == PLATFORM_CHANGES and self.timers.earliest == now:
            self.timers.pop()
            is_instant |= self.changes.make_due()
        while arrival == now:
            self._arrive(self.tasks.by_arrival[self.tasks.arrived])
            self.tasks.arrived += 1
            arrival = self._next_arrival()
        while self.timers.earliest == now and self.timers.first >= LATE:
            is_instant |= self._remind(self.timers.pop())
        if is_instant:
            if self.cluster.has_events and self.changes.lacking:
                self.changes.restore_minimums()
            self._dispatch()

    def _arrive(self, job: int) -> None:
        if self.follows_jobs:
            self._follow(job)
        self.scheduler.arrived(job)

    def _follow(self, job: int) -> None:
        tasks = self.tasks
        self.clients.arrived(job)
        for position in range(tasks.job_start[job], tasks.job_start[job + 1] if self.refuses else 0):
            if tasks.row[tasks.job_tasks[position]].unended_parents == 0:
                self.failures.note_release(tasks.job_tasks[position])

    def _remind(self, event: int) -> bool:
        """Returns whether it makes an instant."""
        kind, subject = event & ~SUBJECT_BITS, event & SUBJECT_BITS
        if kind == JOB_ARRIVES:
            self._arrive(self.tasks.row[subject].job)
        elif kind == WAIT_ENDS:
            return self.refusals.remind(subject)
        elif kind == PATIENCE_ENDS:
            self.clients.is_patience_due = True
            return self.clients.next_deadline() <= self.tasks.now
        else:
            self.scheduler.remind(kind, subject)
        return True

    def _dispatch(self) -> None:
        self.scheduler.dispatch()
        self.cluster.peak_in_flight = max(self.cluster.peak_in_flight, self.cluster.in_flight)

    def _close_moment(self) -> None:
        if self.refuses and self.refusals.refuse():
            self._dispatch()  # a backlog may have lost its head, and rules may want to act
        if self.clients.is_patience_due and self.timers.earliest > self.tasks.now:
            self.clients.abandon_overdue()
