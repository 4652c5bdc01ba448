"""Trees of spans → a profile's runs. Each trace is one job."""

from collections import Counter

import numpy as np
import pyarrow as pa

from coldchain.instance.columns import WAITING
from trace_adapters.spans.graphs import Piece, TraceGraph
from trace_adapters.spans.span import Span

ORIGINS = {"duration": "inferred", "parents": "inferred", "cpu": "inferred"}
ASYNCHRONOUS = "asynchronous_spans"  # a finding that every profile of spans has


class TraceRuns:
    def __init__(self) -> None:
        self.counts = Counter[str]()
        self._pieces: list[Piece] = []
        self._traces: list[str] = []
        self._sizes: list[int] = []
        self._outcomes: list[str] = []

    def add(self, trace: str, roots: list[Span]) -> None:
        graph = TraceGraph(roots)
        self.counts["calls"] += graph.calls
        self.counts[ASYNCHRONOUS] += graph.asynchronous
        self._pieces += graph.pieces
        self._traces.append(trace)
        self._sizes.append(len(graph.pieces))
        self._outcomes.append(roots[0].outcome or "ok")  # a failure that the root does not show was handled

    def table(self) -> pa.Table:
        """A trace's latency and outcome are on its first task."""
        pieces, job = self._pieces, np.repeat(np.arange(len(self._traces)), self._sizes)
        first = np.searchsorted(job, np.arange(len(self._traces)))
        start, end = (np.array([getattr(piece, name) for piece in pieces], np.int64) for name in ("start", "end"))
        submit, task = np.minimum.reduceat(start, first)[job], np.arange(len(job)) - first[job]
        waits = np.array([piece.family == WAITING for piece in pieces], bool)
        return pa.table(
            {
                "job": pa.array(self._traces, pa.string()).take(job),
                "task": task,
                "family": pa.array([piece.family for piece in pieces], pa.string()),
                "submit": submit,
                "start": start,
                "duration": end - start,
                "memory": pa.array([piece.memory for piece in pieces], pa.int64()),
                "parents": pa.array([piece.parents for piece in pieces], pa.list_(pa.int64())),
                "cpu": np.where(waits, 0.0, 1.0),
                "observed_latency": pa.array(np.maximum.reduceat(end, first)[job] - start, mask=task > 0),
                "cold": pa.array([piece.cold for piece in pieces], pa.bool_()),
                "environment": pa.array([piece.environment for piece in pieces], pa.string()),
                "outcome": pa.array(["ok", *self._outcomes]).take(np.where(task == 0, job + 1, 0)),
            }
        )
