"""Finding the machine on which evictions cost least. Compiled."""

import numpy as np

from coldchain.arrays import blank, view
from coldchain.simulator.kernel.rows import blank_rows
from coldchain.simulator.schedulers.rules.rule import Rule

_NO_PLAN = float("inf")
_MOST_NODES = 1 << 23
_FEW_ENVIRONMENTS = 2500  # up to this, looking at them all is quicker than keeping an index


class EvictionRule(Rule):
    def make_room(self, pool: int) -> int:
        """Free its memory on some machine and return that. At least one has the room."""
        raise NotImplementedError

    def make_room_on(self, machine: int, pool: int) -> None:
        """The machine has the room, but not the unused memory."""
        raise NotImplementedError


class PlannedEviction(EvictionRule):
    """Each machine with room has a plan, which takes the lowest rank first. The cheapest plan is carried out."""

    def prepare(self) -> None:
        self.idle: memoryview = blank(self.environments.slots, np.int32)
        self.chosen: memoryview = blank(self.environments.slots, np.int32)
        self.taken: memoryview = blank(self.tasks.pools, np.int32)  # by the plan being made
        self.least_cost = 0.0  # no plan can cost less, so one that costs this ends the search

    def rank(self, slot: int) -> float:
        return 0

    def cost(self, slot: int) -> float:
        return 0

    def evicted(self, slot: int) -> None:
        """Called just before the slot is removed."""

    def make_room(self, pool: int) -> int:
        self.need = self.environments.memory_of(pool)
        self.best, self.lowest = self.machines.count, _NO_PLAN
        self.search(pool)
        self._carry_out()
        return self.best

    def make_room_on(self, machine: int, pool: int) -> None:
        self.need = self.environments.memory_of(pool)
        self.best, self.lowest = self.machines.count, _NO_PLAN
        self.consider(machine)
        self._carry_out()

    def _carry_out(self) -> None:
        for position in range(self.victims):
            self.evicted(self.chosen[position])
            self.environments.remove(self.chosen[position], self.tasks.now)

    def search(self, pool: int) -> None:
        machine = self.machines.room.first_with(self.need)
        while machine >= 0 and self.lowest > self.least_cost:
            self.consider(machine)
            machine = self.machines.room.next_with(self.need, machine)

    def consider(self, machine: int) -> float:
        """Keep its plan if that is the best so far, and return its cost."""
        cost = self.plan(machine)
        if cost < self.lowest or (cost == self.lowest and machine < self.best):
            self.best, self.lowest, self.victims = machine, cost, self.planned
            for position in range(self.planned):
                self.chosen[position] = self.idle[position]
        return cost

    def plan(self, machine: int) -> float:
        """Move the machine's victims to the front of `idle`, and return their cost."""
        count = self.environments.list_idle(machine, self.idle)
        space = self.machines.unused.of(machine)
        cost = 0.0
        self.planned = 0
        while space < self.need:
            pick = self._lowest_rank(self.planned, count)
            slot = self.idle[pick]
            for position in range(pick, self.planned, -1):  # the rest stay in order of use
                self.idle[position] = self.idle[position - 1]
            self.idle[self.planned] = slot
            self.planned += 1
            cost += self.cost(slot)
            self.taken[self.environments.pool_of(slot)] += 1
            space += self.environments.memory_held(slot)
        for position in range(self.planned):
            self.taken[self.environments.pool_of(self.idle[position])] = 0
        return cost

    def _lowest_rank(self, first: int, count: int) -> int:
        pick = first
        lowest = self.rank(self.idle[first])
        for position in range(first + 1, count):
            rank = self.rank(self.idle[position])
            if rank < lowest:
                pick, lowest = position, rank
        return pick


class IndexedEviction(PlannedEviction):
    """For rules under which a plan gets no cheaper while its machine stays as it is, but for a rising `clock`.

    Each size of pool has a tree of minima over a bound for each machine: its plan costs at least bound − clock.
    Only machines that might beat the best plan so far are planned on, and that tightens their bounds.
    """

    def prepare(self) -> None:
        PlannedEviction.prepare(self)
        self.is_indexed = self.environments.slots > _FEW_ENVIRONMENTS
        self.leaves = self.machines.room.leaves
        sizes, size_of = np.unique(self.tasks.platform.pools.memory, return_inverse=True)
        trees = max(min(len(sizes), _MOST_NODES // (2 * self.leaves)), 1)  # past that, sizes take turns
        self.tree_of: memoryview = view(size_of % trees, np.int32)
        self.bounds: memoryview[float] = blank(trees * 2 * self.leaves, np.float64)  # node 0 of each is spare
        self.serves: memoryview = blank(trees, np.int64)  # the size that each tree is for
        self.seen: memoryview = blank(trees, np.int64)

    def reset(self) -> None:
        self.clock = 0.0
        for tree in range(len(self.serves)):
            self.serves[tree] = 0

    def first_bound(self, machine: int) -> float:
        """One that needs no plan. The machine has an idle environment."""
        return 0

    def bound_after(self, cost: float) -> float:
        """That of the plan just made."""
        return cost

    def search(self, pool: int) -> None:
        if self.is_indexed:
            self._search_tree(pool)
        else:
            PlannedEviction.search(self, pool)

    def _search_tree(self, pool: int) -> None:
        tree = self.tree_of[pool]
        self.base = tree * 2 * self.leaves
        if self.serves[tree] != self.need:
            self.serves[tree], self.seen[tree] = self.need, 0
            for node in range(2 * self.leaves):
                self.bounds[self.base + node] = _NO_PLAN
        machine = self.machines.last_changed(self.seen[tree])
        while machine >= 0:
            self._loosen(machine)
            machine = self.machines.changed_before(machine, self.seen[tree])
        self.seen[tree] = self.machines.changes
        self._visit(1, 0, self.leaves)

    def _loosen(self, machine: int) -> None:
        node = self.leaves + machine
        bound = self.first_bound(machine) if self.machines.room.of(machine) >= self.need else _NO_PLAN
        while node and self.bounds[self.base + node] != bound:
            self.bounds[self.base + node] = bound
            bound = min(bound, self.bounds[self.base + (node ^ 1)])
            node >>= 1

    def _visit(self, node: int, first: int, span: int) -> None:
        """The node stands for `span` machines from `first`."""
        if span == 1:
            self.bounds[self.base + node] = self.bound_after(self.consider(first))
        else:
            half = span >> 1
            side = self._cost_at_least(2 * node + 1) < self._cost_at_least(2 * node)
            for _ in range(2):
                least = self._cost_at_least(2 * node + side)
                if least < self.lowest or (
                    least == self.lowest and least < _NO_PLAN and first + half * side < self.best
                ):
                    self._visit(2 * node + side, first + half * side, half)
                side ^= True
            left = self.base + 2 * node
            self.bounds[self.base + node] = min(self.bounds[left], self.bounds[left + 1])

    def _cost_at_least(self, node: int) -> float:
        return max(self.bounds[self.base + node] - self.clock, 0.0)


class RankFields:
    rank: float  # when it took its place
    use_order: int


class RankedEviction(IndexedEviction):
    """For rules under which an idle environment's rank never falls. Each machine keeps its own in line by rank."""

    def prepare(self) -> None:
        IndexedEviction.prepare(self)
        self.by_slot = blank_rows(RankFields, self.environments.slots)

    def reset(self) -> None:
        IndexedEviction.reset(self)
        self.lined_up = 0

    def make_room_on(self, machine: int, pool: int) -> None:
        if self.is_indexed:
            self.machines.last_changed(0)  # only once it is asked this does the cluster keep the lines up to date
            self._line_up(machine)
        IndexedEviction.make_room_on(self, machine, pool)

    def first_bound(self, machine: int) -> float:
        self._line_up(machine)
        return self.by_slot[self.environments.eviction_line.link[self.environments.slots + machine].newer].rank

    def plan(self, machine: int) -> float:
        """It is left unfinished once it is dearer than the best."""
        if not self.is_indexed:
            return PlannedEviction.plan(self, machine)
        environments, line = self.environments, self.environments.eviction_line
        space = self.machines.unused.of(machine)
        cost = 0.0
        self.planned = 0
        last = line.slots + machine
        while space < self.need and cost <= self.lowest:
            slot = line.link[last].newer
            if self.rank(slot) > self.by_slot[slot].rank:
                line.unlink(slot)
                self._insert(slot, machine)
                continue
            self.idle[self.planned] = last = slot
            self.planned += 1
            cost += self.cost(slot)
            space += environments.memory_held(slot)
        return cost

    def _line_up(self, machine: int) -> None:
        """Those that have fallen idle since the last time."""
        environments, by_use = self.environments, self.environments.idle_on
        slot = by_use.link[by_use.slots + machine].older
        while slot < by_use.slots and not environments.is_lined_up(slot):
            slot = by_use.link[slot].older
        slot = by_use.link[slot].newer
        while slot < by_use.slots:
            environments.mark_lined_up(slot)
            self.lined_up += 1
            self.by_slot[slot].use_order = self.lined_up
            self._insert(slot, machine)
            slot = by_use.link[slot].newer

    def _insert(self, slot: int, machine: int) -> None:
        line = self.environments.eviction_line
        rank = self.by_slot[slot].rank = self.rank(slot)
        after = line.link[line.slots + machine].older
        while after < line.slots and (
            self.by_slot[after].rank > rank
            or (self.by_slot[after].rank == rank and self.by_slot[after].use_order > self.by_slot[slot].use_order)
        ):
            after = line.link[after].older
        line.insert(slot, after)
