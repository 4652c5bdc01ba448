"""Some whole jobs of a workload, and how such pieces are cut and joined."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Self

import numpy as np
import pyarrow as pa

from coldchain import limits
from coldchain.arrays import Flags, Ints, offsets_of, spans
from coldchain.instance.columns import Columns


@dataclass(frozen=True, eq=False)
class Window:
    """The jobs that a run has in memory. Its families are those of the whole workload."""

    columns: Columns
    # In the whole workload. A range stands for a window that is all of it, in any order.
    job_numbers: Ints | range
    task_numbers: Ints | range

    @classmethod
    def whole(cls, columns: Columns) -> Self:
        return cls(columns, range(len(columns.arrival)), range(len(columns.job)))

    @classmethod
    def joining(cls, windows: Sequence[Self]) -> Self:
        if len(windows) == 1:
            return windows[0]
        return cls(
            joined([window.columns for window in windows]),
            np.concatenate([window.job_numbers for window in windows]),
            np.concatenate([window.task_numbers for window in windows]),
        )

    @cached_property
    def ranks(self) -> Ints:
        """Each job's place in the whole workload, by arrival."""
        if not isinstance(self.job_numbers, range):
            return self.job_numbers
        return self.columns.arrival_ranks

    def rows_of(self, is_kept: Flags) -> tuple[Ints, Ints]:
        """The jobs that are flagged, and their tasks."""
        jobs = np.flatnonzero(is_kept)
        return jobs, jobs if len(is_kept) == len(self.columns.job) else np.flatnonzero(is_kept[self.columns.job])

    def only(self, jobs: Ints, tasks: Ints) -> Self:
        """Both ascend, and the tasks are all those of the jobs."""
        old = self.columns
        degree = old.parent_start[tasks + 1] - old.parent_start[tasks]
        columns = replace(
            old,
            task_ids=old.task_ids.take(tasks),
            job=np.arange(len(jobs)) if len(jobs) == len(tasks) else np.searchsorted(jobs, old.job[tasks]),
            family=old.family[tasks],
            duration=old.duration[tasks],
            parent_start=offsets_of(degree),
            parents=np.searchsorted(tasks, old.parents[spans(old.parent_start[tasks], degree)]),
            job_ids=old.job_ids.take(jobs),
            arrival=old.arrival[jobs],
            extras={name: values.take(tasks) for name, values in old.extras.items()},
            is_checked=True,
        )
        return type(self)(columns, np.asarray(self.job_numbers)[jobs], np.asarray(self.task_numbers)[tasks])


def is_in_order(columns: Columns) -> bool:
    """Whether no row arrives before the one above it."""
    arrival = columns.task_arrival
    return bool((arrival[1:] >= arrival[:-1]).all())


def cut(columns: Columns, size: int) -> Iterator[Columns]:
    """Pieces of `size` rows, or as many more as it takes to reach a later arrival. The rows must be in order."""
    if len(columns.job) <= size:
        yield columns
        return
    job_start = columns.job_rows[0]
    first = 0
    while first < len(columns.arrival):
        last = int(columns.job[min(int(job_start[first]) + size, len(columns.job)) - 1])
        stop = int(np.searchsorted(columns.arrival, columns.arrival[last], "right"))
        yield _slice(columns, slice(first, stop), slice(int(job_start[first]), int(job_start[stop])))
        first = stop


def joined(pieces: Sequence[Columns]) -> Columns:
    """One after another. They must have the same families."""
    job, parent_start, parents = joined_structure(pieces)
    return replace(
        pieces[0],
        task_ids=pa.concat_arrays([piece.task_ids for piece in pieces]),
        job=job,
        family=np.concatenate([piece.family for piece in pieces]),
        duration=np.concatenate([piece.duration for piece in pieces]),
        parent_start=parent_start,
        parents=parents,
        job_ids=pa.concat_arrays([piece.job_ids for piece in pieces]),
        arrival=np.concatenate([piece.arrival for piece in pieces]),
        extras={name: pa.concat_arrays([piece.extras[name] for piece in pieces]) for name in pieces[0].extras},
        is_checked=True,
    )


def joined_structure(pieces: Sequence[Any]) -> tuple[Ints, Ints, Ints]:
    """The `job`, `parent_start` and `parents` of pieces that follow one another."""
    jobs, parent_starts, parents = [], [np.zeros(1, np.int32)], []
    first_job = first_task = first_edge = 0
    for piece in pieces:
        jobs.append(piece.job + first_job)
        parent_starts.append(piece.parent_start[1:] + first_edge)
        parents.append(piece.parents + first_task)
        first_job, first_task = first_job + len(piece.job_ids), first_task + len(piece.job)
        first_edge += len(piece.parents)
        limits.require_within("Edges", first_edge, limits.EDGES)
    job, parent_start, parent = (np.concatenate(arrays, dtype=np.int32) for arrays in (jobs, parent_starts, parents))
    return job, parent_start, parent


def _slice(columns: Columns, jobs: slice, rows: slice) -> Columns:
    edges = columns.parent_start[rows.start : rows.stop + 1]
    return replace(
        columns,
        task_ids=columns.task_ids[rows],
        job=columns.job[rows] - jobs.start,
        family=columns.family[rows],
        duration=columns.duration[rows],
        parent_start=edges - edges[0],
        parents=columns.parents[edges[0] : edges[-1]] - rows.start,
        job_ids=columns.job_ids[jobs],
        arrival=columns.arrival[jobs],
        extras={name: values[rows] for name, values in columns.extras.items()},
        is_checked=True,
    )
