"""Profile or parameters → instance."""

from collections.abc import Iterable, Mapping
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import networkx as nx
from pydantic import Field

from coldchain.errors import ColdchainError, warn
from coldchain.instance.model import Instance, InstanceLike, as_instance
from coldchain.instance.stream import STREAMED_FROM, Stream, Workload
from coldchain.keywords import with_keywords
from coldchain.profile.model import Profile, ProfileLike, as_profile
from generators.building import build, build_stream, library_versions
from generators.recipe import CURVE_HELP, WORKFLOW_HELP, Recipe
from generators.structure.templates import describe_graph
from generators.timing.rate_curve import curve_text
from generators.workflows.documents import definition_text

if TYPE_CHECKING:
    Graph = nx.DiGraph[Any]
else:
    Graph = nx.DiGraph  # only its stubs are generic


class Generation(Recipe):
    """What `generate` takes: a recipe's options, and the things that a recipe stores in another form or not at all."""

    profile: ProfileLike | None = Field(default=None, kw_only=False)
    shapes_from: ProfileLike | None = None
    graphs: Iterable[Graph] | Graph | None = None  # type: ignore[assignment]
    workflow: Annotated[str | Path | Mapping[str, Any] | None, WORKFLOW_HELP] = None  # type: ignore[assignment]
    rate_curve: Annotated[str | Path | Mapping[Any, Any] | None, CURVE_HELP] = None  # type: ignore[assignment]

    def inputs(self) -> tuple[Recipe, Profile | None, Profile | None]:
        options = self.given(but=("profile", "shapes_from"))
        if self.graphs is not None:
            listed: Iterable[Any] = [self.graphs] if isinstance(self.graphs, nx.Graph) else self.graphs
            options["graphs"] = [describe_graph(graph, number) for number, graph in enumerate(listed)]
        if self.workflow is not None:
            options["workflow"] = definition_text(self.workflow)
        if self.rate_curve is not None:
            options["rate_curve"] = curve_text(self.rate_curve)
        return Recipe.checked(options, "option"), _opened(self.profile), _opened(self.shapes_from)


@with_keywords(Generation)
def generate(generation: Generation) -> Instance:
    """Make an instance from a profile or, with none, as the paper did.

    `graphs` are your own job shapes: a node may name its `family`, and `graph["jobs"]` is a graph's weight.
    `workflow` is a file or a dict. `branch`, `map_width`, `call` and `wait` are dicts by state.
    `rate_curve` is points as text, a dict of rates by time, or a CSV file.
    `shapes_from` is a second profile whose workflows give the shapes.
    """
    return build(*generation.inputs())


@with_keywords(Generation)
def stream(generation: Generation) -> Stream:
    """The workload that `generate` would make, as a stream to simulate or to save.

    Per-family arrivals and a replay of counts are made in chunks, and may pass 100 million tasks. Any other workload,
    and one that is rescaled or paced, is first made whole.
    """
    made = build_stream(*generation.inputs(), 0)
    return made if isinstance(made, Stream) else Stream.of(made)


@with_keywords(Generation)
def instance_or_stream(generation: Generation) -> Workload:
    """A stream where that saves much memory, and else an instance."""
    return build_stream(*generation.inputs(), STREAMED_FROM)


def remake(
    instance: InstanceLike, profile: ProfileLike | None = None, *, shapes_from: ProfileLike | None = None
) -> Instance:
    """Generate an instance again from its recipe. Give the profiles that it came from."""
    original = as_instance(instance)
    recipe = original.header.recipe
    if not recipe or not isinstance(recipe.get("options"), dict):
        raise ColdchainError("This instance was not generated, so it has no recipe.")
    sources = {"profile": _opened(profile), "shapes_from": _opened(shapes_from)}
    options = Recipe.stored(recipe["options"])
    for role, source in sources.items():
        wanted = recipe.get(f"{role}_hash")
        if wanted != (source and source.facts.hash):
            remade = _remade_across_hashes(original, options, sources) if wanted and source else None
            if remade:
                return remade
            given_as = "PROFILE" if role == "profile" else "--shapes-from PROFILE"
            advice = f"{given_as}: the one whose hash begins {wanted!s:.12}" if wanted else f"no {given_as}"
            raise ColdchainError(f"The recipe needs {advice}.")
    remade = build(options, *sources.values())
    if remade.hash != original.hash:
        warn(
            "The remade instance differs. The original was edited, or made with other versions: "
            f"{recipe.get('versions')}."
        )
    return remade


def _remade_across_hashes(original: Instance, recipe: Recipe, sources: dict[str, Profile | None]) -> Instance | None:
    """A profile's hash covers what was found at ingest, which later releases add to.

    So a trace that was ingested again is known by giving the same instance.
    """
    if (original.header.recipe or {}).get("versions", {}).get("coldchain") != library_versions()["coldchain"]:
        with suppress(ColdchainError):
            remade = build(recipe, *sources.values())
            if remade.hash == original.hash and remade.columns.family_list == original.columns.family_list:
                return remade
    return None


def _opened(profile: ProfileLike | None) -> Profile | None:
    return None if profile is None else as_profile(profile)
