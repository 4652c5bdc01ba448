"""A small schedule, drawn with a row per environment."""

from functools import partial

import pandas as pd
from matplotlib.axes import Axes

from coldchain.errors import ColdchainError
from coldchain.results.schedule import Schedule, lanes, runs_of
from coldchain.units import format_share
from pipeline.reports.axes import COLOURS, label, time_axis
from pipeline.reports.layout import Drawing
from pipeline.reports.page import Page

MOST_ENVIRONMENTS = 80
_MOST_TASKS = 3000
_SETUP = {"facecolor": "#e3e7eb", "edgecolor": "#8a949e", "hatch": "////", "linewidth": 0, "label": "setup"}


def add_gantt(page: Page, schedule: Schedule) -> None:
    environments, tasks = _shown(schedule)
    caption = "A row per environment, grouped by machine. Tasks are coloured by job."
    if schedule.failed:
        caption += f" {format_share(schedule.failed)} of the jobs failed. Attempts that never started are not drawn."
    if len(tasks) < len(runs_of(schedule)):
        caption += (
            f" Only {len(tasks):,} of {len(runs_of(schedule)):,} tasks are shown: the first in the first environments."
        )
    heights = (1 + 0.2 * len(environments), 0.7 + 0.11 * len(environments))
    drawing = Drawing([partial(draw_gantt, schedule=schedule)], *heights)
    page.add_figure("gantt", f"The schedule under {schedule.metadata['policy']}", caption, drawing)


def _shown(schedule: Schedule) -> tuple[pd.DataFrame, pd.DataFrame]:
    runs = runs_of(schedule)
    tasks = runs[runs["environment"] < MOST_ENVIRONMENTS].nsmallest(_MOST_TASKS, "start")
    return schedule.environments.head(MOST_ENVIRONMENTS), tasks


def draw_gantt(axes: Axes, schedule: Schedule) -> None:
    (environments, tasks), unit = _shown(schedule), schedule.metadata["time_unit"]
    if tasks.empty:
        raise ColdchainError("No task of this schedule started, so there is nothing to draw.")
    first, last = environments["created"].min(), tasks["end"].max()
    title, size = time_axis("time", last, unit)
    rows = environments.sort_values(["machine", "environment"]).reset_index(drop=True)
    created, ready = rows["created"] / size, rows["ready"].fillna(rows["removed"]).astype(float) / size
    axes.hlines(
        rows.index,
        ready,
        rows["removed"].fillna(last).astype(float).clip(upper=last) / size,
        "#c5ccd3",
        linewidth=1,
        zorder=0,
    )
    axes.barh(rows.index, ready - created, 0.75, created, **_SETUP)  # type: ignore[arg-type]
    colours = [COLOURS[1:][job % (len(COLOURS) - 1)] for job in pd.factorize(tasks["job"])[0]]
    row = pd.Index(rows["environment"]).get_indexer(pd.Index(tasks["environment"]))
    lane = pd.Series(lanes(tasks))
    height = 0.75 / (lane.groupby(row).transform("max") + 1)
    axes.barh(
        row - 0.375 + (lane + 0.5) * height,
        (tasks["end"] - tasks["start"]) / size,
        height,
        tasks["start"] / size,
        color=colours,
        edgecolor="white",
        linewidth=0.4,
        label="task",
    )
    has_failed = (tasks["outcome"] != "ok").to_numpy()
    if has_failed.any():
        middles = (row - 0.375 + (lane + 0.5) * height)[has_failed]
        axes.plot(tasks["end"][has_failed] / size, middles, "kx", markersize=5, label="failed")
    for top in rows.index[rows["machine"].diff() > 0]:
        axes.axhline(top - 0.5, color="#55606c", linewidth=0.5)
    axes.set_yticks(
        rows.index,
        [f"machine {m}: {label(f, 16)}" for m, f in zip(rows["machine"], rows["family"], strict=True)],
        fontsize="small",
    )
    axes.set(xlabel=title, xlim=(first / size, (last + (last - first) / 100) / size), ylim=(len(rows) - 0.4, -0.6))
