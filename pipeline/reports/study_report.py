"""The report of a study, a run or the demo."""

import re
import warnings
from collections.abc import Mapping
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

import pandas as pd
import pyarrow as pa

from coldchain.display import shortened
from coldchain.files.atomic import replacing_file
from coldchain.results.meter import LastReading
from coldchain.results.metrics import PARTS_OF_LATENCY
from coldchain.results.schedule import Schedule
from coldchain.units import format_number, format_time, idle_memory_axis
from pipeline.reports.axes import looks_of
from pipeline.reports.gantt import MOST_ENVIRONMENTS, add_gantt
from pipeline.reports.latency_figures import draw_front, draw_split, draw_sweep, draw_tails
from pipeline.reports.layout import Drawing
from pipeline.reports.page import Page
from pipeline.reports.paper_figures import add_paper_figures
from pipeline.studies.cases import CaseRunner
from pipeline.studies.findings import Case, Findings, matching, title_of
from pipeline.studies.paper import CENTRE, claims, in_words
from pipeline.studies.plan import Plan
from pipeline.studies.study import FORMAT, TAILS, Study
from pipeline.studies.tables import case_table, front_table, latency_table, ranking_table
from pipeline.studies.tails import tail_curves

_MOST_SWEEPS, _MOST_TABLE_ROWS = 4, 5000


def write_study_report(
    folder: Path,
    plan: Plan,
    study: Study,
    notes: list[str],
    is_paper: bool = False,
    focus: Mapping[str, Any] | None = None,
    has_schedules: bool = True,
) -> Study:
    """Figures are of one case: a telling one, with the values in `focus`. Returns the study with its tails."""
    findings = Findings(study)
    page = Page(plan.name, findings.headline(), notes, plan.credit, study.method)
    wanted = CENTRE if is_paper else focus or {}
    case = findings.representative_case(wanted if matching(findings.summary, wanted)["p95"].notna().any() else {})
    usual = [column for column in ("platform", "machines", "capacity") if pd.notna(case.get(column))]
    where = findings.describe(case, dict.fromkeys([*findings.varied, *usual]))
    seed, schedules = _rerun(plan, findings, case) if has_schedules else (0, {})
    if schedules:
        curves = tail_curves({name: schedule.latencies() for name, schedule in schedules.items()})
        study = replace(study, tails=curves.assign(seed=seed, case=where))
        with replacing_file(folder / TAILS) as draft:
            FORMAT.write_table(draft, pa.Table.from_pandas(study.tails, preserve_index=False))
        tails = partial(draw_tails, curves=curves, looks=looks_of(findings.shown_policies), unit=plan.time_unit)
        page.add_figure(
            "tail", "The tail", f"Seed {seed} with {where}. Further left is better.", Drawing([tails], 3.8, 2.3)
        )
    if is_paper:
        add_paper_figures(page, study.results)
        caption = "The paper reports means. The p95 rows are ours."
        page.add_table("claims", "The paper's claims", caption, in_words(claims(study.results)))
    _add_main_tables(page, plan, findings)
    if not is_paper:
        _add_sweeps(page, findings, case)
        _add_front(page, findings, case)
    _add_split(page, plan, findings, case, where)
    if schedules:
        _add_blame(page, plan, findings, seed, schedules)
    page.write(folder)
    return study


def _add_main_tables(page: Page, plan: Plan, findings: Findings) -> None:
    over = f"over {len(plan.seeds)} seeds" if len(plan.seeds) > 1 else "of one seed"
    if findings.summary["mean_low"].notna().any():
        over += ", with 95% intervals in brackets"
    if len(plan.policies) > 1:
        caption = f"Ratios on the same instances, {over}. Below 1 is better."
        if (cases := findings.ranking["cases"].max()) > 1:
            caption += f" Each is a geometric mean over up to {cases:,} cases."
        tables = ranking_table(findings), ranking_table(findings, ["p95"])
        page.add_table("ranking", f"Against {findings.baseline}", caption, *tables)
    if len(findings.summary) <= _MOST_TABLE_ROWS:
        warmup = f" The first {100 * plan.warmup:g}% of jobs are left out as warm-up." * bool(
            findings.study.results["warmup"].any()
        )
        page.add_table(
            "latency", "Latency", f"Averages {over}.{warmup}", latency_table(findings), case_table(findings, ["p95"])
        )


def _add_sweeps(page: Page, findings: Findings, case: Case) -> None:
    for column in findings.varied[:_MOST_SWEEPS]:
        if findings.shown_rows(case, but=[column])[column].nunique(dropna=False) > 1:
            panels = [
                partial(draw_sweep, findings=findings, case=case, column=column, metric=m) for m in ("mean", "p95")
            ]
            caption = f"Bands are 95% intervals, cut at the lower bound.{_held(findings, case, [column])}"
            name = re.sub(r"[^\w.-]", "_", f"sweep-{title_of(column)}")
            page.add_figure(name, f"Latency against {title_of(column)}", caption, Drawing(panels))


def _add_front(page: Page, findings: Findings, case: Case) -> None:
    if not findings.varied or len(rivals := findings.rivals(case, "p95")) < 2:
        return
    expense = "cost" if rivals["expense_kind"].iloc[0] == "cost" else "idle memory"
    varied = ", ".join(map(title_of, findings.settings))
    points = f"each policy and each choice of {varied}" if varied else "each policy"
    caption = (
        f"A point for {points}. Filled points are on the front: no other has both less {expense} and a shorter tail. "
        f"Bars are 95% intervals, and saturated runs are left out.{_held(findings, case, findings.settings)}"
    )
    panels = [partial(draw_front, findings=findings, case=case, metric=metric) for metric in ("p95", "p99")]
    page.add_figure("front", f"The tail against {expense}", caption, Drawing(panels))
    if rivals["on_front"].any():
        caption = f"No other choice has both less {expense} and a lower p95.{_held(findings, case, findings.settings)}"
        page.add_table("front", "The front", caption, front_table(findings, case, "p95"))


def _held(findings: Findings, case: Case, shown: list[str]) -> str:
    held = findings.describe(case, [column for column in findings.varied if column not in shown])
    return f" With {held}." * bool(held)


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
    page.add_table("other", "Other figures", f"With {where}. No scheduler can beat the bounds.", pd.DataFrame(table))


def _add_blame(page: Page, plan: Plan, findings: Findings, seed: int, schedules: dict[str, Schedule]) -> None:
    unit = plan.time_unit
    blamed = pd.concat(run.blame(3).assign(policy=name) for name, run in schedules.items())
    table = {"policy": blamed["policy"], "family": blamed["family"].map(partial(shortened, width=60))}
    parts = [part for part in PARTS_OF_LATENCY if part in blamed]
    table |= {part.replace("_", " "): blamed[part].fillna(0).map(partial(format_time, unit=unit)) for part in parts}
    caption = f"Time on the critical path per job at or above p95, in seed {seed}."
    page.add_table(
        "blame", "Families most to blame", caption, pd.DataFrame({title: list(cells) for title, cells in table.items()})
    )
    best = schedules[next((name for name in findings.ranking["policy"] if name in schedules), next(iter(schedules)))]
    if len(best.environments) <= MOST_ENVIRONMENTS and len(best.tasks) <= 500:
        add_gantt(page, best)


def _rerun(plan: Plan, findings: Findings, focus: Case) -> tuple[int, dict[str, Schedule]]:
    """A study keeps no schedules, so its first good seed of this case is run again."""
    results = findings.study.results
    good = matching(results, focus).dropna(subset="p95")
    good = good[good["policy"].isin(findings.shown_policies)]
    good = good if len(good) else matching(results, focus).dropna(subset="p95").head(1)
    case = list(plan.cases())[good.index[0] // len(plan.policies)]
    names, runner, schedules = set(good["policy"][good["seed"] == case.seed]), CaseRunner.of(plan), {}
    with warnings.catch_warnings(action="ignore"):
        simulator = runner.simulator(case, runner.instance(case))
    for policy in runner.policies_of(case):
        if policy.name in names:
            simulator.row(policy, [last := LastReading()])
            schedules[policy.name] = simulator.schedule(policy, last.reading)
    return case.seed, schedules
