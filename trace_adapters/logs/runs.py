"""A batch of a log's calls → a profile's runs, with unsound requests dropped and edges checked or inferred."""

from collections import Counter
from dataclasses import dataclass

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from coldchain.arrays import Ints, grouping_order, offsets_of, places_in_groups
from coldchain.instance.table_form import encode, locate_parents
from coldchain.profile.doubts import CONTRADICTED, THINNED
from coldchain.units import SECOND
from trace_adapters.logs.batches import LogBatch
from trace_adapters.logs.edges import contradictions, infer_edges, truncated_ends
from trace_adapters.profiles.amounts import whole_mebibytes, whole_microseconds
from trace_adapters.profiles.dags import JobSieve
from trace_adapters.profiles.ledger import Ledger


@dataclass(frozen=True)
class Converted:
    runs: pa.Table
    failed: pa.Table  # jobs with a call that never ran
    ledger: Ledger
    findings: Counter[str]


def convert(infers_edges: bool, has_steps_times: bool, batch: LogBatch) -> Converted:
    ledger, findings = Ledger(), Counter[str]()
    runs, failed = _sound_runs(_as_runs(batch), ledger)
    if {"request", "time"} <= set(batch.calls.column_names) and runs.num_rows:
        if "parents" in runs.column_names:
            findings[CONTRADICTED] = _contradicted_edges(runs, has_steps_times)
        elif infers_edges and len(batch.firsts) < len(batch.rows):
            runs, findings[THINNED] = _with_inferred_edges(runs)
            ledger.repair("inferred edges between wide stages, left out", findings[THINNED])
    return Converted(runs, failed, ledger, +findings)


def resolution_of(times: Ints) -> int:
    """The coarsest power of ten, up to a second, that divides them all."""
    step = SECOND
    while step > 1 and ((times[:100] % step).any() or (times % step).any()):
        step //= 10
    return step


def _as_runs(batch: LogBatch) -> pa.Table:
    calls, given = batch.calls, set(batch.calls.column_names)
    time = calls["time"].to_numpy() if "time" in given else np.zeros(calls.num_rows)
    submit = np.full(len(batch.firsts), np.nan)
    np.fmin.at(submit, batch.job, time)
    if "request" in given:
        ids = _or_own_id(calls["request"].take(batch.firsts), batch.rows[batch.firsts])
        job = pa.DictionaryArray.from_arrays(batch.job, ids)
    else:
        job = pa.array(batch.rows)
    if "parents" in given:  # without ids, parents name functions
        task = _or_own_id(calls["task" if "task" in given else "function"].cast(pa.string()), batch.rows)
    else:
        task = pa.array(places_in_groups(batch.job, grouping_order(batch.job)))
    runs = {
        "job": job,
        "task": task,
        "family": calls["family"],
        "submit": whole_microseconds(submit[batch.job]),
        "start": whole_microseconds(calls["start"].to_numpy() if "start" in given else time),
        "duration": whole_microseconds(calls["duration"].to_numpy()),
    }
    if "memory" in given:
        runs["memory"] = whole_mebibytes(calls["memory"].to_numpy())
    if "parents" in given:
        listed = pc.utf8_trim_whitespace(pc.replace_substring_regex(calls["parents"], r"[\[\]\"',;|]", " "))
        runs["parents"] = pc.utf8_split_whitespace(pc.if_else(pc.equal(listed, ""), None, listed))
    if "cold-start" in given:  # blank or 0 marks a warm call
        setup = calls["cold-start"].to_numpy()
        runs["setup"] = whole_microseconds(np.where(setup > 0, setup, np.nan))
    if "observed-latency" in given:
        runs["observed_latency"] = whole_microseconds(calls["observed-latency"].to_numpy())
    if "app" in given:
        runs["app"] = calls["app"].cast(pa.string())
    if "failed" in given:
        runs["outcome"] = calls["failed"]
    if "machine" in given:  # a spreadsheet writes 3.0 for 3, in a column with blanks
        runs["machine"] = pc.replace_substring_regex(calls["machine"].cast(pa.string()), r"^(\d+)[.,]0$", r"\1")
    return pa.table(runs | {name: calls[name] for name in ("cold", "environment") if name in given})


def _or_own_id(ids: pa.ChunkedArray, rows: Ints) -> pa.Array:
    if ids.null_count:
        ids = pc.coalesce(ids, pc.binary_join_element_wise("row", pa.array(rows + 1).cast(pa.string()), " "))
    return ids.combine_chunks()


def _sound_runs(runs: pa.Table, ledger: Ledger) -> tuple[pa.Table, pa.Table]:
    """Also returns the jobs that are observations only."""
    sieve = JobSieve(runs, ledger)
    failed = runs.slice(0, 0)
    if "outcome" in runs.column_names:
        sieve.drop("rows of requests with a blank time", runs["start"].is_null().to_numpy())
        sieve.drop("rows of requests with a blank function or duration", runs["family"].is_null().to_numpy())
        outcome, is_sound = runs["outcome"].to_numpy(), sieve.kept.copy()
        never_ran = (outcome == "refused") | ((outcome != "ok") & ~(runs["duration"].to_numpy() > 0))
        sieve.drop("rows of requests that failed without running, kept only as observations", never_ran)
        failed = runs.filter(is_sound & ~sieve.kept)
    blank = runs["family"].is_null().to_numpy() | runs["duration"].is_null().to_numpy()
    sieve.drop("rows of requests with a blank function or duration", blank)
    sieve.drop("rows of requests with a blank time", runs["start"].is_null().to_numpy())
    sieve.drop("rows of requests with a negative duration", runs["duration"].to_numpy() < 0)
    if "parents" in runs.column_names:
        sieve.drop_broken_graphs()
    ledger.read, ledger.kept = runs.num_rows, int(sieve.kept.sum())
    return runs if ledger.kept == ledger.read else runs.filter(sieve.kept), failed


def _contradicted_edges(runs: pa.Table, has_steps_times: bool) -> int:
    job, start = encode(runs["job"])[0], runs["start"].to_numpy()
    children, parents, _ = locate_parents(job, *(runs[name].combine_chunks() for name in ("task", "parents")))
    if not (has_steps_times or (start[children] != start[parents]).any()):
        return 0
    return contradictions(children, parents, start, start + runs["duration"].to_numpy(), resolution_of(start))


def _with_inferred_edges(runs: pa.Table) -> tuple[pa.Table, int]:
    """Also returns how many were left out."""
    start = runs["start"].to_numpy()
    end = truncated_ends(start, start + runs["duration"].to_numpy(), resolution_of(start))
    counts, parents, left_out = infer_edges(encode(runs["job"])[0], start, end)
    if len(parents) == 0:
        return runs, left_out
    listed = pa.ListArray.from_arrays(offsets_of(counts).astype(np.int32), runs["task"].combine_chunks().take(parents))
    return runs.append_column("parents", listed), left_out
