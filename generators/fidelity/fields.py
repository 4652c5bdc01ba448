"""How far an instance is from its trace."""

import math
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import networkx as nx
import numpy as np
import pandas as pd
from scipy import stats

from coldchain.arrays import Floats, Ints
from coldchain.errors import ColdchainError
from coldchain.instance.columns import Columns
from coldchain.instance.model import Instance, InstanceLike, as_instance
from coldchain.instance.table_form import encode
from coldchain.profile.model import Profile, as_profile
from coldchain.units import ABSTRACT
from generators.fidelity.outcome import OUTCOME_FIELDS, outcome_rows
from generators.fidelity.replays import modelled_jobs, replay_of, unscaled
from generators.fidelity.rows import Row
from generators.fidelity.timing import timing_rows
from generators.fidelity.whole_jobs import JOB_FIELDS, job_values
from generators.jobs.widening import BARRIER
from generators.recipe import Recipe, has_traced_shapes
from generators.timing.durations import Durations, sorted_runs
from generators.timing.trace_arrivals import TraceArrivals

# A field is far when its KS distance passes this, plus what sampling alone would give once in a hundred times.
_KS_TOLERANCE, _KS_NOISE = 0.05, 1.63
_MEAN_TOLERANCE = 0.1
_CORRELATION_TOLERANCE = 0.1
_BURSTINESS_FACTOR = 1.5
_SAMPLE = 500_000
_STRUCTURE = ("size", "depth", "width")
_OF_TASKS = ("duration", "memory", "mean_duration", "correlation", "setup")
_CORRELATED = {"correlation": ("duration", "memory"), "parent_child": ("parent", "child")}
_ORIGIN_OF = {
    **dict.fromkeys((*_STRUCTURE, *JOB_FIELDS), "parents"),
    "burstiness": "arrival",
    "correlation": "duration",
    "mean_duration": "duration",
}


@dataclass(frozen=True)
class Sample:
    """Values by field, in the trace's own scale. Those in _CORRELATED are paired."""

    values: dict[str, Ints | Floats]
    origins: dict[str, str]
    jobs: Columns | None = None  # to simulate
    independent_tasks: float = math.inf  # as many as its tasks are worth, if whole jobs were drawn

    def statistic(self, field: str) -> float:
        if field in _CORRELATED:
            first, second = (self.values.get(name, np.zeros(1)) for name in _CORRELATED[field])
            return float(stats.spearmanr(first, second)[0]) if np.ptp(first) and np.ptp(second) else math.nan
        if field == "mean_duration":
            return float(self.values["duration"].mean()) if "duration" in self.values else math.nan
        if field == "burstiness":
            gaps = self.values.get("gaps", np.zeros(0))
            return float(gaps.std() / gaps.mean()) if gaps.any() else math.nan
        return float(np.median(self.values[field])) if field in self.values else math.nan


def fidelity(subject: InstanceLike | Profile, profile: Profile | str | Path) -> pd.DataFrame:
    """Compare an instance, or another profile, with a profile: tasks, whole jobs, and the results of simulating both.

    A row per field: its origin, its `value` and the `source`'s (medians, or the statistic itself), the KS and
    Wasserstein distances, and a verdict of `close`, `far`, `noisy` (too few to tell), `not judged` or `no source`.
    A `note` says what could not be compared. Declared rescaling is undone first.
    """
    opened, source = open_either(subject), as_profile(profile)
    return compare(opened, source, *samples(opened, source))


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
    if _is_mixed(stored):
        lent = {*_STRUCTURE, "parent", "child"}
        owed = owed & lent if stored["shapes_from_hash"] == source.facts.hash else owed - lent - {*JOB_FIELDS}
    return ours, replace(sample, values={name: values for name, values in sample.values.items() if name in owed})


def _is_mixed(stored: dict[str, Any]) -> bool:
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


def compare(subject: Instance | Profile, profile: Profile, ours: Sample, source: Sample) -> pd.DataFrame:
    stored = {"options": {"replay": True}} if isinstance(subject, Profile) else subject.header.recipe or {}
    recipe = Recipe.model_construct(**stored.get("options") or {})
    rows = [_row(field, ours, source) for field in (*_OF_TASKS, *_STRUCTURE, "burstiness")]
    # Two profiles are timed run by run.
    rows += timing_rows(subject, Recipe.checked({}) if isinstance(subject, Profile) else recipe, profile, source.jobs)
    for row in (_row(field, ours, source) for field in JOB_FIELDS):
        rows.append(row._replace(note=_why_no_jobs(stored, profile, source)) if row.verdict == "no source" else row)
    origin = ours.origins.get("parents", "unknown")
    reason = _why_not_simulated(stored, recipe, profile, ours)
    if reason or ours.jobs is None or source.jobs is None:
        reason = reason or "Only a full profile of up to 20 million runs can be replayed, so latency is not compared."
        rows += [Row(field, origin, note=reason) for field in OUTCOME_FIELDS]
    else:
        rows += outcome_rows(ours.jobs, source.jobs, profile, recipe, ours.origins.get("duration", "unknown"))
    return pd.DataFrame(rows)


def _why_no_jobs(stored: dict[str, Any], profile: Profile, source: Sample) -> str:
    """Why one of the JOB_FIELDS has no source."""
    if _is_mixed(stored):
        return "Its shapes and its functions come from two traces, and neither has such jobs to compare with."
    if has_traced_shapes(stored) and not profile.has_graphs:
        return "Its workflows were mined from several of the trace's jobs, so the trace has none to compare with."
    if "critical_path" in source.values:
        return "The trace's jobs have no edges, so it cannot tell how a parent's and a child's durations go together."
    if profile.facts.kind == "summary":
        return "This summary lacks its trace's jobs. Ingest the trace with --summary again to compare them."
    return "Whole jobs are compared only with a profile of up to 20 million runs, or with its summary."


def _why_not_simulated(stored: dict[str, Any], recipe: Recipe, profile: Profile, ours: Sample) -> str:
    if _is_mixed(stored) or (has_traced_shapes(stored) and not profile.has_graphs):
        return _why_no_jobs(stored, profile, ours)
    are_single_calls = ours.values.get("size", np.ones(1)).max() == 1 and profile.has_single_calls
    if not are_single_calls and (recipe.workflow or ours.origins.get("parents") == "synthesized"):
        return (
            "These jobs have a structure that the trace lacks, so no replay can check their latency. "
            "--draw jobs with no shape gives the trace's own."
        )
    return ""


def _origin(field: str, ours: Sample) -> str:
    if field in JOB_FIELDS and ours.origins.get("parents") != "synthesized":
        return ours.origins.get("duration", "unknown")
    return ours.origins.get(_ORIGIN_OF.get(field, field), "unknown")


def _row(field: str, ours: Sample, source: Sample) -> Row:
    row = Row(field, _origin(field, ours), ours.statistic(field), source.statistic(field))
    if math.isnan(row.source):
        return row
    within_noise, chance = False, 1 / math.sqrt(ours.independent_tasks) * (field in _OF_TASKS)
    if field in ours.values:
        own, real = ours.values[field], source.values[field]
        ks = float(stats.ks_2samp(own, real, method="asymp").statistic)
        row = row._replace(ks=ks, wasserstein=float(stats.wasserstein_distance(own, real)))
        close = ks <= _KS_TOLERANCE + _KS_NOISE / math.sqrt(len(own))
        within_noise = ks <= _KS_TOLERANCE + _KS_NOISE * chance
    elif field == "mean_duration":  # KS is blind to a stretched tail
        noise = 3 * source.values["duration"].std() * max(1 / math.sqrt(len(ours.values["duration"])), chance)
        excess = abs(row.value - row.source) - _MEAN_TOLERANCE * row.source
        close, within_noise = excess <= 0, excess <= noise
    elif field in _CORRELATED:
        excess = abs(row.value - row.source) - _CORRELATION_TOLERANCE
        close, within_noise = excess <= 0, excess <= 3 * chance
    else:
        close = row.source / _BURSTINESS_FACTOR <= row.value <= row.source * _BURSTINESS_FACTOR
    return row._replace(verdict="close" if close else "noisy" if within_noise else "far")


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
        **dict(zip(_STRUCTURE, columns.job_shapes(), strict=True)),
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
