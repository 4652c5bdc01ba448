"""All that measures one window of a run."""

import numpy as np

from coldchain.arrays import NEVER, Ints
from coldchain.instance.windows import Window
from coldchain.platform.resolved import ResolvedPlatform
from coldchain.results.bounds import Bounds
from coldchain.results.critical_paths import CriticalPaths
from coldchain.results.job_sums import JobSums
from coldchain.results.occupancy import Occupancy
from coldchain.results.records import Records
from coldchain.results.scope import Scope
from coldchain.results.sums import Terms


class WindowMeter:
    """It serves any number of runs. The platform is as it applies to the window."""

    def __init__(self, window: Window, platform: ResolvedPlatform, scope: Scope) -> None:
        self.columns, self.platform = window.columns, platform
        self._scope = scope
        self._has_discount = bool(platform.prices["minimum_discount"] and platform.minimum.any())
        self.arrival_ranks: Ints = window.ranks
        self.bounds = Bounds(window.columns, platform, scope.census.first_arrival)
        self.paths = CriticalPaths(window.columns)
        self.job_sums = JobSums(self.paths, self.arrival_ranks, scope.skipped, self.bounds.path_lengths)
        self.occupancy = Occupancy(window.columns, bool(platform.concurrency.max() > 1))

    def measure(self, records: Records, since: int, now: int | None = None) -> tuple[Ints, dict[str, Terms]]:
        """The latencies of the counted jobs that have ended by `now`, and the sums of their figures and of memory.

        The latencies hold until `job_sums` is next asked. With no `now`, the run is over.
        """
        scope = self._scope
        self.paths.read(records, NEVER - 1 if now is None else now)
        latencies, terms = self.job_sums.of_counted()
        if scope.slo is not None:
            terms["misses"] = (int(np.count_nonzero(latencies > scope.slo)), 0)
        if scope.census.span:
            bounds, area = self.bounds.by_job, self.columns.job_area
            terms |= self.job_sums.of_waits(bounds, area, scope.quarter_ends, scope.batched, scope.batch_size)
        until = self.paths.last_end if now is None else now
        terms["held"] = self.occupancy.held(records, since, until)
        terms["busy"] = self.occupancy.busy(records, since, until, False)
        if self.platform.prices["bill_setup"]:
            terms["setting up"] = self.occupancy.setting_up(records, since, until)
        if self._has_discount:
            terms["permanent busy"] = self.occupancy.busy(records, since, until, True)
        return latencies, terms
