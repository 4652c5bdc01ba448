"""The one way to take a percentile: by nearest rank, so that it is always one of the values."""

from collections.abc import Sequence
from functools import lru_cache
from typing import Any

from numpy.typing import NDArray

_WORTH_SELECTING = 4000  # fewer values are as quickly sorted


def nearest_rank(percent: float, count: Any) -> Any:
    """The index of a percentile among so many sorted values. `count` may be an array."""
    return -(-round(percent * 10_000) * count // 1_000_000) - (percent > 0)


def percentiles_of(values: NDArray[Any], percents: Sequence[float]) -> list[Any]:
    """The percents must ascend. This reorders the values."""
    ranks, settled = _ranks(tuple(percents), len(values)), 0
    for rank in ranks:
        if len(values) - settled < _WORTH_SELECTING:
            values[settled:].sort()
            break
        if rank >= settled:
            values[settled:].partition(rank - settled)
            settled = rank + 1
    return list(map(values.item, ranks))


@lru_cache(maxsize=64)  # a study asks the same of thousands of short runs
def _ranks(percents: tuple[float, ...], count: int) -> list[int]:
    return [nearest_rank(percent, count) for percent in percents]
