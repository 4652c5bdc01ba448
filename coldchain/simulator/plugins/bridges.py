"""The engine's side of users' rules: each asks the user's code, and checks the answer. Compiled."""

from typing import Any

import numpy as np

from coldchain.arrays import NEVER, blank
from coldchain.errors import ColdchainError
from coldchain.results.states import OK, OUTCOMES, SKIPPED
from coldchain.simulator.plugins import controls
from coldchain.simulator.plugins.bases import Order, Router, Scaler
from coldchain.simulator.plugins.controller import Controller
from coldchain.simulator.plugins.guarded import SCALER_EVENTS, Guarded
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
        self.user.call("observe", self.viewer.family_of(task), self.tasks.row[task].duration)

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
        need, views = self.environments.memory_of(family), []
        machine = self.machines.unused.first_with(need)
        while machine >= 0:
            views.append(self.viewer.machine(machine))
            machine = self.machines.unused.next_with(need, machine)
        return self.user.choose(self.viewer.pool(family), tuple(views))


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
        return self.user.lifetime(self.viewer.environment(slot), self.knowledge.setting.time_unit)


class CustomRouter(RouterRule):
    def connect(self, user: Guarded, viewer: Viewer, controller: Controller) -> None:
        self.user, self.viewer, self.controls = user, viewer, controls.Cluster(controller)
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
        name = self.viewer.names[family]
        if isinstance(answer, Environment):
            slot = self.viewer.slot_of(answer)
            if self.environments.pool_of(slot) != family:
                raise ColdchainError(f"Environment {answer.number} is of {answer.family.name!r}, not of {name!r}.")
            return slot
        slot = self.placer.on_machine(self.viewer.index_of(answer), family)
        if slot < 0:
            may_grow = self.environments.may_grow_on_demand(family)
            reason = (
                "too little unused and idle memory" if may_grow else "the family may not grow now, or on_demand is off"
            )
            raise ColdchainError(f"Machine {answer.number} has no free place for {name!r}, and {reason}.")
        return slot


class CustomScaler(ScalerRule):
    def connect(self, user: Guarded, viewer: Viewer, controller: Controller) -> None:
        self.user, self.viewer, self.controller, self.controls = user, viewer, controller, controls.Cluster(controller)
        self.name = user.name
        self.on_demand, self.interval = user.scaling(self.knowledge.setting.time_unit)
        self.listens = True
        self.hears = {name for name in SCALER_EVENTS if user.overrides(Scaler, name)}
        self.hears_joins, self.hears_ends = "joined" in self.hears, "ended" in self.hears
        self.news: list[tuple[str, int, int]] = []  # a method, a task or slot, and an outcome or number

    def reset(self) -> None:
        self.alarm = self.tasks.now if self.interval else NEVER
        self.cluster.runner.announces_starts = "task_started" in self.hears
        self.cluster.announces_setups = "environment_ready" in self.hears

    def joined(self, task: int) -> None:
        if self.hears_joins:
            self.news.append(("joined", task, 0))

    def ended(self, task: int) -> None:
        if self.hears_ends:
            self.news.append(("ended", task, 0))

    def started(self, task: int) -> None:
        self.news.append(("task_started", task, 0))

    def dropped(self, task: int, state: int, outcome: int) -> None:
        if outcome < SKIPPED and "task_failed" in self.hears:
            self.news.append(("task_failed", task, outcome))

    def set_up(self, slot: int) -> None:
        if self.cluster.announces_setups:
            self.news.append(("environment_ready", slot, self.environments.number_of(slot)))

    def _tell(self, method: str, subject: int, detail: int) -> None:
        if method == "task_failed":
            self.user.call(method, self.viewer.task(subject), OUTCOMES[detail - OK], self.controls)
        elif method != "environment_ready":
            self.user.call(method, self.viewer.task(subject), self.controls)
        elif self.viewer.is_there(subject, detail):
            self.user.call(method, self.viewer.environment(subject), self.controls)

    def act(self) -> None:
        self.controller.is_scaling = True
        if self.news:
            for method, subject, detail in self.news:
                self._tell(method, subject, detail)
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
