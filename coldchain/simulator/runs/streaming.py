"""Runs a policy on a stream, a window at a time, so that memory follows the work in flight."""

from collections.abc import Iterator
from contextlib import AbstractContextManager
from dataclasses import dataclass

import numpy as np

from coldchain import limits, progress
from coldchain.arrays import Flags, Ints
from coldchain.errors import ColdchainError
from coldchain.instance.model import Instance
from coldchain.instance.stream import Stream
from coldchain.instance.windows import Window
from coldchain.platform.resolved import ResolvedPlatform
from coldchain.results.caveats import warn_of_workload
from coldchain.results.demand import Demand
from coldchain.results.metrics import Metrics, Row
from coldchain.results.outcome import OutcomeAccumulator
from coldchain.results.records import Records
from coldchain.results.scope import Scope
from coldchain.results.sums import sum_of
from coldchain.results.window_meter import WindowMeter
from coldchain.simulator.kernel.carry import Carry
from coldchain.simulator.policy import Policy
from coldchain.simulator.runs.assembly import Assembly
from coldchain.simulator.schedulers.foresight import Foresight
from coldchain.simulator.setting import Setting


@dataclass(frozen=True)
class Lingering:
    """The environments that outlast a share's last task. They hold their memory until the last of all shares."""

    memory: Ints
    since: Ints
    removed: Ints

    @classmethod
    def of(cls, records: Records, memory: Ints, last_end: int) -> "Lingering":
        family, ready, removed = (
            np.asarray(column)[: records.environments] for column in (records.family, records.ready, records.removed)
        )
        stays = removed > last_end
        return cls(memory[family[stays]], np.maximum(ready[stays], last_end), removed[stays])

    def held_until(self, time: int) -> tuple[float, float]:
        return sum_of(self.memory * (np.minimum(self.removed, time) - self.since).clip(0).astype(np.float64))


@dataclass(frozen=True)
class PartialRun:
    """What the run of some families, or of all, has given."""

    gathered: OutcomeAccumulator
    demand: Demand
    lingering: Lingering
    platform: ResolvedPlatform
    described: Row


@dataclass(frozen=True)
class StreamedRun:
    stream: Stream
    setting: Setting
    policy: Policy
    chunk: int

    def stage(self) -> AbstractContextManager[progress.Advance]:
        return progress.stage_of_tasks(f"Simulating {self.policy.name}", len(self.stream))

    def check_platform(self) -> None:
        """Raise or warn here of what a worker would find."""
        first = Instance(next(self._windows(None)).columns, self.stream.header)
        warn_of_workload(first.header, ResolvedPlatform.of(self.setting.platform, first))

    def row_here(self) -> Row:
        with self.stage() as report:
            return self.row([self.run(None, report)])

    def run(self, families: Flags | None, report: progress.Advance) -> PartialRun:
        """`families` must share no job with the others. None stands for all."""
        census = self.stream.census
        scope = Scope.of(census, self.setting.warmup, self.setting.slo)
        gathered, demand, arriving = OutcomeAccumulator(scope), Demand(scope), _Arriving(self._windows(families))
        window = Window.joining(arriving.take(1))
        header, setting = self.stream.header, self.setting
        foresight = Foresight.of(setting.knowledge, setting.seed, header.time_unit, census, self._windows(None))
        assembly = Assembly(window, census, header, setting, foresight, families)
        assembly.begin(self.policy, report)
        meter = WindowMeter(window, assembly.platform, scope)
        demand.add(meter)
        while arriving.has_more:
            assembly.engine.admit()
            gathered.add(meter, assembly.records(), assembly.now)
            is_unfinished = np.asarray(meter.paths.latency) == 0
            in_flight = len(window.rows_of(is_unfinished)[1])
            self._require_room(in_flight)
            # Enough new tasks that moving the old ones, and whatever is done by family, takes little of the time.
            carry = Carry(window, is_unfinished, arriving.take(max(in_flight, len(census.memory)) // 2))
            assembly.carry_over(carry)
            window = carry.window
            meter = WindowMeter(window, assembly.platform, scope)
            demand.add(meter, len(carry.jobs), len(carry.tasks))
        assembly.engine.finish()
        gathered.add(meter, records := assembly.records())
        lingering = Lingering.of(records, window.columns.function_memory, gathered.measured_until)
        return PartialRun(gathered, demand, lingering, assembly.platform, assembly.describe(self.policy))

    def row(self, shares: list[PartialRun]) -> Row:
        first, *others = shares
        for other in others:
            first.gathered.merge(other.gathered)
            first.demand.merge(other.demand)
        for share in shares:
            first.gathered.totals.add({"held": share.lingering.held_until(first.gathered.measured_until)})
        scope = Scope.of(self.stream.census, self.setting.warmup, self.setting.slo)
        return (
            Metrics(scope, self.stream.header, first.platform, first.demand).row(first.gathered.outcome())
            | first.described
        )

    def _windows(self, families: Flags | None) -> Iterator[Window]:
        for window in self.stream.windows(self.chunk):
            if families is None:
                yield window
                continue
            start, rows = window.columns.job_rows
            is_own = families[window.columns.family[rows[start[:-1]]]]
            if is_own.any():
                yield window.only(*window.rows_of(is_own))

    def _require_room(self, in_flight: int) -> None:
        if in_flight > limits.TASKS_IN_FLIGHT and len(self.stream) > limits.TASKS:
            raise ColdchainError(
                f"Under {self.policy.name} the backlog has passed {limits.TASKS_IN_FLIGHT:,} tasks, so the platform "
                "is far too small. Add machines, keep fewer --families, or use a --platform with no machines."
            )


class _Arriving:
    """The windows that a run has yet to take."""

    def __init__(self, windows: Iterator[Window]) -> None:
        self._windows = windows
        self._next = next(windows, None)

    @property
    def has_more(self) -> bool:
        return self._next is not None

    def take(self, tasks: int) -> list[Window]:
        """At least one, with that many tasks if there are. Jobs that arrive together stay together."""
        taken: list[Window] = []
        while self._next is not None:
            if taken and tasks <= 0 and self._next.columns.arrival[0] > taken[-1].columns.arrival[-1]:
                break
            taken.append(self._next)
            tasks -= len(self._next.columns.job)
            self._next = next(self._windows, None)
        limits.require_within("Tasks that arrive at once", sum(len(w.columns.job) for w in taken), limits.TASKS)
        return taken
