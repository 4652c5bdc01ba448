"""Simulating an instance."""

import re
from collections.abc import Iterable
from dataclasses import replace
from pathlib import Path

import pandas as pd

from coldchain import limits
from coldchain.errors import ColdchainError, warn
from coldchain.files.atomic import replacing_folder
from coldchain.files.outputs import require_free
from coldchain.instance.file_stream import stream_file
from coldchain.instance.model import Instance, InstanceLike, as_instance
from coldchain.instance.stream import STREAMED_FROM, Stream
from coldchain.instance.windows import is_in_order
from coldchain.platform.model import PlatformLike
from coldchain.platform.warm_start import with_warm_start
from coldchain.profile.model import ProfileLike, as_profile
from coldchain.profile.observations import Observations
from coldchain.results.caveats import warn_of_caveats, warn_of_cold_beginning
from coldchain.results.metrics import Row, to_frame, to_table
from coldchain.results.schedule import Schedule, write_into
from coldchain.simulator.policy import DEFAULT_POLICIES, DEFAULT_POLICY, Part, Policy, policies_for, require_applicable
from coldchain.simulator.runs.in_memory import Simulator
from coldchain.simulator.runs.spreading import spread_rows
from coldchain.simulator.runs.streaming import StreamedRun
from coldchain.simulator.setting import Setting, chosen_platform
from coldchain.units import TIME, Amount

_CHUNK = 1 << 18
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
    if schedule is not None:
        require_free(schedule, "schedule", [instance, platform, warm_from])
    for name, count in (("chunk", chunk), ("workers", workers)):
        limits.require_count(name, 1 if count is None else count, limits.TASKS)
    is_spread = scheduler is not None or (workers or 1) > 1
    workload = _opened(instance, schedule is not None, 0 if chunk or is_spread else STREAMED_FROM)
    site = chosen_platform(workload.header, platform, machines, capacity, keep_alive)
    objective = None if slo is None else TIME.parse(slo, workload.time_unit, "slo")
    setting = Setting.checked(site, seed, knowledge, warmup, objective)
    chosen = policies_for(setting.platform, policies)
    for policy in chosen:
        require_applicable(policy, bool(setting.platform.keys.get("machines")), workload.time_unit)
    if warm_from is not None:
        setting = _begun_warm(setting, workload, chosen, warm_from)
    if isinstance(workload, Stream):
        runs = [StreamedRun(workload, setting, policy, chunk or _CHUNK) for policy in chosen]
        rows = spread_rows(runs, scheduler, workers) if is_spread else [run.row_here() for run in runs]
    else:
        if is_spread:
            warn("This runs in one process, since a schedule is kept or the rows are not in order of arrival.")
        simulator = Simulator(workload, setting)
        if schedule is None:
            rows = [simulator.row(policy, simulator.run(policy)) for policy in chosen]
        else:
            rows = _run_and_store(simulator, chosen, Path(schedule))
    table = to_table(rows)
    warn_of_caveats(table)
    if warm_from is None:
        warn_of_cold_beginning(workload.header, table)
    return to_frame(table)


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
    simulator = Simulator(instance, setting)
    return simulator.schedule(chosen, simulator.run(chosen))


def _begun_warm(setting: Setting, workload: Instance | Stream, policies: list[Policy], log: ProfileLike) -> Setting:
    observed = Observations.of(as_profile(log))
    if not (observed.has_cold or observed.has_environments):
        raise ColdchainError("warm-from needs a log that says which calls were cold, or names their environments.")
    if isinstance(workload, Stream):  # any window has all the families
        workload = Instance(next(workload.windows(_CHUNK)).columns, workload.header)
    is_autoscaled = all(policy.is_autoscaled for policy in policies)
    platform, warm = with_warm_start(setting.platform, workload, observed, is_autoscaled)
    if warm == 0:
        warn("The log shows no warm environment of this instance's families, so the run begins with none.")
    return replace(setting, platform=platform)


def _opened(source: InstanceLike | Stream, needs_whole: bool, least_tasks: int) -> Instance | Stream:
    """A stream, if there are that many tasks and their order allows."""
    if isinstance(source, Stream):
        if needs_whole:
            raise ColdchainError("A schedule holds every task, so it needs an instance. Use generate, not stream.")
        return source
    if needs_whole:
        return as_instance(source)
    if isinstance(source, str | Path) and (stream := stream_file(Path(source), least_tasks)) is not None:
        return stream
    instance = as_instance(source)
    return Stream.of(instance) if len(instance) >= least_tasks and is_in_order(instance.columns) else instance


def _run_and_store(simulator: Simulator, policies: list[Policy], folder: Path) -> list[Row]:
    names = [re.sub(r"[^\w+-]", "_", policy.name) for policy in policies]
    if len({name.lower() for name in names}) < len(names):
        raise ColdchainError("Two policies would share one schedule folder. Give them plainly different names.")
    rows = []
    with replacing_folder(folder) as draft:
        for policy, name in zip(policies, names, strict=True):
            records = simulator.run(policy)
            rows.append(simulator.row(policy, records))
            write_into(draft / name if len(policies) > 1 else draft, simulator.schedule(policy, records))
    return rows
