"""A template is one job's graph as plain lists. Jobs are stamped out of templates with array operations."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import chain
from typing import Any, NamedTuple, Self

import networkx as nx
import numpy as np

from coldchain import limits
from coldchain.arrays import Ints, offsets_of, spans
from coldchain.errors import ColdchainError
from generators.recipe import GivenGraph

ANY_FAMILY = -1


class Scores(NamedTuple):
    """How long each step is for its family, as in a profile's `steps`."""

    means: list[float]
    spreads: list[float]
    together: float

    @classmethod
    def plain(cls, steps: int, together: float) -> "Scores":
        """Each step has its family's own distribution."""
        return cls([0.0] * steps, [1.0] * steps, together)


@dataclass(frozen=True)
class Template:
    """Parents come before their children."""

    parents: list[list[int]]
    families: list[int]
    app: int = -1
    durations: list[int] | None = None  # 0 for a task whose duration is drawn
    states: float = 0  # that a workflow enters, besides its calls
    scores: Scores | None = None
    lengths: list[float] | None = None  # of the steps in the trace that lent it

    @classmethod
    def of(cls, graph: "nx.DiGraph[int]") -> Self:
        """From a graph numbered 0, 1, … with parents first."""
        return cls([sorted(parents) for parents in graph.pred.values()], [ANY_FAMILY] * len(graph))

    def cut(self, size: int) -> "Template":
        """A piece of `size` tasks, connected as far as the graph is."""
        graph: nx.Graph[int] = nx.Graph()
        graph.add_nodes_from(range(len(self.parents)))
        graph.add_edges_from((parent, task) for task, parents in enumerate(self.parents) for parent in parents)
        position = {task: i for i, task in enumerate(sorted(list(nx.dfs_preorder_nodes(graph))[:size]))}
        parents = [[position[parent] for parent in self.parents[task] if parent in position] for task in position]
        durations = self.durations and [self.durations[task] for task in position]
        return Template(parents, [self.families[task] for task in position], self.app, durations, self.states)


def describe_graph(graph: "nx.DiGraph[Any]", number: int) -> GivenGraph:
    if not isinstance(graph, nx.DiGraph) or len(graph) == 0:
        raise ColdchainError(f"Graph {number} must be a networkx.DiGraph with at least one node.")
    limits.require_within(f"Tasks in graph {number}", len(graph), limits.JOB_SIZE)
    try:
        position = {node: i for i, node in enumerate(nx.topological_sort(graph))}
    except nx.NetworkXUnfeasible:
        cycle = " → ".join(str(edge[0]) for edge in nx.find_cycle(graph))
        raise ColdchainError(f"Graph {number} has a cycle: {cycle}. Remove one of its edges.") from None
    return GivenGraph.checked(
        {
            "weight": graph.graph.get("jobs", 1),
            "families": [graph.nodes[node].get("family") for node in position],
            "parents": [sorted(position[parent] for parent in graph.pred[node]) for node in position],
        }
    )


@dataclass(frozen=True)
class Stamped:
    job: Ints
    task: Ints
    family: Ints  # ANY_FAMILY where the template names none
    parent_start: Ints
    parents: Ints
    fixed_duration: Ints | None


def stamp(templates: Sequence[Template], picks: Ints) -> Stamped:
    """One job for each pick."""
    sizes = np.array([len(template.parents) for template in templates])
    lists = [parents for template in templates for parents in template.parents]
    degree = np.array([len(parents) for parents in lists], np.int32)
    first_task = offsets_of(sizes)
    first_edge = offsets_of(degree)[first_task]
    edges = np.diff(first_edge)[picks]

    rows = spans(first_task[picks], sizes[picks])
    family = np.fromiter(chain.from_iterable(template.families for template in templates), np.int32)[rows]
    task = spans(np.zeros_like(sizes), sizes)[rows]
    parent_start = offsets_of(degree[rows]).astype(np.int32)
    fixed = None
    if any(any(template.durations or ()) for template in templates):
        fixed = np.concatenate([template.durations or [0] * len(template.parents) for template in templates])[rows]
    del rows
    parents = np.fromiter(chain.from_iterable(lists), np.int32)[spans(first_edge[picks], edges)]
    parents += np.repeat(offsets_of(sizes[picks])[:-1].astype(np.int32), edges)
    return Stamped(
        np.repeat(np.arange(len(picks), dtype=np.int32), sizes[picks]), task, family, parent_start, parents, fixed
    )
