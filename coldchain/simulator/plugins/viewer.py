"""Makes the views that users' rules are shown. Compiled."""

import math
from bisect import bisect_left
from typing import Any

import numpy as np

from coldchain.arrays import NEVER, blank, view
from coldchain.errors import ColdchainError, unknown
from coldchain.platform.keys import CORE
from coldchain.results.states import BACKING_OFF, IN_LINE, OK, PLACED, QUEUED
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
        self.hears_joins = self.reads_ahead = self.reads_loads = True
        pools = self.tasks.platform.pools
        # By pool and then, if they share environments, by family
        self.first_family = self.tasks.pools if pools.column else 0
        self.names = pools.name_list + (self.tasks.columns.family_list if pools.column else [])
        self.pool_of: memoryview = view(np.append(np.arange(self.first_family), pools.of_family), np.int64)
        self.views: list[Any] = [None] * len(self.names)
        self.shown_alive: memoryview = view(np.full(len(self.names), -1), np.int64)
        self.numbers = {name: number for number, name in enumerate(self.names)}
        self.attempts: Column = Column(self.tasks)
        self.ahead: Column = Column(self.tasks, source=self.knowledge.remaining_paths)
        self.task_numbers: Column = Column(self.tasks, source=self.tasks.task_numbers)
        self.job_numbers: Column = Column(self.tasks, source=self.tasks.job_numbers)
        self.in_flight: memoryview = blank(self.tasks.families, np.int64)  # from joining the queue until the end
        self.task_events = self.in_environments = 0

    def joined(self, task: int) -> None:
        self.in_flight[self.tasks.family[task]] += 1
        self.task_events += 1

    def assigned(self, task: int) -> None:
        SmallestWork.assigned(self, task)
        self.task_events, self.in_environments = self.task_events + 1, self.in_environments + 1

    def ended(self, task: int) -> None:
        self.in_flight[self.tasks.family[task]] -= 1
        self.task_events, self.in_environments = self.task_events + 1, self.in_environments - 1

    def dropped(self, task: int, state: int, outcome: int) -> None:
        SmallestWork.dropped(self, task, state, outcome)
        self.in_flight[self.tasks.family[task]] -= state >= QUEUED
        self.attempts.of[task] += self.tasks.row[task].state == BACKING_OFF
        self.task_events, self.in_environments = self.task_events + 1, self.in_environments - (state >= IN_LINE)

    def family_of(self, task: int) -> Any:
        return self.pool(self.first_family + self.tasks.family[task])

    def pool(self, number: int) -> Any:
        """As a family. Numbers past the pools' stand for families that share one."""
        pool = self.pool_of[number]
        alive = self.environments.count_alive(pool)
        if self.shown_alive[number] != alive:
            places = self.environments.concurrency_of(pool)
            self.shown_alive[number] = alive
            fields = {
                "name": self.names[number],
                "memory": self.environments.memory_of(pool),
                "setup": self.environments.setup_of(pool),
                "mean_duration": self._mean_duration(number),
                "environments": alive,
                "concurrency": places,
            }
            if places == NEVER:
                fields["concurrency"] = math.inf
            if self.first_family:
                fields["shared_as"] = self.names[pool]
            self.views[number] = _made(Family, fields)
        return self.views[number]

    def _mean_duration(self, number: int) -> int:
        if number >= self.first_family:
            return self.knowledge.mean_duration[number - self.first_family]
        return round(float(np.asarray(self.knowledge.mean_duration)[self._members(number)].mean()))

    def _members(self, pool: int) -> list[int]:
        return list(np.flatnonzero(np.asarray(self.pool_of)[self.first_family :] == pool).tolist())

    def task(self, task: int) -> Any:
        tasks, job = self.tasks, self.tasks.row[task].job
        has_ended = self._has_ended(task)
        fields = {
            "number": self.task_numbers.of[task],
            "job": self.job_numbers.of[job],
            "family": self.family_of(task),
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
        unused, room = max(self.machines.unused.of(machine), 0), max(self.machines.room.of(machine), 0)
        cores = self.cluster.processors.cores[machine]
        fields = {
            "number": machine,
            "unused": unused,
            "idle": room - unused,
            "busy": self.machines.up.of(machine) - room,
            "cores": math.inf if cores == NEVER else 1.0 * cores / CORE,
            "load": 1.0 * self.cluster.loads.cpu[machine] / CORE,
            "tasks": self.cluster.loads.tasks[machine],
            "speed": self.cluster.processors.speed[machine],
            "is_down": self.machines.is_down(machine),
        }
        if self.cluster.setups.are_shared_on(machine):
            fields["setups"] = self.cluster.setups.by_machine[machine].under_way
            fields["setup_lanes"] = self.cluster.setups.by_machine[machine].lanes
        return _made(Machine, fields)

    def environment(self, slot: int) -> Any:
        environments, entry = self.environments, self.environments.entry_of(slot)
        is_ready = environments.ready_at(slot) <= self.tasks.now
        fields = {
            "number": environments.number_of(slot),
            "family": self.pool(environments.pool_of(slot)),
            "machine": environments.log.row[entry].machine,
            "now": self.tasks.now,
            "created": environments.log.row[entry].created,
            "idle_since": environments.last_used_at(slot) if is_ready else environments.log.row[entry].created,
            "tasks": environments.tasks_in(slot),
            "is_ready": is_ready,
            "is_permanent": environments.is_permanent(slot) != 0,
            "is_idle": environments.is_idle(slot) != 0,
            "_slot": slot,
        }
        return _made(Environment, fields)

    def _has_ended(self, task: int) -> bool:
        """An end is written before any rule hears of its moment, and the outcome only in its turn."""
        state = self.tasks.row[task].state
        return state == OK or (state == PLACED and self.tasks.row[task].end != NEVER)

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
        return self._those_seen(graph.children, graph.child_start[task], graph.child_start[task + 1])

    def job_of(self, shown: Task) -> list[Task]:
        tasks, job = self.tasks, self.tasks.row[self.row_of(shown)].job
        return self._those_seen(tasks.job_tasks, tasks.job_start[job], tasks.job_start[job + 1])

    def _those_seen(self, tasks: memoryview, first: int, stop: int) -> list[Task]:
        return [self.task(tasks[at]) for at in range(first, stop) if self.knowledge.is_seen(tasks[at])]

    def machine_of(self, shown: Task) -> Any:
        entry = self.tasks.row[self.row_of(shown)].environment
        return None if entry < 0 else self.environments.log.row[entry].machine

    def end_of(self, shown: Task) -> Any:
        task = self.row_of(shown)
        return self.tasks.row[task].end if self._has_ended(task) else None

    def attempt_of(self, shown: Task) -> int:
        return self.attempts.of[self.row_of(shown)]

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
        """Its pool's."""
        return self.pool_of[self._find(family)]

    def families_of(self, family: Any) -> list[int]:
        number = self._find(family)
        return [number - self.first_family] if number >= self.first_family else self._members(number)

    def _find(self, family: Any) -> int:
        name = family.name if isinstance(family, Family) else family
        if not isinstance(name, str):
            raise ColdchainError(f"A family or its name is needed, not {name!r:.60}.")
        if name not in self.numbers:
            raise unknown("family", name, list(self.numbers)[:20])
        return self.numbers[name]

    def slot_of(self, shown: Any) -> int:
        if not isinstance(shown, Environment):
            raise ColdchainError(f"An environment is needed, not {shown!r:.60}.")
        slot: int = vars(shown).get("_slot", -1)
        if not (0 <= slot < self.environments.used_slots and self.is_there(slot, shown.number)):
            raise ColdchainError(f"Environment {shown.number} has been removed.")
        return slot

    def is_there(self, slot: int, number: int) -> bool:
        is_alive = self.environments.number_of(slot) == number and self.environments.entry_of(slot) >= 0
        return is_alive and not self.environments.is_retired(slot)

    def index_of(self, shown: Any) -> int:
        if not (
            isinstance(shown, Machine) and isinstance(shown.number, int) and 0 <= shown.number < self.machines.count
        ):
            raise ColdchainError(f"One of cluster.machines is needed, not {shown!r:.60}.")
        return shown.number
