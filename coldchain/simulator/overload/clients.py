"""Jobs as their callers see them: how each ends, when its caller gives up, and when a user sends the next. Compiled."""

from coldchain.arrays import NEVER
from coldchain.results.states import ABANDONED, OK
from coldchain.simulator.cluster.cluster import SimulatedCluster
from coldchain.simulator.kernel.columns import Column
from coldchain.simulator.kernel.draws import Luck
from coldchain.simulator.kernel.events import JOB_ARRIVES, PATIENCE_ENDS
from coldchain.simulator.kernel.lists import Lines
from coldchain.simulator.kernel.tasks import Tasks
from coldchain.simulator.kernel.timers import Timers


class Clients:
    """For one run. In lines and events, a job goes by its first task."""

    def __init__(self, cluster: SimulatedCluster) -> None:
        self.tasks: Tasks = cluster.tasks
        self.timers: Timers = cluster.timers
        platform = self.tasks.platform
        self.is_closed = platform.is_closed
        self.patience: int = platform.patience
        self.least_think, self.most_think = platform.think
        self.end: Column = Column(self.tasks, by_job=True)
        self.outcome: Column = Column(self.tasks, by_job=True)  # or 0
        self.tasks_left: Column = Column(self.tasks, by_job=True)  # that have no outcome
        self.awaited: Lines = Lines(self.tasks, 1)  # by arrival. Jobs that have an outcome leave it late
        self.is_patience_due = False
        self.free_users = 0  # whose next job is in the next window
        if self.is_closed:
            self.luck: Luck = Luck("think", cluster.environments.seed)
            self.number: Column = Column(self.tasks, source=self.tasks.job_numbers)
            for _ in range(min(platform.users, self.tasks.jobs)):
                self._send(self.tasks.now)

    def arrived(self, job: int) -> None:
        self.tasks_left.of[job] = self.tasks.job_start[job + 1] - self.tasks.job_start[job]
        if self.patience != NEVER:
            self.awaited.join(0, self._first_task(job))
            if self.awaited.size == 1:
                self.timers.set(self.tasks.now + self.patience, PATIENCE_ENDS)

    def note(self, task: int, outcome: int) -> None:
        """The task has its outcome for good."""
        job = self.tasks.row[task].job
        self.tasks_left.of[job] -= 1
        if self.outcome.of[job] == 0:
            if outcome != OK or self.tasks_left.of[job] == 0:
                self._conclude(job, outcome)
        elif outcome != OK and self.end.of[job] == self.tasks.now:
            self.outcome.of[job] = min(self.outcome.of[job], outcome)

    def next_deadline(self) -> int:
        while self.awaited.size:
            job = self.tasks.job[self.awaited.front[0]]
            if self.outcome.of[job] == 0:
                return self.tasks.arrival[job] + self.patience
            self.awaited.leave(0)
        return NEVER

    def forget_concluded(self) -> None:
        """Before the window moves on without them."""
        for _ in range(self.awaited.size):
            task = self.awaited.leave(0)
            if self.outcome.of[self.tasks.job[task]] == 0:
                self.awaited.join(0, task)

    def abandon_overdue(self) -> None:
        """The timer is not moved for each job that ends in time, so it may have come early."""
        while self.next_deadline() <= self.tasks.now:
            self._conclude(self.tasks.row[self.awaited.front[0]].job, ABANDONED)
        self.timers.set(self.next_deadline(), PATIENCE_ENDS)
        self.is_patience_due = False

    def send_next(self) -> None:
        """For each user who has just become free, while the window has jobs."""
        while self.free_users and self.tasks.arrived < self.tasks.jobs:
            self.free_users -= 1
            self._send(self.tasks.now + max(self._think(self.tasks.by_arrival[self.tasks.arrived]), 1))

    def _think(self, job: int) -> int:
        drawn = 0
        if self.most_think > self.least_think:
            drawn = int(self.luck.of(self.number.of[job], 0) * (self.most_think - self.least_think + 1))
        return self.least_think + drawn

    def _send(self, time: int) -> None:
        job = self.tasks.by_arrival[self.tasks.arrived]
        self.tasks.set_arrival(job, time)
        self.tasks.arrived += 1
        self.timers.plan(time, JOB_ARRIVES | self._first_task(job))

    def _conclude(self, job: int, outcome: int) -> None:
        self.end.of[job], self.outcome.of[job] = self.tasks.now, outcome
        if self.is_closed:
            self.free_users += 1
            self.send_next()

    def _first_task(self, job: int) -> int:
        return self.tasks.job_tasks[self.tasks.job_start[job]]
