"""The instance as a DataFrame."""

from fractions import Fraction
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa

from coldchain.errors import ColdchainError
from coldchain.files.frames import with_index_as_columns
from coldchain.instance.parquet_form import Header
from coldchain.instance.table_form import REQUIRED
from coldchain.instance.titles import DIMENSIONS, meanings_of
from coldchain.units import ABSTRACT, MEMORY, TIME, Dimension


def read_frame(frame: pd.DataFrame, stated: Header | None) -> tuple[pa.Table, Header]:
    """Bare numbers are in the units stated, or else in those of its `attrs`. With units stated, a frame that is in
    the file's own form is taken as it is."""
    # Arrow borrows NumPy's memory, so without a copy a later edit of the frame would reach the instance.
    attrs, frame = frame.attrs, frame.copy()
    frame.attrs = {}
    has_bare_numbers = all(frame.dtypes[frame.columns.isin(list(DIMENSIONS))].map(pd.api.types.is_numeric_dtype))
    if stated is None or not (has_bare_numbers and set(REQUIRED) <= set(frame.columns)):
        stated = stated or Header.checked({key: attrs.get(key, ABSTRACT) for key in ("time_unit", "memory_unit")})
        frame, stated = _in_standard_columns(with_index_as_columns(frame), stated)
    return pa.Table.from_pandas(frame, preserve_index=False), stated


def _in_standard_columns(frame: pd.DataFrame, stated: Header) -> tuple[pd.DataFrame, Header]:
    meanings = meanings_of(list(frame.columns))
    if "job" not in meanings:
        raise ColdchainError(
            f"An instance needs the column 'job'. Found: {', '.join(frame.columns)}. "
            'A log goes through ingest("table", …) and generate(…, replay=True).'
        )
    frame, real = frame.set_axis(list(meanings), axis=1), set()
    for name, dimension in DIMENSIONS.items():
        amounts = _real_amounts(frame[name], dimension, meanings[name][1]) if name in meanings else None
        if amounts is not None:
            frame[name] = np.ceil(amounts.round(6)) if dimension is MEMORY else amounts.round()
            real.add(name)
    has_real_time = bool(real - {"memory"})
    # Zero is the same in any unit.
    bare = [
        name for name in ("arrival", "duration", "setup") if name in frame and name not in real and frame[name].any()
    ]
    if has_real_time and bare and stated.time_unit == ABSTRACT:
        raise ColdchainError(f"Some time columns have a unit, but {bare[0]!r} has none. Call it {bare[0]}_ms.")
    units = {
        "time_unit": TIME.real_unit if has_real_time else stated.time_unit,
        "memory_unit": MEMORY.real_unit if "memory" in real else stated.memory_unit,
    }
    return frame, Header.checked(units)


def _real_amounts(cells: "pd.Series[Any]", dimension: Dimension, factor: Fraction | None) -> Any:
    """None for bare numbers. Dates count from the first."""
    if dimension is TIME and pd.api.types.is_datetime64_any_dtype(cells):
        cells = cells - cells.min()
    if dimension is TIME and pd.api.types.is_timedelta64_dtype(cells):
        return cells.to_numpy() / np.timedelta64(1, "us")
    return None if factor is None else pd.to_numeric(cells).to_numpy(float) * float(factor)
