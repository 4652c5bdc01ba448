"""A workload that is taken in chunks, in order of arrival, so that it is never wholly in memory."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, replace
from functools import cached_property, partial
from pathlib import Path
from typing import Any, Self

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from coldchain import limits, progress
from coldchain.arrays import Ints, first_rows
from coldchain.errors import ColdchainError
from coldchain.instance.census import Census
from coldchain.instance.columns import Columns
from coldchain.instance.model import Instance, hash_of
from coldchain.instance.parquet_form import Header, write_parquet
from coldchain.instance.windows import Window, cut

# Below this many tasks, a workload is as well held whole.
STREAMED_FROM = 1 << 20


@dataclass(frozen=True, eq=False, repr=False)
class Stream:
    """A workload in chunks. Get one from `stream`, and give it to `simulate` or save it."""

    # Whole jobs in order of arrival, afresh at each call. Each piece may number and list its families as it likes.
    pieces: Callable[[], Iterable[Columns]]
    header: Header
    expected_tasks: int

    @classmethod
    def of(cls, instance: Instance) -> Self:
        """Its rows must be in order of arrival."""
        return cls(partial(tuple, [instance.columns]), instance.header, len(instance))

    def save(self, path: str | Path) -> None:
        """Write a Parquet instance, atomically."""
        with progress.stage_of_tasks("Writing", self.census.tasks) as report:
            pieces = (window.columns for window in self.windows(limits.TASKS))
            write_parquet(Path(path), pieces, self.header, report)

    def __len__(self) -> int:
        return self.census.tasks

    @property
    def jobs(self) -> int:
        return self.census.jobs

    @property
    def time_unit(self) -> str:
        return self.header.time_unit

    @property
    def memory_unit(self) -> str:
        return self.header.memory_unit

    @property
    def metadata(self) -> dict[str, Any]:
        """The units, the recipe, the credit and the origin of each field."""
        return self.header.model_dump()

    @cached_property
    def hash(self) -> str | None:
        """That of the same instance, or None if it is too large to be one. This takes several passes."""
        if len(self) > limits.TASKS:
            return None
        return hash_of(lambda: (window.columns for window in self.windows(limits.TASKS)), self.header, len(self))

    @cached_property
    def census(self) -> Census:
        """This takes a pass over the whole stream."""
        limits.require_within("Tasks", self.expected_tasks, limits.STREAMED_TASKS)
        families, tasks, jobs, edges, first_arrival = _Families(), 0, 0, 0, None
        with progress.stage_of_tasks("Counting the tasks", self.expected_tasks) as report:
            for piece in self.pieces():
                families.count(piece)
                tasks, jobs, edges = tasks + len(piece.job), jobs + len(piece.arrival), edges + len(piece.parents)
                first_arrival = int(piece.arrival[0]) if first_arrival is None else first_arrival
                limits.require_within("Tasks", tasks, limits.STREAMED_TASKS)
                report(len(piece.job))
        assert first_arrival is not None
        facts = families.names, families.memory, families.setup, families.sizes, families.total_duration
        return Census(tasks, jobs, edges, first_arrival, int(piece.arrival[-1]), *facts)

    def windows(self, size: int) -> Iterator[Window]:
        """Of about `size` tasks at most, with the families of the census."""
        census, first_job, first_task = self.census, 0, 0
        names = number_of = None
        for piece in self.pieces():
            if piece.family_names is not names:
                names, number_of = piece.family_names, _numbers_among(piece.family_names, census.family_names)
            assert number_of is not None
            family = number_of[piece.family]
            if family.min() < 0:
                raise _changed()
            shared = {name: getattr(census, name) for name in ("family_names", "memory", "setup")}
            for part in cut(replace(piece, family=family, **shared, is_checked=True), size):
                jobs, tasks = len(part.arrival), len(part.job)
                yield Window(part, np.arange(first_job, first_job + jobs), np.arange(first_task, first_task + tasks))
                first_job, first_task = first_job + jobs, first_task + tasks
        if (first_job, first_task) != (census.jobs, census.tasks):
            raise _changed()

    def __repr__(self) -> str:
        return f"<Stream: about {self.expected_tasks:,} tasks; time in {self.time_unit} units>"


Workload = Instance | Stream


def with_all_families(workload: Workload) -> Instance:
    """The instance, or else a stream's first jobs, which list the families of them all."""
    if isinstance(workload, Instance):
        return workload
    return Instance(next(workload.windows(1)).columns, workload.header)


class _Families:
    """Those met so far, in the order of their first rows."""

    def __init__(self) -> None:
        self.names = pa.array([], pa.string())
        self.memory = self.setup = self.sizes = np.zeros(0, np.int64)
        self.total_duration = np.zeros(0)
        self._listed: pa.Array | None = None

    def count(self, piece: Columns) -> None:
        if piece.family_names is not self._listed:
            self._listed, self._number_of = piece.family_names, _numbers_among(piece.family_names, self.names)
        used = np.flatnonzero(piece.family_sizes)
        new = used[self._number_of[used] < 0]
        if len(new):
            self._enlist(piece, new[np.argsort(first_rows(piece.family, len(piece.memory))[new])])
        numbers = self._number_of[used]
        for name in ("memory", "setup"):
            known, given = getattr(self, name)[numbers], getattr(piece, name)[used]
            if (known != given).any():
                at = int(np.argmax(known != given))
                raise ColdchainError(
                    f"The {piece.name_family(used[at])} has two values of {name}: {known[at]} and {given[at]}. "
                    "Give all its rows the same."
                )
        self.sizes[numbers] += piece.family_sizes[used]
        self.total_duration[numbers] += np.bincount(piece.family, piece.duration)[used]

    def _enlist(self, piece: Columns, new: Ints) -> None:
        self._number_of[new] = len(self.names) + np.arange(len(new))
        self.names = pa.concat_arrays([self.names, piece.family_names.take(new)])
        self.memory, self.setup = np.append(self.memory, piece.memory[new]), np.append(self.setup, piece.setup[new])
        self.sizes, self.total_duration = np.pad(self.sizes, (0, len(new))), np.pad(self.total_duration, (0, len(new)))


def _numbers_among(names: pa.Array, known: pa.Array) -> Ints:
    """-1 for a name that is not there."""
    return np.array(pc.index_in(names, known).fill_null(-1), np.int32)


def _changed() -> ColdchainError:
    return ColdchainError("The workload's files changed while they were being read. Run this again.")
