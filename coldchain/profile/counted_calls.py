"""Counts per minute → calls in order of time, a piece at a time.

Calls are spread over their minute, since a burst on each boundary would make false cold starts. The draws go row by
row through the stored table, and time goes across its rows. So each row's place in the random stream is found first.
"""

from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import dataclass
from itertools import groupby, pairwise
from typing import Any, NamedTuple, Self

import numpy as np
import pandas as pd
import pyarrow as pa

from coldchain import limits
from coldchain.arrays import Ints, offsets_of, spans
from coldchain.errors import ColdchainError
from coldchain.profile.call_times import kinds_of
from coldchain.units import MINUTE

_DAY = 1440
# Calls that are drawn at once, and that are sorted at once. Each row costs as much as 3,000 draws in each block.
_BLOCK, _PIECE = 1 << 25, 1 << 17
_CELL_BITS = 26


class SpreadCalls(NamedTuple):
    """In order of time."""

    caller: Ints
    time: Ints


@dataclass(frozen=True)
class _Day:
    """A row is a run of cells of one family, in rising minutes."""

    first_minute: int
    kind: Ints  # by row
    row_start: Ints
    minute: Any  # by cell, within the day
    calls: Any

    @classmethod
    def of(cls, day: int, parts: Iterable[pa.Table], names: pd.Index) -> Self:
        kinds, lengths, minutes, calls = [], [], [], []
        for part in parts:
            kind = kinds_of(part["family"], names)
            minute, count = part["minute"].to_numpy() - day * _DAY, part["calls"].to_numpy()
            starts = np.flatnonzero(np.append(True, (kind[1:] != kind[:-1]) | (minute[1:] <= minute[:-1])))
            kinds.append(kind[starts])
            if kinds[-1].min() < 0 or minute.min() < 0 or minute.max() >= _DAY or count.min() < 0:
                raise ColdchainError("The profile's counts/ do not match its families and days. Ingest again.")
            limits.require_within("Calls in one minute", count.max(), limits.TASKS)
            lengths.append(np.diff(starts, append=len(minute)))
            minutes.append(minute.astype(np.uint16))
            calls.append(count.astype(np.int32))
        rows = np.concatenate(kinds), offsets_of(np.concatenate(lengths))
        return cls(day * _DAY, *rows, np.concatenate(minutes), np.concatenate(calls))


class _Cells(NamedTuple):
    caller: Ints
    minute: Ints
    calls: Ints
    offsets: Ints  # by call, cell after cell: its time within the minute


class _Copy:
    """One spreading of a day's calls. `callers` is by row, and -1 for a row that is left out."""

    def __init__(self, day: _Day, callers: Ints, rng: np.random.Generator) -> None:
        self._day, self._callers, self._rng = day, callers, rng
        self._states: dict[int, Mapping[str, Any]] = {}
        self.per_minute = np.zeros(_DAY, np.int64)
        for row, (first, stop) in enumerate(pairwise(day.row_start.tolist())):
            if callers[row] >= 0:
                self._states[row] = rng.bit_generator.state
                self.per_minute[day.minute[first:stop]] += day.calls[first:stop]
            for left in range(int(day.calls[first:stop].sum()), 0, -_BLOCK):
                rng.integers(MINUTE, size=min(left, _BLOCK), dtype=np.int32)
        self._next_day = rng.bit_generator.state

    def draw(self, first_minute: int, stop_minute: int) -> _Cells:
        """The minutes that follow those drawn before."""
        day, rng = self._day, self._rng
        cells = np.flatnonzero((day.minute >= first_minute) & (day.minute < stop_minute))
        row = np.repeat(np.arange(len(day.kind), dtype=np.int32), np.diff(np.searchsorted(cells, day.row_start)))
        is_kept = self._callers[row] >= 0
        cells, row = cells[is_kept], row[is_kept]
        calls = day.calls[cells]
        totals = np.bincount(row, calls).astype(np.int64)
        offsets, filled = np.empty(totals.sum(), np.int32), 0
        for number in np.flatnonzero(totals).tolist():
            count = int(totals[number])
            rng.bit_generator.state = self._states[number]
            offsets[filled : filled + count] = rng.integers(MINUTE, size=count, dtype=np.int32)
            self._states[number], filled = rng.bit_generator.state, filled + count
        rng.bit_generator.state = self._next_day
        return _Cells(self._callers[row], day.minute[cells], calls, offsets)


def counted_calls(
    parts: Iterable[pa.Table], names: pd.Index, kinds: Ints, rng_of: Callable[[int], np.random.Generator]
) -> Iterator[SpreadCalls]:
    """Caller `c` calls as the family `names[kinds[c]]` does. The n-th caller of a family draws from `rng_of(n)`."""
    copy_of = copy_numbers(kinds)
    callers = np.full((copy_of.max() + 1, len(names)), -1, np.int32)
    callers[copy_of, kinds] = np.arange(len(kinds))
    rngs = [rng_of(copy) for copy in range(len(callers))]
    for number, of_day in groupby(filter(len, parts), lambda part: part["minute"][0].as_py() // _DAY):
        day = _Day.of(number, of_day, names)
        copies = [_Copy(day, own[day.kind], rng) for own, rng in zip(callers, rngs, strict=True)]
        per_minute = np.sum([copy.per_minute for copy in copies], axis=0)
        limits.require_within("Calls in one minute", per_minute.max(), limits.TASKS)
        for minutes in _groups(per_minute, _BLOCK):
            drawn = [copy.draw(*minutes) for copy in copies]
            cells = drawn[0] if len(drawn) == 1 else _Cells(*map(np.concatenate, zip(*drawn, strict=True)))
            del drawn
            yield from _in_order(cells, day.first_minute)


def copy_numbers(kinds: Ints) -> Ints:
    """How many times each has come before."""
    return np.asarray(pd.Series(kinds).groupby(kinds).cumcount(), np.int64)


def _groups(per_minute: Ints, size: int) -> Iterator[tuple[int, int]]:
    """Ranges of minutes that have calls: at most `size`, unless one minute has more."""
    before, first = offsets_of(per_minute), 0
    while before[first] < before[-1]:
        least = int(np.searchsorted(before, before[first], "right"))
        stop = max(int(np.searchsorted(before, before[first] + size, "right")) - 1, least)
        yield first, stop
        first = stop


def _in_order(cells: _Cells, first_minute: int) -> Iterator[SpreadCalls]:
    """Ties go to the earlier cell."""
    first_call, by_minute = offsets_of(cells.calls), np.argsort(cells.minute, kind="stable")
    first_cell = offsets_of(np.bincount(cells.minute))
    for first, stop in _groups(np.bincount(cells.minute, cells.calls).astype(np.int64), _PIECE):
        own = by_minute[first_cell[first] : first_cell[stop]]
        calls = cells.calls[own]
        keys = cells.offsets[spans(first_call[own], calls)].astype(np.int64)
        keys <<= _CELL_BITS
        keys += np.repeat((cells.minute[own].astype(np.int64) * MINUTE << _CELL_BITS) + np.arange(len(own)), calls)
        keys.sort()
        yield SpreadCalls(cells.caller[own][keys & (1 << _CELL_BITS) - 1], (keys >> _CELL_BITS) + first_minute * MINUTE)
