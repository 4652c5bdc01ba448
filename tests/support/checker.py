"""Judges a schedule from its tables alone. It imports nothing of coldchain's simulator."""

import math
from collections import defaultdict
from fractions import Fraction
from itertools import chain, combinations, pairwise
from types import SimpleNamespace

import pandas as pd

from tests.support.platforms import WAITING, attempt_rules_of, exact, holding, machines_of, pools_of

BOUNDLESS = {"memory": math.inf, "cores": math.inf, "speed": 1}
TOLERANCE = Fraction(1, 10_000)


def violations(instance, tasks, environments, platform, attempts=None, jobs=None):
    """The kinds of rule that the schedule breaks. `platform` has the keys of a file, in the instance's bare units.

    A schedule in which anything can fail, or jobs come from users, needs its `attempts` and `jobs`.
    """
    if [list(tasks[name]) for name in ("job", "task")] != [list(instance[name]) for name in ("job", "task")]:
        return {"coverage"}
    judge = Judge(instance, tasks, environments, platform, attempts, jobs)
    if "machine" in (broken := {name for name, holds in judge.task_rules() if not holds}):
        return broken
    rules = [judge.environment_rules(), judge.setup_rules(), judge.work_rules()]
    if attempts is not None:
        rules += [judge.retry_rules(), judge.queue_rules(), judge.job_rules()]
    return broken | {name for name, holds in chain(*rules) if not holds}


def violations_of(instance, run, platform):
    return violations(instance.to_frame(), run.tasks, run.environments, platform, run.attempts, run.jobs)


def rows_of(table):
    """A time that is missing never comes."""
    columns = {name: [math.inf if pd.isna(value) else value for value in table[name].tolist()] for name in table}
    return [SimpleNamespace(**dict(zip(columns, row, strict=True))) for row in zip(*columns.values(), strict=True)]


def peak(changes):
    """Of a running sum of (time, change), in which what goes at a time goes first."""
    total = most = 0
    for _, change in sorted(changes):
        total += change
        most = max(most, total)
    return most


class Judge:
    def __init__(self, instance, tasks, environments, platform, attempts, jobs):
        instance = instance.assign(cpu=instance.get("cpu", 1), output=instance.get("output", 0))
        self.platform, self.first_arrival = platform, instance["arrival"].min()
        self.tasks = {(task.job, task.task): task for task in instance.itertuples()}
        self.last = {(run.job, run.task): run for run in rows_of(tasks.assign(outcome=tasks.get("outcome", "ok")))}
        self.attempts = list(self.last.values()) if attempts is None else rows_of(attempts)
        self.pairs = [(self.tasks[run.job, run.task], run) for run in self.attempts]
        self.assigned = [(task, run) for task, run in self.pairs if run.environment != math.inf]
        self.homes = {home.environment: home for home in rows_of(environments)}
        self.jobs = {job.job: job for job in rows_of(instance[["job", "arrival"]] if jobs is None else jobs)}
        self.pool_of, by_pool = pools_of(instance, platform)
        self.rules = {rules["name"]: rules for rules in by_pool.values()}
        self.home_of = {family: by_pool[pool]["name"] for family, pool in self.pool_of.items()}
        self.machines, self.calls = machines_of(platform), platform.get("calls", {})
        self.events = platform.get("events", [])

    def task_rules(self):
        for key, run in self.last.items():
            task, parents = self.tasks[key], [self.last[key[0], parent] for parent in self.tasks[key].parents]
            yield "skipping", (run.outcome == "skipped") == any(parent.outcome != "ok" for parent in parents)
            if run.outcome != "skipped":
                unblocked = max([self.jobs[task.job].arrival, *(parent.end for parent in parents)])
                first_release = run.release - getattr(run, "retrying", 0)
                yield (
                    "precedence",
                    run.start >= run.release and first_release == unblocked + self.calls.get("overhead", 0),
                )
            if run.environment != math.inf:
                home = self.homes[run.environment]
                exists = 0 <= run.machine < len(self.machines) if self.machines else run.machine == run.environment
                yield "machine", home.machine == run.machine and exists
            if run.outcome == "ok":
                yield "transfer", run.transfer == self.fetch_time(task, run.machine)
                yield "cold", run.cold == (home.ready > home.created and home.ready > run.release)
        for task, run in self.assigned:
            home = self.homes[run.environment]
            yield "family", home.family == self.home_of[task.family]
            yield "setup", run.start >= home.ready or run.start == math.inf
            yield "removal", run.end <= home.removed
            yield "precedence", run.start >= run.release

    def environment_rules(self):
        places, counts, held = defaultdict(list), defaultdict(list), defaultdict(list)
        for _, run in self.assigned:
            places[run.environment] += [(run.start, 1), (run.end, -1)] if run.start < run.end else []
        for number, home in self.homes.items():
            rules = self.rules[home.family]
            counts[home.family] += [(home.created, 1), (home.removed, -1)]
            held[home.machine] += [(home.created, rules["memory"]), (home.removed, -rules["memory"])]
            last_use = max([home.ready, *(time for time, _ in places[number])])
            yield "places", peak(places[number]) <= rules["concurrency"]
            yield "permanence", not home.permanent or self.events or (home.initial and home.removed == math.inf)
            is_young = home.removed <= max(home.created + rules["max_age"], last_use)
            yield "age", home.permanent or is_young or self.could_be_held()
            for start, stop in self.outages(home.machine) if home.family != WAITING else ():
                yield "down", home.removed <= start or home.created >= stop
        for name, rules in self.rules.items():
            homes = [home for home in self.homes.values() if home.family == name]
            initial = [home for home in homes if home.initial and home.created == self.first_arrival]
            yield "permanence", sum(h.permanent for h in initial) == rules["minimum"] == len(initial) - rules["warm"]
            yield "maximum", peak(counts[name]) <= rules["maximum"]
            made = [home.created for home in homes if not (home.initial or home.permanent or is_converted(home))]
            for first, last in combinations(range(len(made)), 2) if rules["scale_burst"] < math.inf else ():
                yield (
                    "scaling",
                    last - first + 1 <= rules["scale_burst"] + (made[last] - made[first]) / rules["scale_every"],
                )
        for machine, changes in held.items():
            yield "memory", peak(changes) <= self.machine(machine)["memory"]

    def could_be_held(self):
        """By a task that was assigned ahead of its release and then withdrawn, which no table shows."""
        return any(run.outcome != "ok" for run in self.attempts) or bool(self.events)

    def setup_rules(self):
        """Each setup is done at its end, and was not a unit of time before."""
        for home in self.homes.values():
            rules = self.rules[home.family]
            if home.initial or rules["setup_spread"] > 0 or is_converted(home):
                yield "setup", not home.initial or home.ready == home.created
                continue
            lanes, stop = self.machine(home.machine).get("setup_lanes", math.inf), min(home.ready, home.removed)
            others = [(o.created, min(o.ready, o.removed)) for o in self.homes.values() if o.machine == home.machine]
            times = sorted({time for span in others for time in span if home.created <= time <= stop})
            done = pace = 0
            for begin, end in pairwise(times):
                pace = min(1, lanes / sum(first <= begin < last for first, last in others))
                done += pace * (end - begin)
            is_done = done >= rules["setup"] - TOLERANCE
            yield (
                "setup",
                is_done == (home.ready != math.inf) and (done == 0 or done - pace < rules["setup"] - TOLERANCE),
            )

    def work_rules(self):
        """Each attempt's work is done at its end, and was not a unit of time before, unless it was cut short."""
        by_machine = defaultdict(list)
        for task, run in self.assigned:
            number = self.homes[run.environment].machine
            by_machine[number].append((task, run, run.start + self.fetch_time(task, number)))
        for number, runs in by_machine.items():
            machine, done, last_rate = self.machine(number), defaultdict(Fraction), defaultdict(Fraction)
            changes = {self.first_arrival + event.get(key, 0) for event in self.events for key in ("from", "until")}
            times = sorted({time for _, run, first in runs for time in (first, run.end) if first < run.end} | changes)
            for begin, end in pairwise(times):
                running = [(task, run) for task, run, first in runs if first <= begin < run.end]
                demand = defaultdict(Fraction)
                for task, run in running:
                    demand[run.environment] += exact(task.cpu)
                used = {e: min(cores, self.rules[self.homes[e].family]["cores"]) for e, cores in demand.items()}
                events = holding(self.platform, number, begin - self.first_arrival)
                speed = machine["speed"] * math.prod(exact(event.get("speed", 1)) for event in events)
                for task, run in running:
                    rate, home = 1, run.environment
                    if task.cpu:
                        rate = speed * used[home] / demand[home] * min(1, machine["cores"] / sum(used.values()))
                    done[id(run)] += rate * (end - begin)
                    last_rate[id(run)] = rate
            for task, run, _ in runs:
                work, timeout = task.duration - TOLERANCE, attempt_rules_of(self.platform, task.family)["timeout"]
                if run.outcome in ("ok", "error"):
                    yield "work", done[id(run)] - last_rate[id(run)] < work <= done[id(run)]
                else:
                    yield "work", done[id(run)] < work
                yield (
                    "timeout",
                    run.end == run.start + timeout if run.outcome == "timeout" else run.end <= run.start + timeout,
                )
                if run.outcome == "lost":
                    yield "down", any(run.end == start for start, _ in self.outages(number))

    def retry_rules(self):
        by_task = defaultdict(list)
        for run in self.attempts:
            by_task[run.job, run.task].append(run)
        for key, last in self.last.items():
            runs, rules = by_task[key], attempt_rules_of(self.platform, self.tasks[key].family)
            yield "attempts", [run.attempt for run in runs] == list(range(last.attempts))
            yield "attempts", len(runs) == rules["retries"] + 1 or last.outcome in ("ok", "skipped")
            yield "attempts", len(runs) <= rules["retries"] + 1 and "ok" not in [run.outcome for run in runs[:-1]]
            for run in runs[-1:]:
                yield (
                    "attempts",
                    (run.outcome, run.release, run.start, run.end)
                    == (last.outcome, last.release, last.start, last.end),
                )
            for run in runs:
                yield "errors", run.outcome != {0: "error", 1: "ok"}.get(rules["error_rate"])
                yield "waits", self.tasks[key].family != WAITING or run.outcome == "ok"
            for failed, following in pairwise(runs):
                longest = min(rules["backoff"] * 2**failed.attempt, rules["max_backoff"])
                waited = following.release - failed.end - self.calls.get("overhead", 0)
                yield "back-off", max(1, longest * (1 - rules["jitter"])) <= waited <= max(1, longest)

    def queue_rules(self):
        calls = [run for task, run in self.pairs if task.family != WAITING and run.placed < run.end]
        held = [change for run in calls for change in ((run.placed, 1), (run.end, -1))]
        yield "limit", peak(held) <= self.calls.get("limit", math.inf)
        for task, run in self.pairs:
            rules = attempt_rules_of(self.platform, task.family)
            if run.outcome == "refused":
                waited = run.end - run.release
                yield "refusal", run.environment == math.inf and 0 <= waited <= rules["max_wait"]
                is_crowded = sum(o.release <= run.end <= o.end for t, o in self.pairs if t.family == task.family)
                yield "refusal", waited == rules["max_wait"] or is_crowded > rules["max_queue"]

    def job_rules(self):
        clients = {"users": None, "think": 0, "patience": math.inf} | self.platform.get("clients", {})
        order = ["error", "timeout", "lost", "refused", "abandoned"]
        for job in self.jobs.values():
            own = [run for run in self.last.values() if run.job == job.job]
            ends = [(run.end, order.index(run.outcome), run.outcome) for run in own if run.outcome in order]
            ends = ends or [(max(run.end for run in own), 0, "ok")]
            end, _, outcome = min([*ends, (job.arrival + clients["patience"], len(order), "abandoned")])
            yield "outcome", (job.outcome, job.latency) == (outcome, end - job.arrival)
        given = {task.job: task.arrival for task in self.tasks.values()}
        if not clients["users"]:
            yield "arrival", all(job.arrival == given[job.job] for job in self.jobs.values())
            return
        taken = [self.jobs[job] for job in sorted(given, key=given.get)]
        least, _, most = str(clients["think"]).partition("-")
        yield "arrival", all(job.arrival == self.first_arrival for job in taken[: clients["users"]])
        for freed, job in zip(sorted(j.arrival + j.latency for j in taken), taken[clients["users"] :], strict=False):
            yield "arrival", max(1, int(least)) <= job.arrival - freed <= max(1, int(most or least))

    def fetch_time(self, task, machine):
        parents = [(self.tasks[task.job, parent], self.last[task.job, parent]) for parent in task.parents]
        fetched = sum(parent.output for parent, run in parents if run.machine != machine)
        return math.ceil(fetched / exact(self.calls.get("bandwidth", math.inf)))

    def outages(self, machine):
        events = [event for event in self.events if event.get("down") and machine in event["machines"]]
        last_end = max(run.end for run in self.attempts)  # events that come later are not carried out
        spans = [(self.first_arrival + e["from"], self.first_arrival + e.get("until", math.inf)) for e in events]
        return [(start, stop) for start, stop in spans if start <= last_end]

    def machine(self, number):
        return self.machines[number] if self.machines else BOUNDLESS


def is_converted(home):
    return getattr(home, "converted_from", math.inf) != math.inf
