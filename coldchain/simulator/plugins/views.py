"""What users' rules are shown: read-only snapshots, in the instance's units, of what `--knowledge` allows."""

import math
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, cast

if TYPE_CHECKING:
    import networkx as nx


class _View:
    """The engine makes these without calling `__init__`, and adds private entries that lead back to the run."""

    def __getstate__(self) -> dict[str, Any]:
        return {name: value for name, value in vars(self).items() if not name.startswith("_")}

    def _ask(self, question: str) -> Any:
        return getattr(vars(self)["_viewer"], question)(self)


@dataclass(frozen=True)
class Family(_View):
    name: str
    memory: int
    setup: int
    mean_duration: int
    environments: int  # alive in the cluster, busy ones included
    concurrency: float = 1  # the places of one environment; infinite with no limit
    # Under `shared_by`: the name under which it shares environments. Memory, setup and environments are then theirs.
    shared_as: str | None = None


@dataclass(frozen=True)
class Task(_View):
    """Its properties tell how things stand when they are read, for as long as its job has not ended."""

    number: int
    job: int
    family: Family
    now: int
    arrival: int
    release: int  # as expected; None while a parent is unassigned
    duration: int  # as told, until it has ended
    remaining_work: int  # of its job's unassigned tasks
    remaining_path: int  # the longest path from it to the job's end, itself included

    @property
    def parents(self) -> tuple["Task", ...]:
        return tuple(self._ask("parents_of"))

    @property
    def children(self) -> tuple["Task", ...]:
        return tuple(self._ask("children_of"))

    @property
    def machine(self) -> int | None:
        """Where it was assigned, if it has been."""
        return cast(int | None, self._ask("machine_of"))

    @property
    def end(self) -> int | None:
        """When it ended well, if it has."""
        return cast(int | None, self._ask("end_of"))

    @property
    def attempt(self) -> int:
        """How many of its attempts have failed and are tried again."""
        return int(self._ask("attempt_of"))

    @property
    def columns(self) -> dict[str, Any]:
        """Its values in the instance's extra columns, such as `cpu`, `output` and your own."""
        return dict(self._ask("columns_of"))

    def graph(self) -> "nx.DiGraph[int]":
        """Its whole job, but for branches that are hidden. Nodes are task numbers, each with its `task`."""
        import networkx as nx

        graph: nx.DiGraph[int] = nx.DiGraph()
        for task in self._ask("job_of"):
            graph.add_node(task.number, task=task)
            graph.add_edges_from((parent.number, task.number) for parent in task.parents)
        return graph


@dataclass(frozen=True)
class Machine(_View):
    number: int
    unused: int
    idle: int
    busy: int
    cores: float = math.inf
    load: float = 0  # the cores that its tasks would keep busy
    tasks: int = 0  # assigned, and not ended
    speed: float = 1
    setups: int = 0  # under way, where they share `setup_lanes`
    setup_lanes: float = math.inf
    is_down: bool = False


@dataclass(frozen=True)
class Environment(_View):
    number: int
    family: Family
    machine: int
    now: int
    created: int
    idle_since: int  # its last use; before it is set up, its creation
    tasks: int = 0  # assigned, and not ended
    is_ready: bool = True
    is_permanent: bool = False
    is_idle: bool = False  # set up, with no task, and not permanent

    @property
    def has_place(self) -> bool:
        """Whether it could start a task at once."""
        return self.is_ready and self.tasks < self.family.concurrency
