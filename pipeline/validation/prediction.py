"""What the simulator predicts for an observed workload."""

import warnings
from dataclasses import dataclass

import numpy as np

from coldchain.arrays import NEVER, Floats, Ints
from coldchain.errors import ColdchainError
from coldchain.instance.model import Instance
from coldchain.platform.model import Platform
from coldchain.platform.warm_start import with_warm_start
from coldchain.profile.model import Profile
from coldchain.profile.observations import Observations
from coldchain.results.caveats import caveats
from coldchain.results.metrics import Row, to_table
from coldchain.results.records import Records
from coldchain.simulator.policy import DEFAULT_POLICY, Part, Policy, as_policies, policies_for
from coldchain.simulator.runs.in_memory import Simulator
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
    instance: Instance, platform: Platform, policy: Policy, seed: int, log: Observations, runs: int = _SEEDS
) -> Prediction:
    columns = instance.columns
    if instance.time_unit != "us":
        raise ColdchainError("This instance is in abstract units, so it cannot be compared with what was observed.")
    rows, latencies, cold_starts = [], [], []
    for turn in range(max(min(runs, _TASKS // len(instance)), 1)):
        simulator = Simulator(instance, Setting.checked(platform, seed + turn, "exact", 0))
        records = simulator.run(policy)
        rows.append(simulator.row(policy, records))
        latencies.append(simulator.latencies().copy())
        cold_starts.append(_cold_starts_to_be_seen(records, columns.waiting_family, log) - columns.arrival.min())
        own = simulator.platform
        if not (own.setup_spread.any() or np.ptp(own.keep_alive, axis=1).any() or "scheduler" in policy.parts):
            break
    notes = [note for note in caveats(to_table(rows)) if note.startswith(("Too few", "Saturated"))]
    return Prediction(rows, np.concatenate(latencies), np.concatenate(cold_starts).astype(np.float64), notes)


def _cold_starts_to_be_seen(records: Records, waiting_family: int, log: Observations) -> Ints:
    """Their times. No log shows an environment that served no call, and some show only those that made one wait."""
    logs = records.family, records.created, records.ready
    family, created, ready = (np.asarray(column)[: records.environments] for column in logs)
    first_release = np.full(records.environments, NEVER)
    np.minimum.at(first_release, np.asarray(records.environment), np.asarray(records.release))
    is_seen = (first_release < NEVER) & (family != waiting_family) & (np.arange(len(family)) >= records.initial)
    if log.started_ahead or not log.has_environments:
        is_seen &= (ready > first_release) | (created >= first_release)
    return np.asarray(created[is_seen])
