"""The lines below a header → trimmed cells, a block at a time."""

import csv
import io
import re
from collections.abc import Iterator
from functools import reduce
from itertools import chain
from typing import TextIO

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv

from coldchain.arrays import Ints
from coldchain.errors import ColdchainError

BLOCK_CHARACTERS = 1 << 23
# Read after the last line. An unclosed quote swallows it, along with the rest of the file.
_END = "\x03end of file\x03"
# CloudWatch's console guards a cell against spreadsheets with an apostrophe, but puts it before the opening quote.
_MISPLACED_GUARD = re.compile(r"""^(\d[^"\n]*,)'"(?!")""", re.MULTILINE)
# The cells by column, each row's line, and the last line that was read.
Parsed = tuple[list[pa.ChunkedArray], Ints, int]


def cell_blocks(text: TextIO, titles: list[str], separator: str, above: int) -> Iterator[tuple[pa.Table, Ints]]:
    """Each block with its rows' lines. Blank cells are null, and blank rows are left out."""
    while True:
        block = text.read(BLOCK_CHARACTERS) + text.readline()
        is_last = len(block) < BLOCK_CHARACTERS
        if ",'\"" in block:
            block = _MISPLACED_GUARD.sub("\\1\"'", block)
        parsed = _regular_rows(block, len(titles), separator, above)
        columns, lines, above = parsed or _any_rows(block, text, len(titles), separator, above)
        columns = [_trimmed(column) for column in columns]
        table = pa.table(columns, [str(i) for i in range(len(titles))])
        kept = reduce(pc.or_, (column.is_valid() for column in columns))
        # Files joined end to end repeat their header.
        if not titles[0] or pc.index(columns[0], titles[0]).as_py() >= 0:
            same = (pc.equal(column.fill_null(""), title) for column, title in zip(columns, titles, strict=True))
            kept = pc.and_not(kept, reduce(pc.and_, same))
        yield (table, lines) if pc.all(kept).as_py() else (table.filter(kept), lines[kept.to_numpy()])
        if is_last:
            return


def _regular_rows(block: str, width: int, separator: str, above: int) -> Parsed | None:
    """Arrow's reader is many times quicker, but only for a row on each line, with every cell there."""
    data = block.encode(errors="surrogatepass")
    if not data.endswith(b"\n") or (b'"' in data and b' "' in data):
        return None
    names, breaks = [str(i) for i in range(width)], np.count_nonzero(np.frombuffer(data, np.uint8) == ord("\n"))
    try:
        # The blank row at the end is lost if the last line leaves a quote open.
        table = pyarrow.csv.read_csv(
            pa.py_buffer(data + f"{separator * (width - 1)}\n".encode()),
            pyarrow.csv.ReadOptions(column_names=names),
            pyarrow.csv.ParseOptions(delimiter=separator, newlines_in_values=b'"' in data, ignore_empty_lines=False),
            pyarrow.csv.ConvertOptions(column_types=dict.fromkeys(names, pa.string())),
        )
    except pa.ArrowInvalid:
        return None
    count = table.num_rows - 1
    if count != breaks or (b"\r" in data and data.count(b"\r") != data.count(b"\r\n")):
        return None
    return table[:count].columns, np.arange(count) + above + 1, above + count


def _any_rows(block: str, rest: TextIO, width: int, separator: str, above: int) -> Parsed:
    """Python's reader takes ragged rows, spaces before quotes, and cells of several lines, which may end in `rest`."""
    own = io.StringIO(block, newline="").readlines()
    reader = csv.reader(chain(own, iter(rest.readline, ""), [_END]), delimiter=separator, skipinitialspace=True)
    rows, lines = [], []
    while reader.line_num < len(own):
        row = next(reader)
        if row and row[-1].endswith(_END):
            line = above + reader.line_num - row[-1].count("\n")
            raise ColdchainError(f"A quote near line {line} is never closed.")
        if len(row) != width:
            if any(cell.strip() for cell in row[width:]):
                raise ColdchainError(
                    f"Line {above + reader.line_num} has {len(row)} cells, but the header has {width}. "
                    f"Quote any value that holds {separator!r}."
                )
            row = (row + [""] * width)[:width]
        rows.append(row)
        lines.append(above + reader.line_num)
    cells = pa.array(rows, pa.list_(pa.string(), width)).flatten()
    columns = [pa.chunked_array([cells.take(np.arange(i, len(cells), width))]) for i in range(width)]
    return columns, np.array(lines, np.int64), above + reader.line_num


def _trimmed(cells: pa.ChunkedArray) -> pa.ChunkedArray:
    cells = pc.utf8_trim_whitespace(cells)
    blank = pc.equal(pc.binary_length(cells), 0)
    return pc.if_else(blank, None, cells) if pc.any(blank).as_py() else cells
