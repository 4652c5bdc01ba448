"""A Parquet instance as a stream."""

from collections.abc import Iterator
from functools import partial
from itertools import pairwise
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from coldchain.errors import blaming
from coldchain.files.atomic import real_path
from coldchain.instance.columns import Columns
from coldchain.instance.parquet_form import is_parquet, open_parquet, read_header
from coldchain.instance.stream import Stream
from coldchain.instance.table_form import encode, from_table

_ROWS = 1 << 18


def stream_file(path: Path, least_rows: int) -> Stream | None:
    """None for a file that is better read whole, or must be: a small one, a CSV, or one out of order."""
    if not (path.is_file() and is_parquet(path)):
        return None
    with blaming(path):
        file = open_parquet(path)
        if file.metadata.num_rows < least_rows or not _is_in_order(path):
            return None
        return Stream(partial(_pieces, real_path(path)), read_header(path, file), file.metadata.num_rows)


def _pieces(path: Path) -> Iterator[Columns]:
    rows = 0
    with blaming(path):
        for table in _whole_arrivals(path):
            yield from_table(table, rows)
            rows += table.num_rows


def _whole_arrivals(path: Path, columns: list[str] | None = None) -> Iterator[pa.Table]:
    """Tables that end where the arrival changes, and so hold whole jobs."""
    held: list[pa.RecordBatch] = []
    with open_parquet(path) as file:
        for group in range(file.num_row_groups):  # asked for all at once, Arrow keeps what it has read
            for batch in file.iter_batches(_ROWS, [group], columns, use_threads=False):
                arrival = batch["arrival"].to_numpy()
                last_begins = int(np.searchsorted(arrival, arrival[-1]))
                if last_begins:
                    yield pa.Table.from_batches([*held, batch[:last_begins]])
                    held = []
                held.append(batch[last_begins:])
    yield pa.Table.from_batches(held)


def _is_in_order(path: Path) -> bool:
    """Whether arrivals ascend and differ, and no job has two. Whatever else is amiss, reading it whole will say."""
    with open_parquet(path) as file:
        schema, first, last = file.schema_arrow, None, -np.inf
        if schema.names.count("job") != 1 or schema.names.count("arrival") != 1:
            return False
        kind = schema.field("arrival").type
        if not (pa.types.is_integer(kind) or pa.types.is_floating(kind)):
            return False
        for group in range(file.num_row_groups):
            for batch in file.iter_batches(_ROWS, [group], ["job", "arrival"]):
                arrival = batch["arrival"].to_numpy(zero_copy_only=False)
                if batch["job"].null_count or not (arrival[0] >= last and (arrival[1:] >= arrival[:-1]).all()):
                    return False
                first, last = arrival[0] if first is None else first, arrival[-1]
    return first is not None and first < last and not _repeats_a_job(path)


def _repeats_a_job(path: Path) -> bool:
    """In two pieces. Ids that rise from piece to piece show at once that none does. Others take 8 bytes a job."""

    def ids() -> Iterator[pa.Array]:
        return (encode(table["job"])[1] for table in _whole_arrivals(path, ["job", "arrival"]))

    ranges = [(pc.min(some).as_py(), pc.max(some).as_py()) for some in ids()]
    if all(before[1] < after[0] for before, after in pairwise(ranges)):
        return False
    hashes = np.concatenate([pd.util.hash_array(some.to_numpy(False), categorize=False) for some in ids()])
    hashes.sort()
    return bool((hashes[1:] == hashes[:-1]).any())
