"""An instance in memory: each fact once, in arrays indexed by task, job or family number."""

from dataclasses import InitVar, dataclass, field, fields
from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np
import pyarrow as pa

from coldchain import limits
from coldchain.arrays import Floats, Ints, grouping_order, offsets_of
from coldchain.errors import ColdchainError
from coldchain.instance.graph import Graph

if TYPE_CHECKING:
    import networkx as nx

# The family of tasks that only wait. It is no function: it has `cpu` 0, never a setup, and no price.
WAITING = "(waiting)"


@dataclass(frozen=True, eq=False)
class Columns:
    """Jobs and families are numbered by their first row, so equal tables give equal arrays."""

    # By task
    task_ids: pa.Array
    job: Ints
    family: Ints
    duration: Ints
    parent_start: Ints
    parents: Ints
    # By job
    job_ids: pa.Array
    arrival: Ints
    # By family
    family_names: pa.Array
    memory: Ints
    setup: Ints
    extras: dict[str, pa.Array] = field(default_factory=dict)
    is_checked: InitVar[bool] = False  # for a piece of columns that were

    def __post_init__(self, is_checked: bool) -> None:
        if is_checked:
            return
        limits.require_within("Tasks", len(self.duration), limits.TASKS)
        limits.require_within("Edges", len(self.parents), limits.EDGES)
        self._check_ranges()
        self._check_acyclic()

    def __getstate__(self) -> dict[str, Any]:
        return {name: getattr(self, name) for name in (entry.name for entry in fields(self))}

    @cached_property
    def graph(self) -> Graph:
        return Graph(self.parent_start, self.parents)

    @cached_property
    def family_list(self) -> list[str]:
        return list(self.family_names.to_pylist())

    @cached_property
    def waiting_family(self) -> int:
        """Its number, or -1."""
        return int(self.family_names.index(WAITING).as_py())

    @cached_property
    def function_memory(self) -> Ints:
        """By family: the memory that counts in results."""
        return np.where(np.arange(len(self.memory)) == self.waiting_family, 0, self.memory)

    @cached_property
    def job_rows(self) -> tuple[Ints, Ints]:
        """Job `j`'s tasks are `rows[start[j]:start[j + 1]]`. Returns start and rows."""
        if len(self.job) == len(self.arrival):
            numbers = np.arange(len(self.job) + 1, dtype=np.int32)
            return numbers, numbers[:-1]
        return offsets_of(np.bincount(self.job)).astype(np.int32), grouping_order(self.job).astype(np.int32)

    @property
    def task_arrival(self) -> Ints:
        return self.arrival if len(self.job) == len(self.arrival) else self.arrival[self.job]

    @cached_property
    def by_arrival(self) -> Ints:
        """The jobs in order of arrival, ties by number."""
        return np.argsort(self.arrival, kind="stable").astype(np.int32)

    @cached_property
    def arrival_ranks(self) -> Ints:
        """Each job's place in that order."""
        ranks = np.empty(len(self.arrival), np.int64)
        ranks[self.by_arrival] = np.arange(len(ranks))
        return ranks

    @cached_property
    def family_sizes(self) -> Ints:
        return np.bincount(self.family, minlength=len(self.memory))

    @cached_property
    def job_area(self) -> Floats:
        """Each job's sum of duration × memory."""
        area = self.memory.astype(np.float64)[self.family]
        area *= self.duration
        return area if len(area) == len(self.arrival) else np.asarray(np.bincount(self.job, area), np.float64)

    def job_shapes(self) -> tuple[Ints, Ints, Ints]:
        """Each job's size, depth (levels) and width (most tasks on one level)."""
        levels = self.graph.levels()
        depth = np.zeros(len(self.arrival), np.int64)
        np.maximum.at(depth, self.job, levels + 1)
        first_level = offsets_of(depth)[:-1]
        width = np.maximum.reduceat(np.bincount(first_level[self.job] + levels), first_level)
        return np.bincount(self.job), depth, width

    def job_graph(self, job: int) -> "nx.DiGraph[Any]":
        import networkx as nx

        start, rows = self.job_rows
        graph: nx.DiGraph[Any] = nx.DiGraph(job=self.job_ids[job].as_py(), arrival=int(self.arrival[job]))
        ids = {row: self.task_ids[row].as_py() for row in rows[start[job] : start[job + 1]].tolist()}
        for row, task in ids.items():
            family = self.family[row]
            graph.add_node(
                task,
                family=self.family_names[family].as_py(),
                duration=int(self.duration[row]),
                memory=int(self.memory[family]),
                setup=int(self.setup[family]),
            )
        for row, task in ids.items():
            parents = self.parents[self.parent_start[row] : self.parent_start[row + 1]]
            graph.add_edges_from((ids[parent], task) for parent in parents.tolist())
        return graph

    def name_task(self, row: int) -> str:
        return f"task {self.task_ids[row].as_py()!r} of {self.name_job(self.job[row])}"

    def name_job(self, job: int) -> str:
        return f"job {self.job_ids[job].as_py()!r}"

    def name_family(self, family: int) -> str:
        return f"family {self.family_names[family].as_py()!r}"

    def _check_ranges(self) -> None:
        for name, values, least, most, describe in (
            ("duration", self.duration, 1, limits.TIME, self.name_task),
            ("arrival", self.arrival, 0, limits.TIME, self.name_job),
            ("memory", self.memory, 1, limits.MEMORY, self.name_family),
            ("setup", self.setup, 0, limits.TIME, self.name_family),
        ):
            if values.min() < least or values.max() > most:
                culprit = int(np.argmax((values < least) | (values > most)))
                raise ColdchainError(
                    f"The {name} of {describe(culprit)} is {values[culprit]:,}; it must be {least} to {most:,}."
                )
        # No schedule is longer than one that runs every task cold, one after another.
        serial = self.duration.sum(dtype=np.float64) + (self.setup.astype(np.float64) * self.family_sizes).sum()
        if serial + self.arrival.max() > limits.HORIZON:
            longest = int(np.argmax(self.duration + self.setup[self.family]))
            raise ColdchainError(
                f"Times would overflow: durations and setups add up to {serial:.3g}, past {limits.HORIZON:.3g}. "
                f"The longest is {self.name_task(longest)}. Use a coarser unit."
            )

    def _check_acyclic(self) -> None:
        if self.graph.ordered == len(self.duration):
            return
        stuck = np.zeros(len(self.duration), bool)
        stuck[self.graph.stuck()] = True
        # Every stuck task has a stuck parent, so walking up must come round.
        walked: dict[int, int] = {}
        row = int(np.argmax(stuck))
        while row not in walked:
            walked[row] = len(walked)
            parents = self.parents[self.parent_start[row] : self.parent_start[row + 1]]
            row = int(parents[stuck[parents]][0])
        cycle = [row, *reversed(list(walked)[walked[row] :])]
        path = " → ".join(str(self.task_ids[task].as_py()) for task in cycle[:12])
        path += " → …" if len(cycle) > 12 else ""
        raise ColdchainError(f"There is a cycle in {self.name_job(self.job[row])}: {path}. Remove one of its edges.")
