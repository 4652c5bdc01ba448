"""Answers and carries out what users' routers and scalers ask of the cluster. Compiled."""

from typing import Any

from coldchain.arrays import LOW_HALF
from coldchain.errors import ColdchainError
from coldchain.simulator.kernel.events import WAKE
from coldchain.simulator.plugins.guarded import read_time
from coldchain.simulator.plugins.viewer import Viewer
from coldchain.simulator.schedulers.central import CentralScheduler

_MOST_STUCK, _MOST_IDLE = 100_000, 2_000_000


class Controller:
    def __init__(self, viewer: Viewer, scheduler: CentralScheduler) -> None:
        self.viewer, self.scheduler = viewer, scheduler
        self.is_scaling = False
        self.idle_wakes = self.progress = 0

    def now(self) -> int:
        return self.viewer.tasks.now

    def all_machines(self) -> list[Any]:
        return [self.viewer.machine(machine) for machine in range(self.viewer.machines.count)]

    def all_families(self) -> list[Any]:
        return [self.viewer.pool(pool) for pool in range(self.viewer.tasks.pools)]

    def environments_of(self, shown: Any) -> list[Any]:
        environments, family, views = self.viewer.environments, self.viewer.number_of(shown), []
        slot = environments.next_alive(family, -1)
        while slot >= 0:
            if not environments.is_retired(slot):
                views.append(self.viewer.environment(slot))
            slot = environments.next_alive(family, slot)
        return views

    def queued(self, shown: Any) -> list[Any]:
        scheduler, tasks = self.scheduler, self.viewer.tasks
        pool = -1 if shown is None else self.viewer.number_of(shown)
        tickets = scheduler.queue.tickets_of(pool)
        for position in range(scheduler.declined.size):
            if pool in (-1, tasks.row[scheduler.declined.pairs[position].tie & LOW_HALF].pool):
                tickets.append(scheduler.declined.pairs[position].tie)
        families = None if shown is None else self.viewer.families_of(shown)
        views = []
        for ticket in sorted(tickets):
            if families is None or tasks.family[ticket & LOW_HALF] in families:
                views.append(self.viewer.task(ticket & LOW_HALF))
        return views

    def in_flight(self, shown: Any) -> int:
        count = 0
        for family in self.viewer.families_of(shown):
            count += self.viewer.in_flight[family]
        return count

    def time(self, amount: Any) -> int:
        return read_time(amount, self.viewer.knowledge.setting.time_unit)

    def wake_in(self, amount: Any) -> None:
        time = self.time(amount)
        if time == 0:
            raise ColdchainError("wake_in needs a time above 0, or the run would stand still.")
        self.require_progress()
        self.scheduler.timers.plan(self.viewer.tasks.now + time, WAKE)

    def require_progress(self) -> None:
        """Timers alone can keep a run going for ever, or as good as."""
        if self.viewer.task_events != self.progress:
            self.idle_wakes, self.progress = 0, self.viewer.task_events
        self.idle_wakes += 1
        tasks = self.viewer.tasks
        is_stuck = tasks.arrived == tasks.jobs and self.viewer.in_environments == 0
        if self.idle_wakes > (_MOST_STUCK if is_stuck else _MOST_IDLE):
            advice = "Tasks are left waiting, so the run would never end" if is_stuck else "Use longer times"
            raise ColdchainError(f"Timers were set {self.idle_wakes - 1:,} times while no task came or went. {advice}.")

    def start(self, shown: Any, machine: Any, evicts: bool, setup: Any) -> Any:
        pool, site = self.viewer.number_of(shown), -1 if machine is None else self.viewer.index_of(machine)
        slot = self.scheduler.placer.start_with(pool, site, evicts, -1 if setup is None else self.time(setup))
        return self.viewer.environment(slot) if slot >= 0 else None

    def convert(self, environment: Any, shown: Any, evicts: bool, setup: Any) -> Any:
        slot, pool = self.viewer.slot_of(environment), self.viewer.number_of(shown)
        if not self.viewer.environments.is_idle(slot):
            raise ColdchainError(f"Environment {environment.number} is not idle, so it cannot be converted.")
        slot = self.scheduler.placer.convert(slot, pool, evicts, -1 if setup is None else self.time(setup))
        return self.viewer.environment(slot) if slot >= 0 else None

    def remove(self, shown: Any) -> None:
        if not self.is_scaling:
            raise ColdchainError("Only a Scaler's methods can remove environments.")
        slot = self.viewer.slot_of(shown)
        if self.viewer.environments.is_permanent(slot):
            raise ColdchainError(f"Environment {shown.number} is permanent, and cannot be removed.")
        self.scheduler.retire(slot)
