"""What users subclass to write a policy."""

from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from typing import Final

from coldchain.simulator.plugins.controls import Cluster, Time
from coldchain.simulator.plugins.views import Environment, Family, Machine, Task


class UsersRule:
    """What every rule may do."""

    def gathered_figures(self) -> Mapping[str, float]:
        """Called when the run is over. Each figure becomes a column of the results."""
        return {}


class Order(UsersRule, ABC):
    """Who goes first."""

    @abstractmethod
    def key(self, task: Task) -> float:
        """Called once, when the task joins the queue. Lowest goes first; ties go to who joined first."""

    def observe(self, family: Family, duration: int) -> None:
        """Called with a task's true duration when it ends well."""


class Placement(UsersRule, ABC):
    """Where a new environment goes."""

    @abstractmethod
    def choose(self, family: Family, machines: Sequence[Machine]) -> Machine:
        """Return one of `machines`, which all have the unused memory for it."""


class Eviction(UsersRule, ABC):
    """Which idle environments make way for a new one."""

    @abstractmethod
    def rank(self, environment: Environment) -> float:
        """On a machine the lowest goes first; ties go to the least recently used."""

    def cost(self, environment: Environment) -> float:
        """At least 0. The machine whose removals cost least in sum is chosen; ties go to the lowest number."""
        return 0


class KeepAlive(UsersRule, ABC):
    """How long an idle environment stays."""

    @abstractmethod
    def lifetime(self, environment: Environment) -> Time | None:
        """Called when it falls idle. `"10min"`, a timedelta, a number in the instance's unit, or None for no limit."""


class Router(UsersRule, ABC):
    """Where a task goes."""

    ANYWHERE: Final = "anywhere"

    @abstractmethod
    def route(self, task: Task, cluster: Cluster) -> Environment | Machine | str | None:
        """Called when the task joins the queue, and again whenever its family has a free place or room to grow.

        Return an environment of its family, where it waits in line if that is full; a machine, for a free place or
        else a new environment there; `self.ANYWHERE` for the usual steps; or None to leave it waiting.
        """


class Scaler(UsersRule):
    """When environments are started and removed. Each method is called once the scheduler has placed what it can."""

    interval: Time | None = None  # between ticks, from the first arrival
    on_demand: bool = True  # whether a task that finds no place causes a new environment

    def tick(self, cluster: Cluster) -> None:
        """Called at every `interval`, and after `cluster.wake_in`."""

    def joined(self, task: Task, cluster: Cluster) -> None:
        """Called when a task has joined the queue."""

    def ended(self, task: Task, cluster: Cluster) -> None:
        """Called when a task has ended well."""

    def task_started(self, task: Task, cluster: Cluster) -> None:
        """Called when an attempt has started."""

    def task_failed(self, task: Task, outcome: str, cluster: Cluster) -> None:
        """Called when an attempt has failed, as `refused`, `timeout`, `error` or `lost`. It may be tried again."""

    def environment_ready(self, environment: Environment, cluster: Cluster) -> None:
        """Called when a setup has ended, unless its environment is gone already."""


CustomRule = Order | Placement | Eviction | KeepAlive | Router | Scaler
