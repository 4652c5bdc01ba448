"""How far an instance is from its trace."""

import math
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from scipy import stats

from coldchain.instance.model import Instance, InstanceLike
from coldchain.profile.model import Profile, as_profile
from generators.fidelity.outcome import OUTCOME_FIELDS, outcome_rows
from generators.fidelity.rows import Row
from generators.fidelity.samples import CORRELATED, STRUCTURE, Sample, is_mixed, open_either, samples
from generators.fidelity.timing import timing_rows
from generators.fidelity.whole_jobs import JOB_FIELDS
from generators.recipe import Recipe, has_traced_shapes

# A field is far when its KS distance passes this, plus what sampling alone would give once in a hundred times.
_KS_TOLERANCE, _KS_NOISE = 0.05, 1.63
_MEAN_TOLERANCE = 0.1
_CORRELATION_TOLERANCE = 0.1
_BURSTINESS_FACTOR = 1.5
_OF_TASKS = ("duration", "memory", "mean_duration", "correlation", "setup")
_ORIGIN_OF = {
    **dict.fromkeys((*STRUCTURE, *JOB_FIELDS), "parents"),
    "burstiness": "arrival",
    "correlation": "duration",
    "mean_duration": "duration",
}


def fidelity(subject: InstanceLike | Profile, profile: Profile | str | Path) -> pd.DataFrame:
    """Compare an instance, or another profile, with a profile: tasks, whole jobs, and the results of simulating both.

    A row per field: its origin, its `value` and the `source`'s (medians, or the statistic itself), the KS and
    Wasserstein distances, and a verdict of `close`, `far`, `noisy` (too few to tell), `not judged` or `no source`.
    A `note` says what could not be compared. Declared rescaling is undone first. A field is `far` when:

    - a distribution's KS distance passes 0.05 + 1.63/√n;
    - `mean_duration` or a `latency_*` differs by over 10% plus three standard errors;
    - a rank correlation, of duration with memory or along an edge, differs by over 0.1;
    - `burstiness`, the coefficient of variation of the gaps between arrivals, differs by over 1.5 times;
    - `timing`, the mean Wasserstein distance of each family's log gaps, passes 0.1 plus what chance would give;
    - a count of cold starts differs by over 15%, and by twice its root.

    `latency_*` and `cold_starts` need a full profile. They compare the instance with up to two million replayed runs,
    under `fifo`, with ample memory and a keep-alive of 10 minutes.
    """
    opened, source = open_either(subject), as_profile(profile)
    return compare(opened, source, *samples(opened, source))


def compare(subject: Instance | Profile, profile: Profile, ours: Sample, source: Sample) -> pd.DataFrame:
    stored = {"options": {"replay": True}} if isinstance(subject, Profile) else subject.header.recipe or {}
    recipe = Recipe.model_construct(**stored.get("options") or {})
    rows = [_row(field, ours, source) for field in (*_OF_TASKS, *STRUCTURE, "burstiness")]
    for row in (_row(field, ours, source) for field in JOB_FIELDS):
        rows.append(row._replace(note=_why_no_jobs(stored, profile, source)) if row.verdict == "no source" else row)
    origin = ours.origins.get("parents", "unknown")
    reason = _why_not_simulated(stored, recipe, profile, ours)
    if reason or ours.jobs is None or source.jobs is None:
        reason = reason or "Only a full profile of up to 20 million runs can be replayed, so latency is not compared."
        rows += [Row(field, origin, note=reason) for field in OUTCOME_FIELDS]
    else:
        rows += outcome_rows(ours.jobs, source.jobs, profile, recipe, ours.origins.get("duration", "unknown"))
    # Two profiles are timed run by run.
    rows += timing_rows(subject, Recipe.checked({}) if isinstance(subject, Profile) else recipe, profile, source.jobs)
    return pd.DataFrame(rows)


def _why_no_jobs(stored: dict[str, Any], profile: Profile, source: Sample) -> str:
    """Why one of the JOB_FIELDS has no source."""
    if is_mixed(stored):
        return "Its shapes and its functions come from two traces, and neither has such jobs to compare with."
    if has_traced_shapes(stored) and not profile.has_graphs:
        return "Its workflows were mined from several of the trace's jobs, so the trace has none to compare with."
    if "critical_path" in source.values:
        return "The trace's jobs have no edges, so it cannot tell how a parent's and a child's durations go together."
    if profile.facts.kind == "summary":
        return "This summary lacks its trace's jobs. Ingest the trace with --summary again to compare them."
    return "Whole jobs are compared only with a profile of up to 20 million runs, or with its summary."


def _why_not_simulated(stored: dict[str, Any], recipe: Recipe, profile: Profile, ours: Sample) -> str:
    if is_mixed(stored) or (has_traced_shapes(stored) and not profile.has_graphs):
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
    elif field in CORRELATED:
        excess = abs(row.value - row.source) - _CORRELATION_TOLERANCE
        close, within_noise = excess <= 0, excess <= 3 * chance
    else:
        close = row.source / _BURSTINESS_FACTOR <= row.value <= row.source * _BURSTINESS_FACTOR
    return row._replace(verdict="close" if close else "noisy" if within_noise else "far")
