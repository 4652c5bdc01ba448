"""Carries out a scheduler's decisions: gives tasks their places, starts them, and finds when they end. Compiled."""

from typing import Any

from coldchain.arrays import NEVER
from coldchain.instance.windows import Window
from coldchain.platform.resolved import ResolvedPlatform
from coldchain.results.states import IN_LINE, PLACED
from coldchain.simulator.cluster.environments import Environments
from coldchain.simulator.cluster.expiry import Expiry
from coldchain.simulator.cluster.loads import Loads
from coldchain.simulator.cluster.processors import Processors
from coldchain.simulator.kernel.columns import Column
from coldchain.simulator.kernel.events import SETUP_ENDS, TASK_ENDS, TASK_RUNS
from coldchain.simulator.kernel.lists import Lines
from coldchain.simulator.kernel.tasks import Tasks
from coldchain.simulator.kernel.timers import Timers

_NONE: Any = None


class Cluster:
    def __init__(self, window: Window, platform: ResolvedPlatform, seed: int, most_alive: int, moves_on: bool) -> None:
        tasks = Tasks(window, platform, moves_on)
        self.tasks: Tasks = tasks
        self.timers: Timers = Timers()
        tasks.take_along(self.timers)
        self.environments: Environments = Environments(tasks, platform, seed, most_alive)
        self.expiry: Expiry = Expiry(self.environments, platform, seed)
        self.processors: Processors = Processors(tasks, self.timers, self.environments)
        self.loads: Loads = Loads(self.environments, self.processors)
        self.lines: Lines = Lines(tasks, self.environments.slots)  # assigned to a full environment
        self.last_seated = -1  # the last task to leave a line
        self.transfers = platform.output is not None
        self.bandwidth_size, self.bandwidth_time = (platform.bandwidth or 1).as_integer_ratio()
        # Whether tasks take their durations, one at a time, after nominal setups.
        varies = self.transfers or self.processors.models_cpu or platform.setup_spread.any()
        self.is_predictable = not varies and platform.concurrency.max() == 1
        self.notes_places = False
        self.in_flight = self.peak_in_flight = 0  # calls that hold a place
        # Each is None on a platform that has no use for it.
        self.output: Column = Column(tasks, source=lambda: tasks.platform.output) if self.transfers else _NONE
        self.transfer: Column = Column(tasks) if self.transfers else _NONE
        self.contention: Column = Column(tasks) if self.processors.models_cpu else _NONE

    def reset(self, first_arrival: int, notes_places: bool) -> None:
        self.tasks.reset(first_arrival)
        self.timers.clear()
        self.in_flight = self.peak_in_flight = 0
        self.loads.is_counted, self.notes_places = False, notes_places
        self.placed: Column = Column(self.tasks) if notes_places else _NONE  # when each task got its place

    def create(self, pool: int, machine: int) -> int:
        """A new environment for a task that is about to be assigned. Returns its slot."""
        slot = self.environments.create(pool, machine)
        # With one place, it is full until that task ends, so the end of its setup changes nothing.
        if self.environments.by_pool[pool].concurrency > 1 and self.environments.by_slot[slot].ready > self.tasks.now:
            self._plan(self.environments.by_slot[slot].ready, slot, SETUP_ENDS | slot)
        return slot

    def prewarm(self, pool: int, machine: int) -> int:
        """A new environment for no task yet."""
        slot = self.environments.create(pool, machine)
        self._plan(self.environments.by_slot[slot].ready, slot, SETUP_ENDS | slot)
        return slot

    def assign(self, task: int, slot: int) -> None:
        """This is final. The task need not be released, nor the environment set up or free."""
        environments = self.environments
        self.tasks.row[task].slot, self.tasks.row[task].environment = slot, environments.by_slot[slot].entry
        environments.take_place(slot)
        if self.loads.is_counted:
            self.loads.count(task, 1)
        if environments.by_slot[slot].taken <= environments.by_pool[environments.by_slot[slot].pool].concurrency:
            self._give_place(task, slot)
        else:
            self.tasks.row[task].state = IN_LINE
            self.lines.join(slot, task)

    def free_place(self, task: int) -> None:
        slot = self.tasks.row[task].slot
        self.environments.free_place(slot)
        self.in_flight -= self.tasks.row[task].pool != self.environments.waiting_pool
        if self.loads.is_counted:
            self.loads.count(task, -1)
        if self.environments.by_slot[slot].taken and self.lines.length[slot]:
            self.last_seated = self.lines.leave(slot)
            self._give_place(self.last_seated, slot)

    def launch(self, task: int) -> None:
        """The task has a place and its parents have ended, so its start is settled."""
        tasks, slot = self.tasks, self.tasks.row[task].slot
        tasks.row[task].start = runs = max(tasks.row[task].start, tasks.row[task].release)
        if self.transfers:
            self.transfer.of[task] = self.fetch_time(task, self.environments.log.machine_of(task))
            runs += self.transfer.of[task]
        if not self.processors.models_cpu:
            self._plan(runs + tasks.row[task].duration, slot, TASK_ENDS | task)
        elif not self.processors.is_shared(task):
            self._plan(runs + self.processors.time_alone(task, slot, tasks.row[task].duration), slot, TASK_ENDS | task)
            self.contention.of[task] = 0
        elif runs > tasks.now:  # on shared cores the end stays open, and moves as others come and go
            self._plan(runs, slot, TASK_RUNS | task)
        else:
            self.processors.add(task)

    def collect_done(self, processor: int) -> None:
        """Tasks on shared cores whose work is done end now, among all others that do."""
        tasks = self.tasks
        task = self.processors.take_done(processor)
        while task >= 0:
            slot = tasks.row[task].slot
            running = tasks.now - tasks.row[task].start - (self.transfer.of[task] if self.transfers else 0)
            alone = self.processors.time_alone(task, slot, tasks.row[task].duration)
            self.contention.of[task] = max(running - alone, 0)
            self._plan(tasks.now, slot, TASK_ENDS | task)
            task = self.processors.take_done(processor)

    def _give_place(self, task: int, slot: int) -> None:
        if self.notes_places:
            self.placed.of[task] = self.tasks.now
        self.tasks.row[task].state = PLACED
        self.in_flight += self.tasks.row[task].pool != self.environments.waiting_pool
        self.tasks.row[task].start = max(self.tasks.now, self.environments.by_slot[slot].ready)
        if self.tasks.row[task].release != NEVER:
            self.launch(task)

    def fetch_time(self, task: int, machine: int) -> int:
        """Were the task on that machine. Its parents must all be assigned."""
        tasks, environments = self.tasks, self.environments
        total = 0
        for edge in range(tasks.graph.parent_start[task], tasks.graph.parent_start[task + 1]):
            parent = tasks.graph.parents[edge]
            if environments.log.machine_of(parent) != machine:
                total += self.output.of[parent]
        # Rounded up exactly, in two parts so that no product overflows.
        size, time = self.bandwidth_size, self.bandwidth_time
        return total // size * time + (total % size * time + size - 1) // size

    def _plan(self, time: int, slot: int, event: int) -> None:
        number = self.environments.by_slot[slot].number
        self.timers.plan(time, number << 32 | event)
