"""Predicted beside observed: both tails, and cold starts over time."""

from functools import partial
from pathlib import Path

import numpy as np
from matplotlib.axes import Axes

from coldchain.units import MICROSECONDS
from pipeline.reports.axes import OURS, REAL, Look, add_grid, time_axis
from pipeline.reports.detail_figures import add_groups, add_timeline
from pipeline.reports.latency_figures import draw_tails
from pipeline.reports.layout import Drawing
from pipeline.reports.page import Page
from pipeline.reports.readable import readable
from pipeline.studies.tails import tail_curves
from pipeline.validation.comparison import Validation

_LOOKS: dict[str, Look] = {"observed": REAL | {"label": "observed"}, "predicted": OURS | {"label": "predicted"}}
_POINTS = 400


def write_validation_report(folder: Path, title: str, result: Validation) -> None:
    page = Page(title, result.finding(), result.notes)
    caption = "The share of jobs that are at least so slow, and cold starts since the first arrival."
    panels = [partial(draw, result=result) for draw in (draw_both_tails, draw_cold_starts)]
    page.add_figure("validation", "Predicted and observed", caption, Drawing(panels))
    page.add_table("validation", "Figures", "The error is predicted ÷ observed − 1.", result.table())
    if result.timeline is not None:
        add_timeline(page, result.timeline, _LOOKS)
    if result.groups is not None:
        add_groups(page, result.groups, _LOOKS, "group")
    if result.blame is not None:
        page.add_table(
            "blame", "Families most to blame", "Time on the critical path per slow job.", readable(result.blame)
        )
    page.write(folder)


def draw_both_tails(axes: Axes, result: Validation) -> None:
    known = {side: latencies for side, (latencies, _, _) in result.samples.items() if latencies is not None}
    curves = tail_curves(known, {side: getattr(result, side)["failed"] or 0 for side in known})
    # Pooled runs reach further into the tail than one does, and that part has nothing to meet.
    least = {side: result.samples[side][2] / len(latencies) for side, latencies in known.items()}
    draw_tails(axes, curves[curves["share"] >= curves["policy"].map(least)], _LOOKS, MICROSECONDS)


def draw_cold_starts(axes: Axes, result: Validation) -> None:
    known = {side: (times, runs) for side, (_, times, runs) in result.samples.items() if times is not None}
    moments = np.linspace(0, max(times.max(initial=1) for times, _ in known.values()), _POINTS)
    title, size = time_axis("time", moments[-1], MICROSECONDS)
    for side, (times, runs) in known.items():
        axes.step(
            moments / size, np.searchsorted(np.sort(times), moments, "right") / runs, where="post", **_LOOKS[side]
        )
    axes.set(xlabel=title, ylabel="cold starts so far", ylim=(0, None))
    add_grid(axes)
