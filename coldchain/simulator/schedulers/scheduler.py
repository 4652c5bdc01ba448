"""What all schedulers do: tell their rules of each event, let tasks join, and follow a keep-alive rule. Compiled."""

from typing import Any

import numpy as np

from coldchain.arrays import NEVER, blank
from coldchain.errors import NoRoomError
from coldchain.results.states import BACKING_OFF, BLOCKED, IN_LINE, PLACED, QUEUED
from coldchain.simulator.cluster.cluster import SimulatedCluster
from coldchain.simulator.cluster.environments import Environments
from coldchain.simulator.cluster.machines import Machines
from coldchain.simulator.cluster.vacancies import Preference
from coldchain.simulator.kernel.events import PREWARM, TASK_JOINS, TOKEN_DUE, WAKE
from coldchain.simulator.kernel.sentinels import AS_THE_PLATFORM
from coldchain.simulator.kernel.tasks import Tasks
from coldchain.simulator.kernel.timers import Timers
from coldchain.simulator.schedulers.knowledge import Knowledge
from coldchain.simulator.schedulers.rules.eviction_plans import EvictionRule
from coldchain.simulator.schedulers.rules.joining import JoiningRule
from coldchain.simulator.schedulers.rules.keep_alives import KeepAliveRule
from coldchain.simulator.schedulers.rules.orders import OrderRule
from coldchain.simulator.schedulers.rules.rule import Rule
from coldchain.simulator.schedulers.rules.steering import RouterRule, ScalerRule


class Scheduler:
    """It acts through the cluster's `create`, `prewarm` and `assign`, and by removing idle environments.

    It must not read the end of a setup that still lies ahead.
    """

    def __init__(self, cluster: SimulatedCluster, knowledge: Knowledge) -> None:
        self.cluster, self.knowledge = cluster, knowledge
        self.tasks: Tasks = cluster.tasks
        self.timers: Timers = cluster.timers
        self.environments: Environments = cluster.environments
        self.machines: Machines = cluster.environments.machines
        self.prewarm_at: memoryview = blank(self.tasks.pools, np.int64)  # a reminder counts only at this time
        self.to_prewarm: list[int] = []
        self.tells_of_prewarms = True

    def follow(self, rules: dict[str, Any], default_keep_alive: int) -> None:
        """Take up the policy of the next run. Its rules are by decision, in the order in which they hear of events."""
        self.preference: Preference = rules.pop("reuse")
        self.order: OrderRule = rules["order"]
        self.eviction: EvictionRule = rules["eviction"]
        self.keep_alive: KeepAliveRule = rules["keep-alive"]
        self.joining: JoiningRule = rules["dependencies"]
        self.router: RouterRule = rules["routing"]
        self.scaler: ScalerRule = rules["scaling"]
        self.rules: list[Rule] = list(rules.values())
        self.looks_ahead, self.default_keep_alive = self.joining.looks_ahead, default_keep_alive

    def begin(self) -> None:
        """A run begins, on an empty cluster."""
        self.cluster.expiry.reset(self.default_keep_alive)
        self.environments.reset(
            self.preference, self.order.ranks_pools, self.scaler.on_demand, self.router.takes_unready
        )
        self.is_woken = self.is_over = False
        self.to_prewarm.clear()
        self.listeners: list[Rule] = []
        self.tells_of_joins = False
        for rule in self.rules:
            rule.reset()
            self.cluster.loads.is_counted |= rule.reads_loads
            self.tells_of_joins |= rule.hears_joins
            if rule.listens:
                self.listeners.append(rule)
        self.cluster.may_withdraw = self.looks_ahead and self.cluster.can_fail
        self.has_listeners = len(self.listeners) > 0

    # What the engine tells it

    def arrived(self, job: int) -> None:
        if self.knowledge.hides:
            self.knowledge.veil(job)
        if self.has_listeners:
            for rule in self.listeners:
                rule.arrived(job)
        for position in range(self.tasks.job_start[job], self.tasks.job_start[job + 1]):
            if self.tasks.row[self.tasks.job_tasks[position]].unended_parents == 0:
                self.admit(self.tasks.job_tasks[position])

    def unblocked(self, task: int) -> None:
        """The last parent of a task that has no place yet has ended, which settles its release."""
        if self.knowledge.hides and not self.knowledge.is_seen(task):
            for seen in self.knowledge.unveil(task):
                for rule in self.listeners:
                    rule.revealed(seen, task)
        if not self.looks_ahead:
            self.admit(task)
        elif self.tasks.row[task].state == BLOCKED:  # its parents ended sooner than expected
            self.timers.plan(max(self.joining.time_to_join(task), self.tasks.now), TASK_JOINS | task)

    def ended(self, task: int) -> None:
        if self.has_listeners:
            for rule in self.listeners:
                rule.ended(task)
        self.vacated(task, PLACED)
        self.settle(self.tasks.row[task].slot, True)

    def drop(self, task: int, state: int, outcome: int) -> None:
        """A task that was in that state has failed, been withdrawn or been skipped. Its row has the new state."""
        if state == QUEUED:
            self.dequeue(task)
        self.cluster.take_back(task, state)
        for rule in self.listeners:
            rule.dropped(task, state, outcome)
        if state >= IN_LINE:
            self.vacated(task, state)
            self.settle(self.tasks.row[task].slot, True)

    def started(self, task: int) -> None:
        for rule in self.listeners:
            rule.started(task)

    def set_up(self, slot: int) -> None:
        for rule in self.listeners:
            rule.set_up(slot)
        if self.environments.is_permanent(slot):
            self.changed(self.environments.machine_of(slot), self.environments.pool_of(slot))
        self.settle(slot, False)

    def settle(self, slot: int, after_task: bool) -> None:
        """The environment falls idle, if nothing keeps it from that."""
        is_held = self.environments.is_permanent(slot) or self.environments.is_setting_up(slot)
        if self.environments.tasks_in(slot) == 0 and not is_held:
            self.environments.make_idle(slot)
            if self.environments.is_retired(slot):
                self.environments.remove(slot, self.tasks.now)
            else:
                self._idled(slot, after_task)

    def remind(self, kind: int, subject: int) -> None:
        """Of what it had planned for now."""
        if kind == TASK_JOINS and self._may_join(subject):
            self.join(subject)
        elif kind == PREWARM:
            self.to_prewarm.append(subject)
        elif kind == TOKEN_DUE:
            self.changed(-1, subject)
        elif kind == WAKE:
            self.is_woken = True

    def dispatch(self) -> None:
        """An instant: all that happens now has been told. Place what can be placed."""

    def winds_down(self) -> bool:
        """Every task has ended. Whether time must still pass, such as for a shared setup's end to be known."""
        self.is_over = True
        return self.cluster.setups.size > 0

    def stall(self) -> Exception:
        """Tasks are left, and nothing more will happen."""
        if not (self.cluster.has_events or self.router.binds):
            return RuntimeError("The engine stalled with tasks left. Please report this as a bug.")
        cause = "Every machine that could take them is down for ever, or too full of permanent environments"
        if self.router.binds:
            cause = "Each waits for one machine, which is too small, down for ever, or barred by the family's maximum"
        return NoRoomError(
            f"Tasks are left waiting with nothing more to happen, so the run cannot end. {cause}. "
            "Change that, or give [calls] a max_wait."
        )

    # What each scheduler does in its own way

    def join(self, task: int) -> None:
        """Its time to join the queue has come."""

    def dequeue(self, task: int) -> None:
        """It leaves the queue without a place."""

    def vacated(self, task: int, state: int) -> None:
        """It has left its environment, in which it had that state."""

    def lose(self, slot: int) -> int:
        """The platform has retired the environment. Returns a task that was promised it, or -1."""
        return -1

    def changed(self, machine: int, pool: int) -> None:
        """The platform has changed what a machine can take, or whether a pool may grow. Either may be -1."""

    def prewarmed(self, slot: int) -> None:
        """The environment has ended its setup with no task to run."""

    def prewarm(self, pool: int) -> None:
        """Start an environment, but only in unused memory."""

    # What they have in common

    def admit(self, task: int) -> None:
        """Its parents no longer keep it out of the queue."""
        time = self.tasks.row[task].release
        if self.looks_ahead and (not self.knowledge.hides or self.knowledge.is_seen(task)):
            time = self.joining.time_to_join(task)
        if time <= self.tasks.now:
            self.join(task)
        elif time != NEVER:
            self.timers.plan(time, TASK_JOINS | task)

    def tell_joined(self, task: int) -> None:
        if self.tells_of_joins:
            for rule in self.listeners:
                rule.joined(task)

    def assign(self, task: int, slot: int) -> None:
        self.cluster.assign(task, slot)
        if self.has_listeners:
            for rule in self.listeners:
                rule.assigned(task)

    def prewarm_due(self) -> None:
        for pool in self.to_prewarm:
            if (
                self.prewarm_at[pool] == self.tasks.now
                and self.environments.count_alive(pool) == 0
                and not self.is_over
            ):
                self.prewarm(pool)
        self.to_prewarm.clear()

    def _may_join(self, task: int) -> bool:
        """Since this was planned it may have joined, or a parent's assignment may have been taken back."""
        if self.tasks.row[task].state == BACKING_OFF:
            return self.tasks.row[task].release <= self.tasks.now
        return self.tasks.row[task].state == BLOCKED and not (
            self.looks_ahead and self.tasks.row[task].unassigned_parents
        )

    def _idled(self, slot: int, after_task: bool) -> None:
        if not self.keep_alive.is_fixed:
            lifetime = self._lifetime(slot, after_task)
        else:
            lifetime = NEVER if self.scaler.keeps_alive else AS_THE_PLATFORM
        if not after_task:
            if self.tells_of_prewarms:
                for rule in self.listeners:
                    rule.prewarmed(slot)
            self.prewarmed(slot)
        if lifetime != AS_THE_PLATFORM or self.cluster.expiry.is_set_by_platform:
            self.cluster.expiry.begin(slot, lifetime)

    def _lifetime(self, slot: int, after_task: bool) -> int:
        lifetime, pool = self.keep_alive.lifetime(slot, after_task), self.environments.pool_of(slot)
        self.prewarm_at[pool] = NEVER
        if self.keep_alive.prewarm_after != NEVER:
            self.prewarm_at[pool] = self.tasks.now + self.keep_alive.prewarm_after
            self.timers.plan(self.prewarm_at[pool], PREWARM | pool)
        return lifetime
