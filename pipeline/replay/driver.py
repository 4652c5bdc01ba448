"""Sends each task once its parents have replied. A job begins at its arrival, or else when a user is free for it."""

import asyncio
import json
import time
from collections import Counter, deque
from collections.abc import Coroutine, Iterator
from dataclasses import dataclass, field
from itertools import islice
from typing import Any, Self

import numpy as np

from coldchain.arrays import Ints
from coldchain.units import SECOND
from pipeline.replay.calls import GRACE, Reply, open_session, post
from pipeline.replay.plan import ReplayPlan

UNKNOWN = -1
INTERRUPTED, FAILING = "interrupted", "nearly every call failed"
# It stops once this many of the latest calls have failed.
_LATEST, _TOO_MANY = 100, 90
_BURST = 16


@dataclass
class Measurements:
    """By task, in microseconds from the first arrival. What did not happen, or was not told, is UNKNOWN."""

    due: Ints
    sent: Ints
    replied: Ints  # with success
    failed: Ints
    duration: Ints
    cold: Ints
    environment: Ints
    environments: dict[str, int] = field(default_factory=dict)
    failures: dict[int, str] = field(default_factory=dict)
    held_back: int = 0  # calls that waited for the limit on those in flight
    began: int = 0  # since 1970
    stopped: str | None = None

    @classmethod
    def of(cls, tasks: int) -> Self:
        due, sent, replied, failed, duration, cold, environment = np.full((7, tasks), UNKNOWN)
        return cls(due, sent, replied, failed, duration, cold, environment)

    def causes(self) -> Counter[str]:
        return Counter(self.failures.values())


class Driver:
    def __init__(self, plan: ReplayPlan) -> None:
        self._plan, self._columns = plan, plan.instance.columns
        columns = self._columns
        self.measured = Measurements.of(len(columns.job))
        self.settled = 0  # tasks that replied or failed
        self._waiting_for = np.diff(columns.parent_start)
        self._job_ids, self._task_ids = columns.job_ids.to_pylist(), columns.task_ids.to_pylist()
        self._endpoints = [plan.endpoints.get(name) for name in columns.family_list]
        self._held: deque[int] = deque()
        self._running: set[asyncio.Task[None]] = set()
        self._latest: deque[bool] = deque(maxlen=_LATEST)
        self._in_flight = self._origin = 0
        self._over = asyncio.Event()
        self._bug: BaseException | None = None
        self._tasks_left = np.bincount(columns.job)  # by job, or 0 once it has failed
        self._untaken: Iterator[int] = iter(columns.by_arrival.tolist() if plan.users else ())

    async def run(self) -> None:
        async with open_session(self._plan) as self._session:
            self._origin, self.measured.began = time.perf_counter_ns(), time.time_ns() // 1000
            self._spawn(self._begin_users() if self._plan.users else self._arrive())
            await self._over.wait()
            for task in self._running:
                task.cancel()
            await asyncio.gather(*self._running, return_exceptions=True)
        if self._bug:
            raise self._bug

    def stop(self, reason: str) -> None:
        """Calls in flight are abandoned."""
        if not self._over.is_set():
            self.measured.stopped = reason
            self._over.set()

    async def _arrive(self) -> None:
        arrival = (self._columns.arrival - self._columns.arrival.min())[self._columns.job]
        roots = np.flatnonzero(self._waiting_for == 0)
        roots = roots[np.argsort(arrival[roots], kind="stable")]
        self._origin, self.measured.began = time.perf_counter_ns(), time.time_ns() // 1000
        for number, task in enumerate(roots):
            if number % _BURST == _BURST - 1:  # when behind it must still give way, so replies are timed as they come
                await asyncio.sleep(0)
            while (early := arrival[task] - self._now()) > 0:
                await asyncio.sleep(early / SECOND)
            self._release(int(task), int(arrival[task]))

    async def _begin_users(self) -> None:
        for job in islice(self._untaken, self._plan.users):
            self._spawn(self._begin(job, 0))

    async def _begin(self, job: int, due: int) -> None:
        while (early := due - self._now()) > 0:
            await asyncio.sleep(early / SECOND)
        start, rows = self._columns.job_rows
        for task in rows[start[job] : start[job + 1]].tolist():
            if self._waiting_for[task] == 0:
                self._release(task, due)

    def _count_down(self, task: int, has_failed: bool) -> None:
        """A job's end or its first failure frees its user, who takes the next after a pause."""
        job = self._columns.job[task]
        if self._tasks_left[job]:
            self._tasks_left[job] = 0 if has_failed else self._tasks_left[job] - 1
            for following in islice(self._untaken, 0 if self._tasks_left[job] else 1):
                self._spawn(self._begin(following, self._now() + int(self._plan.pauses[following])))

    def _release(self, task: int, due: int) -> None:
        self.measured.due[task] = due
        if not self._plan.is_call[task]:
            self._spawn(self._wait(task))
        elif self._in_flight < self._plan.max_in_flight:
            self._in_flight += 1
            self._spawn(self._call_in_turn(task))
        else:
            self.measured.held_back += 1
            self._held.append(task)

    async def _wait(self, task: int) -> None:
        await asyncio.sleep((self.measured.due[task] + self._columns.duration[task] - self._now()) / SECOND)
        self._succeed(task, Reply())

    async def _call_in_turn(self, task: int) -> None:
        """This call, and then any that were held back."""
        while not self._over.is_set():
            reply = await self._call(task)
            self._latest.append(reply.failure is not None)
            if reply.failure:
                self._fail(task, reply.failure)
            else:
                self._succeed(task, reply)
            if not self._held:
                break
            task = self._held.popleft()
        self._in_flight -= 1

    async def _call(self, task: int) -> Reply:
        columns = self._columns
        family, duration = columns.family.item(task), columns.duration.item(task)
        setup, endpoint = columns.setup.item(family), self._endpoints[family]
        call = {
            "job": self._job_ids[columns.job.item(task)],
            "task": self._task_ids[task],
            "family": columns.family_list[family],
            "duration_us": duration,
            "setup_us": setup,
            "memory_mib": columns.memory.item(family),
            "cpu": self._plan.cpu.item(task),
        }
        assert endpoint is not None
        self.measured.sent[task] = self._now()
        timeout = self._plan.timeout or duration + setup + GRACE
        return await post(self._session, endpoint, json.dumps(call).encode(), timeout / SECOND)

    def _succeed(self, task: int, reply: Reply) -> None:
        measured, graph, now = self.measured, self._columns.graph, self._now()
        measured.replied[task] = now
        self.settled += 1
        if reply.duration is not None:
            measured.duration[task] = reply.duration
        if reply.cold is not None:
            measured.cold[task] = reply.cold
        if reply.environment is not None:
            measured.environment[task] = measured.environments.setdefault(reply.environment, len(measured.environments))
        for edge in range(graph.child_start[task], graph.child_start[task + 1]):
            child = graph.children[edge]
            self._waiting_for[child] -= 1
            if self._waiting_for[child] == 0:
                self._release(child, now)
        if self._plan.users:
            self._count_down(task, has_failed=False)

    def _fail(self, task: int, cause: str) -> None:
        """Its descendants are never released."""
        self.measured.failures[task], self.measured.failed[task] = cause, self._now()
        self.settled += 1
        if sum(self._latest) >= _TOO_MANY:
            self.stop(FAILING)
        elif self._plan.users:
            self._count_down(task, has_failed=True)

    def _spawn(self, work: Coroutine[Any, Any, None]) -> None:
        task = asyncio.create_task(work)
        self._running.add(task)
        task.add_done_callback(self._retire)

    def _retire(self, task: "asyncio.Task[None]") -> None:
        self._running.discard(task)
        if not task.cancelled() and task.exception():
            self._bug = task.exception()
        if self._bug or not self._running:
            self._over.set()

    def _now(self) -> int:
        return (time.perf_counter_ns() - self._origin) // 1000
