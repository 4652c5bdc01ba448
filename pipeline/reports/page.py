"""A report: a finding, then figures and tables, in one HTML file. Each is also saved by itself, for a paper."""

import base64
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from importlib.metadata import version
from pathlib import Path
from typing import NamedTuple

import jinja2
import pandas as pd

from coldchain.display import shortened
from coldchain.files.atomic import replacing_file, replacing_folder
from pipeline.reports.layout import Drawing
from pipeline.reports.markup import as_latex, as_markdown, latex_table, markdown_table, numeric_columns

_MOST_ROWS = 150


class FigureSection(NamedTuple):
    name: str
    heading: str
    caption: str
    drawing: Drawing


class TableSection(NamedTuple):
    name: str  # of its files
    heading: str
    caption: str
    cells: pd.DataFrame
    narrow: pd.DataFrame | None  # what of it fits a column


@dataclass
class Page:
    title: str
    finding: str
    notes: Sequence[str] = ()
    credit: Sequence[str] = ()
    method: str = ""
    case: str = ""
    figures: list[FigureSection] = field(default_factory=list)
    tables: list[TableSection] = field(default_factory=list)

    def add_table(
        self, name: str, heading: str, caption: str, cells: pd.DataFrame, narrow: pd.DataFrame | None = None
    ) -> None:
        self.tables.append(TableSection(name, heading, caption, cells, narrow))

    def add_figure(self, name: str, heading: str, caption: str, drawing: Drawing, case: str | None = None) -> None:
        """`case` is what it shows, if that is not the page's."""
        named = ": ".join(filter(None, [self.title, self.case if case is None else case]))
        self.figures.append(FigureSection(name, heading, caption, replace(drawing, case=shortened(named, 400))))

    def write(self, folder: Path) -> None:
        """Write report.html, figures/ and tables/."""
        images = {}
        with replacing_folder(folder / "figures") as draft:
            for figure in self.figures:
                for stem, in_column in ((figure.name, False), (f"{figure.name}-column", True)):
                    figure.drawing.save(draft / f"{stem}.svg", draft / f"{stem}.pdf", in_column=in_column)
                    images[stem] = base64.b64encode((draft / f"{stem}.svg").read_bytes()).decode()
        with replacing_folder(folder / "tables") as draft:
            for name, text in self._for_a_paper().items():
                (draft / name).write_text(text, encoding="utf-8")
        template = jinja2.Template(Path(__file__).with_suffix(".html").read_text(encoding="utf-8"), autoescape=True)
        html = template.render(
            page=self,
            images=images,
            most_rows=_MOST_ROWS,
            numeric_columns=numeric_columns,
            version=version("coldchain"),
        )
        with replacing_file(folder / "report.html") as draft:
            draft.write_text(html, encoding="utf-8")

    def _for_a_paper(self) -> dict[str, str]:
        files = {"method.tex": as_latex(self.method) + "\n", "method.md": as_markdown(self.method) + "\n"}
        files = files if self.method else {}
        for table in self.tables:
            caption = f"{table.heading}. {table.caption}".strip()
            files[f"{table.name}.tex"] = latex_table(table.cells, caption)
            files[f"{table.name}.md"] = markdown_table(table.cells, caption)
            if table.narrow is not None:
                files[f"{table.name}-column.tex"] = latex_table(table.narrow, caption)
        return files
