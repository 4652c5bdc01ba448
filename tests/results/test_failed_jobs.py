"""Results under failures, against pandas on the schedule."""

import math
import warnings
from itertools import islice

import pandas as pd
import pytest

from coldchain import ColdchainWarning, Instance, breakdown, schedule, simulate
from tests.support.instances import calls
from tests.support.platforms import runnable_overloaded_cases

S = 1_000_000
PARTS = ["queueing", "cold_start", "execution", "overhead", "transfer", "contention"]


def nearest(values, percent):
    return sorted(values)[math.ceil(percent / 100 * len(values)) - 1]


@pytest.mark.parametrize("policy", ["fifo", "thrifty"])
def test_every_figure_is_that_of_the_schedule(policy):
    for _, instance, platform in islice(runnable_overloaded_cases(5000), 40):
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


def test_any_instance_can_be_cut_into_families_that_fail_apart():
    frame = calls(range(0, 600, 3), 10, 2).to_frame().assign(family=lambda rows: rows["job"] % 4)
    platform = {"calls": {"max_wait": 2, "error_rate": 0.2, "retries": 2, "backoff": 4, "jitter": 0.5}}
    options = {"platform": platform | {"environments": {"maximum": 1}}, "policies": "fifo"}
    whole = simulate(Instance.from_frame(frame), **options)
    pd.testing.assert_frame_equal(simulate(Instance.from_frame(frame), workers=2, **options), whole)
    assert 0 < whole["failed"][0] < 1


@pytest.mark.parametrize(
    ("keys", "cause"), [({"limit": 1, "max_wait": 0}, "were refused: see"), ({"timeout": 3}, "ran past the platform's")]
)
def test_the_warning_names_what_made_calls_fail(keys, cause):
    with pytest.warns(ColdchainWarning, match=f"Failed calls most often {cause}"):
        simulate(calls([0, 1, 2], 10, 0), platform={"calls": keys}, policies="fifo")
