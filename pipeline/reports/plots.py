"""The figures of the reports, one panel at a time, on your own matplotlib axes.

Each function draws on `ax`, or else on a new figure, and returns the axes. `where` chooses a study's case, as in
`{"load": 0.5, "keep_alive": "10min"}`. What it leaves open is settled as in the report.
"""

from collections.abc import Callable, Iterable, Mapping
from typing import Any

import networkx as nx
import pandas as pd
from matplotlib.axes import Axes

from coldchain.errors import ColdchainError, choose, unknown
from coldchain.instance.model import InstanceLike
from coldchain.profile.model import Profile, ProfileLike, as_profile
from coldchain.results.breakdown import Breakdown
from coldchain.results.schedule import Schedule
from generators.fidelity.samples import open_either, samples
from pipeline.reports import detail_figures, fidelity_report, latency_figures, paper_figures, validation_report
from pipeline.reports.axes import legend_entries, looks_of
from pipeline.reports.gantt import draw_gantt
from pipeline.reports.readable import worst_groups
from pipeline.studies.findings import Findings, title_of
from pipeline.studies.paper import CENTRE, CHOICES, Grid
from pipeline.studies.statistics import metric_named
from pipeline.studies.study import Study
from pipeline.studies.tails import tail_curves
from pipeline.validation.comparison import Validation

__all__ = [
    "cold_starts",
    "distribution",
    "front",
    "gantt",
    "groups",
    "job",
    "paper_decision",
    "paper_variants",
    "split",
    "sweep",
    "tail",
    "timeline",
]
Where = Mapping[str, Any] | None


def tail(
    source: Study | Validation | Schedule | Iterable[Schedule] | Mapping[str, Schedule], *, ax: Axes | None = None
) -> Axes:
    """The share of jobs at least as slow as each latency. A study gives the case and seed of its report."""
    if isinstance(source, Validation):
        return _draw(ax, validation_report.draw_both_tails, source)
    if isinstance(source, Study):
        if source.tails is None:
            raise ColdchainError("This study kept no tail curves. Run it again with its report, or give schedules.")
        findings = Findings(source)
        looks = looks_of(dict.fromkeys([*findings.shown_policies, *source.tails["policy"]]))
        return _draw(ax, latency_figures.draw_tails, source.tails, looks, findings.time_unit)
    named = _by_name([source] if isinstance(source, Schedule) else source)
    units = {schedule.metadata["time_unit"] for schedule in named.values()}
    if len(units) != 1:
        raise ColdchainError("Give one or more schedules, all in real time or all in abstract units.")
    curves = tail_curves(
        {name: schedule.latencies() for name, schedule in named.items()},
        {name: schedule.failed for name, schedule in named.items()},
    )
    if curves.empty:
        raise ColdchainError("No job of these schedules ended well, so there is no tail to draw.")
    return _draw(ax, latency_figures.draw_tails, curves, looks_of(named), units.pop())


def sweep(study: Study, parameter: str, metric: str = "p95", *, where: Where = None, ax: Axes | None = None) -> Axes:
    """Any metric against something that the study varies, a parameter of a rule included."""
    findings, metric = Findings(study), metric_named(metric, study.own_metrics)
    case = findings.representative_case(where or {})
    if parameter in latency_figures.swept_parameters(findings):
        return _draw(ax, latency_figures.draw_parameter, findings, case, parameter, metric)
    column = findings.column_named(parameter)
    if column not in findings.varied:
        raise unknown("varied parameter", parameter, map(title_of, findings.varied))
    return _draw(ax, latency_figures.draw_sweep, findings, case, column, metric)


def front(study: Study, metric: str = "p95", *, where: Where = None, ax: Axes | None = None) -> Axes:
    """Every setting and policy by its cost, or else idle memory, and its latency. `Study.front` has the figures."""
    findings = Findings(study)
    return _draw(
        ax,
        latency_figures.draw_front,
        findings,
        findings.representative_case(where or {}),
        metric_named(metric, study.own_metrics),
    )


def split(study: Study, jobs: str = "tail", *, where: Where = None, ax: Axes | None = None) -> Axes:
    """Where the time goes, for `all` jobs or for the `tail`, which is those at or above p95."""
    findings, chosen = Findings(study), choose("jobs", jobs, {"all": "mean", "tail": "tail"})
    return _draw(ax, latency_figures.draw_split, findings, findings.representative_case(where or {}), chosen)


def groups(
    source: Breakdown | Study | Validation, metric: str = "p99", *, where: Where = None, ax: Axes | None = None
) -> Axes:
    """The groups with the highest p99, by their `mean`, `p50`, `p95`, `p99`, `cold_share` or `failed`."""
    table = worst_groups(_details(source, "groups", "by", where))
    chosen = choose(
        "metric",
        metric,
        {name.replace("_", "-"): name for name in ("mean", "p50", "p95", "p99", "cold_share", "failed")},
    )
    return _draw(ax, detail_figures.draw_groups, table, looks_of(table["policy"].unique()), chosen)


def timeline(
    source: Breakdown | Study | Validation, figure: str = "p99", *, where: Where = None, ax: Axes | None = None
) -> Axes:
    """A column of the timeline, such as `jobs`, `p99`, `cold_starts` or `queue`. A study gives means over its seeds."""
    table = _details(source, "timeline", "every", where)
    chosen = choose("figure", figure, {name.replace("_", "-"): name for name in detail_figures.TIMELINE_TITLES})
    return _draw(ax, detail_figures.draw_timeline, table, looks_of(table["policy"].unique()), chosen)


def gantt(schedule: Schedule, *, ax: Axes | None = None) -> Axes:
    """A row for each of the first 80 environments, with their first 3,000 tasks."""
    return _draw(ax, draw_gantt, schedule)


def distribution(
    subject: InstanceLike | Profile, profile: ProfileLike, field: str = "duration", *, ax: Axes | None = None
) -> Axes:
    """A field beside the trace's: any that `fidelity` compares by KS, such as `critical_path`, or `gaps`."""
    ours, source = samples(open_either(subject), as_profile(profile))
    fields = {name.replace("_", "-"): name for name in fidelity_report.shared_fields(ours, source)}
    return _draw(ax, fidelity_report.draw_distribution, ours, source, choose("field", field, fields))


def job(graph: "nx.DiGraph[Any]", *, ax: Axes | None = None) -> Axes:
    """One of `Instance.graphs()` or `Profile.workflows()`, coloured by family."""
    return _draw(ax, fidelity_report.draw_job, graph)


def cold_starts(validation: Validation, *, ax: Axes | None = None) -> Axes:
    """Predicted and observed, over time."""
    return _draw(ax, validation_report.draw_cold_starts, validation)


def paper_decision(study: Study, decision: str = "order", metric: str = "mean", *, ax: Axes | None = None) -> Axes:
    """A panel of the paper's Figure 2, from the study `paper`."""
    chosen = choose("decision", decision, {name: name for name in CHOICES})
    return _draw(ax, paper_figures.draw_decision, _grid(study, metric), chosen)


def paper_variants(study: Study, metric: str = "mean", *, where: Where = None, ax: Axes | None = None) -> Axes:
    """A panel of its Figures 3 to 6."""
    point = {choose("parameter", key, {name: name for name in CENTRE}): value for key, value in (where or {}).items()}
    return _draw(ax, paper_figures.draw_variants, _grid(study, metric), point)


def _draw(ax: Axes | None, draw: Callable[..., None], *arguments: object) -> Axes:
    if ax is None:
        from matplotlib import pyplot  # it chooses a backend, which those who bring their own axes may not want

        ax = pyplot.subplots(layout="constrained")[1]
    draw(ax, *arguments)
    entries = legend_entries([ax])
    if entries:
        ax.legend(entries.values(), entries, fontsize="small", handlelength=3)
    return ax


def _details(source: Breakdown | Study | Validation, name: str, option: str, where: Where) -> pd.DataFrame:
    table: pd.DataFrame | None = getattr(source, name, None)
    if isinstance(source, Study):
        findings = Findings(source)
        table = findings.details_of(name, findings.representative_case(where or {}))
    if table is None:
        raise ColdchainError(f"This has no {name}. Give `{option}` to `breakdown`, to `validate` or to the study.")
    return table


def _by_name(schedules: Iterable[Schedule] | Mapping[str, Schedule]) -> dict[str, Schedule]:
    if isinstance(schedules, Mapping):
        return {str(name): schedule for name, schedule in schedules.items()}
    listed = list(schedules)
    if not all(isinstance(schedule, Schedule) for schedule in listed):
        raise ColdchainError(
            "A tail needs every job's latency. Give a study, a validation, or what `schedule` returns."
        )
    named = {str(schedule.metadata["policy"]): schedule for schedule in listed}
    if len(named) < len(listed):
        raise ColdchainError("Two of these schedules are of one policy. Name them, in a dict.")
    return named


def _grid(study: Study, metric: str) -> Grid:
    if not set(CENTRE) <= set(study.results):
        raise ColdchainError("This figure needs the study `paper`.")
    return Grid(study.results, metric_named(metric))
