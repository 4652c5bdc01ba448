"""The engine's side of users' rules: each asks the user's code, and checks the answer. Compiled."""

from typing import Any

import numpy as np

from coldchain.arrays import NEVER, blank
from coldchain.errors import ColdchainError
from coldchain.simulator.plugins.bases import Order, Router, Scaler
from coldchain.simulator.plugins.controller import Controller
from coldchain.simulator.plugins.controls import Cluster
from coldchain.simulator.plugins.guarded import Guarded
from coldchain.simulator.plugins.viewer import Viewer
from coldchain.simulator.plugins.views import Environment, Machine
from coldchain.simulator.schedulers.rules.eviction_plans import PlannedEviction
from coldchain.simulator.schedulers.rules.keep_alives import KeepAliveRule
from coldchain.simulator.schedulers.rules.orders import OrderRule
from coldchain.simulator.schedulers.rules.placements import PlacementRule
from coldchain.simulator.schedulers.rules.steering import RouterRule, ScalerRule

_EXACT = 2**53


class CustomOrder(OrderRule):
    """It is called for every task, so it calls the user's method itself."""

    def connect(self, user: Guarded, viewer: Viewer, controller: Controller | None) -> None:
        self.user, self.viewer, self.ask = user, viewer, user.method("key")
        self.listens = user.overrides(Order, "observe")
        self.as_float: memoryview[float] = blank(1, np.float64)
        self.as_bits: memoryview = np.asarray(self.as_float).view(np.int64).data

    def ended(self, task: int) -> None:
        self.user.call("observe", self.viewer.family(self.tasks.row[task].pool), self.tasks.row[task].duration)

    def key(self, task: int) -> int:
        """The user's number, as an int64 that sorts as it does."""
        shown = self.viewer.task(task)
        try:
            value = self.ask(shown)
        except (Exception, SystemExit) as error:
            raise self.user.failure("key", error) from error
        if not ((type(value) is float and value == value) or (type(value) is int and abs(value) <= _EXACT)):
            value = self.user.checked_number("key", value)
        self.as_float[0] = value
        bits = self.as_bits[0]
        return bits if bits >= 0 else -(bits & NEVER)


class CustomPlacement(PlacementRule):
    def connect(self, user: Guarded, viewer: Viewer, controller: Controller | None) -> None:
        self.user, self.viewer = user, viewer

    def choose(self, family: int) -> int:
        need, views = self.environments.by_pool[family].memory, []
        machine = self.machines.unused.first_with(need)
        while machine >= 0:
            views.append(self.viewer.machine(machine))
            machine = self.machines.unused.next_with(need, machine)
        return self.user.choose(self.viewer.family(family), tuple(views))


class CustomEviction(PlannedEviction):
    def connect(self, user: Guarded, viewer: Viewer, controller: Controller | None) -> None:
        self.user, self.viewer = user, viewer

    def rank(self, slot: int) -> float:
        return self.user.number("rank", self.viewer.environment(slot))

    def cost(self, slot: int) -> float:
        return self.user.cost(self.viewer.environment(slot))


class CustomKeepAlive(KeepAliveRule):
    def connect(self, user: Guarded, viewer: Viewer, controller: Controller | None) -> None:
        self.user, self.viewer = user, viewer

    def lifetime(self, slot: int, after_task: bool) -> int:
        return self.user.lifetime(self.viewer.environment(slot), self.knowledge.foresight.time_unit)


class CustomRouter(RouterRule):
    def connect(self, user: Guarded, viewer: Viewer, controller: Controller) -> None:
        self.user, self.viewer, self.controls = user, viewer, Cluster(controller)
        self.name, self.sees_all = user.name, True

    def route(self, task: int) -> int:
        answer = self.user.call("route", self.viewer.task(task), self.controls)
        if answer is None:
            return -1
        if isinstance(answer, str) and answer == Router.ANYWHERE:
            return self.placer.find_or_create(self.tasks.row[task].pool)
        if not isinstance(answer, (Environment, Machine)):
            raise self.user.illegal("route", answer, "an environment, a machine, self.ANYWHERE or None")
        try:
            return self._slot_for(self.tasks.row[task].pool, answer)
        except ColdchainError as error:
            raise ColdchainError(
                f"{self.name}.route sent task {self.viewer.task_numbers.of[task]} amiss. {error}"
            ) from error

    def _slot_for(self, family: int, answer: Any) -> int:
        name = self.tasks.columns.family_list[family]
        if isinstance(answer, Environment):
            slot = self.viewer.slot_of(answer)
            if self.environments.by_slot[slot].pool != family:
                raise ColdchainError(f"Environment {answer.number} is of {answer.family.name!r}, not of {name!r}.")
            return slot
        slot = self.placer.on_machine(self.viewer.index_of(answer), family)
        if slot < 0:
            may_grow = self.environments.may_grow_on_demand(family)
            reason = (
                "too little unused and idle memory" if may_grow else "the family is at its maximum, or on_demand is off"
            )
            raise ColdchainError(f"Machine {answer.number} has no free place for {name!r}, and {reason}.")
        return slot


class CustomScaler(ScalerRule):
    def connect(self, user: Guarded, viewer: Viewer, controller: Controller) -> None:
        self.user, self.viewer, self.controller, self.controls = user, viewer, controller, Cluster(controller)
        self.name = user.name
        self.on_demand, self.interval = user.scaling(self.knowledge.foresight.time_unit)
        self.listens = True
        self.hears_joins, self.hears_ends = user.overrides(Scaler, "joined"), user.overrides(Scaler, "ended")
        self.news: list[tuple[str, int]] = []

    def reset(self) -> None:
        self.alarm = self.tasks.now if self.interval else NEVER

    def joined(self, task: int) -> None:
        if self.hears_joins:
            self.news.append(("joined", task))

    def ended(self, task: int) -> None:
        if self.hears_ends:
            self.news.append(("ended", task))

    def act(self) -> None:
        self.controller.is_scaling = True
        if self.news:
            for method, task in self.news:
                self.user.call(method, self.viewer.task(task), self.controls)
            self.news.clear()
        is_due = self.tasks.now == self.alarm
        if is_due:
            self.alarm += self.interval
            try:
                self.controller.require_progress()
            except ColdchainError as error:
                raise ColdchainError(f"{self.name}.tick keeps the run from ending. {error}") from error
        if is_due or self.controller.scheduler.is_woken:
            self.user.call("tick", self.controls)
        self.controller.is_scaling = False
