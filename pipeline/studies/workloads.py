"""A study's `workloads` → one for each instance or recipe that they stand for."""

import hashlib
import warnings
from collections.abc import Container, Mapping
from itertools import product
from math import prod
from pathlib import Path

import pandas as pd

from coldchain import limits
from coldchain.errors import ColdchainError, unknown
from coldchain.files.atomic import real_path
from coldchain.instance.file_stream import stream_file
from coldchain.instance.model import Instance, InstanceLike, as_instance
from coldchain.instance.stream import STREAMED_FROM, Stream, with_all_families
from coldchain.profile.model import Profile, as_profile
from generators.building import build
from generators.recipe import Recipe
from generators.timing.rate_curve import RateCurve, curve_text
from generators.workflows.documents import definition_text
from pipeline.studies.lists import MOST_VARIANTS, distinct
from pipeline.studies.plan import PlannedWorkload

_INPUTS = ("file", "profile", "shapes_from")


def read_workloads(
    entry: object, number: int, folder: Path, has_loads: bool, can_stream: bool, top_keys: Container[str]
) -> list[PlannedWorkload]:
    """One for each combination of the options given as lists. A small sample proves each recipe."""
    table = {"file": entry} if isinstance(entry, InstanceLike | Stream) else entry
    if not isinstance(table, Mapping):
        raise ColdchainError(f"A workload is an instance, or a table of generator options, not {entry!r:.60}.")
    options = {str(key).lower().replace("-", "_"): value for key, value in table.items()}
    if "instance" in options and "file" not in options:
        options["file"] = options.pop("instance")
    for key in options:
        if key in top_keys and key != "name":
            raise ColdchainError(f"{key} belongs at the top of the file, above the first table.")
        allowed = {"name", *_INPUTS, *Recipe.model_fields} - {"seed"}
        if key not in allowed:
            raise unknown("key", key, sorted(allowed))
    for key, value in options.items():
        if isinstance(value, list) and key in (*_INPUTS, "workflow"):
            raise ColdchainError(f"{key} takes one path. Give each its own [[workloads]].")
        if isinstance(value, list) and key != "graphs" and any(isinstance(item, list | dict) for item in value):
            raise ColdchainError(f'{key} has a list within a list. Write a range as text, like "2-10".')
    name = str(options.pop("name", f"workload-{number}"))
    if "file" in options:
        extra = [key for key in options if key != "file"]
        if extra:
            raise ColdchainError(f"An instance is used as it is, so it takes no {extra[0]}.")
        return [_given(name, options["file"], folder, has_loads, can_stream)]

    paths = {role: _located(options.pop(role), folder) for role in _INPUTS if role in options}
    if "workflow" in options:
        options["workflow"] = definition_text(options["workflow"], folder)
    if "rate_curve" in options:
        curves = options["rate_curve"]
        is_swept = isinstance(curves, list)
        options["rate_curve"] = [curve_text(one, folder) for one in curves] if is_swept else curve_text(curves, folder)
    profiles = {role: as_profile(path) for role, path in paths.items()}
    inputs: dict[str, tuple[str | Instance | Stream, str]] = {
        role: (paths[role], profile.fingerprint) for role, profile in profiles.items()
    }
    lists = {
        key: distinct(value) for key, value in options.items() if isinstance(value, list | tuple) and key != "graphs"
    }
    misplaced = {"load", "machines", "capacity"} & (options.keys() if has_loads else lists.keys())
    if misplaced:
        raise ColdchainError(f"Set {misplaced.pop()} for the whole study, with `loads` and [[clusters]].")
    limits.require_count("Combinations of its lists", prod(map(len, lists.values())), MOST_VARIANTS)
    found = []
    for values in product(*lists.values()):
        swept = dict(zip(lists, values, strict=True))
        # Each case puts in its own load and cluster. These stand-ins let the rest be checked.
        paced = {"load": 1.0, "machines": 1, "capacity": "1TiB" if "profile" in paths else "1000"} if has_loads else {}
        recipe = Recipe.checked(options | swept | paced)
        tasks, sample = _sample(recipe, profiles.get("profile"), profiles.get("shapes_from"))
        extras = tuple(sample.columns.extras)
        found.append(PlannedWorkload(name, recipe, tasks, sample.header, _in_words(profiles), swept, inputs, extras))
    return found


def _given(name: str, given: object, folder: Path, has_loads: bool, can_stream: bool) -> PlannedWorkload:
    source = (
        given
        if isinstance(given, Stream)
        else as_instance(given)
        if isinstance(given, Instance | pd.DataFrame)
        else _located(given, folder)
    )
    stream = stream_file(Path(source), STREAMED_FROM) if can_stream and isinstance(source, str) else source
    inputs: dict[str, tuple[str | Instance | Stream, str]]
    if isinstance(source, Stream) and not can_stream:
        raise ColdchainError("Loads, schedules and your own metrics need a whole instance. Use generate, not stream.")
    if isinstance(stream, Stream):
        digest = file_digest(source) if isinstance(source, str) else str(stream.hash or stream.metadata)
        workload: Instance | Stream = stream
        inputs = {"stream": (source, digest)}
    else:
        workload = as_instance(source)  # type: ignore[arg-type]
        inputs = {"file": (source, workload.fingerprint)}
    if has_loads and not workload.census.span:
        raise ColdchainError("Its jobs all arrive at once, so they cannot be paced to a load.")
    extras = tuple(with_all_families(workload).columns.extras)
    return PlannedWorkload(name, None, len(workload), workload.header, "", inputs=inputs, extras=extras)


def file_digest(path: str) -> str:
    with Path(path).open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def _in_words(profiles: dict[str, Profile]) -> str:
    if "profile" not in profiles:
        return "the model of Żuk and Rzadca, in abstract units"
    return " and the job graphs of ".join(map(_profile_in_words, profiles.values()))


def _profile_in_words(profile: Profile) -> str:
    facts = profile.facts
    words = f"a {'summary profile' if facts.kind == 'summary' else 'profile'} of {facts.adapter} data"
    if "parts" in facts.window:
        words += ", from parts {}–{}".format(*facts.window["parts"])
    if facts.findings.get("runs_cut_off"):
        words += f", without the {facts.findings['runs_cut_off']:,} runs that outlasted its window"
    return words


def _sample(recipe: Recipe, profile: Profile | None, shapes_from: Profile | None) -> tuple[int, Instance]:
    """About how many tasks the recipe makes, and a few of them."""
    with warnings.catch_warnings(action="ignore"):
        fewer = {"tasks": 1, "span": None if recipe.rate else recipe.span}
        if recipe.rate_curve:
            fewer |= {"rate_curve": None, "rate": "1/s" if profile else "1"}
        sample = build(recipe.model_copy(update=fewer), profile, shapes_from)
    if recipe.rate_curve:
        return RateCurve.parse(recipe.rate_curve, sample.time_unit).jobs, sample
    usual = 1_000 if profile is None else profile.facts.totals["runs"] if recipe.keeps_own_calls else 10_000
    return recipe.tasks or (100_000 if recipe.workflow else usual), sample


def _located(path: object, folder: Path) -> str:
    text = str(path.path if isinstance(path, Profile) else path)
    return text if text.startswith("bundled:") else str(real_path(folder / text))
