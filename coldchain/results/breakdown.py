"""Results in detail: by group, over time, and by the functions to blame."""

from dataclasses import dataclass
from typing import Any, Self

import pandas as pd

from coldchain.errors import warn
from coldchain.instance.stream import Workload
from coldchain.results.blame import checked_percentile
from coldchain.results.caveats import JOBS_BEYOND
from coldchain.results.groups import GroupGauge, Grouping
from coldchain.results.timeline import Intervals, TimelineGauge
from coldchain.units import Amount

TABLES = ("groups", "timeline", "blame")
MOST_BLAMED = 10
Tables = dict[str, pd.DataFrame]  # some of the TABLES, for one run


@dataclass(frozen=True, eq=False)
class Breakdown:
    """Get one from `breakdown`. `results` are those of `simulate`, and a table that was not asked for is None.

    For each policy, `groups` has a row per value of `by`, `timeline` one per interval, and `blame` one per family.
    """

    results: pd.DataFrame
    groups: pd.DataFrame | None = None
    timeline: pd.DataFrame | None = None
    blame: pd.DataFrame | None = None

    @classmethod
    def of(cls, results: pd.DataFrame, tables: list[Tables]) -> Self:
        """`tables` are by row of the results."""
        joined, units = {}, {name: results[name].iloc[0] for name in ("time_unit", "memory_unit")} if tables[0] else {}
        for name in tables[0]:
            parts = [own[name] for own in tables]
            for policy, part in zip(results["policy"], parts, strict=True):
                part.insert(0, "policy", policy)
                part["time_unit"] = units["time_unit"]
                if "memory" in part:
                    part["memory_unit"] = units["memory_unit"]
            joined[name] = pd.concat(parts, ignore_index=True) if len(parts) > 1 else parts[0]
        _warn_of_thin_rows(joined)
        return cls(results, **joined)

    def tables(self) -> Tables:
        """The details that were asked for, by name."""
        return {name: table for name in TABLES if (table := getattr(self, name)) is not None}


@dataclass(frozen=True)
class Details:
    """Those that were asked for, as they apply to one workload."""

    grouping: Grouping | None = None
    intervals: Intervals | None = None
    blamed_percentile: float | None = None

    @classmethod
    def of(cls, workload: Workload, by: str | None, every: Amount | None, blame: float | str | None) -> Self:
        return cls(
            None if by is None else Grouping.of(workload, by),
            None if every is None else Intervals.of(workload.census, every, workload.time_unit),
            None if blame is None else checked_percentile(blame),
        )

    @property
    def is_empty(self) -> bool:
        return self.grouping is None and self.intervals is None and self.blamed_percentile is None

    def gauges(self, is_closed: bool = False) -> dict[str, Any]:
        """New ones, by their table's name. Blame's must wait until the percentile is known."""
        gauges: dict[str, Any] = {"groups": GroupGauge(self.grouping)} if self.grouping else {}
        return gauges | ({"timeline": TimelineGauge(self.intervals, is_closed)} if self.intervals else {})


def _warn_of_thin_rows(tables: Tables) -> None:
    needed = 100 * JOBS_BEYOND
    for name, column, what in (("groups", "count", "groups"), ("timeline", "jobs", "intervals")):
        if name not in tables:
            continue
        counts = (tables[name][column] * (1 - tables[name]["failed"])).round().to_numpy()
        thin = ((counts > 0) & (counts < needed)).mean() if len(counts) else 0
        if thin:
            warn(
                f"{max(thin, 0.01):.0%} of the {what} have under {needed:,} latencies, too few to trust their p99.",
                topic=f"thin {what}",
            )
