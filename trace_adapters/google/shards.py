"""The 2019 trace's shards, JSON or Parquet, as plain columns."""

import re
from collections.abc import Iterator
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq
from pyarrow import json

from coldchain.errors import ColdchainError
from trace_adapters.adapter import Ingestion
from trace_adapters.sources.base import SourceFile
from trace_adapters.sources.streams import line_blocks

# JSON shards quote their integers. Read as decimals, quoted and bare ones both stay exact.
INTEGER = pa.decimal128(20, 0)
RESOURCES = pa.struct([("memory", pa.float64())])
_LARGEST = pa.scalar(2**63 - 1, INTEGER)


def find_shards(ingestion: Ingestion, table: str) -> dict[int, SourceFile]:
    """One form only: Parquet if it is as complete as JSON, since it is quicker."""
    files = ingestion.source.files(f"{table}-")
    forms = [
        {int(m[1]): file for file in files if (m := re.fullmatch(rf"{table}-(\d+)\.{form}(\.gz)?", file.base_name))}
        for form in ("parquet", "json")
    ]
    if shards := max(forms, key=len):
        return shards
    raise _kaggle_refusal(ingestion) or ingestion.wrong_source(f"{table}-*.json.gz or .parquet.gz")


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
    """Batches of columns. Integers are int64, and a record of resources is just its memory."""
    with file.local() as path:
        if ".parquet" in file.base_name:  # plain Parquet, though its name ends in .gz
            shard = pq.ParquetFile(pa.OSFile(str(path)))
            batches = shard.iter_batches(1 << 18, columns=list(fields), use_threads=False)
        else:
            options = json.ParseOptions(pa.schema(fields), unexpected_field_behavior="ignore")
            batches = (
                json.read_json(
                    pa.BufferReader(block), json.ReadOptions(use_threads=False, block_size=len(block) + 1), options
                )
                for block in line_blocks(path, 32 << 20)
            )
        for batch in batches:
            if missing := [name for name in fields if name not in batch.schema.names]:
                raise ColdchainError(f"It has no column {missing[0]!r}.")
            yield {name: _plain(pa.chunked_array(batch[name]).combine_chunks(), kind) for name, kind in fields.items()}


def _plain(column: pa.Array, kind: pa.DataType) -> pa.Array:
    if kind == RESOURCES:
        return pc.struct_field(column, "memory").cast(pa.float64())
    if kind == INTEGER:
        clipped = (
            column
            if column.type == pa.int64()
            else pc.min_element_wise(column.cast(INTEGER), _LARGEST, skip_nulls=False)
        )
        return clipped.cast(pa.int64())
    return column.cast(pa.list_(pa.int64()) if pa.types.is_list(kind) else kind)
