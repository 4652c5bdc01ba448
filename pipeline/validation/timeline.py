"""Observed calls laid out in their environments: what was running, idle and free when each arrived."""

import numpy as np
import pandas as pd

from coldchain.profile.observations import Observations, ends_of
from coldchain.units import MILLISECOND


def timeline(observed: Observations, overhead: float) -> pd.DataFrame:
    """The calls with a known environment, by release, with `end`, `idle_for` before it and its environment's `age`.

    `idle_for` is missing for an environment's first call, and below 0 if it was busy. `age` is missing unless the
    environment's cold start was seen.
    """
    calls = observed.calls[observed.calls["environment"].notna()]
    is_seen = calls["has_own_latency"]
    calls = calls.assign(
        machine=calls["machine"].fillna(""),
        release=calls["arrival"] + overhead * is_seen,
        end=ends_of(calls),
    ).sort_values("release", kind="stable", ignore_index=True)
    own = calls.groupby("environment")
    last_use = own["end"].cummax().groupby(calls["environment"]).shift()
    is_first = last_use.isna()
    born = calls["release"].where(is_first & calls["cold"].fillna(False)).groupby(calls["environment"]).transform("min")
    return calls.assign(is_first=is_first, idle_for=calls["release"] - last_use, age=calls["release"] - born, born=born)


def running_beside(calls: pd.DataFrame) -> "pd.Series[int]":
    """How many calls its environment surely ran as each began, itself included. Clocks jitter, so each is trimmed."""
    margin = np.minimum(calls["duration"] / 10 + MILLISECOND, 0.45 * calls["duration"])
    events = pd.DataFrame(
        {
            "environment": np.tile(calls["environment"], 2),
            "time": np.concatenate([calls["end"] - calls["duration"] + margin, calls["end"] - margin]),
            "change": np.repeat([1, -1], len(calls)),
        }
    ).sort_values(["environment", "time", "change"])
    return events["change"].cumsum().sort_index().iloc[: len(calls)].set_axis(calls.index)
