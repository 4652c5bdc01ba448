"""Sums that do not depend on the order of their terms, so that no result depends on how a run was cut up. Compiled."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from coldchain.arrays import Floats, Ints, view

Terms = Sequence[float]  # to be added up exactly


class Sum:
    """It keeps what each addition rounds away (Knuth's two-sum), and so about 32 digits."""

    def __init__(self) -> None:
        self.high = self.low = 0.0

    def add(self, value: float) -> None:
        total = self.high + value
        self.low += _rounded_away(self.high, value, total)
        self.high = total

    def terms(self) -> Terms:
        return self.high, self.low


def sum_of(values: Floats | Ints) -> Terms:
    """Of whole numbers from 0 up, which a float adds exactly until 2**53."""
    plain = values.sum(dtype=np.float64)
    if plain < 9e15:
        return (float(plain),)
    numbers: memoryview[float] = view(values, np.float64)
    high = low = 0.0
    for position in range(len(numbers)):
        total = high + numbers[position]
        low += _rounded_away(high, numbers[position], total)
        high = total
    return high, low


def add_by_group(groups: Any, values: Any, counts: Any, sums: Any) -> None:
    """In one pass, where NumPy would copy both arrays twice."""
    for position in range(len(groups)):
        counts[groups[position]] += 1
        sums[groups[position]] += values[position]


def _rounded_away(one: float, other: float, total: float) -> float:
    taken = total - one
    return (one - (total - taken)) + (other - taken)
