"""CSV that a spreadsheet opens without running a user's text as a formula."""

import json
from collections.abc import Iterable
from pathlib import Path

import pyarrow as pa
import pyarrow.compute as pc
from pyarrow import csv

from coldchain.files.atomic import replacing_file

# Apostrophes count too, so that guarding can be undone exactly.
_FORMULA = r"'*[=+\-@\t\r]"


def guard(texts: pa.ChunkedArray) -> pa.ChunkedArray:
    return pc.replace_substring_regex(texts, f"^({_FORMULA})", r"'\1", max_replacements=1)


def unguard(texts: pa.ChunkedArray) -> pa.ChunkedArray:
    return pc.replace_substring_regex(texts, f"^'({_FORMULA})", r"\1", max_replacements=1)


def write_csv(path: Path, tables: Iterable[pa.Table]) -> None:
    """Write tables of one schema under a single header."""
    with replacing_file(path) as draft, draft.open("wb") as file:
        for number, table in enumerate(tables):
            names = guard(pa.array(table.column_names)).to_pylist()
            guarded = pa.table([_guard_column(column) for column in table.columns], names)
            csv.write_csv(guarded, file, csv.WriteOptions(include_header=number == 0))


def _guard_column(column: pa.ChunkedArray) -> pa.ChunkedArray:
    if pa.types.is_nested(column.type):
        column = pa.chunked_array([[json.dumps(value, default=str) for value in column.to_pylist()]], pa.string())
    if pa.types.is_dictionary(column.type):
        column = column.cast(column.type.value_type)
    return guard(column) if pa.types.is_string(column.type) or pa.types.is_large_string(column.type) else column
