"""What an instance and a profile hold, field by field, ready to be compared."""

import math
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import networkx as nx
import numpy as np
from scipy import stats

from coldchain.arrays import Floats, Ints
from coldchain.errors import ColdchainError
from coldchain.instance.columns import Columns
from coldchain.instance.model import Instance, InstanceLike, as_instance
from coldchain.instance.table_form import encode
from coldchain.profile.model import Profile
from coldchain.units import ABSTRACT
from generators.fidelity.replays import modelled_jobs, replay_of, unscaled
from generators.fidelity.whole_jobs import JOB_FIELDS, job_values
from generators.jobs.widening import BARRIER
from generators.recipe import has_traced_shapes
from generators.timing.durations import Durations, sorted_runs
from generators.timing.trace_arrivals import TraceArrivals

_SAMPLE = 500_000
STRUCTURE = ("size", "depth", "width")
CORRELATED = {"correlation": ("duration", "memory"), "parent_child": ("parent", "child")}


@dataclass(frozen=True)
class Sample:
    """Values by field, in the trace's own scale. Those in CORRELATED are paired."""

    values: dict[str, Ints | Floats]
    origins: dict[str, str]
    jobs: Columns | None = None  # to simulate
    independent_tasks: float = math.inf  # as many as its tasks are worth, if whole jobs were drawn

    def statistic(self, field: str) -> float:
        if field in CORRELATED:
            first, second = (self.values.get(name, np.zeros(1)) for name in CORRELATED[field])
            return float(stats.spearmanr(first, second)[0]) if np.ptp(first) and np.ptp(second) else math.nan
        if field == "mean_duration":
            return float(self.values["duration"].mean()) if "duration" in self.values else math.nan
        if field == "burstiness":
            gaps = self.values.get("gaps", np.zeros(0))
            return float(gaps.std() / gaps.mean()) if gaps.any() else math.nan
        return float(np.median(self.values[field])) if field in self.values else math.nan


def samples(subject: Instance | Profile, source: Profile) -> tuple[Sample, Sample]:
    if isinstance(subject, Profile):
        return _with_jobs(sample_of_profile(subject, False), subject), _with_jobs(
            sample_of_profile(source, False), source
        )
    ours, stored = _of_instance(subject), subject.header.recipe or {}
    sample = _with_jobs(sample_of_profile(source, has_traced_shapes(stored)), source)
    owed = set(sample.values)
    if has_traced_shapes(stored) and not source.has_graphs:
        owed -= {*JOB_FIELDS}
    # An instance that mixes two profiles owes each only the fields that it took from it.
    if is_mixed(stored):
        lent = {*STRUCTURE, "parent", "child"}
        owed = owed & lent if stored["shapes_from_hash"] == source.facts.hash else owed - lent - {*JOB_FIELDS}
    return ours, replace(sample, values={name: values for name, values in sample.values.items() if name in owed})


def is_mixed(stored: dict[str, Any]) -> bool:
    return stored.get("shapes_from_hash") not in (None, stored.get("profile_hash"))


def _with_jobs(sample: Sample, profile: Profile) -> Sample:
    replay, durations = replay_of(profile), sample.values["duration"]
    values: dict[str, Ints | Floats] = {}
    if profile.has_single_calls:
        values = {"critical_path": durations, "functions": np.ones(1, np.int64)}
    elif jobs := modelled_jobs(profile) if profile.facts.kind == "summary" else replay:
        values = job_values(jobs)
    return Sample(sample.values | values, sample.origins, replay)


def open_either(source: InstanceLike | Profile) -> Instance | Profile:
    if isinstance(source, str | Path) and (Path(source).is_dir() or str(source).startswith("bundled:")):
        return Profile.load(source)
    return source if isinstance(source, Profile) else as_instance(source)


def _of_instance(instance: Instance) -> Sample:
    if ABSTRACT in (instance.time_unit, instance.memory_unit):
        raise ColdchainError("This instance is in abstract units, so it cannot be compared with a trace.")
    columns, header, jobs = instance.columns, instance.header, unscaled(instance)
    draws_jobs = ((header.recipe or {}).get("options") or {}).get("draw") == "jobs"
    is_barrier = (columns.family == columns.waiting_family) & (columns.duration == BARRIER) & draws_jobs
    values: dict[str, Ints | Floats] = {
        "duration": columns.duration[~is_barrier] / header.duration_scale,
        "memory": columns.memory[columns.family[~is_barrier]],
        "setup": columns.setup[columns.family[~is_barrier]],
        **dict(zip(STRUCTURE, columns.job_shapes(), strict=True)),
        "gaps": np.diff(np.sort(columns.arrival).astype(np.float64)) / header.arrival_scale,
    }
    sizes = values["size"].astype(np.float64)
    independent = sizes.sum() ** 2 / (sizes**2).sum() if draws_jobs else math.inf
    return Sample(values | job_values(jobs), dict(header.origins), jobs, independent)


def sample_of_profile(profile: Profile, prefer_workflows: bool) -> Sample:
    facts, table, rng = profile.facts, profile.family_table, np.random.default_rng(0)
    if facts.kind == "runs":
        kinds, durations = np.repeat(np.arange(len(table)), table["runs"]), sorted_runs(profile)
    else:
        kinds = rng.choice(len(table), _SAMPLE, p=table["runs"] / table["runs"].sum())
        durations = Durations(profile, rng).draw(kinds)
    values: dict[str, Ints | Floats] = {"duration": durations}
    values |= {name: table[name].to_numpy()[kinds] for name in ("memory", "setup") if name in table}
    if facts.totals["workflows"] and (facts.totals["edges"] or prefer_workflows):
        workflows = profile.workflows()
        levels = [[len(level) for level in nx.topological_generations(workflow)] for workflow in workflows]
        repeats = [workflow.graph["jobs"] for workflow in workflows]
        values |= {
            name: np.repeat([of(w) for w in levels], repeats)
            for name, of in (("size", sum), ("depth", len), ("width", max))
        }
    elif facts.kind != "summary":
        parts = profile.read_parts("runs", ["job"]) if facts.kind == "runs" else ()
        sizes = np.concatenate([np.bincount(encode(part["job"])[0]) for part in parts] or [np.ones(1, np.int64)])
        values |= {"size": sizes, "depth": np.ones_like(sizes), "width": sizes}
    if facts.kind != "summary":
        values["gaps"] = np.diff(TraceArrivals.of(profile).draw(min(facts.totals["jobs"], 10 * _SAMPLE), False, rng))
    return Sample(values, facts.origins)
