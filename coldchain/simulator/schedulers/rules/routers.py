"""Routers that weigh warm environments against the load on machines. Compiled."""

import numpy as np

from coldchain.arrays import blank, view
from coldchain.results.states import IN_LINE
from coldchain.simulator.cluster.machines import MemoryIndex
from coldchain.simulator.kernel.columns import Column
from coldchain.simulator.kernel.draws import Draws
from coldchain.simulator.schedulers.rules.steering import RouterRule
from coldchain.simulator.schedulers.traits import Traits

_MOST_LOOKED_AT = 32
# An index holds whole numbers from 0, so a machine stands at _UNLOADED less its share of cores in use, in millionths.
_UNLOADED, _MILLION = 1099511627776, 1e6
_LOAD_BOUND = 1.2


class LoadAwareRouter(RouterRule):
    """It takes the machine of most merit, among those with room and those of the pool's latest vacancies.

    Of equals, a warm one wins, and then the lowest number.
    """

    traits = Traits(steers=True, needs_machines=True, routes_by_load=True, spreads=True)

    def prepare(self) -> None:
        RouterRule.prepare(self)
        self.listens = self.reads_loads = True
        self.standings: MemoryIndex = MemoryIndex(self.machines.count)
        self.searched: MemoryIndex = self.standings

    def reset(self) -> None:
        self.standings.fill(view(np.full(self.machines.count, _UNLOADED), np.int64))

    def assigned(self, task: int) -> None:
        machine = self.environments.machine_of(self.tasks.row[task].slot)
        change = self.standing(machine) - self.standings.of(machine)
        if change:
            self.standings.add(machine, change)

    def ended(self, task: int) -> None:
        self.assigned(task)

    def dropped(self, task: int, state: int, outcome: int) -> None:
        if state >= IN_LINE:
            self.assigned(task)

    def standing(self, machine: int) -> int:
        """What makes a machine good for any task. It may change only with the machine's tasks."""
        return self.standing_at(self.cluster.loads.core_load(machine, 0))

    def standing_at(self, share: float) -> int:
        millionths = int(min(share, _MILLION) * _MILLION)
        return _UNLOADED - millionths

    def merit(self, task: int, machine: int, is_warm: bool) -> float:
        return self.standings.of(machine)

    def site_for(self, task: int) -> int:
        return self.best_with(self.machines.room, self.environments.memory_of(self.tasks.row[task].pool))

    def best_with(self, space: MemoryIndex, need: int) -> int:
        """The best standing among machines with that much space. At least one has it."""
        return self.best_among(0, self.machines.count, space, need)

    def best_among(self, start: int, stop: int, space: MemoryIndex, need: int) -> int:
        """The same for a range of machines, or -1."""
        self.start, self.stop, self.space, self.found, self.found_standing = start, stop, space, -1, -1
        self._search(1, 0, self.standings.leaves, need)
        return self.found

    def route(self, task: int) -> int:
        pool = self.tasks.row[task].pool
        self.best, self.best_merit = -1, 0.0
        slot = self.environments.other_vacancy(pool, -1)
        for _ in range(_MOST_LOOKED_AT):
            if slot < 0:
                break
            self.weigh(task, self.environments.machine_of(slot), True)
            slot = self.environments.other_vacancy(pool, slot)
        if self.placer.may_create(pool):
            self.weigh(task, self.site_for(task), False)
        return self.placer.on_machine(self.best, pool) if self.best >= 0 else -1

    def weigh(self, task: int, machine: int, is_warm: bool) -> None:
        merit = self.merit(task, machine, is_warm)
        if self.best < 0 or merit > self.best_merit or (merit == self.best_merit and is_warm and machine < self.best):
            self.best, self.best_merit = machine, merit

    def _search(self, node: int, first: int, span: int, need: int) -> None:
        """The node stands for `span` machines from `first`."""
        standing = self.searched.tree[node]
        may_win = standing > self.found_standing or (standing == self.found_standing and first < self.found)
        if may_win and self.space.tree[node] >= need and first < self.stop and first + span > self.start:
            if span == 1:
                self.found, self.found_standing = first, standing
            else:
                half, side = span >> 1, self.searched.tree[2 * node + 1] > self.searched.tree[2 * node]
                self._search(2 * node + side, first + half * side, half, need)
                self._search(2 * node + 1 - side, first + half - half * side, half, need)


class Hermod(LoadAwareRouter):
    """Kaffes et al.: fill the machines that are in use up to their cores. Once all are full, the least loaded."""

    def standing(self, machine: int) -> int:
        share = self.cluster.loads.core_load(machine, 0)
        return _UNLOADED + (self.cluster.loads.tasks[machine] > 0) if share < 1 else self.standing_at(share)


class BoundedHashing(LoadAwareRouter):
    """Fuerst and Sharma: the first machine from the pool's home with a load within bounds, else the least."""

    def prepare(self) -> None:
        LoadAwareRouter.prepare(self)
        seed, count = self.environments.seed, self.machines.count
        ring, hashes = (
            np.sort(np.random.default_rng(seed).random(count)),
            Draws("ring", seed, self.tasks.platform.pools.name_list),
        )
        points: memoryview[float] = blank(self.tasks.pools, np.float64)
        for pool in range(self.tasks.pools):
            points[pool] = hashes.uniform(pool)
        self.home: memoryview = view(np.searchsorted(ring, points) % count, np.int64)
        self.within_bound = self.standing_at(_LOAD_BOUND)

    def merit(self, task: int, machine: int, is_warm: bool) -> float:
        if self.standings.of(machine) < self.within_bound:
            return self.standings.of(machine)
        count = self.machines.count
        return 2 * _UNLOADED - (machine + count - self.home[self.tasks.row[task].pool]) % count

    def site_for(self, task: int) -> int:
        pool = self.tasks.row[task].pool
        machine = self._first_within(self.home[pool], self.environments.memory_of(pool))
        if machine < 0:
            machine = self._first_within(0, self.environments.memory_of(pool))
        return machine if machine >= 0 else LoadAwareRouter.site_for(self, task)

    def _first_within(self, machine: int, need: int) -> int:
        """From that machine on, the first with room and within the bound, or -1."""
        while machine >= 0:
            if self.machines.room.of(machine) < need:
                machine = self.machines.room.next_with(need, machine)
            elif self.standings.of(machine) < self.within_bound:
                machine = self.standings.next_with(self.within_bound, machine)
            else:
                break
        return machine


class Quickest(LoadAwareRouter):
    """Where the task is expected to end first, counting setups, its inputs' transfer, speed and the load on cores.

    On a platform where all machines would do alike, it follows the usual steps.
    """

    traits = Traits(steers=True, spreads=True)

    def prepare(self) -> None:
        LoadAwareRouter.prepare(self)
        speed, cores = np.asarray(self.cluster.processors.usual_speed), np.asarray(self.cluster.processors.cores)
        starts = np.flatnonzero(np.append(True, (np.diff(speed) != 0) | (np.diff(cores) != 0)))
        stops = np.append(starts[1:], len(speed))
        # The fastest groups of like machines, unless all are alike.
        fastest = np.argsort(-speed[starts], kind="stable")[: _MOST_LOOKED_AT if len(starts) > 1 else 0]
        self.group_start: memoryview = view(starts[fastest], np.int32)
        self.group_stop: memoryview = view(stops[fastest], np.int32)

    def reset(self) -> None:
        LoadAwareRouter.reset(self)
        self.has_choice = not self.machines.boundless and (
            self.cluster.runner.transfers or self.cluster.processors.models_cpu
        )
        if self.cluster.setups.has_lanes:
            self.has_choice = True
            self.cluster.setups.index_paces()
        self.listens = self.reads_loads = self.has_choice

    def merit(self, task: int, machine: int, is_warm: bool) -> float:
        cluster, work = self.cluster, 1.0 * self.knowledge.duration(task)
        if cluster.loads.cpu_of(task):
            # It also slows the others there, by about as much as they slow it.
            crowding = max(cluster.loads.core_load(machine, cluster.loads.cpu_of(task)) - 1, 0.0)
            work *= (1 + 2 * crowding) / cluster.processors.speed[machine]
        time = work + (cluster.runner.fetch_time(task, machine) if cluster.runner.transfers else 0)
        if not is_warm:
            time += self.environments.setup_of(self.tasks.row[task].pool) / cluster.setups.pace(machine, 1)
        return -time * (1 + 0.01 * cluster.loads.core_load(machine, 0))  # of near equals, the less loaded

    def site_for(self, task: int) -> int:
        if not self.has_choice:
            return -1
        tasks, need = self.tasks, self.environments.memory_of(self.tasks.row[task].pool)
        space = self.machines.unused if self.machines.unused.largest >= need else self.machines.room
        best = self.best_with(space, need)
        if self.cluster.setups.has_lanes:  # a quicker setup can be worth an eviction too
            best = self._better(task, best, self._quickest_setup(space, need))
            best = self._better(task, best, self._quickest_setup(self.machines.room, need))
        for group in range(len(self.group_start)):
            start, stop = self.group_start[group], self.group_stop[group]
            machine = self.best_among(start, stop, space, need)
            if machine < 0 and self.cluster.processors.speed[start] > self.cluster.processors.speed[best]:
                machine = self.best_among(start, stop, self.machines.room, need)  # speed can be worth an eviction
            best = self._better(task, best, machine)
        first = tasks.graph.parent_start[task]
        for edge in range(
            first, min(tasks.graph.parent_start[task + 1], first + _MOST_LOOKED_AT * self.cluster.runner.transfers)
        ):
            machine = self.environments.log.machine_of(tasks.graph.parents[edge])
            if space.of(machine) >= need:
                best = self._better(task, best, machine)
        return best

    def _better(self, task: int, best: int, machine: int) -> int:
        return machine if machine >= 0 and self.merit(task, machine, False) > self.merit(task, best, False) else best

    def _quickest_setup(self, space: MemoryIndex, need: int) -> int:
        self.searched = self.cluster.setups.paces
        machine = self.best_with(space, need)
        self.searched = self.standings
        return machine

    def route(self, task: int) -> int:
        if not self.has_choice:
            return RouterRule.route(self, task)
        return LoadAwareRouter.route(self, task)

    def weigh(self, task: int, machine: int, is_warm: bool) -> None:
        """It passes over a warm environment only while half the memory is not busy."""
        if is_warm or self.best < 0 or self.machines.room.total >= 0.5 * self.machines.up.total:
            LoadAwareRouter.weigh(self, task, machine, is_warm)


class RoundRobin(RouterRule):
    """Each task in turn goes to the next machine that is up, and waits for that one."""

    traits = Traits(steers=True, needs_machines=True, binds=True, spreads=True)

    def reset(self) -> None:
        self.last = -1
        self.machine_of: Column = Column(self.tasks)

    def bind(self, task: int) -> int:
        up = self.machines.up
        machine = up.next_with(1, self.last) if self.last >= 0 else -1
        if machine < 0:
            machine = up.first_with(1) if up.largest else (self.last + 1) % self.machines.count
        self.last = self.machine_of.of[task] = machine
        return machine

    def route(self, task: int) -> int:
        return self.placer.on_machine(self.machine_of.of[task], self.tasks.row[task].pool)


class NearInputs(RouterRule):
    """The machine from which it must fetch least, if that has a free core, and a place or room."""

    traits = Traits(steers=True, needs_machines=True)

    def prepare(self) -> None:
        RouterRule.prepare(self)
        self.reads_loads = True
        self.held: memoryview = blank(self.machines.count, np.int64)  # of the inputs of the task being routed

    def route(self, task: int) -> int:
        tasks, pool = self.tasks, self.tasks.row[task].pool
        first, stop = tasks.graph.parent_start[task], tasks.graph.parent_start[task + 1]
        for edge in range(first, stop):
            parent = tasks.graph.parents[edge]
            self.held[self.environments.log.machine_of(parent)] += (
                self.cluster.runner.output.of[parent] if self.cluster.runner.transfers else 0
            )
        best, most = -1, 0
        for edge in range(first, stop):
            machine = self.environments.log.machine_of(tasks.graph.parents[edge])
            if self.held[machine] > most and self._can_take(machine, pool):
                best, most = machine, self.held[machine]
            self.held[machine] = 0
        return self.placer.on_machine(best, pool) if best >= 0 else self.placer.find_or_create(pool)

    def _can_take(self, machine: int, pool: int) -> bool:
        has_room = self.machines.room.of(machine) >= self.environments.memory_of(pool)
        return self.cluster.loads.core_load(machine, 0) < 1 and (
            (has_room and self.placer.may_create(pool)) or self.environments.vacancy_on(machine, pool) >= 0
        )
