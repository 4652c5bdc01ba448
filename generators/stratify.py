"""A few families that stand for all of them, in duration and memory jointly."""

import heapq

import numpy as np
import pandas as pd
from scipy.optimize import nnls

from coldchain.arrays import Floats, Ints
from coldchain.errors import warn
from coldchain.profile.layout import PERCENTS, QUANTILES

# Past this many, the strata alone are close enough and fitting would be slow.
_MOST_FITTED = 400
_LEAST_SHARE = 0.02
_MEAN_WEIGHT, MEAN_TOLERANCE = 3, 0.1


def representatives(table: pd.DataFrame, weights: Floats, count: int) -> tuple[Ints, Floats]:
    """The rows chosen, and their new weights."""
    weights = weights / weights.sum()
    quantiles, memory, mean = (table[columns].to_numpy() for columns in (QUANTILES, "memory", "duration_mean"))
    # Rare, long families hardly show in a distribution function, but they set the mean latency and the load.
    means = np.array([values / (values @ weights) for values in (mean, mean * memory)])
    median = quantiles[:, np.searchsorted(PERCENTS, 50)]
    ranks = np.column_stack([_weighted_ranks(values, weights) for values in (median, memory)])
    strata = _strata(ranks, weights, count)
    chosen = np.array([rows[_most_typical(ranks[rows], weights[rows])] for rows in strata])
    shares = np.array([weights[rows].sum() for rows in strata])
    if count <= _MOST_FITTED and count < len(weights):
        shares = _fit(
            np.vstack([_cumulative_shares(quantiles, memory, median, weights), _MEAN_WEIGHT * means]),
            weights,
            chosen,
            shares,
        )
    ratio = means[0, chosen] @ shares / shares.sum()
    if abs(ratio - 1) > MEAN_TOLERANCE:
        warn(
            f"With only {count} families, the mean duration is {ratio:.2f}× the trace's. Use more families.",
            topic="few families",
        )
    order = np.argsort(chosen)
    return chosen[order], shares[order]


def _weighted_ranks(values: Ints, weights: Floats) -> Floats:
    group = np.unique(values, return_inverse=True)[1]
    mass = np.bincount(group, weights)
    return np.asarray((np.cumsum(mass) - mass / 2)[group], np.float64)


def _strata(ranks: Floats, weights: Floats, count: int) -> list[Ints]:
    """Keep halving the stratum with the most weighted spread, across its longer side."""

    def entry(rows: Ints) -> tuple[bool, float, int, int, Ints]:
        spread = weights[rows] @ (ranks[rows] - np.average(ranks[rows], 0, weights[rows])) ** 2
        return len(rows) == 1, -spread.sum(), int(rows[0]), int(spread.argmax()), rows

    strata = [entry(np.arange(len(weights)))]
    while len(strata) < count:
        *_, side, rows = heapq.heappop(strata)
        rows = rows[np.argsort(ranks[rows, side], kind="stable")]
        cut = np.clip(
            np.searchsorted(ranks[rows, side], np.average(ranks[rows, side], 0, weights[rows])), 1, len(rows) - 1
        )
        heapq.heappush(strata, entry(rows[:cut]))
        heapq.heappush(strata, entry(rows[cut:]))
    return [rows for *_, rows in strata]


def _most_typical(ranks: Floats, weights: Floats) -> int:
    """Near the stratum's centre, and popular enough for its quantiles to be well measured."""
    distance = ((ranks - np.average(ranks, 0, weights)) ** 2).sum(axis=1)
    return int(np.argmax(weights / (distance + np.average(distance, 0, weights) / 4 + 1e-12)))


def _cumulative_shares(quantiles: Ints, memory: Ints, median: Ints, weights: Floats) -> Floats:
    """A row per threshold of duration, of memory or of both: the share of each family's runs at or below it."""
    levels = np.linspace(0.01, 0.99, 50)
    durations, sizes = (
        np.quantile(values, levels, weights=weights, method="inverted_cdf") for values in (median, memory)
    )
    short = np.column_stack([np.interp(np.log(durations), np.log(row), PERCENTS / 100, 0, 1) for row in quantiles])
    small = (memory <= sizes[:, None]).astype(np.float64)
    both = (short[4::8, None] * small[None, 4::8]).reshape(-1, len(memory))
    return np.vstack([short, small, both])


def _fit(shares: Floats, weights: Floats, chosen: Ints, start: Floats) -> Floats:
    """Least squares on the cumulative shares, pulled gently towards the strata's own weights."""
    pull = 0.5 * np.eye(len(chosen))
    system = np.vstack([shares[:, chosen], np.full(len(chosen), 100), pull])
    wanted = np.concatenate([shares @ weights, [100], pull @ start])
    floor = _LEAST_SHARE * start
    return np.asarray(floor + nnls(system, wanted - system @ floor)[0], np.float64)
