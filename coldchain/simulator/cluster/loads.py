"""The tasks that have been assigned and have not ended, counted by machine and by pool. Compiled."""

import numpy as np

from coldchain.arrays import NEVER, blank
from coldchain.platform.keys import CORE
from coldchain.simulator.cluster.environments import Environments
from coldchain.simulator.cluster.processors import Processors


class Loads:
    """Counting takes time, so it is done only once a rule sets `is_counted`, before a run."""

    def __init__(self, environments: Environments, processors: Processors) -> None:
        self.environments, self.processors = environments, processors
        self.is_counted = False
        self.by_pool: memoryview = blank(self.environments.tasks.pools, np.int64)
        # By machine
        self.tasks: memoryview = blank(self.environments.machines.count, np.int64)
        self.cpu: memoryview = blank(self.environments.machines.count, np.int64)  # in billionths of a core

    def count(self, task: int, sign: int) -> None:
        slot = self.environments.tasks.row[task].slot
        machine = self.environments.machine_of(slot)
        self.by_pool[self.environments.pool_of(slot)] += sign
        self.tasks[machine] += sign
        self.cpu[machine] += sign * self.cpu_of(task)

    def cpu_of(self, task: int) -> int:
        """On a platform that reads no `cpu`, each task counts as a core."""
        return self.processors.cpu.of[task] if self.processors.models_cpu else CORE

    def core_load(self, machine: int, more: int) -> float:
        """The share of its cores that its tasks would keep busy, with `more` billionths. 0 if it has no limit."""
        cores = self.processors.cores[machine]
        return 0.0 if cores == NEVER else 1.0 * (self.cpu[machine] + more) / cores
