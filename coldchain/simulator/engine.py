"""The loop of a run: a scheduler decides, and the cluster executes. Compiled."""
# ruff: noqa: F821  (`prefetch` is put among the globals by name, since Cython lets nothing be assigned to it)

from collections.abc import Callable

from coldchain.arrays import NEVER
from coldchain.platform.resolved import ResolvedPlatform
from coldchain.progress import Advance
from coldchain.simulator.cluster.cluster import Cluster
from coldchain.simulator.cluster.environments import Environments
from coldchain.simulator.cluster.provisioning import Initial
from coldchain.simulator.kernel.carry import Carry
from coldchain.simulator.kernel.sentinels import AS_THE_PLATFORM, KIND_BITS, SUBJECT_BITS, TASK_ENDS, TASK_RUNS
from coldchain.simulator.kernel.tasks import Tasks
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
        self.initial = initial

    def begin(self, scheduler: Scheduler, first_arrival: int, report: Advance) -> None:
        """`report` is told now and then how many more tasks have ended."""
        self.scheduler, self.report = scheduler, report
        self.unreported = 0
        self.tasks.reset(first_arrival)
        self.cluster.events.clear()
        self.cluster.in_flight = self.cluster.peak_in_flight = 0
        self.cluster.expiry.reset(scheduler.default_keep_alive)
        self.environments.reset(
            scheduler.preference, scheduler.watches_vacancies, scheduler.on_demand, scheduler.takes_unready
        )
        self.cluster.loads.is_counted = False
        scheduler.begin()
        for pool, machine, permanent in self.initial:
            self._idle_if_unused(self.environments.provision(pool, machine, permanent), False)

    def admit(self) -> None:
        """Run until every job of the window has arrived, and the scheduler has acted on the last."""
        while self.tasks.arrived < self.tasks.jobs:
            self._step(self._next_arrival())

    def carry_over(self, carry: Carry, platform: ResolvedPlatform) -> None:
        """Move on to a window whose new jobs all arrive later than now."""
        self.cluster.carry_over(carry, platform)
        self.scheduler.carry_over(carry)

    def finish(self) -> None:
        """Run until every task has ended."""
        self.admit()
        while self.tasks.ended < self.tasks.count:
            self._step(NEVER)
        while self.scheduler.winds_down():
            self._step(NEVER)
        self.cluster.expiry.remove_expired(NEVER - 1)

    def _next_arrival(self) -> int:
        tasks = self.tasks
        return tasks.arrival[tasks.by_arrival[tasks.arrived]] if tasks.arrived < tasks.jobs else NEVER

    def _step(self, arrival: int) -> None:
        """All that happens at the next time when anything does."""
        now = min(arrival, self.cluster.events.least, self.cluster.processors.timers.earliest, self.scheduler.alarm)
        if now == NEVER:
            raise self.scheduler.stall()
        self.tasks.now = now
        if self.cluster.processors.timers.earliest == now:
            self.cluster.collect_done()
        is_instant = arrival == now or self.scheduler.alarm == now
        while self.cluster.events.least == now:
            is_instant |= self._handle(self.cluster.events.pop())
        if is_instant:
            self._act(now, arrival)
            self.cluster.peak_in_flight = max(self.cluster.peak_in_flight, self.cluster.in_flight)
        if self.cluster.events.size > _CACHED_EVENTS:
            self._prefetch_next_ends()

    def _prefetch_next_ends(self) -> None:
        """With thousands of tasks running, waiting for memory would take half the time."""
        for position in range(1, 5):
            if self.cluster.events.pairs[position].tie & KIND_BITS == TASK_ENDS:
                prefetch(self.tasks.row[self.cluster.events.pairs[position].tie & SUBJECT_BITS].slot)
        if self.cluster.events.pairs[0].tie & KIND_BITS == TASK_ENDS:
            slot = self.tasks.row[self.cluster.events.pairs[0].tie & SUBJECT_BITS].slot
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
        self.scheduler.dispatch()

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
        self.cluster.free_place(task)
        self.scheduler.ended(task)
        self._idle_if_unused(tasks.row[task].slot, True)
        for edge in range(tasks.row[task].first_child, tasks.row[task + 1].first_child):
            child = tasks.children[edge]
            tasks.row[child].unended_parents -= 1
            if tasks.row[child].unended_parents == 0:
                tasks.row[child].release = tasks.now + tasks.overhead
                if tasks.row[child].start != NEVER:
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
