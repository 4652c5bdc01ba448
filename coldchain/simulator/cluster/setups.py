"""How long setups take: drawn around their pool's time, and slowed by others on their machine. Compiled."""

import math
from statistics import NormalDist

import numpy as np

from coldchain import limits
from coldchain.arrays import LOW_HALF, NEVER, blank, view
from coldchain.platform.resolved import WORK_TOLERANCE
from coldchain.simulator.cluster.environments import Environments
from coldchain.simulator.cluster.machines import MemoryIndex
from coldchain.simulator.kernel.draws import Draws
from coldchain.simulator.kernel.events import SETUPS_DUE
from coldchain.simulator.kernel.heaps import Forest
from coldchain.simulator.kernel.rows import blank_rows
from coldchain.simulator.kernel.tasks import Tasks
from coldchain.simulator.kernel.timers import Timers

_NORMAL = NormalDist()


class LaneFields:
    under_way: int
    updated: int
    clock: float  # the time that each setup there has done, since the machine last had none
    lanes: float  # or 0 for no limit


class Setups:
    def __init__(self, tasks: Tasks, timers: Timers, environments: Environments) -> None:
        self.tasks, self.timers, self.environments = tasks, timers, environments
        platform, machines = tasks.platform, self.environments.machines.count
        self.spreads, self.has_lanes = platform.setup_spread.any(), platform.has_lanes
        self.spread: memoryview[float] = view(platform.setup_spread, np.float64)
        self.draws: Draws = Draws("setup", environments.seed, platform.pools.name_list if self.spreads else [])
        self.size = 0
        if self.has_lanes:
            self.by_machine = blank_rows(LaneFields, machines)
            for machine, lanes in enumerate(platform.machine_setup_lanes.tolist()):
                self.by_machine[machine].lanes = lanes if math.isfinite(lanes) else 0
            self.goals: Forest = Forest(machines, environments.slots)
            self.node: memoryview = blank(environments.slots, np.int32)
            self.paces: MemoryIndex = MemoryIndex(machines)  # of one more setup, in millionths
            self.timers.allow(SETUPS_DUE, machines)

    def reset(self) -> None:
        self.draws.reset()
        self.indexes_paces = False

    def index_paces(self) -> None:
        """For a rule that looks for the quickest machine."""
        self.indexes_paces = True
        for machine in range(len(self.by_machine)):
            self._plan(machine)

    def drawn(self, pool: int) -> int:
        setup = self.environments.setup_of(pool)
        if self.spread[pool] > 0:
            factor = math.exp(self.spread[pool] * _NORMAL.inv_cdf(self.draws.uniform(pool)))
            setup = min(round(setup * factor), limits.TIME)
        return setup

    def are_shared_on(self, machine: int) -> bool:
        return self.has_lanes and self.by_machine[machine].lanes > 0

    def pace(self, machine: int, more: int) -> float:
        """Of each setup there, with that many more."""
        if not self.are_shared_on(machine):
            return 1.0
        return min(self.by_machine[machine].lanes / max(self.by_machine[machine].under_way + more, 1), 1.0)

    def add(self, slot: int, machine: int, setup: int) -> None:
        self._change(machine, 1)
        self.node[slot] = self.goals.push_goal(machine, self.by_machine[machine].clock + (setup - WORK_TOLERANCE), slot)
        self._plan(machine)

    def remove(self, slot: int, machine: int) -> None:
        self._change(machine, -1)
        self.goals.remove(machine, self.node[slot])
        self._plan(machine)

    def take_done(self, machine: int) -> int:
        """Remove a setup that is done by now, and return its slot. Ask until this gives -1."""
        root = self.goals.root[machine]
        self._change(machine, 0)
        if root < 0 or self.goals.goal_of(root) > self.by_machine[machine].clock:
            self._plan(machine)
            return -1
        self._change(machine, -1)
        self.goals.remove(machine, root)
        return self.goals.nodes[root].tie & LOW_HALF

    def _change(self, machine: int, setups: int) -> None:
        """Their number, once the clock is up to date."""
        passed = self.pace(machine, 0) * (self.tasks.now - self.by_machine[machine].updated)
        is_running = self.by_machine[machine].under_way > 0
        self.by_machine[machine].clock = self.by_machine[machine].clock + passed if is_running else 0.0
        self.by_machine[machine].updated = self.tasks.now
        self.by_machine[machine].under_way += setups
        self.size += setups

    def _plan(self, machine: int) -> None:
        time = NEVER
        if self.by_machine[machine].under_way:
            left = max(self.goals.goal_of(self.goals.root[machine]) - self.by_machine[machine].clock, 0.0)
            time = self.tasks.now + self.timers.rounded_up(left / self.pace(machine, 0))
        self.timers.set(time, SETUPS_DUE | machine)
        if self.indexes_paces:
            self.paces.add(machine, self.timers.rounded_up(1e6 * self.pace(machine, 1)) - self.paces.of(machine))
