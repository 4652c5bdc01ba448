"""Graphs of stages → graphs of tasks."""

from typing import NamedTuple

import numpy as np

from coldchain import limits
from coldchain.arrays import Ints, offsets_of, spans
from generators.structure.templates import Stamped

BARRIER = 1  # its duration


class Widened(NamedTuple):
    """Each stage's tasks lie together, followed by its barrier if it has one."""

    rows: Ints  # by stage, its barrier included
    barriers: Ints  # their rows
    parent_start: Ints
    parents: Ints


def widen(stages: Stamped, width: Ints) -> Widened:
    """A stage waits for all of each parent. Where both are wide it waits through a barrier, which saves most edges."""
    parent, degree = stages.parents, np.diff(stages.parent_start)
    is_through_barrier = (width[parent] > 1) & np.repeat(width > 1, degree)
    has_barrier = np.zeros(len(width), bool)
    has_barrier[parent[is_through_barrier]] = True
    rows = width + has_barrier
    first_row = offsets_of(rows)[:-1]
    barriers = (first_row + width)[has_barrier]

    # What each stage waits for, stage after stage. Then come the rows that each barrier waits for.
    awaited = np.where(is_through_barrier, 1, width[parent])
    starts = first_row[parent] + width[parent] * is_through_barrier
    lists = spans(np.append(starts, first_row[has_barrier]), np.append(awaited, width[has_barrier])).astype(np.int32)
    list_start = offsets_of(awaited)[stages.parent_start]
    start, count = np.repeat(list_start[:-1], rows), np.repeat(np.diff(list_start), rows)
    start[barriers], count[barriers] = list_start[-1] + offsets_of(width[has_barrier])[:-1], width[has_barrier]
    limits.require_within("Edges", count.sum(), limits.EDGES)
    return Widened(rows, barriers, offsets_of(count).astype(np.int32), lists[spans(start, count)])
