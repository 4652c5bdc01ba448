"""Refuses the attempts that have waited too long, or are too many. Compiled."""

import numpy as np

from coldchain.arrays import NEVER, view
from coldchain.results.states import QUEUED, REFUSED
from coldchain.simulator.cluster.cluster import SimulatedCluster
from coldchain.simulator.kernel.events import WAIT_ENDS
from coldchain.simulator.kernel.heaps import Heap
from coldchain.simulator.kernel.lists import Lines
from coldchain.simulator.overload.failures import Failures


class Refusals:
    """For one run. An attempt waits from its release, even if a policy has let it join the queue sooner."""

    def __init__(self, cluster: SimulatedCluster, failures: Failures) -> None:
        self.cluster, self.failures = cluster, failures
        self.queued: Lines = self.cluster.queued
        self.max_wait: memoryview = view(cluster.tasks.platform.attempts["max_wait"], np.int64)
        self.max_queue: memoryview = view(cluster.tasks.platform.attempts["max_queue"], np.int64)
        self.to_check: Heap = Heap()  # families

    def remind(self, family: int) -> bool:
        """Returns whether a deadline has come. The timer is not moved as attempts leave, so it may be early."""
        if family == self.cluster.tasks.families:  # a release
            return False
        self.to_check.push(0, family)
        return self._deadline(family) <= self.cluster.tasks.now

    def refuse(self) -> bool:
        """After the passes of a moment. Returns whether any was refused."""
        tasks, releases, has_refused = self.cluster.tasks, self.failures.releases, False
        while releases.least <= tasks.now:
            task = releases.pop()
            if tasks.row[task].state == QUEUED:
                self.queued.join(tasks.family[task], task)
                self.to_check.push(0, tasks.family[task])
        while self.to_check.size:
            family = self.to_check.pop()
            while self._deadline(family) <= tasks.now or self.queued.length[family] > self.max_queue[family]:
                is_overdue, has_refused = self._deadline(family) <= tasks.now, True
                self.failures.fail(self.queued.front[family] if is_overdue else self.queued.back[family], REFUSED)
            self.cluster.timers.set(self._deadline(family), WAIT_ENDS | family)
        if self.failures.scheduler.looks_ahead:  # otherwise each release is an instant anyway
            self.cluster.timers.set(releases.least, WAIT_ENDS | tasks.families)
        return has_refused

    def _deadline(self, family: int) -> int:
        if self.queued.length[family] == 0 or self.max_wait[family] == NEVER:
            return NEVER
        return self.cluster.tasks.row[self.queued.front[family]].release + self.max_wait[family]
