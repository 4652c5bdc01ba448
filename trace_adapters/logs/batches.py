"""A long log in batches of whole requests, so that the work on each stays small."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from coldchain.arrays import Ints, first_rows

BATCH_ROWS = 500_000
_PARTITIONS = 16


@dataclass(frozen=True)
class LogBatch:
    calls: pa.Table
    rows: Ints  # in the log
    job: Ints  # numbered from 0, by first row
    firsts: Ints  # each job's first row, in the batch


def batches(calls: pa.Table) -> Iterator[LogBatch]:
    """In the order of the requests' first rows. Within a batch, rows keep their order."""
    count = calls.num_rows
    leader = (
        _first_rows_of_requests(calls["request"])
        if "request" in calls.column_names
        else np.arange(count, dtype=np.int32)
    )
    # A row goes to the batch in which its job would begin, were the jobs laid end to end.
    sizes = np.bincount(leader, minlength=count)
    batch = ((np.cumsum(sizes) - sizes) // BATCH_ROWS).astype(np.int32)[leader]
    del sizes
    numbers = np.flatnonzero(np.bincount(batch))
    lasts = count - 1 - first_rows(batch[::-1], numbers[-1] + 1)
    for number, first in zip(numbers, first_rows(batch, numbers[-1] + 1)[numbers], strict=True):
        is_own = batch[first : lasts[number] + 1] == number
        rows, own = first + np.flatnonzero(is_own), calls.slice(first, len(is_own))
        firsts = np.flatnonzero(leader[rows] == rows)
        job = np.searchsorted(rows[firsts], leader[rows]).astype(np.int32)
        yield LogBatch((own if is_own.all() else own.filter(is_own)).combine_chunks(), rows, job, firsts)


def _first_rows_of_requests(requests: pa.ChunkedArray) -> Ints:
    """The first row with each row's id. One table of millions of ids is large, so they are split by their last byte."""
    leader = np.arange(len(requests), dtype=np.int32)
    ending = pc.binary_slice(requests.cast(pa.binary()), -1).combine_chunks().dictionary_encode()
    partition = ending.indices.fill_null(-1).to_numpy()
    partition = np.where(partition < 0, -1, partition % _PARTITIONS)
    for number in range(min(len(ending.dictionary), _PARTITIONS)):
        is_own = partition == number
        rows = np.flatnonzero(is_own)
        encoded = requests.filter(is_own).dictionary_encode()
        codes = np.concatenate([chunk.indices.to_numpy() for chunk in encoded.chunks])
        leader[rows] = rows[first_rows(codes, codes.max() + 1)][codes]
    return leader
