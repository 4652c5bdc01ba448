"""What happened in a run, with every time explicit. All results are measured from this. Compiled."""

from collections.abc import Mapping
from typing import Any

import numpy as np
from numpy.typing import NDArray

from coldchain.arrays import NEVER
from coldchain.results.states import PLACED

Table = Mapping[str, NDArray[Any]]
_NONE = np.zeros(0, np.int64)


class Records:
    """It shares the arrays that it is given. Times are int64, and NEVER if not known. Numbers and flags are int32.

    A column that a run has no use for is left out, and is then empty.
    """

    def __init__(self, tasks: Table, jobs: Table, environments: Table, initial: int) -> None:
        # By task, in the instance's order: its last attempt so far
        self.state: memoryview = tasks["state"].data
        self.release: memoryview = tasks["release"].data
        self.placed: memoryview = tasks.get("placed", _NONE).data  # when it got its place, from that state on
        self.start: memoryview = tasks["start"].data
        self.end: memoryview = tasks["end"].data
        self.environment: memoryview = tasks["environment"].data  # or -1
        self.attempt: memoryview = tasks.get("attempt", _NONE).data  # its number, from 0
        self.retrying: memoryview = tasks.get("retrying", _NONE).data  # from the first attempt's release to this one's
        # Of the time from start to end: fetching inputs, and lost for want of cores
        self.transfer: memoryview = tasks.get("transfer", _NONE).data
        self.contention: memoryview = tasks.get("contention", _NONE).data
        # A row for each earlier attempt that ended in this window, with its `task` and `number`
        self.earlier: Any = None
        # By job. Without the last three, each ends well with its last task.
        self.arrival: memoryview = jobs["arrival"].data
        self.job_end: memoryview = jobs.get("end", _NONE).data
        self.job_outcome: memoryview = jobs.get("outcome", _NONE).data  # or 0
        self.tasks_left: memoryview = jobs.get("tasks_left", _NONE).data
        # By environment
        self.pool: memoryview = environments["pool"].data
        self.machine: memoryview = environments["machine"].data
        self.created: memoryview = environments["created"].data
        self.ready: memoryview = environments["ready"].data
        self.removed: memoryview = environments["removed"].data  # NEVER for one that stays
        self.permanent: memoryview = environments["permanent"].data
        self.origin: memoryview = environments["origin"].data  # the number of the one that was turned into it, or -1
        self.environments = len(self.pool)  # how many of those rows are filled
        self.initial = initial  # how many of the first were there at the start, and so were no cold starts
        # In the whole run so far
        self.cold_starts = self.environments - initial
        self.peak_in_flight = self.conversions = 0
        self.has_own_setups = False  # whether a rule has set a setup's time

    def attempts(self) -> dict[str, NDArray[Any]]:
        """A row for each: the tasks' last ones, and then the earlier ones. `placed` is empty if it was not noted."""
        names = ("state", "release", "placed", "start", "end", "environment")
        last = {name: np.asarray(getattr(self, name)) for name in names}
        if len(self.placed) and last["state"].min() < PLACED:
            last["placed"] = np.where(last["state"] < PLACED, NEVER, last["placed"])
        if self.earlier is None or len(self.earlier) == 0:
            return last
        return {name: np.append(own, self.earlier[name]) if len(own) else own for name, own in last.items()}

    def tasks_of_attempts(self) -> NDArray[Any]:
        tasks = np.arange(len(self.state))
        return tasks if self.earlier is None else np.append(tasks, self.earlier["task"])
