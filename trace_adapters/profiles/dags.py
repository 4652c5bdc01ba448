"""The recorded dependencies of runs: which jobs are sound, and which workflows they repeat."""

from collections import Counter
from collections.abc import Iterable
from typing import Any

import networkx as nx
import numpy as np
import pyarrow as pa

from coldchain.arrays import NEVER, Flags, Ints, grouping_order, offsets_of, places_in_groups
from coldchain.instance.graph import Graph
from coldchain.instance.table_form import decoded, encode, locate_parents
from coldchain.profile.layout import WORKFLOWS
from trace_adapters.profiles.ledger import Ledger
from trace_adapters.spill import stable_hashes

_SAMPLE_JOBS = 20_000
# Each task's family and its parents' positions, parents first.
Workflow = tuple[tuple[str, tuple[int, ...]], ...]


class JobSieve:
    """Drops whole jobs, and counts each of their rows under the first reason that held."""

    def __init__(self, runs: pa.Table, ledger: Ledger) -> None:
        self.job = encode(runs["job"])[0]
        self.kept: Flags = np.ones(runs.num_rows, bool)
        self._runs, self._ledger = runs, ledger

    def drop(self, reason: str, rows: Flags | Ints) -> None:
        condemned = np.zeros(len(self.job), bool)
        condemned[self.job[rows]] = True
        self._ledger.drop(reason, (self.kept & condemned[self.job]).sum())
        self.kept &= ~condemned[self.job]

    def drop_broken_graphs(self) -> tuple[Ints, Ints]:
        """Returns the child row and the parent row of every edge that was found."""
        tasks, named = (self._runs[name].combine_chunks() for name in ("task", "parents"))
        children, parents, repeated = locate_parents(self.job, tasks, named)
        self.drop("tasks of jobs that repeat a task id", repeated)
        self.drop("tasks of jobs with an unknown parent", children[parents < 0])
        children, parents = children[parents >= 0], parents[parents >= 0]
        graph = Graph(offsets_of(np.bincount(children, minlength=len(self.job))), parents)
        self.drop("tasks of jobs with a cycle", graph.stuck())
        return children, parents


class WorkflowSample:
    """A uniform sample of the jobs: those with the lowest hashes, whatever order they come in."""

    def __init__(self) -> None:
        self._runs: pa.Table | None = None
        self._highest = NEVER

    def add(self, runs: pa.Table) -> None:
        hashes = stable_hashes(runs["job"])
        runs = runs.select(["job", "task", "family", "parents"]).append_column("hash", pa.array(hashes))
        runs = decoded(runs.filter(hashes <= self._highest))
        runs = runs if self._runs is None else pa.concat_tables([self._runs, runs])
        hashes = runs["hash"].to_numpy()
        distinct = np.unique(hashes)
        if len(distinct) >= _SAMPLE_JOBS:
            self._highest = int(distinct[_SAMPLE_JOBS - 1])
        self._runs = runs.filter(hashes <= self._highest)

    def workflows(self) -> Counter[Workflow]:
        if self._runs is None:
            return Counter()
        job = encode(self._runs["job"])[0]
        children, parents, _ = locate_parents(job, *(self._runs[name].combine_chunks() for name in ("task", "parents")))
        start = offsets_of(np.bincount(children, minlength=len(job)))
        order = np.asarray(Graph(start, parents).order)
        order = order[grouping_order(job[order])]
        bounds = offsets_of(np.bincount(job))
        position = places_in_groups(job, order)
        edges, families = position[parents].tolist(), self._runs["family"].to_pylist()
        tasks = [(families[row], tuple(sorted(set(edges[start[row] : start[row + 1]])))) for row in order.tolist()]
        return Counter(tuple(tasks[bounds[j] : bounds[j + 1]]) for j in range(len(bounds) - 1))


def as_workflow(graph: "nx.DiGraph[Any]") -> Workflow:
    """From a graph whose nodes have a `family`."""
    family = nx.get_node_attributes(graph, "family")
    order = nx.lexicographical_topological_sort(graph, key=lambda node: family[node])
    position = {node: i for i, node in enumerate(order)}
    return tuple((family[node], tuple(sorted(position[p] for p in graph.predecessors(node)))) for node in position)


def break_cycles(graph: "nx.DiGraph[Any]") -> list[tuple[Any, Any]]:
    """Remove the edge with the fewest `links` from each cycle, self-links included, and return those removed."""
    removed = list(nx.selfloop_edges(graph))
    graph.remove_edges_from(removed)
    for component in [sorted(nodes) for nodes in nx.strongly_connected_components(graph) if len(nodes) > 1]:
        knot = nx.DiGraph((u, v, graph[u][v]) for u in component for v in graph[u] if v in component)
        while not nx.is_directed_acyclic_graph(knot):
            weakest = min((knot[u][v].get("links", 1), u, v) for u, v, *_ in nx.find_cycle(knot))[1:]
            knot.remove_edge(*weakest)
            removed.append(weakest)
    graph.remove_edges_from(removed)
    return removed


def workflow_table(workflows: Iterable[tuple[Workflow, int]]) -> pa.Table:
    ranked = sorted(workflows, key=lambda item: (-item[1], item[0]))
    rows = [(i, task, *node, jobs) for i, (nodes, jobs) in enumerate(ranked) for task, node in enumerate(nodes)]
    return pa.table(list(zip(*rows, strict=True)), schema=WORKFLOWS) if rows else WORKFLOWS.empty_table()
