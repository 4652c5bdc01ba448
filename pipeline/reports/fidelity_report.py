"""An instance beside its trace: distances, overlaid distributions and a few DAGs."""

from collections.abc import Sequence
from functools import partial
from itertools import islice
from typing import Any

import networkx as nx
import numpy as np
from matplotlib.axes import Axes

from coldchain.instance.columns import WAITING
from coldchain.instance.model import Instance
from coldchain.units import SECOND
from generators.fidelity.samples import Sample
from pipeline.reports.axes import COLOURS, OURS, REAL, add_grid, label, plain_log_ticks
from pipeline.reports.layout import Drawing
from pipeline.reports.page import Page

_FIELDS = {
    "duration": ("duration (s)", SECOND),
    "memory": ("memory (MiB)", 1),
    "setup": ("setup (s)", SECOND),
    "size": ("tasks in a job", 1),
    "depth": ("depth of a job", 1),
    "width": ("width of a job", 1),
    "critical_path": ("critical path (s)", SECOND),
    "functions": ("functions in a job", 1),
    "slowest_to_median": ("a job's slowest ÷ median task", 1),
    "gaps": ("time between arrivals (s)", SECOND),
}
_MOST_GRAPHS, _LARGEST_GRAPH = 6, 80


def add_distributions(page: Page, ours: Sample, source: Sample) -> None:
    caption = "The share at or below each value, with declared rescaling undone. Values of 0 lie off the axis."
    panels = [
        partial(draw_distribution, ours=ours, source=source, field=field) for field in shared_fields(ours, source)
    ]
    if panels:
        page.add_figure("distributions", "Distributions", caption, Drawing(panels, 2.5, 1.5, 3))


def add_graphs(page: Page, instance: Instance) -> None:
    size = np.bincount(instance.columns.job)
    jobs = np.flatnonzero((size > (size.max() > 1)) & (size <= _LARGEST_GRAPH))
    graphs = [instance.columns.job_graph(job) for job in islice(jobs.tolist(), _MOST_GRAPHS)]
    if graphs:
        caption = f"The first jobs of up to {_LARGEST_GRAPH} tasks. Each family has a colour; hollow tasks only wait."
        panels = [partial(draw_job, graph=graph, beside=graphs) for graph in graphs]
        page.add_figure("jobs", "Some jobs", caption, Drawing(panels, 2.3, 1.4, 3))


def shared_fields(ours: Sample, source: Sample) -> list[str]:
    return [name for name in _FIELDS if name in ours.values and name in source.values and ours.values[name].any()]


def draw_distribution(axes: Axes, ours: Sample, source: Sample, field: str) -> None:
    (title, size), shares = _FIELDS[field], np.linspace(0, 1, 501)
    for name, sample, look in (("trace", source, REAL), ("this", ours, OURS)):
        if len(sample.values[field]):
            values = np.quantile(sample.values[field], shares, method="inverted_cdf") / size
            axes.plot(values[values > 0], shares[values > 0], label=name, **look)
    axes.set(xlabel=title, ylabel="share at or below", xscale="log", ylim=(0, 1.03))
    plain_log_ticks(axes.xaxis, most=4)
    add_grid(axes)


def draw_job(axes: Axes, graph: "nx.DiGraph[Any]", beside: "Sequence[nx.DiGraph[Any]]" = ()) -> None:
    """A family has the same colour in the graphs `beside` it."""
    families = list(dict.fromkeys(one.nodes[task].get("family") for one in beside or [graph] for task in one))
    levels = enumerate(nx.topological_generations(graph))
    points = {task: (x, y - len(level) / 2) for x, level in levels for y, task in enumerate(level)}
    colours = [COLOURS[families.index(graph.nodes[task].get("family")) % len(COLOURS)] for task in graph]
    fills = [
        "white" if graph.nodes[task].get("family") == WAITING else own for task, own in zip(graph, colours, strict=True)
    ]
    size = 60 if len(graph) < 25 else 20
    nx.draw_networkx_nodes(graph, points, ax=axes, node_size=size, node_color=fills, edgecolors=colours)
    nx.draw_networkx_edges(graph, points, ax=axes, node_size=size, edge_color="#8a949e", arrowsize=7, width=0.7)
    axes.autoscale_view()  # which networkx leaves undone where there is no edge
    axes.set_title(f"job {label(graph.graph['job'], 20)}" if "job" in graph.graph else "")
    axes.set_axis_off()
