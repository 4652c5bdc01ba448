"""One queue for the whole cluster: the paper's scheduler, and the policies built on it. Compiled."""

from typing import Any

import numpy as np

from coldchain.arrays import LOW_HALF, NEVER, unset
from coldchain.errors import ColdchainError
from coldchain.results.states import OK, QUEUED
from coldchain.simulator.cluster.cluster import SimulatedCluster
from coldchain.simulator.kernel.carry import Carry
from coldchain.simulator.kernel.events import SCALER_DUE, TASK_JOINS
from coldchain.simulator.kernel.heaps import Heap
from coldchain.simulator.schedulers.forecast import Forecast
from coldchain.simulator.schedulers.knowledge import Knowledge
from coldchain.simulator.schedulers.machine_queue import MachineQueue
from coldchain.simulator.schedulers.placer import Placer
from coldchain.simulator.schedulers.rules.waiting import WaitingRule
from coldchain.simulator.schedulers.scheduler import Scheduler
from coldchain.simulator.schedulers.task_queue import TaskQueue
from coldchain.units import format_counts


class CentralScheduler(Scheduler):
    """Unless a rule steers, a task that can be placed is placed, which allows short cuts."""

    def __init__(self, cluster: SimulatedCluster, knowledge: Knowledge) -> None:
        Scheduler.__init__(self, cluster, knowledge)
        self.forecast: Forecast = Forecast(cluster, knowledge)
        self.common_queue: TaskQueue = TaskQueue(cluster, self.forecast)
        self.has_machine_queue = False
        self.placer: Placer = Placer(cluster, self.forecast)
        # Each holds (key, ticket), and is empty between instants.
        self.declined: Heap = Heap()  # out of the queue until the instant is over
        self.unasked: Heap = Heap()
        self.unbound: Heap = Heap()
        self._allocate_joiners()
        self.timers.allow(SCALER_DUE, 1)
        self.tasks.take_along(self)

    def follow(self, rules: dict[str, Any], default_keep_alive: int) -> None:
        Scheduler.follow(self, rules, default_keep_alive)
        self.waiting: WaitingRule = rules["waiting"]
        self.waiting.placer = self.joining.placer = self.router.placer = self.scaler.placer = self.placer
        self.waits = self.waiting.waits and not self.router.binds
        if self.router.binds and not self.has_machine_queue:
            self.machine_queue: MachineQueue = MachineQueue(self.cluster, self.forecast)
            self.has_machine_queue = True
        self.queue: TaskQueue = self.machine_queue if self.router.binds else self.common_queue
        self.placer.reset(self.queue, rules["placement"], self.eviction, self.waits)

    def begin(self) -> None:
        self.forecast.reset()
        self.common_queue.reset(self.order, self.waits)
        if self.router.binds:
            self.machine_queue.reset(self.order, self.waits)
        Scheduler.begin(self)
        self.joiners = 0
        self.forecasts = self.is_steered = False
        for rule in self.rules:
            self.forecasts |= rule.reads_ahead or (self.looks_ahead and rule.reads_releases)
            self.is_steered |= rule.steers
        # As released, `greedy-dual` does not hear of what `histogram` pre-warms, unless a rule steers.
        self.tells_of_prewarms = self.is_steered

    def move_on(self, carry: Carry) -> None:
        self._allocate_joiners()

    def join(self, task: int) -> None:
        if not (self.is_steered and self.joining.defers(task)):
            self.tasks.row[task].state = QUEUED
            self.joiner_key[self.joiners] = self.order.key(task)
            self.joiner_ticket[self.joiners] = self.queue.batch << 32 | task
            self.joiners += 1
        elif self.tasks.row[task].release != NEVER:  # otherwise it is admitted again when its last parent ends
            self.timers.plan(self.tasks.row[task].release, TASK_JOINS | task)

    def dequeue(self, task: int) -> None:
        self._enqueue_joiners()
        self.queue.remove(task)
        self.queue.refresh(self.tasks.row[task].pool)

    def vacated(self, task: int, state: int) -> None:
        is_news = self.forecasts and self.forecast.can_err
        if is_news and self.tasks.row[task].state == OK:
            is_news = self.forecast.correct(task)
        elif is_news:
            self.forecast.drop(task, state)
        if self.waits:
            slot = self.tasks.row[task].slot
            if not self.environments.is_full(slot):
                self.forecast.forget(slot)
            elif is_news:
                self.forecast.offer(slot)
                self.queue.refresh(self.tasks.row[task].pool)
            if self.is_steered:
                self._serve(slot)

    def lose(self, slot: int) -> int:
        self.forecast.forget(slot)
        return self.waiting.loser_of(slot)

    def retire(self, slot: int) -> None:
        """It takes no more tasks, but for one that counted on it."""
        task = self.lose(slot)
        if task >= 0:
            self._place(task, slot)
        self.placer.retire(slot)

    def changed(self, machine: int, pool: int) -> None:
        if pool >= 0:
            self.queue.refresh(pool)

    def prewarmed(self, slot: int) -> None:
        self.forecast.forget(slot)
        self._serve(slot)

    def prewarm(self, pool: int) -> None:
        self.placer.start(pool, -1, False)

    def dispatch(self) -> None:
        if self.is_over:
            if self.scaler.winds_down():
                self.scaler.act()
        elif self.is_steered:
            self._steer()
        else:
            self._place_all()

    def winds_down(self) -> bool:
        """Where a rule steers, setups that are under way end too, so that those environments can expire."""
        self.is_over = True
        self.timers.set(self.scaler.alarm if self.scaler.winds_down() else NEVER, SCALER_DUE)
        return Scheduler.winds_down(self) or (self.is_steered and self.timers.earliest != NEVER)

    def stall(self) -> Exception:
        waiting = f"{format_counts({'tasks': self.queue.size})} waiting"
        if self.queue.size and self.queue.first() >= 0 and self.router.name:
            return ColdchainError(
                f"{self.router.name}.route left {waiting} with nothing more to happen, so the run cannot end. "
                "Place them, or ask to be called again with cluster.wake_in."
            )
        if self.queue.size and self.scaler.name and self.machines.up.largest and not self.router.binds:
            return ColdchainError(
                f"{self.scaler.name}.tick and its other methods left {waiting} for an environment, with nothing more "
                "to happen, so the run cannot end. Start one, set an interval, or leave on_demand on."
            )
        return Scheduler.stall(self)

    def _allocate_joiners(self) -> None:
        """Tasks that have joined since the pass began. A ticket is the batch that it joined in, then its number."""
        self.joiner_key: memoryview = unset(self.tasks.count, np.int64)
        self.joiner_ticket: memoryview = unset(self.tasks.count, np.int64)

    def _steer(self) -> None:
        """What the scaler starts may take tasks, whose children may join, of which it must hear in turn."""
        while True:
            self._place_all()
            while self.declined.size:
                key = self.declined.least
                self.queue.push(key, self.declined.pop())
            started = self.placer.started
            self.scaler.act()
            self.is_woken = False
            if not self.joiners and (self.placer.started == started or self.queue.size == 0):
                break
        self.timers.set(self.scaler.alarm, SCALER_DUE)

    def _place_all(self) -> None:
        while self.joiners or self.queue.size:
            if self.environments.changes or self.queue.worth_waiting.least <= self.tasks.now:
                self.queue.begin_pass()
            if self.joiners == 1 and not self.is_steered and (self.queue.size == 0 or self.queue.first() < 0):
                self._place_newcomer()
            else:
                self._run_pass()
            if not self.joiners:
                break
        self.queue.batch += 1
        if self.to_prewarm:
            self.prewarm_due()

    def _place_newcomer(self) -> None:
        """The common case, one without a rival, need not enter the queue."""
        task, self.joiners = self.joiner_ticket[0] & LOW_HALF, 0
        self.tell_joined(task)
        pool = self.tasks.row[task].pool
        is_barred = self._is_at_limit() and pool != self.environments.waiting_pool
        slot = -1 if is_barred else self.placer.find_or_create(pool)
        if slot >= 0:
            self._place(task, slot)
        else:
            self.queue.push(self.joiner_key[0], self.joiner_ticket[0])

    def _run_pass(self) -> None:
        self._enqueue_joiners()
        while not (self.joiners and self.joining.restarts_pass):
            task = self._next_to_try()
            if task < 0:
                break
            pool = self.tasks.row[task].pool
            if self.is_steered:
                self._offer(task, pool)
            else:
                slot = self.placer.find_or_create(pool)
                if slot >= 0:  # otherwise its pool has no token, and another has just evicted its free place
                    self.queue.remove(task)
                    self._place(task, slot)
            self.queue.refresh(pool)

    def _next_to_try(self) -> int:
        if self._is_at_limit():
            self.unasked.clear()
            waiting_pool = self.environments.waiting_pool  # its tasks are no calls
            return self.queue.first_of(waiting_pool) if waiting_pool >= 0 else -1
        task = self.queue.first()
        while task < 0 and self.unasked.size:
            task = self.unasked.pop() & LOW_HALF
            task = task if self.queue.holds(task) else -1
        return task

    def _is_at_limit(self) -> bool:
        return self.cluster.in_flight + self.cluster.placeless >= self.cluster.limit

    def _enqueue_joiners(self) -> None:
        if self.router.binds:
            self._bind_joiners()
        for position in range(self.joiners):
            self.queue.push(self.joiner_key[position], self.joiner_ticket[position])
            self.tell_joined(self.joiner_ticket[position] & LOW_HALF)
            if self.router.sees_all:
                self.unasked.push(self.joiner_key[position], self.joiner_ticket[position])
        self.joiners = 0

    def _bind_joiners(self) -> None:
        """In the order of their tickets."""
        for position in range(self.joiners):
            self.unbound.push(0, self.joiner_ticket[position])
        while self.unbound.size:
            task = self.unbound.pop() & LOW_HALF
            self.machine_queue.machine_of.of[task] = self.router.bind(task)

    def _offer(self, task: int, pool: int) -> None:
        node = self.queue.remove(task)
        key, ticket = self.queue.lines.nodes[node].key, self.queue.lines.nodes[node].tie
        may_wait = self.waits and self.environments.vacancy(pool) < 0
        if may_wait and self.waiting.keeps(task, self.router):
            self.cluster.promise(task)
        else:
            slot = self.placer.worth_waiting_for(pool) if may_wait else -1
            if slot < 0:
                slot = self.router.route(task)
            if slot >= 0:
                self._place(task, slot)
            else:
                self.declined.push(key, ticket)

    def _serve(self, slot: int) -> None:
        task = self.waiting.taker_of(slot)
        if task >= 0:
            self._place(task, slot)
            self.queue.refresh(self.tasks.row[task].pool)

    def _place(self, task: int, slot: int) -> None:
        if self.forecasts:
            self.forecast.expect(task, slot)
        self.assign(task, slot)
        if self.waits and self.environments.is_full(slot):
            self.forecast.offer(slot)
        if self.looks_ahead:
            self.queue.batch += 1
            for edge in range(self.tasks.row[task].first_child, self.tasks.row[task + 1].first_child):
                child = self.tasks.children[edge]
                self.tasks.row[child].unassigned_parents -= 1
                if self.tasks.row[child].unassigned_parents == 0:
                    self.admit(child)
