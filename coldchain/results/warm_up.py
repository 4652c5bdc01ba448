"""A warm-up is meant to leave out a cold beginning. It is a share of the jobs, so it can leave out a spike too."""

import numpy as np

from coldchain.arrays import Ints
from coldchain.errors import warn
from coldchain.instance.model import Instance
from coldchain.instance.stream import Workload

_INTERVALS, _MOST_SAMPLED = 10, 100_000
# The busiest interval of a burst has this many times the jobs of the median one, and this many more, for chance.
_BURST_FACTOR, _BURST_EXCESS = 3, 30


def warm_up_has_burst(workload: Workload, warmup: float) -> bool:
    skipped = int(warmup * workload.jobs)
    if not (skipped and workload.census.span):
        return False
    arrivals = _first_arrivals(workload, skipped)
    counts = np.bincount((arrivals - arrivals.min()) // (np.ptp(arrivals) // _INTERVALS + 1))
    return bool(counts.max() > _BURST_FACTOR * np.median(counts) + _BURST_EXCESS)


def warn_of_hidden_burst(workload: Workload, warmup: float) -> None:
    if warm_up_has_burst(workload, warmup):
        warn(
            f"The warm-up is the first {100 * warmup:g}% of the jobs, and those include a burst. Its slow and failed "
            "jobs are left out of the results. To judge a spike, use a warm-up that ends before it, or none.",
            topic="hidden burst",
        )


def _first_arrivals(workload: Workload, jobs: int) -> Ints:
    """Of that many jobs, or of an even sample of them."""
    step = jobs // _MOST_SAMPLED + 1
    if isinstance(workload, Instance):
        return np.sort(workload.columns.arrival)[:jobs:step]
    sampled, seen = [], 0
    for piece in workload.pieces():
        sampled.append(piece.arrival[-seen % step : jobs - seen : step].copy())
        seen += len(piece.arrival)
        if seen >= jobs:
            break
    return np.concatenate(sampled)
