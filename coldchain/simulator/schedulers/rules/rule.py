"""What every scheduling rule has: the run's state, and word of what happens in it. Compiled."""

from coldchain.simulator.cluster.cluster import SimulatedCluster
from coldchain.simulator.cluster.environments import Environments
from coldchain.simulator.cluster.machines import Machines
from coldchain.simulator.kernel.tasks import Tasks
from coldchain.simulator.schedulers.knowledge import Knowledge
from coldchain.simulator.schedulers.traits import Traits


class Rule:
    """What it keeps by task or by job goes in a `Column`, so it need not know that a run has windows."""

    traits = Traits()

    def __init__(self, cluster: SimulatedCluster, knowledge: Knowledge) -> None:
        self.cluster = cluster
        self.tasks: Tasks = cluster.tasks
        self.environments: Environments = cluster.environments
        self.machines: Machines = cluster.environments.machines
        self.knowledge = knowledge
        self.steers = self.traits.steers
        self.listens = False  # only rules that set this hear of the events below
        self.hears_joins = False  # the same for `joined`
        self.reads_releases = False  # only rules that set this may ask for a release that is not yet settled
        self.reads_ahead = False  # the same, for tasks that have not joined the queue
        self.reads_loads = False
        self.prepare()

    def prepare(self) -> None:
        """Allocate what lasts from run to run."""

    def reset(self) -> None:
        """A run begins."""

    def arrived(self, job: int) -> None:
        """A job arrives, before its tasks join the queue."""

    def revealed(self, task: int, first: int) -> None:
        """A task that was hidden comes into sight, since its job has chosen the branch that begins at `first`."""

    def joined(self, task: int) -> None:
        """A task has joined the queue, and a pass is about to try it."""

    def assigned(self, task: int) -> None:
        """A task has been given its environment."""

    def ended(self, task: int) -> None:
        """A task ends well."""

    def dropped(self, task: int, state: int, outcome: int) -> None:
        """A task that was in that state has failed, been withdrawn or been skipped. Its row has the new state."""

    def started(self, task: int) -> None:
        """Only if a rule has set the runner's `announces_starts`."""

    def set_up(self, slot: int) -> None:
        """For every setup only if a rule has set the cluster's `announces_setups`."""

    def prewarmed(self, slot: int) -> None:
        """An environment has ended its setup with no task to run."""
