"""Keep-alive and greatest age, from which idle environments were used again and which were surely gone."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from coldchain.arrays import Floats
from coldchain.units import typed_time
from pipeline.validation.fit import Range

# Real platforms keep no timer exactly, so any one observation may go against the rule.
_EXCEPTIONS = 0.01
# The gain in log-likelihood that a limit, or a range in place of one time, must bring.
_WORTH_A_LIMIT, _WORTH_A_RANGE = 4.0, 6.0
_GRID = 48


@dataclass(frozen=True)
class Lifetimes:
    keep_alives: list[Range]  # the likeliest and, if that is a range, the likeliest single time
    max_age: float | None
    reused: int
    gone: int
    longest_idle: float
    oldest: float


def idle_trials(calls: pd.DataFrame) -> pd.DataFrame:
    """From a timeline, rows of `idle_for`, `age` and whether the `environment` was still `there` `at` that time.

    One that is never used again was gone by its family's next new environment on its `machine`, or that call would
    have taken it.
    """
    reused = calls.loc[calls["idle_for"] >= 0, ["idle_for", "age"]].assign(there=True)
    lasts = calls.groupby("environment", as_index=False).agg(
        family=("family", "first"), machine=("machine", "first"), end=("end", "max"), born=("born", "first")
    )
    new = calls.loc[calls["is_first"] & calls["cold"].fillna(True), ["family", "machine"]]
    new["at"] = calls["release"].astype(float)
    lasts = lasts.astype({"end": float}).sort_values("end")
    gone = pd.merge_asof(lasts, new, left_on="end", right_on="at", by=["family", "machine"], direction="forward")
    gone = gone.dropna(subset="at")
    gone = gone.assign(idle_for=gone["at"] - gone["end"], age=gone["at"] - gone["born"], there=False)
    return pd.concat([reused, gone[["idle_for", "age", "there", "environment", "machine", "at"]]], ignore_index=True)


def permanent_environments(timelines: list[pd.DataFrame]) -> list["pd.Series[bool]"]:
    """By call: whether its environment was there from the start, outlived what others did, and was never gone."""
    others = fit_lifetimes(pd.concat(idle_trials(calls[calls["born"].notna()]) for calls in timelines))
    limit = 1.1 * min([*(longest for _, longest in others.keep_alives[:1]), others.max_age or np.inf])
    found = []
    for calls in timelines:
        own = calls.groupby("environment")
        last_cold = calls["release"].where(calls["cold"].fillna(False)).groupby(calls["family"]).transform("max")
        has_outlived, is_there_at_last = (
            own["idle_for"].transform("max") > limit,
            own["end"].transform("max") >= last_cold,
        )
        found.append(calls["born"].isna() & has_outlived & is_there_at_last)
    return found


def fit_lifetimes(trials: pd.DataFrame) -> Lifetimes:
    """The most likely pair. Each is fitted to what the other leaves unexplained, starting from either."""
    idle, age, there = (
        trials["idle_for"].to_numpy(float),
        trials["age"].fillna(0).to_numpy(float),
        trials["there"].to_numpy(bool),
    )
    fits = []
    for max_age in (np.inf, _threshold(age, there, np.ones(len(age)))):
        for _ in range(3):
            young = age < max_age
            keep_alive = _keep_alive(idle[young], there[young])
            max_age = _threshold(age, there, _chance_there(idle, *keep_alive))
        chance = _chance_there(idle, *keep_alive) * (age < max_age)
        limits = int(np.isfinite([keep_alive[0], max_age]).sum())
        fits.append((_log_likelihoods(chance, there).sum() - _WORTH_A_LIMIT * limits, keep_alive, max_age))
    _, keep_alive, max_age = max(fits, key=lambda fit: fit[0])
    young = age < max_age
    single = _threshold(idle[young], there[young], np.ones(young.sum()))
    return Lifetimes(
        [ends for ends in dict.fromkeys([keep_alive, (single, single)]) if np.isfinite(ends[0])],
        max_age if np.isfinite(max_age) else None,
        int(there.sum()),
        int((~there).sum()),
        float(idle[there].max(initial=0)),
        float(age[there].max(initial=0)),
    )


def _keep_alive(idle: Floats, there: np.ndarray) -> Range:
    fixed = _threshold(idle, there, np.ones(len(idle)))
    if not np.isfinite(fixed):
        return fixed, fixed
    # Only waits near it tell a range from one time.
    near = (idle > fixed / 8) & (idle < 8 * fixed)
    idle, there = idle[near], there[near]

    def likelihood(ends: Range) -> float:
        return float(_log_likelihoods(_chance_there(idle, *ends), there).sum())

    best, step = (fixed, fixed), 2 * fixed
    for _ in range(3):
        lows = np.clip(best[0] + step * np.linspace(-0.5, 0.5, _GRID // 2 + 1), fixed / 8, fixed)
        highs = np.clip(best[1] + step * np.linspace(-1, 1, _GRID // 2 + 1), fixed, 8 * fixed)
        best = max([best, *((low, high) for low in np.unique(lows) for high in np.unique(highs))], key=likelihood)
        step /= 8
    return best if likelihood(best) > likelihood((fixed, fixed)) + _WORTH_A_RANGE else (fixed, fixed)


def _threshold(values: Floats, there: np.ndarray, chance: Floats) -> float:
    """The best limit from which none is there, midway between two values, or infinity if none is worth it."""
    order = np.argsort(-values, kind="stable")
    gains = np.cumsum((_log_likelihoods(np.zeros(len(there)), there) - _log_likelihoods(chance, there))[order])
    if gains.max(initial=0) < _WORTH_A_LIMIT:
        return np.inf
    best = np.flatnonzero(gains > gains.max() - 1e-9)
    falling = np.append(values[order], 0)
    return float(falling[best[0]] + falling[best[-1] + 1]) / 2


def _chance_there(idle: Floats, shortest: float, longest: float) -> Floats:
    if shortest == longest:
        return (idle < shortest).astype(np.float64)
    return np.clip((longest - idle) / (longest - shortest), 0, 1)


def _log_likelihoods(chance: Floats, there: np.ndarray) -> Floats:
    return np.log(_EXCEPTIONS + (1 - 2 * _EXCEPTIONS) * np.where(there, chance, 1 - chance))


def typed_range(ends: Range) -> str:
    return "-".join(dict.fromkeys(map(typed_time, ends)))
