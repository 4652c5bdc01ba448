"""The families that tasks are drawn from."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np
import pandas as pd
import pyarrow as pa

from coldchain.arrays import Flags, Floats, Ints
from coldchain.errors import ColdchainError, warn
from coldchain.instance.columns import WAITING
from coldchain.profile.model import Profile
from generators.recipe import Recipe
from generators.sampling import nested_sample, sample_names
from generators.stratify import MEAN_TOLERANCE, representatives

_PAPER_FAMILIES = 50


@dataclass(frozen=True)
class Catalogue:
    """`table` has a profile's columns for families. Entry `k` is called `names[k]`, and behaves as row `kinds[k]`."""

    profile: Profile | None
    table: pd.DataFrame
    names: list[str]
    kinds: Ints
    weights: Floats

    @classmethod
    def of(cls, profile: Profile | None, recipe: Recipe) -> Self:
        if profile is None:
            return cls._of_the_paper(recipe)
        table = profile.family_table
        weights = table[recipe.popularity or "runs"].to_numpy(np.float64)
        # Waiting is no function, so it comes only with the graphs that name it.
        weights = np.where(table["family"] == WAITING, 1e-12, weights)
        kinds: Ints = np.arange(len(table))
        if recipe.keeps_own_calls and (recipe.families or recipe.applications):
            # Applications begin with the first of them, and may be more than the families that steps are drawn from.
            drawn_from = recipe.families or len(table)
            kinds = nested_sample(table, max(drawn_from, recipe.applications or 0), recipe)
            if not recipe.applications:
                _warn_if_unlike(table, weights, kinds)
            weights = weights[kinds] * (np.arange(len(kinds)) < drawn_from)
            return cls(profile, table, sample_names(table, kinds), kinds, weights / weights.sum())
        if recipe.families is not None:
            if recipe.families > len(table):
                raise ColdchainError(f"families: {profile.path} has only {len(table):,}, not {recipe.families:,}.")
            kinds, weights = representatives(table, weights, recipe.families)
        return cls(profile, table, table["family"].iloc[kinds].tolist(), kinds, weights / weights.sum())

    @classmethod
    def _of_the_paper(cls, recipe: Recipe) -> Self:
        for option in ("replay", "popularity", "median_duration"):
            if getattr(recipe, option):
                raise ColdchainError(f"{option.replace('_', '-')} needs a profile.")
        if recipe.arrivals == "per-family":
            raise ColdchainError("The arrivals `per-family` need a profile, such as bundled:azure-2019.")
        if recipe.durations == "per-task":
            raise ColdchainError("The paper's families have one duration each. Per-task durations need a profile.")
        count = recipe.families or _PAPER_FAMILIES
        table = pd.DataFrame({name: recipe.stream(name).integers(1, 11, count) for name in ("duration_mean", "memory")})
        return cls(None, table, [f"f{number}" for number in range(count)], np.arange(count), np.full(count, 1 / count))

    def draw(self, rng: np.random.Generator, count: int) -> Ints:
        """Entries, by popularity."""
        return rng.choice(len(self.weights), count, p=self.weights).astype(np.int32)

    def with_waiting(self) -> Self:
        """Add the family of tasks that only wait, after the profile's own."""
        if WAITING in self.names:
            return self
        row = self.table.iloc[:1].assign(family=WAITING, memory=1)
        row[row.columns.intersection(["output"])] = 0
        table = pd.concat([self.table, row], ignore_index=True)
        return replace(self, table=table, names=[*self.names, WAITING], kinds=np.append(self.kinds, len(self.table)))

    def waits(self, entries: Ints) -> Flags:
        if self._is_waiting is None:
            return np.zeros(len(entries), bool)
        return np.asarray(self._is_waiting[entries])

    @cached_property
    def _is_waiting(self) -> Flags | None:
        """By entry, if any is."""
        if self.profile is None or WAITING not in self.names:
            return None
        return np.asarray((self.table["family"] == WAITING).to_numpy()[self.kinds])

    @cached_property
    def name_array(self) -> pa.Array:
        return pa.array(self.names, pa.string())

    def with_copies(self, entries: Ints, names: list[str]) -> Self:
        """Add families that behave as `entries` do, and that are never drawn by popularity."""
        return replace(self, names=self.names + names, kinds=np.append(self.kinds, self.kinds[entries]))


def _warn_if_unlike(table: pd.DataFrame, weights: Floats, kinds: Ints) -> None:
    """Whole functions keep their own rates, so no weights can be fitted to make up for those left out."""
    means = table["duration_mean"].to_numpy()
    ratio = np.average(means[kinds], weights=weights[kinds]) / np.average(means, weights=weights)
    if abs(ratio - 1) > MEAN_TOLERANCE:
        warn(
            f"These {len(kinds):,} families are a sample of the functions, not of the calls: over the whole trace, "
            f"their mean duration is {ratio:.2f}× the trace's. `inspect --against` shows how this workload differs.",
            topic="unlike sample",
        )
