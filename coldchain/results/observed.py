"""What a log or a trace recorded, as the records of a run, so that it is measured as a simulation is."""

import numpy as np
import pandas as pd
import pyarrow as pa

from coldchain.arrays import NEVER, Ints, offsets_of
from coldchain.errors import ColdchainError, warn
from coldchain.instance.columns import Columns
from coldchain.instance.model import Instance
from coldchain.instance.parquet_form import Header
from coldchain.instance.table_form import encode, locate_parents
from coldchain.percentiles import percentiles_of
from coldchain.platform.model import Platform
from coldchain.platform.pools import Pools
from coldchain.profile.model import Profile
from coldchain.profile.observations import Observations, ends_of
from coldchain.results.blame import BlameGauge
from coldchain.results.breakdown import MOST_BLAMED, Breakdown, Details
from coldchain.results.highest import Highest
from coldchain.results.job_reader import JobReader
from coldchain.results.meter import Reading
from coldchain.results.records import Records
from coldchain.results.states import ERROR, OK, SKIPPED
from coldchain.results.summary import latency_figures
from coldchain.units import MEBIBYTES, MICROSECONDS, Amount

_UNITS = {"time_unit": MICROSECONDS, "memory_unit": MEBIBYTES}
_EXTRAS = ("app", "environment", "cold", "cpu")


def observed_breakdown(profile: Profile, by: str | None, every: Amount | None, blame: float | str | None) -> Breakdown:
    """Under the policy name `observed`. What no log shows, such as idle environments, is missing."""
    log = Observations.of(profile)
    if every is not None and not log.has_times:
        raise ColdchainError(f"{profile.path} has no times, so it has no timeline. Ingest it with --column time=…")
    if log.latencies() is None:
        warn(f"{profile.path} has no observed latency, so each job counts from its arrival to its last run's end.")
    instance = Instance(_columns(profile, log), Header.checked(_UNITS))
    details, reading = Details.of(instance, by, every, blame), _reading(instance.columns, log)
    latencies, gauges = reading.latency[reading.is_ok], details.gauges()
    for gauge in gauges.values():
        gauge.add(reading)
    tables = {name: gauge.table() for name, gauge in gauges.items()}
    unknown = ["queue", "environments", "memory", *([] if log.has_cold else ["cold_share", "cold_starts"])]
    tables = {name: table.assign(**{c: np.nan for c in unknown if c in table}) for name, table in tables.items()}
    if details.blamed_percentile:
        gauge = BlameGauge(instance.census, percentiles_of(latencies.copy(), [details.blamed_percentile])[0], 0)
        gauge.add(reading)
        tables["blame"] = gauge.table(MOST_BLAMED)
    cold_starts = len(log.cold_starts) if log.has_cold else None
    row = {"policy": "observed", "jobs": int(reading.is_over.sum()), **latency_figures(latencies)}
    row |= {"cold_starts": cold_starts, "failed": log.has_failed.mean() if log.has_outcomes else None}
    return Breakdown.of(pd.DataFrame([row | _UNITS]), [tables])


def _columns(profile: Profile, log: Observations) -> Columns:
    runs = profile.read_observed().take(log.runs["row"].to_numpy())
    (job, job_ids), (family, names) = encode(runs["job"]), encode(runs["family"])
    task_ids, children, parents = runs["task"].combine_chunks(), job[:0], job[:0]
    if profile.facts.totals["edges"]:
        children, parents, _ = locate_parents(job, task_ids, runs["parents"].combine_chunks())
    arrival = log.runs["submit"].groupby(job).min().to_numpy(np.int64)
    memory = profile.family_table["memory"].to_numpy()[profile.family_index.get_indexer(pd.Index(names.to_pylist()))]
    extras = {name: runs[name].combine_chunks() for name in _EXTRAS if name in runs.column_names}
    tasks = task_ids, job, family, np.maximum(runs["duration"].fill_null(1).to_numpy(), 1)
    edges = offsets_of(np.bincount(children, minlength=len(job))), parents
    return Columns(*tasks, *edges, job_ids, arrival, names.cast(pa.string()), memory, np.zeros_like(memory), extras)


def _reading(columns: Columns, log: Observations) -> Reading:
    runs, latencies = log.runs, log.latency_by_job()
    release = runs["arrival"].to_numpy(np.int64)
    end = np.maximum(ends_of(runs).round().to_numpy(np.int64), release + 1)
    is_cold = (runs["cold"].fillna(False) & runs["is_run"]).to_numpy(bool)
    start = np.maximum(end - columns.duration, release + is_cold)  # a cold call waits, however little
    environment, environments = _environments(columns, log, start)
    tasks = {"release": release, "placed": release, "start": start, "end": end, "environment": environment}
    tasks = {name: values.copy() for name, values in tasks.items()} | {"state": np.full(len(end), OK, np.int32)}
    records, ranks = Records(tasks, {"arrival": columns.arrival.copy()}, environments, 1), columns.arrival_ranks
    jobs = JobReader(columns, ranks, 0, np.ones_like(ranks))
    jobs.read(records, np.zeros(2 * len(columns.memory)), Highest(1))
    if latencies is not None:  # a caller may have had its reply before the job's last run ended, or never
        seen = latencies.round().clip(lower=1).reindex(columns.job_ids.to_pandas(), fill_value=0)
        np.asarray(jobs.latency)[:] = seen.to_numpy(np.int64)
        np.asarray(jobs.outcome)[seen.to_numpy() == 0] = 0
    np.asarray(jobs.outcome)[log.has_failed.reindex(columns.job_ids.to_pandas()).to_numpy(bool)] = ERROR
    tasks["state"][(runs["outcome"] != "ok").to_numpy()] = ERROR
    tasks["state"][(runs["outcome"] == "skipped").to_numpy()] = SKIPPED
    return Reading(columns, records, jobs, ranks, -1, NEVER, Pools.of(Platform(), Instance(columns)))


def _environments(columns: Columns, log: Observations, start: Ints) -> tuple[Ints, dict[str, Ints]]:
    """Each task's, and their log. The first stands for all that were warm, and each cold start has one."""
    cold, firsts = log.calls[log.calls["cold"].fillna(False)], log.cold_starts
    number = pd.Series(np.arange(1, len(firsts) + 1), firsts.index).reindex(cold.index)
    environment = np.zeros(len(start), np.int32)
    environment[cold.index] = number.fillna(number.groupby(cold["environment"]).transform("first")).to_numpy(np.int32)
    created, ready = np.append(0, firsts["arrival"].to_numpy(np.int64)), np.zeros(len(firsts) + 1, np.int64)
    np.maximum.at(ready, environment[cold.index], start[cold.index])
    family, nothing = np.append(0, columns.family[firsts.index]).astype(np.int32), np.zeros(len(ready), np.int32)
    times = {"created": created, "ready": ready, "removed": ready}
    return environment, {"pool": family, "machine": nothing, "permanent": nothing, "origin": nothing - 1, **times}
