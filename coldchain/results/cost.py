"""What a run costs at a platform's prices."""

from collections.abc import Mapping

from coldchain.instance.parquet_form import Header
from coldchain.platform.resolved import ResolvedPlatform
from coldchain.results.counted_jobs import CountedJobs
from coldchain.units import ABSTRACT, MINUTE, SECOND

_GIB_SECOND, _HOUR = 1024 * SECOND, 60 * MINUTE
# Costs this close, as a share, differ only by when the last task happened to end.
SAME_COST = 1e-3


def costs_of(
    counted_jobs: CountedJobs, header: Header, platform: ResolvedPlatform, length: int, totals: Mapping[str, float]
) -> dict[str, float | None]:
    """For a run of that length, and for 30 days at its pace. None if a price is for units that the instance lacks."""
    census, prices, machine_hours = counted_jobs.census, platform.prices, float(platform.machine_hour.sum())
    by_memory = prices["gib_second"] or prices["minimum_gib_second"]
    if (header.time_unit == ABSTRACT and (by_memory or machine_hours or prices["machine_hour"])) or (
        header.memory_unit == ABSTRACT and by_memory
    ):
        return {"cost": None}
    busy_memory_time = totals["busy"] - prices["minimum_discount"] * totals.get("permanent busy", 0)
    billed_memory_time = busy_memory_time + totals.get("setting up", 0)
    for_use = (
        prices["call"] * totals["billed calls"]
        + prices["state"] * (totals.get("states", 0) - totals.get("skipped states", 0))
        + prices["gib_second"] * billed_memory_time / _GIB_SECOND
    )
    memory = platform.pools.function_memory
    permanent_memory = float(platform.minimum @ memory.astype(float))
    permanent_memory += platform.timetable.added_minimum(platform.minimum, memory, length) / max(length, 1)
    rent = machine_hours / _HOUR + prices["minimum_gib_second"] * permanent_memory / _GIB_SECOND
    costs: dict[str, float | None] = {"cost": for_use + rent * length}
    if not counted_jobs.is_at_once and header.time_unit != ABSTRACT:
        # Use follows the arrivals. The run's length would also count the time that its last jobs take to drain.
        runs_per_time = (census.jobs - 1) / census.jobs / census.span if counted_jobs.is_paced else 1 / max(length, 1)
        costs["cost_per_30_days"] = (for_use * runs_per_time + rent) * 720 * _HOUR
    return costs
