"""What the simulator predicts for an observed workload."""

import warnings
from dataclasses import dataclass
from typing import Self

import numpy as np

from coldchain.arrays import NEVER, Flags, Floats, Ints
from coldchain.errors import ColdchainError
from coldchain.instance.model import Instance
from coldchain.instance.stream import Workload
from coldchain.platform.model import Platform
from coldchain.platform.warm_start import with_warm_start
from coldchain.profile.model import Profile
from coldchain.profile.observations import Observations
from coldchain.results.breakdown import Details, Tables
from coldchain.results.caveats import caveats
from coldchain.results.meter import Reading
from coldchain.results.metrics import Row, to_table
from coldchain.simulator.policy import DEFAULT_POLICY, Part, Policy, as_policies, policies_for
from coldchain.simulator.runs.run import Simulator
from coldchain.simulator.setting import Setting
from coldchain.units import Amount
from generators.generation import generate

# A platform that draws is run this often, within this many tasks, so that one lucky run is not the prediction.
_SEEDS, _TASKS = 20, 2_000_000


@dataclass(frozen=True)
class Prediction:
    rows: list[Row]  # one for each seed
    latencies: Ints  # of all the runs together
    cold_starts: Floats  # their times from the first arrival, in all the runs together
    notes: list[str]
    tables: Tables


def replayed(profile: Profile, setup: Amount | None = None) -> Instance:
    """The profile's own arrivals and durations. Setups are left to the platform, unless a model is named."""
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "The median setup")
        return generate(profile, replay=True, setup=setup or "0")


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
    runs: int = _SEEDS,
    details: Details | None = None,
) -> Prediction:
    """The `details` are of the first run."""
    if workload.time_unit != "us":
        raise ColdchainError("This instance is in abstract units, so it cannot be compared with what was observed.")
    rows, tables, seen = [], [], _Seen(log)
    for turn in range(max(min(runs, _TASKS // len(workload)), 1)):
        simulator = Simulator(workload, Setting.checked(platform, seed + turn, "exact", 0))
        row, own_tables = simulator.detailed(policy, details if details and not turn else Details(), [seen])
        rows.append(row)
        tables.append(own_tables)
        own = simulator.platform
        if not (own.setup_spread.any() or np.ptp(own.keep_alive, axis=1).any() or "scheduler" in policy.parts):
            break
    notes = [str(note) for note in caveats(to_table(rows)) if note.kind in ("too few jobs", "saturated")]
    cold_starts = np.concatenate(seen.cold_starts).astype(np.float64) - workload.census.first_arrival
    return Prediction(rows, np.concatenate(seen.latencies), cold_starts, notes, tables[0])


class _Seen:
    """A gauge of what such a log would show: latencies, and the times of cold starts."""

    def __init__(self, log: Observations) -> None:
        self._log = log
        self.latencies: list[Ints] = []
        self.cold_starts: list[Ints] = []

    def add(self, reading: Reading) -> None:
        self.latencies.append(reading.latency[reading.is_ok])
        is_seen = reading.new_environments()
        if reading.since < 0 and reading.until == NEVER:  # a stream's cold starts are compared with no log's
            is_seen &= _would_be_logged(reading, self._log)
        self.cold_starts.append(reading.of_environments("created")[is_seen])

    def merge(self, other: Self) -> None:
        self.latencies += other.latencies
        self.cold_starts += other.cold_starts


def _would_be_logged(reading: Reading, log: Observations) -> Flags:
    """No log shows an environment that served no call, and some show only those that made one wait."""
    created, ready = map(reading.of_environments, ("created", "ready"))
    first_release = np.full(len(created), NEVER)
    np.minimum.at(first_release, reading.of_tasks("environment"), reading.of_tasks("release"))
    is_seen = first_release < NEVER
    if log.started_ahead or not log.has_environments:
        is_seen &= (ready > first_release) | (created >= first_release)
    return is_seen
