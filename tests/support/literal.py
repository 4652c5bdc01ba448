"""The scheduling rules read word for word, with no care for speed. The engine must give the same schedules."""

from dataclasses import dataclass


@dataclass(eq=False)
class Environment:
    number: int
    family: str
    machine: int
    memory: int
    setup: int
    created: int
    free_at: int
    removed: int | None = None
    dispatched: int = 0
    clock_at_use: float = 0


def age(environment):
    return environment.free_at, environment.number


class Literal:
    def __init__(self, frame, machines, capacity, keep_alive=None):
        self.tasks = list(frame.itertuples())
        row = {(task.job, task.task): task.Index for task in self.tasks}
        self.parents = [[row[task.job, parent] for parent in task.parents] for task in self.tasks]
        self.machines, self.capacity, self.keep_alive = range(machines), capacity, keep_alive
        self.environments, self.end, self.where, self.alarms = [], {}, {}, {}
        self.clock, self.calls = 0, {}

    def instants(self):
        self.now = -1
        while later := [
            t for t in [*(x.arrival for x in self.tasks), *self.end.values(), *self.alarms.values()] if t > self.now
        ]:
            self.now = min(later)
            self.expire(self.now)
            yield
        self.expire(float("inf"))

    def expire(self, time):
        for environment in self.alive():
            if self.keep_alive is not None and environment.free_at + self.keep_alive <= time:
                environment.removed = environment.free_at + self.keep_alive

    def alive(self, **match):
        return [e for e in self.environments if e.removed is None and match.items() <= vars(e).items()]

    def idle(self, **match):
        return [e for e in self.alive(**match) if e.free_at <= self.now]

    def unused(self, machine):
        return self.capacity - sum(e.memory for e in self.alive(machine=machine))

    def room(self, machine):
        return self.unused(machine) + sum(e.memory for e in self.idle(machine=machine))

    def release(self, x):
        return max([self.tasks[x].arrival, *(self.end[parent] for parent in self.parents[x])])

    def all_parents_assigned(self, x):
        return all(parent in self.end for parent in self.parents[x])

    def newly_ready(self, children_too):
        candidates = [x for x, parents in enumerate(self.parents) if children_too or not parents]
        return [x for x in candidates if self.all_parents_assigned(x) and self.release(x) == self.now]

    def plan(self, task, machine, removal):
        taken, cost = [], 0

        def left(environment):
            return len([e for e in self.alive(family=environment.family) if e not in taken])

        rules = {"lru": lambda e: 0, "min-time": lambda e: e.setup, "min-family": lambda e: -left(e)}
        rule = rules.get(removal, self.priority)
        while self.unused(machine) + sum(e.memory for e in taken) < task.memory:
            victim = min((e for e in self.idle(machine=machine) if e not in taken), key=lambda e: (rule(e), age(e)))
            costs = {"lru": 0, "min-time": victim.setup, "min-family": left(victim) == 1}
            cost += costs.get(removal, max(self.priority(victim) - self.clock, 0))
            taken.append(victim)
        return cost, machine, taken

    def priority(self, environment):
        return environment.clock_at_use + self.calls[environment.family] * environment.setup / environment.memory

    def create(self, task, machine, victims=()):
        for victim in victims:
            victim.removed, self.clock = self.now, max(self.clock, self.priority(victim))
        if not self.alive(family=task.family):
            self.calls[task.family] = 0
        facts = task.family, machine, task.memory, task.setup, self.now, self.now + task.setup
        self.environments.append(Environment(len(self.environments), *facts))
        return self.environments[-1]

    def assign(self, x, environment):
        environment.free_at = self.end[x] = max(self.now, environment.free_at, self.release(x)) + self.tasks[x].duration
        environment.dispatched, environment.clock_at_use = self.now, self.clock
        self.calls[environment.family] += 1
        self.where[x] = environment

    def find(self, task, removal, waiting, placement):
        if idle := self.idle(family=task.family):
            return max(idle, key=age)
        soonest = min(self.alive(family=task.family), key=age, default=None)
        longest_wait = task.setup + (task.setup // 20 if waiting == "patient" else 0)
        if waiting != "nowait" and soonest and soonest.free_at <= self.now + longest_wait:
            return soonest
        if fitting := [m for m in self.machines if self.unused(m) >= task.memory]:
            score = {"first-fit": lambda m: 0, "best-fit": self.unused, "least-loaded": lambda m: -self.room(m)}
            return self.create(task, min(fitting, key=score[placement]))
        plans = [self.plan(task, m, removal) for m in self.machines if self.room(m) >= task.memory]
        return self.create(task, *min(plans)[1:]) if plans else None

    def path_ahead(self, x):
        children = [child for child, parents in enumerate(self.parents) if x in parents]
        return self.tasks[x].duration + max(map(self.path_ahead, children), default=0)

    def key(self, x, order):
        task = self.tasks[x]
        if order == "sw":
            return sum(other.duration for other in self.tasks if other.job == task.job and other.Index not in self.end)
        if order == "payoff":
            return sum(o.duration + o.setup for o in self.tasks if o.job == task.job and o.Index not in self.end)
        if order == "learned":
            seen = [self.tasks[y].duration for y in self.heard_of_by(x) if self.tasks[y].family == task.family]
            return sum(seen) // max(len(seen), 1)
        if order == "critical-path":
            return -self.path_ahead(x)
        return {"sjf": task.duration, "rt": self.release(x)}.get(order, 0)

    def heard_of_by(self, x):
        """The ends of one moment come by environment, and a child that joins at its release hears of none later."""
        ended = {y: (end, self.where[y].number) for y, end in self.end.items() if end <= self.now}
        if not (self.joins_at_release and self.parents[x]):
            return list(ended)
        return [y for y in ended if ended[y] <= max(ended[parent] for parent in self.parents[x])]

    def lead(self, x):
        children = [child for child, parents in enumerate(self.parents) if x in parents]
        return max([self.tasks[x].setup, *(self.lead(child) - self.tasks[x].duration for child in children)])

    def time_to_join(self, x, dependencies):
        task = self.tasks[x]
        if dependencies == "ahead" and max(map(self.unused, self.machines)) >= task.memory:
            return self.release(x) - self.lead(x)
        return self.release(x) - task.setup if dependencies in ("jit", "ahead") else self.now

    def standing(self, family, keys, warm):
        """Under `payoff`, from the keys of the family's queued tasks, its first one first."""
        seen = [task.duration for task in self.tasks if task.arrival <= self.now]
        setup, root = next(task.setup for task in self.tasks if task.family == family), keys[0] ** 0.5
        sharers = max(sum(root / key**0.5 for key in keys), 1)
        penalty = (
            0 if warm else 0.25 * setup / sharers / (sum(seen) / len(seen)) * (10 if self.alive(family=family) else 1)
        )
        return int(1000 * root * (1 + penalty) + 1e-6)

    def in_order(self, queue, order):
        """One pass. Under `payoff` a family competes by its first task, and anew after each of its own is placed."""
        warm = {task.family: bool(self.idle(family=task.family)) for task in self.tasks}
        if order != "payoff":
            yield from sorted(queue, key=(lambda x: not warm[self.tasks[x].family]) if order == "ef" else queue.get)
            return
        turn, lines = list(queue).index, {}
        for x in sorted(queue, key=queue.get):
            lines.setdefault(self.tasks[x].family, []).append(x)

        def standing(family):
            others = [x for x in queue if self.tasks[x].family == family and x != lines[family][0]]
            return self.standing(family, [queue[x] for x in (lines[family][0], *others)], warm[family]), turn(
                lines[family][0]
            )

        standings = {family: standing(family) for family in lines}
        while standings:
            family = min(standings, key=standings.get)
            del standings[family]
            yield (x := lines[family].pop(0))
            if x in self.end and lines[family]:
                standings[family] = standing(family)

    def run(self, order, removal, waiting, dependencies, placement="first-fit"):
        queue = {}  # task → key, in order of joining
        self.joins_at_release = dependencies == "def"
        for _ in self.instants():
            due = [x for x, time in self.alarms.items() if time == self.now]
            queue |= {x: self.key(x, order) for x in sorted(self.newly_ready(dependencies == "def") + due)}
            joined = True
            while joined:
                joined = False
                for x in self.in_order(queue, order):
                    if environment := self.find(self.tasks[x], removal, waiting, placement):
                        del queue[x]
                        self.assign(x, environment)
                        for child, parents in enumerate(self.parents):
                            if dependencies != "def" and x in parents and self.all_parents_assigned(child):
                                if (time := self.time_to_join(child, dependencies)) > self.now:
                                    self.alarms[child] = time
                                else:
                                    queue[child], joined = self.key(child, order), True
                    if joined and dependencies == "stbr":
                        break
        return self

    def accept(self, x, machine, faithful):
        task = self.tasks[x]
        if idle := self.idle(family=task.family, machine=machine):
            self.assign(x, max(idle, key=age))
        elif self.room(machine) >= task.memory:
            victims = self.plan(task, machine, "lru")[2]
            if faithful and victims:
                oldest = sorted(self.idle(machine=machine), key=lambda e: (e.dispatched, age(e)))
                victims = [e for i, e in enumerate(oldest) if sum(v.memory for v in oldest[:i]) < task.memory]
            self.assign(x, self.create(task, machine, victims))
        return x in self.end

    def run_openwhisk(self, routes, fallback, faithful):
        families = list(dict.fromkeys(task.family for task in self.tasks))
        backlogs, charged = [[] for _ in self.machines], {}

        def serve(machine):
            while backlogs[machine] and self.accept(backlogs[machine][0], machine, faithful):
                backlogs[machine].pop(0)

        def ledger(machine):
            return sum(
                self.tasks[x].memory for x, m in charged.items() if m == machine and self.end.get(x, 1e99) > self.now
            )

        for _ in self.instants():
            for machine in self.machines:
                serve(machine)
            for x in self.newly_ready(True):
                family = families.index(self.tasks[x].family)
                route = [int(routes.home[family] + i * routes.step[family]) % len(backlogs) for i in self.machines]
                if faithful:
                    roomy = [m for m in route if ledger(m) + self.tasks[x].memory <= self.capacity]
                    charged[x] = roomy[0] if roomy else int(fallback[x])
                    backlogs[charged[x]].append(x)
                    serve(charged[x])
                elif not any(self.accept(x, machine, faithful) for machine in route):
                    backlogs[fallback[x]].append(x)
        return self
