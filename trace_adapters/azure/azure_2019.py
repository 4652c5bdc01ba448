"""Azure Functions 2019: calls per minute, with duration percentiles and memory per application."""

from collections.abc import Iterator
from functools import partial
from typing import NamedTuple

import numpy as np
import pandas as pd
import pyarrow as pa

from coldchain import progress
from coldchain.arrays import Ints
from coldchain.errors import ColdchainError
from coldchain.files.sheet import HeaderRow
from coldchain.profile.layout import QUANTILES
from coldchain.units import MINUTE, parse_count_range
from trace_adapters.adapter import Adapter, Ingestion
from trace_adapters.azure.durations import PERCENTILE_TITLES, pooled_durations
from trace_adapters.azure.tables import KEYS, find_tables, header_of, read_figures
from trace_adapters.options import Azure2019Options
from trace_adapters.sources.base import SourceFile
from trace_adapters.sources.layouts import parse_block
from trace_adapters.sources.streams import line_blocks

_DAY = 1440


class _Counts(NamedTuple):
    """A block of the table: its (app, function) pairs, and each cell above zero."""

    functions: list[tuple[str, str]]
    row: Ints
    minute: Ints  # from 0
    calls: Ints
    size: int  # in bytes


def read(ingestion: Ingestion, options: Azure2019Options) -> None:
    minutes = parse_count_range(options.minutes or f"0-{_DAY}", "minutes", 0, _DAY)
    days, tables = find_tables(ingestion, options.days)
    profile = ingestion.profile
    profile.ledger.unit = "calls"
    profile.origins |= {"arrival": "inferred", "duration": "inferred"}
    families = _durations(ingestion, [tables["durations"][day] for day in days])
    calls = np.zeros(len(families), np.int64)
    listed, seen = set[tuple[str, str]](), set[int]()
    for day in days:
        for functions, row, minute, count, _ in _count_blocks(ingestion, tables["invocations"][day], minutes):
            listed.update(functions)
            family = families.index.get_indexer(pd.Index([f"{app}/{name}" for app, name in functions]))[row]
            known = family >= 0
            profile.ledger.read += int(count.sum())
            profile.ledger.drop("calls of functions with no durations", count[~known].sum())
            np.add.at(calls, family[known], count[known])
            used, codes = np.unique(family[known], return_inverse=True)
            names = pa.DictionaryArray.from_arrays(codes.astype(np.int32), pa.array(families.index[used], pa.string()))
            minute = minute[known] + (day - 1) * _DAY
            seen.update(np.unique(minute).tolist())
            profile.add_counts(pa.table({"family": names, "minute": minute, "calls": count[known]}))
    profile.ledger.kept = int(calls.sum())
    profile.window = {
        "days": [days[0], days[-1]],
        "start": min(seen, default=0) * MINUTE,
        "end": (max(seen, default=0) + 1) * MINUTE,
    }
    # Days 13 and 14 have no memory table, so they borrow the nearest day's.
    memory_days = [day for day in days if day in tables["memory"]] or sorted(tables["memory"])[-1:]
    memory = _memory(ingestion, [tables["memory"][day] for day in memory_days], families, listed)
    families = families.assign(runs=calls, jobs=calls, memory=memory)[calls > 0].reset_index()
    profile.ledger.repair("functions with percentiles of 0 ms, kept at 0.5 ms", families["has_zero"].sum())
    profile.families = families[["family", "runs", "jobs", "memory", "app", "duration_mean", *QUANTILES]].copy()


def _count_blocks(ingestion: Ingestion, file: SourceFile, minutes: tuple[int, int]) -> Iterator[_Counts]:
    with file.local() as path, progress.stage(f"Reading {file.base_name}", file.size) as advance:
        header = header_of(path, list(KEYS))
        numbered = [title for title in header.titles if title.isdigit()]
        chosen = [title for title in numbered if minutes[0] <= int(title) <= minutes[1]]
        if not numbered:
            raise ColdchainError("Its header needs HashApp, HashFunction and a column per minute.")
        if not chosen:
            raise ColdchainError(f"It has only minutes {numbered[0]} to {numbered[-1]}. Choose among those.")
        parse = partial(_parse_counts, header, chosen)
        for counts in ingestion.workers.map(parse, line_blocks(path, skip=header.line), ahead=1):
            advance(counts.size)
            yield counts


def _parse_counts(header: HeaderRow, minutes: list[str], block: bytes) -> _Counts:
    types = KEYS | dict.fromkeys(minutes, pa.uint32())
    table = parse_block(header, types, block)
    blank = [minute for minute in minutes if table[minute].null_count]
    if blank:
        raise ColdchainError(f"Minute {blank[0]} has a blank count.")
    counts = np.column_stack([table[minute].to_numpy() for minute in minutes])
    row, column = np.nonzero(counts)
    functions = list(zip(*(table[key].to_pylist() for key in KEYS), strict=True))
    minute = np.array(minutes, np.int64)[column] - 1
    return _Counts(functions, row.astype(np.int32), minute, counts[row, column].astype(np.int64), len(block))


def _durations(ingestion: Ingestion, files: list[SourceFile]) -> pd.DataFrame:
    read = ingestion.read("durations", partial(read_figures, [*KEYS, "Count", *PERCENTILE_TITLES]), files)
    days = [rows.dropna(subset=PERCENTILE_TITLES) for rows in read]
    repeats = sum(rows.duplicated(list(KEYS)).sum() for rows in days)
    ingestion.profile.ledger.repair("repeated rows of one day's durations, pooled by their calls", repeats)
    return pooled_durations(pd.concat(days, ignore_index=True))


def _memory(
    ingestion: Ingestion, files: list[SourceFile], families: pd.DataFrame, listed: set[tuple[str, str]]
) -> np.ndarray:
    """The largest daily average. An application's is shared equally among its functions."""
    if not files:
        return np.full(len(families), np.nan)
    rows = pd.concat(ingestion.read("memory", partial(read_figures, ["HashApp", "AverageAllocatedMb"]), files))
    if "HashFunction" in rows:
        by_function = rows.groupby("HashFunction")["AverageAllocatedMb"].max()
        return by_function.reindex([name.partition("/")[2] for name in families.index]).to_numpy()
    ingestion.profile.origins["memory"] = "inferred"
    shares = rows.groupby("HashApp")["AverageAllocatedMb"].max() / pd.Series([app for app, _ in listed]).value_counts()
    return shares.reindex(families["app"]).to_numpy()


ADAPTER = Adapter(
    read, Azure2019Options, "Azure Functions trace 2019 (CC BY 4.0): Shahrad et al., Serverless in the Wild, ATC 2020"
)
