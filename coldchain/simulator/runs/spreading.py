"""Runs split among Dask workers by family, where that gives the same result."""

import copy
import heapq
import warnings
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from functools import partial
from typing import TYPE_CHECKING, NamedTuple, Self

import numpy as np

from coldchain import limits
from coldchain.arrays import NEVER, Flags, Ints
from coldchain.errors import ColdchainWarning, warn
from coldchain.instance.stream import Stream
from coldchain.platform.resolved import ResolvedPlatform
from coldchain.progress import Advance
from coldchain.results.caveats import warn_of_service_limits
from coldchain.results.meter import Gauge, Meter, Reading
from coldchain.results.metrics import Metrics, Row
from coldchain.results.sums import Terms, sum_of
from coldchain.results.workload_meter import WorkloadMeter
from coldchain.simulator.policy import Policy
from coldchain.simulator.runs.run import Simulator, stage_of
from coldchain.simulator.setting import Setting

if TYPE_CHECKING:
    from coldchain.parallel import Workers

_MOST_TIMED = 20_000_000  # tasks whose times are gathered, to find the peak in flight


class SpreadSimulator(Simulator):
    """Each worker goes through the whole stream, and keeps its own jobs."""

    def __init__(self, stream: Stream, setting: Setting, chunk: int) -> None:
        super().__init__(stream, setting, chunk)
        self._stream, self._run_share = stream, partial(run_share, stream, setting, chunk)
        self._workers: Workers | None = None

    @contextmanager
    def on_workers(self, policies: list[Policy], scheduler: str | None, count: int | None) -> Iterator[None]:
        from coldchain.parallel import start_workers  # Dask is slow to import

        obstacles = [_obstacle(self._stream, self.platform, policy) for policy in policies]
        for policy, reason in zip(policies, obstacles, strict=True):
            if reason:
                warn(f"{policy.name} runs in one process, since {reason}.")
        if all(obstacles):
            yield
            return
        with start_workers(scheduler, count, processes=True) as self._workers:
            self._shares = _shares_of(self._stream, self._workers.count)
            if len(self._shares) == 1 < self._workers.count:
                warn("This runs on one worker, since jobs link all its families.")
            yield

    def measured(self, policy: Policy, gauges: Sequence[Gauge] = ()) -> tuple[Row, Meter]:
        if self._workers is None or _obstacle(self._stream, self.platform, policy):
            return super().measured(policy, gauges)
        with stage_of(policy, self._stream) as report:
            return self.joined(
                self._workers.map_long(partial(self._run_share, policy, gauges), self._shares, report), gauges
            )

    def joined(self, shares: "list[Share]", gauges: Sequence[Gauge]) -> tuple[Row, Meter]:
        remains = _Remains(len(self._stream))
        meter, workload_meter = Meter(self.counted_jobs, [*gauges, remains]), WorkloadMeter(self.counted_jobs)
        for share in shares:
            meter.merge(share.meter)
            workload_meter.merge(share.workload_meter)
        meter.totals.add({"held": remains.held_until(meter.measured_until)})
        meter.peak_in_flight = shares[0].meter.peak_in_flight if len(shares) == 1 else remains.peak_in_flight()
        metrics = Metrics(self.counted_jobs, self._stream.header, self.platform, workload_meter)
        row = metrics.row(meter) | shares[0].described
        warn_of_service_limits(self.platform, row)
        return row, meter


class Share(NamedTuple):
    """What the run of some families has given."""

    meter: Meter
    workload_meter: WorkloadMeter
    described: Row


def run_share(
    stream: Stream,
    setting: Setting,
    chunk: int,
    policy: Policy,
    gauges: Sequence[Gauge],
    families: Flags,
    report: Advance,
) -> Share:
    with warnings.catch_warnings(action="ignore", category=ColdchainWarning):  # the caller has given them
        simulator = Simulator(stream, setting, chunk, families)
        meter = simulator.run(policy, [*copy.deepcopy(gauges), _Remains(len(stream))], report)
    return Share(meter, simulator.workload_meter, simulator.describe(policy))


class _Remains:
    """What a share cannot sum up alone: environments that outlast its last task, and when calls were in flight."""

    def __init__(self, tasks: int) -> None:
        self._is_timed = tasks <= _MOST_TIMED
        self._lingering: list[tuple[Ints, Ints, Ints]] = []  # memory, from when, and until when
        self._flights: list[tuple[Ints, Ints]] = []

    def add(self, reading: Reading) -> None:
        if self._is_timed:  # by the window in which each ended
            placed, end = reading.calls["placed"], reading.calls["end"]
            is_new = (placed != NEVER) & (end != NEVER) & (end > reading.since)
            self._flights.append((placed[is_new], end[is_new]))
        if reading.until == NEVER:
            pool, ready, removed = map(reading.of_environments, ("pool", "ready", "removed"))
            stays, last_end = removed > reading.jobs.last_end, reading.jobs.last_end
            since = np.maximum(ready[stays], last_end)
            self._lingering.append((reading.pools.function_memory[pool[stays]], since, removed[stays]))

    def merge(self, other: Self) -> None:
        self._lingering += other._lingering
        self._flights += other._flights

    def held_until(self, time: int) -> Terms:
        memory, since, removed = map(np.concatenate, zip(*self._lingering, strict=True))
        return sum_of(memory * (np.minimum(removed, time) - since).clip(0).astype(np.float64))

    def peak_in_flight(self) -> int | None:
        if not self._is_timed:
            warn(f"peak_in_flight is missing, since over {_MOST_TIMED:,} tasks were spread over workers.")
            return None
        placed, ends = (np.sort(np.concatenate(times)) for times in zip(*self._flights, strict=True))
        return int((np.arange(1, len(placed) + 1) - np.searchsorted(ends, placed, "right")).max(initial=0))


def _obstacle(stream: Stream, platform: ResolvedPlatform, policy: Policy) -> str | None:
    """Why families that share no job would still affect one another, if they would."""
    parts, traits = policy.parts, policy.traits
    has_maximum = platform.maximum.min() < NEVER or platform.has_tokens
    joins_early = stream.census.edges or platform.overhead
    for holds, reason in (
        (platform.machines, "its families share machines"),
        (platform.limit < NEVER, "its families share a limit"),
        (platform.is_closed, "its families share users"),
        (platform.pools.column, "its families share environments"),
        (platform.timetable.changes, "its events go on until the last task of all has ended"),
        (not all(isinstance(part, str) for part in parts.values()), "a rule of your own may look at them all"),
        (traits.sets_lifetimes, "pre-warming goes on until the last task of all has ended"),
        (traits.steers, "its routing, scaling or hedging looks at the whole cluster"),
        (traits.looks_ahead and joins_early, f"{parts['dependencies']} orders all tasks as one queue"),
        (traits.waits and has_maximum, "a task that waits at a maximum is tried at every instant"),
    ):
        if holds:
            return reason
    return None


def _shares_of(stream: Stream, workers: int) -> list[Flags]:
    """Up to that many sets of families, of about equal tasks, such that no job is in two."""
    census = stream.census
    group = np.arange(len(census.memory)) if census.tasks == census.jobs else _groups(stream)
    sizes = np.bincount(group, census.family_sizes)
    loads = [(0.0, worker) for worker in range(min(workers, len(sizes)))]
    worker_of = np.zeros(len(sizes), np.int64)
    for largest in np.argsort(-sizes, kind="stable").tolist():
        load, worker_of[largest] = loads[0]
        heapq.heapreplace(loads, (load + sizes[largest], loads[0][1]))
    return [worker_of[group] == worker for worker in range(len(loads))]


def _groups(stream: Stream) -> Ints:
    """Each family's, where the families of a job are in one."""
    from scipy.sparse import coo_array
    from scipy.sparse.csgraph import connected_components

    group: Ints = np.arange(len(stream.census.memory))
    for window in stream.windows(limits.TASKS):
        columns, count = window.columns, int(group.max()) + 1
        start, rows = columns.job_rows
        own = group[columns.family]
        links = coo_array((np.ones(len(own)), (own, own[rows[start[:-1]]][columns.job])), (count, count))
        group = connected_components(links, directed=False)[1][group]
    return group
