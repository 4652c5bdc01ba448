"""A figure's panels, laid out for a page and for one column of a paper."""

import textwrap
import warnings
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import matplotlib
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from pipeline.reports.axes import legend_entries

Panel = Callable[[Axes], object]
PAGE_WIDTH, COLUMN_WIDTH = 10, 3.33  # inches. A column is as in ACM's and USENIX's papers; IEEE's has 3.5.
_STYLE: dict[Any, Any] = {
    "text.usetex": False,
    "text.parse_math": False,
    # With either of these on in the user's settings, a figure that drops its layout engine would be given another.
    "figure.autolayout": False,
    "figure.constrained_layout.use": False,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.titlesize": "medium",
    "legend.frameon": False,
    "legend.handlelength": 3,
    "legend.columnspacing": 1.2,
    "pdf.fonttype": 42,
    "svg.hashsalt": "coldchain",
}
_UNDATED: dict[str, Any] = {".svg": {"Date": None}, ".pdf": {"CreationDate": None}}


@dataclass(frozen=True)
class Drawing:
    """Each panel draws on the axes that it is given. Heights are of one row of panels, in inches."""

    panels: Sequence[Panel]
    height: float = 3.2
    column_height: float = 2.0
    across: int = 4
    case: str = ""  # written below, so that the file says what it shows

    def save(self, *paths: Path, in_column: bool = False) -> None:
        with matplotlib.rc_context(_STYLE | {"font.size": 7 if in_column else 9}), warnings.catch_warnings():
            warnings.filterwarnings("ignore", "Glyph .* missing")
            figure = self._figure(in_column)
            for path in paths:
                figure.savefig(path, metadata=_UNDATED.get(path.suffix), dpi=150)
                figure.set_layout_engine(None)  # laying out is slow, and "none" would still draw each file twice

    def _figure(self, in_column: bool) -> Figure:
        count = len(self.panels)
        across = (1 if count <= 3 else 2) if in_column else min(count, self.across)
        down = -(-count // across)
        width, height = (COLUMN_WIDTH, self.column_height * down) if in_column else (PAGE_WIDTH, self.height * down)
        figure = Figure(figsize=(width, height), layout="constrained")
        # What is side by side on a page is stacked in a column.
        cells = figure.subplots(down, across, squeeze=False).ravel("F" if in_column else "C")
        for panel, axes in zip(self.panels, cells, strict=False):
            panel(axes)
        for axes in cells[count:]:
            axes.set_axis_off()
        entries = legend_entries(cells)
        if entries:
            letters = 7 + max(map(len, entries))  # with the line before each
            abreast = max(min(len(entries), (56 if in_column else 130) // letters), 1)
            figure.legend(entries.values(), entries, loc="outside upper center", ncols=abreast)
            figure.set_figheight(height + 0.16 * (len(entries) // abreast + 1))
        if self.case:
            lines = textwrap.wrap(self.case, 70 if in_column else 170, max_lines=4, placeholder=" …")
            figure.supxlabel("\n".join(lines), fontsize="small", color="#55606c")
            figure.set_figheight(figure.get_figheight() + (0.1 if in_column else 0.14) * len(lines))
        return figure
