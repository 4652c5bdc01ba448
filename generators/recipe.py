"""The options of `generate`. An instance stores them, and they remake it."""

import zlib
from typing import TYPE_CHECKING, Annotated, Any, Literal, Self

from pydantic import Field, field_validator, model_validator

from coldchain import limits
from coldchain.keywords import Help
from coldchain.strict import Strict
from coldchain.units import Amount

if TYPE_CHECKING:
    import numpy as np

JOBS, _WORKFLOW = "Jobs and families", "A workflow definition"
_TIMES, _ARRIVALS = "Durations, setups, CPU and output", "Arrivals"
WORKFLOW_HELP = Help("Draw executions of this Step Functions definition, in JSON or YAML.", _WORKFLOW, "FILE")
CURVE_HELP = Help("A rate that changes: 0s=50/s,10min=500/s,20min=50/s, or a CSV of time and rate.", _ARRIVALS, "T=R,…")
_SEED, _SHARE = Field(ge=0, lt=2**63), Field(ge=0, le=1)
_NOT_WITH_REPLAY = ("shape", "length", "depth", "width", "density", "graphs", "applications", "popularity")
# The random streams that settle what the functions and applications are, and not when or how long they run.
_OF_THE_POPULATION = ("applications", "edges of", "setup", "cpu", "output", "duration_mean", "memory")


class GivenGraph(Strict):
    """A user's graph as plain data: each task's family, if it names one, and its parents' positions."""

    weight: float = Field(gt=0)
    families: list[str | None]
    parents: list[list[int]]


class Recipe(Strict):
    tasks: Annotated[
        int | None,
        Field(ge=1, le=limits.TASKS),
        Help("Exactly this many. Default 10,000, or 1,000 with no profile.", JOBS),
    ] = None
    seed: Annotated[int, _SEED, Help("Fixes every random choice. Default 0.")] = 0
    population_seed: Annotated[
        int | None, _SEED, Help("Fixes the functions and applications, whatever the seed.", JOBS)
    ] = None
    draw: Annotated[
        Literal["tasks", "jobs"] | None,
        Help("jobs: whole jobs like the trace's (recommended). tasks (default): each task by itself.", JOBS),
    ] = None
    # Structure
    shape: Annotated[
        str | None,
        Help(
            "chain (default for tasks), out-tree, in-tree, fork-join, layered, series-parallel, trace, or a mix: "
            "chain:3,layered:1.",
            JOBS,
        ),
    ] = None
    length: Annotated[
        str | int | None, Help("Tasks in a job, or stages. Default 2-10, or 10-20 with no profile.", JOBS, "A-B")
    ] = None
    depth: Annotated[str | int | None, Help("Levels in a job.", JOBS, "A-B")] = None
    width: Annotated[int | None, Field(ge=1), Help("The most tasks on one level.", JOBS)] = None
    density: Annotated[float | None, _SHARE, Help("layered: the chance of each optional edge. Default 0.2.", JOBS)] = (
        None
    )
    stage_width: Annotated[
        str | int | None, Help("With --draw jobs: the tasks in each node of a shape.", JOBS, "A-B")
    ] = None
    graphs: Annotated[list[GivenGraph] | None, Field(min_length=1)] = None
    # A recipe holds the definition's text, not its file's name.
    workflow: Annotated[str | None, WORKFLOW_HELP] = None
    branch: Annotated[
        dict[str, float] | None,
        Help("The chance that a Choice leads to a state.", _WORKFLOW, "STATE:NEXT=P", example="Check:Retry=0.1"),
    ] = None
    map_width: Annotated[
        dict[str, float] | None, Help("A Map's mean number of items.", _WORKFLOW, "STATE=N", example="Resize=8")
    ] = None
    call: Annotated[
        dict[str, str] | None,
        Help("The family that a Task calls, if not by its name.", _WORKFLOW, "STATE=FAMILY", example="Price=price-v2"),
    ] = None
    wait: Annotated[
        dict[str, Amount] | None,
        Help(
            "The time of a Wait, a callback, or a Task that calls no function.",
            _WORKFLOW,
            "STATE=T",
            example="Pause=5s",
        ),
    ] = None
    # Families
    families: Annotated[
        int | None,
        Field(ge=1, le=limits.FAMILIES),
        Help("Draw from this many; some may get no call. Default: all, or 50 with no profile.", JOBS),
    ] = None
    popularity: Annotated[
        Literal["runs", "jobs"] | None, Help("Draw families by their runs (default) or jobs.", JOBS)
    ] = None
    applications: Annotated[int | None, Field(ge=1, le=100_000), Help("Repeat this many fixed workflows.", JOBS)] = None
    skew: Annotated[
        float | None, Field(ge=0, le=10), Help("Zipf exponent of the applications' popularity. Default 1.", JOBS)
    ] = None
    shared: Annotated[
        float | None, _SHARE, Help("Share of their steps that call shared functions. Default 0.2.", JOBS)
    ] = None
    # Times and demands
    durations: Annotated[
        Literal["per-task", "per-family"] | None, Help("per-task (default) or per-family.", _TIMES)
    ] = None
    median_duration: Annotated[Amount | None, Help("Rescale durations to this median, like 500ms.", _TIMES)] = None
    setup: Annotated[
        Amount | None,
        Help("100ms-2s, 500ms, 2x, huawei (default for a trace), aws-lambda, aws-lambda:java or trace.", _TIMES),
    ] = None
    cpu: Annotated[
        str | float | None,
        Help("Cores that a task keeps busy: 0.5, 0.25-2, or trace (default, if it has them).", _TIMES),
    ] = None
    output_size: Annotated[
        str | int | None, Help("A task's result: 1MiB, 10KiB-5MiB, or trace (default, if it has them).", _TIMES)
    ] = None
    # Arrivals
    arrivals: Annotated[
        Literal["zero", "poisson", "bursty", "trace", "per-family"] | None,
        Help(
            "zero (default), poisson (default if paced), bursty, trace, or per-family: each function's own times.",
            _ARRIVALS,
        ),
    ] = None
    rate: Annotated[str | float | None, Help("Jobs per time, like 100/s.", _ARRIVALS)] = None
    rate_curve: Annotated[str | None, CURVE_HELP] = None
    span: Annotated[Amount | None, Help("How long jobs keep arriving, like 10min.", _ARRIVALS)] = None
    load: Annotated[float | None, Field(gt=0), Help("Pace arrivals to this load on the machines.", _ARRIVALS)] = None
    machines: Annotated[int | None, Field(ge=1, le=limits.MACHINES), Help("For a load: how many.", _ARRIVALS)] = None
    capacity: Annotated[str | int | None, Help("For a load: each machine's memory.", _ARRIVALS)] = None
    cv: Annotated[
        float | None, Field(ge=0.01, le=100), Help("bursty: the gaps' coefficient of variation. Default 3.", _ARRIVALS)
    ] = None
    # Replay
    replay: Annotated[bool, Help("Keep the trace's own runs and arrivals.", JOBS)] = False
    replay_as: Annotated[
        Literal["jobs", "runs"] | None, Help("jobs (default), or runs: each a request of its own.", JOBS)
    ] = None

    @field_validator("*")
    @classmethod
    def _refuse_empty_text(cls, value: object) -> object:
        if isinstance(value, str) and not value.strip():
            raise ValueError("Give a value, or leave it out")
        return value

    @model_validator(mode="after")
    def _refuse_options_without_effect(self) -> Self:
        paced = self.rate is not None or self.span is not None or self.load is not None or self.rate_curve
        clash = next((name for name in _NOT_WITH_REPLAY if getattr(self, name) is not None), None)
        per_family = self.arrivals == "per-family"
        whole = next((name for name in ("replay", "workflow", "popularity") if getattr(self, name)), None)
        for broken, message in (
            (
                self.draws_jobs and whole,
                f"--draw jobs takes its jobs and families from the trace, so it takes no {whole}.",
            ),
            (
                self.draws_jobs and self.durations == "per-family",
                "--draw jobs gives each job durations of its own, so it takes no per-family ones.",
            ),
            (self.stage_width is not None and not self.draws_jobs, "stage-width needs --draw jobs."),
            (
                self.rate_curve and (self.rate or self.span or self.load or self.tasks or self.replay),
                "rate-curve fixes the jobs and their times, so it takes no rate, span, load, tasks or replay.",
            ),
            (
                self.rate_curve and self.arrivals not in (None, "poisson", "bursty"),
                "rate-curve is for poisson or bursty arrivals.",
            ),
            (self.replay and clash, f"replay keeps the trace's own jobs and families, so it takes no {clash}."),
            (
                self.workflow and (clash or self.families or self.replay),
                "workflow gives the jobs and their families, so it takes no "
                f"{clash or ('replay' if self.replay else 'families')}.",
            ),
            (
                per_family and (self.replay or self.workflow),
                "A replay or a workflow has arrivals of its own, so it takes no per-family ones.",
            ),
            (
                per_family and (self.rate or self.load or self.skew is not None),
                "per-family keeps each function's own rate, so it takes no rate, load or skew. "
                "Scale it with families or applications.",
            ),
            (
                not self.workflow and (self.branch or self.map_width or self.call or self.wait),
                "branch, map-width, call and wait need a workflow.",
            ),
            (self.replay_as and not self.replay, "replay-as needs replay."),
            (
                self.applications is None and (self.skew, self.shared) != (None, None),
                "skew and shared need applications.",
            ),
            (self.cv is not None and self.arrivals not in (None, "bursty"), "cv is for bursty arrivals only."),
            (self.arrivals == "zero" and paced, "Arrivals at zero take no rate, load or span."),
            (
                (self.arrivals in ("poisson", "bursty") or self.cv) and not (paced or self.workflow),
                "These arrivals need a rate, a load or a span.",
            ),
            (self.load and (self.rate or self.span), "load sets the rate, so it takes no rate or span."),
            (
                self.rate and self.span and (self.tasks or self.replay),
                "rate and span together fix the number of jobs. Drop one.",
            ),
            (
                self.load and not (self.machines and self.capacity),
                "load is a share of a cluster: give machines and capacity.",
            ),
            (
                not self.load and (self.machines or self.capacity),
                "machines and capacity only serve load here. Give load too.",
            ),
        ):
            if broken:
                raise ValueError(message)
        return self

    @classmethod
    def stored(cls, options: dict[str, Any]) -> Self:
        """From an instance's header. coldchain 1.0 took an empty text for an option left out."""
        return cls.checked({key: value for key, value in options.items() if value != ""}, "option")

    @property
    def draws_jobs(self) -> bool:
        return self.draw == "jobs"

    @property
    def keeps_own_calls(self) -> bool:
        """Whether each family is called when the trace called it."""
        return self.replay or self.arrivals == "per-family"

    def stream(self, field: str) -> "np.random.Generator":
        """Each field has its own random stream, so that one option leaves the other fields' draws alone."""
        import numpy as np  # the command line reads this module, and starts without NumPy

        is_fixed = self.population_seed is not None and field.startswith(_OF_THE_POPULATION)
        return np.random.default_rng(
            [(self.population_seed or 0) if is_fixed else self.seed, zlib.crc32(field.encode())]
        )


def has_traced_shapes(stored: dict[str, Any] | None) -> bool:
    """Whether an instance's stored recipe has `trace` among its shapes. No other shape's name holds that word."""
    options = (stored or {}).get("options") or {}
    return "trace" in str(options.get("shape", "")).lower()
