"""What each task asks of a platform besides memory: its `cpu`, and the size of its `output`."""

import re

import numpy as np
import pandas as pd
import pyarrow as pa

from coldchain import limits
from coldchain.arrays import Floats, Ints
from coldchain.errors import ColdchainError
from coldchain.instance.columns import WAITING
from coldchain.units import ABSTRACT, BYTES
from generators.draft import Draft
from generators.recipe import Recipe

_CORES = r"(\d{1,6}(?:\.\d*)?|\.\d+)"


def draw_extra_columns(recipe: Recipe, draft: Draft, memory_unit: str) -> tuple[dict[str, pa.Array], dict[str, str]]:
    """The columns, and the origin of each. By default they are the trace's, if it has them."""
    table, profile = draft.catalogue.table, draft.catalogue.profile
    columns, origins = {}, {}
    for column, option, given in (("cpu", "cpu", recipe.cpu), ("output", "output-size", recipe.output_size)):
        model = str(given or ("trace" if column in table else "none")).strip().lower()
        if model == "none":
            continue
        if model != "trace":
            rng = recipe.stream(column)
            by_kind = _cores(model, rng, len(table)) if column == "cpu" else _sizes(model, memory_unit, rng, len(table))
            columns[column], origins[column] = pa.array(by_kind[draft.catalogue.kinds][draft.entry]), "synthesized"
        elif profile is None or column not in table:
            raise ColdchainError(f"{option}: `trace` needs a profile that has {column}. Give a value or a range.")
        else:
            columns[column] = _from_trace(table, column, draft)
            origins[column] = profile.facts.origins[column] if column in draft.extras else "inferred"
    waits = draft.catalogue.waits(draft.entry)
    # Each piece of a stream must have the same columns.
    if waits.any() or (recipe.draws_jobs and WAITING in draft.catalogue.names):
        columns["cpu"] = pa.array(np.where(waits, 0.0, columns.get("cpu", 1.0)))
        origins = origins if recipe.draws_jobs else {"cpu": "synthesized"} | origins
    return columns, origins


def _from_trace(table: pd.DataFrame, column: str, draft: Draft) -> pa.Array:
    """A replayed run keeps its own. Any other task takes its family's mean."""
    means = pa.array(table[column].to_numpy()[draft.catalogue.kinds][draft.entry])
    return draft.extras[column].fill_null(means) if column in draft.extras else means


def _cores(model: str, rng: np.random.Generator, count: int) -> Floats:
    found = re.fullmatch(rf"{_CORES}(?: ?[-–] ?{_CORES})?", model)
    if not found or not float(found[1]) <= float(found[2] or found[1]) <= limits.CORES:
        raise ColdchainError(f"cpu: cannot read {model!r}. Give cores like 0.5, a range like 0.25-2, or trace.")
    return rng.uniform(float(found[1]), float(found[2] or found[1]), count).round(6)


def _sizes(model: str, memory_unit: str, rng: np.random.Generator, count: int) -> Ints:
    low, high = BYTES.parse_range(model, ABSTRACT if memory_unit == ABSTRACT else BYTES.real_unit, "output-size")
    return rng.integers(low, high + 1, count)
