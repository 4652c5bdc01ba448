"""What the simulator predicts for an observed workload."""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from coldchain.arrays import NEVER, Flags, Floats, Ints
from coldchain.errors import ColdchainError
from coldchain.instance.model import Instance
from coldchain.instance.stream import Workload
from coldchain.platform.model import Platform
from coldchain.platform.warm_start import with_warm_start
from coldchain.profile.observations import Observations
from coldchain.results.breakdown import Details, Tables
from coldchain.results.caveats import caveats
from coldchain.results.meter import Reading
from coldchain.results.metrics import Row, to_table
from coldchain.results.summary import latency_figures
from coldchain.simulator.policy import DEFAULT_POLICY, Part, Policy, as_policies, policies_for
from coldchain.simulator.runs.run import Simulator
from coldchain.simulator.setting import Setting
from coldchain.units import SECOND
from pipeline.validation.replays import repeated

# A platform that draws is run this often, within this many tasks, so that one lucky run is not the prediction.
_SEEDS, _SEEDS_WITH_USERS, _TASKS = 20, 32, 2_000_000


@dataclass(frozen=True)
class Prediction:
    rows: list[Row]  # one for each seed
    figures: dict[str, float | None]  # as the log would give them: the mean over the seeds
    latencies: Ints  # of all the runs together
    cold_starts: Floats  # their times from the first arrival, in all the runs together
    notes: list[str]
    tables: Tables


def own_policy(platform: Platform, policy: Policy | Part | None = None) -> Policy:
    if policy is None and "policy" not in platform.keys:
        return as_policies("fifo")[0]
    return policies_for(platform, policy or DEFAULT_POLICY)[0]


def predict_log(instance: Instance, platform: Platform, log: Observations, runs: int) -> Prediction:
    """Of a log's own replay, which begins as the log did."""
    policy = own_policy(platform)
    return predict(instance, with_warm_start(platform, instance, log, policy.is_autoscaled)[0], policy, 0, log, runs)


def predict(
    workload: Workload,
    platform: Platform,
    policy: Policy,
    seed: int,
    log: Observations,
    runs: int | None = None,
    details: Details | None = None,
) -> Prediction:
    """The `details` are of the first run. With users, only the jobs that end within the log's span count."""
    if workload.time_unit != "us":
        raise ColdchainError("This instance is in abstract units, so it cannot be compared with what was observed.")
    runs = runs or (_SEEDS_WITH_USERS if platform.users else _SEEDS)
    until = workload.census.first_arrival + round(log.span) if platform.users else NEVER
    rows: list[Row] = []
    gauges: list[_Seen] = []
    tables: Tables = {}
    while len(rows) < max(min(runs, _TASKS // len(workload)), 1):
        simulator = Simulator(workload, Setting.checked(platform, seed + len(rows), "exact", 0))
        seen = _Seen(log, until)
        row, own_tables = simulator.detailed(policy, details if details and not rows else Details(), [seen])
        if platform.users and seen.last_arrival < until and isinstance(workload, Instance):
            workload = repeated(workload, 2)
            continue
        rows.append(row)
        gauges.append(seen)
        tables = tables or own_tables
        if not (simulator.platform.draws or "scheduler" in policy.parts):
            break
    notes = [str(note) for note in caveats(to_table(rows)) if note.kind in ("too few jobs", "saturated")]
    cold_starts = np.concatenate([times for seen in gauges for times in seen.cold_starts]).astype(np.float64)
    latencies = np.concatenate([part for seen in gauges for part in seen.latencies])
    figures = _mean_of([seen.figures() for seen in gauges])
    if len(latencies) and not platform.users:  # with users, a quick run has more jobs, and must not count for more
        figures["mean"] = float(latencies.mean())
    return Prediction(rows, figures, latencies, cold_starts - workload.census.first_arrival, notes, tables)


def _mean_of(runs: list[dict[str, Any]]) -> dict[str, float | None]:
    known = {name: [run[name] for run in runs if run[name] is not None] for name in runs[0]}
    return {name: float(np.mean(values)) if values else None for name, values in known.items()}


class _Seen:
    """A gauge of what such a log would show, if it were kept `until` then."""

    def __init__(self, log: Observations, until: int) -> None:
        self._log, self._until = log, until
        self.latencies: list[Ints] = []
        self.cold_starts: list[Ints] = []  # their times
        self.jobs = self.last_arrival = 0

    def add(self, reading: Reading) -> None:
        arrival = np.asarray(reading.records.arrival)
        is_logged = reading.is_over & (reading.latency <= self._until - arrival)
        self.jobs += int(is_logged.sum())
        self.last_arrival = max(self.last_arrival, int(arrival[reading.is_over].max(initial=0)))
        self.latencies.append(reading.latency[is_logged & reading.is_ok])
        is_seen = reading.new_environments()
        if reading.since < 0 and reading.until == NEVER:  # a stream's cold starts are compared with no log's
            is_seen &= self._would_be_logged(reading)
        self.cold_starts.append(reading.of_environments("created")[is_seen])

    def merge(self, other: Self) -> None:
        self.latencies += other.latencies
        self.cold_starts += other.cold_starts
        self.jobs += other.jobs

    def figures(self) -> dict[str, Any]:
        latencies = np.concatenate(self.latencies)
        return latency_figures(latencies) | {
            "jobs": self.jobs,
            "cold_starts": sum(map(len, self.cold_starts)),
            "failed": 1 - len(latencies) / self.jobs if self.jobs else None,
            "throughput": len(latencies) / max(self._log.span, 1) * SECOND,
        }

    def _would_be_logged(self, reading: Reading) -> Flags:
        """No log shows an environment that served no call, and some show only those that made one wait."""
        created, ready = map(reading.of_environments, ("created", "ready"))
        environment, release, end = map(reading.of_tasks, ("environment", "release", "end"))
        is_served = (environment >= 0) & (end <= self._until)
        first_release = np.full(len(created), NEVER)
        np.minimum.at(first_release, environment[is_served], release[is_served])
        is_seen = first_release < NEVER
        if self._log.started_ahead or not self._log.has_environments:
            is_seen &= (ready > first_release) | (created >= first_release)
        return is_seen
