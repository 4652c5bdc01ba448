"""A public trace's table that comes in many long files, read a block at a time."""

import re
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from typing import TypeVar

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from pyarrow import csv

from coldchain import progress
from coldchain.arrays import Floats
from coldchain.errors import ColdchainError
from coldchain.files.sheet import HeaderRow
from coldchain.parallel import Workers
from trace_adapters.sources.base import SourceFile
from trace_adapters.sources.layouts import Layout
from trace_adapters.sources.streams import line_blocks, plain_name

Result = TypeVar("Result")
_NUMBER = r"^[+-]?(\d+\.?\d*|\.\d+)([eE][+-]?\d+)?$"
_PACKING = 5


@dataclass(frozen=True)
class Block:
    """Rows as text, without the empty ones and without headers that joining files has left among them."""

    cells: pa.Table
    malformed: int  # lines with another number of cells than the header
    has_decimal_commas: bool

    def text(self, title: str) -> pa.ChunkedArray:
        return pc.utf8_trim_whitespace(self.cells[title])

    def numbers(self, title: str) -> Floats:
        """NaN where a cell is no number."""
        cells = self.dotted(title)
        return np.asarray(pc.if_else(pc.match_substring_regex(cells, _NUMBER), cells, None).cast(pa.float64()))

    def dotted(self, title: str) -> pa.ChunkedArray:
        return pc.replace_substring(self.text(title), ",", ".") if self.has_decimal_commas else self.text(title)

    def require_all_digits(self, *titles: str) -> None:
        for title in titles:
            if pc.any(pc.match_substring_regex(self.cells[title], r"^\s*\d[.,]\d+[eE]\+\d+\s*$")).as_py():
                raise ColdchainError(
                    f"The column {title!r} has cells like 1.2E+07, so a spreadsheet has rounded it. "
                    "Use the published file, or import every column as text."
                )


@dataclass(frozen=True)
class LongTable:
    files: list[tuple[SourceFile, HeaderRow]]

    @classmethod
    def among(cls, files: Sequence[SourceFile], *layouts: Layout) -> "LongTable":
        """The files that have any of the layouts."""
        found = []
        for file in files:
            with file.local() as path:
                header = next(filter(None, (layout.find(path) for layout in layouts)), None)
            if header is not None:
                found.append((file, header))
        return cls(found)

    def expected_rows(self, bytes_per_row: int) -> float:
        sizes = [file.size * (1 if plain_name(file.name) == file.name.lower() else _PACKING) for file, _ in self.files]
        return sum(sizes) / bytes_per_row

    def read(self, what: str, workers: Workers, titles: set[str], parse: Callable[[Block], Result]) -> Iterator[Result]:
        """Each block has those of the `titles` that its file has."""
        with progress.stage(f"Reading {what}", sum(file.size for file, _ in self.files)) as advance:
            for file, header in self.files:
                with file.local() as path:
                    work = partial(_parsed, header, [title for title in header.titles if title in titles], parse)
                    yield from workers.map(work, line_blocks(path, skip=header.line))
                advance(file.size)


def _parsed(header: HeaderRow, titles: list[str], parse: Callable[[Block], Result], lines: bytes) -> Result:
    malformed = []

    def skip(row: csv.InvalidRow) -> str:
        malformed.append(bool(row.text.strip(f"{header.separator} \r")))
        return "skip"

    cells = csv.read_csv(
        pa.BufferReader(lines),
        csv.ReadOptions(column_names=header.titles, use_threads=False, block_size=len(lines) + 1),
        csv.ParseOptions(delimiter=header.separator, invalid_row_handler=skip),
        csv.ConvertOptions(column_types=dict.fromkeys(titles, pa.string()), include_columns=titles),
    )
    is_empty = np.all([pc.equal(column, "").to_numpy() for column in cells.columns], axis=0)
    is_header = pc.equal(pc.utf8_lower(cells[titles[1]]), titles[1]).to_numpy()
    is_quoted_wrongly = b'"' in lines and cells.num_rows + len(malformed) < len(re.findall(rb"[^\r\n]+", lines))
    if is_quoted_wrongly:
        raise ColdchainError("A cell opens a quote that its line does not close, which would hide later rows. Mend it.")
    return parse(Block(cells.filter(~is_empty & ~is_header), sum(malformed), header.separator != ","))
