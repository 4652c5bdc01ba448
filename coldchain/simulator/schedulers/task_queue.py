"""The queue, kept so that the first task that can be placed is found without a scan. Compiled.

Within an instant room only shrinks, so taking that task again and again equals a pass over the sorted queue.
A task can be placed when its memory fits the roomiest machine and its pool may grow, or when its pool has a
place that is free or worth waiting for. So each pool has its own queue, and their heads are indexed by the room
that they need.
"""

import numpy as np

from coldchain.arrays import LOW_HALF, NEVER, blank, view
from coldchain.results.states import QUEUED
from coldchain.simulator.cluster.cluster import SimulatedCluster
from coldchain.simulator.cluster.environments import Environments
from coldchain.simulator.kernel.carry import Carry
from coldchain.simulator.kernel.heaps import Forest, Heap, SizeIndex
from coldchain.simulator.kernel.sentinels import UNUSED
from coldchain.simulator.kernel.tasks import Tasks
from coldchain.simulator.schedulers.forecast import Forecast
from coldchain.simulator.schedulers.rules.orders import OrderRule


class TaskQueue:
    def __init__(self, cluster: SimulatedCluster, forecast: Forecast) -> None:
        self.cluster, self.forecast = cluster, forecast
        self.tasks: Tasks = cluster.tasks
        self.environments: Environments = cluster.environments
        tasks = self.tasks
        memory = tasks.platform.pools.memory
        by_size = np.argsort(memory, kind="stable")
        self.lines: Forest = Forest(tasks.pools, tasks.count)  # (key, ticket); a ticket ends in its task
        self.heads: SizeIndex = SizeIndex(memory[by_size])
        self.leaf: memoryview = view(np.argsort(by_size), np.int32)
        # The heads that need no room. An entry counts only while it matches `offered_key` and `offered`.
        self.needing_no_room: Heap = Heap()
        self.offered: memoryview = blank(tasks.pools, np.int64)
        self.offered_key: memoryview = blank(tasks.pools, np.int64)
        # (time, pool): from then on it is worth waiting. An entry counts only while it matches `armed`.
        self.worth_waiting: Heap = Heap()
        self.armed: memoryview = blank(tasks.pools, np.int64)
        self.warm: memoryview = blank(tasks.pools, np.int32)  # had a free place when the pass began
        tasks.take_along(self)

    def reset(self, order: OrderRule, waits: bool) -> None:
        self.order = order
        self.waits = waits
        self.size = self.batch = 0
        self.lines.clear()
        self.heads.clear()
        self.needing_no_room.clear()
        self.worth_waiting.clear()
        for pool in range(self.tasks.pools):
            self.offered[pool] = self.armed[pool] = NEVER
            self.warm[pool] = False

    def begin_pass(self) -> None:
        environments = self.environments
        while environments.changes:
            pool = environments.next_changed()
            self.warm[pool] = environments.vacancy(pool) >= 0
            if self.lines.root[pool] >= 0:
                self.refresh(pool)
        while self.worth_waiting.least <= self.tasks.now:
            time = self.worth_waiting.least
            pool = self.worth_waiting.pop()
            if self.armed[pool] == time:
                self.armed[pool] = NEVER
                self.refresh(pool)

    def push(self, key: int, ticket: int) -> None:
        pool = self.tasks.row[ticket & LOW_HALF].pool
        self.size += 1
        node = self.lines.push(pool, key, ticket)
        self.tasks.row[ticket & LOW_HALF].slot = node
        if node == self.lines.root[pool] or self.order.ranks_pools:
            self.refresh(pool)

    def holds(self, task: int) -> bool:
        return self.tasks.row[task].state == QUEUED and self.tasks.row[task].slot >= 0

    def first(self) -> int:
        """The first task that can be placed, or -1."""
        node = self.heads.least(self.environments.machines.room.largest)
        key, ticket = self.heads.nodes[node].key, self.heads.nodes[node].tie
        while self.needing_no_room.size:
            rival_key, rival = self.needing_no_room.least, self.needing_no_room.first
            pool = self.tasks.row[rival & LOW_HALF].pool
            if self.offered[pool] == rival and self.offered_key[pool] == rival_key:
                if self._needs_no_room_from(pool) <= self.tasks.now:
                    if rival_key < key or (rival_key == key and rival < ticket):
                        ticket = rival
                    break
                self.offered[pool] = NEVER  # that environment has fallen idle or gone since
                self.refresh(pool)
            self.needing_no_room.pop()
        return -1 if ticket == NEVER else ticket & LOW_HALF

    def first_of(self, pool: int) -> int:
        """The same among one pool's tasks."""
        environments, head = self.environments, self.lines.root[pool]
        has_room = environments.machines.room.largest >= environments.memory_of(pool)
        can_place = environments.vacancy(pool) >= 0 or (has_room and environments.may_grow_on_demand(pool))
        return self.lines.nodes[head].tie & LOW_HALF if head >= 0 and can_place else -1

    def tickets_of(self, pool: int) -> list[int]:
        """In no order. A pool of -1 stands for all."""
        tickets = self.lines.ties_of(pool) if pool >= 0 else []
        for each in range(self.tasks.pools if pool < 0 and self.size else 0):
            if self.lines.root[each] >= 0:
                tickets += self.lines.ties_of(each)
        return tickets

    def remove(self, task: int) -> int:
        """Returns its node, which holds until the next push. Refresh the pool once the task is placed."""
        pool, node = self.tasks.row[task].pool, self.tasks.row[task].slot
        self.size -= 1
        self.offered[pool], self.tasks.row[task].slot = NEVER, -1
        self.lines.remove(pool, node)
        return node

    def refresh(self, pool: int) -> None:
        """Index the pool anew, after its head, its environments or their forecast have changed."""
        head = self.lines.root[pool]
        key = ticket = NEVER
        if head >= 0:
            key, ticket = self.lines.nodes[head].key, self.lines.nodes[head].tie
            if self.order.ranks_pools:
                key = self.order.standing(pool, key, self.warm[pool] != 0)
            if self.waits or self.environments.is_ranked(pool):
                self._offer(pool, key, ticket)
            if not self.environments.may_grow_on_demand(pool) and self.environments.vacancy(pool) < 0:
                key = ticket = NEVER  # no room would help it
                self.cluster.await_token(pool)
        self.heads.put(self.leaf[pool], key, ticket)

    def move_on(self, carry: Carry) -> None:
        ticket_of: memoryview = self.reissue(carry)
        self.needing_no_room.clear()
        for pool in range(self.tasks.pools if self.size else 0):
            if self.offered[pool] != NEVER:
                self.offered[pool] = ticket_of[self.offered[pool] & LOW_HALF]
                self.needing_no_room.push(self.offered_key[pool], self.offered[pool])

    def reissue(self, carry: Carry) -> memoryview:
        """Give out new tickets in the same order, with batches counted from 0 again. Returns them by old row."""
        self.batch, new_row = self.size, carry.new_row
        self.lines.reserve(self.tasks.count)
        if self.size == 0:
            self.lines.used, self.lines.spare = 0, -1
        nodes = self.lines.table[: self.lines.used]
        is_queued = nodes["child"] != UNUSED
        tickets = nodes["tie"][is_queued]
        batches = np.unique(tickets >> 32, return_inverse=True)[1]
        reissued = np.zeros(len(new_row), np.int64)
        reissued[tickets & LOW_HALF] = nodes["tie"][is_queued] = batches << 32 | new_row[tickets & LOW_HALF]
        ticket_of: memoryview = view(reissued, np.int64)
        for node in range(1, 2 * self.heads.leaves):
            if self.heads.nodes[node].tie != NEVER:
                self.heads.nodes[node].tie = ticket_of[self.heads.nodes[node].tie & LOW_HALF]
        return ticket_of

    def _offer(self, pool: int, key: int, ticket: int) -> None:
        """List the head among those that need no room, now or once that is so."""
        time = self._needs_no_room_from(pool)
        if time > self.tasks.now:
            self.offered[pool] = NEVER
            if time < self.armed[pool]:
                self.armed[pool] = time
                self.worth_waiting.push(time, pool)
        elif self.offered[pool] != ticket or self.offered_key[pool] != key:
            self.offered[pool], self.offered_key[pool] = ticket, key
            self.needing_no_room.push(key, ticket)

    def _needs_no_room_from(self, pool: int) -> int:
        # An idle environment counts as room, so only the vacancies of a ranked pool need asking for.
        if self.environments.is_ranked(pool) and self.environments.vacancy(pool) >= 0:
            return self.tasks.now
        soonest = self.forecast.soonest(pool)
        return NEVER if soonest == NEVER else soonest - self.forecast.longest_wait[pool]
