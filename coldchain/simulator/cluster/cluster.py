"""Carries out a scheduler's decisions: gives tasks their places, starts them, and finds when they end. Compiled."""

import numpy as np

from coldchain.arrays import NEVER, blank, unset, view
from coldchain.instance.windows import Window
from coldchain.platform.resolved import ResolvedPlatform
from coldchain.simulator.cluster.environments import Environments
from coldchain.simulator.cluster.expiry import Expiry
from coldchain.simulator.cluster.loads import Loads
from coldchain.simulator.cluster.processors import Processors
from coldchain.simulator.kernel.carry import Carry
from coldchain.simulator.kernel.heaps import Heap
from coldchain.simulator.kernel.lists import Lines
from coldchain.simulator.kernel.sentinels import KIND_BITS, SETUP_ENDS, SUBJECT_BITS, TASK_ENDS, TASK_RUNS
from coldchain.simulator.kernel.tasks import Tasks


class Cluster:
    def __init__(self, window: Window, platform: ResolvedPlatform, seed: int, most_alive: int) -> None:
        self.tasks: Tasks = Tasks(window, platform.overhead)
        self.environments: Environments = Environments(self.tasks, platform, seed, most_alive)
        self.expiry: Expiry = Expiry(self.environments, platform, seed)
        self.processors: Processors = Processors(self.tasks, self.environments, platform)
        self.loads: Loads = Loads(self.environments, self.processors)
        # At one time, events come by environment number, so that environments fall idle in the order that ties need.
        self.events: Heap = Heap()
        self.lines: Lines = Lines(self.environments.slots, self.tasks.count)  # assigned to a full environment
        self.last_seated = -1  # the last task to leave a line
        self.transfers = platform.output is not None
        self.output: memoryview = view(np.zeros(0) if platform.output is None else platform.output, np.int64)
        self.bandwidth_size, self.bandwidth_time = (platform.bandwidth or 1).as_integer_ratio()
        # Whether tasks take their durations, one at a time, after nominal setups.
        varies = self.transfers or self.processors.models_cpu or platform.setup_spread.any()
        self.is_predictable = not varies and platform.concurrency.max() == 1
        self.placed: memoryview = unset(self.tasks.count, np.int64)  # when each task got its place, if `notes_places`
        self.notes_places = False
        self.in_flight = self.peak_in_flight = 0  # calls that hold a place
        # By task, or empty on a platform that has none.
        self.transfer: memoryview = blank(len(self.output), np.int64)
        self.contention: memoryview = blank(len(self.processors.cpu), np.int64)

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
            self.transfer[task] = self.fetch_time(task, self.environments.log[tasks.row[task].environment].machine)
            runs += self.transfer[task]
        if not self.processors.models_cpu:
            tasks.row[task].end = runs + tasks.row[task].duration
        elif not self.processors.is_shared(task):
            tasks.row[task].end = runs + self.processors.time_alone(task, slot, tasks.row[task].duration)
            self.contention[task] = 0
        # On shared cores the end stays open, and moves as others come and go.
        if tasks.row[task].end != NEVER:
            self._plan(tasks.row[task].end, slot, TASK_ENDS | task)
        elif runs > tasks.now:
            self._plan(runs, slot, TASK_RUNS | task)
        else:
            self.processors.add(task)

    def collect_done(self) -> None:
        """Tasks on shared cores whose work is done end now, among all others that do."""
        tasks = self.tasks
        task = self.processors.take_done()
        while task >= 0:
            slot = tasks.row[task].slot
            tasks.row[task].end = tasks.now
            running = tasks.now - tasks.row[task].start - (self.transfer[task] if self.transfers else 0)
            self.contention[task] = max(running - self.processors.time_alone(task, slot, tasks.row[task].duration), 0)
            self._plan(tasks.now, slot, TASK_ENDS | task)
            task = self.processors.take_done()

    def carry_over(self, carry: Carry, platform: ResolvedPlatform) -> None:
        """`platform` is as it applies to the new window."""
        new_row: memoryview = view(carry.new_row, np.int32)
        self.tasks.carry_over(carry)
        self.environments.carry_over()
        self.lines.carry_over(carry, self.environments.used_slots)
        if self.notes_places:
            self.placed = carry.by_task(self.placed)
        for position in range(self.events.size):
            event = self.events.pairs[position].tie
            if event & KIND_BITS != SETUP_ENDS:
                self.events.pairs[position].tie = event & ~SUBJECT_BITS | new_row[event & SUBJECT_BITS]
        if platform.output is not None:
            self.output, self.transfer = view(platform.output, np.int64), carry.by_task(self.transfer)
        if platform.cpu is not None:
            self.processors.carry_over(new_row, view(platform.cpu, np.int64))
            self.contention = carry.by_task(self.contention)

    def _give_place(self, task: int, slot: int) -> None:
        if self.notes_places:
            self.placed[task] = self.tasks.now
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
            if environments.log[tasks.row[parent].environment].machine != machine:
                total += self.output[parent]
        # Rounded up exactly, in two parts so that no product overflows.
        size, time = self.bandwidth_size, self.bandwidth_time
        return total // size * time + (total % size * time + size - 1) // size

    def _plan(self, time: int, slot: int, event: int) -> None:
        number = self.environments.by_slot[slot].number
        self.events.push(time, number << 32 | event)
