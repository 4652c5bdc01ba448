"""A study's `platforms` and `clusters` → the sites that it runs on."""

import copy
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field, replace
from itertools import product
from math import prod
from pathlib import Path
from typing import Annotated, Any

from pydantic import Field

from coldchain import limits
from coldchain.errors import ColdchainError, blaming
from coldchain.platform.keys import LISTS, Units, key_name
from coldchain.platform.model import Platform, load_platform
from coldchain.platform.resolved import machine_arrays
from coldchain.simulator.policy import Policy
from coldchain.strict import Strict
from coldchain.units import ABSTRACT, MEMORY
from pipeline.studies.lists import MOST_CASES, MOST_VARIANTS, OneOrMore, distinct

KeyPath = tuple[str | int, ...]


class ClusterTable(Strict):
    machines: OneOrMore[Annotated[int, Field(ge=1, le=limits.MACHINES)]] | None = None
    capacity: OneOrMore[str] | None = None


@dataclass(frozen=True, eq=False)
class Site:
    """A platform, with the machines of one cluster. `swept` holds its value of each key that the study varies."""

    platform: Platform
    machines: int | None
    capacity: int | None  # None also where machines differ
    total_memory: int
    swept: dict[str, Any] = field(default_factory=dict)
    policy: Policy | None = None  # run in place of the study's one policy, and under its name


def typed_amount(amount: int, unit: str) -> int | str:
    return amount if unit == ABSTRACT else f"{amount}{unit}"


def read_sites(
    platforms: list[Any] | None, clusters: list[dict[str, Any]] | None, folder: Path, units: Units
) -> list[Site]:
    if platforms is None and clusters is None:
        raise ColdchainError("The key 'clusters' is missing. Give [[clusters]], or `platforms`, or both.")
    variants = [(Platform(), dict[str, Any]())] if platforms is None else _variants(platforms, folder)
    grids = [_grid(ClusterTable.checked(table, "cluster key"), units, platforms is None) for table in clusters or [{}]]
    limits.require_within(
        "Clusters in one study", len(variants) * sum(prod(map(len, grid)) for grid in grids), MOST_CASES
    )
    swept_keys = {key.rpartition(".")[2] for _, swept in variants for key in swept if key.startswith("machines.")}
    for position, (key, own) in enumerate((("machines", "count"), ("capacity", "memory"))):
        if own in swept_keys and any(grid[position] != [None] for grid in grids):
            raise ColdchainError(
                f"A cluster's {key} replaces the platforms' machines.{own}, so that cannot be swept. Keep one."
            )
    sizes = distinct([size for grid in grids for size in product(*grid)])
    sites = [
        _site(platform, swept, machines, capacity, units)
        for platform, swept in variants
        for machines, capacity in sizes
    ]
    if len({(site.platform.name, repr(site.swept), site.machines, site.capacity) for site in sites}) < len(sites):
        raise ColdchainError("Two platforms cannot be told apart in the results. Give each a `name` of its own.")
    return sites


def _grid(table: ClusterTable, units: Units, is_alone: bool) -> tuple[list[Any], list[Any]]:
    missing = [key for key in ("machines", "capacity") if getattr(table, key) is None]
    if is_alone and missing:
        raise ColdchainError(f"The cluster key {missing[0]!r} is missing.")
    capacities = [MEMORY.parse(size, units.memory, "capacity") for size in table.capacity or ()]
    return distinct(table.machines or []) or [None], distinct(capacities) or [None]


def _site(platform: Platform, swept: dict[str, Any], machines: int | None, capacity: int | None, units: Units) -> Site:
    if machines is not None and capacity is not None:
        return Site(
            platform.replacing(machines, typed_amount(capacity, units.memory)),
            machines,
            capacity,
            machines * capacity,
            swept,
        )
    platform = platform.replacing(machines, None if capacity is None else typed_amount(capacity, units.memory))
    memory = machine_arrays(platform, units)["machine_memory"]
    is_uniform = len(memory) and memory.min() == memory.max()
    return Site(platform, len(memory) or None, int(memory[0]) if is_uniform else None, int(memory.sum()), swept)


def _variants(entries: list[Any], folder: Path) -> list[tuple[Platform, dict[str, Any]]]:
    """Each entry is a preset, a file, or a table of platform keys in which every list is swept."""
    variants: list[tuple[Platform, dict[str, Any]]] = []
    for number, entry in enumerate(entries, start=1):
        with blaming(f"Platform {number}"):
            if not isinstance(entry, Mapping):
                variants.append((entry if isinstance(entry, Platform) else load_platform(entry, folder), {}))
                continue
            keys = {key_name(key): value for key, value in entry.items()}
            misplaced = keys.keys() & {"seeds", "policies", "loads", "warmup", "baseline", "knowledge"}
            if misplaced:
                raise ColdchainError(f"{misplaced.pop()} belongs at the top of the file, above the first table.")
            name, lists = keys.pop("name", None), dict(_lists(keys, ()))
            if ("policy",) in lists:
                raise ColdchainError("policy names one policy. To compare several, give the study `policies`.")
            limits.require_count("Combinations of its lists", prod(map(len, lists.values())), MOST_VARIANTS)
            for values in product(*lists.values()):
                chosen = dict(zip(lists, values, strict=True))
                platform = load_platform(_with_values(keys, chosen), folder)
                swept = {
                    _column_name(key_path, keys): value
                    for key_path, value in chosen.items()
                    if key_path != ("extends",)
                }
                variants.append((replace(platform, name=str(name or platform.name)), swept))
    return variants


def _lists(value: Any, key_path: KeyPath) -> Iterator[tuple[KeyPath, list[Any]]]:
    if isinstance(value, Mapping):
        for key, inner in value.items():
            yield from _lists(inner, (*key_path, key))
    elif isinstance(value, list | tuple | range):
        if key_path[:1] == ("events",) and key_path[-1] == "machines":  # one value, and no sweep
            return
        if len(key_path) == 1 and key_path[0] in LISTS:
            for position, group in enumerate(value):
                yield from _lists(group, (*key_path, position))
        elif any(isinstance(item, list | tuple | Mapping) for item in value):
            raise ColdchainError(
                f'{".".join(map(str, key_path))} has a list within a list. Write a range like "5min-6min".'
            )
        else:
            yield key_path, distinct(list(value))


def _with_values(keys: dict[str, Any], chosen: dict[KeyPath, Any]) -> dict[str, Any]:
    keys = copy.deepcopy(keys)
    for (*path, last), value in chosen.items():
        table: Any = keys
        for step in path:
            table = table[step]
        table[last] = value
    return keys


def _column_name(key_path: KeyPath, keys: dict[str, Any]) -> str:
    """Such as `environments.keep_alive`. Groups of machines and events count from 1, if there are several."""
    steps = [step + 1 if isinstance(step, int) else step for step in key_path[:-1]]
    if steps[1:] == [1] and steps[0] in LISTS and len(keys[str(steps[0])]) == 1:
        steps.pop()
    return ".".join([*map(str, steps), key_name(key_path[-1])])
