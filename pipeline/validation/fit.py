"""One fitted key of a platform, and the platform that several make of a base."""

from dataclasses import dataclass
from typing import Any

import pandas as pd

from coldchain.platform.model import Platform

Range = tuple[float, float]


@dataclass(frozen=True)
class Fit:
    key_path: tuple[str, ...]  # such as ("calls", "overhead"), or ("machines", "1", "setup_lanes") for machine 1
    value: str | float | None  # None if the data cannot tell
    basis: str
    candidates: tuple[Range, ...] = ()  # keep-alives for a replay to choose among


def overridden(fits: list[Fit], better: list[Fit]) -> list[Fit]:
    return list({fit.key_path: fit for fit in (*fits, *better)}.values())


def machines_of(platform: Platform) -> list[dict[str, Any]]:
    """The keys of each single machine."""
    groups = platform.keys.get("machines", [])
    return [
        {key: value for key, value in group.items() if key != "count"}
        for group in groups
        for _ in range(int(group.get("count", 1)))
    ]


def machine_numbers(names: list[str], base: Platform) -> dict[str, int] | None:
    """Which of the base's machines each of the log's is: by its number if it has one that fits, or else in order."""
    count = len(machines_of(base))
    if len(names) > count:
        return None
    digits = pd.Series(names).str.extract(r"(\d{1,9})\D*$", expand=False).astype(float)
    for first in (0, 1):
        if digits.is_unique and digits.between(first, count - 1 + first).all():
            return dict(zip(names, (digits - first).astype(int).tolist(), strict=True))
    ordered = pd.DataFrame({"digits": digits, "name": names}).sort_values(["digits", "name"])["name"]
    return {name: number for number, name in enumerate(ordered)}


def fitted_platform(base: Platform, fits: list[Fit]) -> Platform:
    keys: dict[str, Any] = {"policy": "fifo", **base.to_dict()}
    observed = {fit.key_path[1] for fit in fits if fit.key_path[0] == "families"}
    told = [fit for fit in fits if fit.value is not None]
    if any(fit.key_path[0] == "machines" for fit in told):
        keys["machines"] = machines_of(base)
    for fit in told:
        *path, key = fit.key_path
        table = keys
        for step in path:
            table = table[int(step) - 1] if isinstance(table, list) else table.setdefault(step, {})
        table[key] = fit.value
        # A family's own value in the base would hide the one just fitted to it.
        for family in observed if path in (["environments"], ["calls"]) else ():
            keys.get("families", {}).get(family, {}).pop(key, None)
    return Platform(base.name, keys, base.folder)
