"""CPU sharing. Compiled.

All tasks of an environment do work at one rate, and all environments of a machine get one fraction of what they ask.
So a virtual clock per machine counts the work that an unlimited environment there would have done, and one per
environment counts the work of each of its tasks. A task is done when its environment's clock reaches a goal that
never moves, which makes every event O(log n).
"""

import numpy as np

from coldchain.arrays import LOW_HALF, NEVER, view
from coldchain.platform.resolved import WORK_TOLERANCE
from coldchain.simulator.cluster.environments import Environments
from coldchain.simulator.kernel.carry import Carry
from coldchain.simulator.kernel.columns import Column
from coldchain.simulator.kernel.events import CORES_DUE
from coldchain.simulator.kernel.heaps import Forest
from coldchain.simulator.kernel.rows import Int32, blank_rows
from coldchain.simulator.kernel.sentinels import UNUSED
from coldchain.simulator.kernel.tasks import Tasks
from coldchain.simulator.kernel.timers import Timers

_FRACTIONS, _FRACTION = 2.0**30, 2.0**-30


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


def _push(goals: Forest, owner: int, goal: float, subject: int) -> int:
    """Heaps order whole numbers, so a goal's fraction goes into the tie, above its task or slot."""
    whole = int(goal)
    fraction = int((goal - whole) * _FRACTIONS)
    return goals.push(owner, whole, fraction << 32 | subject)


def _goal(goals: Forest, node: int) -> float:
    return goals.nodes[node].key + (goals.nodes[node].tie >> 32) * _FRACTION


def _rounded_up(time: float) -> int:
    whole = int(time)
    return whole + (time > whole)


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
        self.speed: memoryview[float] = view(np.ones(1) if boundless else platform.machine_speed, np.float64)
        self.timers.allow(CORES_DUE, processors)
        self.task_goals: Forest = Forest(slots, len(self.cpu.of))  # on their environment's clock
        self.environment_goals: Forest = Forest(processors, slots)  # each one's first, on its processor's clock
        self.by_processor = blank_rows(ProcessorFields, processors)
        self.by_slot = blank_rows(SharingFields, slots)
        tasks.take_along(self)

    def is_shared(self, task: int) -> bool:
        """Whether an assigned task can be short of cores."""
        cores = self.cores[self.environments.by_slot[self.tasks.row[task].slot].machine]
        return self.cpu.of[task] > 0 and min(cores, self.environment_cores[self.tasks.row[task].pool]) != NEVER

    def time_alone(self, task: int, slot: int, work: int) -> int:
        """How long that much of the task's work takes there, with all the cores that it wants."""
        speed = self.speed[self.environments.by_slot[slot].machine]
        return work if speed == 1 or self.cpu.of[task] == 0 else _rounded_up((work - WORK_TOLERANCE) / speed)

    def add(self, task: int) -> None:
        """The task begins to run. All that were done by now have been taken."""
        slot = self.tasks.row[task].slot
        processor = self._processor(slot)
        self._advance(processor)
        self._detach(slot, processor)
        _push(
            self.task_goals, slot, self.by_slot[slot].progress + (self.tasks.row[task].duration - WORK_TOLERANCE), task
        )
        self.by_slot[slot].demand += self.cpu.of[task]
        self._attach(slot, processor)
        self._plan(processor)

    def take_done(self, processor: int) -> int:
        """Remove a task whose work is done by now, and return it. Ask until this gives -1."""
        goals, root = self.environment_goals, self.environment_goals.root[processor]
        self._advance(processor)
        if root < 0 or _goal(goals, root) > self.by_processor[processor].clock:
            self._plan(processor)
            return -1
        slot = goals.nodes[root].tie & LOW_HALF
        self._detach(slot, processor)
        task = self.task_goals.nodes[self.task_goals.root[slot]].tie & LOW_HALF
        self.task_goals.remove(slot, self.task_goals.root[slot])
        self.by_slot[slot].demand -= self.cpu.of[task]
        self._attach(slot, processor)
        return task

    def move_on(self, carry: Carry) -> None:
        goals = self.task_goals
        new_row: memoryview = view(carry.new_row, np.int32)
        goals.reserve(len(self.cpu.of))
        for node in range(goals.used):
            if goals.nodes[node].child != UNUSED:
                goals.nodes[node].tie = goals.nodes[node].tie & ~LOW_HALF | new_row[goals.nodes[node].tie & LOW_HALF]

    def _processor(self, slot: int) -> int:
        return slot if self.environments.machines.boundless else self.environments.by_slot[slot].machine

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
            self.by_slot[slot].demand, self.environment_cores[self.environments.by_slot[slot].pool]
        )
        self.environment_goals.remove(processor, self.by_slot[slot].node)

    def _attach(self, slot: int, processor: int) -> None:
        if self.by_slot[slot].demand == 0:
            return
        used = min(self.by_slot[slot].demand, self.environment_cores[self.environments.by_slot[slot].pool])
        self.by_processor[processor].load += used
        is_limited = used < self.by_slot[slot].demand  # most are not, and dividing is slow
        self.by_slot[slot].share = 1.0 * used / self.by_slot[slot].demand if is_limited else 1.0
        self.by_slot[slot].mark = self.by_processor[processor].clock
        left = max(_goal(self.task_goals, self.task_goals.root[slot]) - self.by_slot[slot].progress, 0.0)
        if is_limited:
            left /= self.by_slot[slot].share
        goal = self.by_processor[processor].clock + left
        self.by_slot[slot].node = _push(self.environment_goals, processor, goal, slot)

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
            _goal(self.environment_goals, self.environment_goals.root[processor]) - self.by_processor[processor].clock,
            0.0,
        )
        self.timers.set(self.tasks.now + _rounded_up(left / self.by_processor[processor].rate), CORES_DUE | processor)
