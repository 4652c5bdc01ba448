"""The report of a study, a run or the demo."""

import re
from collections.abc import Mapping
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

import pandas as pd
import pyarrow as pa

from coldchain.files.atomic import replacing_file
from coldchain.results.caveats import too_few_jobs
from coldchain.results.metrics import COSTS, TIMES
from coldchain.units import format_number, format_share, format_time, idle_memory_axis
from pipeline.reports.axes import looks_of
from pipeline.reports.detail_figures import add_groups, add_timeline
from pipeline.reports.gantt import MOST_ENVIRONMENTS, add_gantt
from pipeline.reports.latency_figures import (
    draw_front,
    draw_parameter,
    draw_split,
    draw_sweep,
    draw_tails,
    swept_parameters,
)
from pipeline.reports.layout import Drawing
from pipeline.reports.page import Page
from pipeline.reports.paper_figures import add_paper_figures
from pipeline.reports.pictured_run import USUAL_BLAME, PicturedRun
from pipeline.reports.readable import readable
from pipeline.studies.findings import Case, Findings, matching, title_of
from pipeline.studies.paper import CENTRE, claims, in_words
from pipeline.studies.plan import Plan
from pipeline.studies.statistics import TAIL_FIGURES
from pipeline.studies.stored import FORMAT, TAILS
from pipeline.studies.study import Study
from pipeline.studies.tables import case_table, front_table, latency_table, ranking_table

_MOST_SWEEPS, _MOST_TABLE_ROWS = 4, 5000


def write_study_report(
    folder: Path,
    plan: Plan,
    study: Study,
    notes: list[str],
    is_paper: bool = False,
    focus: Mapping[str, Any] | None = None,
    can_rerun: bool = True,
) -> Study:
    """Figures are of one case: a telling one, with the values in `focus`. Returns the study with its tails."""
    findings = Findings(study)
    page = Page(plan.name, findings.headline(), notes, plan.credit, study.method)
    if findings.summary["p95"].isna().all():  # every job failed
        _add_main_tables(page, plan, findings)
        page.write(folder)
        return study
    wanted = CENTRE if is_paper else focus or {}
    case = findings.representative_case(wanted if matching(findings.summary, wanted)["p95"].notna().any() else {})
    page.case = where = _but(findings, case, [])
    run = PicturedRun.of(plan, findings, case) if can_rerun else None
    if run:
        study = replace(study, tails=run.curves.assign(seed=run.seed, case=where))
        with replacing_file(folder / TAILS) as draft:
            FORMAT.write_table(draft, pa.Table.from_pandas(study.tails, preserve_index=False))
        tails = partial(draw_tails, curves=run.curves, looks=looks_of(findings.shown_policies), unit=plan.time_unit)
        caption = f"Seed {run.seed} with {where}. Further left is better."
        page.add_figure("tail", "The tail", caption, Drawing([tails], 3.8, 2.3), f"seed {run.seed}, {where}")
    _add_details(page, plan, findings, case, run)
    if is_paper:
        page.case = ""  # its panels name their own
        add_paper_figures(page, study.results)
        page.case = where
        caption = "The paper reports means. The p95 rows are ours."
        page.add_table("claims", "The paper's claims", caption, in_words(claims(study.results)))
    _add_main_tables(page, plan, findings)
    if not is_paper:
        _add_sweeps(page, findings, case)
        _add_front(page, findings, case)
    _add_split(page, plan, findings, case, where)
    if run:
        _add_blame(page, plan, findings, run)
    page.write(folder)
    return study


def _add_main_tables(page: Page, plan: Plan, findings: Findings) -> None:
    over = f"over {len(plan.seeds)} seeds" if len(plan.seeds) > 1 else "of one seed"
    if findings.summary["mean_low"].notna().any():
        over += ", with 95% intervals in brackets"
    if len(plan.policies) > 1:
        caption = f"Ratios on the same instances, {over}. Below 1 is better."
        cases = findings.ranking["cases"].max()
        if cases > 1:
            caption += f" Each is a geometric mean over up to {cases:,} cases."
        tables = ranking_table(findings), ranking_table(findings, [plan.metric])
        page.add_table("ranking", f"Against {findings.baseline}", caption, *tables)
    if len(findings.summary) <= _MOST_TABLE_ROWS:
        has_warmup = findings.study.results["warmup"].any()
        warmup = f" The first {100 * plan.warmup:g}% of jobs are left out as warm-up." if has_warmup else ""
        page.add_table(
            "latency",
            "Latency",
            f"Averages {over}.{warmup}",
            latency_table(findings),
            case_table(findings, [plan.metric]),
        )
        caption = f"Averages {over}. Fairness is 1 where every function is slowed alike."
        thin = too_few_jobs(int(findings.study.results["jobs"].min()), TAIL_FIGURES)
        page.add_table("more", "More of the tail", " ".join([caption, *thin]), case_table(findings, TAIL_FIGURES))


def _add_sweeps(page: Page, findings: Findings, case: Case) -> None:
    metrics = ("mean", "p95" if findings.metric == "mean" else findings.metric)
    if findings.has_failures and "failed" not in metrics:
        metrics = (metrics[1], "failed")
    subject = "Latency" if findings.metric in TIMES else f"Latency and {findings.metric}"
    for parameter in swept_parameters(findings)[:_MOST_SWEEPS]:
        panels = [partial(draw_parameter, findings=findings, case=case, parameter=parameter, metric=m) for m in metrics]
        caption = f"Bands are 95% intervals. A policy without it is a level line.{_held(findings, case, [])}"
        page.add_figure(
            re.sub(r"[^\w.-]", "_", f"parameter-{parameter}"),
            f"{subject} against {parameter}",
            caption,
            Drawing(panels),
        )
    for column in findings.varied[:_MOST_SWEEPS]:
        if findings.shown_rows(case, but=[column])[column].nunique(dropna=False) > 1:
            panels = [partial(draw_sweep, findings=findings, case=case, column=column, metric=m) for m in metrics]
            caption = f"Bands are 95% intervals, cut at the lower bound.{_held(findings, case, [column])}"
            name = re.sub(r"[^\w.-]", "_", f"sweep-{title_of(column)}")
            page.add_figure(
                name, f"{subject} against {title_of(column)}", caption, Drawing(panels), _but(findings, case, [column])
            )


def _add_front(page: Page, findings: Findings, case: Case) -> None:
    metric = "p95" if findings.metric in (*COSTS, "idle_memory_time") else findings.metric
    if not findings.varied or findings.summary[metric].isna().all():
        return
    rivals = findings.rivals(case, metric)
    if len(rivals) < 2:
        return
    better = f"a {'higher' if findings.study.maximizes(metric) else 'lower'} {metric}"
    expense = "cost" if rivals["expense_kind"].iloc[0] == "cost" else "idle memory"
    varied = ", ".join(map(title_of, findings.settings))
    unless = " Only those that fail the fewest jobs can be on it." if findings.has_failures else ""
    points = f"each policy and each choice of {varied}" if varied else "each policy"
    caption = (
        f"A point for {points}. Filled points are on the front: no other has both less {expense} and {better}. "
        f"Bars are 95% intervals, and saturated runs are left out.{unless}{_held(findings, case, findings.settings)}"
    )
    panels = [
        partial(draw_front, findings=findings, case=case, metric=m)
        for m in (metric, "p99" if metric == "p95" else "p95")
    ]
    page.add_figure(
        "front", f"The tail against {expense}", caption, Drawing(panels), _but(findings, case, findings.settings)
    )
    if rivals["on_front"].any():
        caption = f"No other choice has both less {expense} and {better}.{_held(findings, case, findings.settings)}"
        page.add_table("front", "The front", caption, front_table(findings, case, metric))


def _but(findings: Findings, case: Case, shown: list[str]) -> str:
    """The case, but for the columns that a figure varies."""
    usual = [column for column in ("platform", "machines", "capacity") if pd.notna(case.get(column))]
    follows = findings.implied if any(column == "platform" or "." in column for column in shown) else []
    return findings.describe(
        case, [c for c in dict.fromkeys([*findings.varied, *usual]) if c not in (*shown, *follows)]
    )


def _held(findings: Findings, case: Case, shown: list[str]) -> str:
    held = findings.describe(case, [column for column in findings.varied if column not in shown])
    return f" With {held}." if held else ""


def _add_split(page: Page, plan: Plan, findings: Findings, case: Case, where: str) -> None:
    rows = findings.shown_rows(case).dropna(subset="p95")
    caption = f"Each job's latency along its critical path, averaged over the seeds, with {where}."
    panels = [partial(draw_split, findings=findings, case=case, jobs=jobs) for jobs in ("mean", "tail")]
    page.add_figure(
        "split", "Why is the tail slow?", caption, Drawing(panels, 1.1 + 0.35 * len(rows), 0.7 + 0.17 * len(rows))
    )
    time, (idle, scale) = partial(format_time, unit=plan.time_unit), idle_memory_axis(plan.time_unit, plan.memory_unit)
    table = {
        "policy": rows["policy"],
        "slowdown": rows["slowdown"].map(format_number),
        "cold tasks": rows["cold_share"].map("{:.1%}".format),
        idle: (rows["idle_memory_time"] / scale).map(format_number),
        **{name.replace("_", " "): rows[name].map(time) for name in ("mean", "mean_bound", "p95", "p95_bound")},
    }
    table |= {"failed jobs": rows["failed"].map(format_share)} if findings.has_failures else {}
    page.add_table("other", "Other figures", f"With {where}. No scheduler can beat the bounds.", pd.DataFrame(table))


def _add_details(page: Page, plan: Plan, findings: Findings, case: Case, run: PicturedRun | None) -> None:
    """From all seeds if the study kept them, and else from the run that is pictured."""
    looks, kept = looks_of(findings.shown_policies), f"Means over the seeds, with {page.case}."
    rerun = f"Seed {run.seed} with {page.case}." if run else ""
    timeline = findings.details_of("timeline", case)
    if timeline is not None:
        add_timeline(page, timeline, looks, kept)
    elif run and run.details.timeline is not None and (plan.measures.every or run.rate_varies()):
        add_timeline(page, run.details.timeline, looks, rerun)
    groups = findings.details_of("groups", case)
    if groups is not None:
        add_groups(page, groups, looks, str(plan.measures.by), kept)
    elif run and run.details.groups is not None:
        add_groups(page, run.details.groups, looks, plan.measures.by or "family", rerun)


def _add_blame(page: Page, plan: Plan, findings: Findings, run: PicturedRun) -> None:
    assert run.details.blame is not None
    percentile = plan.measures.blame or USUAL_BLAME
    caption = f"Time on the critical path per job at or above p{percentile:g}, in seed {run.seed}."
    blamed = run.details.blame.groupby("policy", sort=False).head(3).drop(columns="total")
    page.add_table("blame", "Families most to blame", caption, readable(blamed))
    if run.schedules:
        best = run.schedules[
            next(name for name in (*findings.ranking["policy"], *run.schedules) if name in run.schedules)
        ]
        if len(best.environments) <= MOST_ENVIRONMENTS and best.tasks["start"].notna().any():
            add_gantt(page, best)
