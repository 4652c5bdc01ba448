"""Finds environments for tasks, and starts and retires them. Routers and scalers act through it. Compiled."""

from coldchain.simulator.cluster.cluster import SimulatedCluster
from coldchain.simulator.cluster.environments import Environments
from coldchain.simulator.cluster.machines import Machines
from coldchain.simulator.schedulers.forecast import Forecast
from coldchain.simulator.schedulers.rules.eviction_plans import EvictionRule
from coldchain.simulator.schedulers.rules.placements import PlacementRule
from coldchain.simulator.schedulers.task_queue import TaskQueue


class Placer:
    """Each method that gives a slot gives -1 if there is none."""

    def __init__(self, cluster: SimulatedCluster, forecast: Forecast) -> None:
        self.cluster, self.forecast = cluster, forecast
        self.environments: Environments = cluster.environments
        self.machines: Machines = cluster.environments.machines

    def reset(self, queue: TaskQueue, placement: PlacementRule, eviction: EvictionRule, waits: bool) -> None:
        self.queue, self.placement, self.eviction, self.waits = queue, placement, eviction, waits
        self.started = 0

    def find_or_create(self, pool: int) -> int:
        """The four steps of placing."""
        slot = self.environments.vacancy(pool)
        if slot < 0 and self.waits:
            slot = self.worth_waiting_for(pool)
        if slot < 0 and self.may_create(pool):
            slot = self.cluster.create(pool, self.machine_for(pool))
        return slot

    def worth_waiting_for(self, pool: int) -> int:
        """A full environment that is expected to have a place sooner than a new one."""
        is_soon = self.forecast.soonest(pool) <= self.cluster.tasks.now + self.forecast.longest_wait[pool]
        return self.forecast.soonest_slot(pool) if is_soon else -1

    def may_create(self, pool: int) -> bool:
        """For a task."""
        need = self.environments.memory_of(pool)
        return self.machines.room.largest >= need and self.environments.may_grow_on_demand(pool)

    def machine_for(self, pool: int) -> int:
        """One with the unused memory, after evictions if need be. At least one has the room."""
        if self.machines.unused.largest >= self.environments.memory_of(pool):
            return self.placement.choose(pool)
        self.cluster.has_evicted = True
        return self.eviction.make_room(pool)

    def clear_on(self, machine: int, pool: int) -> bool:
        """Evict there if need be. Returns whether the pool's memory is then unused."""
        need = self.environments.memory_of(pool)
        if self.machines.unused.of(machine) < need <= self.machines.room.of(machine):
            self.cluster.has_evicted = True
            self.eviction.make_room_on(machine, pool)
        return self.machines.unused.of(machine) >= need

    def on_machine(self, machine: int, pool: int) -> int:
        """A free place there, or else a new environment."""
        slot = self.environments.vacancy_on(machine, pool)
        if slot < 0 and self.may_create(pool) and self.clear_on(machine, pool):
            slot = self.cluster.create(pool, machine)
        return slot

    def start(self, pool: int, machine: int, evicts: bool) -> int:
        """An environment for no task yet, on that machine or, for -1, where the placement chooses."""
        return self.start_with(pool, machine, evicts, -1)

    def start_with(self, pool: int, machine: int, evicts: bool, setup: int) -> int:
        """The same with a setup time of its own, or -1 for the pool's."""
        need, space = self.environments.memory_of(pool), self.machines.room if evicts else self.machines.unused
        if not self.environments.may_grow(pool) or (space.largest if machine < 0 else space.of(machine)) < need:
            return -1
        if machine < 0:
            machine = self.machine_for(pool)
        self.clear_on(machine, pool)
        return self._note_start(self.cluster.prewarm(pool, machine, setup), pool)

    def convert(self, slot: int, pool: int, evicts: bool, setup: int) -> int:
        """Turn an idle environment into one of that pool's, which is set up anew."""
        environments, old, machine = (
            self.environments,
            self.environments.pool_of(slot),
            self.environments.machine_of(slot),
        )
        space = (
            self.machines.room.of(machine) if evicts else self.machines.unused.of(machine) + environments.memory_of(old)
        )
        has_most = old != pool and environments.count_alive(pool) >= environments.maximum_of(pool)
        if has_most or space < environments.memory_of(pool):
            return -1
        environments.remove(slot, self.cluster.tasks.now)
        self.clear_on(machine, pool)
        return self._note_start(self.cluster.convert(environments.number_of(slot), pool, machine, setup), pool)

    def _note_start(self, slot: int, pool: int) -> int:
        self.started += 1
        if self.waits and self.environments.concurrency_of(pool) == 1:
            self.forecast.offer(slot)
        if self.queue.size:
            self.queue.refresh(pool)
        return slot

    def retire(self, slot: int) -> None:
        self.forecast.forget(slot)
        self.environments.retire(slot)
