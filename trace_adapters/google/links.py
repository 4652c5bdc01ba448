"""Recovers the pipelines that the 2011 trace does not record, from who submitted what just after what finished.

Each submit is linked to its user's latest finish. A pair of families is kept if its links are many, cover enough of the
child's submits, are unlikely by chance, and do not come from a timer. Cycles lose their weakest pair.
"""

from collections import Counter
from dataclasses import dataclass

import networkx as nx
import numpy as np
import pandas as pd
import pyarrow as pa
from scipy.special import bdtrc

from coldchain.arrays import Ints, offsets_of
from coldchain.profile.layout import LINKS
from coldchain.units import SECOND
from trace_adapters.profiles.dags import Workflow, as_workflow, break_cycles

_LONGEST_GAP = 10 * SECOND
_LEAST_LINKS = 5
_LEAST_COVERAGE = 0.5
_CHANCE = 1e-4
# Spread over the minute and the hour, so that schedules on round periods are moved out of step.
_SHIFTS = [sign * int(seconds * SECOND) for seconds in 97 + 156.7 * np.arange(10) for sign in (1, -1)]


@dataclass(frozen=True)
class Mined:
    links: pa.Table
    workflows: Counter[Workflow]
    findings: dict[str, float | int]


def mine_links(submits: pd.DataFrame, finishes: pd.DataFrame) -> Mined:
    """Both have `time`, `user` and `family`."""
    names = pd.Index(np.unique(np.concatenate([submits["family"].unique(), finishes["family"].unique()]).astype(str)))
    miner = _Miner(
        submits.assign(family=names.get_indexer(pd.Index(submits["family"]))),
        finishes.assign(family=names.get_indexer(pd.Index(finishes["family"]))),
    )
    pairs = miner.discover(0)
    # Shifted submits have no true links, so what the same procedure finds there estimates its false discoveries.
    false_pairs = float(np.mean([len(miner.discover(shift)) for shift in _SHIFTS]))
    pairs = pairs.assign(parent=names[pairs["parent"].to_numpy(int)], child=names[pairs["child"].to_numpy(int)])
    graph = nx.from_pandas_edgelist(pairs, "parent", "child", "links", create_using=nx.DiGraph)
    dropped = break_cycles(graph)
    pairs["kept"] = [graph.has_edge(*edge) for edge in zip(pairs["parent"], pairs["child"], strict=True)]
    nx.set_node_attributes(graph, {family: family for family in graph}, "family")
    workflows: Counter[Workflow] = Counter()
    for families in nx.weakly_connected_components(graph):
        if len(families) > 1:
            pipeline = graph.subgraph(families)
            workflows[as_workflow(pipeline)] = int(np.median(list(nx.get_edge_attributes(pipeline, "links").values())))
    findings = {
        "linked_pairs": len(pairs),
        "links": int(pairs["links"].sum()),
        "false_discovery_rate": min(false_pairs / max(len(pairs), 1), 1.0),
        "pairs_dropped_for_cycles": len(dropped),
        "links_dropped_for_cycles": int(pairs["links"][~pairs["kept"].astype(bool)].sum()),
    }
    return Mined(pa.Table.from_pandas(pairs, LINKS, preserve_index=False), workflows, findings)


class _Miner:
    def __init__(self, submits: pd.DataFrame, finishes: pd.DataFrame) -> None:
        # Each user gets a stretch of one long time line, so that one search finds that user's latest finish.
        users = pd.factorize(pd.concat([submits["user"], finishes["user"]]), sort=True)[0]
        times = np.concatenate([submits["time"], finishes["time"]]).astype(np.int64)
        line = users * (times.max(initial=0) + 4 * max(_SHIFTS)) + times
        submitted, finished = np.split(line, [len(submits)])
        child = submits["family"].to_numpy(np.int64)
        by_child, by_finish = np.lexsort((submitted, child)), np.argsort(finished, kind="stable")
        self._submitted, self._child = submitted[by_child], child[by_child]
        self._first_submit = offsets_of(np.bincount(child))
        self._finished = np.append(-(2**62), finished[by_finish])
        self._parent = np.append(0, finishes["family"].to_numpy(np.int64)[by_finish])
        self._counts = {shift: self._count_links(shift) for shift in (0, *_SHIFTS)}

    def _match(self, shift: int, rows: slice) -> tuple[Ints, Ints]:
        """Link each submit to its user's latest finish. Returns each link's pair of families, and its gap."""
        submitted = self._submitted[rows] + shift
        latest = np.searchsorted(self._finished, submitted, "right") - 1
        gap = submitted - self._finished[latest]
        close = gap <= _LONGEST_GAP
        return self._parent[latest[close]] << 32 | self._child[rows][close], gap[close]

    def _count_links(self, shift: int) -> dict[int, int]:
        pairs, counts = np.unique(self._match(shift, slice(None))[0], return_counts=True)
        return dict(zip(pairs.tolist(), counts.tolist(), strict=True))

    def discover(self, shift: int) -> pd.DataFrame:
        others = [other for key, other in self._counts.items() if key not in (0, shift)]
        found = []
        for pair, links in self._counts[shift].items():
            parent, child = divmod(pair, 2**32)
            rows = slice(*self._first_submit[child : child + 2].tolist())
            total = rows.stop - rows.start
            if links < max(_LEAST_LINKS, _LEAST_COVERAGE * total):
                continue
            by_chance = (sum(other.get(pair, 0) for other in others) + 1) / (len(others) * total + 1)
            pairs, gaps = self._match(shift, rows)
            gaps = gaps[pairs == pair]
            if bdtrc(links - 1, total, by_chance) < _CHANCE and not _on_a_clock(self._submitted[rows], gaps):
                found.append((parent, child, links, links / total, int(np.median(gaps))))
        return pd.DataFrame(found, columns=LINKS.names[:-1])


def _on_a_clock(submits: Ints, gaps: Ints) -> bool:
    """Whether the child's own rhythm predicts its submits about as well as the parent's finishes do.

    Two jobs on timers can stay seconds apart for ever, and no shift in time tells that from a dependency.
    """
    intervals = np.diff(submits)
    period = max(float(np.median(intervals)), 1.0)
    # A timer may skip ticks, or fire in a repeating pattern of a few intervals.
    off_tick = np.diff(intervals - np.maximum(np.rint(intervals / period), 1) * period)
    off_pattern = [intervals[length:] - intervals[:-length] for length in range(1, min(7, len(intervals) // 2 + 1))]
    tolerance = 2.5 * np.median(abs(np.diff(gaps, 2)))
    return any(2 * np.count_nonzero(abs(errors) <= tolerance) >= len(errors) for errors in (off_tick, *off_pattern))
