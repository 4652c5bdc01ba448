"""The 2019 trace's seven percentiles of duration → a profile's quantiles."""

import numpy as np
import pandas as pd

from coldchain.arrays import Floats
from coldchain.profile.layout import PERCENTS, QUANTILES
from coldchain.units import MILLISECOND

_PERCENTS = [0, 1, 25, 50, 75, 99, 100]
PERCENTILE_TITLES = [f"percentile_Average_{percent}" for percent in _PERCENTS]


def pooled_durations(rows: pd.DataFrame) -> pd.DataFrame:
    """From percentiles, since some averages are negative. A function with several rows has the calls of them all."""
    family = (rows["HashApp"] + "/" + rows["HashFunction"]).rename("family")
    calls, given = rows["Count"].fillna(1).clip(lower=1), rows[PERCENTILE_TITLES]
    knots = np.maximum.accumulate(np.log(given.where(given > 0, 0.5).to_numpy() * MILLISECOND), axis=1)

    def at(percents: Floats) -> Floats:
        return np.asarray(np.exp(knots @ [np.interp(percents, _PERCENTS, unit) for unit in np.eye(len(_PERCENTS))]))

    groups = calls.groupby(family)
    families = pd.DataFrame(at(PERCENTS), columns=QUANTILES).groupby(family).first()
    quantiles, weights = families.to_numpy(copy=True), (calls / groups.transform("sum")).to_numpy()
    rows_of = groups.indices
    for position in np.flatnonzero(groups.size() > 1).tolist():
        members = rows_of[families.index[position]]
        quantiles[position] = np.exp(_mixture(knots[members], weights[members]))
    steps = np.concatenate([np.arange(0.5, 99), np.arange(99.05, 100, 0.1)])
    means = np.average(at(steps), axis=1, weights=np.where(steps < 99, 1, 0.1))
    return pd.DataFrame(np.rint(quantiles).astype(np.int64), families.index, QUANTILES).assign(
        duration_mean=pd.Series(means * weights).groupby(family).sum(),
        app=rows["HashApp"].groupby(family).first(),
        has_zero=(given <= 0).any(axis=1).groupby(family).any(),
    )


def _mixture(knots: Floats, weights: Floats) -> Floats:
    """Each row's distribution function is straight between its knots, so their sum is between all the knots."""
    rising = knots + 1e-12 * np.arange(len(_PERCENTS))  # equal knots would leave a jump undefined
    points = np.sort(rising, axis=None)
    percents = weights @ [np.interp(points, row, _PERCENTS) for row in rising]
    return np.asarray(np.interp(PERCENTS, percents, points), np.float64)
