"""Both sides of a comparison as instances, in the trace's own scale."""

import warnings
from contextlib import suppress
from dataclasses import replace

import numpy as np
import pandas as pd

from coldchain.arrays import Flags, Ints
from coldchain.errors import ColdchainError
from coldchain.instance.columns import Columns
from coldchain.instance.model import Instance
from coldchain.instance.parquet_form import Header
from coldchain.instance.windows import Window
from coldchain.profile.model import Profile
from coldchain.simulator.simulation import simulate
from coldchain.units import MEBIBYTES, MICROSECONDS
from generators.building import build
from generators.recipe import Recipe

MOST_REPLAYED, _MOST_READ, _MOST_MODELLED = 2_000_000, 20_000_000, 300_000


def replay_of(profile: Profile) -> Columns | None:
    """Its first jobs, with no setups. None for a summary, and for more runs than can be read at ease."""
    kind, runs = profile.facts.kind, profile.facts.totals["runs"]
    if kind == "summary" or (kind == "runs" and runs > _MOST_READ):
        return None
    return _built(profile, replay=True, tasks=min(runs, MOST_REPLAYED))


def modelled_jobs(summary: Profile) -> Columns | None:
    """None if it is too old to know its jobs."""
    with suppress(ColdchainError):
        return _built(summary, draw="jobs", tasks=min(summary.facts.totals["runs"], _MOST_MODELLED))
    return None


def _built(profile: Profile, **options: object) -> Columns:
    with warnings.catch_warnings(action="ignore"):
        return build(Recipe.checked({"setup": "0", **options}), profile, None).columns


def unscaled(instance: Instance) -> Columns:
    """With its rescaling undone, and its first arrival at 0."""
    columns, header = instance.columns, instance.header
    duration = np.maximum(np.rint(columns.duration / header.duration_scale), 1).astype(np.int64)
    arrival = np.rint((columns.arrival - columns.arrival.min()) / header.arrival_scale).astype(np.int64)
    return replace(columns, duration=duration, arrival=arrival, extras={}, is_checked=True)


def only_jobs(columns: Columns, is_kept: Flags) -> Columns:
    whole = Window.whole(columns)
    return columns if is_kept.all() else whole.only(*whole.rows_of(is_kept)).columns


def rows_in(profile: Profile, names: list[str] | pd.Index) -> Ints:
    """Each family's row, by name or, if none matches, as a summary of the profile numbers them. -1 for a stranger."""
    rows = profile.family_index.get_indexer(pd.Index(names))
    numbered = pd.Index([f"f{row}" for row in range(len(profile.family_table))]).get_indexer(pd.Index(names))
    return np.asarray(rows if (rows >= 0).sum() >= (numbered >= 0).sum() else numbered)


def with_ample_room(columns: Columns, setups: Ints | None, keep_alive: str) -> "pd.Series[float]":
    """The results of a run in which no task waits for a machine. `setups` are by family."""
    setups = np.zeros_like(columns.setup) if setups is None else setups
    header = Header.checked({"time_unit": MICROSECONDS, "memory_unit": MEBIBYTES})
    family, used = pd.factorize(columns.family)  # some may have gone with the jobs that were left out
    families = {"family_names": columns.family_names.take(used), "memory": columns.memory[used], "setup": setups[used]}
    instance = Instance(
        replace(columns, family=family.astype(np.int32), **families, extras={}, is_checked=True), header
    )
    with warnings.catch_warnings(action="ignore"):
        return simulate(instance, platform={}, policies="fifo", keep_alive=keep_alive).iloc[0]
