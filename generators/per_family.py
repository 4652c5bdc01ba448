"""Jobs that begin when their first function was really called."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np
import pyarrow as pa

from coldchain import limits
from coldchain.arrays import Floats, Ints, offsets_of
from coldchain.errors import ColdchainError, warn
from coldchain.profile.model import Profile
from coldchain.units import MICROSECONDS, TIME
from generators.catalogue import Catalogue
from generators.draft import Draft, DraftSeries, one_task_jobs, stamped_draft
from generators.recipe import Recipe
from generators.structure.choice import SHAPE_OPTIONS, Applications, job_source
from generators.structure.job_sources import JobSource, Listed
from generators.structure.templates import ANY_FAMILY, Template, stamp
from generators.timing.own_calls import OwnCalls

SHAPING = (*SHAPE_OPTIONS, "applications")
_PIECE_TASKS = 1 << 19


class PerFamily(DraftSeries):
    """With no option that gives jobs a shape, each call is a job by itself."""

    def __init__(self, recipe: Recipe, catalogue: Catalogue, profile: Profile, shapes_from: Profile | None) -> None:
        self._recipe, self.catalogue = recipe, catalogue
        self._source: JobSource = Listed([Template([[]], [ANY_FAMILY])], [1])
        if any(getattr(recipe, option) is not None for option in SHAPING):
            self._source = job_source(recipe, catalogue, shapes_from)
        if recipe.applications:
            applications = Applications.of(self._source, recipe, catalogue)
            self._source, self.catalogue = applications.source, applications.with_any_functions(catalogue)
            self._first_entry = applications.first_entries(catalogue)
        else:
            self._first_entry = beginners(self._source, catalogue)
        self._templates: dict[int, Template] = {}
        self._span = None if recipe.span is None else TIME.parse(recipe.span, MICROSECONDS, "span")
        kinds = catalogue.kinds[self._first_entry]
        self._calls = OwnCalls(profile, recipe, kinds, only_first=follows_workflows(recipe, shapes_from is not None))
        self._span = self._calls.period if self._span is None and not recipe.tasks else self._span
        sizes = self._source.sizes if recipe.applications else self._source.sizes @ self._source.weights
        windows = np.inf if self._span is None else self._span / self._calls.period
        self.expected_tasks = round(min((self._calls.calls_by_caller * sizes).sum() * windows, recipe.tasks or np.inf))
        limits.require_within("Tasks", self.expected_tasks, limits.STREAMED_TASKS)

    def __iter__(self) -> Iterator[Draft]:
        recipe, sizes = self._recipe, self._source.sizes
        job_rng, family_rng = recipe.stream("jobs"), recipe.stream("family")
        jobs, left = 0, recipe.tasks or limits.STREAMED_TASKS + 1
        for caller, time in self._calls.in_pieces(
            self._span, max(int(_PIECE_TASKS / (sizes @ self._source.weights)), 1)
        ):
            picks = caller if recipe.applications else self._pick(self._first_entry[caller], job_rng)
            before = offsets_of(sizes[picks])
            kept = int(np.searchsorted(before[:-1], left))
            last_size = min(before[kept], left) - before[kept - 1]
            draft = self._stamp(self._first_entry[caller[:kept]], time[:kept], picks[:kept], last_size, family_rng)
            yield replace(draft, job_ids=pa.array(np.arange(jobs, jobs + kept)))
            jobs, left = jobs + kept, left - len(draft.job)
            if left == 0:
                return
        if jobs == 0:
            raise ColdchainError("None of these families is called within the span. Give a longer one.")
        if recipe.tasks:
            warn(f"The span holds only {recipe.tasks - left:,} tasks.", topic="short span")

    def _pick(self, entries: Ints, rng: np.random.Generator) -> Ints:
        if len(self._source.sizes) == 1:
            return np.zeros(len(entries), np.int64)
        return pick_jobs(self._source, entries, rng.random(len(entries)))

    def _stamp(self, first: Ints, time: Ints, picks: Ints, last_size: int, rng: np.random.Generator) -> Draft:
        """The last job is cut to `last_size` tasks."""
        source = self._source
        if source.sizes.max() == 1 and not self._recipe.applications:
            return one_task_jobs(self.catalogue, first, time)
        used, numbers = np.unique(picks, return_inverse=True)
        for number in [number for number in used.tolist() if number not in self._templates]:
            self._templates[number] = source.template(number)
        templates = [self._templates[number] for number in used.tolist()]
        if last_size < source.sizes[picks[-1]]:
            templates.append(templates[numbers[-1]].cut(last_size))
            numbers[-1] = len(used)
        rows = stamp(templates, numbers)
        entry = np.where(rows.family == ANY_FAMILY, self.catalogue.draw(rng, len(rows.job)), rows.family)
        entry[rows.task == 0] = first
        return replace(stamped_draft(self._recipe, self.catalogue, templates, numbers, rows, entry), arrival=time)


def beginners(source: JobSource, catalogue: Catalogue, warns: bool = True) -> Ints:
    """The entries whose calls can begin a job."""
    named, entries = source.first_families(), np.arange(len(catalogue.names))
    callers = entries[~catalogue.waits(entries)]
    if (named == ANY_FAMILY).any():
        return callers
    idle = len(np.setdiff1d(callers, named))
    if warns and idle:
        warn(
            f"{idle:,} of {len(callers):,} families are first in none of the graphs, so they begin no job.",
            topic="idle families",
        )
    return np.unique(named)


def pick_jobs(source: JobSource, entries: Ints, luck: Floats) -> Ints:
    """For each call, one of the jobs that name its family first, or that name none. `luck` is from 0 to 1."""
    named = source.first_families()
    order = np.argsort(named, kind="stable")
    before = np.append(0, source.weights[order].cumsum())
    unnamed, first, stop = (np.searchsorted(named[order], values) for values in (0, entries, entries + np.int64(1)))
    drawn = luck * (before[unnamed] + before[stop] - before[first])
    is_own = (drawn >= before[unnamed]) & (first < stop)
    position = np.searchsorted(before, np.where(is_own, drawn - before[unnamed] + before[first], drawn), "right") - 1
    return np.asarray(order[np.minimum(position, np.where(is_own, stop, unnamed) - 1)])


def follows_workflows(recipe: Recipe, has_lender: bool) -> bool:
    """Whether jobs are the profile's own workflows. Those begin when its jobs did, not at every call."""
    return not has_lender and (recipe.shape or "").strip().lower() == "trace"
