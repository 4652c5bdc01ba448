"""The interfaces of the two rules that act for themselves: routers and scalers. Compiled."""

from coldchain.arrays import NEVER
from coldchain.simulator.cluster.cluster import Cluster
from coldchain.simulator.schedulers.knowledge import Knowledge
from coldchain.simulator.schedulers.placer import Placer
from coldchain.simulator.schedulers.rules.rule import Rule


class SteeringRule(Rule):
    placer: Placer  # set before each run

    def __init__(self, cluster: Cluster, knowledge: Knowledge) -> None:
        self.name = ""  # a user's class, to blame if the run stalls
        Rule.__init__(self, cluster, knowledge)


class RouterRule(SteeringRule):
    """Which environment takes a task. This one follows the usual steps."""

    def prepare(self) -> None:
        self.sees_all = False  # whether it is also asked, once, about a task that the usual steps could not place
        self.takes_unready = True

    def route(self, task: int) -> int:
        """A slot, or -1 for nowhere yet."""
        return self.placer.find_or_create(self.tasks.row[task].pool)

    def site_for(self, task: int) -> int:
        """The machine for an environment that is started for the task, or -1 to leave that to the placement."""
        return -1


class ScalerRule(SteeringRule):
    """When environments are started and removed. This one leaves that to the tasks and the keep-alive."""

    def prepare(self) -> None:
        self.on_demand = True
        self.keeps_alive = False  # whether environments stay until it removes them
        self.alarm = NEVER

    def joined(self, task: int) -> None:
        """A task has joined the queue."""

    def act(self) -> None:
        """At every instant, once the scheduler has placed what it can."""

    def winds_down(self) -> bool:
        """Every task has ended. Whether it still has environments to remove, at its alarms."""
        return False
