"""The engine against what we did not write: queueing theory and a C++ simulator."""

import math
import shutil

import numpy as np
import pandas as pd
import pytest

from coldchain import ColdchainWarning, Instance, Policy, generate, simulate
from pipeline.studies.statistics import summarize
from tests.support.baseline import CLUSTERS, compile_baseline, run_baseline
from tests.support.instances import markovian

MEAN = 10_000


@pytest.mark.parametrize("limited_by", ["memory", "maximum"])
@pytest.mark.parametrize(("servers", "load"), [(1, 0.5), (4, 0.7), (16, 0.85)])
def test_mmc_mean_response_time(servers, load, limited_by):
    offered = servers * load
    queued = offered**servers / math.factorial(servers) / (1 - load)
    erlang_c = queued / (queued + sum(offered**k / math.factorial(k) for k in range(servers)))
    platform = {"machines": [{"memory": servers}]} if limited_by == "memory" else {"environments": {"maximum": servers}}
    result = simulate(markovian(500_000, offered, MEAN, 0), platform=platform, policies="fifo")
    assert result["mean"][0] == pytest.approx(MEAN * (1 + erlang_c / (servers - offered)), rel=0.02)


@pytest.mark.parametrize(
    "platform",
    [{"machines": [{"memory": 1000, "cores": 1}]}, {"environments": {"concurrency": "unlimited", "cores": 1}}],
    ids=["a machine's core", "an environment's"],
)
@pytest.mark.parametrize("distribution", ["constant", "exponential", "lognormal"])
def test_processor_sharing_gives_mean_over_one_less_load_whatever_the_distribution(distribution, platform):
    frame, rng = markovian(500_000, 0.7, MEAN, 1).to_frame(), np.random.default_rng(2)
    if distribution != "exponential":
        frame["duration"] = MEAN if distribution == "constant" else np.ceil(MEAN * rng.lognormal(-0.5, 1, len(frame)))
    result = simulate(Instance.from_frame(frame), platform=platform, policies="fifo")
    assert result["mean"][0] == pytest.approx(MEAN / (1 - 0.7), rel=0.03)
    assert not result["saturated"][0]


def test_too_few_cores_or_too_low_a_maximum_saturate():
    for platform in ({"machines": [{"memory": 10**6, "cores": 1}]}, {"environments": {"maximum": 1}}):
        assert simulate(markovian(20_000, 1.2, MEAN, 0), platform=platform, policies="fifo")["saturated"][0]


def test_the_interval_covers_the_true_p95_of_mm1():
    runs = [
        simulate(markovian(10_000, 0.8, MEAN, seed), machines=1, capacity=1, policies="fifo", warmup=0.1)
        for seed in range(2000)
    ]
    summary = summarize(pd.concat(runs, ignore_index=True).assign(trial=np.arange(2000) // 10), ["trial"])
    true_p95 = MEAN * math.log(20) / (1 - 0.8)
    assert 0.90 <= ((summary["p95_low"] <= true_p95) & (true_p95 <= summary["p95_high"])).mean() <= 0.99
    assert not summary["saturated"].any()


@pytest.mark.parametrize("seed", range(5))
def test_a_short_run_near_saturation_is_warned_of_and_a_long_one_is_not(seed, recwarn):
    simulate(markovian(10_000, 0.8, MEAN, seed), machines=1, capacity=1, policies="fifo", warmup=0.1)
    assert not recwarn
    with pytest.warns(ColdchainWarning, match="Too short a run|Saturated"):
        simulate(markovian(1000, 0.9, MEAN, seed), machines=1, capacity=1, policies="fifo", warmup=0.1)


@pytest.mark.parametrize(("load", "saturated"), [(0.5, False), (0.9, False), (1.1, True), (3, True)])
def test_saturation_is_a_growing_backlog(load, saturated):
    results = [
        simulate(markovian(20_000, load, MEAN, seed), machines=1, capacity=1, policies="fifo") for seed in range(5)
    ]
    assert set(pd.concat(results)["saturated"]) == {saturated}


@pytest.mark.skipif(not shutil.which("g++"), reason="needs g++")
def test_means_equal_those_of_the_cpp_baseline(traces, tmp_path):
    program = compile_baseline(traces, tmp_path)
    for families, setup, length in ((10, "0", "2-10"), (50, "10-20", "10-20"), (200, "1000-2000", "50-100")):
        instance = generate(families=families, setup=setup, length=length)
        ours = [simulate(instance, machines=m, capacity=q, policies=Policy.paper()[:90]) for m, q in CLUSTERS]
        assert list(pd.concat(ours)["mean"]) == pytest.approx(run_baseline(program, instance)[0], abs=1e-5)


@pytest.mark.parametrize("policy", ["fifo", "sjf", "thrifty"])
def test_overload_is_seen_even_where_only_a_few_large_jobs_starve(policy):
    frame = markovian(5000, 1, MEAN, 0).to_frame()
    frame["duration"] = np.ceil(np.random.default_rng(0).lognormal(0, 1.5, 5000) * MEAN)
    frame["duration"] = np.ceil(frame["duration"] * 4.4 * MEAN / frame["duration"].mean())
    assert simulate(Instance.from_frame(frame), machines=1, capacity=4, policies=policy)["saturated"][0]


def birth_and_death(births, deaths):
    """The long-run share of time in each state, from the rates up from and down to it."""
    weights = np.cumprod([1, *(np.array(births) / np.array(deaths))])
    return weights / weights.sum()


@pytest.mark.parametrize(("servers", "offered"), [(1, 1), (10, 9), (40, 50)])
def test_a_throttle_refuses_as_erlang_b_says(servers, offered):
    platform = {"calls": {"limit": servers, "max_wait": 0}}
    result = simulate(markovian(400_000, offered, MEAN, 0), platform=platform, policies="fifo")
    assert result["failed"][0] == pytest.approx(
        birth_and_death([offered] * servers, range(1, servers + 1))[-1], rel=0.02
    )


@pytest.mark.parametrize(("servers", "waiting", "offered"), [(1, 4, 0.9), (4, 10, 5)])
def test_a_bounded_queue_is_mmck(servers, waiting, offered):
    inside = np.arange(servers + waiting + 1)
    shares = birth_and_death([offered] * (servers + waiting), np.minimum(inside[1:], servers))
    platform = {"environments": {"maximum": servers}, "calls": {"max_queue": waiting}}
    row = simulate(markovian(400_000, offered, MEAN, 1), platform=platform, policies="fifo").iloc[0]
    assert row["failed"] == pytest.approx(shares[-1], rel=0.03) and not row["saturated"]
    assert row["mean"] == pytest.approx(MEAN * (shares @ inside) / (offered * (1 - shares[-1])), rel=0.02)


@pytest.mark.parametrize(("users", "servers", "think"), [(5, 1, "40000"), (30, 3, "0-200000")])
def test_users_are_the_machine_repair_model_whatever_the_distribution_of_their_pauses(users, servers, think):
    pause, inside = np.mean([int(end) for end in think.split("-")]), np.arange(users + 1)
    shares = birth_and_death((users - inside[:-1]) / pause, np.minimum(inside[1:], servers) / MEAN)
    throughput = shares @ np.minimum(inside, servers) / MEAN
    platform = {"environments": {"maximum": servers}, "clients": {"users": users, "think": think}}
    row = simulate(markovian(300_000, 1, MEAN, 2), platform=platform, policies="fifo").iloc[0]
    assert (row["goodput"], row["mean"]) == pytest.approx((throughput, users / throughput - pause), rel=0.02)
