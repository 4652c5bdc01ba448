"""What all figures share: looks, units, ticks and labels."""

from collections.abc import Iterable
from itertools import cycle
from typing import Any

import matplotlib
import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.axis import Axis
from matplotlib.ticker import FuncFormatter, LogLocator, MaxNLocator, NullFormatter

from coldchain.display import shortened
from coldchain.units import display_unit, format_share
from pipeline.reports.markup import as_latex

# Okabe and Ito's colours, which colour-blind readers can tell apart.
COLOURS = ["#555555", "#e69f00", "#56b4e9", "#009e73", "#cc79a7", "#d55e00", "#0072b2", "#bfb300"]
GRID, RULE = "#e4e8ec", "#9aa4ae"
# What was real is a broad pale line, and ours a thin dark one on it.
REAL: dict[str, Any] = {"color": "#b8c0c8", "linewidth": 4}
OURS: dict[str, Any] = {"color": COLOURS[6], "linewidth": 1.3}
_LINES = ["-", "--", "-.", ":", (0, (7, 1.5)), (0, (3, 1, 1, 1, 1, 1)), (0, (2, 2)), (0, (7, 1.5, 1, 1.5))]
_MARKERS = "os^DvP<*"
Look = dict[str, Any]


def looks_of(names: Iterable[str]) -> dict[str, Look]:
    """A colour, a line and a marker for each, so that they differ in grey too."""
    styles = zip(names, cycle(COLOURS), cycle(_LINES), cycle(_MARKERS), strict=False)
    return {
        name: {"color": colour, "linestyle": line, "marker": marker, "markersize": 4.5, "label": label(name)}
        for name, colour, line, marker in styles
    }


def with_failures(looks: dict[str, Look], rows: pd.DataFrame) -> dict[str, Look]:
    """If any job in those rows failed, each policy's label says how many of its own did."""
    if "failed" not in rows or not rows["failed"].fillna(0).any():
        return looks
    shares = rows["failed"].fillna(0).groupby(rows["policy"]).agg(["min", "max"])
    noted = dict(looks)
    for policy in looks.keys() & set(shares.index):
        least, most = map(format_share, shares.loc[policy].to_numpy(float).tolist())
        note = " " + label(f"({most} failed)" if least == most else f"(up to {most} failed)")
        noted[policy] = looks[policy] | {"label": looks[policy]["label"] + note}
    return noted


def label(name: object, width: int = 32) -> str:
    """A user's name as plain text. Matplotlib would hide one that begins with _, and take $ for a formula."""
    text = shortened(name, width)
    if matplotlib.rcParams["text.usetex"]:
        return as_latex(text)
    text = f" {text}" if text.startswith("_") else text
    return text.replace("$", r"\$") if matplotlib.rcParams["text.parse_math"] else text


def add_grid(axes: Axes, axis: Any = "both") -> None:
    axes.grid(axis=axis, color=GRID)
    axes.set_axisbelow(True)


def legend_entries(panels: Iterable[Axes]) -> dict[str, Any]:
    found = (zip(*reversed(axes.get_legend_handles_labels()), strict=True) for axes in panels)
    return {text: handle for entries in found for text, handle in entries}


def time_axis(what: str, typical: float, unit: str) -> tuple[str, int]:
    """An axis title, and what to divide times by."""
    name, size = display_unit(typical, unit)
    return f"{what} ({name})" if name else what, size


def plain_log_ticks(axis: Axis, most: int = 9) -> None:
    """Label a log axis 1, 2, 5, 10. Call it once the data is drawn."""
    low, high = sorted(axis.get_view_interval())
    decades = np.log10(high / low)
    axis.set_major_locator(
        MaxNLocator(5)
        if decades < 0.8
        else LogLocator(subs=(1, 2, 5))
        if 3 * decades < most
        else LogLocator(numticks=most)
    )
    axis.set_major_formatter(FuncFormatter(lambda value, _: f"{value:,.0f}" if value >= 1000 else f"{value:g}"))
    axis.set_minor_formatter(NullFormatter())
