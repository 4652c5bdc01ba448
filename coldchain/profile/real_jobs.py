"""A profile's jobs as arrays, and the stages in them."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Self

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from coldchain.arrays import Floats, Ints, grouping_order, offsets_of, spans
from coldchain.instance.graph import Graph
from coldchain.instance.table_form import encode, locate_parents
from coldchain.profile.call_times import kinds_of

JOB_COLUMNS = ["job", "task", "family", "start", "duration", "parents"]


@dataclass(frozen=True)
class RealJobs:
    """Each job's tasks lie together, level by level. Its first is the one that `run_calls` takes for the job."""

    first_task: Ints  # by job, and then the total
    # By task
    kind: Ints
    duration: Ints
    level: Ints
    parent_start: Ints
    parents: Ints  # as positions within the job

    @classmethod
    def of(cls, runs: pa.Table, families: pd.Index) -> Self:
        """The runs must be of whole jobs, with JOB_COLUMNS."""
        job, kind = encode(runs["job"])[0], kinds_of(runs["family"], families)
        first_task, duration = offsets_of(np.bincount(job)), runs["duration"].to_numpy()
        order, nothing = grouping_order(job), np.zeros(len(job) + 1, np.int32)
        has_edges = bool(pc.sum(pc.list_value_length(runs["parents"])).as_py())
        if not has_edges and (kind == kind[order[first_task[:-1]]][job]).all():
            return cls(first_task, kind[order], duration[order], nothing[1:], nothing, nothing[:0])
        children, parents, _ = locate_parents(job, *(runs[name].combine_chunks() for name in ("task", "parents")))
        degree = np.bincount(children, minlength=len(job))
        level = Graph(offsets_of(degree), parents).levels()
        order = np.lexsort((runs["start"].to_numpy(), level, job))
        position = np.empty(len(job), np.int32)
        position[order] = np.arange(len(job)) - first_task[job[order]]
        parents = position[parents[spans(offsets_of(degree)[order], degree[order])]]
        return cls(first_task, kind[order], duration[order], level[order], offsets_of(degree[order]), parents)

    @property
    def sizes(self) -> Ints:
        return np.diff(self.first_task)

    def parent_lists(self, job: int) -> list[list[int]]:
        bounds = self.parent_start[self.first_task[job] : self.first_task[job + 1] + 1]
        parents, ends = self.parents[bounds[0] : bounds[-1]].tolist(), (bounds - bounds[0]).tolist()
        return [sorted(parents[ends[task] : ends[task + 1]]) for task in range(len(ends) - 1)]


@dataclass(frozen=True)
class RealStages:
    """A stage is the tasks of one family on one level of a job. In Google's trace that is a whole job."""

    # By stage
    kind: Ints
    width: Ints
    median: Floats  # of its durations, on a log scale
    duration: Ints  # by task, stage after stage

    @classmethod
    def of(cls, parts: Iterator[RealJobs]) -> Self:
        kind, width, median, duration = (np.concatenate(arrays) for arrays in zip(*map(_stages, parts), strict=True))
        return cls(kind, width, median, duration)

    def ratios(self) -> tuple[Ints, Floats]:
        """For each task of a stage of several: its kind, and its duration ÷ the stage's median."""
        is_wide = np.repeat(self.width > 1, self.width)
        wide = np.flatnonzero(self.width > 1)
        stage = np.repeat(wide, self.width[wide])
        return self.kind[stage], self.duration[is_wide] / self.median[stage]


def _stages(jobs: RealJobs) -> tuple[Ints, Ints, Floats, Ints]:
    job = np.repeat(np.arange(len(jobs.sizes)), jobs.sizes)
    level_number = np.cumsum(np.append(True, (np.diff(job) != 0) | (np.diff(jobs.level) != 0)))
    keys = level_number << 32 | jobs.kind
    order = np.argsort(keys, kind="stable")
    begins = np.append(True, np.diff(keys[order]) != 0)
    first, duration = np.flatnonzero(begins), jobs.duration[order]
    width = np.diff(first, append=len(order))
    by_duration = np.argsort(duration)
    ascending = duration[by_duration[grouping_order(np.cumsum(begins)[by_duration])]].astype(np.float64)
    median = np.sqrt(ascending[first + (width - 1) // 2] * ascending[first + width // 2])
    return jobs.kind[order[first]], width, median, duration
