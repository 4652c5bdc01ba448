"""A schedule: where and when every task ran, and its folder."""

import heapq
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Self

import numpy as np
import pandas as pd
import pyarrow as pa

from coldchain.arrays import Flags, Ints
from coldchain.display import as_html
from coldchain.distributions import distributions, in_readable_units
from coldchain.files.atomic import replacing_folder
from coldchain.files.outputs import require_free
from coldchain.files.versions import FileFormat
from coldchain.percentiles import percentiles_of
from coldchain.platform.model import describe_cluster
from coldchain.results.blame import checked_percentile, most_to_blame, parts_of
from coldchain.results.metrics import PLATFORM_PARTS
from coldchain.units import format_share

FORMAT = FileFormat("schedule", 4)
_TABLES = ("tasks", "environments", "jobs")
_KEYS = {"policy": str, "machines": int | None, "time_unit": str, "memory_unit": str, "instance_hash": str}
# Version 1 knew only the plain platform, on which these columns have one value.
# Before version 4, nothing could fail.
_ADDED_COLUMNS: dict[str, dict[str, Any]] = {
    "tasks": {**dict.fromkeys(PLATFORM_PARTS, 0), "outcome": "ok", "attempts": 1, "retrying": 0},
    "environments": {"initial": False, "permanent": False, "converted_from": None},
    "jobs": {**dict.fromkeys(PLATFORM_PARTS, 0), "outcome": "ok"},
}


@dataclass(frozen=True, eq=False, repr=False)
class Schedule:
    """One policy's run. Get one from `schedule` or `Schedule.load`.

    `tasks` are in the instance's order. A task's times are of its last attempt, and missing if that never began.
    `critical` marks those on their job's critical path, and `retrying` is the time before the last attempt.
    `attempts` has a row for each try, which was `placed` when it got a place in an environment.
    An environment's `removed` is missing if it never was, and the parts of a job's latency if it failed.
    """

    tasks: pd.DataFrame
    environments: pd.DataFrame
    jobs: pd.DataFrame
    metadata: dict[str, Any]
    attempts: pd.DataFrame | None = None

    @classmethod
    def load(cls, path: str | Path) -> Self:
        """Open the folder that `save` or `simulate --schedule` wrote, in any release."""
        metadata = FORMAT.read_json(Path(path), _KEYS)
        tasks, environments, jobs = (_read_table(Path(path), name) for name in _TABLES)
        if "function" not in tasks:  # before version 4, each environment served one
            tasks["function"] = environments["family"].array.take(tasks["environment"].to_numpy())
        has_attempts = Path(path, "attempts.parquet").exists()  # since version 3, which records `placed`
        return cls(
            tasks,
            environments,
            jobs,
            metadata,
            _read_table(Path(path), "attempts") if has_attempts else _sole_attempts(tasks),
        )

    def save(self, path: str | Path) -> None:
        """Write the schedule's folder, atomically."""
        require_free(path, "schedule")
        with replacing_folder(Path(path)) as draft:
            write_into(draft, self)

    def blame(self, top: int = 10, percentile: float = 95) -> pd.DataFrame:
        """The families that cost the jobs at or above that percentile most time on their critical paths, per such job.

        Overhead, transfer and contention have a column only if the run had any.
        """
        jobs, percent = self.jobs[self.jobs["counted"] & self._is_ok()], checked_percentile(percentile)
        floor = percentiles_of(self.latencies().copy(), [percent])[0] if len(jobs) else 0
        slow = jobs.loc[jobs["latency"] >= floor, "job"]
        path = self.tasks[self.tasks["critical"] & self.tasks["job"].isin(slow)]
        environments = self.environments.iloc[path["environment"].to_numpy(np.int64)]
        times = {name: path[name].to_numpy(np.int64) for name in ("release", "start", "end", *PLATFORM_PARTS)}
        times["retrying"] = np.asarray(path.get("retrying", 0), np.int64)
        parts = parts_of(times | {name: environments[name].to_numpy(np.int64) for name in ("created", "ready")})
        sums = pd.DataFrame(parts).groupby(path.get("function", environments["family"]).to_numpy(str)).sum()
        unused = [part for part in PLATFORM_PARTS if not self.tasks[part].any()]
        return most_to_blame(sums.drop(columns=unused), len(slow), top)

    def latencies(self) -> Ints:
        """Of the jobs after the warm-up that ended well."""
        return np.asarray(self.jobs["latency"][self.jobs["counted"] & self._is_ok()])

    @property
    def failed(self) -> float:
        """The share of the jobs after the warm-up that did not end well."""
        return float((~self._is_ok())[self.jobs["counted"].to_numpy()].mean())

    def _is_ok(self) -> Flags:
        return np.asarray(self.jobs["outcome"] == "ok") if "outcome" in self.jobs else np.ones(len(self.jobs), bool)

    def distributions(self) -> pd.DataFrame:
        """The quantiles of the jobs' latency."""
        return distributions({"latency": self.latencies()})

    def headline(self) -> str:
        """One line on what it holds."""
        where = describe_cluster(self.metadata["machines"], self.metadata.get("platform_name"))
        failed = (
            f"; {format_share(self.failed)} of the jobs failed, and latencies are of the rest" if self.failed else ""
        )
        return (
            f"A schedule of {self.metadata['policy']} on {where}: "
            f"{len(self.tasks):,} tasks in {len(self.environments):,} environments{failed}"
        )

    def _repr_html_(self) -> str:
        return as_html(self.headline(), {"": in_readable_units(self.distributions(), self.metadata["time_unit"])})

    def __repr__(self) -> str:
        return f"<{self.headline()}>"


def write_into(folder: Path, schedule: Schedule) -> None:
    folder.mkdir(exist_ok=True)
    for name in (*_TABLES, "attempts"):
        frame = getattr(schedule, name)
        if frame is not None:
            FORMAT.write_table(folder / f"{name}.parquet", pa.Table.from_pandas(frame, preserve_index=False))
    FORMAT.write_json(folder / "schedule.json", schedule.metadata)


def runs_of(schedule: Schedule) -> pd.DataFrame:
    """For drawing: the attempts that started, each with its `machine`, its `family` and whether it was `cold`."""
    tasks = schedule.tasks.assign(outcome=schedule.tasks.get("outcome", "ok"))
    if schedule.attempts is not None and (schedule.attempts["outcome"] != "ok").any():
        tasks = schedule.attempts.merge(tasks[["job", "task", "function"]], "left", ["job", "task"])
    runs = tasks.dropna(subset="start").astype(dict.fromkeys(("environment", "start", "end"), np.int64))
    homes = schedule.environments.iloc[runs["environment"].to_numpy()]
    ready, created = homes["ready"].to_numpy(np.int64), homes["created"].to_numpy(np.int64)
    is_cold = ready > np.maximum(created, runs["release"].to_numpy(np.int64))
    family = runs.get("function", homes["family"]).to_numpy()
    return runs.assign(machine=homes["machine"].to_numpy(), family=family, cold=is_cold)


def lanes(tasks: pd.DataFrame) -> Ints:
    """For drawing: each task's lane in its environment, from 0, such that no two in a lane overlap."""
    found = np.zeros(len(tasks), np.int64)
    in_use: dict[int, list[tuple[int, int]]] = {}
    rows = tasks[["start", "end", "environment"]].assign(row=np.arange(len(tasks))).sort_values("start")
    for start, end, environment, row in rows.to_numpy().tolist():
        ends = in_use.setdefault(environment, [])
        found[row] = lane = heapq.heappop(ends)[1] if ends and ends[0][0] <= start else len(ends)
        heapq.heappush(ends, (end, lane))
    return found


def as_frame(table: pa.Table) -> pd.DataFrame:
    """Whole numbers that may be missing stay whole, since as floats large times would lose digits."""
    frame: pd.DataFrame = table.to_pandas()
    for name, column in zip(table.column_names, table.columns, strict=True):
        if column.type == pa.int64() and (column.null_count or name in ("removed", "converted_from")):
            frame[name] = column.to_pandas(types_mapper={pa.int64(): pd.Int64Dtype()}.get)
    return frame


def _read_table(folder: Path, name: str) -> pd.DataFrame:
    table = FORMAT.read_table(folder / f"{name}.parquet")
    for column, value in _ADDED_COLUMNS.get(name, {}).items():
        if column not in table.column_names:
            table = table.append_column(
                column, pa.repeat(pa.scalar(value, pa.int64() if value is None else None), len(table))
            )
    frame = as_frame(table)
    return frame.astype({"outcome": "str"}) if "outcome" in frame else frame  # version 3 kept it as a category


def _sole_attempts(tasks: pd.DataFrame) -> pd.DataFrame:
    attempts = tasks[["job", "task", "environment", "release", "start", "end", "outcome"]]
    attempts.insert(2, "attempt", 0)
    attempts.insert(5, "placed", pd.Series(None, tasks.index, "Int64"))
    return attempts
