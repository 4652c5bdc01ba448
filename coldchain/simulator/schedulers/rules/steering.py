"""Routers and scalers, and what all rules have that act for themselves. Compiled."""

from coldchain.arrays import NEVER
from coldchain.simulator.cluster.cluster import SimulatedCluster
from coldchain.simulator.schedulers.knowledge import Knowledge
from coldchain.simulator.schedulers.placer import Placer
from coldchain.simulator.schedulers.rules.rule import Rule
from coldchain.simulator.schedulers.traits import Traits


class ActingRule(Rule):
    placer: Placer  # the central scheduler sets it before each run

    def __init__(self, cluster: SimulatedCluster, knowledge: Knowledge) -> None:
        self.name = ""  # a user's class, to blame if the run stalls
        Rule.__init__(self, cluster, knowledge)


class RouterRule(ActingRule):
    """Which environment takes a task."""

    traits = Traits(steers=True)

    def prepare(self) -> None:
        self.sees_all = False  # whether it is also asked, once, about a task that the usual steps could not place
        self.takes_unready, self.binds = True, self.traits.binds

    def bind(self, task: int) -> int:
        """Asked, if it binds, as the task joins the queue: the one machine for which it then waits."""
        raise NotImplementedError

    def route(self, task: int) -> int:
        """A slot, or -1 for nowhere yet."""
        return self.placer.find_or_create(self.tasks.row[task].pool)

    def site_for(self, task: int) -> int:
        """The machine for an environment that is started for the task, or -1 to leave that to the placement."""
        return -1


class Usual(RouterRule):
    """The four steps of placing."""

    traits = Traits()


class ScalerRule(ActingRule):
    """When environments are started and removed."""

    traits = Traits(steers=True)

    def prepare(self) -> None:
        self.on_demand = True
        self.keeps_alive = False  # whether environments stay until it removes them
        self.alarm = NEVER

    def act(self) -> None:
        """At every instant, once the scheduler has placed what it can."""

    def winds_down(self) -> bool:
        """Every task has ended. Whether it still has environments to remove, at its alarms."""
        return False


class OnDemand(ScalerRule):
    """It leaves that to the tasks and the keep-alive."""

    traits = Traits()
