"""Other workloads like a given one: the same functions, with other luck."""

import warnings
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np
import pyarrow as pa

from coldchain import limits
from coldchain.arrays import Ints, spans
from coldchain.errors import ColdchainError, warn
from coldchain.instance.model import Instance
from coldchain.instance.stream import Workload
from coldchain.instance.table_form import from_table, to_table
from coldchain.instance.windows import joined
from coldchain.profile.model import BUNDLED, Profile
from generators.building import build, build_stream
from generators.recipe import Recipe

_BLOCKS = 20


@dataclass(frozen=True)
class SimilarWorkloads:
    """They follow the instance's recipe if that draws its own arrivals. Otherwise they are resampled from it."""

    instance: Workload
    recipe: Recipe | None = None
    profile: Profile | None = None
    shapes_from: Profile | None = None

    @classmethod
    def of(cls, instance: Workload, profiles: Sequence[Profile]) -> Self:
        """`profiles` are those that it was made from, the bundled ones aside."""
        stored = instance.header.recipe or {}
        wanted = [stored.get(f"{role}_hash") for role in ("profile", "shapes_from")]
        for profile in profiles:
            if profile.facts.hash not in wanted:
                raise ColdchainError(f"This instance was not made from {profile.path}. Leave that profile out.")
        known = {profile.facts.hash: profile for profile in (*map(Profile, BUNDLED.iterdir()), *profiles)}
        if not stored.get("options"):
            return cls(instance)
        recipe, (source, lender) = Recipe.stored(stored["options"]), (known.get(str(digest)) for digest in wanted)
        if any(digest and digest not in known for digest in wanted):
            if not recipe.keeps_own_calls:
                warn("Other workloads are resampled from this one. To draw new ones by its recipe, give its --profile.")
            return cls(instance)
        if recipe.keeps_own_calls and source and source.facts.kind != "summary":
            return cls(instance)
        if recipe.population_seed is None:
            recipe = recipe.model_copy(update={"population_seed": recipe.seed})
        similar = cls(instance, recipe, source, lender)
        # An instance that was edited is no longer what its recipe makes.
        return similar if _are_alike(similar.draw(0), instance) else cls(instance)

    @property
    def kind(self) -> str:
        return "resampled" if self.recipe is None else "generated"

    def draw(self, number: int) -> Workload:
        if self.recipe is None:
            return _resampled(self._whole, np.random.default_rng(number))
        with warnings.catch_warnings(action="ignore"):  # they were given when the instance was made
            seed = (self.recipe.seed + number) % 2**63
            inputs = self.recipe.model_copy(update={"seed": seed}), self.profile, self.shapes_from
            return build(*inputs) if isinstance(self.instance, Instance) else build_stream(*inputs, 0)

    @cached_property
    def _whole(self) -> Instance:
        """Resampling needs all the jobs at once."""
        if isinstance(self.instance, Instance):
            return self.instance
        limits.require_within("Tasks to resample (give the --profile of a summary)", len(self.instance), limits.TASKS)
        return Instance(
            joined([window.columns for window in self.instance.windows(limits.TASKS)]), self.instance.header
        )


def _are_alike(one: Workload, other: Workload) -> bool:
    if isinstance(one, Instance) and isinstance(other, Instance):
        return one.fingerprint == other.fingerprint
    return one.hash == other.hash and one.census.family_names == other.census.family_names


def _resampled(instance: Instance, rng: np.random.Generator) -> Instance:
    """A block bootstrap of the jobs that begin with each family, with their gaps, so that no new gap is made up."""
    columns = instance.columns
    start, rows = columns.job_rows
    first_family = columns.family[rows[start[:-1]]]
    by_family = np.lexsort((columns.arrival, first_family))
    groups = np.split(by_family, np.flatnonzero(np.diff(first_family[by_family])) + 1)
    drawn = [_redrawn(jobs, columns.arrival[jobs], rng) for jobs in groups]
    jobs, arrival = (np.concatenate(parts) for parts in zip(*drawn, strict=True))
    order = np.argsort(arrival, kind="stable")
    jobs, arrival = jobs[order], arrival[order]
    tasks = np.diff(start)[jobs]
    table = to_table(columns).take(rows[spans(start[jobs], tasks)])
    for name, values in (("job", np.arange(len(jobs))), ("arrival", arrival)):
        table = table.set_column(table.column_names.index(name), name, pa.array(np.repeat(values, tasks)))
    return Instance(from_table(table), instance.header)


def _redrawn(jobs: Ints, times: Ints, rng: np.random.Generator) -> tuple[Ints, Ints]:
    """After the first, runs of jobs that followed one another, until the time of the last."""
    count = len(jobs) - 1
    if count == 0:
        return jobs, times
    length = max(count // _BLOCKS, 1)
    picks = (rng.integers(count, size=(2 * count // length + 1, 1)) + np.arange(length)).ravel() % count
    arrival = times[0] + np.diff(times)[picks].cumsum()
    kept = int(np.searchsorted(arrival, times[-1], "right")) if times[-1] > times[0] else count
    return np.append(jobs[0], jobs[1:][picks[:kept]]), np.append(times[0], arrival[:kept])
