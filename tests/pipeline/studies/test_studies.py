import base64
import re
import subprocess
import sys
import time

import numpy as np
import pandas as pd
import pytest
from scipy import stats

from coldchain import ColdchainError, ColdchainWarning, Order, Study, generate, simulate, study
from pipeline.studies.findings import Findings
from pipeline.studies.identity import rule_fingerprint
from pipeline.studies.paper import claims
from pipeline.studies.tables import latency_table
from tests.support.cluster import local_cluster
from tests.support.command import command
from tests.support.instances import instance_of

POLICY = """
import os, pathlib, time, coldchain

class Longest(coldchain.Order):
    def __init__(self):
        # Lets a test hold a study still once it has stored some batches.
        while (held := os.environ.get("HOLD_STUDY")) and len(list(pathlib.Path(held).glob("batches-*/*.parquet"))) > 2:
            time.sleep(0.05)

    def key(self, task):
        return -task.duration
"""
STUDY = """
seeds = 4
loads = [0.2, 0.4]
policies = ["ow", "thrifty", "mine.py:Longest+wait"]
[[clusters]]
machines = [2, 4]
capacity = 20
[[workloads]]
tasks = 300
families = [5, 20]
"""
SMALL = {"workloads": {"tasks": 200}, "clusters": {"machines": 2, "capacity": 10}, "policies": ["ow", "ef"], "seeds": 5}


@pytest.fixture
def definition(tmp_path):
    (tmp_path / "mine.py").write_text(POLICY)
    (tmp_path / "study.toml").write_text(STUDY)
    return tmp_path / "study.toml"


def test_any_workers_a_cluster_and_a_resumed_run_give_one_table(definition, tmp_path, monkeypatch):
    expected = study(definition, tmp_path / "one", workers=1, report=False).results
    assert (len(expected), expected["error"].count()) == (4 * 2 * 3 * 2 * 2, 0)
    pd.testing.assert_frame_equal(study(definition, tmp_path / "two", workers=2, report=False).results, expected)
    with local_cluster() as cluster:
        remote = study(definition, tmp_path / "remote", scheduler=cluster.scheduler_address, report=False)
    pd.testing.assert_frame_equal(remote.results, expected)

    killed = tmp_path / "killed"
    monkeypatch.setenv("HOLD_STUDY", str(killed))
    with subprocess.Popen(
        [sys.executable, "-m", "coldchain", "study", definition, "-o", killed, "--workers", "1"]
    ) as process:
        while process.poll() is None and len(stored := list(killed.glob("batches-*/*.parquet"))) < 3:
            time.sleep(0.05)
        second = command(f"study {definition} -o {killed}")
        process.kill()
    assert "Another study is running" in second.err
    monkeypatch.delenv("HOLD_STUDY")
    with pytest.raises(ColdchainError, match="unfinished"):
        Study.load(killed)
    resumed = command(f"study {definition} -o {killed}")
    assert f"Simulating {len(expected) - 3 * len(stored)} runs" in resumed.err
    pd.testing.assert_frame_equal(Study.load(killed).results, expected)


def test_a_row_is_what_generate_and_simulate_give(definition, tmp_path):
    row = (
        study(definition, tmp_path / "s", report=False)
        .results.query("seed == 3 and load == 0.4 and policy == 'ow'")
        .iloc[-1]
    )
    cluster = {"machines": 4, "capacity": 20, "seed": 3}
    alone = simulate(generate(tasks=300, families=20, load=0.4, **cluster), policies="ow", **cluster).iloc[0]
    assert list(row[["families", "mean", "p95"]]) == [20, alone["mean"], alone["p95"]]


@pytest.mark.parametrize(
    ("name", "old", "new"), [("study.toml", "seeds = 4", "seeds = 2"), ("mine.py", "-task", "+task")]
)
def test_a_changed_definition_is_never_mixed_in(definition, tmp_path, name, old, new):
    before = study(definition, tmp_path / "s", report=False).results
    (tmp_path / name).write_text((tmp_path / name).read_text().replace(old, new))
    with pytest.raises(ColdchainError, match="another definition"):
        study(definition, tmp_path / "s", report=False)
    pd.testing.assert_frame_equal(Study.load(tmp_path / "s").results, before)
    assert not study(definition, tmp_path / "s", restart=True, report=False).results.equals(before)


def test_a_changed_class_is_a_changed_definition(tmp_path):
    def run(key):
        return study(SMALL | {"policies": type("Mine", (Order,), {"key": key})}, tmp_path / "s", report=False)

    run(lambda self, task: task.duration)
    run(lambda self, task: task.duration)
    with pytest.raises(ColdchainError, match="another definition"):
        run(lambda self, task: task.release)


def test_a_failing_case_loses_no_others(tmp_path):
    class Picky(Order):
        def key(self, task):
            return 1 / (task.number - 150)

    changes = {
        "policies": [Picky, "ef"],
        "workloads": {"tasks": [100, 200]},
        "clusters": {"machines": 2, "capacity": [10, 3]},
    }
    with pytest.warns(ColdchainWarning, match="25 of 40 runs failed"):
        results = study(SMALL | changes, tmp_path / "s").results
    good = results[results["error"].isna()]
    assert set(zip(good["policy"], good["tasks"], good["capacity"], strict=True)) == {
        ("Picky", 100, 10),
        ("ef", 100, 10),
        ("ef", 200, 10),
    }
    assert (
        good["mean"].iloc[-1]
        == simulate(generate(tasks=200, seed=4), machines=2, capacity=10, policies="ef")["mean"][0]
    )
    assert "ZeroDivisionError" in "".join(results["error"].dropna())


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("seeds", "seed", "Did you mean 'seeds'"),
        ("families", "familes", "Workload 1.*Did you mean 'families'"),
        ("machines", "machine", "Did you mean 'machines'"),
        ('"thrifty"', '"trifty"', "Did you mean 'thrifty'"),
        ("tasks = 300", 'shape = ["chain", "tre"]', "Unknown shape 'tre'"),
        ("tasks = 300", "warmup = 0.1", "belongs at the top"),
        ("capacity = 20", "capacity = 16GiB", "not valid TOML.*line 7"),
        ("seeds = 4", "seeds = 100000\nkeep_alive = [1, 2]", "past the limit"),
    ],
)
def test_a_mistake_is_named_before_anything_runs(definition, tmp_path, old, new, message):
    definition.write_text(STUDY.replace(old, new))
    with pytest.raises(ColdchainError, match=rf"study\.toml: .*{message}"):
        study(definition, tmp_path / "s")
    assert not (tmp_path / "s").exists()


def test_intervals_equal_scipys(tmp_path):
    done = study(SMALL, tmp_path / "s", report=False)
    ow, ef = (runs["p95"].to_numpy(float) for _, runs in done.results.groupby("policy", sort=False))
    assert list(done.summary().iloc[1][["p95_low", "p95_high"]]) == pytest.approx(
        stats.ttest_1samp(ef, 0).confidence_interval()
    )
    paired = stats.ttest_rel(np.log(ef), np.log(ow)).confidence_interval()
    assert list(done.compare().iloc[1][["p95_low", "p95_high"]]) == pytest.approx(np.exp(paired))


def test_a_file_is_paced_to_each_load_and_users_text_stays_text(tmp_path):
    names = ["<script>alert(1)</script>", "=1+1", r"$\frac$ [/b]"]
    instance_of([(job, 0, names[job % 3], job, 3, 1, 2, []) for job in range(60)]).save(tmp_path / "w.parquet")
    workloads = [{"name": name, "file": tmp_path / "w.parquet"} for name in names]
    results = study(
        SMALL | {"name": names[0], "workloads": workloads, "loads": [0.1, 0.2]}, tmp_path / "s", csv=True
    ).results
    assert list(results["offered_load"]) == pytest.approx(list(results["load"]), rel=0.02)
    page = (tmp_path / "s/report.html").read_text(encoding="utf-8")
    assert "<script" not in page and "&lt;script&gt;alert" in page and "<td>=1+1</td>" in page
    assert not re.search(r'(src|href)="(?!data:)', page)
    assert (
        len(images := re.findall(r"base64,([^\"]+)", page)) == len(list((tmp_path / "s/figures").glob("*.pdf"))) == 14
    )
    assert all(b"<svg" in base64.b64decode(image) for image in images)
    assert "'=1+1" in set(pd.read_csv(tmp_path / "s/results.csv")["workload"])


def test_the_quick_slice_of_the_paper(tmp_path):
    verdicts = claims(study("paper", tmp_path / "paper", quick=True).results)
    # The paper overstates the gain on long chains and how alike the removal policies are. The rest holds.
    holds = verdicts.query("metric == 'mean'").dropna().set_index("claim")["holds"]
    assert [claim[:11] for claim in holds.index[~holds] if "stbr" not in claim] == ["ef variants", "Removal pol"]
    assert {f"paper-{number}.svg" for number in range(2, 7)} <= {
        path.name for path in (tmp_path / "paper/figures").iterdir()
    }


RULE = """
import coldchain
SIGNS = {"key": +1}
def helper(value):
    return +2 * value
class Mine(coldchain.Order):
    def __init__(self, scale=+3):
        self.scale = scale
    @staticmethod
    def inner(task):
        return +4 * task.duration
    def key(self, task):
        return sum(helper(self.inner(task)) * self.scale * SIGNS["key"] for _ in "x")
rule = Mine()
rule.setting = lambda: +5
"""


@pytest.mark.parametrize("place", range(1, 6))
def test_any_edit_that_reaches_a_rule_changes_its_fingerprint(place):
    def fingerprint(source):
        exec(source, scope := {"__name__": "notebook"})
        return rule_fingerprint(scope["rule"])

    assert (
        fingerprint(RULE) == fingerprint(f"# moved down\n{RULE}") != fingerprint(RULE.replace(f"+{place}", f"-{place}"))
    )


def test_the_finding_keeps_kinds_of_knowledge_apart_and_counts_only_what_ran(tmp_path):
    changes = {"knowledge": ["exact", "family-mean"], "clusters": {"machines": 2, "capacity": [10, 20, 3]}}
    findings = Findings(study(SMALL | changes, tmp_path / "s", report=False))
    assert [line.split(":")[0] for line in findings.headline().splitlines()] == [
        "With exact knowledge",
        "With family-mean knowledge",
    ]
    assert findings.headline().count("over 2 cases. Left out: 1") == 2
    assert set(latency_table(findings)["note"]) == {"", "failed"}
