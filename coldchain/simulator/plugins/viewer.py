"""Makes the views that users' rules are shown. Compiled."""

import math
from bisect import bisect_left
from typing import Any

import numpy as np

from coldchain.arrays import NEVER, blank, view
from coldchain.errors import ColdchainError, unknown
from coldchain.platform.keys import CORE
from coldchain.simulator.kernel.columns import Column
from coldchain.simulator.plugins.views import Environment, Family, Machine, Task
from coldchain.simulator.schedulers.rules.orders import SmallestWork

_new, _set = object.__new__, object.__setattr__


def _made(kind: Any, fields: dict[str, Any]) -> Any:
    """Ten times as quick as calling a frozen dataclass."""
    made = _new(kind)
    _set(made, "__dict__", fields)
    return made


class Viewer(SmallestWork):
    """It is a rule of the run, so that it can keep count of the tasks and of each job's remaining work."""

    def prepare(self) -> None:
        SmallestWork.prepare(self)
        self.reads_ahead = self.reads_loads = True
        self.family_views: list[Any] = [None] * self.tasks.pools
        self.shown_alive: memoryview = view(np.full(self.tasks.pools, -1), np.int64)
        self.family_numbers = {name: number for number, name in enumerate(self.tasks.columns.family_list)}
        self.ahead: Column = Column(self.tasks, source=self.knowledge.remaining_paths)
        self.task_numbers: Column = Column(self.tasks, source=self.number_tasks)
        self.job_numbers: Column = Column(self.tasks, source=self.number_jobs)
        self.in_flight: memoryview = blank(self.tasks.families, np.int64)  # from joining the queue until the end
        self.task_events = self.in_environments = 0

    def number_tasks(self) -> Any:
        return np.asarray(self.tasks.window.task_numbers)

    def number_jobs(self) -> Any:
        return np.asarray(self.tasks.window.job_numbers)

    def joined(self, task: int) -> None:
        self.in_flight[self.tasks.family[task]] += 1
        self.task_events += 1

    def assigned(self, task: int) -> None:
        SmallestWork.assigned(self, task)
        self.task_events, self.in_environments = self.task_events + 1, self.in_environments + 1

    def ended(self, task: int) -> None:
        self.in_flight[self.tasks.family[task]] -= 1
        self.task_events, self.in_environments = self.task_events + 1, self.in_environments - 1

    def family(self, family: int) -> Any:
        alive = self.environments.by_pool[family].alive
        if self.shown_alive[family] != alive:
            places = self.environments.by_pool[family].concurrency
            self.shown_alive[family] = alive
            fields = {
                "name": self.tasks.columns.family_list[family],
                "memory": self.environments.by_pool[family].memory,
                "setup": self.environments.by_pool[family].setup,
                "mean_duration": self.knowledge.mean_duration[family],
                "environments": alive,
                "concurrency": places,
            }
            if places == NEVER:
                fields["concurrency"] = math.inf
            self.family_views[family] = _made(Family, fields)
        return self.family_views[family]

    def task(self, task: int) -> Any:
        tasks, job = self.tasks, self.tasks.row[task].job
        has_ended = tasks.row[task].end <= tasks.now
        fields = {
            "number": self.task_numbers.of[task],
            "job": self.job_numbers.of[job],
            "family": self.family(tasks.row[task].pool),
            "now": tasks.now,
            "arrival": tasks.arrival[job],
            "release": self._release(task),
            "duration": tasks.row[task].duration if has_ended else self.knowledge.duration(task),
            "remaining_work": self.work.of[job],
            "remaining_path": self.ahead.of[task],
            "_viewer": self,
        }
        return _made(Task, fields)

    def machine(self, machine: int) -> Any:
        unused, room = self.machines.unused.of(machine), self.machines.room.of(machine)
        cores = self.cluster.processors.cores[machine]
        fields = {
            "number": machine,
            "unused": unused,
            "idle": room - unused,
            "busy": self.machines.capacity[machine] - room,
            "cores": math.inf if cores == NEVER else 1.0 * cores / CORE,
            "load": 1.0 * self.cluster.loads.cpu[machine] / CORE,
            "tasks": self.cluster.loads.tasks[machine],
        }
        return _made(Machine, fields)

    def environment(self, slot: int) -> Any:
        environments, entry = self.environments, self.environments.by_slot[slot].entry
        is_ready = environments.by_slot[slot].ready <= self.tasks.now
        fields = {
            "number": environments.by_slot[slot].number,
            "family": self.family(environments.by_slot[slot].pool),
            "machine": environments.log.row[entry].machine,
            "now": self.tasks.now,
            "created": environments.log.row[entry].created,
            "idle_since": environments.by_slot[slot].last_use if is_ready else environments.log.row[entry].created,
            "tasks": environments.by_slot[slot].taken,
            "is_ready": is_ready,
            "is_permanent": environments.by_slot[slot].is_permanent != 0,
            "_slot": slot,
        }
        return _made(Environment, fields)

    def _release(self, task: int) -> Any:
        tasks = self.tasks
        for edge in range(tasks.graph.parent_start[task], tasks.graph.parent_start[task + 1]):
            if tasks.row[tasks.graph.parents[edge]].environment < 0:
                return None
        return self.knowledge.release(task)

    # What a task's properties ask

    def parents_of(self, shown: Task) -> list[Task]:
        graph, task = self.tasks.graph, self.row_of(shown)
        return [
            self.task(graph.parents[edge]) for edge in range(graph.parent_start[task], graph.parent_start[task + 1])
        ]

    def children_of(self, shown: Task) -> list[Task]:
        graph, task = self.tasks.graph, self.row_of(shown)
        return [self.task(graph.children[edge]) for edge in range(graph.child_start[task], graph.child_start[task + 1])]

    def job_of(self, shown: Task) -> list[Task]:
        tasks, job = self.tasks, self.tasks.row[self.row_of(shown)].job
        return [self.task(tasks.job_tasks[at]) for at in range(tasks.job_start[job], tasks.job_start[job + 1])]

    def machine_of(self, shown: Task) -> Any:
        entry = self.tasks.row[self.row_of(shown)].environment
        return None if entry < 0 else self.environments.log.row[entry].machine

    def end_of(self, shown: Task) -> Any:
        end = self.tasks.row[self.row_of(shown)].end
        return end if end <= self.tasks.now else None

    def columns_of(self, shown: Task) -> dict[str, Any]:
        task = self.row_of(shown)
        return {name: values[task].as_py() for name, values in self.tasks.columns.extras.items()}

    # From views back to the engine's numbers

    def row_of(self, shown: Task) -> int:
        row = bisect_left(self.tasks.window.task_numbers, shown.number)
        if row == self.tasks.count or self.task_numbers.of[row] != shown.number:
            raise ColdchainError(f"The job of task {shown.number} has ended, and is forgotten.")
        return row

    def number_of(self, family: Any) -> int:
        name = family.name if isinstance(family, Family) else family
        if not isinstance(name, str):
            raise ColdchainError(f"A family or its name is needed, not {name!r:.60}.")
        if name not in self.family_numbers:
            raise unknown("family", name, list(self.family_numbers)[:20])
        return self.family_numbers[name]

    def slot_of(self, shown: Any) -> int:
        if not isinstance(shown, Environment):
            raise ColdchainError(f"An environment is needed, not {shown!r:.60}.")
        slot: int = vars(shown).get("_slot", -1)
        if not (
            0 <= slot < self.environments.used_slots
            and self.environments.by_slot[slot].number == shown.number
            and self.environments.by_slot[slot].entry >= 0
            and not self.environments.by_slot[slot].is_retired
        ):
            raise ColdchainError(f"Environment {shown.number} has been removed.")
        return slot

    def index_of(self, shown: Any) -> int:
        if not (
            isinstance(shown, Machine) and isinstance(shown.number, int) and 0 <= shown.number < self.machines.count
        ):
            raise ColdchainError(f"One of cluster.machines is needed, not {shown!r:.60}.")
        return shown.number
