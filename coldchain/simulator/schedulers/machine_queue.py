"""The queue for a router that binds each task to one machine as it joins. Compiled.

The tasks of one pool for one machine stand in one line. Each machine lists its lines' heads in order, and offers the
first that it could place, so a long backlog is never scanned.
"""

from bisect import bisect_left, insort

import numpy as np

from coldchain.arrays import LOW_HALF, NEVER
from coldchain.simulator.cluster.cluster import SimulatedCluster
from coldchain.simulator.cluster.machines import Machines
from coldchain.simulator.kernel.carry import Carry
from coldchain.simulator.kernel.columns import Column
from coldchain.simulator.kernel.heaps import SizeIndex
from coldchain.simulator.schedulers.forecast import Forecast
from coldchain.simulator.schedulers.rules.orders import OrderRule
from coldchain.simulator.schedulers.task_queue import TaskQueue

Head = tuple[int, int, int]  # its standing, its ticket and its pool


class MachineQueue(TaskQueue):
    def __init__(self, cluster: SimulatedCluster, forecast: Forecast) -> None:
        TaskQueue.__init__(self, cluster, forecast)
        self.machines: Machines = self.environments.machines
        self.smallest = self.tasks.platform.pools.memory.min()
        self.machine_of: Column = Column(self.tasks)  # set it before a push
        self.heads = SizeIndex(np.zeros(self.machines.count, np.int64))  # by machine

    def reset(self, order: OrderRule, waits: bool) -> None:
        TaskQueue.reset(self, order, waits)
        self.seen = 0
        self.line_of: dict[tuple[int, int], int] = {}  # by machine and pool, while it has tasks
        self.head_of: dict[int, Head] = {}  # by line
        self.spare_lines = list(range(len(self.lines.root)))
        self.heads_on: list[list[Head]] = [[] for _ in range(self.machines.count)]
        self.stunted: dict[int, set[int]] = {}  # by pool: the machines that have the room, while it may not grow

    def begin_pass(self) -> None:
        while self.environments.changes:
            self.environments.next_changed()

    def push(self, key: int, ticket: int) -> None:
        task = ticket & LOW_HALF
        machine, pool = self.machine_of.of[task], self.tasks.row[task].pool
        if (machine, pool) not in self.line_of:
            if not self.spare_lines:
                self.spare_lines = self.lines.add_owners()
            self.line_of[machine, pool] = self.spare_lines.pop()
        line = self.line_of[machine, pool]
        self.size += 1
        self.tasks.row[task].slot = self.lines.push(line, key, ticket)
        if self.lines.root[line] == self.tasks.row[task].slot:
            self._list_head(machine, pool, line)

    def remove(self, task: int) -> int:
        machine, pool, node = self.machine_of.of[task], self.tasks.row[task].pool, self.tasks.row[task].slot
        line = self.line_of[machine, pool]
        was_head = self.lines.root[line] == node
        self.size -= 1
        self.tasks.row[task].slot = -1
        self.lines.remove(line, node)
        if was_head:
            self._list_head(machine, pool, line)
        return node

    def refresh(self, pool: int) -> None:
        if self.stunted and pool in self.stunted:
            self.cluster.await_token(pool)
            if self.environments.may_grow_on_demand(pool):
                for machine in self.stunted.pop(pool):
                    self.machines.note_change(machine)

    def first(self) -> int:
        pool = self.environments.next_resized()
        while pool >= 0:
            self.refresh(pool)
            pool = self.environments.next_resized()
        machine = self.machines.last_changed(self.seen)
        while machine >= 0:
            self._look_at(machine)
            machine = self.machines.changed_before(machine, self.seen)
        self.seen = self.machines.changes
        while self.heads.nodes[1].tie != NEVER:
            task = self.heads.nodes[1].tie & LOW_HALF
            if self._can_place(self.machine_of.of[task], self.tasks.row[task].pool):
                return task
            self._look_at(self.machine_of.of[task])  # its pool has grown elsewhere
        return -1

    def first_of(self, pool: int) -> int:
        first = None
        for machine in range(self.machines.count if self.size else 0):
            if (machine, pool) in self.line_of and self._can_place(machine, pool):
                head = self.head_of[self.line_of[machine, pool]]
                first = head if first is None else min(first, head)
        return -1 if first is None else first[1] & LOW_HALF

    def tickets_of(self, pool: int) -> list[int]:
        lines = [line for (_, own), line in self.line_of.items() if pool in (own, -1)]
        return [ticket for line in lines for ticket in self.lines.ties_of(line)]

    def move_on(self, carry: Carry) -> None:
        ticket_of = self.reissue(carry)
        for line, (standing, ticket, pool) in self.head_of.items():
            self.head_of[line] = standing, int(ticket_of[ticket & LOW_HALF]), pool
        for machine in {machine for machine, _ in self.line_of}:
            heads = self.heads_on[machine]
            heads[:] = [self.head_of[self.line_of[machine, pool]] for _, _, pool in heads]

    def _list_head(self, machine: int, pool: int, line: int) -> None:
        heads, root = self.heads_on[machine], self.lines.root[line]
        if line in self.head_of:
            del heads[bisect_left(heads, self.head_of.pop(line))]
        if root >= 0:
            standing = self.lines.nodes[root].key
            if self.order.ranks_pools:
                standing = self.order.standing(pool, standing, self.environments.vacancy_on(machine, pool) >= 0)
            self.head_of[line] = standing, self.lines.nodes[root].tie, pool
            insort(heads, self.head_of[line])
        else:
            self.spare_lines.append(self.line_of.pop((machine, pool)))
        self.machines.note_change(machine)

    def _look_at(self, machine: int) -> None:
        self.heads.put(machine, NEVER, NEVER)
        if self.machines.room.of(machine) >= self.smallest or self.environments.has_shared_vacancy(machine):
            for standing, ticket, pool in self.heads_on[machine]:
                if self._can_place(machine, pool):
                    self.heads.put(machine, standing, ticket)
                    break

    def _can_place(self, machine: int, pool: int) -> bool:
        has_room = self.machines.room.of(machine) >= self.environments.memory_of(pool)
        if has_room and self.environments.may_grow_on_demand(pool):
            return True
        if (has_room or self.environments.is_ranked(pool)) and self.environments.vacancy_on(machine, pool) >= 0:
            return True
        if has_room:
            self.stunted.setdefault(pool, set()).add(machine)
            self.cluster.await_token(pool)
        return False
