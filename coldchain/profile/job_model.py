"""What a summary keeps of whole jobs: quantiles of each family's stages, and how long each step of a workflow is.

A task's score says how long it was for its family: it is the standard normal with the same rank.
"""

from collections.abc import Iterable
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa

from coldchain.arrays import Floats, Ints, offsets_of, spans
from coldchain.profile.layout import PERCENTS, QUANTILES, quantiles_by_group
from coldchain.profile.real_jobs import RealJobs, RealStages

STAGE_FIGURES = ("width", "median", "ratio")
_SAMPLE_JOBS, _SAMPLE_TASKS = 20_000, 600_000
_STEPS = pa.schema(
    {
        **dict.fromkeys(("workflow", "task"), pa.int64()),
        "family": pa.string(),
        "parents": pa.list_(pa.int64()),
        "jobs": pa.int64(),
        **dict.fromkeys(("score", "spread", "together"), pa.float64()),
    }
)


def stage_table(stages: RealStages, names: pd.Index) -> pa.Table:
    """A row per family: its `stages`, and lists of quantiles of their `width`, their `median`, and a task's `ratio`."""
    samples: dict[str, tuple[Ints, Ints | Floats]] = {
        "width": (stages.kind, stages.width),
        "median": (stages.kind, stages.median),
        "ratio": stages.ratios(),
    }
    columns: dict[str, Any] = {"family": names, "stages": np.bincount(stages.kind, minlength=len(names))}
    for figure in STAGE_FIGURES:
        values = _to_three_digits(figure_quantiles(*samples[figure], len(names)))
        columns[figure] = pa.FixedSizeListArray.from_arrays(values.ravel(), len(PERCENTS))
    return pa.table(columns)


def figure_quantiles(kind: Ints, values: Ints | Floats, families: int) -> Floats:
    """A row per family. One with no values gets the quantiles of all, or ones."""
    if len(values) == 0:
        return np.ones((families, len(PERCENTS)))
    table = np.tile(quantiles_by_group(np.zeros_like(kind), values), (families, 1)).astype(np.float64)
    table[np.unique(kind)] = quantiles_by_group(kind, values)
    return table


def step_table(parts: Iterable[RealJobs], families: pd.DataFrame, totals: dict[str, int]) -> pa.Table:
    """The workflows of an even sample of the jobs, as in workflows.parquet.

    Each step also has the mean `score` of its tasks and their `spread`, and its workflow's mean correlation between
    the scores of two steps, which is how far they are slow `together`.
    """
    rng, quantiles = np.random.default_rng(0), families[QUANTILES].to_numpy()
    share = min(_SAMPLE_JOBS / totals["jobs"], _SAMPLE_TASKS / totals["runs"])
    alike: dict[tuple[Any, ...], list[Floats]] = {}
    for jobs in parts:
        sampled = _some(jobs, min(share, 1), rng)
        sizes = jobs.sizes[sampled]
        rows, bounds = spans(jobs.first_task[sampled], sizes), offsets_of(sizes).tolist()
        kinds, scores = jobs.kind[rows].tolist(), _scores(quantiles[jobs.kind[rows]], jobs.duration[rows], rng)
        for number, job in enumerate(sampled.tolist()):
            own = slice(bounds[number], bounds[number + 1])
            graph = tuple(zip(kinds[own], map(tuple, jobs.parent_lists(job)), strict=True))
            alike.setdefault(graph, []).append(scores[own])
    names, rows_of_steps = families["family"].tolist(), []
    for number, (graph, seen) in enumerate(sorted(alike.items(), key=lambda item: -len(item[1]))):
        means, spreads, together = _moments(np.array(seen))
        for task, (kind, parents) in enumerate(graph):
            rows_of_steps.append((number, task, names[kind], parents, len(seen), means[task], spreads[task], together))
    return pa.table(list(zip(*rows_of_steps, strict=True)), schema=_STEPS)


def _some(jobs: RealJobs, share: float, rng: np.random.Generator) -> Ints:
    """At least one."""
    count = len(jobs.sizes)
    return np.sort(rng.choice(count, max(round(share * count), 1), replace=False))


def _scores(quantiles: Ints, durations: Ints, rng: np.random.Generator) -> Floats:
    """Each duration has its family's row of quantiles. One that equals several gets any rank among theirs."""
    from scipy.special import ndtri  # slow to import

    logs, own, rows = np.log(quantiles), np.log(durations), np.arange(len(durations))
    below, up_to = (logs < own[:, None]).sum(axis=1), (logs <= own[:, None]).sum(axis=1)
    is_tied = up_to > below
    low, high = np.where(is_tied, below, below - 1), np.where(is_tied, up_to - 1, below)
    step = np.where(is_tied, 1, logs[rows, high] - logs[rows, low])
    within = np.where(is_tied, rng.random(len(rows)), (own - logs[rows, low]) / step)
    percent = PERCENTS[low] + within * (PERCENTS[high] - PERCENTS[low])
    return np.asarray(ndtri(np.clip(percent / 100, 1e-4, 1 - 1e-4)))


def _moments(scores: Floats) -> tuple[list[float], list[float], float]:
    """Of a row for each job."""
    spreads = scores.std(axis=0)
    pairs = spreads.sum() ** 2 - (spreads**2).sum()
    together = (scores.sum(axis=1).var() - (spreads**2).sum()) / pairs if pairs > 1e-9 else 0
    return scores.mean(axis=0).round(2).tolist(), spreads.round(2).tolist(), round(float(np.clip(together, 0, 1)), 2)


def _to_three_digits(values: Floats) -> Floats:
    step = 10.0 ** (np.floor(np.log10(values)) - 2)
    return np.asarray(np.round(values / step) * step)
