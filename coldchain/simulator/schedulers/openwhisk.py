"""A backlog per machine: the paper's OpenWhisk baseline, and OpenWhisk as its source had it. Compiled."""

import numpy as np

from coldchain.arrays import Ints, blank, view
from coldchain.results.states import QUEUED
from coldchain.simulator.cluster.cluster import SimulatedCluster
from coldchain.simulator.cluster.machines import MemoryIndex
from coldchain.simulator.kernel.columns import Column
from coldchain.simulator.kernel.heaps import Heap
from coldchain.simulator.kernel.lists import Lines
from coldchain.simulator.schedulers.knowledge import Knowledge
from coldchain.simulator.schedulers.routes import Routes, hashed_routes, paper_routes
from coldchain.simulator.schedulers.rules.evictions import LeastRecentlyUsed
from coldchain.simulator.schedulers.scheduler import Scheduler
from coldchain.simulator.schedulers.traits import Traits
from coldchain.simulator.schedulers.walks import Walks
from coldchain.units import MINUTE

# A route is walked this far. Beyond, up to this many open machines are compared, and more are found by `Walks`.
_NEAR, _FEW = 32, 16
_MANY = -2
_THROTTLED, _HOMELESS = 0, 1


class PaperOpenWhisk(Scheduler):
    """`ow`: a task goes to the first machine on its route that can start it, or else waits on a random one."""

    traits = Traits(needs_machines=True, spreads=True)

    def __init__(self, cluster: SimulatedCluster, knowledge: Knowledge) -> None:
        Scheduler.__init__(self, cluster, knowledge)
        routes = self.draw_routes(self.environments.seed, np.asarray(self.environments.home), self.machines.count)
        self.home: memoryview = view(routes.home, np.int32)
        self.step: memoryview = view(routes.step, np.int32)
        self.walks: Walks = Walks(routes, _NEAR)
        self.fallback: Column = Column(self.tasks, of_newcomers=routes.fallbacks)
        self.newcomers: Heap = Heap()  # of this instant, by number
        self.backlogs: Lines = Lines(self.tasks, self.machines.count)
        self.relieved: Heap = Heap()  # machines with a backlog where a task has just ended
        # The tasks of a pool that may not grow and has no free place wait at the controller, not on a machine.
        self.capped: Lines = Lines(self.tasks, self.tasks.pools)
        self.reopened: Heap = Heap()  # such pools, of which a task has just ended
        # So do those beyond the platform's limit, and those that no machine could take.
        self.held: Lines = Lines(self.tasks, 2)
        self.reroutes = False
        self.let_through = 0  # calls that count towards the limit

    def draw_routes(self, seed: int, homes: Ints, machines: int) -> Routes:
        return paper_routes(seed, homes, machines)

    def join(self, task: int) -> None:
        self.tasks.row[task].state = QUEUED
        self.newcomers.push(0, task)

    def dequeue(self, task: int) -> None:
        machine = self.backlogs.remove(task)
        if machine >= 0:
            self.charge(task, machine, -1)
            self._note_place(machine, self.tasks.row[task].pool)
        self.capped.remove(task)
        if self.held.remove(task) != _THROTTLED:
            self.let_through -= self._is_call(task)

    def vacated(self, task: int, state: int) -> None:
        machine = self.environments.machine_of(self.tasks.row[task].slot)
        self.let_through -= self._is_call(task)
        self.charge(task, machine, -1)
        self._note_place(machine, self.tasks.row[task].pool)

    def changed(self, machine: int, pool: int) -> None:
        """The machine's backlog is routed again, since it may never be served there."""
        if pool >= 0 and self.capped.length[pool]:
            self.reopened.push(0, pool)
        if machine >= 0:
            self.walks.reopen(machine)
            while self.backlogs.length[machine]:
                self.charge(self.backlogs.front[machine], machine, -1)
                self.held.join(_HOMELESS, self.backlogs.leave(machine))
            self.reroutes = True

    def prewarmed(self, slot: int) -> None:
        self._note_place(self.environments.machine_of(slot), self.environments.pool_of(slot))

    def prewarm(self, pool: int) -> None:
        """On the first machine of its route with the unused memory."""
        need, machine = self.environments.memory_of(pool), self.home[pool]
        if self.machines.unused.largest >= need and self.environments.may_grow(pool):
            while self.machines.unused.of(machine) < need:
                machine = (machine + self.step[pool]) % self.machines.count
            self.cluster.prewarm(pool, machine, -1)

    def _note_place(self, machine: int, pool: int) -> None:
        if self.walks.marks:
            self.walks.reopen(machine)
        if self.backlogs.length[machine]:
            self.relieved.push(0, machine)
        if self.capped.length[pool]:
            self.reopened.push(0, pool)

    def dispatch(self) -> None:
        while self.reopened.size:
            pool = self.reopened.pop()
            while self.capped.length[pool] and not self._is_capped(pool):
                self.route(self.capped.leave(pool))
            if self.capped.length[pool]:
                self.cluster.await_token(pool)
        while self.relieved.size:
            self.serve(self.relieved.pop())
        for _ in range(self.held.length[_HOMELESS] if self.reroutes else 0):
            self._send(self.held.leave(_HOMELESS))
        self.reroutes = False
        while self.held.length[_THROTTLED] and self.let_through < self.cluster.limit:
            self.let_through += 1
            self._send(self.held.leave(_THROTTLED))
        while self.newcomers.size:
            task = self.newcomers.pop()
            self.tell_joined(task)
            if self._is_call(task) and self.let_through >= self.cluster.limit:
                self.held.join(_THROTTLED, task)
            else:
                self.let_through += self._is_call(task)
                self._send(task)
        if self.to_prewarm:
            self.prewarm_due()

    def _is_call(self, task: int) -> bool:
        return self.tasks.row[task].pool != self.environments.waiting_pool

    def _send(self, task: int) -> None:
        if self._is_capped(self.tasks.row[task].pool):
            self._cap(task)
        else:
            self.route(task)

    def _cap(self, task: int) -> None:
        self.capped.join(self.tasks.row[task].pool, task)
        self.cluster.await_token(self.tasks.row[task].pool)

    def route(self, task: int) -> None:
        pool = self.tasks.row[task].pool
        if self.environments.vacancy(pool) >= 0 or self.machines.room.largest >= self.environments.memory_of(pool):
            machine, tries = self.home[pool], 1
            slot = self.slot_on(machine, pool)
            while slot < 0:
                if tries == _NEAR and self.environments.may_grow(pool):
                    machine = self.far_open(pool, self.machines.room, self.environments.memory_of(pool))
                else:
                    machine = (machine + self.step[pool]) % self.machines.count
                tries += 1
                slot = self.slot_on(machine, pool)
            self.assign(task, slot)
        else:
            self.wait_anywhere(task)

    def is_open(self, machine: int, pool: int) -> bool:
        """Whether the route would end there."""
        return self.machines.room.of(machine) >= self.environments.memory_of(pool) or (
            self.follows_vacancies(pool) and self.environments.vacancy_on(machine, pool) >= 0
        )

    def follows_vacancies(self, pool: int) -> bool:
        """Whether a machine with no space can be open to it."""
        return self.environments.is_ranked(pool) != 0

    def far_open(self, pool: int, space: MemoryIndex, need: int) -> int:
        """The first open machine on its route, given that no near one is; or -1."""
        machine = self._first_of_few(pool, space, need)
        while machine == _MANY:
            machine = self.walks.candidate(pool)
            if machine >= 0 and not self.is_open(machine, pool):
                self.walks.pass_over(pool)
                machine = _MANY
        return machine

    def _first_of_few(self, pool: int, space: MemoryIndex, need: int) -> int:
        """The same, or _MANY if too many machines may be open to compare them all."""
        first, machine = -1, space.first_with(need)
        slot = self.environments.other_vacancy(pool, -1) if self.follows_vacancies(pool) else -1
        for _ in range(_FEW):
            if machine >= 0:
                first = self._earlier(pool, first, machine)
                machine = space.next_with(need, machine)
            elif slot >= 0:
                first = self._earlier(pool, first, self.environments.machine_of(slot))
                slot = self.environments.other_vacancy(pool, slot)
            else:
                return first
        return _MANY

    def _earlier(self, pool: int, first: int, machine: int) -> int:
        if first >= 0 and self.walks.position(pool, first) < self.walks.position(pool, machine):
            return first
        return machine if self.is_open(machine, pool) else first

    def evict(self, machine: int, pool: int) -> None:
        self.eviction.make_room_on(machine, pool)

    def charge(self, task: int, machine: int, sign: int) -> None:
        """A task is sent to the machine (1), or has left it (-1)."""

    def serve(self, machine: int) -> None:
        while self.backlogs.length[machine]:
            pool = self.tasks.row[self.backlogs.front[machine]].pool
            slot = self.slot_on(machine, pool)
            if slot < 0 and self.environments.may_grow(pool):
                break
            task = self.backlogs.leave(machine)
            if slot >= 0:
                self.assign(task, slot)
            else:
                self.charge(task, machine, -1)
                self._divert(task)

    def slot_on(self, machine: int, pool: int) -> int:
        """A free place on the machine, in a new environment if need be, or -1."""
        environments = self.environments
        need = environments.memory_of(pool)
        has_room = self.machines.room.of(machine) >= need
        # An idle environment counts as room, so only the vacancies of a ranked pool can be there without it.
        slot = environments.vacancy_on(machine, pool) if has_room or environments.is_ranked(pool) else -1
        if slot >= 0 or not (has_room and self.environments.may_grow(pool)):
            return slot
        if self.machines.unused.of(machine) < need:
            self.cluster.has_evicted = True
            self.evict(machine, pool)
        return self.cluster.create(pool, machine)

    def wait_anywhere(self, task: int) -> int:
        """At its random machine or, if that could not run it, the next that could. Returns that, or -1."""
        machine = self.fallback.of[task]
        for _ in range(self.machines.count if self.machines.up.largest else 0):
            if self.can_host(machine, self.tasks.row[task].pool):
                self.backlogs.join(machine, task)
                return machine
            machine = (machine + 1) % self.machines.count
        self.held.join(_HOMELESS, task)
        return -1

    def can_host(self, machine: int, pool: int) -> bool:
        beside_permanent = self.machines.up.of(machine) - self.machines.permanent[machine]
        return (
            beside_permanent >= self.environments.memory_of(pool)
            or self.environments.permanent_homes.get((machine, pool), 0) > 0
        )

    def _is_capped(self, pool: int) -> bool:
        return not self.environments.may_grow(pool) and self.environments.vacancy(pool) < 0

    def _divert(self, task: int) -> None:
        """Its pool is at its maximum, so it takes a free place wherever that is, or waits for one."""
        pool = self.tasks.row[task].pool
        slot = self.environments.vacancy(pool)
        if slot < 0:
            self._cap(task)
        else:
            self.charge(task, self.environments.machine_of(slot), 1)
            self.assign(task, slot)


class OpenWhisk(PaperOpenWhisk):
    """`openwhisk`: the controller routes by a ledger of calls, and knows nothing of warm containers."""

    traits = Traits(needs_machines=True, spreads=True, keep_alive=10 * MINUTE)

    def __init__(self, cluster: SimulatedCluster, knowledge: Knowledge) -> None:
        PaperOpenWhisk.__init__(self, cluster, knowledge)
        # Capacity less running and queued calls. It may go below zero.
        self.ledger: MemoryIndex = MemoryIndex(self.machines.count)
        self.ledger.fill(self.machines.capacity)
        self.dispatched: memoryview = blank(self.environments.slots, np.int64)
        self.idle: memoryview = blank(self.environments.slots, np.int32)

    def draw_routes(self, seed: int, homes: Ints, machines: int) -> Routes:
        return hashed_routes(seed, homes, machines)

    def route(self, task: int) -> None:
        pool = self.tasks.row[task].pool
        need, machine = self._memory_per_call(pool), self.home[pool]
        tries = _NEAR if self.ledger.largest >= need else 0
        while tries and not (self.ledger.of(machine) >= need and self.can_host(machine, pool)):
            machine = (machine + self.step[pool]) % self.machines.count
            tries -= 1
        if tries == 0:
            machine = self.far_open(pool, self.ledger, need)
        if machine >= 0:
            self.backlogs.join(machine, task)
        else:
            machine = self.wait_anywhere(task)
        if machine >= 0:
            self.charge(task, machine, 1)
            self.serve(machine)

    def is_open(self, machine: int, pool: int) -> bool:
        return self.ledger.of(machine) >= self._memory_per_call(pool) and self.can_host(machine, pool)

    def follows_vacancies(self, pool: int) -> bool:
        return False

    def assign(self, task: int, slot: int) -> None:
        Scheduler.assign(self, task, slot)
        self.dispatched[slot] = self.tasks.now

    def prewarmed(self, slot: int) -> None:
        self.dispatched[slot] = self.tasks.now
        PaperOpenWhisk.prewarmed(self, slot)

    def evict(self, machine: int, pool: int) -> None:
        if isinstance(self.eviction, LeastRecentlyUsed):
            self._evict_by_dispatch(machine, self.environments.memory_of(pool))
        else:
            PaperOpenWhisk.evict(self, machine, pool)

    def _evict_by_dispatch(self, machine: int, need: int) -> None:
        """Its own way with the oldest: by time of last dispatch, and the whole request, not just the shortfall."""
        environments = self.environments
        while need > 0:
            count = environments.list_idle(machine, self.idle)
            if count == 0:
                break
            oldest = self.idle[0]
            for position in range(1, count):
                if self.dispatched[self.idle[position]] < self.dispatched[oldest]:
                    oldest = self.idle[position]
            need -= environments.memory_held(oldest)
            environments.remove(oldest, self.tasks.now)

    def charge(self, task: int, machine: int, sign: int) -> None:
        self.ledger.add(machine, -sign * self._memory_per_call(self.tasks.row[task].pool))
        if sign < 0 and self.walks.marks:
            self.walks.reopen(machine)

    def _memory_per_call(self, pool: int) -> int:
        """A call's part of its environment's memory, rounded up."""
        return (self.environments.memory_of(pool) - 1) // self.environments.concurrency_of(pool) + 1
