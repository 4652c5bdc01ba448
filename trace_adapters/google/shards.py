"""The 2019 trace's shards, JSON or Parquet, as plain columns."""

import re
from collections.abc import Generator, Iterable, Iterator
from contextlib import closing
from itertools import chain
from pathlib import Path
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq
from pyarrow import json

from coldchain.errors import ColdchainError
from trace_adapters.adapter import Ingestion
from trace_adapters.sources.base import SourceFile
from trace_adapters.sources.streams import line_blocks, plain_name

# JSON shards quote their integers. Read as decimals, quoted and bare ones both stay exact.
INTEGER = pa.decimal128(20, 0)
RESOURCES = pa.struct([("memory", pa.float64()), ("cpus", pa.float64())])
PUBLIC_BUCKETS = "gs://clusterdata_2019_"
_LARGEST = pa.scalar(2**63 - 1, INTEGER)


def find_shards(ingestion: Ingestion, table: str) -> dict[int, SourceFile]:
    """One form only: Parquet if it is as complete as JSON, since it is quicker."""
    for prefix in (f"{table}-", ""):  # a whole bucket is slow to list
        files = [file for file in ingestion.source.files(prefix) if table in file.name.lower().replace("-", "_")]
        as_parquet, as_json = (_numbered(files, form) for form in ("parquet", "(nd)?jsonl?"))
        if as_parquet and as_json and not ingestion.source.address.startswith(PUBLIC_BUCKETS):
            return as_json if _has_more_rows(as_json.values(), as_parquet.values()) else as_parquet
        if as_parquet or as_json:
            return as_parquet or as_json
    raise _kaggle_refusal(ingestion) or ingestion.wrong_source(f"{table}-*.json.gz or .parquet.gz")


def _numbered(files: list[SourceFile], form: str) -> dict[int, SourceFile]:
    shards: dict[int, SourceFile] = {}
    for file in files:
        name = plain_name(file.name)
        found = re.search(rf"(?:events|usage|(\d+))\.{form}$", name)
        if found:
            other = shards.setdefault(int(found[1] or 0), file)
            if plain_name(other.name) != name:  # `gunzip -k` leaves each shard twice
                raise ColdchainError(f"{other.address} and {file.address} are the same shard. Give one cell's folder.")
    return shards


def _has_more_rows(as_json: Iterable[SourceFile], as_parquet: Iterable[SourceFile]) -> bool:
    """The two forms are cut into shards differently, so only their rows can be compared."""
    rows = 0
    for file in as_parquet:
        with file.local() as path:
            rows += pq.read_metadata(path).num_rows
    for file in as_json:
        with file.local() as path, closing(line_blocks(path)) as blocks:
            for block in blocks:
                rows -= block.rstrip().count(b"\n") + 1
                if rows < 0:
                    return True
    return False


def _kaggle_refusal(ingestion: Ingestion) -> ColdchainError | None:
    for file in [file for file in ingestion.source.files() if file.name.lower().endswith(".csv")][:10]:
        with file.local() as path, path.open("rb") as text:
            if b"instance_events_type" in text.readline(4096):
                return ColdchainError(
                    f"{file.address} is the Kaggle extract (borg_traces_data.csv). It holds no task durations, and its "
                    "event labels are wrong. Leave the source out to read the real trace from its public bucket."
                )
    return None


def read_shard(file: SourceFile, fields: dict[str, pa.DataType]) -> Iterator[dict[str, Any]]:
    """Batches of columns, at least one. Integers are int64, and a record of resources has both its fields."""
    with file.local() as path:
        read_batches = _parquet_batches if ".parquet" in file.base_name.lower() else _json_batches
        with closing(read_batches(path, fields)) as batches:
            for batch in chain([next(batches, pa.schema(fields).empty_table())], batches):
                missing = [name for name in fields if name not in batch.schema.names]
                if missing:
                    raise ColdchainError(f"It has no column {missing[0]!r}.")
                yield {
                    name: _plain(pa.chunked_array(batch[name]).combine_chunks(), kind) for name, kind in fields.items()
                }


def _parquet_batches(path: Path, fields: dict[str, pa.DataType]) -> Generator[Any]:
    # It is plain Parquet, though its name ends in .gz. Windows deletes no file that is left open.
    with pa.OSFile(str(path)) as file:
        yield from pq.ParquetFile(file).iter_batches(1 << 18, columns=list(fields), use_threads=False)


def _json_batches(path: Path, fields: dict[str, pa.DataType]) -> Generator[Any]:
    options = json.ParseOptions(pa.schema(fields), unexpected_field_behavior="ignore")
    for block in line_blocks(path, 32 << 20):
        whole = json.ReadOptions(use_threads=False, block_size=len(block) + 1)
        yield json.read_json(pa.BufferReader(block), whole, options)


def _plain(column: pa.Array, kind: pa.DataType) -> pa.Array:
    if kind == RESOURCES:
        given = {field.name: pc.struct_field(column, field.name) for field in column.type}
        fields = [given.get(field.name, pa.nulls(len(column))).cast(field.type) for field in kind]
        return pa.StructArray.from_arrays(fields, fields=list(kind))
    if kind == INTEGER:
        clipped = (
            column
            if column.type == pa.int64()
            else pc.min_element_wise(column.cast(INTEGER), _LARGEST, skip_nulls=False)
        )
        return clipped.cast(pa.int64())
    return column.cast(pa.list_(pa.int64()) if pa.types.is_list(kind) else kind)
