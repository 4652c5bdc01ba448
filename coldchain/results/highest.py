"""The highest few of very many values, for an exact percentile in little memory. Compiled."""

from typing import Any

import numpy as np

from coldchain.arrays import Floats


class Highest:
    """Of values above zero. Offer only those above `floor`, which rises as it goes."""

    def __init__(self, count: int) -> None:
        self.count, self.filled, self.floor = count, 0, 0.0
        self.values: Floats = np.empty(count + count // 2 + 64)
        self.cells: Any = self.values.data

    def __reduce__(self) -> tuple[Any, ...]:
        return _restored, (self.count, self.values[: self.filled])

    def offer(self, value: float) -> None:
        self.cells[self.filled] = value
        self.filled += 1
        if self.filled == len(self.cells):
            self.lowest()

    def offer_all(self, values: Any) -> None:
        for position in range(len(values)):
            if values[position] > self.floor:
                self.offer(values[position])

    def merge(self, other: "Highest") -> None:
        self.offer_all(other.values[: other.filled])

    def keep_only(self, count: int) -> None:
        """Fewer than it began with."""
        self.count = count

    def lowest(self) -> float:
        """Of the `count` highest, once there are that many. It keeps only those."""
        spare = self.filled - self.count
        self.values[: self.filled].partition(spare)
        self.floor = float(self.cells[spare])
        for position in range(min(spare, self.count)):
            self.cells[position] = self.cells[self.filled - 1 - position]
        self.filled = self.count
        return self.floor


def _restored(count: int, values: Floats) -> Highest:
    highest = Highest(count)
    highest.offer_all(np.array(values))
    return highest
