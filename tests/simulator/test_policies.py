"""Policies beyond the paper's, knowledge, and users' own rules."""

import dataclasses
import math

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from coldchain import (
    ColdchainError,
    Eviction,
    Instance,
    KeepAlive,
    Order,
    Placement,
    Policy,
    generate,
    schedule,
    simulate,
)
from tests.support.instances import calls, instance_of, tangle

MINUTE = 60_000_000


class Shortest(Order):
    def key(self, task):
        return task.duration


class LongestPath(Order):
    def key(self, task):
        return -task.remaining_path / 3


class LeastWork(Order):
    def key(self, task):
        return np.int64(task.remaining_work)


class Learner(Order):
    seen = {}  # noqa: RUF012  (a common slip, which must not leak between runs)

    def observe(self, family, duration):
        self.seen.setdefault(family.name, []).append(duration)

    def key(self, task):
        seen = self.seen.get(task.family.name, [0])
        return sum(seen) // len(seen)


class Tightest(Placement):
    def choose(self, family, machines):
        return min(machines, key=lambda machine: machine.unused)


class Cheapest(Eviction):
    def rank(self, environment):
        return environment.family.setup

    cost = rank


class Briefly(KeepAlive):
    def lifetime(self, environment):
        return 2


COPIES = [
    (Shortest, "sjf"),
    (LongestPath, "critical-path"),
    (LeastWork, "sw"),
    (Learner(), "learned"),
    (Tightest, "best-fit"),
    (Cheapest, "min-time"),
]


@given(
    st.integers(0, 10**6),
    st.sampled_from(["def", "wait+start", "patient+ahead"]),
    st.sampled_from(["exact", "family-mean"]),
)
def test_python_copies_of_built_in_rules_give_the_same_schedules(seed, rest, knowledge):
    instance, cluster = tangle(seed)
    for rule, name in COPIES:
        ours, theirs = (
            schedule(instance, policy=Policy(part, rest), knowledge=knowledge, **cluster) for part in (rule, name)
        )
        pd.testing.assert_frame_equal(ours.tasks, theirs.tasks)
    ours, theirs = (
        schedule(instance, policy=Briefly, **cluster),
        schedule(instance, policy="fifo", **cluster | {"keep_alive": 2}),
    )
    pd.testing.assert_frame_equal(ours.environments, theirs.environments)


@pytest.mark.parametrize(
    ("base", "method", "body", "message"),
    [
        (Order, "key", lambda self, task: 1 / 0, r"Faulty.key raised ZeroDivisionError.*test_policies.py, line"),
        (Order, "key", lambda self, task: setattr(task, "duration", 0), "FrozenInstanceError"),
        (Order, "key", lambda self, task: (1, 2), "must return one number"),
        (Order, "key", lambda self, task: math.nan, "must return one number"),
        (Order, "key", lambda self, task: 10**400, "within ±2"),
        (Placement, "choose", lambda self, family, machines: 99, "one of the machines"),
        (
            Placement,
            "choose",
            lambda self, f, machines: dataclasses.replace(machines[0], number=99),
            "one of the machines",
        ),
        (Eviction, "rank", lambda self, environment: None, "must return one number"),
        (KeepAlive, "lifetime", lambda self, environment: -1, "at least 0"),
        (KeepAlive, "lifetme", lambda self, environment: 1, "abstract.*lifetime"),
    ],
)
def test_a_faulty_rule_gets_a_clear_error(base, method, body, message):
    with pytest.raises(ColdchainError, match=message):
        simulate(generate(tasks=60), machines=1, capacity=10, policies=type("Faulty", (base,), {method: body}))


def test_names():
    assert Policy("START + Wait+ef") == Policy("ef", "wait+start+lru")
    assert [Policy(name).name for name in ("wait", "nowait+def", "least_loaded+thrifty")] == [
        "fifo+wait",
        "fifo",
        "thrifty+least-loaded",
    ]
    assert Policy(Shortest, "thrifty").name == "Shortest+greedy-dual+patient+ahead"
    assert len({policy.name for policy in Policy.paper()}) == 91
    for name, message in (
        ("ef+sjf", "both set the order"),
        ("ow+wait", "whole policy"),
        ("thrifti", "Did you mean 'thrifty'"),
        ("a.py", "FILE.py:CLASS"),
    ):
        with pytest.raises(ColdchainError, match=message):
            Policy(name)


@given(
    st.integers(0, 10**6),
    st.sampled_from(["sjf+wait", "sw+wait+start", "rt+wait+stbr", "critical-path+wait+jit", "thrifty"]),
)
def test_family_mean_knowledge_cannot_tell_tasks_of_a_family_apart(seed, policy):
    """Swap two durations within a family: nothing may differ until one of those tasks could have ended."""
    instance, cluster = tangle(seed, tick=5)
    frame = instance.to_frame()
    pair = frame.index[frame["family"] == frame["family"][0]][:2]
    swapped = frame.copy()
    swapped.loc[pair, "duration"] = frame.loc[pair[::-1], "duration"].to_numpy()
    runs = [
        schedule(Instance.from_frame(f), policy=policy, knowledge="family-mean", **cluster) for f in (frame, swapped)
    ]
    revealed = min(run.tasks.loc[pair, "end"].min() for run in runs)
    started = [run.tasks.loc[run.tasks["start"] < revealed, ["environment", "start"]] for run in runs]
    created = [
        run.environments.loc[run.environments["created"] < revealed, ["family", "machine", "created"]] for run in runs
    ]
    pd.testing.assert_frame_equal(*started)
    pd.testing.assert_frame_equal(*created)


def test_knowledge_matters_only_where_durations_vary():
    policies = ["sjf+wait", "sw+wait+start", "rt+wait+stbr", "sw+wait+jit", "thrifty"]
    for instance, same in (
        (generate(), True),
        (generate("bundled:google-2011", tasks=500, median_duration="1s"), False),
    ):
        cluster = {"machines": 5, "capacity": 20 if same else "16GiB", "policies": policies}
        exact, means = (simulate(instance, knowledge=knowledge, **cluster) for knowledge in ("exact", "family-mean"))
        assert set(exact["mean"] == means["mean"]) == {same}
        assert set(means["knowledge"]) == {"family-mean"}


def test_greedy_dual_keeps_what_is_dear_and_popular_until_the_clock_catches_up():
    rows = [(job, 0, "dear", job * 20, 1, 1, 10, []) for job in range(3)]
    rows += [(job, 0, f"cheap{job}", 100 + job * 20, 1, 1, 4, []) for job in range(3, 20)]
    lru, greedy = (
        schedule(instance_of(rows), machines=1, capacity=2, policy=policy).environments
        for policy in ("lru", "greedy-dual")
    )
    # Its priority is 3 calls × 10, and each eviction raises the clock by 4.
    assert (lru["removed"][0], greedy["removed"][0]) == (100 + 4 * 20, 100 + 11 * 20)


def test_histogram_unloads_a_regular_function_and_warms_it_again_in_time():
    instance = calls([30 * MINUTE * i for i in range(40)], 1000, 2_000_000, time_unit="us")
    results = simulate(instance, machines=1, capacity=1, policies=["histogram", "fifo"], keep_alive="10min").set_index(
        "policy"
    )
    assert list(results["cold_tasks"]) == [1, 40]
    environments = schedule(instance, machines=1, capacity=1, policy="histogram").environments
    # Idle times fall in the bin of 29 minutes, and the margin takes a tenth off.
    assert environments["created"].iloc[-1] - environments["removed"].iloc[-2] == 29 * MINUTE * 9 // 10
    assert len(environments) == 30


def test_openwhisk_expires_containers_after_ten_minutes():
    instance = calls([0, 9 * MINUTE, 20 * MINUTE], 1, 1, time_unit="us")
    assert list(simulate(instance, machines=1, capacity=1, policies=["openwhisk", "ow"])["cold_starts"]) == [2, 1]


def test_ahead_sets_up_a_grandchild_in_time_where_jit_cannot():
    chain = instance_of([(0, 0, "a", 0, 30, 1, 0, []), (0, 1, "b", 0, 1, 1, 0, [0]), (0, 2, "c", 0, 1, 1, 20, [1])])
    assert list(simulate(chain, machines=1, capacity=3, policies=["def", "jit", "ahead"])["mean"]) == [52, 51, 32]


def test_patient_waits_a_twentieth_longer_than_a_setup():
    assert list(
        simulate(calls([0, 0], 5, 100), machines=1, capacity=2, policies=["wait", "patient"])["cold_starts"]
    ) == [2, 1]
