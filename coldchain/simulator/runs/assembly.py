"""An engine put together for one workload and platform, with a scheduler for each policy."""

from functools import cached_property
from typing import Any

import numpy as np

from coldchain import limits
from coldchain.arrays import NEVER, Flags
from coldchain.binaries import is_compiled
from coldchain.errors import ColdchainError, warn
from coldchain.instance.census import Census
from coldchain.instance.model import Instance
from coldchain.instance.parquet_form import Header
from coldchain.instance.windows import Window
from coldchain.platform.resolved import ResolvedPlatform
from coldchain.progress import Advance
from coldchain.results.caveats import warn_of_workload
from coldchain.results.records import Records
from coldchain.simulator.cluster.cluster import Cluster
from coldchain.simulator.cluster.environments import LogFields
from coldchain.simulator.cluster.provisioning import initial_environments
from coldchain.simulator.engine import Engine
from coldchain.simulator.kernel.carry import Carry
from coldchain.simulator.plugins import bridges
from coldchain.simulator.plugins.controller import Controller
from coldchain.simulator.plugins.guarded import Guarded
from coldchain.simulator.plugins.rule_files import RuleFile
from coldchain.simulator.plugins.viewer import Viewer
from coldchain.simulator.policy import DEFAULTS, PARTS, ROUTERS_BY_LOAD, STEERING, Policy
from coldchain.simulator.schedulers.central import CentralScheduler
from coldchain.simulator.schedulers.foresight import Foresight
from coldchain.simulator.schedulers.knowledge import Knowledge
from coldchain.simulator.schedulers.openwhisk import OpenWhisk, PaperOpenWhisk
from coldchain.simulator.schedulers.routes import hashed_routes, paper_routes
from coldchain.simulator.schedulers.scheduler import Scheduler
from coldchain.simulator.schedulers.steered import SteeredScheduler
from coldchain.simulator.setting import Setting
from coldchain.units import ABSTRACT, MINUTE

COMPILED = is_compiled()
_OPENWHISK_KEEP_ALIVE = 10 * MINUTE
_BRIDGES: dict[str, Any] = {
    "order": bridges.CustomOrder,
    "placement": bridges.CustomPlacement,
    "eviction": bridges.CustomEviction,
    "keep-alive": bridges.CustomKeepAlive,
    "routing": bridges.CustomRouter,
    "scaling": bridges.CustomScaler,
}
_USUAL_DECISIONS = tuple(decision for decision in _BRIDGES if decision not in STEERING)
_PREFERENCES = {name: rule() for name, rule in PARTS["reuse"].items()}


class Assembly:
    """Its memory serves one run after another, so long as none has raised or moved on to another window."""

    def __init__(
        self,
        window: Window,
        census: Census,
        header: Header,
        setting: Setting,
        foresight: Foresight,
        has_initial: Flags | None = None,
    ) -> None:
        """`has_initial` limits the environments at the start to those of some families."""
        if not COMPILED:
            warn("The engine is not compiled, so it is slow. Install a C compiler, then reinstall coldchain.")
        self._census, self._header, self._setting, self._foresight = census, header, setting, foresight
        self.platform = ResolvedPlatform.of(setting.platform, Instance(window.columns, header))
        warn_of_workload(header, self.platform)
        initial = initial_environments(window.columns, self.platform)
        self._initial = [one for one in initial if has_initial is None or has_initial[one.family]]
        # A task may cause one environment, and the pre-warming of another. A scaler may start more.
        most_alive = min(2 * census.tasks, max(2 * len(window.columns.job), limits.LIVE_ENVIRONMENTS))
        most_alive += len(initial) + limits.SPARE_ENVIRONMENTS
        self._cluster = Cluster(window, self.platform, setting.seed, most_alive)
        self.engine = Engine(self._cluster, self._initial)
        self._rules: dict[str, Any] = {}
        self._records: Records | None = None
        self._recorded_log: object = None

    @property
    def now(self) -> int:
        return self._cluster.tasks.now

    def begin(self, policy: Policy, report: Advance, notes_places: bool) -> None:
        """The policy must have a meaning here. The records have `placed` only with `notes_places`."""
        self._cluster.notes_places = notes_places
        self.engine.begin(self._scheduler(policy), self._census.first_arrival, report)

    def carry_over(self, carry: Carry) -> None:
        self.platform = self.platform.for_tasks_of(Instance(carry.window.columns, self._header))
        self.engine.carry_over(carry, self.platform)
        self._records = None

    def records(self) -> Records:
        """They are views of the engine's memory, and hold until it runs on."""
        cluster, environments = self._cluster, self._cluster.environments
        if self._records is None or self._recorded_log is not environments.table:
            tasks = {name: cluster.tasks.table[name][:-1] for name in ("release", "start", "end", "environment")}
            tasks |= {name: np.asarray(getattr(cluster, name)) for name in ("placed", "transfer", "contention")}
            log = {name: environments.table[name] for name in LogFields.__annotations__}
            self._records, self._recorded_log = Records(tasks, log, len(self._initial)), environments.table
        self._records.environments = environments.logged
        self._records.cold_starts = environments.cold_starts
        self._records.peak_in_flight = cluster.peak_in_flight
        return self._records

    @cached_property
    def _knowledge(self) -> Knowledge:
        return Knowledge(self._cluster.tasks, self._foresight)

    @cached_property
    def _central(self) -> CentralScheduler:
        return CentralScheduler(self._cluster, self._knowledge)

    @cached_property
    def _steered(self) -> SteeredScheduler:
        return SteeredScheduler(self._cluster, self._knowledge)

    def _scheduler(self, policy: Policy) -> Scheduler:
        parts = policy.parts
        rules = self._rules_of(policy)
        if "scheduler" in parts:
            kind, draw = (PaperOpenWhisk, paper_routes) if parts["scheduler"] == "ow" else (OpenWhisk, hashed_routes)
            routes = draw(self._setting.seed, len(self.platform.setup), self.platform.machines)
            keep_alive = default_keep_alive(policy, self._header.time_unit)
            whole = kind(self._cluster, self._knowledge, routes, self._initial, keep_alive)
            whole.follow(rules, parts["eviction"] != "lru")
            return whole
        if parts["scaling"] == "kpa" and (self.platform.max_age <= self.platform.setup).any():
            raise ColdchainError("Under Knative's autoscaler, max_age must outlast every setup, or no task could run.")
        self._warn_of_idle_parts(policy)
        scheduler = self._steered if policy.is_steered else self._central
        scheduler.follow(rules, str(parts["waiting"]), str(parts["dependencies"]))
        return scheduler

    def _warn_of_idle_parts(self, policy: Policy) -> None:
        router = policy.parts["routing"]
        if router not in ROUTERS_BY_LOAD:
            return
        if (self.platform.machine_cores == NEVER).all():
            warn(f"{router} routes by the load on cores, and sees none. Give the machines `cores` in a platform file.")
        if policy.parts["placement"] != DEFAULTS["placement"] and policy.parts["scaling"] == DEFAULTS["scaling"]:
            warn(f"{router} chooses each task's machine itself, so the placement in {policy.name} is not asked.")

    def _rules_of(self, policy: Policy) -> dict[str, Any]:
        """By decision. Built-in ones serve every run, and a user's are made afresh."""
        rules: dict[str, Any] = {"reuse": _PREFERENCES[str(policy.parts["reuse"])]}
        users: dict[int, Guarded] = {}  # a rule that makes several decisions is one object
        for decision in _BRIDGES if policy.is_steered else _USUAL_DECISIONS:
            part = policy.parts[decision]
            if isinstance(part, str):
                if part not in self._rules:
                    self._rules[part] = PARTS[decision][part](self._cluster, self._knowledge)
                rules[decision] = self._rules[part]
                continue
            if not users:
                rules["viewer"] = Viewer(self._cluster, self._knowledge)
                controller = Controller(rules["viewer"], self._steered) if policy.is_steered else None
            if id(part) not in users:
                users[id(part)] = Guarded(part.made() if isinstance(part, RuleFile) else part)
            rules[decision] = _BRIDGES[decision](self._cluster, self._knowledge)
            rules[decision].connect(users[id(part)], rules["viewer"], controller)
        return rules


def default_keep_alive(policy: Policy, time_unit: str) -> int:
    """For the families that the platform gives none."""
    return _OPENWHISK_KEEP_ALIVE if policy.parts.get("scheduler") == "openwhisk" and time_unit != ABSTRACT else NEVER
