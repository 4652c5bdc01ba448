"""What is concluded from results, on cases whose answer is known beforehand."""

import numpy as np
import pandas as pd
import pytest

from coldchain import ColdchainWarning, Study, generate, ingest, schedule, simulate, size, study
from pipeline.studies.findings import Findings
from tests.support.command import command
from tests.support.instances import calls, instance_of, markovian


def findings(p95s, saturated=()):
    """From each policy's p95 by seed, for each number of machines."""
    template = simulate(calls([0], 1, 0), machines=1, capacity=1, policies="fifo").iloc[0].to_dict()
    rows = [
        template
        | dict.fromkeys(("mean", "p95", "p99"), p95)
        | {"policy": policy, "machines": machines, "seed": seed, "saturated": machines in saturated, "error": None}
        for machines, policies in p95s.items()
        for policy, values in policies.items()
        for seed, p95 in enumerate(values)
    ]
    metadata = {"case_columns": ["machines", "knowledge"], "baseline": "base", "time_unit": "abstract"}
    return Findings(Study(pd.DataFrame(rows).astype({"saturated": "boolean"}), metadata))


def test_the_best_policy_ranks_first_and_is_the_headline():
    found = findings(
        {1: {"slow": [200, 220, 210], "base": [100, 110, 105], "quick": [50, 54, 53], "fair": [80, 88, 85]}}
    )
    assert list(found.ranking["policy"]) == ["quick", "fair", "base", "slow"]
    assert found.headline().startswith("quick has the lowest p95. Against base, its p95 is 0.50× as long (95% interval")


def test_the_headline_judges_the_users_policy_though_another_is_best():
    found = findings({1: {"base": [100, 110, 105], "quick": [50, 54, 53], "mine": [80, 88, 84]}})
    assert "mine" not in found.headline()
    found.study.metadata["own_policies"] = ["mine"]
    assert found.headline().endswith(" Under your mine, p95 is 0.80× as long.")


def test_a_study_says_once_what_each_seed_warns_of_with_its_own_figures(tmp_path):
    workload = {"profile": "bundled:google-2011", "tasks": 300, "families": 2, "rate": "1/min"}
    definition = {"seeds": 4, "policies": ["fifo"], "platforms": ["aws-lambda"], "workloads": [workload]}
    with pytest.warns(ColdchainWarning) as caught:
        study(definition, tmp_path / "s", report=False)
    said = [str(warning.message) for warning in caught]
    assert sum(text.startswith("The median setup") for text in said) == 1
    assert sum(text.startswith("With only 2 families") for text in said) == 1
    assert {warning.filename for warning in caught} == {__file__}


@pytest.mark.parametrize("rival", [[120, 130, 125], [70, 125, 95]], ids=["worse", "better by chance"])
def test_no_win_is_claimed_without_evidence(rival):
    assert findings({1: {"base": [100, 110, 105], "rival": rival}}).headline().startswith("No policy clearly beats")


def test_cases_with_a_saturated_baseline_are_left_out_of_the_ranking():
    found = findings(
        {1: {"base": [9000, 9900], "rival": [90, 99]}, 2: {"base": [10, 11], "rival": [20, 22]}}, saturated=[1]
    )
    assert found.ranking.set_index("policy").loc["rival", ["p95", "cases", "left_out"]].tolist() == pytest.approx(
        [2, 1, 1]
    )


def test_a_saturated_cluster_is_not_enough_whatever_its_p95():
    overloaded = markovian(3000, 1.5, 100, 0)
    assert size(overloaded, p95=10**9, capacity=1, max_machines=3, policies="fifo")["machines"][0] == 2


def test_the_tail_split_is_of_the_jobs_at_or_above_p95():
    instance = instance_of([(job, 0, "f", 1000 * job, job + 1, 1, 0, []) for job in range(100)])
    assert simulate(instance, machines=1, capacity=1, policies="fifo")["tail_execution"][0] == np.mean(range(95, 101))


def test_payoff_lets_a_warm_family_pass_a_shorter_job_that_needs_a_cold_start():
    rows = [(0, 0, "warm", 0, 10, 1, 50, []), (1, 0, "cold", 1, 5, 1, 50, []), (2, 0, "warm", 2, 10, 1, 50, [])]
    assert list(schedule(instance_of(rows), machines=1, capacity=1, policy="payoff").tasks["end"]) == [60, 125, 70]


def test_a_run_shorter_than_its_jobs_cannot_tell_saturation(traces, tmp_path):
    functions = ingest("azure-2019", traces / "azure-2019", tmp_path / "azure")
    shapes = ingest("alibaba-2018", traces / "alibaba-2018", tmp_path / "alibaba")
    cluster = {"machines": 16, "capacity": "8GiB"}

    def saturated(tasks):
        instance = generate(functions, shapes_from=shapes, applications=100, tasks=tasks, load=0.3, seed=2, **cluster)
        return simulate(instance, policies="thrifty", knowledge="family-mean", warmup=0.1, **cluster)["saturated"][0]

    with pytest.warns(ColdchainWarning, match="Too short a run to tell"):
        assert saturated(20_000) is pd.NA
    assert not saturated(400_000)


def test_where_seeds_change_nothing_there_is_no_interval(tmp_path):
    generate(tasks=300).save(tmp_path / "w.parquet")
    text = 'policies = ["fifo", "ef"]\nclusters = {machines = 2, capacity = 10}\nworkloads = {file = "w.parquet"}'
    (tmp_path / "s.toml").write_text(text)
    printed = command(f"study {tmp_path}/s.toml -o {tmp_path}/s").out
    assert "× as long" in printed and "interval" not in printed and "–" not in printed
    assert "interval" not in (tmp_path / "s/report.html").read_text().partition("<h2>Latency</h2>")[2][:200]
    done = study(tmp_path / "s.toml", tmp_path / "s", report=False)
    assert done.summary()["p95_low"].isna().all() and done.compare()["mean_high"].isna().all()


def test_a_summary_leaves_saturation_missing_where_no_run_could_tell(tmp_path):
    calls(range(100), 400, 0).save(tmp_path / "w.parquet")
    definition = {
        "workloads": {"file": tmp_path / "w.parquet"},
        "clusters": {"machines": [1, 2], "capacity": 900},
        "seeds": 1,
    }
    assert study(definition, tmp_path / "s").summary()["saturated"].isna().all()
