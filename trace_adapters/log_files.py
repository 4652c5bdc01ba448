"""A user's log as a sheet, whether it is CSV, JSON Lines or Parquet."""

import io
import json
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from coldchain.errors import ColdchainError
from coldchain.files.sheet import Sheet, read_sheet


def read_log(path: Path, name: str, required: list[str], encoding: str) -> Sheet:
    suffixes = name.lower().split(".")[1:]
    if "parquet" in suffixes:
        table = pq.ParquetFile(path).read().flatten()
        columns = [
            c.cast(pa.string()) if pa.types.is_dictionary(c.type) or c.type == pa.large_string() else c
            for c in table.columns
        ]
        return Sheet(pa.table(columns, table.column_names), np.arange(table.num_rows) + 1, place="Row")
    if {"jsonl", "ndjson", "json"} & set(suffixes):
        return _read_json_lines(path, encoding)
    return read_sheet(path, required, encoding)


def _read_json_lines(path: Path, encoding: str) -> Sheet:
    """Every value becomes text, since logs quote a number in one line and not in the next."""
    columns: dict[str, list[str | None]] = {}
    lines: list[int] = []
    with pa.input_stream(path) as stream:
        for number, line in enumerate(io.TextIOWrapper(stream, encoding=encoding), start=1):
            if not line.strip():
                continue
            try:
                cells = _flat(json.loads(line, parse_int=str, parse_float=str))
            except (json.JSONDecodeError, AttributeError) as error:
                raise ColdchainError(
                    f"Line {number} is not one JSON object, as JSON Lines has on each line."
                ) from error
            for title in [title for title in cells if title not in columns]:
                columns[title] = [None] * len(lines)
            for title, column in columns.items():
                column.append(cells.get(title))
            lines.append(number)
    return Sheet(pa.table({title: pa.array(cells, pa.string()) for title, cells in columns.items()}), np.array(lines))


def _flat(record: dict[str, Any], prefix: str = "") -> dict[str, str | None]:
    cells: dict[str, str | None] = {}
    for key, value in record.items():
        if isinstance(value, dict):
            cells |= _flat(value, f"{prefix}{key}.")
        else:
            text = " ".join(map(str, value)) if isinstance(value, list) else "" if value is None else str(value)
            cells[prefix + key] = text.strip() or None
    return cells
