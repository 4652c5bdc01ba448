"""A setup time for each family."""

import re
from dataclasses import dataclass

import numpy as np

from coldchain import limits
from coldchain.arrays import Floats, Ints
from coldchain.errors import ColdchainError, choose
from coldchain.units import ABSTRACT, TIME
from generators.catalogue import Catalogue
from generators.recipe import Recipe
from generators.timing.cold_starts import PROVIDERS, draw_cold_starts


@dataclass(frozen=True)
class SetupTimes:
    by_kind: Ints
    origin: str = "synthesized"
    credit: tuple[str, ...] = ()


def draw_setups(recipe: Recipe, catalogue: Catalogue, time_unit: str, mean_durations: Floats) -> SetupTimes:
    """One for every row of the catalogue's table, used or not, so that a family keeps its own."""
    table, rng = catalogue.table, recipe.stream("setup")
    modelled = "aws-lambda" if recipe.workflow else "huawei"
    default = "10-20" if time_unit == ABSTRACT else "trace" if "setup" in table else modelled
    model = str(recipe.setup or default).strip().lower()
    multiple = re.fullmatch(r"([0-9]{0,9}\.?[0-9]{1,9}) ?[x×]", model)
    if multiple:
        times = np.rint(mean_durations * float(multiple[1]))
        limits.require_within("setup", times.max(), limits.TIME)
        return SetupTimes(times.astype(np.int64))
    if not model[:1].isalpha():
        low, high = TIME.parse_range(model, time_unit, "setup")
        return SetupTimes(rng.integers(low, high + 1, len(table)))
    name, _, runtime = model.partition(":")
    provider = choose("setup model", name, {**PROVIDERS, "trace": None})
    if provider is None:
        if "setup" not in table:
            raise ColdchainError("setup: `trace` needs a profile with measured cold starts. Try huawei or aws-lambda.")
        return SetupTimes(table["setup"].to_numpy(), "measured")
    if time_unit == ABSTRACT:
        raise ColdchainError(
            f"setup: {name} is in real time, so it needs a profile. Without one, give a range like 10-20."
        )
    runtimes = [choose(f"{name} runtime", runtime, provider.runtimes)] if runtime else list(provider.runtimes.values())
    return SetupTimes(np.rint(draw_cold_starts(runtimes, rng, len(table))).astype(np.int64), credit=(provider.credit,))
