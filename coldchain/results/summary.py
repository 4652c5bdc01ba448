"""The figures of latencies: of those at hand, and of those that come a window at a time."""

from array import array
from collections.abc import Sequence
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from coldchain.arrays import Floats, Ints, offsets_of
from coldchain.percentiles import nearest_rank, percentiles_of

Values = NDArray[Any]
PERCENTILES = {"p50": 50, "p95": 95, "p99": 99, "p999": 99.9, "max": 100}

# A bin is a float's exponent and the first ten bits of its fraction, so its middle is within 2**-11 of all in it.
BIN_ERROR = 2.0**-11
_DROPPED_BITS, _BIN_BITS = 42, 21
_LEAST_PILE = 100_000


def latency_figures(latencies: Values) -> dict[str, Any]:
    """The `mean` and the PERCENTILES, which are None if there is no latency."""
    if len(latencies) == 0:
        return dict.fromkeys(("mean", *PERCENTILES))
    found = percentiles_of(latencies.copy(), list(PERCENTILES.values()))
    return {"mean": float(latencies.mean()), **dict(zip(PERCENTILES, map(round, found), strict=True))}


def _bin_of(values: Values) -> Ints:
    return values.astype(np.float64).view(np.int64) >> _DROPPED_BITS


def _value_at(bins: Ints, half: int) -> Floats:
    """Each bin's start (0) or middle (1). Whole numbers below 2,048 have bins of their own."""
    return ((2 * bins + half) << (_DROPPED_BITS - 1)).view(np.float64)


class AllValues:
    """Exact percentiles. Give every value a group, or none."""

    def __init__(self) -> None:
        # They grow in place, where joining arrays would need twice the memory.
        self._values: Any = array("q")
        self._groups = array("i")

    def borrow(self, values: Ints) -> None:
        """All that there will be, with no copy."""
        self._values = values

    def add(self, values: Values, groups: Ints | None = None) -> None:
        if len(values):
            self._values.frombytes(values.data.cast("B"))
            if groups is not None:
                self._groups.frombytes(np.ascontiguousarray(groups, np.int32).data.cast("B"))

    def merge(self, other: Self) -> None:
        self.add(np.frombuffer(other._values, np.int64))
        self._groups += other._groups

    def at(self, percents: Sequence[float]) -> list[Any]:
        return percentiles_of(np.frombuffer(self._values, np.int64), percents)

    def by_group(self, percents: Sequence[float], counts: Ints) -> Values:
        """A row for each group that has any. `counts` are those of all groups."""
        values, groups = np.frombuffer(self._values, np.int64), np.frombuffer(self._groups, np.int32)
        ranks = _ranks_by_group(percents, counts)
        bits = int(values.max(initial=0)).bit_length()
        if bits + len(counts).bit_length() > 63:
            return values[np.lexsort((values, groups))[ranks]]
        packed = groups.astype(np.int64)
        packed <<= bits
        packed |= values
        packed.sort()
        return packed[ranks] & (1 << bits) - 1


class Histogram:
    """The same to within BIN_ERROR, in far less memory. The greatest value is exact."""

    def __init__(self) -> None:
        self._greatest = 0
        self._keys: list[Ints] = []  # a group and a bin
        self._counts: list[Ints] = []

    def add(self, values: Values, groups: Ints | None = None) -> None:
        bins = _bin_of(values)
        keys, counts = np.unique(
            bins if groups is None else groups.astype(np.int64) << _BIN_BITS | bins, return_counts=True
        )
        self._keys.append(keys)
        self._counts.append(counts)
        self._greatest = max(self._greatest, values.max(initial=0).item())
        if sum(map(len, self._keys)) > max(2 * len(self._keys[0]), _LEAST_PILE):
            self._pool()

    def merge(self, other: Self) -> None:
        self._keys += other._keys
        self._counts += other._counts
        self._greatest = max(self._greatest, other._greatest)

    def at(self, percents: Sequence[float]) -> list[Any]:
        count = sum(int(counts.sum()) for counts in self._counts)
        found = self.by_group(percents, np.array([count]))[0].tolist()
        is_last = [nearest_rank(percent, count) == count - 1 for percent in percents]
        return [self._greatest if last else value for value, last in zip(found, is_last, strict=True)]

    def by_group(self, percents: Sequence[float], counts: Ints) -> Values:
        if not counts.any():
            return np.zeros((0, len(percents)), np.int64)
        self._pool()
        keys = self._keys[0][np.searchsorted(self._counts[0].cumsum(), _ranks_by_group(percents, counts), "right")]
        return np.minimum(_value_at(keys & (1 << _BIN_BITS) - 1, 1).astype(np.int64), self._greatest)

    def _pool(self) -> None:
        keys, positions = np.unique(np.concatenate(self._keys), return_inverse=True)
        self._keys, self._counts = [keys], [np.bincount(positions, np.concatenate(self._counts)).astype(np.int64)]


def new_tally(is_binned: bool) -> Any:
    return Histogram() if is_binned else AllValues()


def _ranks_by_group(percents: Sequence[float], counts: Ints) -> Ints:
    """Among all values, sorted by group and then by value."""
    counts = counts[counts > 0]
    return np.column_stack([offsets_of(counts)[:-1] + nearest_rank(percent, counts) for percent in percents])


class Tail:
    """The `size` highest values, and any that tie with the lowest of those. Each has a row of amounts.

    With `is_binned`, the values of one bin tie, at its start.
    """

    def __init__(self, size: int, is_binned: bool) -> None:
        self._size, self._is_binned = size, is_binned
        self._values: list[Ints] = []
        self._counts: list[Ints | None] = []  # of the values that each row stands for, if not 1
        self._rows: list[Values] = []
        self._piled = 0
        self.floor = 0  # no lower value can be among them

    def raise_floor(self, values: Ints) -> None:
        """Raise the floor by values that are about to be added. It reorders them."""
        if len(values) >= self._size:
            values.partition(len(values) - self._size)
            self.floor = max(self.floor, self.tied(values[-self._size :][:1]).item())

    def add(self, values: Ints, rows: Values) -> None:
        """Those of the values last given to `raise_floor` that reach it."""
        self._values.append(self.tied(values))
        self._counts.append(None)
        self._rows.append(rows)
        self._piled += len(values)
        if len(self._values) > 1 and self._piled > max(len(self._values[0]) // 2, _LEAST_PILE):
            self._prune()

    def merge(self, other: Self) -> None:
        self._values += other._values
        self._counts += other._counts
        self._rows += other._rows
        self.floor = max(self.floor, other.floor)

    def keep_only(self, size: int) -> None:
        """Fewer than it began with, once all have been added."""
        self._size = size
        self._prune()

    def lowest(self) -> int:
        if len(self._values) > 1:
            self._prune()
        return self.floor

    def sums(self) -> list[float]:
        """Their count, and then the sum of their rows."""
        self.lowest()
        count = len(self._values[0]) if self._counts[0] is None else self._counts[0].sum()
        return [float(count), *self._rows[0].sum(axis=0, dtype=np.float64).tolist()]

    def tied(self, values: Ints) -> Ints:
        return _value_at(_bin_of(values), 0).astype(np.int64) if self._is_binned else values

    def _prune(self) -> None:
        values, positions = np.unique(np.concatenate(self._values), return_inverse=True)
        pairs = zip(self._values, self._counts, strict=True)
        weights = np.concatenate([np.ones_like(own) if counts is None else counts for own, counts in pairs])
        counts = np.bincount(positions, weights, len(values)).astype(np.int64)
        first = max(len(values) - 1 - int(np.searchsorted(counts[::-1].cumsum(), self._size)), 0)
        if counts.sum() >= self._size:
            self.floor = int(values[first])
        rows = np.empty((len(values) - first, self._rows[0].shape[1]))
        for column in range(rows.shape[1]):
            amounts = np.concatenate([own[:, column] for own in self._rows])
            rows[:, column] = np.bincount(positions, amounts, len(values))[first:]
        self._values, self._counts, self._rows, self._piled = [values[first:]], [counts[first:]], [rows], 0
