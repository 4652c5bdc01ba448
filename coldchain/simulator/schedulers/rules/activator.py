"""How Knative's activator balances calls among a service's environments. Compiled."""

import numpy as np

from coldchain.arrays import NEVER, blank
from coldchain.simulator.kernel.draws import Draws
from coldchain.simulator.schedulers.rules.steering import RouterRule


class Activator(RouterRule):
    """The usual steps up to a concurrency of 3, each in turn above that, and the emptier of two with no limit."""

    def prepare(self) -> None:
        RouterRule.prepare(self)
        self.takes_unready = False
        self.draws: Draws = Draws("activator", self.environments.seed, self.tasks.platform.pools.name_list)

    def reset(self) -> None:
        pools = self.tasks.pools
        self.draws.reset()
        self.next_number: memoryview = blank(pools, np.int64)
        self.last_slot: memoryview = blank(pools, np.int32)
        # By pool: the slots that have a place, by number, and the count of changes at which they were listed.
        self.listed: dict[int, list[int]] = {}
        self.listed_at: memoryview = blank(pools, np.int64)

    def route(self, task: int) -> int:
        pool = self.tasks.row[task].pool
        places = self.environments.concurrency_of(pool)
        if places <= 3 or self.environments.vacancy(pool) < 0:
            return self.placer.find_or_create(pool)
        if places == NEVER:
            return self._emptier_of_two(pool)
        slot = self.last_slot[pool] = self._next_in_turn(pool)
        self.next_number[pool] = self.environments.number_of(slot) + 1
        return slot

    def _next_in_turn(self, pool: int) -> int:
        """It goes on from the last choice, and through the vacancies as well, which is quicker when they are few."""
        environments, slot = self.environments, self.last_slot[pool]
        if environments.entry_of(slot) < 0 or environments.number_of(slot) + 1 != self.next_number[pool]:
            slot = environments.next_alive(pool, -1)
            while slot >= 0 and environments.number_of(slot) < self.next_number[pool]:
                slot = environments.next_alive(pool, slot)
        else:
            slot = environments.next_alive(pool, slot)
        soonest = vacancy = environments.other_vacancy(pool, -1)
        while vacancy >= 0:
            if slot >= 0 and environments.has_place(slot):
                return slot
            slot = environments.next_alive(pool, slot)
            if self._turn_of(vacancy) < self._turn_of(soonest):
                soonest = vacancy
            vacancy = environments.other_vacancy(pool, vacancy)
        return soonest

    def _turn_of(self, slot: int) -> int:
        """Those that have had their turn come after all others."""
        number = self.environments.number_of(slot)
        has_had_turn = number < self.next_number[self.environments.pool_of(slot)]
        return number + self.environments.created if has_had_turn else number

    def _emptier_of_two(self, pool: int) -> int:
        environments = self.environments
        if environments.count_alive(pool) == 1:
            return environments.vacancy(pool)
        if self.listed_at[pool] != environments.count_vacancy_changes(pool):
            self._list(pool)
        slots = self.listed[pool]
        if len(slots) == 1:
            return slots[0]
        first = int(self.draws.uniform(pool) * len(slots))
        second = int(self.draws.uniform(pool) * (len(slots) - 1))
        one, other = slots[first], slots[second + (second >= first)]
        return other if environments.tasks_in(other) < environments.tasks_in(one) else one

    def _list(self, pool: int) -> None:
        slots = []
        slot = self.environments.next_alive(pool, -1)
        while slot >= 0:
            if self.environments.has_place(slot):
                slots.append(slot)
            slot = self.environments.next_alive(pool, slot)
        self.listed[pool], self.listed_at[pool] = slots, self.environments.count_vacancy_changes(pool)
