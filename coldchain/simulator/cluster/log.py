"""The environments that there have been, by number, unless the run has moved on to another window. Compiled."""

import numpy as np

from coldchain.arrays import NEVER, blank
from coldchain.simulator.kernel.rows import Int32, as_rows, enlarged, unset_table
from coldchain.simulator.kernel.tasks import Tasks


class LogFields:
    created: int
    ready: int
    removed: int
    pool: Int32
    machine: Int32
    permanent: Int32
    origin: Int32  # the number of the environment that was turned into this one, or -1


class Log:
    def __init__(self, tasks: Tasks) -> None:
        self.tasks, self.size = tasks, 0
        self.table = unset_table(LogFields, tasks.count + 1)
        self.row = as_rows(LogFields, self.table)

    def grow(self) -> None:
        self.table = enlarged(self.table, 2 * self.size)
        self.row = as_rows(LogFields, self.table)

    def machine_of(self, task: int) -> int:
        """Where it was assigned. On a platform with no machines, that is its environment's number."""
        return self.row[self.tasks.row[task].environment].machine

    def prune(self) -> memoryview:
        """Keep those that are alive, or in which a task of the window ran. Returns each old entry's new one, plus 1."""
        tasks = self.tasks
        new_entry: memoryview = blank(self.size, np.int32)
        for task in range(tasks.job_start[tasks.arrived]):
            if tasks.row[task].environment >= 0:
                new_entry[tasks.row[task].environment] = 1
        kept = 0
        for entry in range(self.size):
            if new_entry[entry] or self.row[entry].removed == NEVER:
                self.row[kept] = self.row[entry]  # type: ignore[index]
                kept += 1
                new_entry[entry] = kept
        self.size = kept
        for task in range(tasks.job_start[tasks.arrived]):
            if tasks.row[task].environment >= 0:
                tasks.row[task].environment = new_entry[tasks.row[task].environment] - 1
        return new_entry
