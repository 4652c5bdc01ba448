"""Simulating an instance."""

import re
from collections.abc import Iterable
from dataclasses import replace
from pathlib import Path
from typing import Any

import pandas as pd

from coldchain import limits
from coldchain.errors import ColdchainError, unknown, warn
from coldchain.files.atomic import replacing_folder
from coldchain.files.outputs import require_free
from coldchain.instance.file_stream import stream_file
from coldchain.instance.model import Instance, InstanceLike, as_instance
from coldchain.instance.stream import STREAMED_FROM, Stream
from coldchain.instance.windows import is_in_order
from coldchain.platform.model import PlatformLike
from coldchain.platform.warm_start import with_warm_start
from coldchain.profile.model import Profile, ProfileLike, as_profile
from coldchain.profile.observations import Observations
from coldchain.results.breakdown import Breakdown, Details, Tables
from coldchain.results.caveats import warn_of_caveats, warn_of_cold_beginning, warn_of_rare_tail
from coldchain.results.meter import LastReading
from coldchain.results.metrics import SCHEMA, Row, to_frame, to_table, with_own_figures
from coldchain.results.observed import observed_breakdown
from coldchain.results.schedule import Schedule, write_into
from coldchain.results.warm_up import warn_of_hidden_burst
from coldchain.simulator.policy import DEFAULT_POLICIES, DEFAULT_POLICY, Part, Policy, policies_for, require_applicable
from coldchain.simulator.runs.run import CHUNK, Simulator
from coldchain.simulator.runs.spreading import SpreadSimulator
from coldchain.simulator.setting import Setting, chosen_platform
from coldchain.units import TIME, Amount

Policies = Policy | Part | Iterable[Policy | Part]


def simulate(
    instance: InstanceLike | Stream,
    *,
    platform: PlatformLike | None = None,
    machines: int | None = None,
    capacity: Amount | None = None,
    policies: Policies = DEFAULT_POLICIES,
    keep_alive: Amount | None = None,
    seed: int = 0,
    knowledge: str = "exact",
    warmup: float = 0.0,
    slo: Amount | None = None,
    schedule: str | Path | None = None,
    chunk: int | None = None,
    workers: int | None = None,
    scheduler: str | None = None,
    warm_from: ProfileLike | None = None,
) -> pd.DataFrame:
    """Run each policy on the instance, and return a row for each. Times are in the instance's unit.

    `platform` is a preset's name, a file or a dict, and `machines`, `capacity` and `keep_alive` replace what it says.
    Without one, those describe the plain platform. If you name no policy, a platform's own is used.
    `warmup` is the share of the jobs, first by arrival, that the latencies leave out. `slo_misses` is the share of
    the others that take longer than `slo`. `schedule` names a folder for the schedule; several policies get a
    subfolder each. `warm_from` is the profile of a log: the run begins with the environments that it shows were warm.

    A large workload whose rows are in order of arrival is taken `chunk` tasks at a time. On a platform without
    machines, its families can be spread over local `workers`, or over the Dask cluster at `scheduler`.
    """
    cluster = {"platform": platform, "machines": machines, "capacity": capacity, "keep_alive": keep_alive}
    run = {"policies": policies, "seed": seed, "knowledge": knowledge, "warmup": warmup, "slo": slo}
    spread = {"chunk": chunk, "workers": workers, "scheduler": scheduler}
    options: dict[str, Any] = {**cluster, **run, **spread, "schedule": schedule, "warm_from": warm_from}
    return _simulated(instance, None, **options).results


def breakdown(
    source: InstanceLike | Stream | Profile,
    *,
    by: str | None = None,
    every: Amount | None = None,
    blame: float | str | None = None,
    **options: Any,
) -> Breakdown:
    """Simulate as `simulate` does, with its options, and give the results in more detail.

    `by` is `family` or another column, and gives `groups`. `every` is a time, and gives a `timeline`. `blame` is a
    percentile, and gives the families that the jobs at or above it waited on. For that, a stream is run twice.
    The profile of a log is not simulated: it gives what was observed.
    """
    if isinstance(source, Profile) or (isinstance(source, str | Path) and Path(source).is_dir()):
        if options:
            raise ColdchainError(f"A profile gives what was observed, so it takes no {next(iter(options))}.")
        return observed_breakdown(as_profile(source), by, every, blame)
    usual = simulate.__kwdefaults__ or {}
    strangers = options.keys() - usual.keys()
    if strangers:
        raise unknown("option", strangers.pop(), usual)
    return _simulated(source, (by, every, blame), **(usual | options))


def _simulated(
    instance: InstanceLike | Stream,
    asked: tuple[str | None, Amount | None, float | str | None] | None,
    *,
    platform: PlatformLike | None,
    machines: int | None,
    capacity: Amount | None,
    policies: Policies,
    keep_alive: Amount | None,
    seed: int,
    knowledge: str,
    warmup: float,
    slo: Amount | None,
    schedule: str | Path | None,
    chunk: int | None,
    workers: int | None,
    scheduler: str | None,
    warm_from: ProfileLike | None,
) -> Breakdown:
    if schedule is not None:
        require_free(schedule, "schedule", [instance, platform, warm_from])
    for name, count in (("chunk", chunk), ("workers", workers)):
        limits.require_count(name, 1 if count is None else count, limits.TASKS)
    is_spread = scheduler is not None or (workers or 1) > 1
    workload = open_workload(instance, schedule is not None, 0 if chunk or is_spread else STREAMED_FROM)
    site = chosen_platform(workload.header, platform, machines, capacity, keep_alive)
    objective = None if slo is None else TIME.parse(slo, workload.time_unit, "slo")
    setting = Setting.checked(site, seed, knowledge, warmup, objective)
    chosen = policies_for(setting.platform, policies)
    for policy in chosen:
        require_applicable(policy, bool(setting.platform.keys.get("machines")), workload.time_unit)
    if warm_from is not None:
        setting = _begun_warm(setting, workload, chosen, warm_from)
    details = Details.of(workload, *asked) if asked else Details()
    if is_spread and isinstance(workload, Stream):
        spread = SpreadSimulator(workload, setting, chunk or CHUNK)
        with spread.on_workers(chosen, scheduler, workers):
            runs = [spread.detailed(policy, details) for policy in chosen]
    else:
        if is_spread:
            warn("This runs in one process, since a schedule is kept or the rows are not in order of arrival.")
        simulator = Simulator(workload, setting, chunk or CHUNK)
        if schedule is None:
            runs = [simulator.detailed(policy, details) for policy in chosen]
        else:
            runs = _run_and_store(simulator, chosen, details, Path(schedule))
    rows = [row for row, _ in runs]
    table = with_own_figures(to_table(rows), rows)
    warn_of_caveats(table)
    if not setting.platform.users:
        warn_of_hidden_burst(workload, setting.warmup)
    warn_of_rare_tail(table, is_wanted=asked is not None)
    if warm_from is None:
        warn_of_cold_beginning(workload.header, table)
    results = to_frame(table)
    if table.num_columns > len(SCHEMA):
        results.attrs["gathered"] = table.column_names[len(SCHEMA) :]
    return Breakdown.of(results, [tables for _, tables in runs])


def schedule(
    instance: InstanceLike,
    *,
    platform: PlatformLike | None = None,
    machines: int | None = None,
    capacity: Amount | None = None,
    policy: Policy | Part = DEFAULT_POLICY,
    keep_alive: Amount | None = None,
    seed: int = 0,
    knowledge: str = "exact",
    warmup: float = 0.0,
    warm_from: ProfileLike | None = None,
) -> Schedule:
    """Run one policy, and return where and when every task ran. The other arguments are those of `simulate`."""
    instance = as_instance(instance)
    setting = Setting.checked(
        chosen_platform(instance.header, platform, machines, capacity, keep_alive), seed, knowledge, warmup
    )
    chosen, *others = policies_for(setting.platform, policy)
    if others:
        raise ColdchainError("A schedule is of one policy. `simulate` takes several.")
    if warm_from is not None:
        setting = _begun_warm(setting, instance, [chosen], warm_from)
    simulator, last = Simulator(instance, setting), LastReading()
    simulator.row(chosen, [last])
    return simulator.schedule(chosen, last.reading)


def _begun_warm(setting: Setting, workload: Instance | Stream, policies: list[Policy], log: ProfileLike) -> Setting:
    observed = Observations.of(as_profile(log))
    if not (observed.has_cold or observed.has_environments):
        raise ColdchainError("warm-from needs a log that says which calls were cold, or names their environments.")
    is_autoscaled = all(policy.is_autoscaled for policy in policies)
    platform, warm = with_warm_start(setting.platform, workload, observed, is_autoscaled)
    if warm == 0:
        warn("The log shows no warm environment of this instance's families, so the run begins with none.")
    return replace(setting, platform=platform)


def open_workload(
    source: InstanceLike | Stream, needs_whole: bool = False, least_tasks: int = STREAMED_FROM
) -> Instance | Stream:
    """A stream, if there are that many tasks and their order allows."""
    if isinstance(source, Stream):
        if needs_whole:
            raise ColdchainError("A schedule holds every task, so it needs an instance. Use generate, not stream.")
        return source
    if needs_whole:
        return as_instance(source)
    stream = stream_file(Path(source), least_tasks) if isinstance(source, str | Path) else None
    if stream is not None:
        return stream
    instance = as_instance(source)
    return Stream.of(instance) if len(instance) >= least_tasks and is_in_order(instance.columns) else instance


def _run_and_store(
    simulator: Simulator, policies: list[Policy], details: Details, folder: Path
) -> list[tuple[Row, Tables]]:
    names = [folder_name(policy) for policy in policies]
    if len({name.lower() for name in names}) < len(names):
        raise ColdchainError("Two policies would share one schedule folder. Give them plainly different names.")
    runs, last = [], LastReading()
    with replacing_folder(folder) as draft:
        for policy, name in zip(policies, names, strict=True):
            runs.append(simulator.detailed(policy, details, [last]))
            write_into(draft / name if len(policies) > 1 else draft, simulator.schedule(policy, last.reading))
    return runs


def folder_name(policy: Policy) -> str:
    return re.sub(r"[^\w+-]", "_", policy.name)
