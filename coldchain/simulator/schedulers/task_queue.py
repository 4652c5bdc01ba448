"""The queue, kept so that the first task that can be placed is found without a scan. Compiled.

Within an instant room only shrinks, so taking that task again and again equals a pass over the sorted queue.
A task can be placed when its memory fits the roomiest machine and its family may grow, or when its family has a
place that is free or worth waiting for. So each family has its own queue, and their heads are indexed by the room
that they need.
"""

import numpy as np

from coldchain.arrays import LOW_HALF, NEVER, blank, view
from coldchain.simulator.cluster.environments import Environments
from coldchain.simulator.kernel.heaps import Forest, Heap, SizeIndex
from coldchain.simulator.kernel.sentinels import UNUSED
from coldchain.simulator.kernel.tasks import Tasks
from coldchain.simulator.schedulers.forecast import Forecast
from coldchain.simulator.schedulers.rules.orders import OrderRule


class TaskQueue:
    def __init__(self, tasks: Tasks, environments: Environments, forecast: Forecast) -> None:
        self.tasks = tasks
        self.environments = environments
        self.forecast = forecast
        memory = tasks.columns.memory
        by_size = np.argsort(memory, kind="stable")
        self.lines: Forest = Forest(tasks.families, tasks.count)  # (key, ticket); a ticket ends in its task
        self.heads: SizeIndex = SizeIndex(memory[by_size])
        self.leaf: memoryview = view(np.argsort(by_size), np.int32)
        # The heads that need no room. An entry counts only while it matches `offered_key` and `offered`.
        self.needing_no_room: Heap = Heap()
        self.offered: memoryview = blank(tasks.families, np.int64)
        self.offered_key: memoryview = blank(tasks.families, np.int64)
        # (time, family): from then on it is worth waiting. An entry counts only while it matches `armed`.
        self.timers: Heap = Heap()
        self.armed: memoryview = blank(tasks.families, np.int64)
        self.warm: memoryview = blank(tasks.families, np.int32)  # had a free place when the pass began

    def reset(self, order: OrderRule, waits: bool) -> None:
        self.order = order
        self.waits = waits
        self.size = 0
        self.lines.clear()
        self.heads.clear()
        self.needing_no_room.clear()
        self.timers.clear()
        for family in range(self.tasks.families):
            self.offered[family] = self.armed[family] = NEVER
            self.warm[family] = False

    def begin_pass(self) -> None:
        environments = self.environments
        while environments.changes:
            environments.changes -= 1
            family = environments.changed[environments.changes]
            environments.by_family[family].is_changed = False
            self.warm[family] = environments.vacancy(family) >= 0
            if self.lines.root[family] >= 0:
                self.refresh(family)
        while self.timers.least <= self.tasks.now:
            time = self.timers.least
            family = self.timers.pop()
            if self.armed[family] == time:
                self.armed[family] = NEVER
                self.refresh(family)

    def push(self, key: int, ticket: int) -> int:
        """Returns its node."""
        family = self.tasks.row[ticket & LOW_HALF].family
        self.size += 1
        node = self.lines.push(family, key, ticket)
        if node == self.lines.root[family] or self.order.ranks_families:
            self.refresh(family)
        return node

    def first(self) -> int:
        """The first task that can be placed, or -1."""
        node = self.heads.least(self.environments.machines.room.largest)
        key, ticket = self.heads.nodes[node].key, self.heads.nodes[node].tie
        while self.needing_no_room.size:
            rival_key, rival = self.needing_no_room.least, self.needing_no_room.first()
            family = self.tasks.row[rival & LOW_HALF].family
            if self.offered[family] == rival and self.offered_key[family] == rival_key:
                if self._needs_no_room_from(family) <= self.tasks.now:
                    if rival_key < key or (rival_key == key and rival < ticket):
                        ticket = rival
                    break
                self.offered[family] = NEVER  # that environment has fallen idle or gone since
                self.refresh(family)
            self.needing_no_room.pop()
        return -1 if ticket == NEVER else ticket & LOW_HALF

    def remove(self, family: int, node: int) -> None:
        """Refresh the family once that task is placed."""
        self.size -= 1
        self.offered[family] = NEVER
        self.lines.remove(family, node)

    def refresh(self, family: int) -> None:
        """Index the family anew, after its head, its environments or their forecast have changed."""
        head = self.lines.root[family]
        key = ticket = NEVER
        if head >= 0:
            key, ticket = self.lines.nodes[head].key, self.lines.nodes[head].tie
            if self.order.ranks_families:
                key = self.order.standing(family, key, self.warm[family] != 0)
            if self.waits or self.environments.by_family[family].is_ranked:
                self._offer(family, key, ticket)
            if (
                self.environments.by_family[family].alive >= self.environments.by_family[family].on_demand_limit
                and self.environments.vacancy(family) < 0
            ):
                key = ticket = NEVER  # no room would help it
        self.heads.put(self.leaf[family], key, ticket)

    def carry_over(self, new_row: memoryview) -> int:
        """Give out new tickets in the same order, with batches counted from 0 again. Returns the next batch."""
        self.lines.reserve(self.tasks.count)
        self.needing_no_room.clear()
        if self.size == 0:
            self.lines.used, self.lines.spare = 0, -1
            return 0
        nodes = self.lines.table[: self.lines.used]
        is_queued = nodes["child"] != UNUSED
        tickets = nodes["tie"][is_queued]
        batches = np.unique(tickets >> 32, return_inverse=True)[1]
        reissued = np.zeros(len(new_row), np.int64)
        reissued[tickets & LOW_HALF] = nodes["tie"][is_queued] = batches << 32 | np.asarray(new_row)[tickets & LOW_HALF]
        ticket_of: memoryview = view(reissued, np.int64)  # by old row
        for node in range(1, 2 * self.heads.leaves):
            if self.heads.nodes[node].tie != NEVER:
                self.heads.nodes[node].tie = ticket_of[self.heads.nodes[node].tie & LOW_HALF]
        for family in range(self.tasks.families):
            if self.offered[family] != NEVER:
                self.offered[family] = ticket_of[self.offered[family] & LOW_HALF]
                self.needing_no_room.push(self.offered_key[family], self.offered[family])
        return self.size

    def _offer(self, family: int, key: int, ticket: int) -> None:
        """List the head among those that need no room, now or once that is so."""
        time = self._needs_no_room_from(family)
        if time > self.tasks.now:
            self.offered[family] = NEVER
            if time < self.armed[family]:
                self.armed[family] = time
                self.timers.push(time, family)
        elif self.offered[family] != ticket or self.offered_key[family] != key:
            self.offered[family], self.offered_key[family] = ticket, key
            self.needing_no_room.push(key, ticket)

    def _needs_no_room_from(self, family: int) -> int:
        # An idle environment counts as room, so only the vacancies of a ranked family need asking for.
        if self.environments.by_family[family].is_ranked and self.environments.vacancy(family) >= 0:
            return self.tasks.now
        soonest = self.forecast.soonest(family)
        return NEVER if soonest == NEVER else soonest - self.forecast.longest_wait[family]
