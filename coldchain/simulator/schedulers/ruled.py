"""What all schedulers do with their rules: keep them informed, and follow them on keep-alive. Compiled."""

import numpy as np

from coldchain.arrays import NEVER, blank
from coldchain.simulator.cluster.cluster import Cluster
from coldchain.simulator.kernel.carry import Carry
from coldchain.simulator.kernel.heaps import Heap
from coldchain.simulator.kernel.sentinels import AS_THE_PLATFORM
from coldchain.simulator.schedulers.knowledge import Knowledge
from coldchain.simulator.schedulers.rules.keep_alives import KeepAliveRule
from coldchain.simulator.schedulers.rules.reuse import Packed
from coldchain.simulator.schedulers.rules.rule import Rule
from coldchain.simulator.schedulers.scheduler import Scheduler


class RuledScheduler(Scheduler):
    rules: list[Rule]  # all of them, in the order in which they hear of events
    keep_alive: KeepAliveRule

    def __init__(self, cluster: Cluster, knowledge: Knowledge) -> None:
        Scheduler.__init__(self, cluster, Packed())
        self.knowledge = knowledge
        self.prewarms: Heap = Heap()  # (time, pool); an entry counts only while it matches `prewarm_at`
        self.prewarm_at: memoryview = blank(self.tasks.pools, np.int64)

    def begin(self) -> None:
        self.alarm = NEVER
        self.prewarms.clear()
        self.listeners: list[Rule] = []
        for rule in self.rules:
            rule.reset()
            self.cluster.loads.is_counted |= rule.reads_loads
            if rule.listens:
                self.listeners.append(rule)
        self.has_listeners = len(self.listeners) > 0

    def tell_arrived(self, job: int) -> None:
        for rule in self.listeners:
            rule.arrived(job)

    def tell_assigned(self, task: int) -> None:
        for rule in self.listeners:
            rule.assigned(task)

    def tell_ended(self, task: int) -> None:
        for rule in self.listeners:
            rule.ended(task)

    def tell_prewarmed(self, slot: int) -> None:
        for rule in self.listeners:
            rule.prewarmed(slot)

    def idled(self, slot: int, after_task: bool) -> int:
        lifetime = AS_THE_PLATFORM if self.keep_alive.is_fixed else self.keep_alive.lifetime(slot, after_task)
        if self.keep_alive.prewarms:
            pool = self.environments.by_slot[slot].pool
            self.prewarm_at[pool] = NEVER
            if self.keep_alive.prewarm_after != NEVER:
                self.prewarm_at[pool] = self.tasks.now + self.keep_alive.prewarm_after
                self.prewarms.push(self.prewarm_at[pool], pool)
        return lifetime

    def prewarm_due(self) -> None:
        while self.prewarms.least == self.tasks.now:
            pool = self.prewarms.pop()
            if self.prewarm_at[pool] == self.tasks.now and self.environments.by_pool[pool].alive == 0:
                self.prewarm(pool)

    def prewarm(self, pool: int) -> None:
        """Only into unused memory."""
        raise NotImplementedError

    def carry_over(self, carry: Carry) -> None:
        self.knowledge.carry_over(carry)
        for rule in self.rules:
            rule.carry_over(carry)
