"""Whether a run says anything about a steady state."""

from math import sqrt

import numpy as np

from coldchain.results.counted_jobs import BATCHES, CountedJobs
from coldchain.results.workload_meter import WorkloadMeter

LEAST_JOBS = 50
_OVERLOAD = 1.02


def is_saturated(
    counted_jobs: CountedJobs, workload_meter: WorkloadMeter, load: float, waits: dict[str, float]
) -> bool | None:
    """Whether the backlog keeps growing while jobs arrive. None if the run is too short to tell.

    The backlog is the jobs still there that would have ended had they never waited, averaged over each quarter of
    the arrivals' time span. The first quarter, when every environment is cold, is left out. It is measured both
    in jobs and in memory × time, since an order that favours small jobs hides overload in a few large ones.
    """
    jobs, span, area = counted_jobs.census.jobs, counted_jobs.census.span, workload_meter.sums["area"]
    if load > _OVERLOAD and waits["weighted wait"] / area > span / 200:
        return True
    # While the first jobs' work has not ended, the cluster is still filling, and any backlog grows with it.
    if jobs < LEAST_JOBS or workload_meter.sums["weighted bound"] / area > span / 4:
        return None
    # Steady growth gives fourth ÷ second = 7/3. A stable queue wanders by less than half a random walk, plus a job.
    for name, noise in (
        ("overdue", sqrt(jobs) / 2 + 1),
        ("weighted overdue", sqrt(workload_meter.sums["squared area"]) / 2 + workload_meter.greatest_area),
    ):
        second, third, fourth = ((waits[f"{name} {i + 1}"] - waits[f"{name} {i}"]) / (span / 4) for i in range(3))
        if second < third < fourth and fourth > 1.4 * second and fourth - second > noise:
            return True
    return False


def effective_jobs(counted_jobs: CountedJobs, waits: dict[str, float]) -> float:
    """How many independent jobs the counted jobs' waits are worth. By the means of batches, in order of arrival."""
    if counted_jobs.batch_size < 2:
        return float(counted_jobs.count)
    means = [waits[f"batch {number}"] / counted_jobs.batch_size for number in range(BATCHES)]
    between = float(np.var(means, ddof=1))
    overall = waits["squared wait"] / len(counted_jobs.batched) - (sum(means) / BATCHES) ** 2
    return (
        float(counted_jobs.count)
        if between == 0
        else min(float(counted_jobs.count), BATCHES * max(overall, 0) / between)
    )
