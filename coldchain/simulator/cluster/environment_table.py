"""What can be asked about the environments that are alive. `Environments` changes them. Compiled."""

import numpy as np

from coldchain.arrays import NEVER, view
from coldchain.platform.resolved import ResolvedPlatform
from coldchain.platform.timetable import MINIMUM
from coldchain.simulator.cluster.log import Log
from coldchain.simulator.cluster.machines import Machines
from coldchain.simulator.cluster.vacancies import Vacancies
from coldchain.simulator.kernel.lists import Rings
from coldchain.simulator.kernel.rows import Flag, Int32, as_rows, blank_rows, blank_table
from coldchain.simulator.kernel.tasks import Tasks


class SlotFields:
    ready: int  # NEVER until a shared setup has ended
    last_use: int
    use_order: int
    expected_ready: int  # by its nominal setup, which is all that a policy may know
    pool: Int32
    machine: Int32
    number: Int32
    entry: Int32  # its row in the log
    taken: Int32  # tasks assigned that have not ended, those in line for a place included
    is_idle: Flag
    is_in_line: Flag  # for eviction
    is_permanent: Flag
    is_retired: Flag  # it takes no more tasks, and goes when it falls idle
    is_setting_up: Flag  # and the end of that will be an event
    is_bespoke: Flag  # it has one place, and was made for a task


class PoolFields:
    memory: int
    setup: int
    concurrency: int
    on_demand_limit: int  # a task can cause a new environment while there are fewer than this
    token_at: int
    scale_every: int  # or 0
    alive: Int32
    retired: Int32  # of those
    is_ranked: Flag  # otherwise its vacancies are just its idle environments, last used first
    is_watched: Flag
    is_changed: Flag
    is_resized: Flag
    permanent: Int32
    minimum: int
    maximum: int
    refill: int
    vacancy_changes: int  # how often one of its environments has come to have a free place, or ceased to


class EnvironmentTable:
    """A live environment has a slot, reused after its removal, a number for good, and an entry in the log.

    Only this package reads its rows.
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
