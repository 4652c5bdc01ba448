"""The central scheduler for policies that may leave a task waiting though it could be placed. Compiled."""

from typing import Any

import numpy as np

from coldchain.arrays import LOW_HALF, NEVER, blank
from coldchain.errors import ColdchainError
from coldchain.simulator.cluster.cluster import Cluster
from coldchain.simulator.kernel.carry import Carry
from coldchain.simulator.kernel.heaps import Heap
from coldchain.simulator.schedulers.central import CentralScheduler
from coldchain.simulator.schedulers.hedges import Hedges
from coldchain.simulator.schedulers.knowledge import Knowledge
from coldchain.simulator.schedulers.rules.steering import RouterRule, ScalerRule
from coldchain.simulator.schedulers.turnover import Turnover


class SteeredScheduler(CentralScheduler):
    """It adds a router, a scaler, `hedge` and `sparing`."""

    def __init__(self, cluster: Cluster, knowledge: Knowledge) -> None:
        CentralScheduler.__init__(self, cluster, knowledge)
        self.is_steered = True
        self.hedges: Hedges = Hedges(self.placer)
        # Each holds (key, ticket).
        self.declined: Heap = Heap()  # out of the queue until the instant is over
        self.unasked: Heap = Heap()
        self.node_of: memoryview = blank(self.tasks.count, np.int32)  # in the queue, or -1 once the router was asked
        self.in_flight: memoryview = blank(self.tasks.pools, np.int64)
        self.task_events = self.assigned = (
            0  # tasks that have joined, been assigned or ended; and those that are assigned
        )

    def follow(self, rules: dict[str, Any], waiting: str, dependencies: str) -> None:
        CentralScheduler.follow(self, rules, waiting, dependencies)
        self.router: RouterRule = rules["routing"]
        self.scaler: ScalerRule = rules["scaling"]
        self.router.placer = self.scaler.placer = self.placer
        self.on_demand, self.takes_unready = self.scaler.on_demand, self.router.takes_unready
        self.is_over, self.is_sparing = False, dependencies == "sparing"
        self.turnover: Turnover = Turnover(self.environments)
        self.is_hedging = waiting == "hedge"

    def arrived(self, job: int) -> None:
        if self.is_hedging:
            for position in range(self.tasks.job_start[job], self.tasks.job_start[job + 1]):
                self.hedges.count(self.tasks.job_tasks[position], 1)
        CentralScheduler.arrived(self, job)

    def ended(self, task: int) -> None:
        CentralScheduler.ended(self, task)
        self.in_flight[self.tasks.row[task].pool] -= 1
        self.task_events, self.assigned = self.task_events + 1, self.assigned - 1
        if self.is_sparing:
            self.turnover.note_end(self.tasks.row[task].pool)
        if self.is_hedging:
            self._serve_hedge(self.tasks.row[task].slot)

    def idled(self, slot: int, after_task: bool) -> int:
        lifetime = CentralScheduler.idled(self, slot, after_task)
        if not after_task:
            self.tell_prewarmed(slot)
        if self.is_hedging and not after_task:
            self.hedges.note_taken(slot)
            self._serve_hedge(slot)
        return NEVER if self.scaler.keeps_alive and self.keep_alive.is_fixed else lifetime

    def dispatch(self) -> None:
        if not self.is_over:
            self._steer()
        elif self.scaler.winds_down():
            self.scaler.act()

    def _steer(self) -> None:
        placer = self.placer
        CentralScheduler.dispatch(self)
        self._restore()
        started = placer.started
        self.is_woken = placer.alarms.least <= self.tasks.now
        while placer.alarms.least <= self.tasks.now:
            placer.alarms.pop()
        self.scaler.act()
        # What it has started may take tasks, whose children may join, of which it must hear in turn.
        while placer.started != started and self.queue.size:
            CentralScheduler.dispatch(self)
            self._restore()
            started, self.is_woken = placer.started, False
            self.scaler.act()
        self.alarm = min(self.alarm, self.scaler.alarm, placer.alarms.least)

    def join(self, task: int) -> None:
        """Under `sparing`, a task does not hold an environment ahead of its release if others could be using it."""
        release = self.tasks.row[task].release
        is_early = self.is_sparing and release > self.tasks.now
        if not (
            is_early
            and self.turnover.expects_several_ends(
                self.tasks.row[task].pool, self.knowledge.release(task) - self.tasks.now
            )
        ):
            CentralScheduler.join(self, task)
        elif release != NEVER:  # otherwise it is admitted again when its last parent ends
            self.held.push(release, task)

    def run_pass(self) -> None:
        queue = self.queue
        for position in range(self.joiners):
            task = self.joiner_ticket[position] & LOW_HALF
            self.node_of[task] = queue.push(self.joiner_key[position], self.joiner_ticket[position])
            self.in_flight[self.tasks.row[task].pool] += 1
            self.task_events += 1
            self.scaler.joined(task)
            if self.router.sees_all:
                self.unasked.push(self.joiner_key[position], self.joiner_ticket[position])
        self.joiners = 0
        while not (self.restarts_pass and self.joiners):
            task = queue.first()
            if task >= 0:
                self._offer(task, queue.lines.root[self.tasks.row[task].pool])
            elif self.unasked.size:
                task = self.unasked.pop() & LOW_HALF
                if self.node_of[task] >= 0:
                    self._offer(task, self.node_of[task])
            else:
                break

    def place(self, task: int, slot: int) -> None:
        self.task_events, self.assigned = self.task_events + 1, self.assigned + 1
        if self.is_hedging:
            self.hedges.note_taken(slot)
            self.hedges.count(task, -1)
        CentralScheduler.place(self, task, slot)

    def carry_over(self, carry: Carry) -> None:
        CentralScheduler.carry_over(self, carry)
        self.hedges.lines.carry_over(carry, self.tasks.pools)
        self.node_of = blank(self.tasks.count, np.int32)

    def winds_down(self) -> bool:
        """Setups that are under way end too, so that those environments can expire."""
        self.is_over = True
        self.alarm = self.scaler.alarm if self.scaler.winds_down() else NEVER
        return self.alarm != NEVER or self.cluster.events.size > 0

    def stall(self) -> Exception:
        waiting = f"{self.queue.size:,} task{'s' * (self.queue.size != 1)} waiting"
        if self.queue.size and self.queue.first() >= 0 and self.router.name:
            return ColdchainError(
                f"{self.router.name}.route left {waiting} with nothing more to happen, so the run cannot end. "
                "Place them, or ask to be called again with cluster.wake_in."
            )
        if self.scaler.name:
            return ColdchainError(
                f"{self.scaler.name}.tick and its other methods left {waiting} for an environment, with nothing more "
                "to happen, so the run cannot end. Start one, set an interval, or leave on_demand on."
            )
        return CentralScheduler.stall(self)

    def _offer(self, task: int, node: int) -> None:
        queue, pool = self.queue, self.tasks.row[task].pool
        key, ticket = queue.lines.nodes[node].key, queue.lines.nodes[node].tie
        queue.remove(pool, node)
        self.node_of[task] = -1
        is_full = self.environments.vacancy(pool) < 0
        if not (is_full and self.is_hedging and self.hedges.take(task, self.router)):
            slot = self.placer.worth_waiting_for(pool) if is_full and self.waits else -1
            if slot < 0:
                slot = self.router.route(task)
            if slot >= 0:
                self.place(task, slot)
            else:
                self.declined.push(key, ticket)
        queue.refresh(pool)

    def _restore(self) -> None:
        while self.declined.size:
            key = self.declined.least
            self.queue.push(key, self.declined.pop())

    def _serve_hedge(self, slot: int) -> None:
        task = self.hedges.taker_of(slot)
        if task >= 0:
            self.place(task, slot)
            self.queue.refresh(self.tasks.row[task].pool)
