"""A schedule's tables, copied from the records of a run that was one window."""

from typing import Any

import numpy as np
import pyarrow as pa

from coldchain.arrays import NEVER, Flags, Ints
from coldchain.results.job_reader import SPLIT
from coldchain.results.meter import Reading
from coldchain.results.metrics import PLAIN_PARTS, PLATFORM_PARTS
from coldchain.results.schedule import Schedule, as_frame
from coldchain.results.states import OK, OUTCOMES, SKIPPED

_OUTCOME_NAMES = pa.array(OUTCOMES)


def as_schedule(reading: Reading, metadata: dict[str, Any]) -> Schedule:
    jobs = _jobs(reading)  # first, since that marks the critical paths
    tables = _tasks(reading), _environments(reading), jobs, _attempts(reading)
    tasks, environments, jobs_frame, attempts = (as_frame(pa.table(columns)) for columns in tables)
    return Schedule(tasks, environments, jobs_frame, metadata, attempts)


def _jobs(reading: Reading) -> dict[str, Any]:
    split = np.zeros((len(reading.latency), len(SPLIT)), np.int64)
    split[reading.is_ok] = reading.jobs.split(reading.records, 0, 0)
    parts = dict(zip(SPLIT, split.T, strict=True)) | {"queueing": split[:, 0] - split[:, 1:].sum(axis=1)}
    return {
        "job": reading.columns.job_ids,
        "arrival": np.array(reading.records.arrival),
        "latency": reading.latency.copy(),
        **{part: _unless(~reading.is_ok, parts[part]) for part in PLAIN_PARTS},
        "counted": reading.is_counted,
        **{part: _unless(~reading.is_ok, parts[part]) for part in PLATFORM_PARTS},
        "outcome": _named(np.asarray(reading.jobs.outcome)),
    }


def _tasks(reading: Reading) -> dict[str, Any]:
    """Each task's last attempt."""
    columns, state = reading.columns, reading.of_tasks("state")
    release, start, end, environment = map(reading.of_tasks, ("release", "start", "end", "environment"))
    transfer, contention, retrying, attempt = (
        _or_zeros(reading, name) for name in ("transfer", "contention", "retrying", "attempt")
    )
    unblocked = np.asarray(reading.records.arrival)[columns.job]
    np.maximum.at(unblocked, np.repeat(np.arange(len(end)), np.diff(columns.parent_start)), end[columns.parents])
    machines = np.append(reading.of_environments("machine"), -1)
    return {
        "job": columns.job_ids.take(columns.job),
        "task": columns.task_ids,
        "machine": _unless(environment < 0, machines[environment]),
        "environment": _unless(environment < 0, environment),
        "start": _known(start),
        "end": _known(end),
        "cold": np.array(reading.jobs.is_cold, bool),
        "release": _known(release),
        "critical": reading.jobs.marked_tasks(),
        "overhead": np.where(state == SKIPPED, 0, release - retrying - unblocked),
        "transfer": np.where(start == NEVER, 0, np.minimum(transfer, end - start)),
        "contention": np.where(state == OK, contention, 0),
        "outcome": _named(state),
        "attempts": attempt + (state != SKIPPED),
        "retrying": retrying,
        "function": columns.family_names.take(columns.family),
    }


def _attempts(reading: Reading) -> dict[str, Any]:
    """By task, and then in turn."""
    columns, records = reading.columns, reading.records
    attempts, task, number = records.attempts(), records.tasks_of_attempts(), _or_zeros(reading, "attempt")
    rows: Any = slice(None)
    if records.earlier is not None:
        number = np.append(number, records.earlier["number"])
        rows = np.lexsort((number, task))
        rows = rows[attempts["state"][rows] < SKIPPED]
    return {
        "job": columns.job_ids.take(columns.job[task[rows]]),
        "task": columns.task_ids.take(task[rows]),
        "attempt": number[rows],
        "environment": _unless(attempts["environment"][rows] < 0, attempts["environment"][rows]),
        **{name: _known(attempts[name][rows]) for name in ("release", "placed", "start", "end")},
        "outcome": _named(attempts["state"][rows]),
    }


def _environments(reading: Reading) -> dict[str, Any]:
    pool, machine, created, ready, removed, permanent, origin = map(
        reading.of_environments, ("pool", "machine", "created", "ready", "removed", "permanent", "origin")
    )
    return {
        "environment": np.arange(len(ready)),
        "family": reading.pools.names.take(pool),
        "machine": machine.astype(np.int64),
        "created": created.copy(),
        "ready": _known(ready),
        "removed": _known(removed),
        "initial": np.arange(len(ready)) < reading.records.initial,
        "permanent": permanent.astype(bool),
        "converted_from": _unless(origin < 0, origin),
    }


def _or_zeros(reading: Reading, name: str) -> Ints:
    values = reading.of_tasks(name)
    return values.copy() if len(values) else np.zeros(len(reading.columns.job), np.int64)


def _unless(is_missing: Flags, values: Ints) -> pa.Array:
    return pa.array(values.astype(np.int64), mask=is_missing if is_missing.any() else None)


def _known(times: Ints) -> pa.Array:
    return _unless(times == NEVER, times)


def _named(outcomes: Ints) -> pa.Array:
    return _OUTCOME_NAMES.take(outcomes - OK)
