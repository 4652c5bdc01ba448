"""The analyses of the paper's Figures 2 to 6, for the mean and for p95."""

from functools import partial
from itertools import product
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from coldchain.simulator.policy import Policy
from pipeline.reports.axes import add_legend, panels
from pipeline.reports.page import COLOURS, Page
from pipeline.studies.paper import CENTRE, CHOICES, FAMILIES, LENGTHS, SETUPS, Grid

_ORDERS = ("fifo", "ef", "sw")
_VARIANTS = ["", "start", "wait", "wait+start"]
_FIGURES: dict[str, tuple[str, list[dict[str, Any]]]] = {
    "3": ("chain length", [{"length": length} for length in LENGTHS]),
    "4": ("families", [{"families": families} for families in FAMILIES]),
    "5": ("setup time", [{"setup": setup} for setup in SETUPS]),
    "6": ("cluster", [{"machines": m, "capacity": q} for m, q in ((5, 20), (20, 20), (50, 10), (50, 50))]),
}


def add_paper_figures(page: Page, results: pd.DataFrame) -> None:
    grids = {metric: Grid(results, metric) for metric in ("mean", "p95")}
    caption = (
        "Latency against the best choice for that decision, all else held. Boxes span the quartiles, whiskers "
        "5% to 95%."
    )
    page.add_figure("paper-2", "Figure 2: each decision by itself", caption, partial(_decisions, grids))
    for number, (what, points) in _FIGURES.items():
        held = ", ".join(f"{key} {value}" for key, value in CENTRE.items() if key not in points[0])
        caption = f"Latency over the instances with {held}, under lru."
        page.add_figure(f"paper-{number}", f"Figure {number}: {what}", caption, partial(_variants, grids, points))


def _boxes(axes: Axes, samples: list[Any], positions: list[float], colours: list[str]) -> list[Any]:
    names = ("whislo", "q1", "med", "q3", "whishi")
    boxes = [dict(zip(names, np.percentile(sample, [5, 25, 50, 75, 95]), strict=True)) for sample in samples]
    drawn = axes.bxp(
        boxes,
        positions,
        widths=0.75,
        patch_artist=True,
        showfliers=False,
        showcaps=False,
        medianprops={"color": "black"},
    )
    for box, colour in zip(drawn["boxes"], colours, strict=True):
        box.set(facecolor=colour, edgecolor=colour)
    axes.grid(axis="y")
    return list(drawn["boxes"])


def _decisions(grids: dict[str, Grid]) -> Figure:
    figure, cells = panels(len(CHOICES), 2, height=5, width_ratios=[5, 4.5, 2.5, 3])
    for axes, (metric, decision) in zip(cells, product(grids, CHOICES), strict=True):
        ratios = grids[metric].relative(decision)
        _boxes(axes, list(ratios.values()), list(range(len(ratios))), [COLOURS[2]] * len(ratios))
        axes.set_xticks(range(len(ratios)), list(ratios))
        axes.set(title=decision if metric == "mean" else "", ylabel=f"{metric} ÷ best" if decision == "order" else "")
    return figure


def _variants(grids: dict[str, Grid], points: list[dict[str, Any]]) -> Figure:
    figure, cells = panels(len(points), 2, height=5.4)
    names = ["ow", *(Policy(order, *filter(None, [variant])).name for order, variant in product(_ORDERS, _VARIANTS))]
    positions = [0, *(1.8 + 4.8 * group + i for group in range(len(_ORDERS)) for i in range(len(_VARIANTS)))]
    for axes, (metric, point) in zip(cells, product(grids, points), strict=True):
        rows = grids[metric].table[grids[metric].where(**CENTRE | point)]
        boxes = _boxes(axes, [rows[name] for name in names], positions, [COLOURS[0], *COLOURS[1:5] * len(_ORDERS)])
        axes.set_xticks([0, 3.3, 8.1, 12.9], ["ow", *_ORDERS])
        title = ", ".join(f"{key} {value}" for key, value in point.items()) if metric == "mean" else ""
        axes.set(title=title, ylabel=f"{metric} latency" if point is points[0] else "")
    add_legend(figure, dict(zip(["def", *_VARIANTS[1:]], boxes[1:5], strict=True)))
    return figure
