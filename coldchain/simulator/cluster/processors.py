"""CPU sharing. Compiled.

All tasks of an environment do work at one rate, and all environments of a machine get one fraction of what they ask.
So a virtual clock per machine counts the work that an unlimited environment there would have done, and one per
environment counts the work of each of its tasks. A task is done when its environment's clock reaches a goal that
never moves, which makes every event O(log n).
"""

import numpy as np

from coldchain.arrays import LOW_HALF, NEVER, view
from coldchain.platform.resolved import WORK_TOLERANCE
from coldchain.platform.timetable import SPEED
from coldchain.simulator.cluster.environments import Environments
from coldchain.simulator.kernel.carry import Carry
from coldchain.simulator.kernel.columns import Column
from coldchain.simulator.kernel.events import CORES_DUE
from coldchain.simulator.kernel.heaps import Forest
from coldchain.simulator.kernel.rows import Int32, blank_rows
from coldchain.simulator.kernel.tasks import Tasks
from coldchain.simulator.kernel.timers import Timers


class ProcessorFields:
    load: int  # the cores that its environments would use
    updated: int
    clock: float
    rate: float


class SharingFields:
    demand: int  # the cores that the environment's tasks would use
    progress: float  # its clock, when the processor's read `mark`
    mark: float
    share: float  # of its demand, that its own limit allows
    node: Int32


class Processors:
    """There is a processor for each machine or, on a platform with none, for each slot."""

    def __init__(self, tasks: Tasks, timers: Timers, environments: Environments) -> None:
        platform = tasks.platform
        self.tasks, self.timers = tasks, timers
        self.environments = environments
        self.models_cpu = platform.cpu is not None  # otherwise every task takes just its duration
        boundless = environments.machines.boundless
        slots = environments.slots if self.models_cpu else 1
        processors = slots if boundless or not self.models_cpu else platform.machines
        self.cpu: Column = Column(tasks, source=lambda: np.zeros(0) if platform.cpu is None else tasks.platform.cpu)
        self.environment_cores: memoryview = view(platform.cores, np.int64)
        self.cores: memoryview = view(np.array([NEVER]) if boundless else platform.machine_cores, np.int64)
        self.usual_speed: memoryview[float] = view(np.ones(1) if boundless else platform.machine_speed, np.float64)
        self.speed: memoryview[float] = view(np.array(self.usual_speed), np.float64)
        self.changes_speed: memoryview = view(platform.timetable.subjects(SPEED, len(self.speed)), np.uint8)
        self.has_events, self.can_fail = bool(platform.timetable.changes), self.models_cpu and platform.can_fail
        if self.can_fail:
            self.node: Column = Column(tasks)  # while it runs: those of its deadline and its goal, each plus 1
            self.deadlines: Forest = Forest(processors, tasks.count)
        self.timers.allow(CORES_DUE, processors)
        self.task_goals: Forest = Forest(slots, len(self.cpu.of))  # on their environment's clock
        self.environment_goals: Forest = Forest(processors, slots)  # each one's first, on its processor's clock
        self.by_processor = blank_rows(ProcessorFields, processors)
        self.by_slot = blank_rows(SharingFields, slots)
        tasks.take_along(self)

    def reset(self) -> None:
        for machine in range(len(self.speed) if self.has_events else 0):
            self.speed[machine] = self.usual_speed[machine]

    def is_shared(self, task: int) -> bool:
        """Whether the pace of an assigned task can change."""
        machine = self.environments.machine_of(self.tasks.row[task].slot)
        has_limit = min(self.cores[machine], self.environment_cores[self.tasks.row[task].pool]) != NEVER
        return self.cpu.of[task] > 0 and (has_limit or self.changes_speed[machine] != 0)

    def time_alone(self, task: int, slot: int, work: int) -> int:
        """How long that much of the task's work takes there, at the usual speed and with all the cores it wants."""
        speed = self.usual_speed[self.environments.machine_of(slot)]
        return work if speed == 1 or self.cpu.of[task] == 0 else self.timers.rounded_up((work - WORK_TOLERANCE) / speed)

    def set_speed(self, machine: int, speed: float) -> None:
        self._advance(machine)
        self.speed[machine] = speed
        self._plan(machine)

    def add(self, task: int, deadline: int) -> None:
        """The task begins to run. All that were done by now have been taken."""
        slot = self.tasks.row[task].slot
        processor = self._processor(slot)
        self._advance(processor)
        self._detach(slot, processor)
        goal = self.by_slot[slot].progress + (self.tasks.row[task].duration - WORK_TOLERANCE)
        node = self.task_goals.push_goal(slot, goal, task)
        if self.can_fail:
            due = self.deadlines.push(processor, deadline, task) + 1 if deadline != NEVER else 0
            self.node.of[task] = due << 32 | node + 1
        self.by_slot[slot].demand += self.cpu.of[task]
        self._attach(slot, processor)
        self._plan(processor)

    def remove(self, task: int) -> None:
        """It is cut short, if it runs here."""
        if self.models_cpu and self.node.of[task]:
            processor = self._processor(self.tasks.row[task].slot)
            self._advance(processor)
            self._take_off(task, self.tasks.row[task].slot, (self.node.of[task] & LOW_HALF) - 1, processor)
            self._plan(processor)

    def take_done(self, processor: int) -> int:
        """Remove a task whose work is done by now, and return it. At -1, go on to `take_overdue`."""
        goals, root = self.environment_goals, self.environment_goals.root[processor]
        self._advance(processor)
        if root < 0 or goals.goal_of(root) > self.by_processor[processor].clock:
            return -1
        slot = goals.nodes[root].tie & LOW_HALF
        task = self.task_goals.nodes[self.task_goals.root[slot]].tie & LOW_HALF
        self._take_off(task, slot, self.task_goals.root[slot], processor)
        return task

    def take_overdue(self, processor: int) -> int:
        """The same for a task whose deadline has come."""
        if self._next_deadline(processor) > self.tasks.now:
            self._plan(processor)
            return -1
        task = self.deadlines.nodes[self.deadlines.root[processor]].tie
        self._take_off(task, self.tasks.row[task].slot, (self.node.of[task] & LOW_HALF) - 1, processor)
        return task

    def _next_deadline(self, processor: int) -> int:
        has_any = self.can_fail and self.deadlines.root[processor] >= 0
        return self.deadlines.nodes[self.deadlines.root[processor]].key if has_any else NEVER

    def _take_off(self, task: int, slot: int, node: int, processor: int) -> None:
        self._detach(slot, processor)
        self.task_goals.remove(slot, node)
        self.by_slot[slot].demand -= self.cpu.of[task]
        self._attach(slot, processor)
        if self.can_fail:
            if self.node.of[task] >> 32:
                self.deadlines.remove(processor, (self.node.of[task] >> 32) - 1)
            self.node.of[task] = 0

    def move_on(self, carry: Carry) -> None:
        self.task_goals.move_on(carry, len(self.cpu.of))
        if self.can_fail:
            self.deadlines.move_on(carry, len(self.cpu.of))

    def _processor(self, slot: int) -> int:
        return slot if self.environments.machines.boundless else self.environments.machine_of(slot)

    def _advance(self, processor: int) -> None:
        # A clock that is not in use starts again from 0, where floats are finest.
        passed = self.by_processor[processor].rate * (self.tasks.now - self.by_processor[processor].updated)
        self.by_processor[processor].clock = (
            self.by_processor[processor].clock + passed if self.by_processor[processor].load else 0.0
        )
        self.by_processor[processor].updated = self.tasks.now

    def _detach(self, slot: int, processor: int) -> None:
        """Take the environment off its processor, with its own clock up to date, so that its demand can change."""
        if self.by_slot[slot].demand == 0:
            self.by_slot[slot].progress = 0.0
            return
        self.by_slot[slot].progress += (self.by_processor[processor].clock - self.by_slot[slot].mark) * self.by_slot[
            slot
        ].share
        self.by_processor[processor].load -= min(
            self.by_slot[slot].demand, self.environment_cores[self.environments.pool_of(slot)]
        )
        self.environment_goals.remove(processor, self.by_slot[slot].node)

    def _attach(self, slot: int, processor: int) -> None:
        if self.by_slot[slot].demand == 0:
            return
        used = min(self.by_slot[slot].demand, self.environment_cores[self.environments.pool_of(slot)])
        self.by_processor[processor].load += used
        is_limited = used < self.by_slot[slot].demand  # most are not, and dividing is slow
        self.by_slot[slot].share = 1.0 * used / self.by_slot[slot].demand if is_limited else 1.0
        self.by_slot[slot].mark = self.by_processor[processor].clock
        left = max(self.task_goals.goal_of(self.task_goals.root[slot]) - self.by_slot[slot].progress, 0.0)
        if is_limited:
            left /= self.by_slot[slot].share
        goal = self.by_processor[processor].clock + left
        self.by_slot[slot].node = self.environment_goals.push_goal(processor, goal, slot)

    def _plan(self, processor: int) -> None:
        machine = 0 if self.environments.machines.boundless else processor
        load = self.by_processor[processor].load
        if load == 0:
            self.timers.set(NEVER, CORES_DUE | processor)
            return
        self.by_processor[processor].rate = self.speed[machine] * (
            1.0 * self.cores[machine] / load if load > self.cores[machine] else 1.0
        )
        left = max(
            self.environment_goals.goal_of(self.environment_goals.root[processor]) - self.by_processor[processor].clock,
            0.0,
        )
        done = self.tasks.now + self.timers.rounded_up(left / self.by_processor[processor].rate)
        self.timers.set(min(done, self._next_deadline(processor)), CORES_DUE | processor)
