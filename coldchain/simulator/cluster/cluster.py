"""Carries out a scheduler's decisions: makes environments, and gives tasks their places. Compiled."""

from coldchain.arrays import NEVER
from coldchain.instance.windows import Window
from coldchain.platform.resolved import ResolvedPlatform
from coldchain.results.states import IN_LINE, PLACED, PROMISED
from coldchain.simulator.cluster.environments import Environments
from coldchain.simulator.cluster.expiry import Expiry
from coldchain.simulator.cluster.loads import Loads
from coldchain.simulator.cluster.machines import Machines
from coldchain.simulator.cluster.processors import Processors
from coldchain.simulator.cluster.runner import Runner
from coldchain.simulator.cluster.setups import Setups
from coldchain.simulator.kernel.columns import Column
from coldchain.simulator.kernel.events import SETUP_ENDS, TOKEN_DUE
from coldchain.simulator.kernel.lists import Lines
from coldchain.simulator.kernel.tasks import Tasks
from coldchain.simulator.kernel.timers import Timers


class SimulatedCluster:
    def __init__(self, window: Window, platform: ResolvedPlatform, seed: int, most_alive: int, moves_on: bool) -> None:
        tasks = Tasks(window, platform, moves_on)
        self.tasks: Tasks = tasks
        self.timers: Timers = Timers()
        tasks.take_along(self.timers)
        self.environments: Environments = Environments(tasks, platform, seed, most_alive)
        self.machines: Machines = self.environments.machines
        self.expiry: Expiry = Expiry(self.environments, platform, seed)
        self.setups: Setups = Setups(tasks, self.timers, self.environments)
        self.processors: Processors = Processors(tasks, self.timers, self.environments)
        self.runner: Runner = Runner(tasks, self.timers, self.environments, self.processors)
        self.loads: Loads = Loads(self.environments, self.processors)
        self.limit, self.can_fail, self.has_events = platform.limit, platform.can_fail, bool(platform.timetable.changes)
        self.timers.allow(SETUP_ENDS, self.environments.slots if self.has_events else 0)
        self.timers.allow(TOKEN_DUE, tasks.pools if platform.has_tokens else 0)
        # By slot: the tasks assigned to a full environment; and those with a place, where they must be found again.
        self.lines: Lines = Lines(tasks, self.environments.slots)
        self.lists_occupants = self.setups.has_lanes or self.machines.can_go_down
        self.occupants: Lines = Lines(tasks, self.environments.slots, self.lists_occupants)
        self.last_from_line = -1  # the last task to leave a line
        self.queued: Lines = Lines(
            tasks, tasks.families, platform.can_refuse
        )  # the released attempts that could be refused
        # Whether tasks take their durations, one at a time, after nominal setups.
        varies = self.runner.transfers or self.processors.models_cpu or self.setups.spreads or self.setups.has_lanes
        self.is_predictable = not (varies or self.can_fail or self.has_events) and platform.concurrency.max() == 1

    def reset(self, first_arrival: int, records_placed: bool) -> None:
        self.has_evicted = False  # to make room for the next new environment
        self.tasks.reset(first_arrival)
        self.timers.clear()
        self.setups.reset()
        self.processors.reset()
        self.in_flight = self.peak_in_flight = 0  # calls that hold a place
        self.placeless = self.cold_starts = self.conversions = 0  # calls that have left the queue, and have none yet
        self.loads.is_counted = self.runner.announces_starts = self.announces_setups = False
        self.may_withdraw = self.has_own_setups = False
        self.records_placed = records_placed
        if records_placed:
            self.placed: Column = Column(self.tasks)  # when each task got its place

    # Environments

    def create(self, pool: int, machine: int) -> int:
        """A new environment for a task that is about to be assigned. Returns its slot."""
        slot = self._add(pool, machine, -1, False)
        self.environments.take_token(pool)
        # With one place, it is full until that task ends, so the end of its setup mostly changes nothing.
        is_single = self.environments.concurrency_of(pool) == 1
        self.environments.by_slot[slot].is_bespoke = is_single
        may_matter = not is_single or self.may_withdraw or self.machines.can_go_down
        if self.announces_setups or (may_matter and self.environments.ready_at(slot) > self.tasks.now):
            self._plan_end_of_setup(slot)
        return slot

    def prewarm(self, pool: int, machine: int, setup: int) -> int:
        """A new environment for no task yet. A `setup` of -1 stands for the pool's."""
        slot = self._add(pool, machine, setup, False)
        self.environments.take_token(pool)
        self._plan_end_of_setup(slot)
        return slot

    def convert(self, number: int, pool: int, machine: int, setup: int) -> int:
        """The same in place of the environment of that number, which was just removed. It is no cold start."""
        cold_starts = self.cold_starts
        slot = self._add(pool, machine, setup, False)
        self.environments.log.row[self.environments.entry_of(slot)].origin = number
        self.cold_starts, self.conversions = cold_starts, self.conversions + 1
        self._plan_end_of_setup(slot)
        return slot

    def add_permanent(self, pool: int, machine: int) -> None:
        slot = self._add(pool, machine, -1, True)
        if self.environments.ready_at(slot) > self.tasks.now:
            self._plan_end_of_setup(slot)

    def demolish(self, slot: int) -> None:
        """Remove an environment that has no task, even in its setup."""
        environments, entry = self.environments, self.environments.entry_of(slot)
        if environments.ready_at(slot) == NEVER:
            self.setups.remove(slot, environments.machine_of(slot))
        if environments.ready_at(slot) > self.tasks.now:
            environments.log.row[entry].ready = NEVER
        self.timers.set(NEVER, SETUP_ENDS | slot)
        if not environments.is_idle(slot):
            environments.make_idle(slot)
        environments.remove(slot, self.tasks.now)

    def await_token(self, pool: int) -> None:
        """Its tasks wait, so if it lacks a token, the next is an instant."""
        if self.environments.by_pool[pool].token_at > self.tasks.now:
            self.timers.set(self.environments.by_pool[pool].token_at, TOKEN_DUE | pool)

    def collect_set_up(self, machine: int) -> None:
        """Shared setups that are done end now, among all else that does."""
        slot = self.setups.take_done(machine)
        while slot >= 0:
            self.environments.by_slot[slot].ready = self.tasks.now
            self.environments.log.row[self.environments.entry_of(slot)].ready = self.tasks.now
            self._plan_end_of_setup(slot)
            slot = self.setups.take_done(machine)

    def end_setup(self, slot: int) -> None:
        """After a shared one, its tasks learn only now when they start."""
        self.environments.by_slot[slot].is_setting_up = False
        self.environments.note_use(slot)
        task = self.occupants.first_of(slot) if self.setups.has_lanes else -1
        while task >= 0:
            if self.tasks.row[task].start == NEVER:
                self.tasks.row[task].start = self.tasks.now
                self.runner.launch(task)
            task = self.occupants.by_task[task].behind

    def _add(self, pool: int, machine: int, setup: int, permanent: bool) -> int:
        expected = self.environments.setup_of(pool) if setup < 0 else setup
        self.has_own_setups |= setup >= 0
        setup = self.setups.drawn(pool) if setup < 0 and self.setups.spreads else expected
        if self.has_evicted:
            setup += self.environments.eviction_time[pool]
            expected += self.environments.eviction_time[pool]
            self.has_evicted = False
        is_shared = self.setups.has_lanes and setup > 0 and self.setups.are_shared_on(machine)
        slot = self.environments.add(pool, machine, NEVER if is_shared else self.tasks.now + setup, permanent)
        self.environments.by_slot[slot].expected_ready = self.tasks.now + expected
        self.environments.by_slot[slot].is_setting_up = is_shared
        self.cold_starts += pool != self.environments.waiting_pool
        if is_shared:
            self.setups.add(slot, machine, setup)
        return slot

    def _plan_end_of_setup(self, slot: int) -> None:
        time, number = self.environments.ready_at(slot), self.environments.number_of(slot)
        self.environments.by_slot[slot].is_setting_up = True
        if self.has_events:
            self.timers.set(time, number << 32 | SETUP_ENDS | slot)
        elif time != NEVER:
            self.timers.plan(time, number << 32 | SETUP_ENDS | slot)

    # Tasks

    def promise(self, task: int) -> None:
        """It leaves the queue, and counts towards the limit, though its environment is still open."""
        self.tasks.row[task].state = PROMISED
        self.placeless += self._is_call(task)
        self.queued.remove(task)

    def assign(self, task: int, slot: int) -> None:
        """Only a failure takes this back. The task need not be released, nor the environment set up or free."""
        if self.tasks.row[task].state == PROMISED:
            self.placeless -= self._is_call(task)
        if self.queued.size:
            self.queued.remove(task)
        self.tasks.row[task].slot, self.tasks.row[task].environment = slot, self.environments.entry_of(slot)
        self.environments.take_place(slot)
        if self.loads.is_counted:
            self.loads.count(task, 1)
        if self.environments.tasks_in(slot) <= self.environments.concurrency_of(self.environments.pool_of(slot)):
            self._give_place(task, slot)
        else:
            self.tasks.row[task].state = IN_LINE
            self.placeless += self._is_call(task)
            self.lines.join(slot, task)

    def free_place(self, task: int) -> None:
        slot = self.tasks.row[task].slot
        self.environments.free_place(slot)
        self.in_flight -= self._is_call(task)
        if self.loads.is_counted:
            self.loads.count(task, -1)
        if self.occupants.size:
            self.occupants.remove(task)
        if self.environments.tasks_in(slot) and self.lines.length[slot]:
            self.last_from_line = self.lines.leave(slot)
            self.placeless -= self._is_call(self.last_from_line)
            self._give_place(self.last_from_line, slot)

    def take_back(self, task: int, state: int) -> None:
        """Whatever a task has that was in that state, and has not ended well."""
        self.queued.remove(task)
        if state == PLACED:
            self.runner.stop(task)
            self.free_place(task)
        elif state >= PROMISED:
            self.placeless -= self._is_call(task)
        if state == IN_LINE:
            self.environments.by_slot[self.lines.remove(task)].taken -= 1
            if self.loads.is_counted:
                self.loads.count(task, -1)

    def _is_call(self, task: int) -> bool:
        return self.tasks.row[task].pool != self.environments.waiting_pool

    def _give_place(self, task: int, slot: int) -> None:
        ready = self.environments.ready_at(slot)
        if self.records_placed:
            self.placed.of[task] = self.tasks.now
        if self.lists_occupants and (ready == NEVER or self.machines.may_go_down[self.environments.machine_of(slot)]):
            self.occupants.join(slot, task)
        self.in_flight += self._is_call(task)
        self.tasks.row[task].state, self.tasks.row[task].start = PLACED, max(self.tasks.now, ready)
        self.runner.launch(task)
