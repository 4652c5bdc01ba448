"""The memory × time that environments hold, and that they use, from one time until another. Compiled."""

from typing import Any

import numpy as np

from coldchain.arrays import NEVER, Ints, blank, view
from coldchain.results.records import Records, Table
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
    def __init__(self, memory: Ints, overlapping: bool) -> None:
        self.memory: memoryview = view(memory, np.int64)  # by pool
        self.overlapping = overlapping  # whether an environment can run several tasks at once

    def held(self, records: Records, since: int, until: int) -> Terms:
        """From when each is set up, until it is removed."""
        return self._between(records, records.ready, records.removed, since, until)

    def setting_up(self, records: Records, since: int, until: int) -> Terms:
        """From when each is created, until it is set up or lost."""
        return self._between(records, records.created, records.ready, since, until)

    def busy(self, records: Records, attempts: Table, since: int, until: int, only_permanent: bool) -> Terms:
        """While each runs any attempt."""
        release: Any = attempts["release"].data
        start: Any = attempts["start"].data
        end: Any = attempts["end"].data
        environment: Any = attempts["environment"].data
        order: memoryview = view(self._by_start(records, start, environment), np.int64)
        covered: memoryview = blank(records.environments if self.overlapping else 0, np.int64)  # until when, by each
        total, exact = Sum(), 0.0
        for position in range(len(start)):
            row = order[position] if len(order) else position
            first, last, entry = max(start[row], since), min(end[row], until), environment[row]
            if first >= last or release[row] == NEVER or (only_permanent and not records.permanent[entry]):
                continue
            if self.overlapping:
                first, covered[entry] = max(first, covered[entry]), max(last, covered[entry])
            exact = _added(total, exact, 1.0 * self.memory[records.pool[entry]] * max(last - first, 0))
        total.add(exact)
        return total.terms()

    def _between(self, records: Records, starts: Any, ends: Any, since: int, until: int) -> Terms:
        total, exact = Sum(), 0.0
        for entry in range(records.environments):
            time = max(min(ends[entry], records.removed[entry], until) - max(starts[entry], since), 0)
            exact = _added(total, exact, 1.0 * self.memory[records.pool[entry]] * time)
        total.add(exact)
        return total.terms()

    def _by_start(self, records: Records, start: Any, environment: Any) -> Ints:
        """The attempts in order of start. It is empty if each environment's are in that order, or cannot overlap."""
        latest: memoryview = blank(records.environments if self.overlapping else 0, np.int64)
        for row in range(len(start) if self.overlapping else 0):
            if start[row] != NEVER:
                if start[row] < latest[environment[row]]:
                    return np.argsort(np.asarray(start), kind="stable")
                latest[environment[row]] = start[row]
        return np.zeros(0, np.int64)
