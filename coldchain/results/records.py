"""What happened in a run, with every time explicit. All results are measured from this. Compiled."""

from collections.abc import Mapping
from typing import Any

from numpy.typing import NDArray

Table = Mapping[str, NDArray[Any]]


class Records:
    """It shares the arrays that it is given. Times are int64, and numbers and flags int32."""

    def __init__(self, tasks: Table, environments: Table, initial: int) -> None:
        # By task, in the instance's order
        self.release: memoryview = tasks["release"].data
        self.placed: memoryview = tasks["placed"].data  # when it got its place. It has none while `start` is NEVER
        self.start: memoryview = tasks["start"].data
        self.end: memoryview = tasks["end"].data
        self.environment: memoryview = tasks["environment"].data
        # Of the time from start to end: fetching inputs, and lost for want of cores. Empty where there is none.
        self.transfer: memoryview = tasks["transfer"].data
        self.contention: memoryview = tasks["contention"].data
        # By environment
        self.pool: memoryview = environments["pool"].data
        self.machine: memoryview = environments["machine"].data
        self.created: memoryview = environments["created"].data
        self.ready: memoryview = environments["ready"].data
        self.removed: memoryview = environments["removed"].data  # NEVER for one that stays
        self.permanent: memoryview = environments["permanent"].data
        self.environments = len(self.pool)  # how many of those rows are filled
        self.cold_starts = self.environments - initial  # in the whole run so far
        self.peak_in_flight = 0  # likewise
        self.initial = initial  # how many of the first were there at the start, and so were no cold starts
