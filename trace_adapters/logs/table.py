"""A user's own log: one row per call, with columns and units that the user names."""

from collections import Counter
from dataclasses import replace
from functools import partial

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from coldchain import progress
from coldchain.arrays import LOW_HALF
from coldchain.errors import ColdchainError, warn
from coldchain.profile.doubts import COARSE_CLOCK, MIXED_METRICS, ROUNDED_TO_ZERO
from coldchain.units import MILLISECOND, SECOND
from trace_adapters.adapter import Adapter, Ingestion
from trace_adapters.logs.batches import BATCH_ROWS, batches
from trace_adapters.logs.calls import Calls, read_calls
from trace_adapters.logs.repeats import OTHER_CELLS, find_repeats
from trace_adapters.logs.runs import convert, resolution_of
from trace_adapters.options import TableOptions
from trace_adapters.profiles.amounts import whole_microseconds

_LOGS = (".csv", ".tsv", ".txt", ".jsonl", ".ndjson", ".json", ".parquet")


def read(ingestion: Ingestion, options: TableOptions) -> None:
    profile, findings = ingestion.profile, Counter[str]()
    log = _whole_log(ingestion, options)
    is_repeat, may_repeat = find_repeats(log.table)
    calls = log.table.filter(~is_repeat) if is_repeat.any() else log.table
    calls = calls.append_column("family", _families(calls))
    profile.ledger.read += int(is_repeat.sum())
    profile.ledger.drop("rows that repeat another in every column", is_repeat.sum())
    if "parents" in calls.column_names and "request" not in calls.column_names:
        raise ColdchainError("Parents are looked up within a request. Name its column with --column request=TITLE.")
    if "time" not in calls.column_names:
        profile.origins["arrival"] = "synthesized"
    profile.expect_runs(calls.num_rows)
    resolution, has_zeros = _resolution_of_durations(calls), False
    with progress.stage("Converting calls", calls.num_rows) as advance:
        work = partial(convert, options.infer_edges, log.has_steps_times)
        for done in ingestion.workers.map(work, batches(calls), ahead=1):
            if "parents" in done.runs.column_names and "parents" not in calls.column_names:
                profile.origins["parents"] = "inferred"
            has_zeros |= not done.runs["duration"].to_numpy().all()
            profile.add_runs(done.runs, resolution)
            profile.add_failed_jobs(done.failed)
            profile.ledger.absorb(done.ledger)
            findings += done.findings
            advance(done.ledger.read)
    profile.findings |= findings
    profile.note(log.findings | may_repeat)
    if has_zeros and resolution // 2 > MILLISECOND:
        profile.note({ROUNDED_TO_ZERO: resolution // 2 // MILLISECOND})
    dropped = +profile.ledger.dropped
    if profile.ledger.kept and dropped:
        warn("Left out: " + "; ".join(f"{count:,} {reason}" for reason, count in dropped.items()) + ".")
    profile.ledger.read += log.unwanted
    profile.ledger.drop("rows that --where leaves out", log.unwanted)


def _whole_log(ingestion: Ingestion, options: TableOptions) -> Calls:
    files = ingestion.files_ending(*_LOGS) or ingestion.files_ending(".log")
    if not files:
        raise ingestion.wrong_source("CSV, JSON or Parquet files")
    logs = list(ingestion.read("the log", partial(read_calls, options), files))
    for advice in dict.fromkeys(advice for log in logs for advice in log.advice):
        warn(advice)
    for file, log in zip(files, logs, strict=True):
        if _schema(log.table) != _schema(logs[0].table):
            raise ColdchainError(f"{file.address} has other columns than {files[0].address}. Ingest them apart.")
    calls = pa.concat_tables((log.table for log in logs), promote_options="default")
    unwanted, findings = sum(log.unwanted for log in logs), Counter[str]()
    for log in logs:
        findings.update(log.findings)
    for name in (COARSE_CLOCK, MIXED_METRICS):  # these are no counts
        findings[name] = max(log.findings.get(name, 0) for log in logs)
    if calls.num_rows == 0:
        raise ColdchainError(f"--where matches none of the {unwanted:,} rows. A value must equal the whole cell.")
    return replace(logs[0], table=calls, unwanted=unwanted, findings=dict(findings))


def _resolution_of_durations(calls: pa.Table) -> int:
    """Of the whole log, since one batch may have only zeros."""
    resolution = SECOND
    for piece in calls.select(["duration"]).to_batches(BATCH_ROWS):
        durations = piece["duration"].to_numpy(zero_copy_only=False)
        resolution = min(resolution, resolution_of(whole_microseconds(durations[durations > 0]).to_numpy()))
    return resolution


def _schema(calls: pa.Table) -> list[pa.Field]:
    return [field for field in calls.schema if field.name != OTHER_CELLS]


def _families(calls: pa.Table) -> pa.Array:
    """A function's name may be unique only within its application."""
    functions = calls["function"].combine_chunks()
    if "app" not in calls.column_names:
        return functions
    apps = calls["app"].combine_chunks()
    keys = apps.indices.fill_null(-1).to_numpy().astype(np.int64) << 32 | functions.indices.fill_null(0).to_numpy()
    pairs = pa.array(keys, mask=functions.is_null().to_numpy(False)).dictionary_encode()
    distinct = pairs.dictionary.to_numpy()
    app = apps.dictionary.take(pa.array(distinct >> 32, mask=distinct < 0))
    function = functions.dictionary.take(distinct & LOW_HALF)
    qualified = pc.binary_join_element_wise(app, function, "/", null_handling="skip").dictionary_encode()
    return functions if len(qualified.dictionary) == len(function.unique()) else qualified.take(pairs.indices)


ADAPTER = Adapter(read, TableOptions, "The user's own log")
