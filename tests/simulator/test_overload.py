"""The engine under limits and failures: worked examples, the literal simulator, the checker, and any policy."""

import random
from itertools import islice

import pandas as pd
import pytest

from coldchain import ColdchainError, ColdchainWarning, Instance, Policy, Router, Scaler, breakdown, schedule, simulate
from tests.support.checker import violations, violations_of
from tests.support.instances import calls, crowd, instance_of
from tests.support.literal_platform import LiteralPlatform, RefusedError, told_by, told_by_judge
from tests.support.platforms import overloaded_case, runnable_overloaded_cases
from tests.support.policies import random_policy

ONE = {"memory": 10}
THROTTLE = {"limit": 1, "max_wait": 0}
AT_MOST_ONE = {"environments": {"maximum": 1}}


def run_of(instance, policy="fifo", **keys):
    return schedule(instance, platform={"machines": [ONE]} | keys, policy=policy)


def told(run):
    return ", ".join(f"{job.latency} {job.outcome}".removesuffix(" ok") for job in run.jobs.itertuples())


@pytest.mark.parametrize(
    ("platform", "arrivals", "setup", "expected"),
    [
        ({"machines": [ONE | {"setup_lanes": 1}]}, [0, 2], 6, "20, 20"),
        ({"machines": [ONE | {"setup_lanes": 0.5}]}, [0], 6, "22"),
        ({"calls": THROTTLE}, [0, 4, 10], 0, "10, 0 refused, 10"),
        ({"calls": THROTTLE | {"retries": 2, "backoff": 3}}, [0, 4], 0, "10, 19"),
        (AT_MOST_ONE | {"calls": {"max_queue": 1}}, [0, 0, 0], 0, "10, 20, 0 refused"),
        ({"calls": {"timeout": 8, "retries": 1, "backoff": 5}}, [0], 2, "23 timeout"),
        ({"environments": {"scale_burst": 1, "scale_every": 4}}, [0, 0, 0], 0, "10, 14, 18"),
        (AT_MOST_ONE | {"clients": {"patience": 15}}, [0, 0, 0], 0, "10, 15 abandoned, 15 abandoned"),
        (AT_MOST_ONE | {"clients": {"users": 2, "think": 3}}, [0, 0, 0, 0], 0, "10, 20, 17, 17"),
        ({"events": [{"from": 4, "until": 20, "machines": [0], "down": True}], "calls": {"retries": 1}}, [0], 2, "32"),
        ({"events": [{"from": 4, "until": 8, "machines": [0], "speed": 0.5}]}, [0], 0, "12"),
    ],
)
def test_worked_examples(platform, arrivals, setup, expected):
    assert told(run_of(calls(arrivals, 10, setup), **platform)) == expected


@pytest.mark.parametrize("block", range(3))
def test_fifo_and_round_robin_equal_the_literal_simulator_and_refuse_the_same_runs(block):
    outcomes = set()
    for seed in range(60 * block, 60 * block + 60):
        instance, platform = overloaded_case(seed)
        # Under a maximum, round robin waits on expiries, which the literal simulator sees at once.
        in_turn = seed % 2 == 1 and bool(platform["machines"]) and "maximum" not in str(platform)
        prefer = ["packed", "spread", "newest"][seed % 3]
        policy = f"{prefer}+round-robin" if in_turn else prefer
        try:
            literal = LiteralPlatform(instance.to_frame(), platform, prefer, in_turn).run()
        except RefusedError:
            with pytest.raises(ColdchainError, match=r"minimum|capacity|cannot end"):
                schedule(instance, platform=platform, policy=policy)
            continue
        run = schedule(instance, platform=platform, policy=policy)
        assert told_by(run, instance) == told_by_judge(literal), seed
        outcomes |= set(run.jobs["outcome"])
    assert len(outcomes) >= 5


class Reckless(Router, Scaler):
    """Does whatever is legal, at random."""

    def __init__(self):
        self.rng = random.Random(0)

    def route(self, task, cluster):
        idle = [one for family in cluster.families for one in cluster.environments(family) if one.is_idle]
        if idle and self.rng.random() < 0.3:
            return cluster.convert(self.rng.choice(idle), task.family, setup=1, evict=True) or self.ANYWHERE
        return self.rng.choice([self.ANYWHERE, *cluster.environments(task.family)])

    def task_started(self, task, cluster):
        cluster.start(self.rng.choice(cluster.families), self.rng.choice([None, *cluster.machines]))

    def task_failed(self, task, outcome, cluster):
        for environment in cluster.environments(task.family)[:1]:
            if not environment.is_permanent:
                cluster.remove(environment)


@pytest.mark.parametrize("block", range(3))
def test_every_policy_passes_the_checker_and_gives_the_same_in_chunks(block):
    checked = 0
    for seed, instance, platform in islice(runnable_overloaded_cases(1000 * block), 12):
        rng, has_machines = random.Random(seed), bool(platform["machines"])
        policies = [random_policy(rng, has_machines, may_stall=True), rng.choice(["steady", "thrifty"])]
        policies += [Policy(Reckless, rng.choice(["def", "start", "hedge+sparing"]))]
        policies += [rng.choice(["ow", "openwhisk"])] if has_machines else []
        options = {"platform": platform, "knowledge": rng.choice(["exact", "family-mean+hidden-branches"])}
        try:
            runs = [schedule(instance, policy=policy, **options) for policy in policies]
        except ColdchainError as error:
            assert "waits for one machine" in str(error)
            continue
        assert [violations_of(instance, run, platform) for run in runs] == [set()] * len(runs), seed
        options |= {"policies": policies, "by": "family", "every": 3, "blame": 50, "warmup": 0.2, "slo": 9}
        whole, chunked = breakdown(instance, **options), breakdown(instance, chunk=1, **options)
        for name in ("results", "groups", "timeline", "blame"):
            pd.testing.assert_frame_equal(getattr(whole, name), getattr(chunked, name))
        checked += 1
    assert checked >= 9


@pytest.mark.parametrize("policy", ["knative", "knative+jit", "histogram+ahead", "openwhisk+histogram"])
def test_policies_that_count_in_real_time_pass_the_checker_too(policy):
    minute = 60_000_000

    def platform(time):
        return {
            "machines": [{"count": 3, "memory": 6, "setup_lanes": 1}],
            "calls": {"limit": 4, "max_wait": time(4), "timeout": time(2), "error_rate": 0.2, "retries": 1},
            "environments": {"scale_burst": 1, "scale_every": time(1)},
            "events": [{"from": time(3), "until": time(30), "machines": [0, 1], "down": True}],
        }

    for seed in range(3):
        instance = crowd(seed)[0]
        run = schedule(instance, platform=platform(lambda minutes: f"{minutes}min"), policy=policy)
        assert violations_of(instance, run, platform(lambda minutes: minutes * minute)) == set()


@pytest.mark.parametrize("seed", range(6))
def test_limits_that_are_never_met_change_no_policys_latencies(seed):
    instance, cluster = crowd(seed)
    never = {"limit": 10**6, "max_wait": "900h", "max_queue": 10**6, "timeout": "900h", "retries": 3}
    platform = {"calls": never, "clients": {"patience": "900h"}, "machines": [{"setup_lanes": 1000}]}
    platform["environments"] = {"scale_burst": 10**6, "scale_every": "1s"}
    mixes = [random_policy(random.Random(10 * seed + i), True, True) for i in range(6)]
    options = cluster | {"policies": ["ow", "openwhisk", "thrifty", *(mix for mix in mixes if "quickest" not in mix)]}
    plain, limited = (simulate(instance, platform=keys, **options).drop(columns="platform") for keys in ({}, platform))
    pd.testing.assert_frame_equal(plain, limited)


@pytest.mark.parametrize(
    ("table", "column", "row", "change", "kind"),
    [
        ("attempts", "release", 2, 1, "back-off"),
        ("attempts", "end", 1, 1, "refusal"),
        ("attempts", "placed", 3, -4, "limit"),
        ("jobs", "latency", 1, -1, "outcome"),
        ("jobs", "arrival", 1, 1, "arrival"),
    ],
)
def test_the_checker_notices_a_broken_rule(table, column, row, change, kind):
    instance, platform = calls([0, 4], 10, 0), {"machines": [ONE], "calls": THROTTLE | {"retries": 2, "backoff": 3}}
    run = schedule(instance, platform=platform, policy="fifo")
    assert violations_of(instance, run, platform) == set()
    getattr(run, table).loc[row, column] += change
    assert kind in violations_of(instance, run, platform)


@pytest.mark.parametrize(
    ("keys", "kind"),
    [
        ({"machines": [ONE | {"setup_lanes": 1}]}, "setup"),
        ({"calls": {"timeout": 9}}, "timeout"),
        ({"environments": {"scale_burst": 1, "scale_every": 4}}, "scaling"),
        ({"events": [{"from": 4, "until": 5, "machines": [0], "down": True}]}, "down"),
        ({"events": [{"from": 4, "machines": [0], "speed": 0.5}]}, "work"),
    ],
)
def test_and_one_that_was_ignored(keys, kind):
    instance = calls([0, 0], 10, 2)
    run = run_of(instance)
    assert kind in violations(instance.to_frame(), run.tasks, run.environments, {"machines": [ONE]} | keys)


CHAIN = instance_of([(0, 0, "A", 0, 5, 1, 1, []), (0, 1, "B", 0, 5, 1, 1, [0]), (0, 2, "C", 0, 5, 1, 1, [1])])


@pytest.mark.parametrize("policy", ["start", "stbr", "jit", "thrifty", "steady"])
def test_a_child_gives_up_the_last_place_when_its_parent_needs_it_again(policy):
    events = [{"from": 3, "until": 4, "machines": [0], "down": True}]
    run = run_of(CHAIN, policy, machines=[{"count": 2, "memory": 1}], calls={"limit": 2, "retries": 1}, events=events)
    assert list(run.attempts["outcome"]) == ["lost", "ok", "ok", "ok"]


def test_only_the_descendants_of_a_failed_task_never_run():
    rows = [(0, 0, "A", 0, 5, 1, 0, []), (0, 1, "B", 0, 5, 1, 0, [0]), (0, 2, "B", 0, 9, 1, 0, [])]
    run = run_of(instance_of(rows), "start", families={"A": {"error_rate": 1}})
    assert list(run.tasks["outcome"]) == ["error", "skipped", "ok"] and told(run) == "5 error"
    assert list(run.tasks["end"].isna()) == [False, True, False] and len(run.attempts) == 2


def test_policies_meet_the_same_errors():
    instance, platform = crowd(1)[0], {"machines": [ONE], "calls": {"error_rate": 0.3, "retries": 1}}
    one, other, reseeded = (
        list(schedule(instance, platform=platform, policy=policy, seed=seed).attempts["outcome"])
        for policy, seed in (("fifo", 0), ("steady", 0), ("fifo", 1))
    )
    assert one == other != reseeded and 0.2 < one.count("error") / len(one) < 0.4


def test_a_wait_is_no_call_and_outlasts_its_machine():
    rows = [(0, 0, "(waiting)", 0, 30, 1, 0, []), (1, 0, "A", 0, 4, 1, 0, []), (2, 0, "(waiting)", 1, 9, 1, 0, [])]
    events = [{"from": 5, "until": 8, "machines": [0], "down": True}]
    assert told(run_of(instance_of(rows), calls=THROTTLE | {"timeout": 4}, events=events)) == "30, 4, 9"


def test_a_scheduled_minimum_is_set_up_at_its_time_and_released_after_its_task():
    events = [{"from": 10, "until": 31, "family": "f", "minimum": 2}]
    run = run_of(calls([0, 30, 60], 3, 5), environments={"keep_alive": 0}, events=events)
    assert told(run) == "8, 3, 8"
    permanent = run.environments[run.environments["permanent"]]
    assert permanent[["created", "ready", "removed"]].to_numpy().tolist() == [[10, 15, 31], [10, 15, 33]]


def test_a_permanent_environment_is_set_up_again_elsewhere():
    events = [{"from": 10, "machines": [0], "down": True}]
    run = run_of(calls([0, 30], 3, 5), machines=[ONE, ONE], environments={"minimum": 1}, events=events)
    assert told(run) == "3, 3" and list(run.tasks["machine"]) == [0, 1]


@pytest.mark.parametrize("policy", ["fifo", "steady", "round-robin", "ow", "openwhisk", "knative"])
def test_a_run_that_cannot_end_is_refused(policy):
    instance, events = calls([0, 9], 5, 1, time_unit="us"), [{"from": "8us", "machines": [0], "down": True}]
    with pytest.raises(ColdchainError, match="cannot end"):
        run_of(instance, policy, events=events)


@pytest.mark.parametrize("policy", ["fifo", "round-robin", "openwhisk", "steady"])
def test_only_a_setup_that_evicts_takes_the_eviction_time(policy):
    rows = [(job, 0, family, 20 * job, 5, 5, 2, []) for job, family in enumerate("ABCC")]
    assert told(run_of(instance_of(rows), policy, environments={"eviction_time": 3})) == "7, 7, 10, 5"


def test_quickest_counts_the_setups_under_way():
    instance, machines = calls([0] * 4, 10, 6), [{"count": 4, "memory": 10, "setup_lanes": 1}]
    assert told(run_of(instance, "fifo", machines=machines)) == "34, 34, 34, 34"
    assert told(run_of(instance, "quickest", machines=machines)) == "16, 16, 16, 16"


def test_families_that_share_environments_are_still_told_apart():
    rows = [(0, 0, "A", 0, 5, 1, 2, []), (1, 0, "B", 20, 7, 2, 4, []), (2, 0, "C", 40, 1, 1, 3, [])]
    instance = Instance.from_frame(instance_of(rows).to_frame().assign(App=["shop", "shop", None]))
    platform = {"machines": [ONE], "environments": {"shared_by": "app"}}
    run = schedule(instance, platform=platform, policy="fifo")
    assert told(run) == "9, 7, 4" and list(run.environments["family"]) == ["shop", "C"]
    assert list(run.blame(percentile=1)["family"]) == ["A", "B", "C"]
    assert list(breakdown(instance, platform=platform, policies="fifo", by="family").groups["mean"]) == [9, 7, 4]
    with pytest.warns(ColdchainWarning, match="set the app 'shop'"):
        schedule(instance, platform=platform | {"families": {"A": {"maximum": 1}}})
    with pytest.raises(ColdchainError, match="app 'shop' needs 3"):
        schedule(instance, platform=platform, capacity=2)


@pytest.mark.parametrize(
    ("keys", "message"),
    [
        ({"calls": {"limit": 0}}, "at least 1"),
        ({"calls": {"timeout": 0}}, "above zero"),
        ({"calls": {"retries": 200, "backoff": 1}}, "overflow"),
        ({"families": {"f": {"limit": 3}}}, r"belongs under \[calls\]"),
        ({"machines": [ONE | {"setup_lanes": 0}]}, "setup_lanes"),
        ({"environments": {"scale_burst": 3}}, "both"),
        ({"environments": {"shared_by": "app"}}, "no column 'app'"),
        ({"clients": {"think": 3}}, "needs clients.users"),
        ({"events": [{"machines": [0], "down": True}]}, "from is missing"),
        ({"events": [{"from": 1, "machines": [0]}]}, "with `down` or `speed`"),
        ({"events": [{"from": 1, "machines": [1], "down": True}]}, "from 0 to 0"),
        ({"events": [{"from": 5, "until": 5, "machines": [0], "down": True}]}, "later than from"),
        ({"autoscaler": {"panic_window": "2min"}}, "no longer than"),
    ],
)
def test_mistakes_are_named(keys, message):
    with pytest.raises(ColdchainError, match=message):
        run_of(calls([0], 1, 0), **keys)
