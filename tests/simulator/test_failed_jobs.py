"""Results under failures, against pandas on the schedule; and what users' rules can do and see."""

import math
import runpy
import warnings
from itertools import islice

import numpy as np
import pandas as pd
import pytest

import coldchain
from coldchain import ColdchainError, ColdchainWarning, Instance, Scaler, breakdown, schedule, simulate
from tests.simulator.test_overload import runnable_cases
from tests.support.instances import calls, instance_of
from tests.support.manual import ROOT

S = 1_000_000
PARTS = ["queueing", "cold_start", "execution", "overhead", "transfer", "contention"]


def nearest(values, percent):
    return sorted(values)[math.ceil(percent / 100 * len(values)) - 1]


@pytest.mark.parametrize("policy", ["fifo", "thrifty"])
def test_every_figure_is_that_of_the_schedule(policy):
    for _, instance, platform in islice(runnable_cases(5000), 40):
        options = {"platform": platform | {"prices": {"call": 1}}, "warmup": 0.25}
        run = schedule(instance, policy=policy, **options)
        found = breakdown(instance, policies=policy, slo=9, by="family", every=5, **options)
        row, jobs, first = found.results.iloc[0], run.jobs[run.jobs["counted"]], run.jobs["arrival"].min()
        ok, is_call = jobs[jobs["outcome"] == "ok"], run.tasks["function"] != "(waiting)"
        attempts = run.attempts.merge(run.tasks.loc[is_call, ["job", "task"]])
        assert (row["jobs"], row["ok_jobs"], row["failed"]) == (len(jobs), len(ok), pytest.approx(run.failed))
        assert row["slo_misses"] == pytest.approx(1 - (ok["latency"] <= 9).sum() / len(jobs))
        assert row["run_length"] == run.attempts["end"].max() - first
        assert row["goodput"] == pytest.approx((run.jobs["outcome"] == "ok").sum() / max(row["run_length"], 1))
        assert row["abandoned_jobs"] == (jobs["outcome"] == "abandoned").sum()
        for outcome in ("ok", "error", "timeout", "lost", "refused"):
            assert row[f"attempts_{outcome}"] == (attempts["outcome"] == outcome).sum()
        assert row["cost"] == (attempts["outcome"] != "refused").sum()
        if len(ok):
            assert (row["mean"], row["p95"]) == (pytest.approx(ok["latency"].mean()), nearest(ok["latency"], 95))
            assert [row[f"mean_{part}"] for part in PARTS] == pytest.approx(list(ok[PARTS].astype(float).mean()))
        else:
            assert row[["mean", "p50", "p95", "max", "slowdown"]].isna().all()
        tasks = run.tasks[is_call & (run.tasks["outcome"] != "skipped") & run.tasks["job"].isin(jobs["job"])]
        shares = (tasks["outcome"] != "ok").groupby(tasks["function"]).mean()
        assert dict(found.groups[["group", "failed"]].to_numpy()) == pytest.approx(dict(shares))
        by_interval = (run.jobs["outcome"] != "ok").groupby((run.jobs["arrival"] - first) // 5)
        assert list(found.timeline["failed"][found.timeline["jobs"] > 0]) == pytest.approx(list(by_interval.mean()))


def test_the_time_of_a_failed_attempt_is_billed_and_machines_have_their_own_price():
    instance = instance_of([(0, 0, "f", 0, 10 * S, 1024, 0, [])], time_unit="us", memory_unit="MiB")
    machines = [{"memory": "1GiB"}, {"count": 2, "memory": "1GiB", "machine_hour": 3600}]
    prices = {"gib_second": 1000, "machine_hour": 360}
    platform = {"machines": machines, "prices": prices, "calls": {"timeout": "4s", "retries": 1, "backoff": "2s"}}
    assert simulate(instance, platform=platform, policies="fifo")["cost"][0] == pytest.approx(8 * 1000 + 10 * 2.1)


def test_a_scheduled_minimum_is_billed_while_it_holds():
    instance = instance_of(
        [(job, 0, "f", 99 * S * job, S, 2048, 0, []) for job in (0, 1)], time_unit="us", memory_unit="MiB"
    )
    events = [
        {"from": "10s", "until": "30s", "family": "f", "minimum": 3},
        {"from": "95s", "family": "f", "minimum": 2},
    ]
    platform = {"environments": {"minimum": 1}, "prices": {"minimum_gib_second": 1}, "events": events}
    assert simulate(instance, platform=platform, policies="fifo")["cost"][0] == pytest.approx(2 * (100 + 40 + 5))


def test_lambda_refuses_a_spike_under_its_limits_and_the_older_preset_warns():
    spike = calls([0] * 1803, 2 * S, S, time_unit="us", memory_unit="MiB")
    with pytest.warns(ColdchainWarning, match="1,803 calls ran at once.*aws-lambda-limits"):
        assert simulate(spike, platform="aws-step-functions", slo="5s")["slo_misses"][0] == 0
    with pytest.warns(ColdchainWarning, match="44.5% of the jobs failed"):
        row = simulate(spike, platform="aws-lambda-limits", slo="5s").iloc[0]
    assert (row["attempts_refused"], row["peak_in_flight"], row["slo_misses"]) == (803, 1000, 803 / 1803)
    with warnings.catch_warnings(record=True, action="always") as caught:
        simulate(calls([0] * 1000, 2 * S, S, time_unit="us", memory_unit="MiB"), platform="aws-lambda")
    assert not any("aws-lambda-limits" in str(warning.message) for warning in caught)


def test_users_who_are_refused_and_do_not_think_get_a_warning():
    with pytest.warns(ColdchainWarning, match="think"):
        simulate(calls([0] * 9, 5, 0), platform={"clients": {"users": 2}, "calls": {"limit": 1, "max_wait": 0}})


def test_a_rule_hears_of_starts_failures_and_setups_and_hands_back_figures():
    heard = []

    class Listener(Scaler):
        def task_started(self, task, cluster):
            heard.append((cluster.now, "started", task.attempt))

        def task_failed(self, task, outcome, cluster):
            heard.append((cluster.now, outcome, cluster.machines[0].speed))

        def environment_ready(self, environment, cluster):
            heard.append((cluster.now, "ready", environment.number))

        def gathered_figures(self):
            return {"heard": len(heard)}

    platform = {"machines": [{"memory": 1, "speed": 0.5}], "calls": {"timeout": 8, "retries": 1, "backoff": 5}}
    results = simulate(calls([0], 10, 2), platform=platform, policies=["fifo", Listener])
    assert sorted(heard) == [
        (2, "ready", 0),
        (2, "started", 0),
        (10, "timeout", 0.5),
        (15, "started", 1),
        (23, "timeout", 0.5),
    ]
    assert math.isnan(results["heard"][0]) and results["heard"][1] == 5
    Listener.gathered_figures = lambda self: {"p95": 1}
    with pytest.raises(ColdchainError, match="cannot call a figure 'p95'"):
        simulate(calls([0], 10, 2), platform=platform, policies=Listener)


def test_a_rule_starts_an_environment_with_its_own_setup():
    class Layers(coldchain.Router):
        def route(self, task, cluster):
            return cluster.start(task.family, setup=3)

    row = simulate(calls([0], 10, 50), platform={}, policies=Layers).iloc[0]
    assert (row["mean"], row["cold_starts"]) == (13, 1) and pd.isna(row["mean_bound"])


def test_the_example_that_shares_containers():
    borrower = runpy.run_path(str(ROOT / "examples" / "sharing.py"))["Borrower"]
    rows = [(job, 0, name, at * S, S, 1, 10 * S, []) for job, (name, at) in enumerate([("A", 0), ("B", 20), ("C", 60)])]
    run = schedule(instance_of(rows, time_unit="us"), platform={}, policy=borrower)
    assert list(run.jobs["latency"] / S) == [11, 11, 2] and run.metadata["figures"] == {"borrowed": 1}
    assert run.environments["converted_from"].tolist() == [pd.NA, pd.NA, 0] and run.environments["removed"][0] == 60 * S
    row = simulate(instance_of(rows, time_unit="us"), platform={}, policies=borrower).iloc[0]
    assert (row["cold_starts"], row["conversions"], row["cold_tasks"]) == (2, 1, 3)


def choices(jobs=20):
    """A, then B or C by turns, then D."""
    steps = [(job, task, name) for job in range(jobs) for task, name in enumerate(["A", "BC"[job % 2], "D"])]
    return instance_of([(job, task, name, 1000 * job, 20, 1, 10, [task - 1][:task]) for job, task, name in steps])


@pytest.mark.parametrize("policy", ["orion", "start", "jit", "thrifty"])
def test_with_hidden_branches_nothing_is_prepared_behind_a_choice_until_it_is_made(policy):
    def cold(knowledge):
        run = schedule(choices(), platform={}, keep_alive=100, policy=policy, knowledge=knowledge)
        return set(run.tasks.loc[run.tasks["cold"], "function"])

    assert cold("exact") == {"A"}
    assert cold("hidden-branches") == cold("Family-Mean + hidden_branches") == {"A", "B", "C"}


def test_nor_can_a_users_rule_see_behind_it():
    seen = {}

    class Peeker(coldchain.Order):
        def key(self, task):
            seen[task.family.name] = len(task.children), len(task.graph()), task.remaining_work, task.remaining_path
            return 0

    simulate(choices(2), platform={}, policies=Peeker, knowledge="hidden-branches")
    assert seen == {"A": (0, 1, 20, 20), "B": (1, 3, 40, 40), "C": (1, 3, 40, 40), "D": (0, 3, 20, 20)}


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


def test_any_instance_can_be_cut_into_families_that_fail_apart():
    frame = calls(range(0, 600, 3), 10, 2).to_frame().assign(family=lambda rows: rows["job"] % 4)
    platform = {"calls": {"max_wait": 2, "error_rate": 0.2, "retries": 2, "backoff": 4, "jitter": 0.5}}
    options = {"platform": platform | {"environments": {"maximum": 1}}, "policies": "fifo"}
    whole = simulate(Instance.from_frame(frame), **options)
    pd.testing.assert_frame_equal(simulate(Instance.from_frame(frame), workers=2, **options), whole)
    assert 0 < whole["failed"][0] < 1
