"""Axes that all figures share."""

from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.axis import Axis
from matplotlib.figure import Figure
from matplotlib.ticker import FuncFormatter, LogLocator, MaxNLocator, NullFormatter

from coldchain.units import display_unit


def panels(columns: int = 1, rows: int = 1, height: float = 3.4, **options: Any) -> tuple[Figure, list[Axes]]:
    figure = Figure(figsize=(10, height))
    return figure, list(figure.subplots(rows, columns, squeeze=False, **options).ravel())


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


def shortened(name: object, width: int = 32) -> str:
    text = "".join(char if char.isprintable() else " " for char in str(name))
    return text if len(text) <= width else f"{text[: width // 2 - 1]}…{text[-width // 2 :]}"


def add_legend(figure: Figure, handles: dict[str, Any]) -> None:
    # Given by hand, since matplotlib hides labels that begin with an underscore.
    labels = [f" {shortened(name)}" for name in handles]
    figure.legend(list(handles.values()), labels, loc="outside upper center", ncols=min(len(handles), 5))
