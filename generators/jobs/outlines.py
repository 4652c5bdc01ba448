"""The graphs that whole jobs are drawn on. A node with a score or a duration is one task, and any other a stage."""

from dataclasses import replace

import numpy as np
from scipy.special import ndtr

from coldchain.arrays import Floats, Ints
from coldchain.errors import ColdchainError
from coldchain.profile.layout import QUANTILES
from coldchain.profile.model import Profile
from generators.catalogue import Catalogue
from generators.jobs.functions import Wanted, matched_entries
from generators.jobs.own_graphs import RecurringWorkflows, ResampledJobs, ScoredWorkflows
from generators.recipe import Recipe
from generators.structure.choice import Applications, is_shaped, job_source, mined_workflows, shape_mix
from generators.structure.job_sources import JobSource, Listed
from generators.structure.templates import ANY_FAMILY, Scores, Template
from generators.timing.durations import Quantiles


def outlines_of(
    recipe: Recipe, catalogue: Catalogue, profile: Profile, lender: Profile | None
) -> tuple[JobSource, Catalogue]:
    """Before any applications are made of them. The catalogue gains the functions of a lender's steps."""
    if not is_shaped(recipe):
        if profile.has_graphs:
            return _own(recipe, profile), catalogue
        return Listed([Template([[]], [ANY_FAMILY])], [1]), catalogue
    traced = None
    if lender and recipe.applications:
        traced = _lent_to_applications(lender)
    elif lender:
        traced, catalogue = _lent(recipe, catalogue, lender)
    elif profile.has_graphs and "trace" in shape_mix(recipe):
        traced = _own(recipe, profile)
    return job_source(recipe, catalogue, None, traced), catalogue


def _own(recipe: Recipe, profile: Profile) -> JobSource:
    if recipe.families or recipe.shared is not None:
        raise ColdchainError(
            "This trace's jobs come with their own families, so they take no families or shared. "
            "Choose a shape to draw others."
        )
    if recipe.applications:
        return RecurringWorkflows(profile, profile.steps)
    if profile.facts.kind == "summary":
        return ScoredWorkflows(profile, profile.steps)
    return ResampledJobs(profile, by_time=recipe.arrivals == "per-family")


def _scored_templates(lender: Profile) -> tuple[list[Template], Floats, float]:
    """With the lender's own families; their weights; and how far two tasks of a job are slow together."""
    if lender.has_graphs:
        source = ScoredWorkflows(lender, lender.steps)
        return list(map(source.template, range(len(source.sizes)))), source.weights, source.usual_togetherness()
    # Its workflows were mined from several jobs, and nothing tells how their durations went together.
    mined = mined_workflows(lender, lender.family_index.tolist(), keeps_strangers=False)
    templates = [mined.template(number) for number in range(len(mined.sizes))]
    return [replace(one, scores=Scores.plain(len(one.parents), 0)) for one in templates], mined.weights, 0


def _lent(recipe: Recipe, catalogue: Catalogue, lender: Profile) -> tuple[JobSource, Catalogue]:
    """A function for each of the lender's families on each level, so that none follows itself."""
    templates, weights, _ = _scored_templates(lender)
    functions: dict[tuple[int, int], int] = {}
    steps = [
        [functions.setdefault(pair, len(functions)) for pair in zip(one.families, _levels(one), strict=True)]
        for one in templates
    ]
    calls = np.bincount(np.concatenate(steps), np.repeat(weights, list(map(len, steps))))
    medians = lender.family_table["duration_p50"].to_numpy()[[family for family, _ in functions]]
    wanted = Wanted(np.asarray(calls, float), medians, np.zeros(0, np.int64), np.zeros(0))
    entries = matched_entries(wanted, catalogue, np.ones(len(catalogue.table)), recipe.stream("applications, lent"))
    names = [f"{catalogue.names[entry]}@{number}" for number, entry in enumerate(entries.tolist())]
    base = len(catalogue.names)
    named = [replace(one, families=[base + step for step in own]) for one, own in zip(templates, steps, strict=True)]
    return Listed(named, weights), catalogue.with_copies(entries, names)


def _levels(template: Template) -> list[int]:
    levels: list[int] = []
    for parents in template.parents:
        levels.append(max((levels[parent] + 1 for parent in parents), default=0))
    return levels


def _lent_to_applications(lender: Profile) -> JobSource:
    """Each step gets a function of its own, so how long it was settles that function, and not its rank there."""
    templates, weights, together = _scored_templates(lender)
    families = np.concatenate([one.families for one in templates])
    means = np.concatenate([one.scores.means for one in templates if one.scores])
    lengths = iter(Quantiles(lender.family_table[QUANTILES].to_numpy()).at(families, ndtr(means)).tolist())
    outlines = [
        Template(
            one.parents,
            [ANY_FAMILY] * len(one.parents),
            scores=Scores.plain(len(one.parents), together),
            lengths=[next(lengths) for _ in one.parents],
        )
        for one in templates
    ]
    return Listed(outlines, weights)


def with_matched_functions(
    applications: Applications, catalogue: Catalogue, widths: Floats, calls: Floats, first_entries: Ints | None
) -> Catalogue:
    """`calls` are by application. With `first_entries`, those families take the place of their first functions."""
    templates, base = applications.templates, len(catalogue.names)
    sizes = [len(one.parents) for one in templates]
    entry, share = np.concatenate([one.families for one in templates]), np.repeat(calls, sizes)
    if first_entries is not None:
        entry[np.cumsum(sizes) - sizes] = first_entries
    is_own, count = entry >= base, len(applications.names)
    length = np.zeros(count)
    length[entry[is_own] - base] = np.concatenate([one.lengths or [0] * len(one.parents) for one in templates])[is_own]
    own_calls = np.asarray(np.bincount(entry[is_own] - base, share[is_own], count), float)
    wanted = Wanted(own_calls, length, entry[~is_own], share[~is_own])
    if all(one.scores for one in templates):
        widths = np.ones(len(widths))
    return catalogue.with_copies(matched_entries(wanted, catalogue, widths, applications.rng), applications.names)
