"""What `--knowledge` tells a policy of each task's duration, and of the branch that a job will take."""

import re
from collections.abc import Callable, Iterable
from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from coldchain import limits
from coldchain.arrays import Floats, Ints
from coldchain.errors import ColdchainError, choose
from coldchain.instance.census import Census
from coldchain.instance.extra_columns import times_in
from coldchain.instance.windows import Window
from coldchain.simulator.schedulers.branches import Branches

_KINDS = {kind: kind for kind in ("exact", "family-mean", "noisy", "column", "hidden-branches")}
_HIDDEN_BRANCHES = "hidden-branches"
_HIDDEN = re.compile(r"^hidden[-_]branches\s*(\+|$)|\s*\+\s*hidden[-_]branches$", re.IGNORECASE)
_MOST_SIGMA = 10
_BLOCK = 1 << 16


def knowledge_named(text: str) -> str:
    """`exact`, `family-mean`, `noisy:SIGMA` or `column:NAME`, and maybe `+hidden-branches`, as results spell it."""
    durations, hides = _HIDDEN.subn("", str(text).strip())
    if not hides:
        return _durations_named(durations)
    return f"{_durations_named(durations or 'exact')}+{_HIDDEN_BRANCHES}".removeprefix("exact+")


def _durations_named(text: str) -> str:
    name, _, detail = (part.strip() for part in str(text).partition(":"))
    kind = choose("knowledge", name, _KINDS)
    if kind == "noisy":
        if not re.fullmatch(r"\d{1,9}\.?\d{0,17}|\.\d{1,17}", detail) or float(detail) > _MOST_SIGMA:
            raise ColdchainError(f"knowledge: noisy needs its error's sigma, from 0 to {_MOST_SIGMA}, like noisy:0.5.")
        return f"noisy:{detail}"
    if (kind == "column") != bool(detail):
        advice = f"{kind} takes nothing after it" if detail else "name the column, like column:predicted"
        raise ColdchainError(f"knowledge: {advice}.")
    return f"column:{detail}" if detail else kind


def hides_branches(knowledge: str) -> bool:
    return _HIDDEN.search(knowledge) is not None


def without_branches(knowledge: str) -> str:
    """What it says of durations."""
    return _HIDDEN.sub("", knowledge) or "exact"


@dataclass(frozen=True, eq=False)
class KnowledgeSetting:
    knowledge: str
    seed: int
    time_unit: str
    mean_duration: Ints  # by family, of what is told
    is_exact: bool
    branches: Branches | None = None  # if they are hidden

    @classmethod
    def of(
        cls, knowledge: str, seed: int, time_unit: str, census: Census, windows: Callable[[], Iterable[Window]]
    ) -> Self:
        """Noise and predictions take a pass over the windows, so that not even the means give the truth away."""
        branches = Branches.of(census, windows()) if hides_branches(knowledge) else None
        knowledge = without_branches(knowledge)
        setting = cls(knowledge, seed, time_unit, census.mean_duration, knowledge == "exact", branches)
        if knowledge in ("exact", "family-mean"):
            return setting
        totals, is_exact = np.zeros(len(census.memory)), True
        for window in windows():
            told = setting.durations(window)
            totals += np.bincount(window.columns.family, told, len(totals))
            is_exact = is_exact and np.array_equal(told, window.columns.duration)
        limits.require_within("All durations told", totals.sum(), limits.HORIZON // 2)
        return replace(setting, mean_duration=np.rint(totals / census.family_sizes).astype(np.int64), is_exact=is_exact)

    def durations(self, window: Window) -> Ints:
        kind, _, detail = self.knowledge.partition(":")
        columns = window.columns
        if self.is_exact:
            return columns.duration
        if kind == "family-mean":
            return self.mean_duration[columns.family]
        if kind == "column":
            told = times_in(columns, detail, self.time_unit)
        else:
            told = np.exp(float(detail) * self._normals(np.asarray(window.task_numbers)))
            told *= columns.duration
        return np.asarray(np.rint(told.clip(1, limits.TIME)), np.int64)

    def _normals(self, tasks: Ints) -> Floats:
        """Each depends on the seed and the task's number alone. The numbers ascend."""
        blocks, firsts = np.unique(tasks // _BLOCK, return_index=True)
        return np.concatenate(
            [
                np.random.default_rng([self.seed, block]).standard_normal(own[-1] + 1)[own]
                for block, own in zip(blocks.tolist(), np.split(tasks % _BLOCK, firsts[1:]), strict=True)
            ]
        )
