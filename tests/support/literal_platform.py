"""`fifo` on any platform without draws, word for word, a unit of time at a time and in exact fractions.

Without draws, an `error_rate` is 0 or 1. Permanent environments must not be on a machine that goes down.
"""

import math
from dataclasses import dataclass, field
from fractions import Fraction

from tests.support.platforms import attempt_rules_of, exact, holding, machines_of, pools_of

TOLERANCE = Fraction(1, 10_000)
WAITING = "(waiting)"
LONGEST_STANDSTILL = 200


class RefusedError(Exception):
    pass


@dataclass(eq=False)
class Environment:
    number: int
    pool: object
    machine: int
    created: int
    setup_left: Fraction
    permanent: bool
    ready: int | None = None
    last_use: int | None = None
    attempts: list = field(default_factory=list)
    removed: int | None = None


@dataclass(eq=False)
class Attempt:
    task: int
    number: int
    release: int
    machine: int | None = None  # under round robin
    environment: Environment | None = None
    placed: int | None = None
    start: int | None = None
    runs_from: int | None = None
    left: Fraction | None = None
    end: int | None = None
    outcome: str | None = None


class LiteralPlatform:
    def __init__(self, frame, platform, prefer="packed", round_robin=False):
        self.tasks = list(frame.itertuples())
        row = {(task.job, task.task): task.Index for task in self.tasks}
        self.parents = [[row[task.job, parent] for parent in task.parents] for task in self.tasks]
        self.platform, self.prefer, self.round_robin = platform, prefer, round_robin
        self.pool_of, self.rules = pools_of(frame, platform)
        self.machines, self.calls = machines_of(platform), platform.get("calls", {})
        self.clients = {"users": None, "think": 0, "patience": math.inf} | platform.get("clients", {})
        self.tokens = {pool: rules["scale_burst"] for pool, rules in self.rules.items()}
        self.environments, self.queue, self.attempts, self.done = [], [], [], {}
        self.untaken = list(dict.fromkeys(task.job for task in sorted(self.tasks, key=lambda task: task.arrival)))
        self.arrival, self.outcome, self.latency, self.turn = {}, {}, {}, -1

    def run(self):
        self.now = self.origin = min(task.arrival for task in self.tasks)
        self.provision()
        if self.clients["users"]:
            for _ in range(self.clients["users"]):
                self.take_next_job(self.now)
        else:
            self.arrival, self.untaken = {task.job: task.arrival for task in self.tasks}, []
        while True:
            self.moment()
            if len(self.outcome) == len(self.arrival) and not self.open() and not self.untaken:
                break
            last_news = max([*self.arrival.values(), *(a.end or a.release for a in self.attempts)])
            if self.now > last_news + LONGEST_STANDSTILL and not self.open(holds_place=True):
                raise RefusedError
            self.work()
        self.expire(math.inf)
        return self

    def moment(self):
        for environment in self.alive(ready=None):
            if environment.setup_left <= TOLERANCE:
                environment.ready = environment.last_use = self.now
        for attempt in self.open(holds_place=True):
            if attempt.left <= TOLERANCE:
                self.finish(attempt, "error" if self.own(attempt)["error_rate"] else "ok")
        for attempt in self.open(holds_place=True):
            if attempt.start is not None and self.now == attempt.start + self.own(attempt)["timeout"]:
                self.finish(attempt, "timeout")
        for environment in self.alive():
            if self.is_down(environment.machine):
                for attempt in list(environment.attempts):
                    self.finish(attempt, "lost")
                environment.removed = self.now
        self.expire(self.now)
        self.release_and_join()
        for attempt in list(self.queue):
            calls = [other for other in self.open(holds_place=True) if self.tasks[other.task].family != WAITING]
            if len(calls) < self.calls.get("limit", math.inf) or self.tasks[attempt.task].family == WAITING:
                self.try_to_place(attempt)
        self.refuse()
        for job, arrival in list(self.arrival.items()):
            if self.now == arrival + self.clients["patience"]:
                self.conclude(job, "abandoned")
        for attempt in self.open(holds_place=True):
            if attempt.start is None and attempt.environment.ready is not None:
                self.start(attempt)

    def open(self, holds_place=False):
        return [a for a in self.attempts if a.outcome is None and (a.environment or not holds_place)]

    def own(self, attempt):
        return attempt_rules_of(self.platform, self.tasks[attempt.task].family)

    def is_down(self, machine):
        return any(event.get("down") for event in holding(self.platform, machine, self.now - self.origin))

    def release_and_join(self):
        tried = {attempt.task for attempt in self.attempts}
        for x, parents in enumerate(self.parents):
            if x not in tried and self.tasks[x].job in self.arrival and all(parent in self.done for parent in parents):
                unblocked = max([self.arrival[self.tasks[x].job], *(self.done[parent].end for parent in parents)])
                self.attempts.append(Attempt(x, 0, unblocked + self.calls.get("overhead", 0)))
        for attempt in sorted(self.open(), key=lambda attempt: attempt.task):
            if attempt.release == self.now:
                self.queue.append(attempt)
                if self.round_robin:
                    turns = [(self.turn + step) % len(self.machines) for step in range(1, len(self.machines) + 1)]
                    attempt.machine = self.turn = next((m for m in turns if not self.is_down(m)), turns[0])

    def refuse(self):
        for attempt in list(self.queue):
            if self.now - attempt.release >= self.own(attempt)["max_wait"]:
                self.finish(attempt, "refused")
        ahead = []
        for attempt in list(self.queue):
            if ahead.count(self.tasks[attempt.task].family) >= self.own(attempt)["max_queue"]:
                self.finish(attempt, "refused")
            ahead.append(self.tasks[attempt.task].family)

    def finish(self, attempt, outcome):
        attempt.end, attempt.outcome = self.now, outcome
        if attempt.environment:
            if attempt.start is None and attempt.environment.ready is not None:
                attempt.start = self.now
            attempt.environment.attempts.remove(attempt)
            attempt.environment.last_use = self.now
        else:
            self.queue.remove(attempt)
        rules, job = self.own(attempt), self.tasks[attempt.task].job
        if outcome == "ok":
            self.done[attempt.task] = attempt
            if all(task.Index in self.done for task in self.tasks if task.job == job):
                self.conclude(job, "ok")
        elif attempt.number < rules["retries"]:
            back_off = min(rules["backoff"] * 2**attempt.number, rules["max_backoff"])
            release = self.now + self.calls.get("overhead", 0) + max(1, back_off)
            self.attempts.append(Attempt(attempt.task, attempt.number + 1, release))
        else:
            self.conclude(job, outcome)

    def conclude(self, job, outcome):
        if job not in self.outcome:
            self.outcome[job], self.latency[job] = outcome, self.now - self.arrival[job]
            self.take_next_job(self.now + max(1, self.clients["think"]))

    def take_next_job(self, arrival):
        if self.untaken:
            self.arrival[self.untaken.pop(0)] = arrival

    def alive(self, **match):
        return [e for e in self.environments if e.removed is None and match.items() <= vars(e).items()]

    def idle(self, **match):
        return [e for e in self.alive(permanent=False, **match) if e.ready is not None and not e.attempts]

    def memory(self, environments):
        return sum(self.rules[e.pool]["memory"] for e in environments)

    def unused(self, machine):
        return self.machines[machine]["memory"] - self.memory(self.alive(machine=machine))

    def first_fit(self, pool, machines):
        if not self.machines:
            return len(self.environments)
        return next((m for m in machines if self.unused(m) >= self.rules[pool]["memory"]), None)

    def create(self, pool, machine, setup, permanent=False):
        environment = Environment(len(self.environments), pool, machine, self.now, Fraction(setup), permanent)
        if setup == 0:
            environment.ready = environment.last_use = self.now
        self.environments.append(environment)
        return environment

    def provision(self):
        machines = range(len(self.machines))
        for pool, rules in self.rules.items():
            for number in range(int(rules["minimum"] + rules["warm"])):
                if (machine := self.first_fit(pool, machines)) is None or number >= rules["maximum"]:
                    raise RefusedError
                self.create(pool, machine, 0, permanent=number < rules["minimum"])
        room = [self.unused(m) + self.memory(self.idle(machine=m)) for m in machines]
        if room and any(rules["memory"] > max(room) and not rules["minimum"] for rules in self.rules.values()):
            raise RefusedError

    def expire(self, time):
        for e in self.idle():
            rules = self.rules[e.pool]
            gone = max(min(e.last_use + rules["keep_alive"], e.created + rules["max_age"]), e.last_use)
            if gone <= time and gone != math.inf:
                e.removed = gone

    def try_to_place(self, attempt):
        machines = [m for m in range(len(self.machines)) if attempt.machine in (m, None) and not self.is_down(m)]
        environment = self.find(self.pool_of[self.tasks[attempt.task].family], machines)
        if environment:
            self.queue.remove(attempt)
            environment.attempts.append(attempt)
            attempt.environment, attempt.placed = environment, self.now
            attempt.left = Fraction(self.tasks[attempt.task].duration)

    def find(self, pool, machines):
        rules = self.rules[pool]
        free = [e for e in self.alive(pool=pool) if len(e.attempts) < rules["concurrency"]]
        free = [e for e in free if e.machine in machines or not self.machines]
        if set_up := [e for e in free if e.ready is not None]:
            sign = {"packed": 1, "spread": -1}.get(self.prefer)
            return max(set_up, key=lambda e: (e.permanent, sign and (sign * len(e.attempts), e.last_use), e.number))
        if free and rules["concurrency"] > 1:
            return free[0]
        if len(self.alive(pool=pool)) >= rules["maximum"] or self.tokens[pool] < 1:
            return None
        machine = self.first_fit(pool, machines)
        if machine is None:
            machine = self.evict(rules["memory"], machines)
        if machine is None:
            return None
        self.tokens[pool] -= 1
        return self.create(pool, machine, rules["setup"])

    def evict(self, need, machines):
        for machine in machines:
            idle = sorted(self.idle(machine=machine), key=lambda e: (e.last_use, e.number))
            if self.unused(machine) + self.memory(idle) >= need:
                while self.unused(machine) < need:
                    idle.pop(0).removed = self.now
                return machine
        return None

    def start(self, attempt):
        machine = attempt.environment.machine
        parents = [p for p in self.parents[attempt.task] if self.done[p].environment.machine != machine]
        fetched = sum(self.tasks[parent].output for parent in parents)
        attempt.start = self.now
        attempt.runs_from = self.now + math.ceil(fetched / exact(self.calls.get("bandwidth", math.inf)))

    def work(self):
        """From now until the next whole time."""
        running = {e: [a for a in e.attempts if a.start is not None and a.runs_from <= self.now] for e in self.alive()}
        demand = {e: sum(exact(self.tasks[a.task].cpu) for a in attempts) for e, attempts in running.items()}
        used = {e: min(demand[e], self.rules[e.pool]["cores"]) for e in running}
        for e, attempts in running.items():
            machine = self.machines[e.machine] if self.machines else {"speed": 1, "cores": math.inf}
            events = holding(self.platform, e.machine, self.now - self.origin)
            speed = machine["speed"] * math.prod(exact(event.get("speed", 1)) for event in events)
            load = sum(used[other] for other in running if other.machine == e.machine)
            for attempt in attempts:
                waits_only = self.tasks[attempt.task].cpu == 0
                attempt.left -= 1 if waits_only else speed * used[e] / demand[e] * min(1, machine["cores"] / load)
            if e.ready is None:
                under_way = len(self.alive(machine=e.machine, ready=None))
                e.setup_left -= min(1, machine.get("setup_lanes", math.inf) / under_way)
        for pool, rules in self.rules.items():
            self.tokens[pool] = min(self.tokens[pool] + 1 / rules["scale_every"], rules["scale_burst"])
        self.now += 1


def told_by_judge(literal):
    """Its attempts, environments and jobs, to set beside `told_by`."""
    attempts = sorted(literal.attempts, key=lambda attempt: (attempt.task, attempt.number))
    return (
        [
            [a.task, a.number, a.environment and a.environment.number, a.release, a.placed, a.start, a.end, a.outcome]
            for a in attempts
        ],
        [[e.machine, e.created, e.ready, e.removed] for e in literal.environments],
        {job: [literal.arrival[job], literal.latency[job], outcome] for job, outcome in literal.outcome.items()},
    )


def told_by(schedule, instance):
    def listed(table, names):
        return table[names.split()].to_numpy(object, na_value=None).tolist()

    row = {(task.job, task.task): task.Index for task in instance.to_frame().itertuples()}
    attempts = listed(schedule.attempts, "job task attempt environment release placed start end outcome")
    return (
        [[row[job, task], *rest] for job, task, *rest in attempts],
        listed(schedule.environments, "machine created ready removed"),
        {job: rest for job, *rest in listed(schedule.jobs, "job arrival latency outcome")},
    )
