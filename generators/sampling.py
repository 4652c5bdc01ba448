"""Whole families, left out or copied, for workloads that keep each one's own calls."""

import numpy as np
import pandas as pd

from coldchain.arrays import Ints
from coldchain.instance.columns import WAITING
from coldchain.profile.counted_calls import copy_numbers
from generators.recipe import Recipe

_GOLDEN = (5**0.5 - 1) / 2
COPY_MARK = "~"


def nested_sample(table: pd.DataFrame, count: int, recipe: Recipe) -> Ints:
    """Rows of a profile's families. Past the last, they come round again.

    The table ranks them by calls, and steps of the golden ratio put the ranks in an order of which every beginning
    is evenly spread. So each sample has its share of busy and of rare functions, and holds all smaller samples.
    """
    rows = np.flatnonzero(table["family"] != WAITING)
    start = np.random.default_rng(recipe.population_seed or 0).random()
    return np.resize(rows[np.argsort((start + _GOLDEN * np.arange(len(rows))) % 1)], count)


def sample_names(table: pd.DataFrame, kinds: Ints) -> list[str]:
    """The second `f` is `f~2`."""
    taken, mark = set(table["family"]), COPY_MARK
    while any(name.rpartition(mark)[0] in taken for name in taken if mark in name):
        mark += COPY_MARK
    names, copies = table["family"].iloc[kinds].tolist(), copy_numbers(kinds).tolist()
    return [f"{name}{mark}{copy + 1}" if copy else name for name, copy in zip(names, copies, strict=True)]
