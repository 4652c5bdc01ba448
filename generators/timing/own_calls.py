"""Each family's own calls, from any kind of profile."""

from collections.abc import Iterator
from functools import partial
from itertools import count

import numpy as np
import pandas as pd

from coldchain import limits
from coldchain.arrays import Ints, grouping_order, offsets_of, spans
from coldchain.errors import ColdchainError, warn
from coldchain.profile.call_times import period_of, run_calls
from coldchain.profile.counted_calls import SpreadCalls, copy_numbers, counted_calls
from coldchain.profile.model import Profile
from coldchain.units import MICROSECONDS, MINUTE, format_time
from generators.recipe import Recipe
from generators.timing.shuffled_gaps import ShuffledGaps


def spreading(recipe: Recipe, copy: int) -> np.random.Generator:
    """What spreads counted calls over their minutes."""
    return recipe.stream(f"within minutes of copy {copy}" if copy else "within minutes")


def delays(recipe: Recipe, kinds: Ints, families: int) -> Ints:
    """A copy of a family's runs comes up to a minute later, so that they do not all burst at once."""
    copies = copy_numbers(kinds)
    drawn = recipe.stream("copies").integers(MINUTE, size=(copies.max() + 1, families))
    return np.asarray(drawn[copies, kinds] * (copies > 0))


class OwnCalls:
    """Caller `c` is the family of row `kinds[c]`, or a copy of it. Times count from the start of the window.

    With `only_first`, there is one call for each job.
    """

    def __init__(self, profile: Profile, recipe: Recipe, kinds: Ints, only_first: bool = False) -> None:
        self._profile, self._recipe, self._kinds = profile, recipe, kinds
        facts, self.calls_by_caller = profile.facts, profile.family_table["runs"].to_numpy()[kinds]
        if facts.kind == "summary":
            # Under --draw tasks, a summary's workflows have always begun at every call.
            self._gaps = ShuffledGaps(profile, of_jobs=only_first and recipe.draws_jobs)
            if recipe.draws_jobs:
                self.calls_by_caller = self._gaps.calls_by_kind[kinds]
            if not self.calls_by_caller.any():
                raise ColdchainError("None of these families ever begins a job. Choose more of them.")
            self.period = self._gaps.period
        elif facts.kind == "counts":
            self.period = facts.window["end"] - facts.window["start"]
        else:
            self._read_runs(only_first)

    def until(self, span: int | None) -> Iterator[SpreadCalls]:
        """With no span, they go on for ever."""
        for caller, time in self._for_ever(span):
            kept = len(time) if span is None else int(np.searchsorted(time, span))
            if kept:
                yield SpreadCalls(caller[:kept], time[:kept])
            if kept < len(time):
                return

    def in_pieces(self, span: int | None, size: int) -> Iterator[SpreadCalls]:
        for caller, time in self.until(span):
            yield from (SpreadCalls(caller[at : at + size], time[at : at + size]) for at in range(0, len(time), size))

    def _for_ever(self, span: int | None) -> Iterator[SpreadCalls]:
        kinds, copies = self._kinds, copy_numbers(self._kinds)
        if self._profile.facts.kind == "summary":
            yield from self._gaps.calls(kinds, lambda c: self._recipe.stream(f"gaps of {kinds[c]}, copy {copies[c]}"))
        for start in count(0, self.period):
            if span is not None and start >= span:
                return
            if start == self.period:
                warn(f"The trace lasts {format_time(self.period, MICROSECONDS)}, so its calls repeat.")
            yield from (SpreadCalls(caller, time + start) for caller, time in self._one_window())

    def _one_window(self) -> Iterator[SpreadCalls]:
        profile = self._profile
        if profile.facts.kind == "runs":
            yield self._runs
            return
        parts, start = profile.read_parts("counts"), profile.facts.window["start"]
        for caller, time in counted_calls(parts, profile.family_index, self._kinds, partial(spreading, self._recipe)):
            yield SpreadCalls(caller, time - start)

    def _read_runs(self, only_first: bool) -> None:
        profile, kinds = self._profile, self._kinds
        limits.require_within("Runs to time (use a summary profile)", profile.facts.totals["runs"], limits.TASKS)
        calls = pd.concat(part[["kind", "time"]] for part in run_calls(profile, only_first))
        kind, time = calls["kind"].to_numpy(), calls["time"].to_numpy()
        self.period = period_of(int(time.min()), int(time.max()), len(time))
        sizes = np.bincount(kind, minlength=len(profile.family_table))
        self.calls_by_caller = sizes[kinds]
        if self.period == 0 or not self.calls_by_caller.any():
            raise ColdchainError(f"{profile.path} has no times of calls to follow. Choose poisson arrivals.")
        limits.require_within("Calls to time (use a summary profile)", self.calls_by_caller.sum(), limits.TASKS)
        caller = np.repeat(np.arange(len(kinds), dtype=np.int32), self.calls_by_caller)
        own = time[grouping_order(kind)[spans(offsets_of(sizes)[kinds], self.calls_by_caller)]] - time.min()
        own = (own + delays(self._recipe, kinds, len(sizes))[caller]) % self.period
        order = np.argsort(own, kind="stable")
        self._runs = SpreadCalls(caller[order], own[order])
