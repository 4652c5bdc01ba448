"""What a run costs at a platform's prices."""

from collections.abc import Mapping

from coldchain.instance.census import Census
from coldchain.instance.columns import WAITING
from coldchain.instance.parquet_form import Header
from coldchain.platform.resolved import ResolvedPlatform
from coldchain.units import ABSTRACT, MINUTE, SECOND

_GIB_SECOND, _HOUR = 1024 * SECOND, 60 * MINUTE
# Costs this close, as a share, differ only by when the last task happened to end.
SAME_COST = 1e-3


def costs_of(
    census: Census, header: Header, platform: ResolvedPlatform, length: int, totals: Mapping[str, float]
) -> dict[str, float | None]:
    """For a run of that length, and for 30 days at its pace. None if a price is for units that the instance lacks."""
    prices = platform.prices
    by_memory = prices["gib_second"] or prices["minimum_gib_second"]
    if (header.time_unit == ABSTRACT and (by_memory or prices["machine_hour"])) or (
        header.memory_unit == ABSTRACT and by_memory
    ):
        return {"cost": None}
    busy_memory_time = totals["busy"] - prices["minimum_discount"] * totals.get("permanent busy", 0)
    billed_memory_time = busy_memory_time + totals.get("setting up", 0)
    is_function = census.family_names.to_numpy(zero_copy_only=False) != WAITING
    for_use = (
        prices["call"] * int(census.family_sizes[is_function].sum())
        + prices["state"] * totals.get("states", 0)
        + prices["gib_second"] * billed_memory_time / _GIB_SECOND
    )
    permanent_memory = float(platform.minimum @ (census.memory * is_function).astype(float))
    rent = (
        prices["machine_hour"] * platform.machines / _HOUR
        + prices["minimum_gib_second"] * permanent_memory / _GIB_SECOND
    )
    costs: dict[str, float | None] = {"cost": for_use + rent * length}
    if census.span and header.time_unit != ABSTRACT:
        # Use follows the arrivals. The run's length would also count the time that its last jobs take to drain.
        costs["cost_per_30_days"] = (for_use / census.jobs * (census.jobs - 1) / census.span + rent) * 720 * _HOUR
    return costs
