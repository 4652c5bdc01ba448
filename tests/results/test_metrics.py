import pandas as pd
import pytest

from coldchain import ColdchainWarning, Schedule, generate, schedule, simulate
from tests.support.instances import calls, instance_of


@pytest.mark.parametrize(
    ("jobs", "expected"), [(1, [1, 1, 1]), (20, [10, 19, 20]), (21, [11, 20, 21]), (100, [50, 95, 99])]
)
def test_percentiles_are_nearest_rank(jobs, expected):
    with pytest.warns(ColdchainWarning, match="Too few jobs for p95"):
        result = simulate(calls([0] * jobs, 1, 0), machines=1, capacity=1, policies="fifo").iloc[0]
    assert list(result[["p50", "p95", "p99"]]) == expected
    # One environment at a time is the best that can be done, and the bound knows it.
    assert (result["mean_bound"], result["p95_bound"]) == (result["mean"], result["p95"])


def test_the_split_slowdown_and_idle_memory_of_a_small_run():
    instance = instance_of([(0, 0, "a", 0, 3, 2, 10, []), (0, 1, "b", 0, 4, 1, 5, [0]), (1, 0, "a", 1, 2, 2, 10, [])])
    run = schedule(instance, machines=1, capacity=3, policy="fifo")
    assert run.jobs[["latency", "queueing", "cold_start", "execution"]].to_numpy().tolist() == [
        [22, 0, 15, 7],
        [14, 3, 9, 2],
    ]
    assert run.blame().to_numpy().tolist() == [["a", 0, 10, 3, 13], ["b", 0, 5, 4, 9]]
    result = simulate(instance, machines=1, capacity=3, policies="fifo").iloc[0]
    assert list(result[["mean_queueing", "mean_cold_start", "mean_execution", "tail_cold_start"]]) == [1.5, 12, 4.5, 15]
    assert list(result[["cold_starts", "cold_tasks", "idle_memory_time"]]) == [2, 3, 2 * 7]
    assert result["slowdown"] == pytest.approx((22 / 7 + 14 / 2) / 2)


def test_an_environment_prepared_in_time_is_a_cold_start_but_no_cold_task():
    instance = instance_of([(0, 0, "a", 0, 30, 1, 0, []), (0, 1, "b", 0, 1, 1, 10, [0])])
    assert list(
        simulate(instance, machines=1, capacity=2, policies="start").iloc[0][["cold_starts", "cold_tasks"]]
    ) == [2, 0]


def test_warmup_leaves_out_the_first_jobs_by_arrival():
    result = simulate(calls([300, 0, 100, 200], 1, 50), machines=1, capacity=1, policies="fifo", warmup=0.25).iloc[0]
    assert list(result[["jobs", "max", "cold_share", "cold_tasks"]]) == [3, 1, 0, 1]


def test_schedule_folders(tmp_path):
    instance, cluster = generate(tasks=100), {"machines": 2, "capacity": 10}
    simulate(instance, policies=["ow", "ef+wait"], schedule=tmp_path / "both", **cluster)
    simulate(instance, policies="ef+wait", schedule=tmp_path / "one", **cluster)
    expected = schedule(instance, policy="ef+wait", **cluster)
    for stored in (Schedule.load(tmp_path / "one"), Schedule.load(tmp_path / "both/ef+wait")):
        for table in ("tasks", "environments", "jobs"):
            pd.testing.assert_frame_equal(getattr(stored, table), getattr(expected, table))
        assert stored.metadata["instance_hash"] == instance.hash
