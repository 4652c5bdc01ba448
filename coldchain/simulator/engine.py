"""The loop of a run: a scheduler decides, and the cluster executes. Compiled."""
# ruff: noqa: F821  (`prefetch` is put among the globals by name, since Cython lets nothing be assigned to it)

from collections.abc import Callable

import numpy as np

from coldchain.arrays import NEVER, unset
from coldchain.progress import Advance
from coldchain.results.states import OK, PLACED
from coldchain.simulator.cluster.cluster import Cluster
from coldchain.simulator.cluster.environments import Environments
from coldchain.simulator.cluster.provisioning import Initial
from coldchain.simulator.kernel.events import KIND_BITS, LATE, SUBJECT_BITS, TASK_ENDS, TASK_RUNS
from coldchain.simulator.kernel.sentinels import AS_THE_PLATFORM
from coldchain.simulator.kernel.tasks import Tasks
from coldchain.simulator.kernel.timers import Timers
from coldchain.simulator.schedulers.scheduler import Scheduler

_CACHED_EVENTS = 1000
# Compiled, this is a hint to the processor: see engine.pxd.
prefetch: Callable[[int], object]
globals()["prefetch"] = id


class Engine:
    def __init__(self, cluster: Cluster, initial: list[Initial]) -> None:
        self.cluster = cluster
        self.tasks: Tasks = cluster.tasks
        self.environments: Environments = cluster.environments
        self.timers: Timers = cluster.timers
        self.initial = initial
        self.due: memoryview = unset(256, np.int64)  # the events of this moment in environments

    def begin(self, scheduler: Scheduler, first_arrival: int, report: Advance, notes_places: bool) -> None:
        """`report` is told now and then how many more tasks have ended."""
        self.scheduler, self.report = scheduler, report
        self.unreported = 0
        self.cluster.reset(first_arrival, notes_places)
        scheduler.begin()
        for pool, machine, permanent in self.initial:
            self._idle_if_unused(self.environments.provision(pool, machine, permanent), False)

    def admit(self) -> None:
        """Run until every job of the window has arrived, and the scheduler has acted on the last."""
        while self.tasks.arrived < self.tasks.jobs:
            self._step(self._next_arrival())

    def finish(self) -> None:
        """Run until every task has ended."""
        self.admit()
        while self.tasks.ended < self.tasks.count:
            self._step(NEVER)
        while self.scheduler.winds_down():
            self._step(NEVER)
        self.cluster.expiry.remove_expired(NEVER - 1)
        self.tasks.companions.clear()  # they refer back to it, which would delay freeing their memory

    def _next_arrival(self) -> int:
        tasks = self.tasks
        return tasks.arrival[tasks.by_arrival[tasks.arrived]] if tasks.arrived < tasks.jobs else NEVER

    def _step(self, arrival: int) -> None:
        """All that happens at the next time when anything does."""
        timers = self.timers
        now = self.tasks.now = min(arrival, timers.earliest)
        if now == NEVER:
            raise self.scheduler.stall()
        is_instant = arrival == now
        while timers.earliest == now and timers.first < LATE:
            for position in range(self._gather(now)):
                is_instant |= self._handle(self.due[position])
        if is_instant or timers.earliest == now:
            self._act(now, arrival)
        if timers.sure.size > _CACHED_EVENTS:
            self._prefetch_next_ends()

    def _gather(self, now: int) -> int:
        """Fill `due`, and return its length. All that end now have ended before a rule hears of any."""
        timers, count = self.timers, 0
        while timers.earliest == now and timers.first < LATE:
            event = timers.pop()
            if event < 0:
                self.cluster.collect_done(event & SUBJECT_BITS)
                continue
            if event & KIND_BITS == TASK_ENDS:
                self.tasks.row[event & SUBJECT_BITS].end = now
            if count == len(self.due):
                self._enlarge_due()
            self.due[count] = event
            count += 1
        return count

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
            prefetch(self.environments.by_slot[slot].is_permanent)
            prefetch(self.environments.idle_of.link[slot].newer)
            prefetch(self.cluster.expiry.by_slot[slot].expires)

    def _act(self, now: int, arrival: int) -> None:
        if self.cluster.expiry.checks.least <= now:
            self.cluster.expiry.remove_expired(now)
        while arrival == now:
            self.scheduler.arrived(self.tasks.by_arrival[self.tasks.arrived])
            self.tasks.arrived += 1
            arrival = self._next_arrival()
        while self.timers.earliest == now:
            event = self.timers.pop()
            self.scheduler.remind(event & ~SUBJECT_BITS, event & SUBJECT_BITS)
        self.scheduler.dispatch()
        self.cluster.peak_in_flight = max(self.cluster.peak_in_flight, self.cluster.in_flight)

    def _handle(self, event: int) -> bool:
        """Returns whether the scheduler sees it, and so acts."""
        kind, subject = event & KIND_BITS, event & SUBJECT_BITS
        if kind == TASK_ENDS:
            self._end(subject)
        elif kind == TASK_RUNS:
            self.cluster.processors.add(subject)
        else:
            self.environments.note_use(subject)
            self._idle_if_unused(subject, False)
        return kind != TASK_RUNS

    def _end(self, task: int) -> None:
        tasks = self.tasks
        tasks.row[task].state = OK
        self.cluster.free_place(task)
        self.scheduler.ended(task)
        self._idle_if_unused(tasks.row[task].slot, True)
        for edge in range(tasks.row[task].first_child, tasks.row[task + 1].first_child):
            child = tasks.children[edge]
            tasks.row[child].unended_parents -= 1
            if tasks.row[child].unended_parents == 0:
                tasks.row[child].release = tasks.now + tasks.overhead
                if tasks.row[child].state == PLACED:
                    self.cluster.launch(child)
                else:
                    self.scheduler.unblocked(child)
        tasks.ended += 1
        self.unreported += 1
        if self.unreported == 16384:
            # Entering interpreted code is also what delivers Ctrl-C, and gives a Dask worker's other threads a turn.
            self.report(self.unreported)
            self.unreported = 0

    def _idle_if_unused(self, slot: int, after_task: bool) -> None:
        if self.environments.by_slot[slot].taken == 0 and not self.environments.by_slot[slot].is_permanent:
            self.environments.make_idle(slot)
            if self.environments.by_slot[slot].is_retired:
                self.environments.remove(slot, self.tasks.now)
            else:
                lifetime = self.scheduler.idled(slot, after_task)
                if lifetime != AS_THE_PLATFORM or self.cluster.expiry.is_set_by_platform:
                    self.cluster.expiry.begin(slot, lifetime)
