"""Stages like a trace's own: how many tasks of a family run side by side, and how long each takes."""

import weakref
from abc import ABC, abstractmethod
from functools import cached_property

import numpy as np

from coldchain import limits
from coldchain.arrays import Floats, Ints, grouping_order, offsets_of, spans
from coldchain.profile.job_model import STAGE_FIGURES, figure_quantiles
from coldchain.profile.layout import PERCENTS, QUANTILES
from coldchain.profile.model import Profile
from coldchain.profile.real_jobs import RealStages
from generators.jobs.strata import Strata
from generators.timing.durations import Durations, Quantiles

Bounds = tuple[int, int] | None
_KNOWN: "weakref.WeakKeyDictionary[Profile, Stages]" = weakref.WeakKeyDictionary()


class Stages(ABC):
    counts: Ints  # by kind

    def __init__(self, profile: Profile) -> None:
        table = profile.family_table
        self._runs, self._limits = table["runs"].to_numpy(), table[[QUANTILES[0], QUANTILES[-1]]].to_numpy()

    @property
    def mean_width(self) -> Floats:
        return np.asarray(self._runs / self.counts)

    @property
    def has_wide(self) -> bool:
        return bool((self._runs > self.counts).any())

    @abstractmethod
    def draw(self, kinds: Ints, bounds: Bounds, luck: "StageLuck") -> tuple[Ints, Ints]:
        """A stage of each kind: their widths, and their tasks' durations laid end to end."""

    @abstractmethod
    def like(self, kinds: Ints, medians: Floats, luck: "StageLuck") -> Ints:
        """For each kind, the duration of one more task in a stage with that median."""

    def widened(self, kinds: Ints, durations: Ints, bounds: tuple[int, int], luck: "StageLuck") -> tuple[Ints, Ints]:
        """Single tasks as stages of any width within the bounds. Each stays first in its own."""
        width = luck.rng.integers(bounds[0], bounds[1] + 1, len(kinds))
        limits.require_within("Tasks", width.sum(), limits.TASKS)
        drawn = self.like(np.repeat(kinds, width), np.repeat(durations.astype(np.float64), width), luck)
        drawn[offsets_of(width)[:-1]] = durations
        return width, drawn

    def _near(self, ratios: Quantiles, kinds: Ints, medians: Floats, rng: np.random.Generator) -> Ints:
        return self._within_family(kinds, medians * ratios.at(kinds, rng.random(len(kinds))))

    def _within_family(self, kinds: Ints, durations: Floats) -> Ints:
        return np.asarray(np.rint(durations.clip(self._limits[kinds, 0], self._limits[kinds, 1])), np.int64)


class StageLuck:
    """All that is drawn at random for the stages of one workload."""

    def __init__(self, profile: Profile, stages: Stages, rng: np.random.Generator) -> None:
        self._counts, self.rng, self.durations = stages.counts, rng, Durations(profile, rng)

    @cached_property
    def widths(self) -> Strata:
        return Strata(self._counts, self.rng)

    @cached_property
    def medians(self) -> Strata:
        return Strata(self._counts, self.rng)


class SingleCalls(Stages):
    """A trace in which no call runs beside another of its job. So nothing ties the durations in a wider stage."""

    def __init__(self, profile: Profile) -> None:
        super().__init__(profile)
        self.counts = self._runs

    def draw(self, kinds: Ints, bounds: Bounds, luck: StageLuck) -> tuple[Ints, Ints]:
        durations = luck.durations.draw(kinds)
        return self.widened(kinds, durations, bounds, luck) if bounds else (np.ones(len(kinds), np.int64), durations)

    def like(self, kinds: Ints, medians: Floats, luck: StageLuck) -> Ints:
        return luck.durations.draw(kinds)


class Resampled(Stages):
    """The real ones."""

    def __init__(self, profile: Profile) -> None:
        super().__init__(profile)
        self._real = RealStages.of(profile.real_jobs())
        self.counts = np.bincount(self._real.kind)
        self._first_task = offsets_of(self._real.width)
        by_width = np.argsort(self._real.width, kind="stable")
        self._by_kind, self._first_stage = by_width[grouping_order(self._real.kind[by_width])], offsets_of(self.counts)

    def draw(self, kinds: Ints, bounds: Bounds, luck: StageLuck) -> tuple[Ints, Ints]:
        position = (luck.widths.middles(kinds) * self.counts[kinds]).astype(np.int64)
        stage = self._by_kind[self._first_stage[kinds] + position]
        real, first = self._real.width[stage], self._first_task[stage]
        width = real if bounds is None else real.clip(*bounds)
        limits.require_within("Tasks", width.sum(), limits.TASKS)
        if bounds is None:
            return width, self._real.duration[spans(first, real)]
        # Evenly spaced tasks of a stage that is too wide, and all of one that is too narrow.
        own, position = np.repeat(np.arange(len(stage)), width), spans(np.zeros_like(width), width)
        stride = np.maximum(real / width, 1)[own]
        picked = ((position + luck.rng.random(len(stage))[own]) * stride).astype(np.int64)
        durations = self._real.duration[first[own] + np.minimum(picked, real[own] - 1)]
        is_added = position >= real[own]
        if is_added.any():
            durations[is_added] = self.like(kinds[own[is_added]], self._real.median[stage[own[is_added]]], luck)
        return width, durations

    def like(self, kinds: Ints, medians: Floats, luck: StageLuck) -> Ints:
        return self._near(self._ratios, kinds, medians, luck.rng)

    @cached_property
    def _ratios(self) -> Quantiles:
        return Quantiles(figure_quantiles(*self._real.ratios(), len(self.counts)))


class Modelled(Stages):
    """From a summary's quantiles. A stage's width and its median are drawn apart."""

    def __init__(self, profile: Profile) -> None:
        super().__init__(profile)
        table = profile.read_job_table("stages")
        self.counts = table["stages"].to_numpy()
        self._widths, self._medians, self._ratios = (
            Quantiles(table[figure].combine_chunks().flatten().to_numpy().reshape(-1, len(PERCENTS)))
            for figure in STAGE_FIGURES
        )

    def draw(self, kinds: Ints, bounds: Bounds, luck: StageLuck) -> tuple[Ints, Ints]:
        width = np.rint(self._widths.at(kinds, luck.widths.middles(kinds))).astype(np.int64).clip(*bounds or (1, None))
        limits.require_within("Tasks", width.sum(), limits.TASKS)
        medians = self._medians.at(kinds, luck.medians.middles(kinds))
        durations = self.like(np.repeat(kinds, width), np.repeat(medians, width), luck)
        is_single = width == 1
        durations[offsets_of(width)[:-1][is_single]] = self._within_family(kinds[is_single], medians[is_single])
        return width, durations

    def like(self, kinds: Ints, medians: Floats, luck: StageLuck) -> Ints:
        return self._near(self._ratios, kinds, medians, luck.rng)


def stages_of(profile: Profile) -> Stages:
    if profile not in _KNOWN:
        stages: Stages = SingleCalls(profile)
        if not profile.has_single_calls:
            limits.require_within("Runs to draw from (use a summary)", _runs_held(profile), limits.TASKS)
            measured = Modelled(profile) if profile.facts.kind == "summary" else Resampled(profile)
            stages = measured if measured.has_wide else stages
        _KNOWN[profile] = stages
    return _KNOWN[profile]


def _runs_held(profile: Profile) -> int:
    return profile.facts.totals["runs"] if profile.facts.kind == "runs" else 0
