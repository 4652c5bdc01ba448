"""The memory × time that environments hold, and that they use, from one time until another. Compiled."""

from typing import Any

import numpy as np

from coldchain.arrays import NEVER, Ints, blank, view
from coldchain.instance.columns import Columns
from coldchain.results.records import Records
from coldchain.results.sums import Sum, Terms


def _added(total: Sum, exact: float, area: float) -> float:
    """Whole numbers add up exactly below 2**53, so the slower `total` is needed only then."""
    if exact + area > 9e15:
        total.add(exact)
        return area
    return exact + area


def spread_spans(
    starts: Any, ends: Any, weights: Any, since: int, until: int, origin: int, length: int, within: Any, steps: Any
) -> None:
    """Adds the parts of those spans from `since` until `until` to intervals of that length. No weights stand for 1.

    An interval's weight × time is what it has `within`, plus its length × the sum of the `steps` up to it.
    """
    for span in range(len(starts)):
        start, end = max(starts[span], since) - origin, min(ends[span], until) - origin
        if start < end:
            weight, first = weights[span] if len(weights) else 1.0, start // length
            if end <= (first + 1) * length:
                within[first] += weight * (end - start)
            else:
                last = end // length
                within[first] += weight * ((first + 1) * length - start)
                within[last] += weight * (end - last * length)
                steps[first + 1] += weight
                steps[last] -= weight


class Occupancy:
    def __init__(self, columns: Columns, overlapping: bool) -> None:
        self.memory: memoryview = view(columns.function_memory, np.int64)  # by family
        self.family: memoryview = view(columns.family, np.int32)  # by task
        self.overlapping = overlapping  # whether an environment can run several tasks at once

    def held(self, records: Records, since: int, until: int) -> Terms:
        """From when each is set up, until it is removed."""
        total, exact = Sum(), 0.0
        for entry in range(records.environments):
            time = max(min(records.removed[entry], until) - max(records.ready[entry], since), 0)
            exact = _added(total, exact, 1.0 * self.memory[records.pool[entry]] * time)
        total.add(exact)
        return total.terms()

    def setting_up(self, records: Records, since: int, until: int) -> Terms:
        """From when each is created, until it is set up."""
        total, exact = Sum(), 0.0
        for entry in range(records.environments):
            time = max(min(records.ready[entry], until) - max(records.created[entry], since), 0)
            exact = _added(total, exact, 1.0 * self.memory[records.pool[entry]] * time)
        total.add(exact)
        return total.terms()

    def busy(self, records: Records, since: int, until: int, only_permanent: bool) -> Terms:
        """While each runs any task."""
        if self.overlapping:
            return self._busy_overlapping(records, since, until, only_permanent)
        total, exact = Sum(), 0.0
        for task in range(len(records.start)):
            time = min(records.end[task], until) - max(records.start[task], since)
            if time > 0 and records.release[task] != NEVER:
                if only_permanent and not records.permanent[records.environment[task]]:
                    continue
                exact = _added(total, exact, 1.0 * self.memory[self.family[task]] * time)
        total.add(exact)
        return total.terms()

    def _busy_overlapping(self, records: Records, since: int, until: int, only_permanent: bool) -> Terms:
        order: memoryview = view(self._by_start(records), np.int64)
        covered: memoryview = blank(records.environments, np.int64)  # until when each is known to be busy
        total, exact = Sum(), 0.0
        for position in range(len(records.start)):
            task = order[position] if len(order) else position
            if records.start[task] < until and records.release[task] != NEVER:
                entry, end = records.environment[task], min(records.end[task], until)
                if only_permanent and not records.permanent[entry]:
                    continue
                time = max(end - max(records.start[task], covered[entry], since), 0)
                exact = _added(total, exact, 1.0 * self.memory[records.pool[entry]] * time)
                covered[entry] = max(covered[entry], end)
        total.add(exact)
        return total.terms()

    def _by_start(self, records: Records) -> Ints:
        """The tasks in order of start. It is empty if the rows already have each environment's in that order."""
        latest: memoryview = blank(records.environments, np.int64)
        for task in range(len(records.start)):
            if records.start[task] != NEVER:
                if records.start[task] < latest[records.environment[task]]:
                    return np.argsort(np.asarray(records.start), kind="stable")
                latest[records.environment[task]] = records.start[task]
        return np.zeros(0, np.int64)
