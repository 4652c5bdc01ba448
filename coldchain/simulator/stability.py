"""Whether a run says anything about a steady state."""

import numpy as np

from coldchain.arrays import Ints

_LEAST_JOBS = 50
_BATCHES = 10


def is_saturated(arrival: Ints, unhindered: Ints, latency: Ints) -> bool | None:
    """Whether the backlog keeps growing while jobs arrive. None if they come at once, or are too few to tell.

    The backlog counts the jobs still there that would have ended had they never waited, averaged over each
    quarter of the arrivals' time span. The first quarter, when every environment is cold, is left out.
    """
    first, last = float(arrival.min()), float(arrival.max())
    if first == last or len(arrival) < _LEAST_JOBS:
        return None
    due, done = (arrival + unhindered).astype(np.float64), (arrival + latency).astype(np.float64)
    quarter = (last - first) / 4
    overdue = [(np.minimum(done, end) - np.minimum(due, end)).sum() for end in first + quarter * np.arange(1, 5)]
    second, third, fourth = np.diff(overdue) / quarter
    # Steady growth gives fourth ÷ second = 7/3. A stable queue wanders by much less than the root of its jobs.
    return bool(second < third < fourth and fourth > 1.4 * second and fourth - second > 0.5 * len(arrival) ** 0.5)


def effective_jobs(waits: Ints) -> float:
    """How many independent jobs the waits, in order of arrival, are worth. By batch means."""
    size = len(waits) // _BATCHES
    if size < 2:
        return float(len(waits))
    batches = waits[-size * _BATCHES :].reshape(_BATCHES, size)
    between = float(batches.mean(axis=1).var(ddof=1))
    return float(len(waits)) if between == 0 else min(float(len(waits)), _BATCHES * float(batches.var()) / between)
