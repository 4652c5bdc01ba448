"""Memory from the usage tables."""

import numpy as np
import pandas as pd
import pyarrow as pa

from coldchain.arrays import Floats


def spans_of_use(samples: pa.Table) -> pa.Table:
    """Merge a task's back-to-back samples (`job`, `task`, `start`, `end`, `memory`), keeping the peak."""
    samples = samples.drop_null().sort_by([(name, "ascending") for name in ("job", "task", "start")])
    if samples.num_rows == 0:
        return samples
    job, task, start, end, memory = (samples[name].to_numpy() for name in ("job", "task", "start", "end", "memory"))
    first = np.flatnonzero(np.append(True, (job[1:] != job[:-1]) | (task[1:] != task[:-1]) | (start[1:] != end[:-1])))
    ends, peaks = np.maximum.reduceat(end, first), np.maximum.reduceat(memory, first)
    return pa.table({"job": job[first], "task": task[first], "start": start[first], "end": ends, "memory": peaks})


def peak_use(runs: pa.Table, spans: pa.Table | None) -> Floats:
    """Each run's peak, or NaN. A span belongs to its task's last run that began before its middle, if they overlap."""
    peaks = np.full(runs.num_rows, np.nan)
    if spans is None:
        return peaks
    used = spans.to_pandas().assign(middle=lambda span: (span["start"] + span["end"]) // 2).sort_values("middle")
    ran = runs.select(["job", "task", "start", "duration"]).to_pandas().rename(columns={"start": "began"})
    ran = ran.rename_axis("run").reset_index().sort_values("began")
    matches = pd.merge_asof(used, ran, left_on="middle", right_on="began", by=["job", "task"])
    matches = matches[matches["start"] < matches["began"] + matches["duration"]]
    np.fmax.at(peaks, matches["run"].to_numpy(np.int64), matches["memory"].to_numpy())
    return peaks
