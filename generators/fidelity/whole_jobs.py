"""What is true of a job as a whole, and of none of its tasks alone."""

import numpy as np

from coldchain.arrays import Floats, Ints, grouping_order, offsets_of
from coldchain.instance.columns import Columns

JOB_FIELDS = ("critical_path", "functions", "slowest_to_median", "parent_child")
_MOST_EDGES = 1_000_000


def job_values(columns: Columns) -> dict[str, Ints | Floats]:
    """By job, and the durations at both ends of edges. Tasks that only wait count in the critical path alone."""
    values: dict[str, Ints | Floats] = {"critical_path": critical_paths(columns)}
    is_call = columns.family != columns.waiting_family
    job, duration = columns.job[is_call], columns.duration[is_call]
    pairs = np.unique(job.astype(np.int64) << 32 | columns.family[is_call])
    values["functions"] = np.bincount(pairs >> 32, minlength=len(columns.arrival))

    sizes, by_duration = np.bincount(job), np.argsort(duration)
    ascending = duration[by_duration[grouping_order(job[by_duration])]]
    first, size = offsets_of(sizes)[:-1][sizes > 1], sizes[sizes > 1]
    if len(size):
        median = (ascending[first + (size - 1) // 2] + ascending[first + size // 2]) / 2
        values["slowest_to_median"] = ascending[first + size - 1] / median

    child = np.repeat(np.arange(len(columns.job)), np.diff(columns.parent_start))
    edges = np.flatnonzero(is_call[child] & is_call[columns.parents])
    if len(edges):
        edges = edges[:: -(-len(edges) // _MOST_EDGES)]
        values |= {"parent": columns.duration[columns.parents[edges]], "child": columns.duration[child[edges]]}
    return values


def critical_paths(columns: Columns) -> Ints:
    paths = np.zeros(len(columns.arrival), np.int64)
    np.maximum.at(paths, columns.job, columns.graph.longest_tails(columns.duration))
    return paths
