"""Carries out a platform's events: machines that go down or slow, and minimums that change. Compiled."""

from coldchain.arrays import NEVER
from coldchain.platform.timetable import DOWN, SPEED
from coldchain.results.states import LOST
from coldchain.simulator.cluster.cluster import SimulatedCluster
from coldchain.simulator.cluster.environments import Environments
from coldchain.simulator.cluster.machines import Machines
from coldchain.simulator.kernel.events import PLATFORM_CHANGES
from coldchain.simulator.overload.failures import Failures
from coldchain.simulator.schedulers.scheduler import Scheduler


class Changes:
    """For one run."""

    def __init__(self, cluster: SimulatedCluster, scheduler: Scheduler, failures: Failures) -> None:
        self.cluster, self.scheduler, self.failures = cluster, scheduler, failures
        self.environments: Environments = self.cluster.environments
        self.machines: Machines = self.cluster.machines
        self.origin = self.cluster.tasks.now
        self.coming = cluster.tasks.platform.timetable.changes
        self.made = 0
        self.lacking: set[int] = set()  # pools that may have fewer permanent environments than their minimum
        self._plan()

    def make_due(self) -> bool:
        """Returns whether the scheduler acts on them."""
        is_instant = False
        while self._next_time() == self.cluster.tasks.now:
            _, kind, subject, value = self.coming[self.made]
            self.made += 1
            is_instant |= kind != SPEED
            if kind == SPEED:
                self.cluster.processors.set_speed(subject, value)
            elif kind == DOWN:
                self._switch(subject, value)
            else:
                self._set_minimum(subject, value)
        self._plan()
        return is_instant

    def stop(self) -> None:
        """Every task has ended."""
        self.made = len(self.coming)
        self.lacking.clear()
        self._plan()

    def restore_minimums(self) -> None:
        """Before the passes of an instant. Idle environments make way, and what finds no room is tried again."""
        for pool in sorted(self.lacking):
            while self._lacks_permanent(pool):
                machine = self._clear_for(pool)
                if machine < 0:
                    break
                self.cluster.add_permanent(pool, machine)
                self.scheduler.changed(machine, pool)
            else:
                self.lacking.remove(pool)

    def _plan(self) -> None:
        self.cluster.timers.set(self._next_time(), PLATFORM_CHANGES)

    def _next_time(self) -> int:
        time: int = self.origin + self.coming[self.made].time if self.made < len(self.coming) else NEVER
        return time

    def _switch(self, machine: int, is_down: bool) -> None:
        self.machines.set_down(machine, is_down)
        slots = self.environments.alive_on(machine) if is_down else []
        for slot in slots:  # first, so that no task is given a place that another's failure frees
            self._retire(slot)
        for slot in slots:
            if self.environments.pool_of(slot) != self.environments.waiting_pool:  # a wait is no call, and goes on
                self._lose_tasks(slot)
            self._remove_if_empty(slot)
        self.scheduler.changed(machine, -1)

    def _lose_tasks(self, slot: int) -> None:
        lines, occupants = self.cluster.lines, self.cluster.occupants
        while lines.length[slot] or occupants.length[slot]:
            self._lose(lines.back[slot] if lines.length[slot] else occupants.front[slot])

    def _lose(self, task: int) -> None:
        if self.cluster.tasks.row[task].release <= self.cluster.tasks.now:
            self.failures.fail(task, LOST)
        else:
            self.failures.withdraw(task)

    def _set_minimum(self, pool: int, minimum: int) -> None:
        """The newest of those that are too many take no more tasks."""
        environments = self.environments
        environments.set_minimum(pool, minimum)
        self.lacking.add(pool)
        for slot in reversed(environments.alive_in(pool)):
            if environments.is_permanent(slot) and environments.count_permanent(pool) > minimum:
                self._retire(slot)
                self._remove_if_empty(slot)

    def _retire(self, slot: int) -> None:
        if self.environments.is_permanent(slot):
            self.environments.demote(slot)
            self.lacking.add(self.environments.pool_of(slot))
        self.environments.retire(slot)
        task = self.scheduler.lose(slot)
        if task >= 0:
            self._lose(task)

    def _remove_if_empty(self, slot: int) -> None:
        if self.environments.entry_of(slot) >= 0 and self.environments.tasks_in(slot) == 0:
            self.cluster.demolish(slot)
        self.scheduler.changed(self.environments.machine_of(slot), self.environments.pool_of(slot))

    def _lacks_permanent(self, pool: int) -> bool:
        return self.environments.count_permanent(pool) < self.environments.minimum_of(pool)

    def _clear_for(self, pool: int) -> int:
        """A machine with the unused memory for one more, or -1."""
        environments, need = self.environments, self.environments.memory_of(pool)
        if environments.count_alive(pool) >= environments.maximum_of(pool):
            slot = environments.last_idle(pool)
            if slot < 0:
                return -1
            environments.remove(slot, self.cluster.tasks.now)
        machine = self.machines.unused.first_with(need)
        if machine < 0:
            machine = self.machines.room.first_with(need)
        if machine >= 0:
            environments.remove_oldest(machine, need)
        return machine
