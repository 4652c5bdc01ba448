"""When each family of a profile was called."""

from collections.abc import Iterator

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from coldchain.arrays import Ints
from coldchain.instance.table_form import encode
from coldchain.profile.stored import StoredProfile


def job_arrivals(runs: pa.Table, job: Ints, profile: StoredProfile) -> Ints:
    """Each job's submit or, if that is unknown or before the window, its first start."""
    submit = runs["submit"].fill_null(np.iinfo(np.int64).min).to_numpy()
    times = np.where(submit >= profile.facts.window.get("start", -(2**62)), submit, runs["start"].to_numpy())
    arrivals = np.full(job.max() + 1, np.iinfo(np.int64).max)
    np.minimum.at(arrivals, job, times)
    return arrivals


def run_calls(profile: StoredProfile, only_first: bool = False) -> Iterator[pd.DataFrame]:
    """A part at a time: each run's `kind` (its family's row), `time` and `duration`.

    A run that is a job by itself is called at its arrival, and any other at its start. With `only_first`, each job is
    one call: of its first run, at its arrival.
    """
    for runs in profile.read_parts("runs", ["job", "family", "submit", "start", "duration", "parents"]):
        job, start = encode(runs["job"])[0], runs["start"].to_numpy()
        is_call = only_first | (np.bincount(job)[job] == 1)
        calls = pd.DataFrame(
            {
                "kind": kinds_of(runs["family"], profile.family_index),
                "time": np.where(is_call, job_arrivals(runs, job, profile)[job], start),
                "duration": runs["duration"].to_numpy(),
            }
        )
        if only_first:
            order = np.lexsort((start, pc.list_value_length(runs["parents"]).to_numpy() > 0, job))
            calls = calls.iloc[order[np.append(True, np.diff(job[order]) > 0)]]
        yield calls


def kinds_of(families: pa.ChunkedArray, names: pd.Index) -> Ints:
    """Where each is among the names, or -1."""
    codes, used = encode(families)
    return names.get_indexer(pd.Index(used.to_pandas())).astype(np.int32)[codes]


def period_of(first: int, last: int, calls: int) -> int:
    """How long a window of calls lasts, if another is to follow it: one mean gap more than they span."""
    return round((last - first) * (1 + 1 / calls))
