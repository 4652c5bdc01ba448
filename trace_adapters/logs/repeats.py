"""Rows that a log has twice."""

import re
import zlib

import numpy as np
import pandas as pd
import pyarrow as pa

from coldchain.arrays import Flags, Ints
from coldchain.files.sheet import normal_name
from coldchain.instance.table_form import decoded
from coldchain.profile.doubts import REPEATED
from coldchain.units import MILLISECOND
from trace_adapters.logs.runs import resolution_of
from trace_adapters.spill import stable_hashes

# Stands for all the columns that have no role, in a log with ids.
OTHER_CELLS = "(other cells)"
_CALL_ID = re.compile(r"(request|invocation|activation|insert|execution|event|span|call|operation|item)?(id|uuid)")
_TELLING_SHARE, _MOST_COPIES = 0.1, 4


def names_calls(title: str) -> bool:
    return bool(_CALL_ID.fullmatch(normal_name(title.rpartition(".")[2]).replace("_", "")))


def digest_of(columns: dict[str, pa.ChunkedArray]) -> Ints:
    """Of each row's text. Neither the order of the columns nor a blank cell changes it."""
    digest = np.zeros(len(next(iter(columns.values()))), np.int64)
    for title, cells in columns.items():
        if cells.null_count < len(cells):
            weight = 2 * zlib.crc32(title.encode(errors="replace")) + 1
            digest += stable_hashes(cells.fill_null("")) * weight * cells.is_valid().to_numpy()
    return digest


def find_repeats(calls: pa.Table) -> tuple[Flags, dict[str, int]]:
    """The rows that surely repeat an earlier one, and a count of those that may."""
    is_repeat = np.zeros(calls.num_rows, bool)
    if "time" not in calls.column_names:
        return is_repeat, {}
    time = np.nan_to_num(calls["time"].to_numpy())
    key = time.view(np.int64) * 1_000_003 + calls["duration"].to_numpy().view(np.int64)
    ordered = np.sort(key)
    shared = ordered[1:][ordered[1:] == ordered[:-1]]
    if len(shared) == 0:
        return is_repeat, {}
    rows = np.flatnonzero(pd.Series(key).isin(shared))
    suspects = decoded(calls.take(rows)).to_pandas()
    is_copy = suspects.duplicated().to_numpy()
    is_sure = is_copy & _has_own_id(suspects, calls)
    is_repeat[rows[is_sure]] = True
    unsure = int((is_copy & ~is_sure).sum())
    # A coarse clock makes calls look alike by chance.
    is_telling = unsure >= _TELLING_SHARE * calls.num_rows and resolution_of(time.astype(np.int64)) <= MILLISECOND
    return is_repeat, {REPEATED: unsure} if is_telling else {}


def _has_own_id(suspects: pd.DataFrame, calls: pa.Table) -> Flags:
    """A request's parallel steps may be alike, so its id counts only where every row of it comes a few times."""
    if "task" in suspects:
        return np.asarray(suspects["task"].notna())
    if "request" not in suspects:
        return np.full(len(suspects), OTHER_CELLS in suspects)
    times = suspects.groupby(list(suspects), dropna=False)["time"].transform("size")
    copies = suspects["request"][times.between(2, _MOST_COPIES)].value_counts()
    if copies.empty:
        return np.zeros(len(suspects), bool)
    requests = calls["request"].to_pandas()
    sizes = requests[requests.isin(copies.index)].value_counts()
    return np.asarray(suspects["request"].isin(copies.index[copies == sizes[copies.index]]))
