"""`run` and `demo`: from a trace or the bundled summary to latencies and a report."""

import re
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

import pandas as pd
import pyarrow as pa

from coldchain import limits
from coldchain.errors import ColdchainError
from coldchain.files.atomic import replacing_folder
from coldchain.files.outputs import require_free
from coldchain.files.scratch import scratch_folder
from coldchain.instance.stream import Stream, Workload
from coldchain.platform.keys import REAL_UNITS
from coldchain.platform.model import Platform
from coldchain.platform.resolved import machine_arrays, require_units
from coldchain.profile.model import Profile
from coldchain.results.breakdown import Breakdown
from coldchain.results.metrics import SCHEMA, to_frame
from coldchain.simulator.policy import DEFAULT_POLICIES, policies_for, require_applicable
from coldchain.simulator.simulation import breakdown
from generators.generation import instance_or_stream
from generators.recipe import Recipe
from generators.structure.choice import shape_mix
from generators.timing.rate_curve import curve_text
from generators.workflows.documents import definition_text
from pipeline.studies.cases import CaseRunner
from pipeline.studies.definition import make_plan
from pipeline.studies.folder import describe
from pipeline.studies.running import run_plan, study_caveats
from pipeline.studies.stored import FORMAT, RESULTS
from pipeline.studies.study import Study
from trace_adapters.ingestion import ingest
from trace_adapters.sources.folder import local_files

_DEMO = {
    "draw": "jobs",
    "tasks": 40_000,
    "shape": "chain,fork-join,layered",
    "stage_width": "1-20",
    "median_duration": "500ms",
    "load": 0.5,
}
_USUAL_MACHINES, _LEAST_CAPACITY = 16, 16 * 1024
# The report repeats a run over seeds and on other clusters, unless that would take long.
_REPORT_SEEDS, _REPORT_TASKS = 5, 500_000
# Its tail curves and its details take another run.
_RERUN_TASKS = 5_000_000


@dataclass(frozen=True)
class Simulation:
    machines: int | None
    capacity: str | None
    seed: int
    options: dict[str, Any] = field(default_factory=dict)
    details: dict[str, Any] = field(default_factory=dict)  # `by`, `every` and `blame`
    spread: dict[str, Any] = field(default_factory=dict)  # the workers that a stream may be spread over


@dataclass(frozen=True)
class FinishedRun:
    title: str
    instance: Workload
    found: Breakdown
    output: Path | None


def run_demo(output: Path | None, seed: int) -> FinishedRun:
    with _workspace(output) as folder:
        simulation = Simulation(16, "64GiB", seed, {"warmup": 0.1, "policies": [*DEFAULT_POLICIES, "steady"]})
        title, profile = "Google 2011's jobs as stages, at function scale", Profile.load("bundled:google-2011")
        return _generate_and_simulate(title, profile, _DEMO, simulation, folder, output)


def run_trace(
    adapter: str,
    source: str | None,
    trace: dict[str, Any],
    workload: dict[str, Any],
    simulation: Simulation,
    output: Path | None,
) -> FinishedRun:
    # Mistakes should show before a long download, not after it.
    platform = _platform(simulation, _LEAST_CAPACITY)
    require_units(platform, REAL_UNITS)
    for policy in policies_for(platform, simulation.options.get("policies", DEFAULT_POLICIES)):
        require_applicable(policy, "machines" in platform.keys, REAL_UNITS.time)
    options = dict(_with_cluster(workload, platform))
    options.pop("shapes_from", None)
    if "workflow" in options:
        options["workflow"] = definition_text(options["workflow"])
    if "rate_curve" in options:
        options["rate_curve"] = curve_text(options["rate_curve"])
    shape_mix(Recipe.checked(options, "option"))
    inputs = [source, trace.get("usage"), *map(workload.get, ("shapes_from", "workflow")), *platform.files]
    with _workspace(output, *inputs) as folder:
        profile = ingest(adapter, source, folder / "profile", **trace)
        if "machines" not in platform.keys:
            simulation = replace(simulation, spread={key: trace.get(key) for key in ("workers", "scheduler")})
        return _generate_and_simulate(profile.metadata["adapter"], profile, workload, simulation, folder, output)


@contextmanager
def _workspace(output: Path | None, *inputs: object) -> Iterator[Path]:
    if output:
        require_free(output, "run", [file for given in inputs for file in local_files(given)])
    with replacing_folder(output) if output else scratch_folder() as folder:
        yield folder


def _platform(simulation: Simulation, largest_family: int) -> Platform:
    """With no platform named, 16 machines on which every family fits."""
    if "platform" in simulation.options:
        return Platform.load(simulation.options["platform"]).replacing(simulation.machines, simulation.capacity)
    capacity = simulation.capacity or f"{max(_LEAST_CAPACITY, 1 << (largest_family - 1).bit_length())}MiB"
    return Platform().replacing(_USUAL_MACHINES if simulation.machines is None else simulation.machines, capacity)


def _with_cluster(workload: dict[str, Any], platform: Platform) -> dict[str, Any]:
    if "load" not in workload:
        return workload
    memory = machine_arrays(platform, REAL_UNITS)["machine_memory"]
    if len(memory) == 0:
        raise ColdchainError(f"A load is a share of the machines, and {platform.name} has none. Give a --rate instead.")
    groups = platform.keys["machines"]
    machines, capacity = (len(memory), groups[0]["memory"]) if len(groups) == 1 else (1, f"{memory.sum()}MiB")
    return workload | {"machines": machines, "capacity": capacity}


def _generate_and_simulate(
    title: str, profile: Profile, workload: dict[str, Any], simulation: Simulation, folder: Path, output: Path | None
) -> FinishedRun:
    platform = _platform(simulation, int(profile.families()["memory"].max()))
    workload = _with_cluster(workload, platform)
    options: dict[str, Any] = {**simulation.options, "platform": platform}
    instance = instance_or_stream(profile, seed=simulation.seed, **workload)
    spread = simulation.spread if isinstance(instance, Stream) else {}
    found = breakdown(instance, seed=simulation.seed, **simulation.details, **options, **spread)
    if output:
        if len(instance) <= limits.TASKS:
            instance.save(folder / "instance.parquet")
        described = {"name": title, "profile": profile, **workload}
        _report(title, described, replace(simulation, options=options), len(instance), found.results, folder)
    return FinishedRun(title, instance, found, output)


def _report(
    title: str, workload: dict[str, Any], simulation: Simulation, tasks: int, results: pd.DataFrame, folder: Path
) -> None:
    from pipeline.reports.study_report import write_study_report  # matplotlib is slow to import

    options, repeat = dict(simulation.options), tasks <= _REPORT_TASKS
    platform = options.pop("platform")
    if not (
        platform.is_plain() and re.fullmatch(r"[\d.]+ ?\w*", options.get("keep_alive", "0"))
    ):  # a study's key takes only a time
        platform = platform.replacing(keep_alive=options.pop("keep_alive", None))
    machines = len(machine_arrays(platform, REAL_UNITS)["machine_memory"]) or None
    definition = {
        "name": title,
        "workloads": workload,
        "platforms": [platform],
        "seeds": [simulation.seed + i for i in range(_REPORT_SEEDS if repeat else 1)],
    }
    if machines and repeat:
        definition["clusters"] = {
            "machines": sorted({max(machines * 3 // 4, 1), machines, machines * 3 // 2, machines * 2})
        }
    plan = make_plan(definition | options, Path())
    pictured = make_plan(definition | options | simulation.details, Path()) if simulation.details else plan
    if repeat:
        with warnings.catch_warnings(action="ignore"):  # the first run has given them
            table = run_plan(plan, None, 1, None)["results"]
    else:
        table = CaseRunner.of(plan).table(list(plan.cases()), pa.Table.from_pandas(results, SCHEMA).to_pylist())
    FORMAT.write_table(folder / RESULTS, table)
    metadata = describe(plan)
    FORMAT.write_json(folder / "study.json", metadata)
    write_study_report(
        folder,
        pictured,
        Study(to_frame(table), metadata),
        study_caveats(plan, table),
        focus={"machines": machines},
        can_rerun=tasks <= _RERUN_TASKS,
    )
