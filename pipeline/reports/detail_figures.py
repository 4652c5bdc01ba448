"""Results by group and over time, as figures."""

from functools import partial

import numpy as np
import pandas as pd
from matplotlib.axes import Axes

from coldchain.units import ABSTRACT
from pipeline.reports.axes import Look, add_grid, label, plain_log_ticks, time_axis, with_failures
from pipeline.reports.layout import Drawing
from pipeline.reports.page import Page
from pipeline.reports.readable import readable, worst_groups
from pipeline.studies.statistics import failed_shares

TIMELINE_TITLES = {
    "jobs": "jobs that arrived",
    "mean": "mean latency",
    "p95": "p95 latency",
    "p99": "p99 latency",
    "failed": "jobs that failed (%)",
    "cold_starts": "cold starts",
    "queue": "calls queued",
    "in_flight": "calls in flight",
    "environments": "environments",
    "memory": "memory held",
}
_SHOWN_OVER_TIME = ("jobs", "p99", "cold_starts", "queue", "environments", "memory")
_LATENCIES = ("mean", "p50", "p95", "p99")


def add_groups(page: Page, groups: pd.DataFrame, looks: dict[str, Look], by: str, of_what: str = "") -> None:
    worst = worst_groups(groups)
    if worst["group"].nunique(dropna=False) > 1:
        what = "A call's latency runs from its release to its end" if groups["of"].iloc[0] == "calls" else "Of jobs"
        caption = f"Those with the highest p99, of {groups['group'].nunique(dropna=False):,}. {what}. {of_what}".strip()
        metrics = ("p99", "failed" if failed_shares(worst).any() else "cold_share")
        panels = [partial(draw_groups, groups=worst, looks=looks, metric=metric) for metric in metrics]
        page.add_figure("groups", f"The slowest, by {by}", caption, Drawing(panels, 3.0, 1.8))
        page.add_table("groups", f"The slowest, by {by}", caption, readable(worst))


def add_timeline(page: Page, timeline: pd.DataFrame, looks: dict[str, Look], of_what: str = "") -> None:
    known = [name for name in _SHOWN_OVER_TIME if timeline[name].notna().any()]
    if failed_shares(timeline).any():
        known = [*known[:2], "failed", *known[2:5]]
    panels = [partial(draw_timeline, timeline=timeline, looks=looks, figure=name) for name in known]
    caption = f"Latency is of the jobs that arrived in each interval, and levels are means over it. {of_what}".strip()
    page.add_figure("timeline", "Over time", caption, Drawing(panels, 2.2, 1.3, 3))


def draw_groups(axes: Axes, groups: pd.DataFrame, looks: dict[str, Look], metric: str) -> None:
    names = pd.Index(groups["group"].unique())
    is_latency = metric in _LATENCIES
    title, size, looks = "failed (%)" if metric == "failed" else "cold tasks (%)", 0.01, with_failures(looks, groups)
    if is_latency:
        title, size = time_axis(f"{metric} latency", groups[metric].median(), groups["time_unit"].iloc[0])
    for number, (policy, own) in enumerate(groups.groupby("policy", sort=False)):
        heights = names.get_indexer(pd.Index(own["group"])) + 0.6 * ((number + 0.5) / len(looks) - 0.5)
        look: Look = {"marker": "o"} | looks[str(policy)] | {"linestyle": ""}
        axes.plot(own[metric] / size, heights, **look)
    axes.set_yticks(np.arange(len(names)), [label("(none)" if pd.isna(name) else name, 20) for name in names])
    axes.set(xlabel=title, ylim=(len(names) - 0.5, -0.5))
    if is_latency and 4 * groups[metric].min() < groups[metric].max():
        axes.set_xscale("log")
        plain_log_ticks(axes.xaxis, most=6)
    else:
        top = float(groups[metric].fillna(0).max()) / size or 1
        axes.set_xlim(-0.03 * top, 1.08 * top)
    add_grid(axes, "x")


def draw_timeline(axes: Axes, timeline: pd.DataFrame, looks: dict[str, Look], figure: str) -> None:
    unit, starts = timeline["time_unit"].iloc[0], np.sort(timeline["start"].unique())
    length = starts[1] - starts[0] if len(starts) > 1 else 1
    clock, tick = time_axis("time", (starts[-1] + length) / 2, unit)
    title, size = TIMELINE_TITLES[figure], 0.01 if figure == "failed" else 1
    looks = with_failures(looks, timeline)
    if figure in _LATENCIES:
        title, size = time_axis(title, timeline[figure].median(), unit)
    elif figure == "memory" and timeline["memory_unit"].iloc[0] != ABSTRACT:
        title, size = f"{title} (GiB)", 1024
    for policy, own in timeline.groupby("policy", sort=False):
        look: Look = looks[str(policy)] | {"marker": ""}
        values = own[figure].to_numpy(float) / size
        axes.step(
            np.append(own["start"], starts[-1] + length) / tick, np.append(values, values[-1]), where="post", **look
        )
    axes.set(xlabel=clock, ylabel=title)
    if figure in _LATENCIES and 20 * timeline[figure].min() < timeline[figure].max():
        axes.set_yscale("log")
        plain_log_ticks(axes.yaxis, most=6)
    else:
        top = float(timeline[figure].fillna(0).max()) / size or 1
        axes.set_ylim(-0.03 * top, 1.08 * top)
    add_grid(axes)
