"""Delimited text as people save it: any common separator, titles above the header, blank rows, any letter case."""

import csv
import io
import re
from collections import deque
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import islice
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from coldchain.arrays import Flags, Ints
from coldchain.errors import ColdchainError
from coldchain.files.cells import cell_blocks
from coldchain.files.kinds import require_text

_SEPARATORS = ",;\t|"
_HEADER_WITHIN = 50


class MissingColumnError(ColdchainError):
    """No line near the top of the file has the titles that were asked for."""


class HeaderRow(NamedTuple):
    line: int  # the last one above the data, or 0
    separator: str
    titles: list[str]


@dataclass(frozen=True)
class Sheet:
    """Cells as trimmed text, null where blank, with the line of the file that each row came from."""

    table: pa.Table
    lines: Ints
    separator: str = ","
    row_word: str = "Line"

    def filter(self, kept: Flags) -> "Sheet":
        return replace(self, table=self.table.filter(kept), lines=self.lines[kept])

    def blame(self, row: int, title: str, problem: str) -> ColdchainError:
        value = self.table[title][row].as_py()
        shown = "" if value is None else f" {value!r:.80}"
        return ColdchainError(f"{self.row_word} {self.lines[row]}: the {title}{shown} {problem}")


def normal_name(title: str) -> str:
    """`Duration (ms)`, `duration-ms` and `DURATION_MS` are one name."""
    return re.sub(r"[\W_]+", "_", title.lower()).strip("_")


def find_title(titles: Sequence[str], name: str) -> str | None:
    if name in titles:
        return name
    matches = [title for title in titles if normal_name(title) == normal_name(name)]
    if len(matches) > 1:
        raise ColdchainError(f"The columns {matches[0]!r} and {matches[1]!r} could both be {name!r}. Rename one.")
    return matches[0] if matches else None


def text_of(cells: pa.ChunkedArray) -> pa.ChunkedArray:
    """Null where blank."""
    if pa.types.is_list(cells.type) or pa.types.is_large_list(cells.type):
        cells = pc.binary_join(cells.cast(pa.list_(pa.string())), " ")
    cells = cells.cast(pa.string())
    blank = pc.equal(cells, "")
    return pc.if_else(blank, None, cells) if pc.any(blank).as_py() else cells


def read_sheet(
    path: Path,
    required: Sequence[str],
    header: HeaderRow | None = None,
    each_block: Callable[[Sheet], Sheet] = lambda block: block,
) -> Sheet:
    """Read a file whose header has the `required` titles, or else is given. The extension may name a compression.

    `each_block` can drop what is not needed as it is read.
    """
    head = head_of(path)
    header_line, separator, titles = header or find_header(head, required)
    names = [title or f"column_{i + 1}" for i, title in enumerate(titles)]
    if len(set(names)) < len(names):
        raise ColdchainError(f"Line {header_line}: a column title is repeated among {', '.join(names)}.")
    # A trailing separator makes a column with no title and no cells.
    empty = {name for name, title in zip(names, titles, strict=True) if not title}
    blocks, labels, last_line = [], deque[pa.ChunkedArray](maxlen=2), 0
    with pa.input_stream(path) as stream:
        text = io.TextIOWrapper(stream, encoding="utf-8-sig", newline="")
        for _ in range(header_line):
            text.readline()
        for cells, lines in cell_blocks(text, titles, separator, header_line):
            table = cells.rename_columns(names)
            empty = {name for name in empty if table[name].null_count == table.num_rows}
            if table.num_rows:
                labels.append(table.column(0))
                last_line = lines[-1]
            blocks.append(each_block(Sheet(table, lines, separator)))
    if labels and _ends_in_a_total(pa.concat_arrays([column.combine_chunks() for column in labels])):
        raise ColdchainError(f"Line {last_line} looks like a total, not data. Remove it or, if it is data, move it up.")
    sheet = joined(blocks)
    return replace(sheet, table=sheet.table.drop_columns(list(empty & set(sheet.table.column_names))))


def joined(blocks: list[Sheet]) -> Sheet:
    """A column that a block lacks is blank there."""
    table = pa.concat_tables([block.table for block in blocks], promote_options="default")
    return replace(blocks[0], table=table, lines=np.concatenate([block.lines for block in blocks]))


def head_of(path: Path) -> bytes:
    with pa.input_stream(path) as stream:
        return require_text(stream.read(1 << 20))


def first_lines(head: bytes) -> Iterator[HeaderRow]:
    """Each line near the top, split at each separator in turn."""
    lines = io.TextIOWrapper(io.BytesIO(head), encoding="utf-8-sig", newline="")
    for number, line in enumerate(islice(lines, _HEADER_WITHIN), start=1):
        for separator in _SEPARATORS:
            cells = next(csv.reader([line], delimiter=separator, skipinitialspace=True), [])
            yield HeaderRow(number, separator, [cell.strip() for cell in cells])


def _ends_in_a_total(labels: pa.Array) -> bool:
    label = labels[-1].as_py() if len(labels) > 1 else None
    return bool(
        label
        and re.fullmatch(r"(grand )?totals?:?", label.lower())
        and pc.index(labels, label).as_py() == len(labels) - 1
    )


def find_header(head: bytes, required: Sequence[str]) -> HeaderRow:
    wanted = {normal_name(name) for name in required}
    if not wanted:  # a title has fewer cells than the header below it
        return max(first_lines(head), key=lambda line: sum(map(bool, line.titles)) * _is_worded(line))
    best: tuple[int, int, list[str]] = (-1, 0, [])
    for candidate in first_lines(head):
        found = len(wanted & {normal_name(title) for title in candidate.titles})
        if found == len(wanted):
            return candidate
        best = max(best, (found, len(candidate.titles), candidate.titles), key=lambda closeness: closeness[:2])
    missing = [name for name in required if normal_name(name) not in map(normal_name, best[2])]
    raise MissingColumnError(
        f"No header has the column {missing[0]!r}. The closest line has: {', '.join(best[2]):.300}"
    )


def _is_worded(line: HeaderRow) -> bool:
    return not any(re.match(r"[+-]?\.?\d", title) for title in line.titles)
