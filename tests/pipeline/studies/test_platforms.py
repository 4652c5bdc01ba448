"""Platforms in studies and on the command line."""

import pandas as pd
import pytest

import coldchain
from coldchain import ColdchainError, Study, generate, simulate, study
from tests.support.command import command, command_json
from tests.support.doubts import warnings_of

STUDY = """
seeds = 2
policies = ["fifo", "fifo+spread"]
loads = [0.3]
[[workloads]]
tasks = 200
cpu = "0.5-2"
[[platforms]]
extends = "base.toml"
machines = [{count = 2, memory = 20, cores = [1, "unlimited"]}, {memory = 10}]
environments.concurrency = [1, 4]
"""


@pytest.fixture
def definition(tmp_path):
    (tmp_path / "base.toml").write_text("[calls]\noverhead = 2")
    (tmp_path / "s.toml").write_text(STUDY)
    return tmp_path / "s.toml"


def test_a_study_sweeps_any_key_and_a_row_is_what_simulate_gives(definition, tmp_path):
    assert command(f"study {definition} -o {tmp_path}/s").status == 0
    done = Study.load(tmp_path / "s")
    assert len(done.summary()) == 2 * 2 * 2
    rows = done.results.set_index(["machines.1.cores", "environments.concurrency", "policy", "seed"])
    platform = {
        "machines": [{"count": 2, "memory": 20, "cores": 1}, {"memory": 10}],
        "calls": {"overhead": 2},
        "environments": {"concurrency": 4},
    }
    instance = generate(tasks=200, cpu="0.5-2", load=0.3, machines=1, capacity=50, seed=1)
    assert (
        rows.loc[("1", 4, "fifo+spread", 1), "mean"]
        == simulate(instance, platform=platform, policies="spread")["mean"][0]
    )
    assert (tmp_path / "s/figures/sweep-environments.concurrency.svg").exists()
    (tmp_path / "base.toml").write_text("[calls]\noverhead = 3")
    with pytest.raises(ColdchainError, match="another definition"):
        study(definition, tmp_path / "s")


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("concurrency", "concurency", "Platform 1.*Did you mean 'concurrency'"),
        ("{memory = 10}]", "{memory = [10, 30]}]\n[[clusters]]\ncapacity = 9\n[[platforms]]", "cannot be swept"),
        ("[1, 4]", "[1, 0]", "at least 1"),
        ("base.toml", "aws-lambda", "abstract units"),
        ("machines = ", "# ", "A load is a share of the machines"),
    ],
)
def test_a_mistake_in_a_platform_is_named_before_anything_runs(definition, tmp_path, old, new, message):
    definition.write_text(STUDY.replace(old, new))
    with pytest.raises(ColdchainError, match=message):
        study(definition, tmp_path / "s")
    assert not (tmp_path / "s").exists()


def test_presets_in_a_study_bring_their_policy_and_need_no_cluster(tmp_path):
    workload = {"profile": "bundled:google-2011", "tasks": 300, "median_duration": "1s", "rate": "1/s", "length": "3"}
    done = study({"workloads": workload, "platforms": ["aws-lambda", "aws-step-functions"], "seeds": 2}, tmp_path / "s")
    summary = done.summary().set_index("platform")
    assert summary["mean_overhead"].to_dict() == {"aws-lambda": 0, "aws-step-functions": 3 * 18_800}
    assert set(summary["policy"]) == {"fifo+newest"}


def test_a_platform_that_is_only_called_plain_is_watched_like_any_other(tmp_path):
    def run(overhead):
        platform = {"name": "plain", "machines": {"memory": 10}, "calls": {"overhead": overhead}}
        study({"workloads": {"tasks": 9}, "platforms": platform, "seeds": 1}, tmp_path / "s", report=False)

    run(1)
    with pytest.raises(ColdchainError, match="another definition"):
        run(2)


def test_an_edited_cpu_column_is_another_study(tmp_path):
    definition = {
        "workloads": {"file": tmp_path / "w.parquet"},
        "platforms": {"environments": {"cores": 1}},
        "seeds": 1,
    }
    generate(cpu=1).save(tmp_path / "w.parquet")
    study(definition, tmp_path / "s", report=False)
    generate(cpu=2).save(tmp_path / "w.parquet")
    with pytest.raises(ColdchainError, match="another definition"):
        study(definition, tmp_path / "s", report=False)


def test_every_command_that_simulates_takes_a_platform(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "log.csv").write_text("function,time_s,duration_s\nf,0,2\nf,1,2\n")
    (tmp_path / "one.toml").write_text('policy = "fifo"\n[[machines]]\nmemory = "1GiB"\ncores = 1')
    ran = command_json("run table log.csv --replay --setup 0 --platform one.toml -o r")["results"][0]
    assert (ran["mean"], ran["machines"], ran["platform"]) == (3e6, 1, "one")
    assert (
        command_json("size r/instance.parquet --platform one.toml --p95 3s --max-machines 2")["results"][0]["machines"]
        == 2
    )
    assert "on aws-lambda;" in command("simulate r/instance.parquet --platform aws-lambda --schedule s").out
    assert "fifo+newest on aws-lambda" in command("inspect s -o g").out
    assert command_json("run table log.csv --replay --platform aws-lambda -o r")["results"][0]["machines"] is None
    assert command("run table log.csv --replay --keep-alive forever --policy fifo -o r").status == 0
    assert "or --platform" in command("simulate r/instance.parquet --machines 2").err


@pytest.mark.parametrize(
    ("rate", "keys", "is_said"), [("20/s", {}, True), ("3/s", {}, False), ("20/s", {"maximum": 9}, False)]
)
def test_a_pace_far_beyond_the_logs_is_said_where_nothing_contends(tmp_path, rate, keys, is_said):
    log = pd.DataFrame({"function": "f", "time_ms": range(0, 50_000, 500), "duration_ms": 100})
    instance = coldchain.generate(coldchain.ingest("table", log, tmp_path / "p"), length=1, rate=rate, tasks=900)
    said = warnings_of(lambda: coldchain.simulate(instance, platform={"policy": "fifo", "environments": keys}))
    assert ("latency cannot rise" in said) == is_said
