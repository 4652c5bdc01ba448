"""Runs policies on a workload, a window at a time, so that memory follows the work in flight.

An instance is one window.
"""

from collections.abc import Iterator, Sequence
from contextlib import AbstractContextManager
from dataclasses import dataclass
from functools import cached_property, partial
from typing import Any

import numpy as np

from coldchain import limits, progress
from coldchain.arrays import NEVER, Flags
from coldchain.errors import ColdchainError
from coldchain.instance.model import Instance
from coldchain.instance.stream import Workload
from coldchain.instance.windows import Window
from coldchain.platform.resolved import ResolvedPlatform
from coldchain.platform.what_if import with_changed_families
from coldchain.results.blame import BlameGauge
from coldchain.results.breakdown import MOST_BLAMED, Details, Tables
from coldchain.results.caveats import (
    warn_of_long_calls,
    warn_of_service_limits,
    warn_of_unmeasured_load,
    warn_of_workload,
)
from coldchain.results.counted_jobs import CountedJobs
from coldchain.results.meter import Gauge, LastReading, Meter, Reading, WindowReader
from coldchain.results.metrics import Metrics, Row
from coldchain.results.schedule import Schedule
from coldchain.results.schedule_tables import as_schedule
from coldchain.results.workload_meter import WorkloadMeter
from coldchain.simulator.kernel.carry import Carry
from coldchain.simulator.policy import Policy, require_applicable
from coldchain.simulator.runs.assembly import Assembly, default_keep_alive
from coldchain.simulator.schedulers.knowledge_setting import KnowledgeSetting
from coldchain.simulator.setting import Setting
from coldchain.units import ABSTRACT

CHUNK = 1 << 18


@dataclass
class _Start:
    """A run at its first window."""

    window: Window
    arriving: "_Arriving"
    assembly: Assembly
    reader: WindowReader
    workload_meter: WorkloadMeter


class Simulator:
    """It refuses a platform that does not suit the workload. Do not reuse one whose run raised.

    `families` limits it to their jobs, and they must share none with the others.
    """

    def __init__(self, workload: Workload, setting: Setting, chunk: int = CHUNK, families: Flags | None = None) -> None:
        self._given, self.setting, self._chunk, self._families = workload, setting, chunk, families
        self.workload = workload = with_changed_families(workload, setting.platform)
        self.counted_jobs = CountedJobs.of(
            workload.census, setting.warmup, setting.slo, setting.platform.users is not None
        )
        facts = setting.knowledge, setting.seed, workload.time_unit, workload.census
        self._knowledge_setting = KnowledgeSetting.of(*facts, partial(self._windows, None))
        arriving, window = self._first_window()
        self.platform = ResolvedPlatform.of(setting.platform, workload, Instance(window.columns, workload.header))
        warn_of_workload(workload.header, self.platform)
        warn_of_unmeasured_load(workload.census, self.platform)
        start = self._start_at(arriving, window, self.platform)
        self._start: _Start | None = start
        self.workload_meter = start.workload_meter  # whole, once a policy has run
        self._metrics: Metrics | None = None
        self._figures: dict[str, float] = {}

    def row(self, policy: Policy, gauges: Sequence[Gauge] = ()) -> Row:
        """Run the policy, and give its row of results. The gauges measure the same run."""
        return self.measured(policy, gauges)[0]

    def measured(self, policy: Policy, gauges: Sequence[Gauge] = ()) -> tuple[Row, Meter]:
        with stage_of(policy, self.workload) as report:
            meter = self.run(policy, gauges, report)
        self._metrics = self._metrics or Metrics(
            self.counted_jobs, self.workload.header, self.platform, self.workload_meter
        )
        row = self._metrics.row(meter)
        row.update(self.describe(policy))
        warn_of_service_limits(self.platform, row)
        return row, meter

    def detailed(self, policy: Policy, details: Details, more: Sequence[Gauge] = ()) -> tuple[Row, Tables]:
        """The row, with the tables that were asked for."""
        if details.is_empty:
            return self.row(policy, more), {}
        gauges, last = details.gauges(self.counted_jobs.is_closed), LastReading()
        is_at_hand = isinstance(self.workload, Instance) and details.blamed_percentile
        row, meter = self.measured(policy, [*gauges.values(), *more, *([last] if is_at_hand else [])])
        tables = {name: gauge.table() for name, gauge in gauges.items()}
        if details.blamed_percentile:
            blame = BlameGauge(
                self.counted_jobs.census, meter.latency_at(details.blamed_percentile), self.platform.overhead
            )
            if is_at_hand:
                blame.add(last.reading)
            else:  # which jobs are the slowest is known only now, and they are gone
                self.measured(policy, [blame])
            tables["blame"] = blame.table(MOST_BLAMED)
            if self.platform.follows_jobs:
                tables["blame"]["failed"] = row["failed"]
        return row, tables

    def schedule(self, policy: Policy, reading: Reading) -> Schedule:
        """Of the last run, which was that policy's. The workload must be an instance."""
        header = self.workload.header
        metadata: dict[str, Any] = {
            "policy": policy.name,
            "machines": self.platform.machines or None,
            "capacity": self.platform.capacity,
            **self.describe(policy),
            "warmup": self.setting.warmup,
            "time_unit": header.time_unit,
            "memory_unit": header.memory_unit,
            "instance_hash": self._given.hash,
            "platform_name": self.setting.platform.name,
            "platform": self.setting.platform.to_dict(),
        }
        metadata |= {"figures": self._figures} if self._figures else {}
        return as_schedule(reading, metadata | ({"credit": list(header.credit)} if header.credit else {}))

    def describe(self, policy: Policy) -> Row:
        """The columns of a result that say how its run was made."""
        setting, keep_alive = self.setting, self._keep_alive(policy)
        return {"policy": policy.name, "keep_alive": keep_alive, "seed": setting.seed, "knowledge": setting.knowledge}

    def _keep_alive(self, policy: Policy) -> int | None:
        """The one keep-alive time that holds under this policy, if any."""
        if policy.traits.sets_lifetimes or policy.traits.autoscales:
            return None
        default = default_keep_alive(policy, self.workload.header.time_unit)
        return self._platform_keep_alive if default == NEVER else self.platform.sole_keep_alive(default)

    @cached_property
    def _platform_keep_alive(self) -> int | None:
        return self.platform.sole_keep_alive()

    def run(self, policy: Policy, gauges: Sequence[Gauge], report: progress.Advance) -> Meter:
        require_applicable(policy, self.platform.machines > 0, self.workload.header.time_unit)
        start, meter = self._start or self._new_start(), Meter(self.counted_jobs, gauges)
        window, arriving, assembly, reader = start.window, start.arriving, start.assembly, start.reader
        self._start = None if arriving.has_more else start  # one window serves every policy
        workload_meter = start.workload_meter
        del start
        assembly.begin(policy, report, records_placed=bool(gauges))
        while arriving.has_more:
            assembly.engine.admit()
            meter.add(reader, assembly.records(), assembly.now)
            is_unfinished = np.asarray(reader.jobs.outcome) == 0
            in_flight = len(window.rows_of(is_unfinished)[1])
            self._require_room(in_flight, policy)
            # Enough new tasks that moving the old ones, and whatever is done by family, takes little of the time.
            newcomers = arriving.take(max(in_flight, len(self.counted_jobs.census.memory)) // 2)
            carry = Carry(window, is_unfinished, newcomers)
            window, platform = carry.window, self._platform_for(carry.window)
            assembly.move_on(carry, platform)
            reader = WindowReader(window, platform, self.counted_jobs)
            self._count(workload_meter, reader, len(carry.jobs), len(carry.tasks))
        assembly.engine.finish()
        meter.add(reader, assembly.records())
        meter.figures = self._figures = assembly.gathered_figures()
        return meter

    def _first_window(self) -> "tuple[_Arriving, Window]":
        arriving = _Arriving(self._windows(self._families))
        return arriving, Window.joining(arriving.take(1, jobs=self.setting.platform.users or 0))

    def _new_start(self) -> _Start:
        arriving, window = self._first_window()
        return self._start_at(arriving, window, self._platform_for(window))

    def _platform_for(self, window: Window) -> ResolvedPlatform:
        return self.platform.for_tasks_of(Instance(window.columns, self.workload.header))

    def _start_at(self, arriving: "_Arriving", window: Window, platform: ResolvedPlatform) -> _Start:
        census, seed, families = self.counted_jobs.census, self.setting.seed, self._families
        assembly = Assembly(window, platform, census, seed, self._knowledge_setting, families, arriving.has_more)
        reader = WindowReader(window, platform, self.counted_jobs, is_whole=families is None and not arriving.has_more)
        workload_meter = WorkloadMeter(self.counted_jobs)
        self._count(workload_meter, reader)
        return _Start(window, arriving, assembly, reader, workload_meter)

    def _count(
        self, workload_meter: WorkloadMeter, reader: WindowReader, first_job: int = 0, first_task: int = 0
    ) -> None:
        workload_meter.add(reader, first_job, first_task)
        if self.workload.time_unit != ABSTRACT:
            warn_of_long_calls(self.platform, reader.columns)

    def _windows(self, families: Flags | None) -> Iterator[Window]:
        if isinstance(self.workload, Instance):
            yield Window.whole(self.workload.columns)
            return
        for window in self.workload.windows(self._chunk):
            if families is None:
                yield window
                continue
            start, rows = window.columns.job_rows
            is_own = families[window.columns.family[rows[start[:-1]]]]
            if is_own.any():
                yield window.only(*window.rows_of(is_own))

    def _require_room(self, in_flight: int, policy: Policy) -> None:
        if in_flight > limits.TASKS_IN_FLIGHT and len(self.workload) > limits.TASKS:
            raise ColdchainError(
                f"Under {policy.name} the backlog has passed {limits.TASKS_IN_FLIGHT:,} tasks, so the platform "
                "is far too small. Add machines, keep fewer --families, or use a --platform with no machines."
            )


def stage_of(policy: Policy, workload: Workload) -> AbstractContextManager[progress.Advance]:
    return progress.stage_of_tasks(f"Simulating {policy.name}", workload.census.tasks)


class _Arriving:
    """The windows that a run has yet to take."""

    def __init__(self, windows: Iterator[Window]) -> None:
        self._windows = windows
        self._next = next(windows, None)

    @property
    def has_more(self) -> bool:
        return self._next is not None

    def take(self, tasks: int, jobs: int = 0) -> list[Window]:
        """At least one, with that many tasks and jobs if there are. Jobs that arrive together stay together."""
        taken: list[Window] = []
        while self._next is not None:
            if taken and max(tasks, jobs) <= 0 and self._next.columns.arrival[0] > taken[-1].columns.arrival[-1]:
                break
            taken.append(self._next)
            tasks, jobs = tasks - len(self._next.columns.job), jobs - len(self._next.columns.arrival)
            self._next = next(self._windows, None)
        limits.require_within("Tasks that arrive at once", sum(len(w.columns.job) for w in taken), limits.TASKS)
        return taken
