"""A public trace's table as people save it again: under any header or none, with an index, at any separator."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import pyarrow as pa
from pyarrow import csv

from coldchain.files.sheet import HeaderRow, first_lines, head_of, normal_name

_NUMBER = re.compile(r"[+-]?(\d+\.?\d*|\.\d+)([eE][+-]?\d+)?")
_INDEX_TITLE = re.compile(r"|index|unnamed_0(_\d+)?|row|level_0")


@dataclass(frozen=True)
class Layout:
    """The publisher's columns in order, and some that hold only numbers. With none of those, it needs a header."""

    titles: Sequence[str]
    numeric: Sequence[str]
    optional: int = 0  # how many of the last may be absent

    def find(self, path: Path) -> HeaderRow | None:
        """The lines above the data, and the publisher's title for each column. None if this is another table."""
        lines = list(first_lines(head_of(path)))
        for line in lines:
            if set(self.titles[: len(self.titles) - self.optional]) <= set(map(normal_name, line.titles)):
                return line._replace(titles=_distinct([normal_name(title) for title in line.titles]))
        for line in lines:
            alike = [other for other in lines if other.separator == line.separator and any(other.titles)]
            above = [other.titles for other in alike if other.line < line.line and len(other.titles) > 1]
            below = [other.titles for other in alike if other.line >= line.line]
            titles = self._titles_of(line.titles, above[-1] if above else [], below)
            if titles:
                # Titles and one header may go unread, but not rows.
                full = sum(2 * sum(map(bool, cells)) > len(titles) for cells in above)
                return HeaderRow(line.line - 1, line.separator, titles) if full <= 1 else None
        return None

    def _titles_of(self, cells: list[str], header: list[str], rows: list[list[str]]) -> list[str] | None:
        """A title for each cell, if they are a row of data."""
        named = [cell for cell in cells if cell]
        if len(named) < 2 or named in ([str(first + i) for i in range(len(named))] for first in (0, 1)):
            return None  # pandas numbers the columns of a table that has no header
        index = 0
        while index < len(header) == len(cells) and _INDEX_TITLE.fullmatch(normal_name(header[index])):
            index += 1
        if len(cells) == len(self.titles) + 1 and not index and _counts_up([row[0] for row in rows[:10]]):
            index = 1
        if not len(self.titles) - self.optional <= len(cells) - index <= len(self.titles) + (cells[-1] == ""):
            return None
        titles = _distinct([*[""] * index, *self.titles, ""][: len(cells)])
        numbers = [cell for title in self.numeric if (cell := cells[titles.index(title)])]
        return titles if numbers and all(map(_NUMBER.fullmatch, numbers)) else None


def _counts_up(cells: list[str]) -> bool:
    return cells[0] in ("0", "1") and cells == [str(int(cells[0]) + i) for i in range(len(cells))]


def _distinct(titles: list[str]) -> list[str]:
    return [title if title and title not in titles[:i] else f"column_{i + 1}" for i, title in enumerate(titles)]


def parse_block(header: HeaderRow, types: dict[str, pa.DataType], block: bytes) -> pa.Table:
    """The columns in `types`, from whole lines below the header. It uses one thread, as blocks are shared out."""
    return csv.read_csv(
        pa.BufferReader(block),
        csv.ReadOptions(column_names=header.titles, use_threads=False, block_size=len(block) + 1),
        csv.ParseOptions(delimiter=header.separator),
        csv.ConvertOptions(column_types=types, include_columns=list(types)),
    )
