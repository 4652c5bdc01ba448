"""Which tasks lie behind a choice, as far as a workload shows."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Self

import numpy as np
import pandas as pd

from coldchain.arrays import Flags, Ints
from coldchain.instance.census import Census
from coldchain.instance.columns import Columns
from coldchain.instance.windows import Window


@dataclass(frozen=True, eq=False)
class Branches:
    """A step from one family to another is certain if every task of the first has a child of the second."""

    certain: Ints

    @classmethod
    def of(cls, census: Census, windows: Iterable[Window]) -> Self:
        families = len(census.memory)
        counts = pd.Series(np.zeros(0, np.int64))
        for window in windows:
            parents, steps = window.columns.parents, _steps(window.columns)
            taken = pd.DataFrame({"parent": parents, "step": steps}).drop_duplicates()["step"].value_counts()
            counts = counts.add(taken, fill_value=0)
        steps = counts.index.to_numpy(np.int64)
        return cls(steps[counts.to_numpy() == census.family_sizes[steps // families]])

    def chosen(self, columns: Columns) -> Flags:
        """By task: whether a step to it is not certain."""
        children = _children(columns)[~np.isin(_steps(columns), self.certain)]
        return np.bincount(children, minlength=len(columns.job)) > 0


def _children(columns: Columns) -> Ints:
    return np.repeat(np.arange(len(columns.job)), np.diff(columns.parent_start))


def _steps(columns: Columns) -> Ints:
    """By edge, its two families as one number."""
    return columns.family[columns.parents].astype(np.int64) * len(columns.memory) + columns.family[_children(columns)]
