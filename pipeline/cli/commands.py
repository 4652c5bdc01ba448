"""The commands that make and run workloads. The work is imported only when a command runs."""

from functools import partial
from pathlib import Path
from typing import Annotated, Any

import typer

from coldchain.errors import ColdchainError
from pipeline.cli.flags import flag
from pipeline.cli.options import (
    CAPACITY,
    Adapter,
    AsJson,
    DetailOptions,
    Given,
    InstanceFile,
    NoCache,
    ReportIn,
    Require,
    RunOptions,
    RunWorkloadFlags,
    Scheduler,
    Seed,
    ShapesFrom,
    Source,
    TraceFlags,
    WorkerCount,
    WorkloadFlags,
)

KeepIn = Annotated[
    Path | None,
    flag("Keep the instance, the results and an HTML report in this folder.", "-o", "--output", metavar="DIR"),
]


def demo(output: KeepIn = None, seed: Seed = 0, as_json: AsJson = False) -> None:
    """Compare schedulers on a workload made from a bundled Google summary. Needs no network.

    Example: coldchain demo -o demo
    """
    from pipeline.cli import result_views, views
    from pipeline.end_to_end import run_demo

    with result_views.showing_what_is_firm(as_json):
        outcome = run_demo(output, seed)
    views.show_run(outcome, as_json)


def run(
    adapter: Adapter,
    source: Source = None,
    *,
    output: KeepIn = None,
    machines: Annotated[int | None, flag("Default: the platform's, or else 16.")] = None,
    capacity: Annotated[
        str | None, flag("A machine's memory. Default: the platform's, or else 16GiB, doubled until every family fits.")
    ] = None,
    simulation: RunOptions,
    details: DetailOptions,
    require: Require = None,
    seed: Seed = 0,
    as_json: AsJson = False,
    trace: TraceFlags,
    no_cache: NoCache = False,
    workload: RunWorkloadFlags,
    shapes_from: ShapesFrom = None,
) -> None:
    """Ingest a trace, generate an instance and simulate it, in one go.

    Example: coldchain run google-2011 --parts 0-9 --draw jobs --median-duration 500ms --load 0.5 -o google
    """
    from pipeline.cli import result_views, views
    from pipeline.end_to_end import Simulation, run_trace

    trace, workload = _with_cache(trace, no_cache), _with_shapes(workload, shapes_from)
    result_views.check_requirements(require, simulation)
    with result_views.showing_what_is_firm(as_json):
        outcome = run_trace(
            adapter, source, trace, workload, Simulation(machines, capacity, seed, simulation, details), output
        )
    views.show_run(outcome, as_json, require)


def ingest(
    adapter: Adapter,
    source: Source = None,
    *,
    output: Annotated[Path, flag("The profile's folder.", "-o", "--output", metavar="PROFILE")],
    summary: Annotated[bool, flag("Keep only figures per family, under new names.", "--summary")] = False,
    as_json: AsJson = False,
    trace: TraceFlags,
    no_cache: NoCache = False,
) -> None:
    """Read a trace into a profile.

    Example: coldchain ingest google-2011 --parts 0-9 -o google
    """
    from pipeline.cli import views
    from trace_adapters import ingestion

    profile = ingestion.ingest(adapter, source, output, summary=summary, **_with_cache(trace, no_cache))
    views.show_ingested(profile, as_json)


def generate(
    profile: Annotated[
        str | None,
        typer.Argument(
            help="A profile, bundled:google-2011 or bundled:azure-2019. Without one: the paper's generator."
        ),
    ] = None,
    *,
    output: Annotated[Path, flag("The instance's Parquet file.", "-o", "--output", metavar="FILE")],
    remake: Annotated[Path | None, flag("Follow the recipe stored in this instance.", metavar="FILE")] = None,
    as_json: AsJson = False,
    workload: WorkloadFlags,
    shapes_from: ShapesFrom = None,
) -> None:
    """Make an instance from a profile, or as the paper did.

    Example: coldchain generate bundled:google-2011 --draw jobs --median-duration 500ms --rate 5/s -o w.parquet
    """
    from coldchain.files.outputs import require_free
    from generators import generation
    from pipeline.cli import views

    if remake and workload:
        extra = next(iter(workload)).replace("_", "-")
        raise ColdchainError(f"--remake follows the stored recipe, so it takes no --{extra}.")
    curve_file = None if "=" in workload.get("rate_curve", "=") else workload["rate_curve"]
    require_free(output, "instance", [profile, remake, shapes_from, workload.get("workflow"), curve_file])
    make = partial(generation.remake, remake) if remake else generation.instance_or_stream
    instance = make(profile, shapes_from=shapes_from, **workload)
    instance.save(output)
    views.show_generated(instance, output, as_json)


def simulate(
    file: InstanceFile,
    *,
    machines: Annotated[int | None, flag("How many. Needed with no --platform.", metavar="M")] = None,
    capacity: Annotated[str | None, flag(CAPACITY, metavar="Q")] = None,
    simulation: RunOptions,
    details: DetailOptions,
    require: Require = None,
    seed: Seed = 0,
    schedule: Annotated[Path | None, flag("Write the schedule to this folder.", metavar="DIR")] = None,
    chunk: Annotated[
        int | None, flag("Take this many tasks at a time. Default 262,144, if there are millions.")
    ] = None,
    workers: Annotated[int | None, flag("With no machines: spread the families over this many processes.")] = None,
    scheduler: Scheduler = None,
    warm_from: Annotated[
        str | None, flag("Begin with the environments that this log shows were warm.", metavar="PROFILE")
    ] = None,
    as_json: AsJson = False,
) -> None:
    """Run policies on an instance, and report their latencies.

    Example: coldchain simulate w.parquet --machines 16 --capacity 64GiB --policy openwhisk --policy steady
    """
    from coldchain.simulator.simulation import breakdown
    from pipeline.cli import result_views

    options: dict[str, Any] = simulation | {"chunk": chunk, "workers": workers, "scheduler": scheduler}
    options |= {"schedule": schedule, "warm_from": warm_from}
    result_views.check_requirements(require, simulation)
    if file.is_dir():
        raise ColdchainError(f"{file} is a folder, not an instance. Make one from a profile with `coldchain generate`.")
    with result_views.showing_what_is_firm(as_json):
        found = breakdown(file, machines=machines, capacity=capacity, seed=seed, **details, **options)
    result_views.show_results(found, as_json, require=require)


def inspect(
    path: Annotated[str, typer.Argument(metavar="FILE|PROFILE", help="An instance, a profile, a schedule or a study.")],
    against: Annotated[str | None, flag("Measure the distance from this profile.", metavar="PROFILE")] = None,
    output: ReportIn = None,
    as_json: AsJson = False,
    *,
    details: DetailOptions,
) -> None:
    """Describe anything that coldchain wrote, or say how far an instance is from its trace.

    Example: coldchain inspect w.parquet --against bundled:google-2011 -o fidelity
    """
    from coldchain.files.outputs import require_free
    from pipeline.cli import views
    from pipeline.inspection import describe_path

    if output:
        require_free(output, "report", [path, against])
    description = describe_path(path, against, **details)
    if output:
        from pipeline.reports.inspection_report import write_inspection_report  # matplotlib is slow to import

        write_inspection_report(description, output)
    views.show_description(description, output, as_json)


def study(
    file: Annotated[
        str, typer.Argument(metavar="FILE.toml|paper", help="A study file, or paper for the paper's grid.")
    ],
    output: Annotated[
        Path, flag("The study's folder. A study that was stopped resumes there.", "-o", "--output", metavar="DIR")
    ],
    quick: Annotated[bool, flag("paper: run only a slice.", "--quick")] = False,
    scheduler: Scheduler = None,
    workers: WorkerCount = None,
    restart: Annotated[bool, flag("Discard the folder's earlier results.", "--restart")] = False,
    csv: Annotated[bool, flag("Also write results.csv.", "--csv")] = False,
    as_json: AsJson = False,
) -> None:
    """Sweep workloads, clusters, loads, policies and seeds, and write a report.

    Example: coldchain study paper --quick -o paper
    """
    from pipeline.cli import result_views, terminal, views
    from pipeline.studies import running

    try:
        with result_views.showing_what_is_firm(as_json):
            finished = running.study(
                file, output, quick=quick, scheduler=scheduler, workers=workers, restart=restart, csv=csv
            )
    except KeyboardInterrupt:
        terminal.tell("Stopped. ", "Run it again, without --restart, to resume.")
        raise
    views.show_study(finished, output, file == "paper", as_json)
    if finished.results["error"].notna().any():
        raise typer.Exit(1)


def export(
    file: Annotated[Path, typer.Argument(help="An instance, or a schedule's folder.")],
    to: Annotated[
        str, flag("azure-2021, invitro, wfformat, graphml or csv; for a schedule, chrome.", metavar="FORMAT")
    ],
    output: Annotated[Path, flag("A file; for invitro and wfformat, a folder.", "-o", "--output")],
    time_unit: Annotated[str | None, flag("What one abstract unit of time is worth, like 10ms.")] = None,
    memory_unit: Annotated[str | None, flag("What one abstract unit of memory is worth, like 128MiB.")] = None,
    as_json: AsJson = False,
) -> None:
    """Write an instance or a schedule for another tool.

    Example: coldchain export w.parquet --to wfformat -o workflows
    """
    from coldchain.exports import formats
    from pipeline.cli import terminal

    loses = formats.export(file, to, output, time_unit=time_unit, memory_unit=memory_unit)
    if as_json:
        terminal.show_json({"output": str(output), "format": to, "loses": loses})
    else:
        terminal.say(f"Wrote {output}. Lost in this format: {' '.join(loses)}")


def _with_cache(trace: Given, no_cache: bool) -> Given:
    return trace | {"cache": False} if no_cache else trace


def _with_shapes(workload: Given, shapes_from: str | None) -> Given:
    return workload if shapes_from is None else workload | {"shapes_from": shapes_from}
