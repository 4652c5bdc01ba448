"""Latency by function, or by any column of the instance."""

from collections.abc import Collection, Iterator
from dataclasses import dataclass
from typing import Self

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from coldchain import limits
from coldchain.arrays import NEVER, Flags, Floats, Ints
from coldchain.errors import ColdchainError, choose
from coldchain.instance.columns import Columns
from coldchain.instance.model import Instance
from coldchain.instance.stream import Workload
from coldchain.results.meter import Reading
from coldchain.results.states import OK, SKIPPED
from coldchain.results.summary import PERCENTILES, new_tally
from coldchain.results.sums import add_by_group

_MOST_GROUPS = 1_000_000
_BUILT_IN = ("family", "job", "task", "memory", "setup")


class LatenciesByGroup:
    """Of what ended well. The rest is only counted."""

    def __init__(self, groups: int, is_binned: bool) -> None:
        self._tally = new_tally(is_binned)
        self._ok, self._failed, self._sums = np.zeros(groups, np.int64), np.zeros(groups, np.int64), np.zeros(groups)

    @property
    def counts(self) -> Ints:
        return self._ok + self._failed

    def extend(self, groups: int) -> None:
        more = (0, groups - len(self._ok))
        self._ok, self._failed, self._sums = (
            np.pad(self._ok, more),
            np.pad(self._failed, more),
            np.pad(self._sums, more),
        )

    def add(self, groups: Ints, latencies: Ints, is_included: Flags, is_ok: Flags) -> None:
        is_timed = is_included & is_ok
        if not is_timed.all():
            self._failed += np.bincount(groups[is_included & ~is_ok], minlength=len(self._failed))
            groups, latencies = groups[is_timed], latencies[is_timed]
        groups = np.ascontiguousarray(groups, np.int32)
        self._tally.add(latencies, groups)
        add_by_group(groups, latencies, self._ok, self._sums)

    def merge(self, other: Self) -> None:
        self._tally.merge(other._tally)
        self._ok += other._ok
        self._failed += other._failed
        self._sums += other._sums

    def figures(self, groups: Ints, *percentiles: str) -> dict[str, Floats | Ints]:
        """The mean and those percentiles, for ascending groups that include all with a latency. Others have NaN."""
        found = self._tally.by_group([PERCENTILES[name] for name in percentiles], self._ok)
        mean, has_any = self._sums[self._ok > 0] / self._ok[self._ok > 0], self._ok[groups] > 0
        figures = {"mean": mean, **dict(zip(percentiles, found.T, strict=True))}
        for name, values in figures.items() if not has_any.all() else ():
            figures[name] = np.full(len(groups), np.nan)
            figures[name][has_any] = values
        return figures

    def failed_shares(self, groups: Ints) -> Floats:
        return self._failed[groups] / np.maximum(self.counts[groups], 1)


@dataclass(frozen=True)
class Grouping:
    """A column's values. Its groups are of jobs if it is the same throughout each, and else of calls."""

    column: str
    values: pa.Array
    is_of_jobs: bool
    is_binned: bool

    @classmethod
    def of(cls, workload: Workload, name: str) -> Self:
        """For any column but `family`, this takes a pass over a stream."""
        census, column = workload.census, column_named(name, next(_pieces(workload)).extras)
        if column == "family":
            return cls(column, census.family_names, False, census.tasks > limits.EXACT_JOBS)
        values, is_of_jobs = None, True
        for piece in _pieces(workload):
            own = _values(piece, column)
            values = pc.unique(own if values is None else pa.concat_arrays([values, own]))
            limits.require_within(f"Groups by {column}", len(values), _MOST_GROUPS)
            group, (start, rows) = _numbers(own, values), piece.job_rows
            is_of_jobs = is_of_jobs and bool((group == group[rows[start[:-1]]][piece.job]).all())
        return cls(column, values, is_of_jobs, (census.jobs if is_of_jobs else census.tasks) > limits.EXACT_JOBS)

    def by_task(self, columns: Columns) -> Ints:
        return columns.family if self.column == "family" else _numbers(_values(columns, self.column), self.values)


def column_named(name: str, extras: Collection[str]) -> str:
    known = {own.lower().replace("_", "-"): own for own in (*_BUILT_IN, *extras)}
    return name if name in extras else choose("column", name, {"function": "family"} | known)


def _pieces(workload: Workload) -> Iterator[Columns]:
    return iter([workload.columns] if isinstance(workload, Instance) else workload.pieces())


def _values(columns: Columns, name: str) -> pa.Array:
    if name in ("memory", "setup"):
        return pa.array(getattr(columns, name)[columns.family])
    values = {"job": columns.job_ids, "task": columns.task_ids, **columns.extras}[name]
    if pa.types.is_nested(values.type):
        raise ColdchainError(f"The column {name!r} holds lists or tables, so results cannot be grouped by it.")
    values = values.dictionary_decode() if pa.types.is_dictionary(values.type) else values
    return values.take(columns.job) if name == "job" else values


def _numbers(values: pa.Array, known: pa.Array) -> Ints:
    return np.asarray(pc.index_in(values, known))


class GroupGauge:
    """Of the jobs after the warm-up. A call's latency runs from its first release to its end."""

    def __init__(self, grouping: Grouping) -> None:
        self._grouping, count = grouping, len(grouping.values)
        self._latencies = LatenciesByGroup(count, grouping.is_binned)
        self._tasks, self._cold_tasks = np.zeros(count, np.int64), np.zeros(count, np.int64)

    def add(self, reading: Reading) -> None:
        columns, group = reading.columns, self._grouping.by_task(reading.columns)
        is_counted = reading.is_counted if len(group) == len(columns.arrival) else reading.is_counted[columns.job]
        state = reading.of_tasks("state")
        if self._grouping.is_of_jobs:
            start, rows = columns.job_rows
            self._latencies.add(group[rows[start[:-1]]], reading.latency, reading.is_counted, reading.is_ok)
        else:
            is_counted = is_counted & (columns.family != columns.waiting_family) & (state != SKIPPED)
            latency = reading.of_tasks("end") - reading.of_tasks("release")
            if len(reading.records.retrying):
                latency += reading.of_tasks("retrying")
            self._latencies.add(group, latency, is_counted, state == OK)
        has_started = is_counted & (reading.of_tasks("start") != NEVER)
        self._tasks += np.bincount(group if has_started.all() else group[has_started], minlength=len(self._tasks))
        is_cold = np.flatnonzero(is_counted & (np.asarray(reading.jobs.is_cold) != 0))
        self._cold_tasks += np.bincount(group[is_cold], minlength=len(self._tasks))

    def merge(self, other: Self) -> None:
        self._latencies.merge(other._latencies)
        self._tasks += other._tasks
        self._cold_tasks += other._cold_tasks

    def table(self) -> pd.DataFrame:
        """A row for each group that has any jobs or calls, in the order of their first rows."""
        counts, is_of_jobs = self._latencies.counts, self._grouping.is_of_jobs
        used = np.flatnonzero(counts)
        columns = {"group": self._grouping.values.take(used), "count": counts[used]}
        columns |= self._latencies.figures(used, "p50", "p95", "p99")
        columns["cold_share"] = self._cold_tasks[used] / np.maximum(self._tasks[used], 1)
        table: pd.DataFrame = pa.table(columns).to_pandas(integer_object_nulls=True)
        table["of"] = "jobs" if is_of_jobs else "calls"
        table["failed"] = self._latencies.failed_shares(used)
        return table
