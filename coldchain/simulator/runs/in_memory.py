"""Runs policies on one instance that is wholly in memory."""

from functools import cached_property

import numpy as np

from coldchain import progress
from coldchain.arrays import Flags, Ints
from coldchain.instance.model import Instance
from coldchain.instance.windows import Window
from coldchain.results.demand import Demand
from coldchain.results.metrics import Metrics, Row
from coldchain.results.outcome import Outcome
from coldchain.results.records import Records
from coldchain.results.schedule import Schedule, as_schedule
from coldchain.results.scope import Scope
from coldchain.results.window_meter import WindowMeter
from coldchain.simulator.policy import Policy, require_applicable
from coldchain.simulator.runs.assembly import Assembly
from coldchain.simulator.schedulers.foresight import Foresight
from coldchain.simulator.setting import Setting


class Simulator:
    """Do not reuse one whose run raised."""

    def __init__(self, instance: Instance, setting: Setting) -> None:
        self.instance, self.setting = instance, setting
        self._window = Window.whole(instance.columns)
        self._scope = Scope.of(instance.census, setting.warmup, setting.slo)
        foresight = Foresight.of(setting.knowledge, setting.seed, instance.time_unit, instance.census, [self._window])
        self._assembly = Assembly(self._window, instance.census, instance.header, setting, foresight)
        self.platform = self._assembly.platform
        self._has_machines = self.platform.machines > 0

    def run(self, policy: Policy) -> Records:
        """The records are views of the engine's memory, and hold until the next run."""
        require_applicable(policy, self._has_machines, self.instance.header.time_unit)
        with progress.stage_of_tasks(f"Simulating {policy.name}", self.instance.census.tasks) as report:
            self._assembly.begin(policy, report)
            self._assembly.engine.finish()
        return self._assembly.records()

    def row(self, policy: Policy, records: Records) -> Row:
        """The run's row of results."""
        row = self._metrics.row(Outcome.of_whole(self._scope, self._meter, records))
        row.update(self._assembly.describe(policy))
        return row

    def latencies(self) -> Ints:
        """By job, in the run whose row was last taken."""
        return np.asarray(self._meter.paths.latency)

    def counted_latencies(self) -> Ints:
        """Those of them after the warm-up."""
        return np.asarray(self.latencies()[self.is_counted])

    def critical_tasks(self) -> Flags:
        """By task, in that run: whether it was on its job's critical path."""
        return np.asarray(self._meter.paths.on_path, bool)

    @cached_property
    def is_counted(self) -> Flags:
        return np.asarray(self._meter.arrival_ranks >= self._scope.skipped)

    def schedule(self, policy: Policy, records: Records) -> Schedule:
        instance, setting = self.instance, self.setting
        metadata = {
            "policy": policy.name,
            "machines": self.platform.machines or None,
            "capacity": self.platform.capacity,
            **self._assembly.describe(policy),
            "warmup": setting.warmup,
            "time_unit": instance.time_unit,
            "memory_unit": instance.memory_unit,
            "instance_hash": instance.hash,
            "platform_name": setting.platform.name,
            "platform": setting.platform.to_dict(),
            **({"credit": list(instance.header.credit)} if instance.header.credit else {}),
        }
        return as_schedule(self._meter, records, self._scope.skipped, metadata)

    @cached_property
    def _meter(self) -> WindowMeter:
        return WindowMeter(self._window, self.platform, self._scope)

    @cached_property
    def _metrics(self) -> Metrics:
        demand = Demand(self._scope)
        demand.add(self._meter)
        return Metrics(self._scope, self.instance.header, self.platform, demand)
