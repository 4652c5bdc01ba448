"""When tasks are expected to end, and full environments to have a place, corrected as real ends are seen. Compiled.

It counts durations as they are known, machines' speeds, nominal setups and the overhead, but no contention and no
transfer. With exact knowledge on the plain platform, it is never wrong.
"""

import numpy as np

from coldchain.arrays import LOW_HALF, NEVER, blank
from coldchain.results.states import IN_LINE
from coldchain.simulator.cluster.cluster import SimulatedCluster
from coldchain.simulator.cluster.environments import Environments
from coldchain.simulator.kernel.heaps import Forest
from coldchain.simulator.kernel.rows import Int32, blank_rows
from coldchain.simulator.kernel.tasks import Tasks
from coldchain.simulator.schedulers.knowledge import Knowledge


class ForecastFields:
    free_at: int
    line_work: int  # of the tasks that have no place yet
    not_before: int  # because its tasks wait for their parents
    node: Int32  # one more than its node in `full`, or 0 if it is not on offer


class Forecast:
    """An environment with several places is taken to get through its work that many times as fast."""

    def __init__(self, cluster: SimulatedCluster, knowledge: Knowledge) -> None:
        self.cluster = cluster
        self.tasks: Tasks = cluster.tasks
        self.environments: Environments = cluster.environments
        self.knowledge = knowledge
        self.can_err = not (knowledge.exact and cluster.is_predictable)  # otherwise there is nothing to correct
        self.full: Forest = Forest(self.tasks.pools, self.environments.slots)  # (free at, number and slot)
        self.longest_wait: memoryview = blank(self.tasks.pools, np.int64)  # the waiting rule sets it
        self.by_slot = blank_rows(ForecastFields, self.environments.slots)

    def reset(self) -> None:
        for node in range(self.full.used):
            self.by_slot[self.full.nodes[node].tie & LOW_HALF].node = 0
        self.full.clear()
        self.time_run = self.time_missed = 0

    def is_reliable(self) -> bool:
        """Whether the tasks that have ended took, on average, within a tenth of what was expected."""
        return self.time_missed <= self.time_run // 10

    def soonest(self, pool: int) -> int:
        """When the first of the pool's environments on offer is expected to have a place, or NEVER."""
        root = self.full.root[pool]
        return self.full.nodes[root].key if root >= 0 else NEVER

    def soonest_slot(self, pool: int) -> int:
        return self.full.nodes[self.full.root[pool]].tie & LOW_HALF

    def forget(self, slot: int) -> None:
        if self.by_slot[slot].node:
            self.full.remove(self.environments.pool_of(slot), self.by_slot[slot].node - 1)
            self.by_slot[slot].node = 0

    def offer(self, slot: int) -> None:
        """Let tasks wait for an environment that is full, or being set up for none of them."""
        pool = self.environments.pool_of(slot)
        self.forget(slot)
        if not self.environments.is_retired(slot):
            self._list(slot, pool)

    def _list(self, slot: int, pool: int) -> None:
        environments = self.environments
        free_at = self.by_slot[slot].free_at if environments.tasks_in(slot) else self._set_up_by(slot)
        # An overdue task always looks about to end, so the line behind it must count by itself.
        if not self.knowledge.exact and self.by_slot[slot].line_work > self.longest_wait[pool]:
            free_at = NEVER
        number = environments.number_of(slot)
        self.by_slot[slot].node = self.full.push(pool, free_at, number << 32 | slot) + 1

    def expect(self, task: int, slot: int) -> None:
        """Estimate the end of a task that is about to be assigned."""
        now, taken = self.tasks.now, self.environments.tasks_in(slot)
        places = self.environments.concurrency_of(self.environments.pool_of(slot))
        length, release = self._length(task, slot), self.knowledge.release(task)
        turn = length if places == 1 else length // places
        if taken:
            free_at = max(self.by_slot[slot].free_at, now + self.by_slot[slot].line_work)
        else:
            free_at = self._set_up_by(slot)
            self.by_slot[slot].not_before = 0
        if release > now or self.by_slot[slot].not_before:
            self.by_slot[slot].not_before = max(self.by_slot[slot].not_before, release) + turn
        self.by_slot[slot].free_at = max(free_at, release) + turn
        if taken >= places:
            self.by_slot[slot].line_work += turn if self.can_err else 0
        elif taken:
            free_at = self._set_up_by(slot)
        self.knowledge.expected_end.of[task] = max(free_at, release) + length

    def correct(self, task: int) -> bool:
        """Learn from an end, after which the first in line has its place. Returns whether expectations moved."""
        tasks = self.tasks
        slot = tasks.row[task].slot
        took, length = tasks.now - tasks.row[task].start, self._length(task, slot)
        self.time_run += took
        self.time_missed += max(took - length, length - took)
        is_news = not self.knowledge.exact or tasks.now != self.knowledge.expected_end.of[task]
        if is_news:
            self.by_slot[slot].free_at = max(tasks.now + self.by_slot[slot].line_work, self.by_slot[slot].not_before)
        if self.environments.is_full(slot):
            self.by_slot[slot].line_work -= self._turn(self.cluster.last_from_line, slot)
        return is_news

    def drop(self, task: int, state: int) -> None:
        """The same for a task that was in that state, and has failed or been withdrawn."""
        slot = self.tasks.row[task].slot
        if state == IN_LINE:
            self.by_slot[slot].line_work -= self._turn(task, slot)
            self.by_slot[slot].free_at -= self._turn(task, slot)
        else:
            self.by_slot[slot].free_at = self._set_up_by(slot) + self.by_slot[slot].line_work
            if self.environments.is_full(slot):
                self.by_slot[slot].line_work -= self._turn(self.cluster.last_from_line, slot)

    def _turn(self, task: int, slot: int) -> int:
        return self._length(task, slot) // self.environments.concurrency_of(self.tasks.row[task].pool)

    def _length(self, task: int, slot: int) -> int:
        known = self.knowledge.duration(task)
        return self.cluster.processors.time_alone(task, slot, known) if self.cluster.processors.models_cpu else known

    def _set_up_by(self, slot: int) -> int:
        """Now, if it is set up. Otherwise when its nominal setup would end, since a draw is not known early."""
        is_set_up = self.environments.ready_at(slot) <= self.tasks.now
        return self.tasks.now if is_set_up else max(self.environments.expected_ready_at(slot), self.tasks.now)
