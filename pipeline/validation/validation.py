"""Checking a platform against an observed profile."""

import json
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from coldchain.arrays import Floats
from coldchain.errors import ColdchainError, warn
from coldchain.files.atomic import replacing_folder
from coldchain.files.outputs import require_free
from coldchain.instance.columns import WAITING
from coldchain.instance.model import Instance, InstanceLike
from coldchain.instance.stream import Stream, Workload
from coldchain.platform.model import Platform, PlatformLike
from coldchain.platform.warm_start import with_warm_start
from coldchain.profile.model import Profile, ProfileLike, as_profile
from coldchain.profile.observations import Observations
from coldchain.results.breakdown import Breakdown, Details
from coldchain.results.observed import observed_breakdown
from coldchain.simulator.policy import Part, Policy
from coldchain.simulator.simulation import open_workload
from coldchain.units import MICROSECONDS, Amount, format_time
from pipeline.validation.comparison import FIGURES, Validation, observed_figures
from pipeline.validation.own_replay import apparent_users
from pipeline.validation.prediction import Prediction, own_policy, predict
from pipeline.validation.replays import replayed
from trace_adapters.spans.runs import ASYNCHRONOUS

_WHOLE_NUMBERS = ("jobs", "p50", "p95", "p99", "cold_starts")


def validate(
    profile: ProfileLike,
    *,
    platform: PlatformLike,
    instance: InstanceLike | Stream | None = None,
    policy: Policy | Part | None = None,
    setup: Amount | None = None,
    seed: int = 0,
    output: str | Path | None = None,
    by: str | None = None,
    every: Amount | None = None,
    blame: float | str | None = None,
) -> Validation:
    """Replay the profile's arrivals and durations on the platform, and set the prediction beside what was observed.

    With `instance`, that is simulated instead. Setups are the platform's; `setup` is a model, as in `generate`, for
    the families that it gives none. `output` names a folder for a report. `by`, `every` and `blame` are as in
    `breakdown`, and give both sides.

    If the platform has users, they take the jobs in order, over and over, for as long as the log lasted.
    """
    source, chosen = as_profile(profile), Platform.load(platform)
    if output is not None:
        require_free(output, "validation", [source.path, instance, *chosen.files])
    if instance is not None and setup is not None:
        raise ColdchainError("An instance has its own setups, so it takes no --setup.")
    observed = Observations.of(source)
    used = own_policy(chosen, policy)
    notes: list[str] = []
    latencies = observed.latencies()
    workload: Workload
    if instance is None:
        workload, is_its_replay = _replay(source, observed, chosen, setup, notes), True
        chosen = _begun_warm(chosen, used, workload, observed, notes)
    else:
        replayed_hash = source.facts.options.get("instance_hash")  # of a live replay, which held its instance whole
        needs_whole = bool(chosen.users) or (bool(replayed_hash) and not isinstance(instance, Stream))
        workload = open_workload(instance, needs_whole=needs_whole)
        is_its_replay = isinstance(workload, Instance) and bool(replayed_hash) and replayed_hash == workload.hash
        if is_its_replay:
            chosen = _begun_warm(chosen, used, workload, observed, notes)
        if latencies is None:
            latencies = observed.durations()
            notes.append("The profile has no observed latency, so its jobs' durations stand in.")
    has_spans = ASYNCHRONOUS in source.facts.findings
    if has_spans and instance is None:
        notes.append(
            "The spans' own times are replayed, so agreement shows only that the platform adds little to them."
        )
    if chosen.users:
        if not observed.has_times:
            raise ColdchainError(f"{source.path} has no times, so how long its users went on is not known.")
        span = format_time(observed.span, MICROSECONDS)
        notes.append(f"{chosen.users:,} users took the jobs in order, and those that ended within {span} count.")
    prediction = predict(workload, chosen, used, seed, observed, details=Details.of(workload, by, every, blame))
    notes += workload.header.doubts  # the run has warned of them
    for doubt in _doubts(source, chosen, workload, prediction):
        warn(doubt)
        notes.append(doubt)
    # These grow with a run's length and pace, so those of another instance cannot be compared, unless users set both.
    incomparable = [] if is_its_replay or chosen.users else ["cold_starts", "throughput"]
    result = _compared(observed, latencies, prediction, incomparable, notes)
    if prediction.tables:
        if len(prediction.rows) > 1:
            notes.append("The predicted details are of the first of those runs.")
        if chosen.users:
            notes.append("The predicted details also count jobs that ended after the log's span.")
        result = replace(result, **_both_sides(observed_breakdown(source, by, every, blame), prediction))
    if result.far:
        advice = ": try coldchain calibrate" if observed.has_cold or not has_spans else ""
        clients = None if chosen.users else apparent_users(source, observed)
        if clients:
            advice = f": the log looks like a closed loop, so try [clients] with users = {clients['users']}"
        warn(f"{result.finding()} This platform does not describe that system{advice}.")
    if output is not None:
        _report(result, f"{source.path.name} on {chosen.name}", Path(output))
    return result


def _replay(
    profile: Profile, observed: Observations, platform: Platform, setup: Amount | None, notes: list[str]
) -> Instance:
    if not observed.has_times:
        raise ColdchainError(
            f"{profile.path} has no arrival times to replay. Ingest it with --column time=…, or give --instance."
        )
    if observed.latencies() is None and profile.facts.adapter == "table":
        notes.append("If the log has each call's latency at its caller, ingest it with --column observed-latency=…")
    instance = replayed(profile, observed, platform, setup)
    given = {name for name, own in platform.keys.get("families", {}).items() if "setup" in own}
    lacking = [name for name in instance.columns.family_list if name not in given and name != WAITING]
    if setup is None and lacking:
        more = f" and {len(lacking) - 1:,} more" if len(lacking) > 1 else ""
        notes.append(
            f"The platform gives no setup for {lacking[0]!r}{more}, "
            "so cold starts take no time. Calibrate it, or pass --setup."
        )
    return instance


def _begun_warm(
    platform: Platform, policy: Policy, instance: Workload, observed: Observations, notes: list[str]
) -> Platform:
    platform, warm = with_warm_start(platform, instance, observed, policy.is_autoscaled)
    if warm:
        notes.append(f"The replay begins with the environments that the log shows were already warm: {warm:,}.")
    return platform


def _doubts(profile: Profile, platform: Platform, instance: Workload, prediction: Prediction) -> list[str]:
    doubts = list(prediction.notes)
    if profile.facts.hash in platform.fitted_to:
        doubts.append("The platform was fitted on the same data, so agreement proves little. Validate on another log.")
    were_measured = instance.header.origins.get("duration") in ("measured", "inferred")
    if were_measured and any(row["mean_contention"] for row in prediction.rows):
        doubts.append(
            "CPU sharing would be counted twice: measured durations already include it, and this platform slows them "
            "again. Remove its `cores`, unless the durations are those of calls running alone."
        )
    return doubts


def _compared(
    log: Observations, latencies: Floats | None, prediction: Prediction, incomparable: list[str], notes: list[str]
) -> Validation:
    observed = observed_figures(log, latencies) | dict.fromkeys(incomparable)
    good_jobs = int((~log.has_failed).sum())
    if latencies is not None and len(latencies) < good_jobs:
        notes.append(f"Only {len(latencies):,} of the {good_jobs:,} jobs have an observed latency.")
    predicted = {name: prediction.figures[name] for name in FIGURES}
    for name in _WHOLE_NUMBERS:
        figure = predicted[name]
        predicted[name] = None if figure is None else round(figure)
    if "throughput" in incomparable:
        predicted["throughput"] = None
    if predicted["failed"] and not log.has_outcomes:
        notes.append("The log shows no failed call. If it has a column for that, ingest it with --column failed=TITLE.")
    runs = len(prediction.rows)
    if runs > 1:
        notes.append(f"The platform draws at random, so the prediction is the mean of {runs} runs.")
    cold = None if observed["cold_starts"] is None else log.cold_starts["arrival"].to_numpy(float)
    samples = {
        "observed": (latencies, cold, 1),
        "predicted": (prediction.latencies.astype(np.float64), prediction.cold_starts, runs),
    }
    return Validation(observed, predicted, notes, samples)


def _both_sides(seen: Breakdown, prediction: Prediction) -> dict[str, Any]:
    predicted = Breakdown.of(seen.results.assign(policy="predicted"), [prediction.tables]).tables()
    return {name: pd.concat([table, predicted[name]], ignore_index=True) for name, table in seen.tables().items()}


def _report(result: Validation, title: str, output: Path) -> None:
    from pipeline.reports.validation_report import write_validation_report  # matplotlib is slow to import

    with replacing_folder(output) as draft:
        (draft / "validation.json").write_text(json.dumps(result.to_dict(), indent=1) + "\n", encoding="utf-8")
        write_validation_report(draft, title, result)
