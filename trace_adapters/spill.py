"""Groups more rows than fit in memory, by sending each group to one of several files."""

import tempfile
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa

from coldchain.arrays import Ints, grouping_order, offsets_of
from coldchain.instance.table_form import encode

_BUCKET_ROWS = 250_000
_MOST_BUCKETS = 4096


def stable_hashes(column: pa.ChunkedArray) -> Ints:
    """Non-negative, and the same in every process."""
    if pa.types.is_integer(column.type):
        hashes = pd.util.hash_array(column.to_numpy().astype(np.int64))
    else:
        codes, values = encode(column)
        hashes = pd.util.hash_array(values.to_numpy(zero_copy_only=False), categorize=False)[codes]
    return (hashes >> 1).astype(np.int64)


class Spill:
    """Rows with equal keys end in one bucket, in the order that they were added."""

    def __init__(self, scratch: Path, expected_rows: float) -> None:
        self._folder = Path(tempfile.mkdtemp(dir=scratch))
        self.buckets = int(min(expected_rows // _BUCKET_ROWS + 1, _MOST_BUCKETS))

    def sibling(self) -> "Spill":
        """Another spill that sends each key to the bucket of the same number."""
        return Spill(self._folder.parent, (self.buckets - 1) * _BUCKET_ROWS)

    def add(self, table: pa.Table, keys: Ints) -> None:
        bucket = keys % self.buckets
        if self.buckets > 1:
            table = table.take(grouping_order(bucket))
        offsets = offsets_of(np.bincount(bucket))
        for number in np.flatnonzero(np.diff(offsets)):
            with (self._folder / str(number)).open("ab") as file, pa.ipc.new_stream(file, table.schema) as writer:
                writer.write_table(table[offsets[number] : offsets[number + 1]])

    def take(self, number: int) -> pa.Table | None:
        """Read a bucket, and free its disk space."""
        path = self._folder / str(number)
        if not path.exists():
            return None
        pieces = []
        with pa.OSFile(str(path)) as file:
            while file.tell() < file.size():
                pieces.append(pa.ipc.open_stream(file).read_all())
        path.unlink()
        return pa.concat_tables(pieces).combine_chunks()

    def __iter__(self) -> Iterator[pa.Table]:
        return (table for number in range(self.buckets) if (table := self.take(number)) is not None)
