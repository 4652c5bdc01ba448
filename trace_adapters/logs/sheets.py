"""A user's log as a sheet, whether it is CSV, JSON or Parquet."""

import re
from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from itertools import chain, islice
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from coldchain.errors import ColdchainError
from coldchain.files.sheet import HeaderRow, Sheet, first_lines, head_of, joined, normal_name, read_sheet
from coldchain.profile.doubts import PARTIAL
from trace_adapters.sources.documents import is_partial, json_documents

# The keys under which exports that come in pages hold their records.
_PAGES = ("events", "logEvents", "results", "entries")
BLOCK_ROWS = 100_000
Slim = Callable[[Sheet], Sheet]


def read_log(
    path: Path, name: str, required: list[str], titles: list[str] | None, each_block: Slim, findings: Counter[str]
) -> Sheet:
    """`titles` are for a CSV file that has no header."""
    suffixes = set(name.lower().split(".")[1:])
    if not (suffixes & {"parquet", "jsonl", "ndjson", "json"} or is_json(head_of(path))):
        return read_sheet(path, required, _given_header(path, titles) if titles else None, each_block)
    if titles:
        raise ColdchainError("--header is for CSV files. This one names its own columns.")
    blocks = _parquet_blocks(path) if "parquet" in suffixes else _json_blocks(path, findings)
    return joined([each_block(block) for block in blocks])


def is_json(head: bytes) -> bool:
    return bool(re.match(rb'(\xef\xbb\xbf)?\s*(\{\s*["}]|\[\s*[\[{\]])', head))


def _parquet_blocks(path: Path) -> Iterator[Sheet]:
    with pq.ParquetFile(path) as file:
        batches, above = file.iter_batches(BLOCK_ROWS), 0
        for table in chain([file.schema_arrow.empty_table()], (pa.table(batch) for batch in batches)):
            flat = table.flatten()
            columns = [
                c.cast(pa.string()) if pa.types.is_dictionary(c.type) or c.type == pa.large_string() else c
                for c in flat.columns
            ]
            yield Sheet(pa.table(columns, flat.column_names), np.arange(table.num_rows) + above + 1, row_word="Row")
            above += table.num_rows


def _given_header(path: Path, titles: list[str]) -> HeaderRow:
    lines = [line for line in first_lines(head_of(path)) if any(line.titles)]
    fitting = [line for line in lines if len(line.titles) >= len(titles) and not any(line.titles[len(titles) :])]
    if not fitting:
        widest = max(len(line.titles) for line in lines)
        raise ColdchainError(f"--header names {len(titles)} columns, but the rows have {widest}.")
    separator = Counter(line.separator for line in fitting).most_common(1)[0][0]
    first = next(line for line in lines if line.separator == separator and len(line.titles) >= min(len(titles), 2))
    has_own = list(map(normal_name, first.titles)) == list(map(normal_name, titles))
    return HeaderRow(first.line - 1 + has_own, separator, titles)


def read_json(path: Path, findings: Counter[str]) -> Sheet:
    return joined(list(_json_blocks(path, findings)))


def _json_blocks(path: Path, findings: Counter[str]) -> Iterator[Sheet]:
    """Every value becomes text, since logs quote a number in one record and not in the next."""
    records, above = iter(_records(json_documents(path, numbers_as_text=True), findings)), 0
    while True:
        rows: list[dict[str, str | None]] = []
        for record in islice(records, BLOCK_ROWS):
            if not isinstance(record, dict):
                number = above + len(rows) + 1
                raise ColdchainError(f"Record {number} is not a JSON object. A log has one for each call.")
            rows.append(_flat(record))
        titles = dict.fromkeys(chain.from_iterable(rows))
        table = pa.table({title: pa.array([row.get(title) for row in rows], pa.string()) for title in titles})
        yield Sheet(table, np.arange(table.num_rows) + above + 1, row_word="Record")
        above += len(rows)
        if len(rows) < BLOCK_ROWS:
            return


def _records(documents: Iterable[Any], findings: Counter[str]) -> Iterable[Any]:
    """Each document, or the items of an array, or those of the array in a wrapper like {"events": […]}."""
    documents = iter(documents)
    first = list(islice(documents, 2))
    for document in chain(first, documents):
        keys = (
            [key for key, value in document.items() if _holds_records(key, value)] if isinstance(document, dict) else []
        )
        if len(keys) == 1 and (len(first) == 1 or keys[0] in _PAGES):
            findings[PARTIAL] = is_partial(document)  # the last page settles it
            # CloudWatch names the log once, beside its events.
            common = {key: document[key] for key in ("logGroup", "logStream") if key in document}
            yield from (
                common | record if isinstance(record, dict) else record for record in map(_unpaired, document[keys[0]])
            )
        else:
            yield from map(_unpaired, document) if isinstance(document, list) else [document]


def _holds_records(key: str, value: Any) -> bool:
    if not isinstance(value, list):
        return False
    return key in _PAGES or (bool(value) and isinstance(value[0], dict) and _unpaired(value) is value)


def _unpaired(value: Any) -> Any:
    """OpenWhisk's annotations and Logs Insights' rows are objects spelt as lists of names and values."""
    if isinstance(value, list) and value:
        for name in ("key", "field"):
            if all(isinstance(pair, dict) and pair.keys() == {name, "value"} for pair in value):
                return {str(pair[name]): pair["value"] for pair in value}
    return value


def _flat(record: dict[str, Any], prefix: str = "") -> dict[str, str | None]:
    cells: dict[str, str | None] = {}
    for key, value in record.items():
        value = _unpaired(value)
        if isinstance(value, dict):
            cells |= _flat(value, f"{prefix}{key}.")
        else:
            text = " ".join(map(str, value)) if isinstance(value, list) else "" if value is None else str(value)
            cells[prefix + key] = text.strip() or None
    return cells
