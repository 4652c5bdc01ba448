"""Tries a choice of settings on several workloads, and says what each family had to do with the outcome."""

import warnings
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np
import pandas as pd

from coldchain.arrays import Flags, Floats, Ints
from coldchain.instance.stream import Workload
from coldchain.platform.model import Platform
from coldchain.platform.pools import Pools
from coldchain.platform.what_if import with_changed_families
from coldchain.results.metrics import Row
from coldchain.simulator.policy import Policy
from coldchain.simulator.runs.run import Simulator
from coldchain.simulator.setting import Setting
from pipeline.sizing.family_use import FamilyUse
from pipeline.sizing.target import Target


class Warmth(NamedTuple):
    """How warm a family is kept. A keep-alive of None leaves the platform's own."""

    keep_alive: str | None
    minimum: int = 0


@dataclass(frozen=True)
class Choice:
    machines: int | None
    keep_alive: str | None  # of the families that have no warmth of their own; they have no minimum
    families: tuple[tuple[str, Warmth], ...] = ()

    def applied_to(self, base: Platform) -> Platform:
        keys = base.replacing(self.machines, keep_alive=self.keep_alive).to_dict()
        for table in (keys.get("environments", {}), *keys.get("families", {}).values()):
            table.pop("minimum", None)
        for name, settings in self.by_family().items():
            keys.setdefault("families", {}).setdefault(name, {}).update(settings)
        return replace(base, keys=keys)

    def by_family(self) -> dict[str, dict[str, str | int]]:
        """As keys of a platform, for those that differ from the rest."""
        found: dict[str, dict[str, str | int]] = {}
        for name, (keep_alive, minimum) in self.families:
            if keep_alive is not None and keep_alive != self.keep_alive:
                found.setdefault(name, {})["keep_alive"] = keep_alive
            if minimum:
                found.setdefault(name, {})["minimum"] = minimum
        return found


@dataclass(frozen=True)
class TrialResult:
    rows: list[Row]  # by workload
    slow_jobs: Ints  # by workload and time of the target: the jobs that took longer
    allowed: Ints
    # By family
    blame: Floats  # and then as `slow_jobs`: its share of those jobs, by its waits on their critical paths
    waited_for_setup: Flags  # whether any of those waits was for one
    # Memory × time, on average: of its environments, and of its tasks on permanent ones and on others, of its setups
    memory_time: Floats
    permanent_work: Floats
    other_work: Floats
    setup_time: Floats

    @property
    def meets(self) -> Flags:
        """By workload."""
        is_steady = np.array([not row.get("saturated") for row in self.rows])
        return np.asarray((self.slow_jobs <= self.allowed).all(axis=1) & is_steady)

    def mean(self, column: str) -> float:
        return float(np.mean(np.array([row.get(column) for row in self.rows], float)))


class Trials:
    """The workloads get the setting's seed and those after it."""

    def __init__(self, workloads: Sequence[Workload], setting: Setting, policy: Policy, target: Target) -> None:
        self.workloads, self.setting, self.policy, self.target = workloads, setting, policy, target
        with warnings.catch_warnings(action="ignore"):
            pools = [Pools.of(setting.platform, with_changed_families(one, setting.platform)) for one in workloads]
        by_name = [pd.Series(own.memory, own.name_list) for own in pools]
        self.memory = pd.concat(by_name).groupby(level=0, sort=False).max()
        self.numbers = [self.memory.index.get_indexer(own.index) for own in by_name]  # of each workload's families

    def run(self, platform: Platform) -> TrialResult:
        rows, slow_jobs, families, times = [], [], len(self.memory), self.target.times
        blame = np.zeros((families, len(self.workloads), len(times)))
        waited, memory_times = np.zeros(families, bool), np.zeros((4, families))
        for trial, (workload, numbers) in enumerate(zip(self.workloads, self.numbers, strict=True)):
            seed, use = (self.setting.seed + trial) % 2**63, FamilyUse(len(numbers), times)
            with warnings.catch_warnings(action="ignore"):  # a family with settings of its own may be absent here
                simulator = Simulator(workload, replace(self.setting, platform=platform, seed=seed))
            rows.append(simulator.row(self.policy, [use]))
            slow_jobs.append(use.slow_jobs)
            blame[numbers, trial] = use.blame.T
            waited[numbers] |= use.waited_for_setup
            memory_times[:, numbers] += use.memory_times
        allowed = np.array([self.target.allowed(row["jobs"]) for row in rows])
        return TrialResult(rows, np.array(slow_jobs), allowed, blame, waited, *memory_times / len(rows))
