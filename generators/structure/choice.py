"""Chooses the source of jobs that a recipe asks for."""

import math
import re
from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from coldchain import limits
from coldchain.arrays import Floats, Ints
from coldchain.errors import ColdchainError, choose, warn
from coldchain.profile.model import Profile
from generators.catalogue import Catalogue
from generators.recipe import GivenGraph, Recipe
from generators.structure.job_sources import JobSource, Listed, Mixed, Shaped
from generators.structure.shapes import SHAPES
from generators.structure.templates import ANY_FAMILY, Template, describe_graph

SHAPE_OPTIONS = ("shape", "length", "depth", "width", "density", "graphs")
_NAMES = {name: name for name in (*SHAPES, "trace", "graphs")}


def shape_mix(recipe: Recipe) -> dict[str, float]:
    """From `chain:3,fork-join:1`. A weight left out is 1."""
    mix: dict[str, float] = {}
    for item in (recipe.shape or ("graphs" if recipe.graphs else "chain")).split(","):
        name, *given = re.split("[:=]", item, maxsplit=1)
        weight = given[0].strip() if given else "1"
        if not re.fullmatch(r"[0-9]{0,9}\.?[0-9]{1,9}", weight) or float(weight) == 0:
            raise ColdchainError(f"shape: {weight!r} is not a weight above zero. Write a mix like chain:3,fork-join:1.")
        name = choose("shape", name, _NAMES)
        mix[name] = mix.get(name, 0) + float(weight)
    if ("graphs" in mix) != bool(recipe.graphs):
        raise ColdchainError("Your own graphs and the shape `graphs` go together: give both, or only the graphs.")
    if recipe.density is not None and "layered" not in mix:
        raise ColdchainError("density is for the shape `layered` only.")
    if not set(mix) & set(SHAPES) and (recipe.length or recipe.depth or recipe.width):
        raise ColdchainError(f"The shape {' and '.join(mix)} comes with its own length, depth and width.")
    return mix


def is_shaped(recipe: Recipe) -> bool:
    return any(getattr(recipe, option) is not None for option in SHAPE_OPTIONS)


def job_source(
    recipe: Recipe, catalogue: Catalogue, shapes_from: Profile | None, traced: JobSource | None = None
) -> JobSource:
    """`traced` stands for the shape `trace`, in place of the profile's workflows."""
    mix = shape_mix(recipe)
    sources: list[JobSource] = []
    for name in mix:
        if name == "trace":
            sources.append(traced or _from_trace(recipe, catalogue, shapes_from))
        elif name == "graphs":
            sources.append(_listed(recipe.graphs or [], catalogue.names))
        else:
            sources.append(Shaped(name, recipe, "10-20" if catalogue.profile is None else "2-10"))
    return Mixed(sources, list(mix.values()))


def _listed(graphs: list[GivenGraph], names: list[str], keeps_strangers: bool = False) -> Listed:
    """With `keeps_strangers`, a family that is not among the names counts as any."""
    numbers = {name: number for number, name in enumerate(names)}
    for graph in graphs:
        in_order = all(0 <= parent < task for task, parents in enumerate(graph.parents) for parent in parents)
        if not (in_order and 0 < len(graph.parents) == len(graph.families)):
            raise ColdchainError("A stored graph is broken: each task needs a family entry, and its parents before it.")
        strangers = set(graph.families) - {None} - numbers.keys()
        if strangers and not keeps_strangers:
            raise ColdchainError(f"A graph names the family {strangers.pop()!r}, which is not among those generated.")
    templates = [Template(g.parents, [numbers.get(name or "", ANY_FAMILY) for name in g.families]) for g in graphs]
    return Listed(templates, [graph.weight for graph in graphs])


def _from_trace(recipe: Recipe, catalogue: Catalogue, shapes_from: Profile | None) -> Listed:
    if shapes_from:
        return mined_workflows(shapes_from, [], keeps_strangers=True)
    profile = catalogue.profile
    if profile is None:
        raise ColdchainError("The shape `trace` needs a profile.")
    if recipe.families:
        raise ColdchainError("The shape `trace` comes with its own families, so it takes no count of them.")
    share = profile.facts.findings.get("share_of_runs_in_workflows", 1)
    if share < 0.5:
        warn(
            f"The workflows' families make only {share:.1%} of the trace's runs, so they are not typical of it.",
            topic="untypical workflows",
        )
    if recipe.shared is not None or (recipe.popularity and len(shape_mix(recipe)) == 1):
        raise ColdchainError("The shape `trace` comes with its own families, so it takes no popularity or shared.")
    return mined_workflows(profile, catalogue.names, keeps_strangers=False)


def mined_workflows(profile: Profile, names: list[str], keeps_strangers: bool) -> Listed:
    """The profile's workflows. Steps whose family is not among the names are kept as any, or else bridged over."""
    workflows = profile.workflows()
    if not keeps_strangers:
        known, before = set(names), sum(map(len, workflows))
        for workflow in workflows:
            for task in [task for task in workflow if workflow.nodes[task]["family"] not in known]:
                workflow.add_edges_from([(u, v) for u in workflow.pred[task] for v in workflow.succ[task]])
                workflow.remove_node(task)
        skipped = before - sum(map(len, workflows))
        if skipped:
            warn(f"{skipped} of {before} workflow steps have no run in the profile's window, and are bridged over.")
    graphs = [describe_graph(workflow, i) for i, workflow in enumerate(workflows) if len(workflow)]
    if not graphs:
        raise ColdchainError(
            f"{profile.path} has no workflows to reuse. Choose another shape, or mine more link-parts."
        )
    return _listed(graphs, names, keeps_strangers)


@dataclass(frozen=True)
class Applications:
    """Recurring workflows: each application is one fixed job, and their popularity follows Zipf's law.

    A step calls either one of a few functions that applications share, or a function of its own. Those are `names`,
    which the templates number after the catalogue's own, and each has yet to be made a copy of some family.
    """

    templates: list[Template]
    popularity: Floats
    names: list[str]
    rng: np.random.Generator  # for choosing those families

    @classmethod
    def of(cls, source: JobSource, recipe: Recipe, catalogue: Catalogue) -> Self:
        count, rng = recipe.applications or 1, recipe.stream("applications")
        picks = rng.choice(len(source.sizes), count, p=source.weights)
        steps = int(source.sizes[picks].sum())
        limits.require_within("Functions in all applications", steps, limits.FAMILIES)
        templates = [source.template(pick) for pick in picks.tolist()]
        named = np.concatenate([template.families for template in templates])
        app = np.repeat(np.arange(count), source.sizes[picks])
        is_shared = rng.random(steps) < (0.2 if recipe.shared is None else recipe.shared)
        common = math.isqrt(int(is_shared.sum())) + 1
        function = np.where(is_shared, rng.integers(common, size=steps), common + np.arange(steps))
        names = [f"shared-{i}" for i in range(common)] + [f"app-{a}-f{i}" for i, a in enumerate(app.tolist())]
        family = np.where(named == ANY_FAMILY, len(catalogue.names) + function, named)
        own = np.split(family, np.cumsum(source.sizes[picks])[:-1])
        templates = [replace(template, families=own[i].tolist(), app=i) for i, template in enumerate(templates)]
        popularity = 1 / np.arange(1.0, count + 1) ** (1.0 if recipe.skew is None else recipe.skew)
        return cls(templates, popularity, names, rng)

    @property
    def source(self) -> JobSource:
        return Listed(self.templates, self.popularity)

    def first_entries(self, catalogue: Catalogue) -> Ints:
        """For per-family arrivals: the family that each names first, or else one of the catalogue's, in turn."""
        named = self.source.first_families()
        return np.where(named < len(catalogue.names), named, np.arange(len(named)))

    def with_any_functions(self, catalogue: Catalogue) -> Catalogue:
        """Each is a copy of a family that is drawn by popularity."""
        return catalogue.with_copies(catalogue.draw(self.rng, len(self.names)), self.names)
