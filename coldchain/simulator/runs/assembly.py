"""An engine put together for one workload and platform, with a scheduler for each policy."""

from functools import cached_property
from typing import Any

import numpy as np

from coldchain import limits
from coldchain.arrays import NEVER, Flags, Ints
from coldchain.binaries import is_compiled
from coldchain.errors import warn
from coldchain.instance.census import Census
from coldchain.instance.windows import Window
from coldchain.platform.resolved import ResolvedPlatform
from coldchain.platform.timetable import MINIMUM
from coldchain.progress import Advance
from coldchain.results.metrics import NAMES
from coldchain.results.records import Records, Table
from coldchain.simulator.cluster.cluster import SimulatedCluster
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
from coldchain.simulator.schedulers.knowledge import Knowledge
from coldchain.simulator.schedulers.knowledge_setting import KnowledgeSetting
from coldchain.units import ABSTRACT

COMPILED = is_compiled()
_PREFERENCES = {name: rule() for name, rule in PARTS["reuse"].items()}


class Assembly:
    """Its memory serves one run after another, so long as none has raised or moved on to another window."""

    def __init__(
        self,
        window: Window,
        platform: ResolvedPlatform,
        census: Census,
        seed: int,
        knowledge: KnowledgeSetting,
        has_initial: Flags | None = None,
        moves_on: bool = False,
    ) -> None:
        """The platform is as it applies to the window. `has_initial` limits the first environments to some families."""
        if not COMPILED:
            warn("The engine is not compiled, so it is slow. Install a C compiler, then reinstall coldchain.")
        self._census, self._time_unit = census, knowledge.time_unit
        initial = initial_environments(platform)
        self._initial = [one for one in initial if has_initial is None or has_initial[one.pool]]
        # A task may cause one environment, and the pre-warming of another. A scaler may start more.
        most_alive = min(2 * census.tasks, max(2 * len(window.columns.job), limits.LIVE_ENVIRONMENTS))
        most_alive += (
            len(initial)
            + min(sum(platform.timetable.values(MINIMUM)), limits.INITIAL_ENVIRONMENTS)
            + limits.SPARE_ENVIRONMENTS
        )
        self._cluster = SimulatedCluster(window, platform, seed, most_alive, moves_on)
        self._knowledge = Knowledge(self._cluster.tasks, knowledge)
        self.engine = Engine(self._cluster, self._initial)
        self._rules: dict[str, Any] = dict(_PREFERENCES)
        self._users: dict[int, Guarded] = {}  # a rule that makes several decisions is one object
        self._records: Records | None = None
        self._recorded_log: object = None

    @property
    def now(self) -> int:
        return self._cluster.tasks.now

    def begin(self, policy: Policy, report: Advance, records_placed: bool) -> None:
        """The policy must have a meaning here. The records have `placed` only with `records_placed`."""
        self._warn_of_idle_parts(policy)
        whole = OPENWHISK_POLICIES.get(str(policy.parts.get("scheduler")))
        scheduler = whole(self._cluster, self._knowledge) if whole else self._central
        scheduler.follow(self._rules_of(policy), default_keep_alive(policy, self._time_unit))
        self.engine.begin(scheduler, self._census.first_arrival, report, records_placed)
        if records_placed or self.engine.clients:  # their columns are new
            self._records = None

    def move_on(self, carry: Carry, platform: ResolvedPlatform) -> None:
        """To a window whose new jobs all arrive later than now."""
        self._cluster.tasks.move_on(carry, platform)
        self._records = None

    def records(self) -> Records:
        """They are views of the engine's memory, and hold until it runs on."""
        cluster, log, failures = self._cluster, self._cluster.environments.log, self.engine.failures
        if self._records is None or self._recorded_log is not log.table:
            environments = {name: log.table[name] for name in LogFields.__annotations__}
            self._records = Records(*self._tables(), environments, len(self._initial))
            self._recorded_log = log.table
        records = self._records
        records.earlier = failures and failures.table[: failures.size]
        records.environments, records.peak_in_flight = log.size, cluster.peak_in_flight
        records.cold_starts, records.conversions = cluster.cold_starts, cluster.conversions
        records.has_own_setups = cluster.has_own_setups
        return records

    def gathered_figures(self) -> dict[str, float]:
        """Those of the user's rules in the last run."""
        figures: dict[str, float] = {}
        for user in self._users.values():
            figures |= user.figures({*NAMES, *figures})
        return figures

    def _tables(self) -> tuple[Table, Table]:
        """By task, and by job."""
        cluster, clients, failures = self._cluster, self.engine.clients, self.engine.failures
        tasks = {name: cluster.tasks.table[name][:-1] for name in ("state", "release", "start", "end", "environment")}
        tasks |= _columns(cluster.runner, "transfer", "contention") | _columns(failures, "attempt", "retrying")
        tasks |= _columns(cluster, "placed") if cluster.records_placed else {}
        return tasks, {
            "arrival": np.asarray(cluster.tasks.arrival),
            **_columns(clients, "end", "outcome", "tasks_left"),
        }

    @cached_property
    def _central(self) -> CentralScheduler:
        return CentralScheduler(self._cluster, self._knowledge)

    def _warn_of_idle_parts(self, policy: Policy) -> None:
        router, traits = policy.parts["routing"], policy.traits
        if not (traits.routes_by_load or traits.binds):
            return
        if traits.binds and traits.waits:
            warn(f"{router} makes each task wait for its own machine, so the waiting in {policy.name} is not asked.")
        if traits.routes_by_load and (self._cluster.tasks.platform.machine_cores == NEVER).all():
            warn(f"{router} routes by the load on cores, and sees none. Give the machines `cores` in a platform file.")
        if policy.parts["placement"] != DEFAULTS["placement"] and policy.parts["scaling"] == DEFAULTS["scaling"]:
            warn(f"{router} chooses each task's machine itself, so the placement in {policy.name} is not asked.")

    def _rules_of(self, policy: Policy) -> dict[str, Any]:
        """By decision. Built-in ones serve every run, and a user's are made afresh."""
        rules: dict[str, Any] = {}
        users = self._users = {}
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


def _columns(owner: Any, *names: str) -> dict[str, Ints]:
    """Those that it has, if it is there itself."""
    columns = {name: getattr(owner, name, None) for name in names}
    return {name: np.asarray(column.of) for name, column in columns.items() if column is not None}


def default_keep_alive(policy: Policy, time_unit: str) -> int:
    """For the families that the platform gives none."""
    return NEVER if time_unit == ABSTRACT else policy.traits.keep_alive
