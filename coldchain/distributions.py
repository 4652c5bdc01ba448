"""Distributions as small tables, in numbers and in readable units."""

from collections.abc import Callable, Mapping
from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from coldchain.percentiles import percentiles_of
from coldchain.units import MEBIBYTES, MICROSECONDS, format_memory, format_number, format_time

_PERCENTS = {"min": 0, "p5": 5, "p25": 25, "p50": 50, "p75": 75, "p95": 95, "p99": 99, "max": 100}


def formatter_of(field: str, time_unit: str = MICROSECONDS, memory_unit: str = MEBIBYTES) -> Callable[[Any], str]:
    if field in ("duration", "mean_duration", "setup", "arrival", "critical_path") or field.startswith("latency"):
        return partial(format_time, unit=time_unit)
    if field == "memory":
        return lambda value: "–" if np.isnan(value) else format_memory(round(value), memory_unit)
    return format_number


def distributions(fields: Mapping[str, Any]) -> pd.DataFrame:
    """A row for each field's values."""
    rows = [
        [name, np.mean(values), *percentiles_of(np.array(values), list(_PERCENTS.values()))]
        for name, values in fields.items()
    ]
    return pd.DataFrame(rows, columns=["field", "mean", *_PERCENTS])


def in_readable_units(table: pd.DataFrame, *units: str) -> pd.DataFrame:
    rows = [[name, *map(formatter_of(name, *units), row)] for name, *row in table.itertuples(index=False)]
    return pd.DataFrame(rows, columns=table.columns)
