"""Costs, against sums done by hand."""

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
