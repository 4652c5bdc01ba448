"""The engine on platforms: worked examples, a literal simulator, the checker and what must hold of any run."""

import random
from itertools import count, islice

import numpy as np
import pandas as pd
import pytest

from coldchain import ColdchainError, Instance, schedule, simulate
from tests.support.checker import violations
from tests.support.instances import calls, crowd, instance_of
from tests.support.literal_platform import LiteralPlatform, RefusedError, told_by, told_by_judge
from tests.support.platforms import random_case
from tests.support.policies import random_policy

ONE = {"memory": 10}
PAIR = [(0, 0, "A", 0, 10, 1, 0, []), (1, 0, "B", 0, 20, 1, 0, [])]
CHAIN = [(0, 0, "A", 0, 4, 1, 0, []), (0, 1, "B", 0, 4, 1, 0, [0])]
PARTS_OF_LATENCY = ["queueing", "cold_start", "execution", "overhead", "transfer", "contention"]


def with_columns(rows, **columns):
    return Instance.from_frame(instance_of(rows).to_frame().assign(**columns))


@pytest.mark.parametrize(
    ("platform", "instance", "latencies"),
    [
        ({"machines": [ONE | {"cores": 1}]}, instance_of(PAIR), [20, 30]),
        ({"machines": [ONE | {"cores": 1}]}, with_columns(PAIR, cpu=[1, 0]), [10, 20]),
        ({"environments": {"concurrency": 2, "cores": 1}}, calls([0, 1, 2], 10, 5), [25, 24, 15]),
        ({"environments": {"maximum": 1}}, calls([0, 0], 10, 5), [15, 25]),
        ({"calls": {"overhead": 3}}, instance_of(CHAIN), [14]),
        (
            {"machines": [{"memory": 1}, {"memory": 1, "speed": 2}], "calls": {"bandwidth": 2}},
            with_columns(CHAIN, output=[9, 0]),
            [11],
        ),
        ({"environments": {"keep_alive": 10, "minimum": 1}}, calls([0, 100], 2, 5), [2, 2]),
        ({"environments": {"keep_alive": 10, "warm": 1}}, calls([0, 100], 2, 5), [2, 7]),
        ({"environments": {"max_age": 20}}, calls([0, 15, 21], 2, 5), [7, 2, 7]),
    ],
)
def test_worked_examples(platform, instance, latencies):
    assert list(schedule(instance, platform={"machines": [ONE]} | platform, policy="fifo").jobs["latency"]) == latencies


@pytest.mark.parametrize("prefer", ["packed", "spread", "newest"])
@pytest.mark.parametrize("block", range(4))
def test_fifo_equals_the_literal_simulator_and_refuses_the_same_runs(block, prefer):
    compared = 0
    for seed in range(100 * block, 100 * block + 100):
        instance, platform = random_case(seed)
        try:
            literal = LiteralPlatform(instance.to_frame(), platform, prefer).run()
        except RefusedError:
            with pytest.raises(ColdchainError, match=r"minimum|capacity"):
                schedule(instance, platform=platform, policy=prefer)
            continue
        run, compared = schedule(instance, platform=platform, policy=prefer), compared + 1
        assert told_by(run, instance) == told_by_judge(literal), seed
    assert compared > 60


def runnable_cases(first_seed):
    for seed in count(first_seed):
        instance, platform = random_case(seed, draws=True, tick=1 + seed % 3 * 4)
        try:
            simulate(instance, platform=platform, policies="fifo")
        except ColdchainError:
            continue
        yield seed, instance, platform


@pytest.mark.parametrize("knowledge", ["exact", "family-mean"])
@pytest.mark.parametrize("block", range(4))
def test_every_policy_passes_the_checker_splits_exactly_and_respects_the_bounds(block, knowledge):
    for seed, instance, platform in islice(runnable_cases(1000 * block), 30):
        rng, frame = random.Random(seed), instance.to_frame()
        mixes = [random_policy(rng, bool(platform["machines"])) for _ in range(4)]
        policies = [*mixes, "thrifty", *["ow", "openwhisk"] * bool(platform["machines"])]
        for policy in policies:
            run = schedule(instance, platform=platform, policy=policy, knowledge=knowledge, seed=seed)
            assert violations(frame, run.tasks, run.environments, platform) == set(), (seed, policy)
            assert (run.jobs[PARTS_OF_LATENCY] >= 0).all(axis=None)
            path = run.tasks[run.tasks["critical"]].assign(wait=lambda tasks: tasks["start"] - tasks["release"])
            waits = path.groupby("job")["wait"].sum()[run.jobs["job"]]
            assert list(run.jobs["queueing"] + run.jobs["cold_start"]) == list(waits)
        results = simulate(instance, platform=platform, policies=policies, knowledge=knowledge, seed=seed)
        assert (results["mean"] >= results["mean_bound"]).all() and (results["p95"] >= results["p95_bound"]).all()
        assert list(results[[f"mean_{part}" for part in PARTS_OF_LATENCY]].sum(axis=1)) == pytest.approx(
            list(results["mean"])
        )
        backwards = simulate(
            instance, platform=platform, policies=list(results["policy"])[::-1], knowledge=knowledge, seed=seed
        )
        pd.testing.assert_frame_equal(results, backwards[::-1].reset_index(drop=True))


@pytest.mark.parametrize("keys", [{"concurrency": 2}, {"maximum": 2, "cores": 0.5}, {"warm": 1, "setup_spread": 0.4}])
def test_histogram_prewarms_within_the_rules_of_a_platform(keys):
    for seed in range(6):
        instance, platform = crowd(seed)[0], {"machines": [{"memory": 40, "cores": 3}], "environments": keys}
        for policy in ("histogram", "histogram+wait+jit+newest"):
            run = schedule(instance, platform=platform, policy=policy)
            assert violations(instance.to_frame(), run.tasks, run.environments, platform) == set()


@pytest.mark.parametrize("knowledge", ["exact", "family-mean"])
@pytest.mark.parametrize("seed", range(12))
def test_limits_that_are_never_met_change_no_policys_results(seed, knowledge):
    instance, cluster = crowd(seed)
    policies = ["paper", "openwhisk", "thrifty", "learned+histogram+wait+jit", "critical-path+best-fit+patient+ahead"]
    roomy = {"machines": [{"cores": 9999}], "environments": {"cores": 2, "maximum": 9999, "max_age": "999d"}}
    plain, other = (
        simulate(instance, policies=policies, knowledge=knowledge, **cluster, **more)
        for more in ({}, {"platform": roomy})
    )
    pd.testing.assert_frame_equal(plain.drop(columns="platform"), other.drop(columns="platform"))


@pytest.mark.parametrize(
    ("kind", "table", "row", "changes"),
    [
        ("places", "tasks", 2, {"environment": 0}),
        ("maximum", "environments", 2, {"family": "A"}),
        ("permanence", "environments", 0, {"removed": 99}),
        ("age", "environments", 1, {"removed": 99}),
        ("work", "tasks", 0, {"end": 10}),
        ("transfer", "tasks", 3, {"transfer": 0}),
    ],
)
def test_the_checker_rejects_a_schedule_that_breaks_a_platforms_rule(kind, table, row, changes):
    rows = [(job, 0, "A", 0, 10, 1, 0, []) for job in range(3)] + [(0, 1, "B", 0, 1, 1, 0, [0])]
    instance = with_columns(rows, output=4)
    platform = {
        "machines": [{"count": 2, "memory": 2, "cores": 1}],
        "calls": {"bandwidth": 2},
        "environments": {"concurrency": 2, "maximum": 2, "max_age": 40},
        "families": {"A": {"minimum": 1}},
    }
    run = schedule(instance, platform=platform, policy="fifo")
    assert violations(instance.to_frame(), run.tasks, run.environments, platform) == set()
    for column, value in changes.items():
        getattr(run, table).loc[row, column] = value
    assert kind in violations(instance.to_frame(), run.tasks, run.environments, platform)


def test_draws_follow_their_distributions_and_are_the_same_luck_for_every_policy():
    instance = instance_of([(job, 0, f"f{job % 2}", job * 10**6, 1, 1, 1000, []) for job in range(4000)])
    platform = {"machines": [ONE], "environments": {"setup_spread": 0.3, "keep_alive": "100-199"}}
    first, other, reseeded = (
        schedule(instance, platform=platform, policy=policy, seed=seed).environments
        for policy, seed in (("fifo", 0), ("ow", 0), ("fifo", 1))
    )
    logs, idle = np.log((first["ready"] - first["created"]) / 1000), first["removed"] - first["ready"] - 1
    assert (logs.mean(), logs.std()) == pytest.approx((0, 0.3), abs=0.015)
    assert (idle.min(), idle.max(), idle.mean()) == pytest.approx((100, 199, 149.5), abs=1.5)
    assert first["ready"].equals(other["ready"]) and first["removed"].equals(other["removed"])
    assert (first["ready"] != reseeded["ready"]).mean() > 0.9


@pytest.mark.parametrize("policy", ["wait", "rt+wait+start", "thrifty"])
def test_no_policy_learns_a_draw_early(policy):
    """All is decided at 0, before any setup has ended, so it must not depend on the seed."""
    instance = instance_of([(job, task, "f", 0, 30, 1, 100, [0][:task]) for job in range(9) for task in range(2)])
    platform = {"environments": {"setup_spread": 0.5}}
    runs = [schedule(instance, platform=platform, policy=policy, seed=seed) for seed in range(8)]
    assert len({tuple(run.tasks["environment"][::2]) for run in runs}) == 1
    assert len({run.environments["ready"][0] for run in runs}) > 4


def test_the_split_idle_memory_and_cost_of_a_small_run():
    second = 1_000_000
    rows = [(0, 0, "a", 0, 2, 1024, 1, []), (1, 0, "a", 1, 2, 1024, 1, []), (0, 1, "b", 0, 1, 2048, 3, [0])]
    frame = instance_of(rows).to_frame().assign(output=2**30)
    frame[["arrival", "duration", "setup"]] *= second
    platform = {
        "machines": [{"count": 2, "memory": "2GiB", "cores": 1}],
        "calls": {"overhead": "1s", "bandwidth": "512MiB/s"},
        "families": {"a": {"minimum": 1, "concurrency": 2}},
        "prices": {"machine_hour": 3600, "gib_second": 100, "minimum_gib_second": 10_000, "call": 1e6},
    }
    instance = Instance.from_frame(frame, time_unit="us", memory_unit="MiB")
    # The a's run over 1–4 and 2–5. Then b is released at 5, set up by 8, fetches until 10 and ends at 11.
    run, result = (
        schedule(instance, platform=platform, policy="fifo"),
        simulate(instance, platform=platform, policies="fifo").iloc[0],
    )
    assert (run.jobs[PARTS_OF_LATENCY] / second).to_numpy().tolist() == [[0, 3, 3, 2, 2, 1], [0, 0, 2, 1, 0, 1]]
    assert run.blame().set_index("family").loc["b", ["transfer", "total"]].tolist() == [2 * second, 7 * second]
    assert (result["cold_starts"], result["idle_memory_time"]) == (1, 1024 * 7 * second)
    assert result["cost"] == pytest.approx(2 * 11 + 100 * (4 + 2 * 3) + 10_000 * 11 + 3e6, rel=1e-12)
