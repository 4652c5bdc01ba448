"""An engine put together for one workload and platform, with a scheduler for each policy."""

from functools import cached_property
from typing import Any

import numpy as np

from coldchain import limits
from coldchain.arrays import NEVER, Flags
from coldchain.binaries import is_compiled
from coldchain.errors import warn
from coldchain.instance.census import Census
from coldchain.instance.model import Instance
from coldchain.instance.parquet_form import Header
from coldchain.instance.windows import Window
from coldchain.platform.resolved import ResolvedPlatform
from coldchain.progress import Advance
from coldchain.results.caveats import warn_of_workload
from coldchain.results.records import Records
from coldchain.simulator.cluster.cluster import Cluster
from coldchain.simulator.cluster.log import LogFields
from coldchain.simulator.cluster.provisioning import initial_environments
from coldchain.simulator.engine import Engine
from coldchain.simulator.kernel.carry import Carry
from coldchain.simulator.plugins.controller import Controller
from coldchain.simulator.plugins.guarded import Guarded
from coldchain.simulator.plugins.rule_files import RuleFile
from coldchain.simulator.plugins.viewer import Viewer
from coldchain.simulator.policy import CUSTOM, DEFAULTS, OPENWHISK_POLICIES, PARTS, Policy
from coldchain.simulator.schedulers.central import CentralScheduler
from coldchain.simulator.schedulers.foresight import Foresight
from coldchain.simulator.schedulers.knowledge import Knowledge
from coldchain.simulator.setting import Setting
from coldchain.units import ABSTRACT

COMPILED = is_compiled()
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
        moves_on: bool = False,
    ) -> None:
        """`has_initial` limits the environments at the start to those of some families."""
        if not COMPILED:
            warn("The engine is not compiled, so it is slow. Install a C compiler, then reinstall coldchain.")
        self._census, self._header = census, header
        self.platform = ResolvedPlatform.of(setting.platform, Instance(window.columns, header))
        warn_of_workload(header, self.platform)
        initial = initial_environments(window.columns, self.platform)
        self._initial = [one for one in initial if has_initial is None or has_initial[one.family]]
        # A task may cause one environment, and the pre-warming of another. A scaler may start more.
        most_alive = min(2 * census.tasks, max(2 * len(window.columns.job), limits.LIVE_ENVIRONMENTS))
        most_alive += len(initial) + limits.SPARE_ENVIRONMENTS
        self._cluster = Cluster(window, self.platform, setting.seed, most_alive, moves_on)
        self._knowledge = Knowledge(self._cluster.tasks, foresight)
        self.engine = Engine(self._cluster, self._initial)
        self._rules: dict[str, Any] = dict(_PREFERENCES)
        self._records: Records | None = None
        self._recorded_log: object = None

    @property
    def now(self) -> int:
        return self._cluster.tasks.now

    def begin(self, policy: Policy, report: Advance, notes_places: bool) -> None:
        """The policy must have a meaning here. The records have `placed` only with `notes_places`."""
        self._warn_of_idle_parts(policy)
        whole = OPENWHISK_POLICIES.get(str(policy.parts.get("scheduler")))
        scheduler = whole(self._cluster, self._knowledge, self._initial) if whole else self._central
        scheduler.follow(self._rules_of(policy), default_keep_alive(policy, self._header.time_unit))
        self.engine.begin(scheduler, self._census.first_arrival, report, notes_places)
        if notes_places:
            self._records = None

    def move_on(self, carry: Carry) -> None:
        """To a window whose new jobs all arrive later than now."""
        self.platform = self.platform.for_tasks_of(Instance(carry.window.columns, self._header))
        self._cluster.tasks.move_on(carry, self.platform)
        self._records = None

    def records(self) -> Records:
        """They are views of the engine's memory, and hold until it runs on."""
        cluster, log = self._cluster, self._cluster.environments.log
        if self._records is None or self._recorded_log is not log.table:
            tasks = {name: cluster.tasks.table[name][:-1] for name in ("release", "start", "end", "environment")}
            for name in ("placed", "transfer", "contention"):
                column = getattr(cluster, name)
                tasks[name] = np.zeros(0, np.int64) if column is None else np.asarray(column.of)
            environments = {name: log.table[name] for name in LogFields.__annotations__}
            self._records, self._recorded_log = Records(tasks, environments, len(self._initial)), log.table
        self._records.environments = log.size
        self._records.cold_starts = cluster.environments.cold_starts
        self._records.peak_in_flight = cluster.peak_in_flight
        return self._records

    @cached_property
    def _central(self) -> CentralScheduler:
        return CentralScheduler(self._cluster, self._knowledge)

    def _warn_of_idle_parts(self, policy: Policy) -> None:
        if not policy.traits.routes_by_load:
            return
        router = policy.parts["routing"]
        if (self.platform.machine_cores == NEVER).all():
            warn(f"{router} routes by the load on cores, and sees none. Give the machines `cores` in a platform file.")
        if policy.parts["placement"] != DEFAULTS["placement"] and policy.parts["scaling"] == DEFAULTS["scaling"]:
            warn(f"{router} chooses each task's machine itself, so the placement in {policy.name} is not asked.")

    def _rules_of(self, policy: Policy) -> dict[str, Any]:
        """By decision. Built-in ones serve every run, and a user's are made afresh."""
        rules: dict[str, Any] = {}
        users: dict[int, Guarded] = {}  # a rule that makes several decisions is one object
        for decision, built_in in PARTS.items():
            part = policy.parts[decision]
            if isinstance(part, str):
                if part not in self._rules:
                    self._rules[part] = built_in[part](self._cluster, self._knowledge)
                rules[decision] = self._rules[part]
                continue
            if not users:
                rules["viewer"] = Viewer(self._cluster, self._knowledge)
                controller = Controller(rules["viewer"], self._central) if policy.traits.steers else None
            if id(part) not in users:
                users[id(part)] = Guarded(part.made() if isinstance(part, RuleFile) else part)
            rules[decision] = CUSTOM[decision][1](self._cluster, self._knowledge)
            rules[decision].connect(users[id(part)], rules["viewer"], controller)
        return rules


def default_keep_alive(policy: Policy, time_unit: str) -> int:
    """For the families that the platform gives none."""
    return NEVER if time_unit == ABSTRACT else policy.traits.keep_alive
