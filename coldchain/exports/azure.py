"""The two Azure layouts, which InVitro replays live."""

import hashlib
import re
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa

from coldchain import limits
from coldchain.arrays import Ints, first_rows
from coldchain.errors import ColdchainError
from coldchain.files.atomic import replacing_folder
from coldchain.files.outputs import require_free
from coldchain.files.spreadsheet import write_csv
from coldchain.instance.columns import Columns
from coldchain.instance.model import Instance
from coldchain.instance.parquet_form import credit_text
from coldchain.units import MILLISECOND, MINUTE, SECOND

# InVitro aborts on a start at 0, and on two starts of a function that are equal once it has rounded them.
_LEAST_GAP = 10
_MINUTES = 1440
_LONGEST_CALL, _LARGEST_MEMORY = 60 * SECOND, 10_240
# InVitro puts the first five characters of `app` and of `func` into the name of a Knative service.
_SERVICE_NAME = re.compile(r"[a-z0-9][a-z0-9-]*")
_DURATION_PERCENTS = (0, 1, 25, 50, 75, 99, 100)
_MEMORY_PERCENTS = (1, 5, 25, 50, 75, 95, 99, 100)


def _starts(columns: Columns) -> Ints:
    return columns.graph.earliest_ends(columns.arrival[columns.job], columns.duration) - columns.duration


def _apps(columns: Columns) -> pa.Array:
    """One per family: that of its first task, or else the family itself."""
    if "app" not in columns.extras:
        return columns.family_names
    return (
        columns.extras["app"].take(first_rows(columns.family, len(columns.memory))).cast(pa.string()).fill_null("app")
    )


def write_calls(instance: Instance, path: Path) -> list[str]:
    columns = instance.columns
    starts = _starts(columns)
    order = np.argsort(starts, kind="stable")
    family, starts, duration = columns.family[order], starts[order], columns.duration[order]
    spacing = _LEAST_GAP * (pd.Series(family).groupby(family).cumcount().to_numpy() + 1)
    spaced = pd.Series(np.maximum(starts - spacing, 0)).groupby(family).cummax().to_numpy() + spacing
    given = pa.table({"app": _apps(columns), "func": columns.family_names})
    names = pa.table({title: _service_names(given[title]) for title in given.column_names})
    mapping = path.with_name(f"{path.stem}.families.csv")
    # One left by an earlier export must not go stale.
    maps = not names.equals(given) or mapping.exists()
    if maps:
        require_free(mapping, "table of exported names", only_our_own=True)
    calls = {
        **{title: names[title].take(family) for title in names.column_names},
        "end_timestamp": (spaced + duration) / SECOND,
        "duration": duration / SECOND,
    }
    write_csv(path, [pa.table(calls).take(np.argsort(spaced, kind="stable"))])
    notes = []
    moved = spaced - starts
    if moved.any():
        notes.append(
            f"{np.count_nonzero(moved):,} starts were delayed by up to {moved.max():,} µs, since InVitro refuses "
            "ties and 0."
        )
    if maps:
        write_csv(mapping, [names.append_column("family", given["func"]).append_column("application", given["app"])])
        notes.append(f"Names that Knative would refuse became hashes, which {mapping} maps back.")
    minutes = -(-int((spaced + duration).max()) // MINUTE)
    return [*notes, f"InVitro drops calls that end after its experiment: run it for {minutes:,} minutes."]


def _service_names(names: pa.ChunkedArray) -> pa.Array:
    pairs = zip(names.to_pylist(), _hashed(names), strict=True)
    return pa.array([name if _SERVICE_NAME.fullmatch(name[:5]) else hashed for name, hashed in pairs], pa.string())


def write_invitro(instance: Instance, path: Path) -> list[str]:
    columns = instance.columns
    minute, families = _starts(columns) // MINUTE, len(columns.memory)
    minutes = int(minute.max()) + 1
    if minutes > _MINUTES:
        raise ColdchainError(
            f"InVitro takes at most {_MINUTES:,} minutes, and these calls span {minutes:,}. Use --span."
        )
    limits.require_within("Functions × minutes", families * minutes, 2 * limits.TASKS)
    counts = np.bincount(minute * families + columns.family, minlength=minutes * families).reshape(minutes, families)
    apps, functions = _hashed(_apps(columns)), _hashed(columns.family_names)
    keys = {"HashOwner": apps, "HashApp": apps, "HashFunction": functions}
    durations = pd.Series(columns.duration / MILLISECOND).groupby(columns.family)
    calls = durations.size()
    figures = {"Average": durations.mean(), "Count": calls, "Minimum": durations.min(), "Maximum": durations.max()}
    figures |= {f"percentile_Average_{p}": durations.quantile(p / 100, "nearest") for p in _DURATION_PERCENTS}
    sizes = ["AverageAllocatedMb", *(f"AverageAllocatedMb_pct{percent}" for percent in _MEMORY_PERCENTS)]
    tables = {
        "invocations": {**keys, "Trigger": ["http"] * families, **{str(i + 1): row for i, row in enumerate(counts)}},
        "durations": {**keys, **figures},
        "memory": {"HashFunction": functions, **keys, "SampleCount": calls, **dict.fromkeys(sizes, columns.memory)},
        "families": {"HashFunction": functions, "family": columns.family_names},
    }
    with replacing_folder(path) as draft:
        for name, table in tables.items():
            write_csv(draft / f"{name}.csv", [pa.table(table)])
        if not instance.header.is_redistributable:
            (draft / "credit.txt").write_text(credit_text(instance.header.credit), encoding="utf-8")
    notes = [f"Set InVitro's warm-up and experiment to at most {minutes:,} minutes together: it panics past the trace."]
    long = np.count_nonzero(columns.duration > _LONGEST_CALL)
    if long:
        notes.append(f"InVitro caps a call at 60 s, which shortens {long:,} of these.")
    large = np.count_nonzero(columns.memory > _LARGEST_MEMORY)
    if large:
        notes.append(f"InVitro caps memory at {_LARGEST_MEMORY:,} MiB, which shrinks {large:,} families.")
    return notes


def _hashed(names: pa.Array) -> list[str]:
    return [hashlib.sha256(name.encode()).hexdigest() for name in names.to_pylist()]
