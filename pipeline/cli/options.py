"""The flags that several commands share."""

from pathlib import Path
from typing import Annotated, Any

import typer

from coldchain.keywords import Help
from coldchain.strict import Strict
from generators.recipe import JOBS, Recipe
from pipeline.cli.flags import Flags, flag
from trace_adapters.options import SCHEDULER_HELP, WORKERS_HELP, TraceOptions
from trace_adapters.registry import REGISTRY

AsJson = Annotated[bool, flag("Print one JSON document and nothing else.", "--json")]
Seed = Annotated[int, flag("Fixes every random choice. Default 0.")]
Scheduler = Annotated[str | None, flag(SCHEDULER_HELP.text, metavar=SCHEDULER_HELP.metavar)]
WorkerCount = Annotated[int | None, flag(WORKERS_HELP.text)]
Adapter = Annotated[
    str,
    typer.Argument(help=f"One of {', '.join(REGISTRY)}."),
]
Source = Annotated[
    str | None, typer.Argument(help="A folder, a file or gs://BUCKET. Default: the trace's public bucket.")
]
InstanceFile = Annotated[Path, typer.Argument(metavar="FILE", help="An instance, Parquet or CSV.")]
_DETAIL = "In more detail"
CAPACITY = "A machine's memory: 16GiB, or a bare number in abstract units."


class RunFlags(Strict):
    """Those of every command that simulates, as they are typed."""

    platform: Annotated[
        str | None,
        Help(
            "A platform file, or a preset such as aws-lambda. `coldchain platform` lists them.", metavar="FILE|PRESET"
        ),
    ] = None
    policies: Annotated[
        tuple[str, ...],
        Help(
            "Repeat to compare: steady, ow, ef+wait, FILE.py:CLASS+wait, or paper for all 91.", None, "NAME", "--policy"
        ),
    ] = ()
    keep_alive: Annotated[str | None, Help("Remove an environment idle this long, like 10min.", metavar="T")] = None
    knowledge: Annotated[
        str | None,
        Help(
            "What policies know of durations: exact (default), family-mean, noisy:SIGMA or column:NAME. "
            "Add +hidden-branches to hide which way a Choice will go."
        ),
    ] = None
    warmup: Annotated[float | None, Help("Leave this share of the first jobs out, like 0.1.")] = None
    slo: Annotated[str | None, Help("Count the jobs that take longer than this, like 2s.", metavar="T")] = None


class DetailFlags(Strict):
    by: Annotated[
        str | None, Help("Also give results by function, or by another column such as app.", _DETAIL, "family|COLUMN")
    ] = None
    every: Annotated[str | None, Help("Also give results over time, in intervals like 1min.", _DETAIL, "T")] = None
    blame: Annotated[
        str | None, Help("Also give the functions that jobs at or above this percentile waited on.", _DETAIL, "99")
    ] = None


Given = dict[str, Any]
DetailOptions = Annotated[Given, Flags(DetailFlags)]
Require = Annotated[
    list[str] | None, flag("Exit with 3 unless every policy meets this. Repeat it for several.", metavar="'p99<=2s'")
]
RunOptions = Annotated[Given, Flags(RunFlags)]
TraceFlags = Annotated[Given, Flags(TraceOptions)]
WorkloadFlags = Annotated[Given, Flags(Recipe)]
# `run` has a seed and a cluster of its own, which serve the simulation too.
RunWorkloadFlags = Annotated[Given, Flags(Recipe, but=("seed", "machines", "capacity"))]
ShapesFrom = Annotated[str | None, flag("Take the DAGs of this other profile.", panel=JOBS, metavar="PROFILE")]
NoCache = Annotated[bool, flag("Keep no downloads.", "--no-cache", panel="Trace")]
ReportIn = Annotated[Path | None, flag("Draw an HTML report into this folder.", "-o", "--output", metavar="DIR")]
