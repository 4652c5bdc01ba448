"""How long an idle environment stays. Compiled."""

import numpy as np

from coldchain.arrays import NEVER, blank
from coldchain.results.states import IN_LINE
from coldchain.simulator.cluster.cluster import SimulatedCluster
from coldchain.simulator.schedulers.knowledge import Knowledge
from coldchain.simulator.schedulers.rules.rule import Rule
from coldchain.simulator.schedulers.traits import Traits
from coldchain.units import MINUTE


class KeepAliveRule(Rule):
    traits = Traits(sets_lifetimes=True)

    def __init__(self, cluster: SimulatedCluster, knowledge: Knowledge) -> None:
        self.is_fixed = not self.traits.sets_lifetimes
        self.prewarm_after = NEVER
        Rule.__init__(self, cluster, knowledge)

    def lifetime(self, slot: int, after_task: bool) -> int:
        """How long a slot that falls idle may stay.

        It may also set `prewarm_after`: when to make a successor if the pool then has none.
        """
        raise NotImplementedError


class FixedKeepAlive(KeepAliveRule):
    """The platform's own holds, so it is never asked."""

    traits = Traits()


class HistogramKeepAlive(KeepAliveRule):
    """Shahrad et al. (ATC 2020): a histogram of each pool's idle times sets when it unloads and comes back."""

    traits = Traits(sets_lifetimes=True, needs_real_time="histogram counts in minutes")

    def reset(self) -> None:
        self.listens = self.reads_releases = True
        self.bins = 240
        self.bin_width = MINUTE
        pools = self.tasks.pools
        self.counts: memoryview = blank(pools * self.bins, np.int64)
        self.samples: memoryview = blank(pools, np.int64)
        self.beyond: memoryview = blank(pools, np.int64)
        self.squares: memoryview[float] = blank(pools, np.float64)
        self.running: memoryview = blank(pools, np.int32)
        self.last_end: memoryview = blank(pools, np.int64)

    def assigned(self, task: int) -> None:
        pool = self.tasks.row[task].pool
        self.running[pool] += 1
        gap = max(self.knowledge.release(task) - self.last_end[pool], 0) if self.running[pool] == 1 else 0
        if self.last_end[pool] and gap // self.bin_width >= self.bins:
            self.beyond[pool] += 1
        elif self.last_end[pool]:
            cell = pool * self.bins + gap // self.bin_width
            self.squares[pool] += 2.0 * self.counts[cell] + 1
            self.counts[cell] += 1
            self.samples[pool] += 1

    def ended(self, task: int) -> None:
        self.running[self.tasks.row[task].pool] -= 1
        self.last_end[self.tasks.row[task].pool] = self.tasks.now

    def dropped(self, task: int, state: int, outcome: int) -> None:
        if state >= IN_LINE:
            self.ended(task)

    def lifetime(self, slot: int, after_task: bool) -> int:
        pool = self.environments.pool_of(slot)
        self.prewarm_after = NEVER
        if not self._has_pattern(pool):
            return self.bins * self.bin_width
        # The 5th percentile rounds down and the 99th up, each with a margin of 10%.
        head = self._bin_of_percentile(pool, 5) * self.bin_width * 9 // 10
        tail = (self._bin_of_percentile(pool, 99) + 1) * self.bin_width * 11 // 10
        if not after_task:
            return max(self.last_end[pool] + tail - self.tasks.now, 0)
        if head == 0:
            return tail
        self.prewarm_after = head
        return 0

    def _has_pattern(self, pool: int) -> bool:
        """Enough idle times, most of them in range, and bin counts with a coefficient of variation of 2 or more."""
        samples = self.samples[pool]
        if samples < 10 or self.beyond[pool] > samples:
            return False
        return self.squares[pool] * self.bins >= 5.0 * samples * samples

    def _bin_of_percentile(self, pool: int, percent: int) -> int:
        cell = pool * self.bins
        seen = self.counts[cell]
        while seen * 100.0 < self.samples[pool] * percent:
            cell += 1
            seen += self.counts[cell]
        return cell - pool * self.bins
