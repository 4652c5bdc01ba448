"""The two Azure layouts, which InVitro replays live."""

import hashlib
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa

from coldchain import limits
from coldchain.arrays import Ints, first_rows
from coldchain.errors import ColdchainError
from coldchain.files.atomic import replacing_folder
from coldchain.files.spreadsheet import write_csv
from coldchain.instance.columns import Columns
from coldchain.instance.model import Instance
from coldchain.units import MILLISECOND, MINUTE, SECOND

# InVitro aborts on a start at 0, and on two starts of a function that are equal once it has rounded them.
_LEAST_GAP = 10
_MINUTES = 1440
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
    columns = instance._columns
    starts = _starts(columns)
    order = np.argsort(starts, kind="stable")
    family, starts, duration = columns.family[order], starts[order], columns.duration[order]
    spacing = _LEAST_GAP * (pd.Series(family).groupby(family).cumcount().to_numpy() + 1)
    spaced = pd.Series(np.maximum(starts - spacing, 0)).groupby(family).cummax().to_numpy() + spacing
    calls = {
        "app": _apps(columns).take(family),
        "func": columns.family_names.take(family),
        "end_timestamp": (spaced + duration) / SECOND,
        "duration": duration / SECOND,
    }
    write_csv(path, [pa.table(calls).take(np.argsort(spaced, kind="stable"))])
    moved = spaced - starts
    note = (
        f"{np.count_nonzero(moved):,} starts were delayed by up to {moved.max():,} µs, since InVitro refuses "
        "ties and 0."
    )
    return [note] if moved.any() else []


def write_invitro(instance: Instance, path: Path) -> None:
    columns = instance._columns
    minute, families = _starts(columns) // MINUTE, len(columns.memory)
    if (minutes := int(minute.max()) + 1) > _MINUTES:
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


def _hashed(names: pa.Array) -> list[str]:
    return [hashlib.sha256(name.encode()).hexdigest() for name in names.to_pylist()]
