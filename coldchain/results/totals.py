"""Named sums over all the windows of a run."""

from collections import defaultdict
from collections.abc import Mapping
from math import fsum
from typing import Self

from coldchain.results.sums import Terms


class Totals:
    def __init__(self) -> None:
        self._parts: list[Mapping[str, Terms]] = []

    def add(self, terms: Mapping[str, Terms]) -> None:
        self._parts.append(terms)

    def merge(self, other: Self) -> None:
        self._parts += other._parts

    def sums(self) -> dict[str, float]:
        terms = self._parts[0] if len(self._parts) == 1 else self._pooled()
        return dict(zip(terms, map(fsum, terms.values()), strict=True))

    def _pooled(self) -> Mapping[str, Terms]:
        terms: defaultdict[str, list[float]] = defaultdict(list)
        for part in self._parts:
            for name, numbers in part.items():
                terms[name].extend(numbers)
        return terms
