"""Knative's autoscaler, in cases worked by hand, and against the same rules written on the public API."""

import math
import random
from collections import defaultdict
from fractions import Fraction

import numpy as np
import pytest

import coldchain
from coldchain import ColdchainError, schedule, simulate
from tests.support.instances import calls, instance_of

S = 1_000_000


def knative(arrivals, duration, setup=S, **environments):
    instance = calls([round(at * S) for at in arrivals], round(duration * S), setup, time_unit="us")
    return schedule(instance, platform={"extends": "knative", "environments": environments})


def seconds(times):
    return [time / S for time in times]


def alive_at(run, second):
    made = run.environments
    return int(((made["created"] <= second * S) & (made["removed"].fillna(10**18) > second * S)).sum())


def test_a_steady_load_settles_at_its_calls_in_flight_over_the_target():
    # 30 in flight, and a target of 7 for each.
    run = knative([i / 30 for i in range(9000)], 1, concurrency=10)
    assert [alive_at(run, second) for second in (150, 200, 290)] == [5, 5, 5]
    late = run.tasks[run.tasks["start"] > 150 * S]
    assert (late["start"] == late["release"]).all()
    assert late["environment"].value_counts().min() == pytest.approx(len(late) / 5, abs=1)


def test_a_burst_panics_and_nothing_goes_until_a_minute_after():
    # One call is always in flight. At 100 s come 70 more, of 10 s each.
    rows = [(0, 0, "f", 0, 400 * S, 1, S, [])] + [(job, 0, "f", 100 * S, 10 * S, 1, S, []) for job in range(1, 71)]
    run = schedule(
        instance_of(rows, time_unit="us"), platform={"extends": "knative", "environments": {"concurrency": 10}}
    )
    # The panic window holds 1 + 70 × 2/6 at 102 s, 1 + 70 × 4/6 at 104 s, and then 71.
    assert seconds(run.environments["created"]) == [0] + [102] * 3 + [104] * 3 + [106] * 4
    # Only at 102 s did it want twice the ready ones. Then each step halves them, down to what the stable window wants.
    assert [alive_at(run, second) for second in (162, 164, 166, 170, 200)] == [11, 5, 2, 1, 1]
    assert run.environments["removed"][0] > 400 * S


def test_the_last_environment_goes_one_step_after_a_quiet_window():
    # The call ends at 4 s, so the window is first empty at 64 s.
    run = knative([0, 65, 300.5], 3)
    assert seconds(run.jobs["latency"]) == [4, 3, 4]
    assert seconds(knative([0, 67], 3).environments["removed"])[0] == 66
    assert seconds(run.environments["created"]) == [0, 300.5]
    assert seconds(knative([0], 0.1).environments["removed"]) == [64]
    assert len(knative(range(0, 1500, 75), 0.1).environments) == 20


def test_a_service_that_was_out_of_the_activators_path_gets_its_whole_grace():
    assert seconds(knative([0], 0.1, concurrency=300).environments["removed"]) == [92]


def test_with_one_place_each_a_call_that_finds_none_starts_two():
    run = knative([0], 0.1, concurrency=1)
    assert seconds(run.environments["created"]) == [0, 0]
    assert seconds(run.environments["removed"]) == [64, 62]


def test_minimum_and_maximum_bound_it_and_keep_alive_does_not_apply():
    run = knative([0] * 40 + [500], 2, concurrency=1, minimum=2, maximum=6, keep_alive="1s")
    assert [alive_at(run, second) for second in (1, 3, 50, 400)] == [2, 6, 6, 2]


def test_calls_go_to_the_first_environment_with_a_place_or_with_no_limit_to_the_emptier():
    assert list(knative([0] * 4, 1, concurrency=3, minimum=3).tasks["environment"]) == [0, 0, 0, 1]
    assert list(knative([0] * 4, 1, concurrency=4, minimum=3).tasks["environment"]) == [0, 1, 2, 0]
    assert list(knative([0] * 40, 1, minimum=2).tasks["environment"].value_counts()) == [20, 20]


def test_a_family_that_finds_no_room_waits_for_another_to_scale_to_zero():
    instance = instance_of([(0, 0, "a", 0, 3 * S, 1, S, []), (1, 0, "b", 9 * S, S, 1, S, [])], time_unit="us")
    run = schedule(instance, machines=1, capacity=1, platform="knative")
    assert seconds(run.environments["created"]) == [0, 66]


def test_it_needs_real_time():
    with pytest.raises(ColdchainError, match="counts in seconds"):
        simulate(calls([0], 1, 1), platform="knative")


class Kpa(coldchain.Scaler, coldchain.KeepAlive):
    """Slow and plain: it adds up each window from the times of all calls."""

    interval = "2s"
    on_demand = False

    def __init__(self):
        self.spans, self.active, self.origin = defaultdict(dict), {}, None

    def lifetime(self, environment):
        return None

    def joined(self, task, cluster):
        name, self.origin = task.family.name, cluster.now if self.origin is None else self.origin
        self.spans[name][task.number] = [cluster.now, math.inf]
        since = cluster.now - (cluster.now - self.origin) % S
        self.active.setdefault(name, {"since": since, "panic": -math.inf, "peak": 0})
        if cluster.families[[family.name for family in cluster.families].index(name)].environments == 0:
            cluster.start(name)
            if task.family.concurrency == 1:
                cluster.start(name)
                self.active[name] |= {"panic": cluster.now, "peak": max(self.active[name]["peak"], 2)}

    def ended(self, task, cluster):
        self.spans[task.family.name][task.number][1] = cluster.now

    def tick(self, cluster):
        families = {family.name: family for family in cluster.families}
        for name, state in list(self.active.items()):
            environments = cluster.environments(name)
            if cluster.now > state["since"]:
                wanted = self.wanted(families[name], state, cluster.now, max(sum(e.is_ready for e in environments), 1))
                for environment in sorted(environments, key=lambda e: (e.tasks, -e.number))[
                    : max(len(environments) - wanted, 0)
                ]:
                    cluster.remove(environment)
                for _ in range(wanted - len(environments)):
                    cluster.start(name)
                if wanted == 0:
                    del self.active[name]

    def wanted(self, family, state, now, ready):
        spans = self.spans[family.name].values()

        def needed(window):
            area = sum(max(min(end, now) - max(start, now - window), 0) for start, end in spans)
            return math.ceil(Fraction(area, min(window, now - state["since"])) / (Fraction(7, 10) * family.concurrency))

        state["panic"] = now if needed(6 * S) >= 2 * ready else state["panic"]
        wanted = max(needed(60 * S), ready // 2)
        if now <= state["panic"] + 60 * S:
            wanted = state["peak"] = max(state["peak"], wanted, needed(6 * S))
        else:
            state["peak"] = 0
        return max(wanted, any(end > now - 62 * S for _, end in spans))


@pytest.mark.parametrize(("seed", "concurrency"), [(0, 1), (1, 2), (2, 5)])
def test_the_same_scaler_in_python_gives_the_same_schedule(seed, concurrency):
    options = {"tasks": 400, "families": 5, "rate": "0.3/s", "cv": 6, "median_duration": "2s", "seed": seed}
    instance = coldchain.generate("bundled:google-2011", length="1-2", **options)
    platform = {"environments": {"concurrency": concurrency}}
    ours, theirs = (
        schedule(instance, platform=platform, policy=policy) for policy in ("knative", coldchain.Policy("knative", Kpa))
    )
    assert ours.tasks.equals(theirs.tasks) and len(ours.environments) > 15
    gone = theirs.environments["removed"].notna()
    assert ours.environments[gone].equals(theirs.environments[gone]) and gone.sum() > 5


@pytest.mark.parametrize(
    "platform", [{}, {"machines": [{"memory": "9MiB"}]}, {"environments": {"max_age": "150s"}}], ids=str
)
def test_skipping_the_steps_of_long_calls_changes_nothing(platform):
    rng = random.Random(0)
    times = [(rng.randrange(3000 * S), rng.randrange(20 * S, 700 * S)) for _ in range(60)]
    rows = [(job, 0, f"f{job % 3}", *pair, 1, 3 * S, []) for job, pair in enumerate(times)]
    instance = instance_of(rows, time_unit="us", memory_unit="MiB")
    ours, theirs = (
        schedule(instance, platform=platform, policy=policy) for policy in ("knative", coldchain.Policy("knative", Kpa))
    )
    assert ours.tasks.equals(theirs.tasks)
    gone = (theirs.environments["removed"] <= theirs.tasks["end"].max()).fillna(False)  # a user's scaler stops there
    assert ours.environments[gone].equals(theirs.environments[gone]) and gone.sum() > 5


def test_a_router_that_waits_for_one_machine_is_refused():
    with pytest.raises(ColdchainError, match="wait for one machine"):
        coldchain.Policy("kpa+round-robin")


def test_what_would_remove_every_environment_before_its_first_task_is_refused():
    with pytest.raises(ColdchainError, match="takes no histogram"):
        coldchain.Policy("knative+histogram")
    with pytest.raises(ColdchainError, match="max_age must outlast"):
        knative([0], 1, max_age="1s")


@pytest.mark.parametrize(
    ("settings", "pods"),
    [({}, 2), ({"target": 10}, 15), ({"target": 10, "utilization": 1}, 10), ({"target": 1000}, 1)],
)
def test_knatives_target_is_a_setting(settings, pods):
    instance = calls([0] * 100, 200 * S, S, time_unit="us")
    run = schedule(instance, platform={"extends": "knative", "autoscaler": settings})
    assert len(run.environments) == pods


def test_and_so_are_its_windows_and_its_panic_threshold():
    def environments(arrivals, duration, **settings):
        instance = calls(arrivals, duration, S, time_unit="us")
        return schedule(instance, platform={"extends": "knative", "families": {"f": settings}}).environments

    assert [environments([0], S, **keys)["removed"][0] // S for keys in ({}, {"stable_window": "20s"})] == [64, 24]
    burst = [*np.arange(0, 100 * S, 20 * S), *[100 * S] * 300]
    made = [
        environments(burst, 30 * S, **keys)["created"][1] // S
        for keys in ({}, {"panic_window": "30s"}, {"panic_threshold": 10})
    ]
    assert made[0] < made[1] < made[2]
