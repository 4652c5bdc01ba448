"""A recipe and its profiles → an instance, or a stream."""

from collections.abc import Iterable, Iterator
from dataclasses import replace
from functools import cache, partial
from importlib.metadata import version
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa

from coldchain import limits
from coldchain.arrays import Ints
from coldchain.errors import ColdchainError, ShortSetupWarning, warn
from coldchain.instance.columns import WAITING, Columns
from coldchain.instance.model import Instance
from coldchain.instance.parquet_form import Header
from coldchain.instance.stream import Stream
from coldchain.profile.doubts import doubts_in
from coldchain.profile.model import Profile
from coldchain.units import ABSTRACT, MEBIBYTES, MICROSECONDS, TIME, format_time
from generators.catalogue import Catalogue
from generators.doubts import beside_the_source
from generators.draft import Draft, DraftSeries, stamped_draft, synthesize
from generators.extra_columns import draw_extra_columns
from generators.jobs.widening import BARRIER
from generators.jobs.workloads import JobsAtOwnTimes, draw_whole_jobs
from generators.per_family import PerFamily
from generators.realism import realism_doubts
from generators.recipe import Recipe
from generators.replay import CountsReplay, replay_runs
from generators.structure.choice import is_shaped, shape_mix
from generators.structure.templates import stamp
from generators.timing.arrivals import draw_arrivals, jobs_wanted, origin_of_own_calls
from generators.timing.durations import Durations
from generators.timing.setups import SetupTimes, draw_setups
from generators.timing.trace_arrivals import TraceArrivals
from generators.workflows.doubts import workflow_doubts
from generators.workflows.executions import Executions
from generators.workflows.plan import plan_workflow

_NEGLIGIBLE_SETUP = 0.01
_PACING = ("median_duration", "rate", "load", "cv")


def build(recipe: Recipe, profile: Profile | None, shapes_from: Profile | None) -> Instance:
    return _Builder(recipe, profile, shapes_from).instance()


def build_stream(
    recipe: Recipe, profile: Profile | None, shapes_from: Profile | None, least_tasks: int
) -> Stream | Instance:
    """A stream if the recipe can be followed in pieces, and makes about that many tasks or more."""
    builder = _Builder(recipe, profile, shapes_from)
    series = builder.series
    # To rescale or to pace, all the tasks must be known before the first is settled.
    is_paced = any(getattr(recipe, option) for option in _PACING) or (recipe.replay and recipe.span)
    if series is None or is_paced or recipe.arrivals not in (None, "trace", "per-family"):
        return builder.instance()
    return builder.stream(series) if series.expected_tasks >= least_tasks else builder.instance()


class _Builder:
    def __init__(self, recipe: Recipe, profile: Profile | None, shapes_from: Profile | None) -> None:
        if recipe.workflow and (shapes_from or not profile):
            raise ColdchainError("workflow needs the profile of its functions' calls, and takes no shapes-from.")
        self.workflow = plan_workflow(recipe, profile) if recipe.workflow and profile else None
        if shapes_from and recipe.shape is None and not recipe.replay:
            recipe = recipe.model_copy(update={"shape": "trace"})
        if shapes_from and "trace" not in shape_mix(recipe):
            raise ColdchainError("shapes-from needs `trace` among the shapes.")
        if recipe.draws_jobs and not profile:
            raise ColdchainError("--draw jobs needs a profile, such as bundled:google-2011.")
        if (
            recipe.draws_jobs
            and profile
            and shapes_from
            and recipe.arrivals == "per-family"
            and not recipe.applications
        ):
            # Each function begins a workflow of its own, so that workflows recur.
            functions = int((profile.family_table["family"] != WAITING).sum())
            recipe = recipe.model_copy(update={"applications": recipe.families or functions})
        self.recipe, self.profile, self.shapes_from = recipe, profile, shapes_from
        self.time_unit, self.memory_unit = (MICROSECONDS, MEBIBYTES) if profile else (ABSTRACT, ABSTRACT)
        self.catalogue = Catalogue.of(profile, recipe)
        self.doubts = [doubt for one in (profile, shapes_from) if one for doubt in doubts_in(one.facts.findings)]
        self.executions: Executions | None = None
        if self.workflow:
            self.catalogue = self.catalogue.with_waiting()
            self.executions = Executions(self.workflow, recipe, self.catalogue)
            self.doubts += workflow_doubts(self.workflow)
            if self.executions.share_with_no_task:
                self.doubts.append(
                    f"{self.executions.share_with_no_task:.1%} of executions make no call, and are left out."
                )
        self.series: DraftSeries | None = None
        if profile and recipe.arrivals == "per-family":
            self.series = (JobsAtOwnTimes if recipe.draws_jobs else PerFamily)(
                recipe, self.catalogue, profile, shapes_from
            )
        elif profile and recipe.replay and profile.facts.kind == "counts":
            self.series = CountsReplay(recipe, self.catalogue, profile)

    def instance(self) -> Instance:
        recipe, profile, draft = self.recipe, self.profile, self._whole_draft()
        family, entries = pd.factorize(draft.entry)
        duration, scale = _rescaled(_durations(draft, self._new_durations()), draft, recipe)
        header = self._header(scale)
        memory, setup, setups = self._by_entry(draft.catalogue, scale)
        area = np.asarray(np.bincount(draft.job, duration * memory.astype(np.float64)[draft.entry]), np.float64)
        arrivals = draw_arrivals(recipe, profile, header, area, draft.arrival, self._workflow_rate())
        drawn_columns, drawn_origins = draw_extra_columns(recipe, draft, self.memory_unit)
        families = draft.catalogue.name_array.take(entries), memory[entries], setup[entries]
        columns = _columns(draft, family.astype(np.int32), duration, arrivals.times, families, drawn_columns)
        self._warn_of(columns, scale, arrivals.scale)
        origins = {"setup": setups.origin, "arrival": arrivals.origin} | drawn_origins
        noted = beside_the_source(recipe, profile, columns, scale) if profile else {}
        return Instance(columns, self._described(header, setups, origins, arrivals.scale, noted))

    def stream(self, series: DraftSeries) -> Stream:
        assert self.profile is not None
        draft, setups = next(iter(series)), self._by_entry(series.catalogue, 1.0)[2]
        self._warn_of(next(self._pieces([draft])), 1.0, 1.0)
        origins = {"setup": setups.origin, "arrival": origin_of_own_calls(self.profile)}
        origins |= draw_extra_columns(self.recipe, draft, self.memory_unit)[1]
        header = self._described(self._header(1.0), setups, origins, 1.0, {})
        return Stream(partial(self._pieces, series), header, series.expected_tasks)

    def _pieces(self, drafts: Iterable[Draft]) -> Iterator[Columns]:
        durations, families = self._new_durations(), None
        for draft in drafts:
            assert draft.arrival is not None
            families = families or (draft.catalogue.name_array, *self._by_entry(draft.catalogue, 1.0)[:2])
            duration, drawn_columns = _durations(draft, durations), draw_extra_columns(self.recipe, draft, MEBIBYTES)
            yield _columns(draft, draft.entry, duration, draft.arrival, families, drawn_columns[0])

    def _whole_draft(self) -> Draft:
        if self.series:
            return self.series.joined()
        if self.recipe.replay and self.profile:
            return replay_runs(self.recipe, self.catalogue, self.profile)
        jobs = jobs_wanted(self.recipe, self.time_unit)
        if self.executions:
            templates, picks = self.executions.draw(jobs)
            rows = stamp(templates, picks)
            return stamped_draft(self.recipe, self.catalogue, templates, picks, rows, rows.family)
        if self.recipe.draws_jobs and self.profile:
            return draw_whole_jobs(self.recipe, self.catalogue, self.profile, self.shapes_from, jobs)
        return synthesize(self.recipe, self.catalogue, self.shapes_from, jobs)

    def _workflow_rate(self) -> float | None:
        """The jobs per microsecond that the profile's calls imply, if they do."""
        recipe, profile = self.recipe, self.profile
        if not (self.workflow and self.executions and profile):
            return None
        executions = (self.workflow.executions or 0) * (1 - self.executions.share_with_no_task)
        span = 0 if profile.facts.kind == "summary" else float(np.ptp(TraceArrivals.of(profile).times))
        if span and executions > 1.5:
            return (executions - 1) / span
        if not (recipe.arrivals or recipe.rate or recipe.rate_curve or recipe.span or recipe.load):
            self.doubts.append("The profile's calls imply no rate, so all executions arrive at once. Give a --rate.")
        return None

    def _new_durations(self) -> Durations | None:
        """None if each task takes its family's mean."""
        if self.profile is None or self.recipe.durations == "per-family":
            return None
        return Durations(self.profile, self.recipe.stream("duration"))

    def _by_entry(self, catalogue: Catalogue, scale: float) -> tuple[Ints, Ints, SetupTimes]:
        """Memory and setup times."""
        table, kinds = catalogue.table, catalogue.kinds
        setups = draw_setups(self.recipe, catalogue, self.time_unit, table["duration_mean"].to_numpy() * scale)
        setup = setups.by_kind[kinds] * ~catalogue.waits(np.arange(len(kinds)))
        return table["memory"].to_numpy()[kinds], setup, setups

    def _warn_of(self, columns: Columns, duration_scale: float, arrival_scale: float) -> None:
        if self.profile:
            _warn_if_setup_cannot_matter(columns)
            scales = duration_scale, arrival_scale
            self.doubts += realism_doubts(self.recipe, self.profile, self.shapes_from is not None, columns, *scales)
        for doubt in self.doubts:
            warn(doubt)

    def _header(self, duration_scale: float) -> Header:
        units = {"time_unit": self.time_unit, "memory_unit": self.memory_unit}
        return Header.checked({**units, "duration_scale": duration_scale})

    def _described(
        self, header: Header, setups: SetupTimes, origins: dict[str, str], arrival_scale: float, noted: dict[str, Any]
    ) -> Header:
        profile, shapes_from = self.profile, self.shapes_from
        stored = {
            "options": self.recipe.model_dump(mode="json", exclude_none=True),
            "profile_hash": profile and profile.facts.hash,
            "shapes_from_hash": shapes_from and shapes_from.facts.hash,
            "versions": library_versions(),
            **({"workflow": self.workflow.describe()} if self.workflow else {}),
            **({"doubts": list(dict.fromkeys(map(str, self.doubts)))} if self.doubts else {}),
            **noted,
        }
        credit = [source.facts.credit for source in (profile, shapes_from) if source]
        described = {
            "recipe": stored,
            "credit": tuple(dict.fromkeys([*credit, *setups.credit])),
            "origins": _origins(self.recipe, profile, shapes_from) | origins,
            "arrival_scale": arrival_scale,
        }
        return header.model_copy(update=described)


def _columns(
    draft: Draft,
    family: Ints,
    duration: Ints,
    arrival: Ints,
    families: tuple[pa.Array, Ints, Ints],
    drawn_columns: dict[str, pa.Array],
) -> Columns:
    """`families` are their names, memory and setups."""
    extras = {name: values for name, values in draft.extras.items() if name in ("app", "states")} | drawn_columns
    edges = draft.parent_start, draft.parents
    return Columns(draft.task_ids, draft.job, family, duration, *edges, draft.job_ids, arrival, *families, extras)


def _durations(draft: Draft, source: Durations | None) -> Ints:
    if draft.fixed_duration is None:
        return _family_durations(draft, source)
    durations, is_drawn = draft.fixed_duration.copy(), draft.fixed_duration == 0
    durations[is_drawn] = _family_durations(replace(draft, entry=draft.entry[is_drawn]), source)
    return durations


def _family_durations(draft: Draft, source: Durations | None) -> Ints:
    catalogue = draft.catalogue
    if source is None:
        return np.rint(catalogue.table["duration_mean"].to_numpy()).astype(np.int64)[catalogue.kinds][draft.entry]
    return source.draw(catalogue.kinds[draft.entry]) if draft.duration is None else draft.duration


def _rescaled(durations: Ints, draft: Draft, recipe: Recipe) -> tuple[Ints, float]:
    if recipe.median_duration is None:
        return durations, 1.0
    is_barrier = draft.catalogue.waits(draft.entry) & (durations == BARRIER) & recipe.draws_jobs
    median = float(np.median(durations[~is_barrier] if is_barrier.any() else durations))
    scale = TIME.parse(recipe.median_duration, MICROSECONDS, "median-duration") / median
    if scale == 0:
        raise ColdchainError("median-duration must be above zero.")
    limits.require_within("The longest duration", int(durations.max()) * scale, limits.TIME)
    return np.where(is_barrier, BARRIER, np.maximum(np.rint(durations * scale), 1)).astype(np.int64), scale


def _warn_if_setup_cannot_matter(columns: Columns) -> None:
    setup, duration = float(np.median(columns.setup[columns.family_sizes > 0])), float(np.median(columns.duration))
    if 0 < setup < _NEGLIGIBLE_SETUP * duration:
        warn(
            f"The median setup ({format_time(setup, MICROSECONDS)}) is tiny beside the median duration "
            f"({format_time(duration, MICROSECONDS)}), so cold starts cannot matter. "
            "To study functions, rescale with --median-duration 500ms.",
            ShortSetupWarning,
            topic="short setups",
        )


def _origins(recipe: Recipe, profile: Profile | None, shapes_from: Profile | None) -> dict[str, str]:
    origins = dict.fromkeys(("family", "duration", "memory", "parents"), "synthesized")
    if profile:
        origins |= {name: profile.facts.origins[name] for name in ("family", "duration", "memory")}
        if profile.facts.kind != "runs" or recipe.durations == "per-family":
            origins["duration"] = "inferred"
        if recipe.applications or (recipe.draws_jobs and shapes_from):
            origins["family"] = "synthesized"
    if recipe.workflow:
        origins["parents"] = "inferred"
    elif recipe.replay and recipe.replay_as != "runs":
        origins["parents"] = (
            profile.facts.origins["parents"] if profile and profile.facts.totals["edges"] else "inferred"
        )
    elif recipe.stage_width is not None:
        origins["parents"] = "synthesized"
    elif recipe.draws_jobs and profile and not is_shaped(recipe):
        origins["parents"] = profile.facts.origins["parents"] if profile.facts.totals["edges"] else "measured"
    elif (shapes := shapes_from or profile) and set(shape_mix(recipe)) == {"trace"}:
        origins["parents"] = shapes.facts.origins["parents"]
    return origins


@cache
def library_versions() -> dict[str, str]:
    return {name: version(name) for name in ("coldchain", "numpy", "networkx", "scipy")}
