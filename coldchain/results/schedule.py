"""A schedule: where and when every task ran, and its folder."""

import heapq
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Self

import numpy as np
import pandas as pd
import pyarrow as pa

from coldchain.arrays import NEVER, Ints
from coldchain.display import as_html
from coldchain.distributions import distributions, in_readable_units
from coldchain.files.atomic import replacing_folder
from coldchain.files.outputs import require_free
from coldchain.files.versions import FileFormat
from coldchain.percentiles import percentiles_of
from coldchain.platform.model import describe_cluster
from coldchain.results.blame import checked_percentile, most_to_blame, parts_of
from coldchain.results.job_reader import SPLIT
from coldchain.results.meter import Reading
from coldchain.results.metrics import PLAIN_PARTS, PLATFORM_PARTS

FORMAT = FileFormat("schedule", 3)
_TABLES = ("tasks", "environments", "jobs")
_KEYS = {"policy": str, "machines": int | None, "time_unit": str, "memory_unit": str, "instance_hash": str}
# Version 1 knew only the plain platform, on which these columns have one value.
_SINCE_VERSION_2: dict[str, dict[str, Any]] = {
    "tasks": dict.fromkeys(PLATFORM_PARTS, 0),
    "environments": {"initial": False, "permanent": False},
    "jobs": dict.fromkeys(PLATFORM_PARTS, 0),
}


@dataclass(frozen=True, eq=False, repr=False)
class Schedule:
    """One policy's run. Get one from `schedule` or `Schedule.load`."""

    tasks: pd.DataFrame
    environments: pd.DataFrame
    jobs: pd.DataFrame
    metadata: dict[str, Any]
    attempts: pd.DataFrame | None = None

    @classmethod
    def load(cls, path: str | Path) -> Self:
        metadata = FORMAT.read_json(Path(path), _KEYS)
        frames = [_as_frame(FORMAT.read_table(Path(path, f"{name}.parquet"))) for name in _TABLES]
        for frame, added in zip(frames, _SINCE_VERSION_2.values(), strict=True):
            for column in [column for column in added if column not in frame]:
                frame[column] = added[column]
        tasks, environments, jobs = frames
        if not Path(path, "attempts.parquet").exists():  # before version 3, which records `placed`
            return cls(tasks, environments, jobs, metadata, _attempts(tasks, pd.array([None] * len(tasks), "Int64")))
        return cls(tasks, environments, jobs, metadata, _as_frame(FORMAT.read_table(Path(path, "attempts.parquet"))))

    def save(self, path: str | Path) -> None:
        """Write the schedule's folder, atomically."""
        require_free(path, "schedule")
        with replacing_folder(Path(path)) as draft:
            write_into(draft, self)

    def blame(self, top: int = 10, percentile: float = 95) -> pd.DataFrame:
        """The families that cost the jobs at or above that percentile most time on their critical paths, per such job.

        Overhead, transfer and contention have a column only if the run had any.
        """
        jobs = self.jobs[self.jobs["counted"]]
        floor = percentiles_of(self.latencies().copy(), [checked_percentile(percentile)])[0]
        slow = jobs.loc[jobs["latency"] >= floor, "job"]
        path = self.tasks[self.tasks["critical"] & self.tasks["job"].isin(slow)]
        environments = self.environments.iloc[path["environment"].to_numpy()]
        times = {name: path[name].to_numpy() for name in ("release", "start", "end", *PLATFORM_PARTS)}
        parts = parts_of(times | {name: environments[name].to_numpy() for name in ("created", "ready")})
        sums = pd.DataFrame(parts).groupby(environments["family"].to_numpy(str)).sum()
        unused = [part for part in PLATFORM_PARTS if not self.tasks[part].any()]
        return most_to_blame(sums.drop(columns=unused), len(slow), top)

    def latencies(self) -> Ints:
        """Of the jobs after the warm-up."""
        return np.asarray(self.jobs["latency"][self.jobs["counted"]])

    def distributions(self) -> pd.DataFrame:
        return distributions({"latency": self.latencies()})

    def headline(self) -> str:
        where = describe_cluster(self.metadata["machines"], self.metadata.get("platform_name"))
        return (
            f"A schedule of {self.metadata['policy']} on {where}: "
            f"{len(self.tasks):,} tasks in {len(self.environments):,} environments"
        )

    def _repr_html_(self) -> str:
        return as_html(self.headline(), {"": in_readable_units(self.distributions(), self.metadata["time_unit"])})

    def __repr__(self) -> str:
        return f"<{self.headline()}>"


def write_into(folder: Path, schedule: Schedule) -> None:
    folder.mkdir(exist_ok=True)
    for name in (*_TABLES, "attempts"):
        if (frame := getattr(schedule, name)) is not None:
            FORMAT.write_table(folder / f"{name}.parquet", pa.Table.from_pandas(frame, preserve_index=False))
    FORMAT.write_json(folder / "schedule.json", schedule.metadata)


def as_schedule(reading: Reading, metadata: dict[str, Any]) -> Schedule:
    """A copy of the records of a run that was one window."""
    split = reading.jobs.split(reading.records, 0, 0)
    tables = _tasks(reading), _environments(reading), _jobs(reading, split)
    tasks, environments, jobs = (_as_frame(pa.table(columns)) for columns in tables)
    return Schedule(tasks, environments, jobs, metadata, _attempts(tasks, reading.of_tasks("placed").copy()))


def _attempts(tasks: pd.DataFrame, placed: Any) -> pd.DataFrame:
    """No call fails, so each task has one."""
    attempts = tasks[["job", "task", "environment", "release", "start", "end"]]
    attempts.insert(2, "attempt", 0)
    attempts.insert(5, "placed", placed)
    return attempts.assign(outcome=pd.Categorical.from_codes(np.zeros(len(tasks), np.int8), pd.Index(["ok"])))


def _tasks(reading: Reading) -> dict[str, Any]:
    columns = reading.columns
    release, start, end, environment, transfer, contention = (
        reading.of_tasks(name).astype(np.int64)
        for name in ("release", "start", "end", "environment", "transfer", "contention")
    )
    unblocked, children = columns.arrival[columns.job], np.repeat(np.arange(len(end)), np.diff(columns.parent_start))
    np.maximum.at(unblocked, children, end[columns.parents])
    return {
        "job": columns.job_ids.take(columns.job),
        "task": columns.task_ids,
        "machine": reading.of_environments("machine").astype(np.int64)[environment],
        "environment": environment,
        "start": start,
        "end": end,
        "cold": np.array(reading.jobs.is_cold, bool),
        "release": release,
        "critical": reading.jobs.marked_tasks(),
        "overhead": release - unblocked,
        "transfer": transfer if len(transfer) else np.zeros_like(unblocked),
        "contention": contention if len(contention) else np.zeros_like(unblocked),
    }


def _environments(reading: Reading) -> dict[str, Any]:
    family, machine, created, ready, removed, permanent = (
        reading.of_environments(name).astype(np.int64)
        for name in ("pool", "machine", "created", "ready", "removed", "permanent")
    )
    return {
        "environment": np.arange(len(ready)),
        "family": reading.columns.family_names.take(family),
        "machine": machine,
        "created": created,
        "ready": ready,
        "removed": pa.array(removed, mask=removed == NEVER),
        "initial": np.arange(len(ready)) < reading.records.initial,
        "permanent": permanent.astype(bool),
    }


def _jobs(reading: Reading, split: Ints) -> dict[str, Any]:
    parts = dict(zip(SPLIT, split.T, strict=True)) | {"queueing": split[:, 0] - split[:, 1:].sum(axis=1)}
    return {
        "job": reading.columns.job_ids,
        "arrival": reading.columns.arrival,
        **{part: parts[part] for part in ("latency", *PLAIN_PARTS)},
        "counted": reading.is_counted,
        **{part: parts[part] for part in PLATFORM_PARTS},
    }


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


def _as_frame(table: pa.Table) -> pd.DataFrame:
    frame: pd.DataFrame = table.to_pandas()
    if "removed" in frame:  # as floats, large times would lose digits
        frame["removed"] = table["removed"].to_pandas(types_mapper={pa.int64(): pd.Int64Dtype()}.get)
    return frame
