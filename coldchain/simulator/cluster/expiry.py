"""When idle environments go of themselves. Compiled."""

from coldchain.arrays import NEVER
from coldchain.platform.resolved import ResolvedPlatform
from coldchain.simulator.cluster.environments import Environments
from coldchain.simulator.kernel.draws import Draws
from coldchain.simulator.kernel.heaps import Heap
from coldchain.simulator.kernel.rows import as_rows, blank_rows, blank_table
from coldchain.simulator.kernel.sentinels import AS_THE_PLATFORM


class LifetimeFields:
    shortest: int
    longest: int
    max_age: int
    is_set: int


class ExpiryFields:
    expires: int
    next_check: int  # one more than its time, or 0 for none


class Expiry:
    """Expiry is no instant: whatever has expired is removed when the scheduler next acts, under its true time."""

    def __init__(self, environments: Environments, platform: ResolvedPlatform, seed: int) -> None:
        self.environments = environments
        shortest, longest = platform.keep_alive.T
        table = blank_table(LifetimeFields, len(shortest))
        table["shortest"], table["longest"] = shortest, longest
        table["max_age"], table["is_set"] = platform.max_age, platform.sets_keep_alive
        self.by_pool = as_rows(LifetimeFields, table)
        names = environments.tasks.platform.pools.name_list if (shortest < longest).any() else []
        self.draws: Draws = Draws("keep-alive", seed, names)
        self.has_limits = min(shortest.min(), platform.max_age.min()) < NEVER
        self.checks: Heap = Heap()  # (time, slot); an entry counts only while it matches `next_check`
        self.by_slot = blank_rows(ExpiryFields, environments.slots)

    def reset(self, default: int) -> None:
        """`default` is the keep-alive of the pools for which the platform sets none."""
        self.default = default
        self.is_set_by_platform = self.has_limits or default != NEVER
        self.draws.reset()
        while self.checks.size:
            self.by_slot[self.checks.pop()].next_check = 0

    def begin(self, slot: int, lifetime: int) -> None:
        """The slot has fallen idle, and may stay for `lifetime` or until its greatest age."""
        pool, now = self.environments.pool_of(slot), self.environments.tasks.now
        if lifetime == AS_THE_PLATFORM:
            lifetime = self._keep_alive(pool)
        expires = NEVER if lifetime == NEVER else now + lifetime
        if self.by_pool[pool].max_age != NEVER:
            too_old = self.environments.log.row[self.environments.entry_of(slot)].created + self.by_pool[pool].max_age
            expires = min(expires, max(too_old, now))
        self.by_slot[slot].expires = expires
        # A check that is already planned for sooner will plan the next, so reuse costs no heap step.
        if expires != NEVER and (self.by_slot[slot].next_check == 0 or expires + 1 < self.by_slot[slot].next_check):
            self._plan_check(slot)

    def remove_expired(self, now: int) -> None:
        while self.checks.least <= now:
            time = self.checks.least
            slot = self.checks.pop()
            if self.by_slot[slot].next_check != time + 1:
                continue
            self.by_slot[slot].next_check = 0
            if self.environments.is_idle(slot) and self.by_slot[slot].expires <= now:
                self.environments.remove(slot, self.by_slot[slot].expires)
            elif self.environments.is_idle(slot) and self.by_slot[slot].expires != NEVER:
                self._plan_check(slot)

    def _keep_alive(self, pool: int) -> int:
        time = self.by_pool[pool].shortest
        if not self.by_pool[pool].is_set:
            return self.default
        choices = self.by_pool[pool].longest - time + 1
        drawn = 0
        if choices > 1:
            drawn = int(self.draws.uniform(pool) * choices)
        return time + drawn

    def _plan_check(self, slot: int) -> None:
        self.by_slot[slot].next_check = self.by_slot[slot].expires + 1
        self.checks.push(self.by_slot[slot].expires, slot)
