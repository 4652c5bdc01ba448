"""Which environments may have been evicted, and so say nothing of a keep-alive."""

import numpy as np
import pandas as pd

from coldchain.arrays import Flags
from coldchain.platform.keys import REAL_UNITS, read_values
from coldchain.platform.model import Platform
from pipeline.validation.fit import machines_of

# Environments come in whole sizes, and a real machine keeps some memory for itself.
_AS_GOOD_AS_FULL = 0.7


def memory_per_place(base: Platform, has_machines: bool) -> float:
    """Of the smallest machine or, where the log does not tell them apart, of all together."""
    sizes = [read_values("machines", keys, REAL_UNITS, "machines").get("memory", np.inf) for keys in machines_of(base)]
    return float((min if has_machines else sum)(sizes or [np.inf]))


def may_be_evicted(calls: pd.DataFrame, trials: pd.DataFrame, keep_alive: float, memory: float) -> Flags:
    """By trial: whether it was gone, and its machine would have filled up first, had it lasted for the keep-alive."""
    lives = calls.groupby("environment").agg(
        machine=("machine", "first"), memory=("memory", "first"), first=("release", "min"), last=("end", "max")
    )
    lives["gone"] = np.fmin(lives["last"] + keep_alive, trials[~trials["there"]].set_index("environment")["at"])
    is_suspect = np.zeros(len(trials), bool)
    for machine, own in lives.groupby("machine"):
        times, change = np.append(own["first"], own["gone"]), np.append(own["memory"], -own["memory"])
        order = np.lexsort((-change, times))
        full = times[order][(change[order].cumsum() >= _AS_GOOD_AS_FULL * memory) & (change[order] > 0)]
        rows = np.flatnonzero(~trials["there"] & (trials["machine"] == machine))
        idle_since = (trials["at"] - trials["idle_for"]).to_numpy()[rows]
        until = np.minimum(trials["at"].to_numpy()[rows], idle_since + keep_alive)
        is_suspect[rows] = np.searchsorted(full, until, "right") > np.searchsorted(full, idle_since)
    return is_suspect
