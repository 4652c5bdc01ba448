"""Adds, uses and removes environments, and keeps their lists in step. Compiled."""

import numpy as np

from coldchain import limits
from coldchain.arrays import NEVER, blank, unset
from coldchain.platform.resolved import ResolvedPlatform
from coldchain.simulator.cluster.environment_table import EnvironmentTable
from coldchain.simulator.cluster.vacancies import Preference
from coldchain.simulator.kernel.carry import Carry
from coldchain.simulator.kernel.tasks import Tasks

_PERMANENT_BONUS = 4611686018427387904  # 2**62, above any score
_MOST = limits.ENVIRONMENTS


class Environments(EnvironmentTable):
    def __init__(self, tasks: Tasks, platform: ResolvedPlatform, seed: int, most: int) -> None:
        EnvironmentTable.__init__(self, tasks, platform, seed, most)
        # The watched pools whose first vacancy came or whose last one went, since `changes` was zeroed.
        self.changed: memoryview = blank(tasks.pools, np.int32)
        # The pools that have gained or lost an environment, until `next_resized` gives them.
        self.resized: memoryview = blank(tasks.pools, np.int32)
        self.free_slots: memoryview = unset(self.slots, np.int32)
        tasks.take_along(self)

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
