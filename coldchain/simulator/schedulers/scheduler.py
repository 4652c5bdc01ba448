"""What the engine asks of a scheduler. Compiled."""

from coldchain.arrays import NEVER
from coldchain.simulator.cluster.cluster import Cluster
from coldchain.simulator.cluster.environments import Environments
from coldchain.simulator.cluster.machines import Machines
from coldchain.simulator.cluster.vacancies import Preference
from coldchain.simulator.kernel.carry import Carry
from coldchain.simulator.kernel.sentinels import AS_THE_PLATFORM
from coldchain.simulator.kernel.tasks import Tasks


class Scheduler:
    """It acts through the cluster's `create`, `prewarm` and `assign`, and by removing idle environments.

    It must not read an end, or the end of a setup, that still lies ahead.
    """

    def __init__(self, cluster: Cluster, preference: Preference) -> None:
        self.cluster = cluster
        self.tasks: Tasks = cluster.tasks
        self.environments: Environments = cluster.environments
        self.machines: Machines = cluster.environments.machines
        self.preference = preference
        self.watches_vacancies = False  # whether `environments.changed` must cover every pool
        self.on_demand = self.takes_unready = True  # see Environments.reset
        self.default_keep_alive = NEVER  # for the pools that the platform gives none
        self.alarm = NEVER  # its own next instant

    def begin(self) -> None:
        """A run begins, on an empty cluster."""

    def arrived(self, job: int) -> None:
        """A job arrives. Its tasks without parents have their release."""

    def unblocked(self, task: int) -> None:
        """The last parent of a task that has no place yet has ended, which settles its release."""

    def ended(self, task: int) -> None:
        """A task has ended, and freed its place."""

    def idled(self, slot: int, after_task: bool) -> int:
        """An environment has fallen idle. Returns how long it may stay."""
        return AS_THE_PLATFORM

    def dispatch(self) -> None:
        """An instant: all that happens now has been told. Place what can be placed."""

    def carry_over(self, carry: Carry) -> None:
        """The run has moved on to another window, in which tasks and jobs have other rows."""

    def winds_down(self) -> bool:
        """Every task has ended. Whether it still has environments to remove, at its alarms."""
        return False

    def stall(self) -> Exception:
        """Tasks are left, and nothing more will happen."""
        return RuntimeError("The engine stalled with tasks left. Please report this as a bug.")
