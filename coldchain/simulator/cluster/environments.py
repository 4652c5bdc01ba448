"""The environments that are alive: what can be asked about them, and how they change. Compiled."""

import numpy as np

from coldchain import limits
from coldchain.arrays import NEVER, blank, unset, view
from coldchain.platform.resolved import ResolvedPlatform
from coldchain.platform.timetable import MINIMUM
from coldchain.simulator.cluster.environment_rows import PoolFields, SlotFields
from coldchain.simulator.cluster.log import Log
from coldchain.simulator.cluster.machines import Machines
from coldchain.simulator.cluster.vacancies import Preference, Vacancies
from coldchain.simulator.kernel.carry import Carry
from coldchain.simulator.kernel.lists import Rings
from coldchain.simulator.kernel.rows import as_rows, blank_rows, blank_table
from coldchain.simulator.kernel.tasks import Tasks

_PERMANENT_BONUS = 4611686018427387904  # 2**62, above any score
_MOST = limits.ENVIRONMENTS


class Environments:
    """A live environment has a slot, reused after its removal, a number for good, and an entry in the log.

    Only this package reads its rows. It has no base class, since Cython would not inline what it inherited.
    """

    def __init__(self, tasks: Tasks, platform: ResolvedPlatform, seed: int, most: int) -> None:
        pools = tasks.pools
        self.tasks, self.seed = tasks, seed
        self.machines: Machines = Machines(platform)
        self.slots = min(most, int((np.asarray(self.machines.capacity) // platform.pools.memory.min()).sum()))
        self.idle_of: Rings = Rings(pools, self.slots)  # by pool, in order of last use
        self.alive_of: Rings = Rings(pools, self.slots)  # by number
        self.idle_on: Rings = Rings(self.machines.count, self.slots)
        self.eviction_line: Rings = Rings(self.machines.count, self.slots)  # of the idle ones that a rule has ranked
        self.vacancies: Vacancies = Vacancies(pools, self.machines.count, self.slots)
        self.on_machine: Rings = Rings(self.machines.count, self.slots)  # only if machines can go down
        table = blank_table(PoolFields, pools)
        table["memory"] = platform.pools.memory
        for name in ("setup", "concurrency", "maximum"):
            table[name] = getattr(platform, name)
        if platform.has_tokens:
            table["scale_every"] = np.where(platform.scale_every == NEVER, 0, platform.scale_every)
            table["refill"] = table["scale_every"] * (platform.scale_burst - 1)
        self.by_pool = as_rows(PoolFields, table)
        self.eviction_time: memoryview = view(platform.eviction_time, np.int64)
        self.home: memoryview = view(platform.home, np.int64)
        self.usual_minimum: memoryview = view(platform.minimum, np.int64)
        self.has_scheduled_minimum: memoryview = view(platform.timetable.subjects(MINIMUM, pools), np.uint8)
        self.permanent_homes: dict[tuple[int, int], int] = {}  # how many each pool has on each machine
        self.waiting_pool = platform.pools.waiting
        self.by_slot = blank_rows(SlotFields, self.slots)
        self.log: Log = Log(tasks)
        # The watched pools whose first vacancy came or whose last one went, since `changes` was zeroed.
        self.changed: memoryview = blank(tasks.pools, np.int32)
        # The pools that have gained or lost an environment, until `next_resized` gives them.
        self.resized: memoryview = blank(tasks.pools, np.int32)
        self.free_slots: memoryview = unset(self.slots, np.int32)
        tasks.take_along(self)

    # What can be asked

    def pool_of(self, slot: int) -> int:
        return self.by_slot[slot].pool

    def machine_of(self, slot: int) -> int:
        return self.by_slot[slot].machine

    def number_of(self, slot: int) -> int:
        return self.by_slot[slot].number

    def entry_of(self, slot: int) -> int:
        """Its row in the log, or -1 once it has been removed."""
        return self.by_slot[slot].entry

    def tasks_in(self, slot: int) -> int:
        """Those assigned to it that have not ended, in line or not."""
        return self.by_slot[slot].taken

    def ready_at(self, slot: int) -> int:
        """NEVER until a shared setup has ended."""
        return self.by_slot[slot].ready

    def expected_ready_at(self, slot: int) -> int:
        """By its nominal setup, which is all that a policy may know."""
        return self.by_slot[slot].expected_ready

    def last_used_at(self, slot: int) -> int:
        return self.by_slot[slot].last_use

    def is_idle(self, slot: int) -> bool:
        return self.by_slot[slot].is_idle != 0

    def is_permanent(self, slot: int) -> bool:
        return self.by_slot[slot].is_permanent != 0

    def is_retired(self, slot: int) -> bool:
        """Whether it takes no more tasks, and goes when it falls idle."""
        return self.by_slot[slot].is_retired != 0

    def is_setting_up(self, slot: int) -> bool:
        return self.by_slot[slot].is_setting_up != 0

    def is_bespoke(self, slot: int) -> bool:
        """Whether it has one place, and was made for a task."""
        return self.by_slot[slot].is_bespoke != 0

    def is_lined_up(self, slot: int) -> bool:
        """For eviction."""
        return self.by_slot[slot].is_in_line != 0

    def memory_held(self, slot: int) -> int:
        return self.by_pool[self.by_slot[slot].pool].memory

    def memory_of(self, pool: int) -> int:
        return self.by_pool[pool].memory

    def setup_of(self, pool: int) -> int:
        return self.by_pool[pool].setup

    def concurrency_of(self, pool: int) -> int:
        return self.by_pool[pool].concurrency

    def minimum_of(self, pool: int) -> int:
        return self.by_pool[pool].minimum

    def maximum_of(self, pool: int) -> int:
        return self.by_pool[pool].maximum

    def count_alive(self, pool: int) -> int:
        return self.by_pool[pool].alive

    def count_retired(self, pool: int) -> int:
        return self.by_pool[pool].retired

    def count_permanent(self, pool: int) -> int:
        return self.by_pool[pool].permanent

    def is_ranked(self, pool: int) -> bool:
        """Whether its vacancies are kept in the reuse rule's order. Otherwise they are just its idle environments."""
        return self.by_pool[pool].is_ranked != 0

    def count_vacancy_changes(self, pool: int) -> int:
        return self.by_pool[pool].vacancy_changes

    def vacancy(self, pool: int) -> int:
        """The slot of the pool's preferred environment with a free place, or -1."""
        return self.vacancies.best(pool) if self.by_pool[pool].is_ranked else self.last_idle(pool)

    def other_vacancy(self, pool: int, slot: int) -> int:
        """For going through the pool's vacancies, the latest first. Give -1 to begin, and get -1 at the end."""
        rings = self.vacancies.of_pool if self.by_pool[pool].is_ranked else self.idle_of
        slot = rings.link[slot if slot >= 0 else self.slots + pool].older
        return slot if slot < self.slots else -1

    def next_alive(self, pool: int, slot: int) -> int:
        """The same for all its environments, by number."""
        slot = self.alive_of.link[slot if slot >= 0 else self.slots + pool].newer
        return slot if slot < self.slots else -1

    def has_place(self, slot: int) -> bool:
        """Whether it is set up, and can start a task now."""
        return (
            self.by_slot[slot].taken < self.by_pool[self.by_slot[slot].pool].concurrency
            and self.by_slot[slot].ready <= self.tasks.now
            and not self.by_slot[slot].is_retired
        )

    def is_full(self, slot: int) -> bool:
        return self.by_slot[slot].taken >= self.by_pool[self.by_slot[slot].pool].concurrency

    def may_grow(self, pool: int) -> bool:
        """Whether it may have one more, memory aside."""
        return self.by_pool[pool].alive < self.by_pool[pool].maximum and self.by_pool[pool].token_at <= self.tasks.now

    def may_grow_on_demand(self, pool: int) -> bool:
        """The same, for a task that finds no place."""
        return (
            self.by_pool[pool].alive < self.by_pool[pool].on_demand_limit
            and self.by_pool[pool].token_at <= self.tasks.now
        )

    def vacancy_on(self, machine: int, pool: int) -> int:
        if self.vacancy(pool) < 0 or self.machines.boundless:
            return self.vacancy(pool)
        if self.by_pool[pool].is_ranked:
            return self.vacancies.best_on(machine, pool)
        slot = self.idle_on.link[self.slots + machine].older
        while slot < self.slots and self.by_slot[slot].pool != pool:
            slot = self.idle_on.link[slot].older
        return slot if slot < self.slots else -1

    def has_shared_vacancy(self, machine: int) -> bool:
        """Whether a ranked pool has a free place there, which may be in an environment that is not idle."""
        return self.vacancies.by_machine.link[self.slots + machine].newer < self.slots

    def alive_on(self, machine: int) -> list[int]:
        return self.on_machine.listed(machine)

    def alive_in(self, pool: int) -> list[int]:
        return self.alive_of.listed(pool)

    def list_idle(self, machine: int, into: memoryview) -> int:
        """Write the machine's idle slots, least recently used first, and return how many."""
        count = 0
        slot = self.idle_on.link[self.slots + machine].newer
        while slot < self.slots:
            into[count] = slot
            count += 1
            slot = self.idle_on.link[slot].newer
        return count

    def last_idle(self, pool: int) -> int:
        slot = self.idle_of.link[self.slots + pool].older
        return slot if slot < self.slots else -1

    # How they change

    def reset(self, preference: Preference, watch_all: bool, on_demand: bool, offers_unready: bool) -> None:
        """With `offers_unready`, the places of a shared environment can be taken while it is being set up."""
        self.preference, self.offers_unready = preference, offers_unready
        self.created = self.log.size = self.used_slots = self.free_count = self.changes = 0
        self.uses = self.resized_count = 0
        self.machines.reset()
        self.alive_of.clear()
        self.idle_of.clear()
        self.idle_on.clear()
        self.eviction_line.clear()
        self.vacancies.clear()
        self.on_machine.clear()
        self.permanent_homes.clear()
        for pool in range(self.tasks.pools):
            self.by_pool[pool].alive = self.by_pool[pool].is_changed = self.by_pool[pool].is_resized = 0
            self.by_pool[pool].retired = self.by_pool[pool].permanent = 0
            self.by_pool[pool].minimum, self.by_pool[pool].token_at = self.usual_minimum[pool], -NEVER
            self.by_pool[pool].on_demand_limit = self.by_pool[pool].maximum if on_demand else 0
            ranked = (
                self.by_pool[pool].concurrency > 1
                or self.by_pool[pool].minimum + self.has_scheduled_minimum[pool] > 0
                or not preference.follows_last_use
            )
            self.by_pool[pool].is_ranked = ranked
            is_limited = self.by_pool[pool].on_demand_limit != NEVER or self.by_pool[pool].scale_every > 0
            self.by_pool[pool].is_watched = watch_all or ranked or is_limited

    def next_resized(self) -> int:
        """A pool that has gained or lost an environment since this last gave it, or -1."""
        if self.resized_count == 0:
            return -1
        self.resized_count -= 1
        self.by_pool[self.resized[self.resized_count]].is_resized = False
        return self.resized[self.resized_count]

    def next_changed(self) -> int:
        """One of the pools that `changes` counts."""
        self.changes -= 1
        self.by_pool[self.changed[self.changes]].is_changed = False
        return self.changed[self.changes]

    def provision(self, pool: int, machine: int, permanent: bool) -> int:
        """Add one that is set up at once."""
        return self.add(pool, machine, self.tasks.now, permanent)

    def take_token(self, pool: int) -> None:
        """The bucket has a whole token from `token_at` on, and is full `refill` later."""
        if self.by_pool[pool].scale_every:
            since = max(self.by_pool[pool].token_at, self.tasks.now - self.by_pool[pool].refill)
            self.by_pool[pool].token_at = since + self.by_pool[pool].scale_every

    def set_minimum(self, pool: int, minimum: int) -> None:
        self.by_pool[pool].minimum = minimum

    def mark_lined_up(self, slot: int) -> None:
        self.by_slot[slot].is_in_line = True

    def demote(self, slot: int) -> None:
        """It is permanent no longer."""
        self.by_slot[slot].is_permanent = False
        self._count_permanent(slot, -1)

    def take_place(self, slot: int) -> None:
        """Count one more task, which has a place or else waits in line for one."""
        pool = self.by_slot[slot].pool
        if self.by_slot[slot].is_idle:
            self._unlist(slot)
            self.machines.room.add(self.by_slot[slot].machine, -self.by_pool[pool].memory)
        self.by_slot[slot].taken += 1
        if self.by_pool[pool].is_ranked:
            self._rerank(slot, True)

    def free_place(self, slot: int) -> None:
        self.by_slot[slot].taken -= 1
        self.note_use(slot)

    def note_use(self, slot: int) -> None:
        """Its setup or a task has ended. Calls come in order of (time, number)."""
        self.by_slot[slot].last_use = self.tasks.now
        if self.by_pool[self.by_slot[slot].pool].is_ranked:
            self.uses += 1
            self.by_slot[slot].use_order = self.uses
            self._rerank(slot, True)

    def make_idle(self, slot: int) -> None:
        """Make a slot idle, just after noting its use. That keeps the lists sorted."""
        pool, machine = self.by_slot[slot].pool, self.by_slot[slot].machine
        if self.by_pool[pool].is_watched and self.last_idle(pool) < 0:
            self._note_change(pool)
        self.by_slot[slot].is_idle, self.by_slot[slot].is_in_line = True, False
        if self.machines.changes:
            self.machines.note_change(machine)
        self.idle_of.append(pool, slot)
        if not self.machines.boundless:  # where nothing is evicted or looked for by machine
            self.idle_on.append(machine, slot)
        self.machines.room.add(machine, self.by_pool[pool].memory)

    def remove(self, slot: int, time: int) -> None:
        pool = self.by_slot[slot].pool
        self._unlist(slot)
        if self.by_pool[pool].is_ranked:
            self._rerank(slot, False)
        self.machines.unused.add(self.by_slot[slot].machine, self.by_pool[pool].memory)
        self._resize(pool, -1)
        if self.by_pool[pool].on_demand_limit != NEVER:  # it may grow again
            self._note_change(pool)
        self.by_pool[pool].retired -= self.by_slot[slot].is_retired
        self.alive_of.unlink(slot)
        if self.machines.can_go_down:
            self.on_machine.unlink(slot)
        self.log.row[self.by_slot[slot].entry].removed = time
        self.by_slot[slot].entry = -1
        self.free_slots[self.free_count] = slot
        self.free_count += 1

    def retire(self, slot: int) -> None:
        """Remove it now if it is idle, and else when it falls so."""
        if self.by_slot[slot].is_idle:
            self.remove(slot, self.tasks.now)
        elif not self.by_slot[slot].is_retired:
            self.by_slot[slot].is_retired = True
            self.by_pool[self.by_slot[slot].pool].retired += 1
            if self.by_pool[self.by_slot[slot].pool].is_ranked:
                self._rerank(slot, True)

    def remove_oldest(self, machine: int, need: int) -> None:
        """Remove idle environments, least recently used first, until `need` is unused."""
        while self.machines.unused.of(machine) < need:
            self.remove(self.idle_on.link[self.slots + machine].newer, self.tasks.now)

    def move_on(self, carry: Carry) -> None:
        new_entry: memoryview = self.log.prune()
        for slot in range(self.used_slots):
            if self.by_slot[slot].entry >= 0:
                self.by_slot[slot].entry = new_entry[self.by_slot[slot].entry] - 1

    def add(self, pool: int, machine: int, ready: int, permanent: bool) -> int:
        if (
            self.log.size == len(self.log.row)
            or self.created == _MOST
            or self.used_slots - self.free_count == self.slots
        ):
            self._check_limits_and_grow_log()
        if self.free_count:
            self.free_count -= 1
            slot = self.free_slots[self.free_count]
        else:
            slot = self.used_slots
            self.used_slots += 1
        number = self.created
        self.created += 1
        self.by_slot[slot].pool, self.by_slot[slot].machine, self.by_slot[slot].number = pool, machine, number
        self.by_slot[slot].taken, self.by_slot[slot].is_idle, self.by_slot[slot].is_permanent = 0, False, permanent
        self.by_slot[slot].ready, self.by_slot[slot].is_retired = ready, False
        self.by_slot[slot].is_setting_up = self.by_slot[slot].is_bespoke = False
        self.alive_of.append(pool, slot)
        if self.machines.can_go_down:
            self.on_machine.append(machine, slot)
        if permanent:
            self._count_permanent(slot, 1)
        entry = self.by_slot[slot].entry = self.log.size
        self.log.size += 1
        self.log.row[entry].pool, self.log.row[entry].permanent, self.log.row[entry].origin = pool, permanent, -1
        self.log.row[entry].machine = number if self.machines.boundless else machine
        self.log.row[entry].created, self.log.row[entry].ready, self.log.row[entry].removed = (
            self.tasks.now,
            ready,
            NEVER,
        )
        self._resize(pool, 1)
        if self.machines.changes:
            self.machines.note_change(machine)
            if self.last_idle(pool) >= 0:  # that one is no longer the pool's only one
                self.machines.note_change(self.by_slot[self.last_idle(pool)].machine)
        self.machines.unused.add(machine, -self.by_pool[pool].memory)
        self.machines.room.add(machine, -self.by_pool[pool].memory)
        if ready == self.tasks.now:
            self.note_use(slot)
        elif self.by_pool[pool].is_ranked:
            self._rerank(slot, True)
        return slot

    def _count_permanent(self, slot: int, change: int) -> None:
        pool, machine = self.by_slot[slot].pool, self.by_slot[slot].machine
        self.by_pool[pool].permanent += change
        self.machines.permanent[machine] += change * self.by_pool[pool].memory
        self.permanent_homes[machine, pool] = self.permanent_homes.get((machine, pool), 0) + change

    def _resize(self, pool: int, change: int) -> None:
        self.by_pool[pool].alive += change
        if not self.by_pool[pool].is_resized:
            self.by_pool[pool].is_resized = True
            self.resized[self.resized_count] = pool
            self.resized_count += 1

    def _check_limits_and_grow_log(self) -> None:
        limits.require_within("Environments in one run", int(self.created) + 1.0, limits.ENVIRONMENTS)
        limits.require_within("Environments alive at once", self.used_slots - self.free_count + 1, self.slots)
        self.log.grow()

    def _unlist(self, slot: int) -> None:
        pool = self.by_slot[slot].pool
        self.by_slot[slot].is_idle = False
        self.idle_of.unlink(slot)
        if not self.machines.boundless:
            self.idle_on.unlink(slot)
        if self.machines.changes:
            self.machines.note_change(self.by_slot[slot].machine)
            if self.by_slot[slot].is_in_line:
                self.eviction_line.unlink(slot)
        if self.by_pool[pool].is_watched and self.last_idle(pool) < 0:
            self._note_change(pool)

    def _rerank(self, slot: int, is_alive: bool) -> None:
        pool, number = self.by_slot[slot].pool, self.by_slot[slot].number
        had_none, was_offered = self.vacancies.best(pool) < 0, self.vacancies.node[slot] != 0
        self.vacancies.withdraw(slot)
        is_open = is_alive and not self.by_slot[slot].is_retired
        if is_open and self.by_slot[slot].taken < self.by_pool[pool].concurrency:
            if self.by_slot[slot].ready <= self.tasks.now:
                score = self.preference.score(self.by_slot[slot].taken, self.by_slot[slot].use_order, number)
                rank = -1 - score - (_PERMANENT_BONUS if self.by_slot[slot].is_permanent else 0)
                self.vacancies.offer(slot, pool, self.by_slot[slot].machine, rank)
            elif self.offers_unready and self.by_pool[pool].concurrency > 1:
                # After all that are set up, the lowest number first.
                self.vacancies.offer(slot, pool, self.by_slot[slot].machine, number)
        if was_offered != (self.vacancies.node[slot] != 0):
            self.by_pool[pool].vacancy_changes += 1
            self.machines.note_change(self.by_slot[slot].machine)
        if had_none != (self.vacancies.best(pool) < 0):
            self._note_change(pool)

    def _note_change(self, pool: int) -> None:
        if not self.by_pool[pool].is_changed:
            self.by_pool[pool].is_changed = True
            self.changed[self.changes] = pool
            self.changes += 1
