"""A user's own log: one row per call, with columns and units that the user names."""

import codecs
from functools import partial
from typing import Literal

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from coldchain.arrays import Floats
from coldchain.errors import ColdchainError, choose, warn
from coldchain.files.names import composed, lookalike_warnings
from coldchain.files.numbers import decimals, is_numeric
from coldchain.files.sheet import MissingColumnError, Sheet
from coldchain.files.timestamps import timestamps
from coldchain.units import MEMORY, TIME
from trace_adapters.adapter import Adapter, Ingestion, Options, whole_mebibytes
from trace_adapters.log_files import read_log
from trace_adapters.log_roles import MOMENTS, ROLES, TEXT_ROLES, Column, find_roles, overlooked
from trace_adapters.profiles.dags import JobSieve
from trace_adapters.sources.base import SourceFile

_LOGS = (".csv", ".tsv", ".txt", ".jsonl", ".ndjson", ".json", ".parquet")


class TableOptions(Options):
    columns: dict[str, str] = {}  # noqa: RUF012  (pydantic copies defaults)
    date_order: Literal["dmy", "mdy"] | None = None
    encoding: str = "utf-8-sig"


def read(ingestion: Ingestion, options: TableOptions) -> None:
    try:
        codecs.lookup(options.encoding)
    except LookupError:
        raise ColdchainError(f"Unknown encoding {options.encoding!r}. Try utf-8, utf-16 or cp1252.") from None
    files = ingestion.source.files()
    files = [file for file in files if len(files) == 1 or file.name.lower().removesuffix(".gz").endswith(_LOGS)]
    if not files:
        raise ingestion.wrong_source("CSV, JSON Lines or Parquet files")
    logs, doubts = zip(*ingestion.read("the log", partial(_read_calls, options), files), strict=True)
    for doubt in doubts[0]:
        warn(doubt)
    for file, log in zip(files, logs, strict=True):
        if log.schema != logs[0].schema:
            raise ColdchainError(f"{file.address} has other columns than {files[0].address}. Ingest them apart.")
    calls, profile = pa.concat_tables(logs), ingestion.profile
    profile.ledger.read = calls.num_rows
    if "time" not in calls.column_names:
        profile.origins["arrival"] = "synthesized"
    runs = _as_runs(calls)
    sieve = JobSieve(runs, profile.ledger)
    blank = runs["family"].is_null().to_numpy() | runs["duration"].is_null().to_numpy()
    sieve.drop("rows of requests with a blank function or duration", blank)
    sieve.drop("rows of requests with a blank time", runs["start"].is_null().to_numpy())
    sieve.drop("rows of requests with a negative duration", runs["duration"].to_numpy() < 0)
    if "parents" in runs.column_names:
        sieve.drop_broken_graphs()
    profile.ledger.kept = int(sieve.kept.sum())
    if 0 < profile.ledger.kept < runs.num_rows:
        warn(
            "Left out: " + "; ".join(f"{count:,} {reason}" for reason, count in (+profile.ledger.dropped).items()) + "."
        )
    runs = runs.filter(sieve.kept)
    step = int(np.gcd.reduce(runs["duration"].to_numpy(), initial=0))
    profile.add_runs(runs, resolution=max(10**digits for digits in range(7) if step % 10**digits == 0))


def _read_calls(options: TableOptions, file: SourceFile) -> tuple[pa.Table, list[str]]:
    """A column per role, of text, microseconds or MiB; and any doubts about them."""
    mapping = {choose("role", role, ROLES): title for role, title in options.columns.items()}
    with file.local() as path:
        try:
            sheet = read_log(path, file.base_name, [mapping.get("function", "function")], options.encoding)
        except MissingColumnError as error:
            raise ColdchainError(f"{error}. Name the function's column with --column function=TITLE.") from error
        if sheet.table.num_rows == 0:
            raise ColdchainError("It has no rows.")
        found = find_roles(sheet, mapping)
        texts = {role: _text(sheet, found[role].title) for role in TEXT_ROLES if role in found}
        numbers = {role: _numbers(sheet, role, found[role], options) for role in found if role not in TEXT_ROLES}
    if "duration" not in numbers:
        numbers["duration"] = numbers["end"] - numbers.get("start", numbers.get("time", np.nan))
    if "end" in numbers:
        numbers.setdefault("start", numbers.pop("end") - numbers["duration"])
    if "start" in numbers:
        numbers.setdefault("time", numbers["start"])
    texts["function"] = composed(texts["function"])
    return pa.table(texts | numbers), overlooked(sheet, found, mapping) + lookalike_warnings(texts["function"])


def _text(sheet: Sheet, title: str) -> pa.ChunkedArray:
    cells = sheet.table[title]
    if pa.types.is_list(cells.type) or pa.types.is_large_list(cells.type):
        cells = pc.binary_join(cells.cast(pa.list_(pa.string())), " ")
    return pc.if_else(pc.equal(cells.cast(pa.string()), ""), None, cells.cast(pa.string()))


def _numbers(sheet: Sheet, role: str, column: Column, options: TableOptions) -> Floats:
    cells = sheet.table[column.title]
    is_text = pa.types.is_string(cells.type) and cells.null_count < len(cells)
    if role in MOMENTS and (pa.types.is_timestamp(cells.type) or (is_text and not is_numeric(cells))):
        return timestamps(sheet, column.title, options.date_order)
    if pa.types.is_duration(cells.type):
        return np.asarray(cells.to_numpy() / np.timedelta64(1, "us"), np.float64)
    dimension, values = MEMORY if role == "memory" else TIME, decimals(sheet, column.title)
    if column.unit is None:
        example = (
            "MiB" if role == "memory" else "s (or :d for a spreadsheet's day numbers)" if role in MOMENTS else "ms"
        )
        raise ColdchainError(
            f"The column {column.title!r} has no unit. Give it, as in --column {role}={column.title}:{example}."
        )
    values = values * float(dimension.factor(column.unit, column.title))
    if (huge := abs(values) > dimension.limit).any():
        raise sheet.blame(int(np.argmax(huge)), column.title, f"is too large. Is its unit really {column.unit}?")
    return values


def _as_runs(calls: pa.Table) -> pa.Table:
    given, rows = set(calls.column_names), np.arange(calls.num_rows)
    if "parents" in given and "request" not in given:
        raise ColdchainError("Parents are looked up within a request. Name its column with --column request=TITLE.")
    own_id = pc.binary_join_element_wise("row", pa.array(rows + 1).cast(pa.string()), " ")
    job = pc.coalesce(calls["request"], own_id) if "request" in given else pa.array(rows)
    by_job = pd.Series(calls["time"].to_numpy() if "time" in given else np.zeros(len(rows))).groupby(np.asarray(job))
    if "parents" in given:  # without ids, parents name functions
        task = pc.coalesce(calls["task" if "task" in given else "function"], own_id)
    else:
        task = pa.array(by_job.cumcount())
    start = calls["start" if "start" in given else "time"].to_numpy() if "time" in given else np.zeros(len(rows))
    runs = {
        "job": job,
        "task": task,
        "family": _families(calls),
        "submit": _microseconds(by_job.transform("min").to_numpy()),
        "start": _microseconds(start),
        "duration": _microseconds(calls["duration"].to_numpy()),
    }
    if "memory" in given:
        runs["memory"] = whole_mebibytes(calls["memory"].to_numpy())
    if "parents" in given:
        listed = pc.utf8_trim_whitespace(pc.replace_substring_regex(calls["parents"], r"[\[\]\"',;|]", " "))
        runs["parents"] = pc.utf8_split_whitespace(pc.if_else(pc.equal(listed, ""), None, listed))
    if "cold-start" in given:  # blank or 0 marks a warm call
        setup = calls["cold-start"].to_numpy()
        runs["setup"] = _microseconds(np.where(setup > 0, setup, np.nan))
    if "app" in given:
        runs["app"] = calls["app"]
    return pa.table(runs)


def _families(calls: pa.Table) -> pa.ChunkedArray:
    """A function's name may be unique only within its application."""
    functions = calls["function"]
    if "app" not in calls.column_names:
        return functions
    qualified = pc.if_else(calls["app"].is_null(), functions, pc.binary_join_element_wise(calls["app"], functions, "/"))
    return qualified if pc.count_distinct(qualified) != pc.count_distinct(functions) else functions


def _microseconds(values: Floats) -> pa.Array:
    return pa.array(np.rint(values), from_pandas=True).cast(pa.int64())


ADAPTER = Adapter(read, TableOptions, "The user's own log")
