"""One queue for the whole cluster: the paper's scheduler, and the policies built on it. Compiled."""

from typing import Any

import numpy as np

from coldchain.arrays import LOW_HALF, NEVER, blank, unset, view
from coldchain.simulator.cluster.cluster import Cluster
from coldchain.simulator.kernel.carry import Carry
from coldchain.simulator.kernel.heaps import Heap
from coldchain.simulator.kernel.sentinels import JOINED
from coldchain.simulator.schedulers.forecast import Forecast
from coldchain.simulator.schedulers.knowledge import Knowledge
from coldchain.simulator.schedulers.placer import Placer
from coldchain.simulator.schedulers.ruled import RuledScheduler
from coldchain.simulator.schedulers.rules.eviction_plans import EvictionRule
from coldchain.simulator.schedulers.rules.orders import OrderRule
from coldchain.simulator.schedulers.rules.placements import PlacementRule
from coldchain.simulator.schedulers.rules.rule import Rule
from coldchain.simulator.schedulers.task_queue import TaskQueue


class CentralScheduler(RuledScheduler):
    def __init__(self, cluster: Cluster, knowledge: Knowledge) -> None:
        RuledScheduler.__init__(self, cluster, knowledge)
        count = self.tasks.count
        self.forecast: Forecast = Forecast(cluster, knowledge)
        self.queue: TaskQueue = TaskQueue(self.tasks, self.environments, self.forecast)
        self.placer: Placer = Placer(cluster, self.forecast, self.queue)
        self.held: Heap = Heap()  # (time to join, task)
        self.lead: memoryview = blank(count, np.int64)
        # Tasks that have joined since the pass began. A ticket is the batch it joined in, then its number.
        self.joiner_key: memoryview = unset(count, np.int64)
        self.joiner_ticket: memoryview = unset(count, np.int64)
        self.is_steered = False

    def follow(self, rules: dict[str, Any], waiting: str, dependencies: str) -> None:
        """Take up the policy of the next run. Its rules are by decision."""
        self.order: OrderRule = rules["order"]
        self.placement: PlacementRule = rules["placement"]
        self.eviction: EvictionRule = rules["eviction"]
        self.keep_alive = rules["keep-alive"]
        self.rules = [rule for rule in rules.values() if isinstance(rule, Rule)]
        self.preference = rules["reuse"]
        self.watches_vacancies = self.order.ranks_pools
        self.waits = waiting != "nowait"
        self.is_patient = waiting in ("patient", "hedge")
        self.looks_ahead = dependencies != "def"
        self.restarts_pass = dependencies == "stbr"
        self.joins_in_time = dependencies in ("jit", "ahead", "sparing")
        self.prepares_descendants = dependencies in ("ahead", "sparing")

    def begin(self) -> None:
        RuledScheduler.begin(self)
        self.joiners = 0
        self.batch = 0
        self.forecast.reset(self.is_patient)
        self.queue.reset(self.order, self.waits)
        self.placer.reset(self.placement, self.eviction, self.waits)
        self.held.clear()
        self.forecasts = self.waits or self.joins_in_time
        for rule in self.rules:
            self.forecasts |= rule.reads_ahead or (self.looks_ahead and rule.reads_releases)
        if self.prepares_descendants:
            self._find_leads()

    def arrived(self, job: int) -> None:
        tasks = self.tasks
        if self.has_listeners:
            self.tell_arrived(job)
        for position in range(tasks.job_start[job], tasks.job_start[job + 1]):
            if tasks.row[tasks.job_tasks[position]].unended_parents == 0:
                self._admit(tasks.job_tasks[position])

    def unblocked(self, task: int) -> None:
        if not self.looks_ahead:
            self._admit(task)
        elif self.tasks.row[task].unassigned_parents != JOINED:  # its parents ended sooner than expected
            self.held.push(max(self._time_to_join(task), self.tasks.now), task)

    def ended(self, task: int) -> None:
        if self.has_listeners:
            self.tell_ended(task)
        is_news = self.forecasts and self.forecast.can_err and self.forecast.correct(task)
        if self.waits:
            slot, pool = self.tasks.row[task].slot, self.tasks.row[task].pool
            if self.environments.by_slot[slot].taken < self.environments.by_pool[pool].concurrency:
                self.forecast.forget(slot)
            elif is_news:
                self.forecast.offer(slot)
                self.queue.refresh(pool)

    def idled(self, slot: int, after_task: bool) -> int:
        if not after_task:
            self.forecast.forget(slot)
        return RuledScheduler.idled(self, slot, after_task)

    def dispatch(self) -> None:
        self.place_all()
        if self.prewarms.size:
            self.prewarm_due()
        self.alarm = min(self.held.least, self.prewarms.least)

    def place_all(self) -> None:
        queue, now = self.queue, self.tasks.now
        while self.held.least <= now:
            task = self.held.pop()
            if self.tasks.row[task].unassigned_parents != JOINED:
                self.join(task)
        while self.joiners or queue.size:
            if self.environments.changes or queue.timers.least <= now:
                queue.begin_pass()
            # The common case, one newcomer without a rival, need not enter the queue.
            if self.joiners == 1 and not self.is_steered and (queue.size == 0 or queue.first() < 0):
                task = self.joiner_ticket[0] & LOW_HALF
                slot = self.placer.find_or_create(self.tasks.row[task].pool)
                self.joiners = 0
                if slot < 0:
                    queue.push(self.joiner_key[0], self.joiner_ticket[0])
                    break
                self.place(task, slot)
            else:
                self.run_pass()
            if not self.joiners:
                break
        self.batch += 1

    def carry_over(self, carry: Carry) -> None:
        count = self.tasks.count
        new_row: memoryview = view(carry.new_row, np.int32)
        # A task that is gone may still have a time in `held`, and that stays an instant.
        self.tasks.row[count].unassigned_parents = JOINED
        self.held.renumber(new_row)
        self.batch = self.queue.carry_over(new_row)
        self.joiner_key, self.joiner_ticket = blank(count, np.int64), blank(count, np.int64)
        RuledScheduler.carry_over(self, carry)
        if self.prepares_descendants:
            self.lead = blank(count, np.int64)
            self._find_leads()

    def _admit(self, task: int) -> None:
        """Its parents no longer keep it out of the queue."""
        time = self._time_to_join(task)
        if time <= self.tasks.now:
            self.join(task)
        elif time != NEVER:
            self.held.push(time, task)

    def _time_to_join(self, task: int) -> int:
        if not self.joins_in_time:
            return self.tasks.now if self.looks_ahead else self.tasks.row[task].release
        pool = self.tasks.row[task].pool
        if self.prepares_descendants and not self.forecast.is_reliable():
            return self.tasks.row[task].release  # NEVER, until its last parent is seen to end
        if self.prepares_descendants and self.machines.unused.largest >= self.environments.by_pool[pool].memory:
            return self.knowledge.release(task) - self.lead[task]
        return self.knowledge.release(task) - self.environments.by_pool[pool].setup

    def _find_leads(self) -> None:
        """How long before its release each task must be placed for its descendants, too, to be set up in time."""
        tasks = self.tasks
        for position in range(tasks.count - 1, -1, -1):
            task = tasks.graph.order[position]
            lead = self.environments.by_pool[tasks.row[task].pool].setup
            for edge in range(tasks.row[task].first_child, tasks.row[task + 1].first_child):
                lead = max(lead, self.lead[tasks.children[edge]] - self.knowledge.duration(task) - tasks.overhead)
            self.lead[task] = lead

    def join(self, task: int) -> None:
        self.tasks.row[task].unassigned_parents = JOINED
        self.joiner_key[self.joiners] = self.order.key(task)
        self.joiner_ticket[self.joiners] = self.batch << 32 | task
        self.joiners += 1

    def run_pass(self) -> None:
        queue = self.queue
        for position in range(self.joiners):
            queue.push(self.joiner_key[position], self.joiner_ticket[position])
        self.joiners = 0
        while not (self.restarts_pass and self.joiners):
            task = queue.first()
            if task < 0:
                break
            pool = self.tasks.row[task].pool
            queue.remove(pool, queue.lines.root[pool])
            self.place(task, self.placer.find_or_create(pool))
            queue.refresh(pool)

    def place(self, task: int, slot: int) -> None:
        tasks = self.tasks
        if self.forecasts:
            self.forecast.expect(task, slot)
        self.cluster.assign(task, slot)
        if self.has_listeners:
            self.tell_assigned(task)
        if (
            self.waits
            and self.environments.by_slot[slot].taken >= self.environments.by_pool[tasks.row[task].pool].concurrency
        ):
            self.forecast.offer(slot)
        if self.looks_ahead:
            self.batch += 1
            for edge in range(tasks.row[task].first_child, tasks.row[task + 1].first_child):
                child = tasks.children[edge]
                tasks.row[child].unassigned_parents -= 1
                if tasks.row[child].unassigned_parents == 0:
                    self._admit(child)

    def prewarm(self, pool: int) -> None:
        self.placer.start(pool, -1, False)
