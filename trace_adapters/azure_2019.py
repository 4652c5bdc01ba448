"""Azure Functions 2019: calls per minute, with duration percentiles and memory per application."""

import re
from collections.abc import Iterator
from functools import partial
from itertools import chain
from typing import NamedTuple

import numpy as np
import pandas as pd
import pyarrow as pa
from pyarrow import csv

from coldchain import progress
from coldchain.arrays import Ints
from coldchain.errors import ColdchainError
from coldchain.units import MILLISECOND, MINUTE, parse_count_range
from trace_adapters.adapter import Adapter, Ingestion, Options
from trace_adapters.profiles.layout import PERCENTS, QUANTILES
from trace_adapters.sources.base import SourceFile
from trace_adapters.sources.streams import line_blocks, unpacked

_DAY = 1440
_PERCENTS = [0, 1, 25, 50, 75, 99, 100]
PERCENTILE_TITLES = [f"percentile_Average_{percent}" for percent in _PERCENTS]
# The publisher's names, and InVitro's: invocations.csv, durations.csv and memory.csv.
_NAME = re.compile(r"(?:function_|app_)?(invocations|durations|memory)(?:_\w+\.anon\.d(\d\d))?\.csv(?:\.gz)?")
_KEYS = {"HashApp": pa.string(), "HashFunction": pa.string()}


class _Counts(NamedTuple):
    """A block of the table: its (app, function) pairs, and each cell above zero."""

    functions: list[tuple[str, str]]
    row: Ints
    minute: Ints  # from 0
    calls: Ints
    size: int  # in bytes


class Azure2019Options(Options):
    days: str | None = None
    minutes: str | None = None


def read(ingestion: Ingestion, options: Azure2019Options) -> None:
    minutes = parse_count_range(options.minutes or f"0-{_DAY}", "minutes", 0, _DAY)
    days, tables = _find_tables(ingestion, options)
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


def _find_tables(ingestion: Ingestion, options: Azure2019Options) -> tuple[range, dict[str, dict[int, SourceFile]]]:
    first, last = parse_count_range(options.days or "1-14", "days", 1, 99)

    def wanted(name: str) -> bool:
        match = _NAME.fullmatch(name)
        return match is not None and (match[1] == "memory" or first <= int(match[2] or 1) <= last)

    tables: dict[str, dict[int, SourceFile]] = {"invocations": {}, "durations": {}, "memory": {}}
    for file in unpacked(ingestion.source.files(), wanted, ingestion.scratch):
        kind, day = _NAME.findall(file.base_name)[0]
        if (other := tables[kind].setdefault(int(day or 1), file)) is not file:
            raise ColdchainError(f"{other.address} and {file.address} are the same table. Give a folder with just one.")
    if not any(tables.values()):
        raise ingestion.wrong_source("the folder or archive with invocations_per_function_md.anon.d01.csv and the rest")
    present = list(tables["invocations"]) or [first]
    days = range(first, last + 1) if options.days else range(min(present), max(present) + 1)
    for kind in ("invocations", "durations"):
        if missing := [day for day in days if day not in tables[kind]]:
            raise ColdchainError(f"{ingestion.source.address} lacks the {kind} of day {missing[0]}. Choose other days.")
    return days, tables


def _count_blocks(ingestion: Ingestion, file: SourceFile, minutes: tuple[int, int]) -> Iterator[_Counts]:
    with file.local() as path, progress.stage(f"Reading {file.base_name}", file.size) as advance:
        blocks = line_blocks(path)
        header, _, rest = next(blocks).partition(b"\n")
        titles = [title.strip('" \r') for title in header.decode().split(",")]
        numbered = [title for title in titles if title.isdigit()]
        chosen = [title for title in numbered if minutes[0] <= int(title) <= minutes[1]]
        if not numbered or not set(_KEYS) <= set(titles):
            raise ColdchainError("Its header needs HashApp, HashFunction and a column per minute.")
        if not chosen:
            raise ColdchainError(f"It has only minutes {numbered[0]} to {numbered[-1]}. Choose among those.")
        parse = partial(_parse_counts, titles, chosen)
        for counts in ingestion.workers.map(parse, filter(bytes.strip, chain([rest], blocks)), ahead=1):
            advance(counts.size)
            yield counts


def _parse_counts(titles: list[str], minutes: list[str], block: bytes) -> _Counts:
    types = _KEYS | dict.fromkeys(minutes, pa.uint32())
    options = csv.ReadOptions(column_names=titles, use_threads=False, block_size=len(block) + 1)
    table = csv.read_csv(
        pa.BufferReader(block),
        options,
        convert_options=csv.ConvertOptions(column_types=types, include_columns=list(types)),
    )
    if blank := [minute for minute in minutes if table[minute].null_count]:
        raise ColdchainError(f"Minute {blank[0]} has a blank count.")
    counts = np.column_stack([table[minute].to_numpy() for minute in minutes])
    row, column = np.nonzero(counts)
    functions = list(zip(*(table[key].to_pylist() for key in _KEYS), strict=True))
    minute = np.array(minutes, np.int64)[column] - 1
    return _Counts(functions, row.astype(np.int32), minute, counts[row, column].astype(np.int64), len(block))


def _read_figures(required: list[str], file: SourceFile) -> pd.DataFrame:
    with file.local() as path:
        types = _KEYS | dict.fromkeys(set(required) - set(_KEYS), pa.float64())
        frame: pd.DataFrame = csv.read_csv(path, convert_options=csv.ConvertOptions(column_types=types)).to_pandas()
        if missing := [title for title in required if title not in frame]:
            raise ColdchainError(f"It has no column {missing[0]!r}.")
        return frame


def _durations(ingestion: Ingestion, files: list[SourceFile]) -> pd.DataFrame:
    """Percentiles, since some averages are negative. Over several days, their geometric mean weighted by calls."""
    rows = pd.concat(ingestion.read("durations", partial(_read_figures, [*_KEYS, "Count", *PERCENTILE_TITLES]), files))
    rows = rows.dropna(subset=PERCENTILE_TITLES).reset_index(drop=True)
    family, weight = (
        (rows["HashApp"] + "/" + rows["HashFunction"]).rename("family"),
        rows["Count"].fillna(1).clip(lower=1),
    )
    given = rows[PERCENTILE_TITLES]
    logs = pd.DataFrame(np.log(given.where(given > 0, 0.5) * MILLISECOND)).mul(weight, axis=0)
    logs = logs.groupby(family).sum().div(weight.groupby(family).sum(), axis=0)
    knots = np.maximum.accumulate(logs.to_numpy(), axis=1)

    def at(percents: np.ndarray) -> np.ndarray:
        return np.asarray(np.exp(knots @ [np.interp(percents, _PERCENTS, unit) for unit in np.eye(len(_PERCENTS))]))

    families = pd.DataFrame(np.rint(at(PERCENTS)).astype(np.int64), logs.index, QUANTILES)
    steps = np.concatenate([np.arange(0.5, 99), np.arange(99.05, 100, 0.1)])
    return families.assign(
        duration_mean=np.average(at(steps), axis=1, weights=np.where(steps < 99, 1, 0.1)),
        app=rows["HashApp"].groupby(family).first(),
        has_zero=(given <= 0).any(axis=1).groupby(family).any(),
    )


def _memory(
    ingestion: Ingestion, files: list[SourceFile], families: pd.DataFrame, listed: set[tuple[str, str]]
) -> np.ndarray:
    """The largest daily average. An application's is shared equally among its functions."""
    if not files:
        return np.full(len(families), np.nan)
    rows = pd.concat(ingestion.read("memory", partial(_read_figures, ["HashApp", "AverageAllocatedMb"]), files))
    if "HashFunction" in rows:
        by_function = rows.groupby("HashFunction")["AverageAllocatedMb"].max()
        return by_function.reindex([name.partition("/")[2] for name in families.index]).to_numpy()
    ingestion.profile.origins["memory"] = "inferred"
    shares = rows.groupby("HashApp")["AverageAllocatedMb"].max() / pd.Series([app for app, _ in listed]).value_counts()
    return shares.reindex(families["app"]).to_numpy()


ADAPTER = Adapter(
    read, Azure2019Options, "Azure Functions trace 2019 (CC BY 4.0): Shahrad et al., Serverless in the Wild, ATC 2020"
)
