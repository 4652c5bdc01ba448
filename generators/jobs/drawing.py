"""Outlines → whole jobs, a batch at a time."""

import numpy as np
import pyarrow as pa
from scipy.special import ndtr

from coldchain import limits
from coldchain.arrays import Floats, Ints, offsets_of, spans
from coldchain.instance.columns import WAITING
from coldchain.profile.model import Profile
from coldchain.units import parse_count_range
from generators.catalogue import Catalogue
from generators.draft import Draft
from generators.jobs.stages import StageLuck, stages_of
from generators.jobs.strata import in_proportion
from generators.jobs.widening import BARRIER, widen
from generators.recipe import Recipe
from generators.structure.choice import is_shaped, shape_mix
from generators.structure.job_sources import JobSource
from generators.structure.templates import ANY_FAMILY, Scores, Stamped, Template, stamp


class JobPlan:
    """All that a recipe settles before any job is drawn."""

    def __init__(
        self, recipe: Recipe, profile: Profile, source: JobSource, catalogue: Catalogue, is_lent: bool
    ) -> None:
        self.recipe, self.profile, self.source = recipe, profile, source
        self.stages = stages_of(profile)
        given = recipe.stage_width
        self.bounds = None if given is None else parse_count_range(given, "stage-width", 1, limits.JOB_SIZE)
        # So that each family gets its share of the tasks.
        self.stage_weights = catalogue.weights / self.stages.mean_width[catalogue.kinds[: len(catalogue.weights)]]
        is_traced = is_shaped(recipe) and set(shape_mix(recipe)) == {"trace"}
        self.has_real_dags = profile.has_graphs and not is_lent and (is_traced or not is_shaped(recipe))
        self._has_wide_stages = self.stages.has_wide and not (self.has_real_dags or (is_traced and is_lent))
        may_be_wide = self.bounds[1] > 1 if self.bounds else self._has_wide_stages
        self.needs_barriers = may_be_wide and source.sizes.max() > 1
        self.catalogue = catalogue.with_waiting() if self.needs_barriers else catalogue
        self._templates: dict[int, Template] = {}

    @property
    def usual_width(self) -> float:
        """Roughly."""
        if self._has_wide_stages:
            return float(np.clip(1 / self.stage_weights.sum(), *self.bounds or (1, None)))
        return sum(self.bounds) / 2 if self.bounds else 1

    def template(self, number: int) -> Template:
        """A shape's is drawn the first time that it is asked for."""
        if number not in self._templates:
            self._templates[number] = self.source.template(number)
        return self._templates[number]


class JobDraw:
    """One pass over a workload."""

    def __init__(self, plan: JobPlan) -> None:
        self._plan, self._family_rng = plan, plan.recipe.stream("family")
        self._luck = StageLuck(plan.profile, plan.stages, plan.recipe.stream("duration"))
        self.jobs = self.tasks = 0

    def draft(self, picks: Ints, first_entries: Ints | None, most_tasks: int | None) -> Draft:
        """A job for each pick of an outline, until the whole pass has `most_tasks`. The last may be cut short."""
        plan, recipe = self._plan, self._plan.recipe
        used, picks = np.unique(picks, return_inverse=True)
        templates = [plan.template(number) for number in used.tolist()]
        nodes = stamp(templates, picks)
        entry = nodes.family
        if first_entries is not None:
            entry[nodes.task == 0] = first_entries
        is_open = entry == ANY_FAMILY
        entry[is_open] = in_proportion(plan.stage_weights, int(is_open.sum()), self._family_rng)
        width, durations = self._widths_and_durations(nodes, plan.catalogue.kinds[entry], templates, picks)

        tasks = widen(nodes, width)
        entry, job = np.repeat(entry, tasks.rows), np.repeat(nodes.job, tasks.rows)
        if len(tasks.barriers):
            entry[tasks.barriers] = plan.catalogue.names.index(WAITING)
            durations = np.insert(durations, tasks.barriers - np.arange(len(tasks.barriers)), BARRIER)
        # Parents come before their children, so any first rows of a job are a job.
        count = len(job) if most_tasks is None else min(len(job), most_tasks - self.tasks)
        sizes = np.bincount(job[:count])
        limits.require_within("Tasks in a job (lower its stage-width or its length)", sizes.max(), limits.JOB_SIZE)
        extras = {}
        if recipe.applications:
            app = np.array([template.app for template in templates], np.int32)[picks][job[:count]]
            extras["app"] = pa.DictionaryArray.from_arrays(app, [f"app-{i}" for i in range(recipe.applications)])
        ids = pa.array(np.arange(self.jobs, self.jobs + len(sizes))), pa.array(spans(np.zeros_like(sizes), sizes))
        self.jobs, self.tasks = self.jobs + len(sizes), self.tasks + count
        edges = tasks.parent_start[: count + 1], tasks.parents[: tasks.parent_start[count]]
        return Draft(plan.catalogue, *ids, job[:count], entry[:count], *edges, extras, durations[:count])

    def _widths_and_durations(
        self, nodes: Stamped, kinds: Ints, templates: list[Template], picks: Ints
    ) -> tuple[Ints, Ints]:
        """By node, and by task."""
        plan, luck = self._plan, self._luck
        single = np.zeros(len(kinds), np.int64) if nodes.fixed_duration is None else nodes.fixed_duration
        if any(template.scores for template in templates):
            shares = self._shares(nodes, templates, picks)
            is_scored = ~np.isnan(shares)
            single[is_scored] = luck.durations.at(kinds[is_scored], shares[is_scored])
        is_stage = single == 0
        if is_stage.all():
            return plan.stages.draw(kinds, plan.bounds, luck)
        steps = np.ones((~is_stage).sum(), np.int64), single[~is_stage]
        if plan.bounds:
            steps = plan.stages.widened(kinds[~is_stage], single[~is_stage], plan.bounds, luck)
        if not is_stage.any():
            return steps
        stages, width = plan.stages.draw(kinds[is_stage], plan.bounds, luck), np.empty(len(kinds), np.int64)
        width[is_stage], width[~is_stage] = stages[0], steps[0]
        of_stage, durations = np.repeat(is_stage, width), np.empty(width.sum(), np.int64)
        durations[of_stage], durations[~of_stage] = stages[1], steps[1]
        return width, durations

    def _shares(self, nodes: Stamped, templates: list[Template], picks: Ints) -> Floats:
        """Of its family's runs that each node outlasts, or NaN if it has no score. A job's nodes share some luck."""
        sizes, rng = np.array([len(template.parents) for template in templates]), self._luck.rng
        scores = [one.scores or Scores([np.nan] * len(one.parents), [0] * len(one.parents), 0) for one in templates]
        rows = offsets_of(sizes)[picks][nodes.job] + nodes.task
        mean, spread = (np.concatenate([own[part] for own in scores])[rows] for part in (0, 1))
        together = np.array([own[2] for own in scores])[picks][nodes.job]
        of_job, of_task = rng.standard_normal(len(picks))[nodes.job], rng.standard_normal(len(rows))
        return np.asarray(ndtr(mean + spread * (np.sqrt(together) * of_job + np.sqrt(1 - together) * of_task)))
