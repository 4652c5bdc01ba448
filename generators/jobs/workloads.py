"""Whole jobs, either so many of them, or one for each time that the trace began a job."""

import math
from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from coldchain import limits
from coldchain.errors import ColdchainError, warn
from coldchain.profile.model import Profile
from coldchain.units import MICROSECONDS, TIME
from generators.catalogue import Catalogue
from generators.draft import PROFILE_TASKS, Draft, DraftSeries, joined_drafts
from generators.jobs.drawing import JobDraw, JobPlan
from generators.jobs.outlines import outlines_of, with_matched_functions
from generators.jobs.stages import stages_of
from generators.jobs.strata import Strata, in_proportion
from generators.per_family import beginners, pick_jobs
from generators.recipe import Recipe
from generators.structure.choice import Applications
from generators.timing.own_calls import OwnCalls

_BATCH_TASKS = 1 << 18
_NEIGHBOURS = 10


def draw_whole_jobs(
    recipe: Recipe, catalogue: Catalogue, profile: Profile, lender: Profile | None, jobs: int | None
) -> Draft:
    """That many jobs, or else the recipe's tasks."""
    source, catalogue = outlines_of(recipe, catalogue, profile, lender)
    if recipe.applications:
        applications = Applications.of(source, recipe, catalogue)
        source, widths = applications.source, stages_of(profile).mean_width
        catalogue = with_matched_functions(applications, catalogue, widths, source.weights, None)
    plan, rng = JobPlan(recipe, profile, source, catalogue, lender is not None), recipe.stream("jobs")
    mean_size = float(source.sizes @ source.weights) * plan.usual_width
    tasks = None if jobs else recipe.tasks or PROFILE_TASKS
    limits.require_within("Tasks", tasks or (jobs or 0) * mean_size, limits.TASKS)
    draw, drafts = JobDraw(plan), []
    while draw.tasks != tasks and draw.jobs != jobs:
        left = jobs - draw.jobs if jobs else math.ceil(((tasks or 0) - draw.tasks) / mean_size) + draw.jobs // 100
        count = min(left, math.ceil(_BATCH_TASKS / mean_size))
        drafts.append(draw.draft(in_proportion(source.weights, count, rng), None, tasks))
        limits.require_within("Tasks", draw.tasks, limits.TASKS)
    return joined_drafts(drafts)


class JobsAtOwnTimes(DraftSeries):
    """Each job begins when one of the trace's did, and with the same family."""

    def __init__(self, recipe: Recipe, catalogue: Catalogue, profile: Profile, lender: Profile | None) -> None:
        source, catalogue = outlines_of(recipe, catalogue, profile, lender)
        applications = Applications.of(source, recipe, catalogue) if recipe.applications else None
        if applications:
            source, self._first_entry = applications.source, applications.first_entries(catalogue)
        else:
            self._first_entry = beginners(source, catalogue, warns=not profile.has_graphs)
        self._calls = OwnCalls(profile, recipe, catalogue.kinds[self._first_entry], only_first=True)
        calls = self._calls.calls_by_caller
        if applications:
            widths = stages_of(profile).mean_width
            catalogue = with_matched_functions(applications, catalogue, widths, calls.astype(float), self._first_entry)
        self._recipe, self._plan = recipe, JobPlan(recipe, profile, source, catalogue, lender is not None)
        self.catalogue = self._plan.catalogue

        self._span = None if recipe.span is None else TIME.parse(recipe.span, MICROSECONDS, "span")
        if self._span is None and not recipe.tasks:
            self._span = self._calls.period
        nodes = np.average(source.sizes, weights=calls if applications else source.weights)
        self._mean_size = float(nodes) * self._plan.usual_width
        windows = np.inf if self._span is None else self._span / self._calls.period
        self.expected_tasks = round(min(calls.sum() * self._mean_size * windows, recipe.tasks or np.inf))
        limits.require_within("Tasks", self.expected_tasks, limits.STREAMED_TASKS)

    def __iter__(self) -> Iterator[Draft]:
        recipe, source, draw = self._recipe, self._plan.source, JobDraw(self._plan)
        has_choice = len(source.sizes) > 1 and not recipe.applications
        # Real workflows come in bursts, which take more cold starts apart than together.
        reach = _NEIGHBOURS if self._plan.profile.facts.kind == "runs" and self._plan.has_real_dags else None
        luck = Strata(self._calls.calls_by_caller, recipe.stream("jobs"), reach) if has_choice else None
        for caller, time in self._calls.in_pieces(self._span, math.ceil(_BATCH_TASKS / self._mean_size)):
            first = self._first_entry[caller]
            if luck:
                picks = pick_jobs(source, first, luck.anywhere(caller))
            else:
                picks = caller if recipe.applications else np.zeros_like(caller)
            draft = draw.draft(picks, first, recipe.tasks)
            yield replace(draft, arrival=time[: len(draft.job_ids)])
            if draw.tasks == recipe.tasks:
                return
        if draw.jobs == 0:
            raise ColdchainError("None of these families is called within the span. Give a longer one.")
        if recipe.tasks:
            warn(f"The span holds only {draw.tasks:,} tasks.", topic="short span")
