"""Dates and times as people write them. An order of day and month that the column does not settle is refused."""

import warnings
from collections.abc import Iterable
from contextlib import suppress
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa

from coldchain.arrays import Floats
from coldchain.files.numbers import present
from coldchain.files.sheet import Sheet

_YEAR_LAST = r"^(\d{1,2})[./-] ?(\d{1,2})[./-] ?\d{2,4}\b"
_SLICE = 500_000
_ZONE = r"\d:\d\d.*(?:Z|UTC|GMT|[+-]\d\d?(?::?\d\d)?)$"


def timestamps(sheet: Sheet, title: str, date_order: str | None) -> Floats:
    """Microseconds since 1970, NaN where blank. Times with no zone count as UTC."""
    cells = sheet.table[title]
    if pa.types.is_timestamp(cells.type):
        return _microseconds(cells.chunks, len(cells))
    plain = _plain_moments(cells)
    if plain is not None:
        return plain
    texts = present(cells).to_pandas().str.replace(r"(:\d\d),(\d)", r"\1.\2", regex=True)
    # JavaScript writes GMT+0100 (CET), which the parser would read as POSIX does, with the sign reversed.
    texts = texts.str.replace(r"(?:GMT|UTC)([+-][\d:]+)(?: \(.*\))?$", r"\1", regex=True)
    filled = texts.notna()
    short = texts.str.match(r"\d\d-\d\d-\d\d\b", na=False)
    if not date_order and short.any():
        raise sheet.blame(int(short.argmax()), title, "could have its year first or last. Write the year in full.")
    zoned = texts.str.contains(_ZONE, na=False)
    bare = filled & ~zoned
    if zoned.any() and bare.any():
        raise sheet.blame(int(bare.argmax()), title, "has no time zone, but other rows do. Give all of them one.")
    dateless = texts.str.match(r"\d{1,2}:\d\d", na=False)
    if dateless.any():
        raise sheet.blame(int(dateless.argmax()), title, "has no date. Write it like 2024-03-01 14:30:00.")
    parsed = _parsed(texts, format="ISO8601")
    other = filled & parsed.isna()
    if other.any():
        day_first = _is_day_first(sheet, title, texts, date_order)
        with warnings.catch_warnings(action="ignore"):
            parsed[other] = _parsed(texts[other], format="mixed", dayfirst=day_first)
    unread = filled & ~(parsed.dt.year > 1900)
    if unread.any():
        raise sheet.blame(int(unread.argmax()), title, "is not a date and time. Write it like 2024-03-01 14:30:00.")
    return np.where(filled, parsed.dt.tz_localize(None).to_numpy().astype(np.int64), np.nan)


def _microseconds(chunks: Iterable[pa.Array], count: int) -> Floats:
    values, done = np.empty(count), 0
    for chunk in chunks:
        whole = chunk.cast(pa.timestamp("us"), safe=False).cast(pa.int64())
        values[done : done + len(chunk)] = whole.to_numpy(zero_copy_only=False)
        done += len(chunk)
    return values


def _plain_moments(cells: pa.ChunkedArray) -> Floats | None:
    """Most columns are ISO 8601 throughout, all with a zone or all without, and need none of the patterns."""
    for zone in (None, "UTC"):
        with suppress(pa.ArrowInvalid):
            values = _microseconds((chunk.cast(pa.timestamp("ns", zone)) for chunk in cells.chunks), len(cells))
            return None if (values < 0).any() else values
    return None


def _parsed(texts: "pd.Series[str]", **how: Any) -> "pd.Series[pd.Timestamp]":
    """In slices, since each text becomes a Python object."""
    slices = (texts.iloc[first : first + _SLICE] for first in range(0, len(texts) or 1, _SLICE))
    return pd.concat(pd.to_datetime(part, utc=True, errors="coerce", **how).dt.as_unit("us") for part in slices)


def _is_day_first(sheet: Sheet, title: str, texts: "pd.Series[str]", date_order: str | None) -> bool:
    first, second = texts.str.extract(_YEAR_LAST).astype(float).to_numpy().T
    day_first = date_order == "dmy" if date_order else bool((first > 12).any())
    misfit = (second if day_first else first) > 12
    if misfit.any():
        raise sheet.blame(int(misfit.argmax()), title, "has its day and month the other way round from the rest.")
    unsure = abs(first - second) > 0
    if not (date_order or day_first or (second > 12).any()) and unsure.any():
        raise sheet.blame(int(unsure.argmax()), title, "could be day or month first. Pass --date-order dmy or mdy.")
    return day_first
