"""Costs, against sums done by hand."""

from datetime import timedelta

import numpy as np
import pytest

from coldchain import ColdchainError, Platform, simulate
from tests.support.instances import instance_of

S = 1_000_000


def cost(rows, platform, **options):
    return simulate(instance_of(rows, time_unit="us", memory_unit="MiB"), platform=platform, **options).iloc[0]


@pytest.mark.parametrize("chunk", [None, 7])
def test_lambda_bills_each_init(chunk):
    rows = [(job, 0, "f", job * 1000, S // 10, 1024, 2 * S, []) for job in range(100)]
    assert cost(rows, "aws-lambda", chunk=chunk)["cost"] == pytest.approx(100 * (2.1 * 1.66667e-5 + 2e-7), rel=1e-9)
    unbilled = {"extends": "aws-lambda", "prices": {"bill_setup": False}}
    assert cost(rows, unbilled, chunk=chunk)["cost"] == pytest.approx(100 * (0.1 * 1.66667e-5 + 2e-7), rel=1e-9)
    with pytest.raises(ColdchainError, match="true or false"):
        Platform.load({"prices": {"bill_setup": 2}})


def test_a_call_is_priced_for_each_task_and_30_days_follow_the_arrivals():
    rows = [(job, task, "f", job * 3600 * S, S, 1, 0, []) for job in range(3) for task in range(4)]
    result = cost(rows, {"policy": "fifo", "prices": {"call": 1}})
    assert (result["cost"], result["cost_per_30_days"]) == (12, pytest.approx(4 * 720))


def test_cost_and_misses_equal_sums_done_by_hand():
    # The first call takes 1 + 2 s, the second runs warm for 2 s, and the third has a permanent environment for 4 s.
    rows = [
        (0, 0, "a", 0, 2 * S, 512, S, []),
        (1, 0, "a", 4 * S, 2 * S, 512, S, []),
        (2, 0, "b", 6 * S, 4 * S, 2048, S, []),
    ]
    prices = {"machine_hour": 360, "gib_second": 10, "minimum_gib_second": 100, "call": 1000}
    platform = {"machines": [{"count": 2, "memory": "4GiB"}], "families": {"b": {"minimum": 1}}, "prices": prices}

    def run(**options):
        return simulate(
            instance_of(rows, time_unit="us", memory_unit="MiB"), platform=platform, policies="fifo", **options
        ).iloc[0]

    assert run()["cost"] == pytest.approx(2 * 10 / 3600 * 360 + (0.5 * 4 + 2 * 4) * 10 + 2 * 10 * 100 + 3 * 1000)
    # A job every 3 s, at a third of the use each; and the machines and the minimum for every second.
    assert run()["cost_per_30_days"] == pytest.approx(((100 + 3000) / 3 / 3 + 0.2 + 200) * 30 * 86_400)
    assert np.isnan(run()["slo_misses"])
    assert [run(slo=slo)["slo_misses"] for slo in ("1s", "2s", "3s", "4s")] == pytest.approx([1, 2 / 3, 1 / 3, 0])
    assert run(slo="2s", chunk=1)["slo_misses"] == pytest.approx(2 / 3)
    assert run(slo=timedelta(seconds=2), warmup=0.4)["slo_misses"] == 1 / 2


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
