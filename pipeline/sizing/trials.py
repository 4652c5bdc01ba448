"""Tries a choice of settings on several workloads, and says what each family had to do with the outcome."""

import warnings
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from coldchain.arrays import Flags, Floats, Ints
from coldchain.instance.model import Instance
from coldchain.platform.model import Platform
from coldchain.results.metrics import Row
from coldchain.results.records import Records
from coldchain.simulator.policy import Policy
from coldchain.simulator.runs.in_memory import Simulator
from coldchain.simulator.setting import Setting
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

    def __init__(self, instances: Sequence[Instance], setting: Setting, policy: Policy, target: Target) -> None:
        self.instances, self.setting, self.policy, self.target = instances, setting, policy, target
        memory = pd.concat(pd.Series(one.columns.memory, one.columns.family_list) for one in instances)
        self.memory = memory.groupby(level=0, sort=False).max()
        self._numbers = [self.memory.index.get_indexer(pd.Index(one.columns.family_list)) for one in instances]

    def run(self, platform: Platform) -> TrialResult:
        rows, slow_jobs, allowed, blame, waited, memory = [], [], [], [], [], []
        for trial, (instance, numbers) in enumerate(zip(self.instances, self._numbers, strict=True)):
            seed = (self.setting.seed + trial) % 2**63
            with warnings.catch_warnings(action="ignore"):  # a family with settings of its own may be absent here
                simulator = Simulator(instance, replace(self.setting, platform=platform, seed=seed))
            records = simulator.run(self.policy)
            rows.append(simulator.row(self.policy, records))
            slow_jobs.append(self.target.slow_jobs(simulator.counted_latencies()))
            allowed.append(self.target.allowed(rows[-1]["jobs"]))
            owner = numbers[instance.columns.family]
            shares, flags = zip(*(self._blame(simulator, records, owner, t) for t in self.target.times), strict=True)
            blame.append(shares)
            waited.append(np.any(flags, axis=0))
            memory.append(self._memory_times(instance, records, numbers))
        by_family = np.moveaxis(np.array(blame), -1, 0)
        return TrialResult(
            rows, np.array(slow_jobs), np.array(allowed), by_family, np.any(waited, axis=0), *np.mean(memory, axis=0)
        )

    def _blame(self, simulator: Simulator, records: Records, owner: Ints, time: int) -> tuple[Floats, Flags]:
        """For the jobs that took longer than that. `owner` is each task's family."""
        job, families = simulator.instance.columns.job, len(self.memory)
        is_slow = simulator.is_counted & (simulator.latencies() > time)
        tasks = np.flatnonzero(simulator.critical_tasks() & is_slow[job])
        release, start, environment = (
            np.asarray(t)[tasks] for t in (records.release, records.start, records.environment)
        )
        waits = start - release + 1e-6  # a job that never waited is shared evenly
        shares = np.bincount(owner[tasks], waits / np.bincount(job[tasks], waits)[job[tasks]], families)
        is_cold = np.asarray(records.ready)[environment] > release
        return np.asarray(shares, float), np.bincount(owner[tasks][is_cold], minlength=families) > 0

    def _memory_times(self, instance: Instance, records: Records, numbers: Ints) -> list[Any]:
        columns, families = instance.columns, len(self.memory)
        logs = records.family, records.created, records.ready, records.removed
        family, created, ready, removed = (np.asarray(log)[: records.environments] for log in logs)
        lives = (np.minimum(removed, np.max(records.end)) - ready).clip(0).astype(float)
        work = columns.duration.astype(float) * columns.memory[columns.family]
        is_permanent = np.asarray(records.permanent)[np.asarray(records.environment)] != 0
        return [
            np.bincount(numbers[family], lives * columns.memory[family], families),
            *(np.bincount(numbers[columns.family], work * where, families) for where in (is_permanent, ~is_permanent)),
            np.bincount(numbers[family], (ready - created).astype(float) * columns.memory[family], families),
        ]
