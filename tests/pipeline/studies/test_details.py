"""Studies by any metric, with details, users' metrics and parameters, and a folder that runs elsewhere."""

import json
import shutil

import numpy as np
import pandas as pd
import pytest
from matplotlib.figure import Figure

import coldchain
from coldchain import ColdchainError, Study, plots, study
from coldchain.instance.stream import Stream
from pipeline.studies import cases, workloads
from pipeline.studies.findings import Findings
from pipeline.studies.statistics import compare
from pipeline.studies.verdicts import Verdicts
from tests.support.command import command
from tests.support.manual import ROOT

CALLS = {"profile": "bundled:azure-2019", "draw": "jobs", "families": 6, "tasks": 600, "rate": "5/s"}
SMALL = {
    "workloads": CALLS,
    "clusters": {"machines": 2, "capacity": "2GiB"},
    "seeds": 3,
    "policies": ["fifo", "steady"],
}
OWN = """
import coldchain

class Stay(coldchain.KeepAlive):
    time = "1s"
    def lifetime(self, environment):
        return self.time

class Made(coldchain.KeepAlive):
    def __init__(self, seconds):
        self.seconds = seconds
    def lifetime(self, environment):
        return f"{self.seconds}s"

def environments(schedule):
    return len(schedule.environments)

def tasks(schedule, instance):
    schedule.tasks.drop(schedule.tasks.index, inplace=True)
    return len(instance)
"""


@pytest.fixture(scope="module")
def spike(tmp_path_factory):
    folder = tmp_path_factory.mktemp("spike") / "out"
    assert command(f"study {ROOT / 'examples/spike.toml'} -o {folder}").status == 0
    return Study.load(folder)


def test_the_spike_example_shows_the_spike_by_function_and_over_time(spike):
    queue = spike.timeline.query("policy == 'fifo'").groupby("start")["queue"].mean()
    assert 120e6 <= queue.idxmax() < 180e6 and queue.max() > 1 > 100 * queue[60e6]
    assert list(spike.groups.groupby("run")["count"].sum()) == list(spike.results["jobs"])
    page = (spike.path / "report.html").read_text()
    assert all(text in page for text in ("Over time", "The slowest, by family", "at or above p99", "against share"))
    assert "slowdown_p99" in Findings(spike).headline()
    for figure in (spike.path / "figures").glob("*.svg"):
        assert "A spike of ten times the usual calls: " in figure.read_text(), figure


def lines_of(plot, *arguments):
    axes = plot(*arguments, ax=Figure().subplots())
    (left, right), (bottom, top) = sorted(axes.get_xlim()), sorted(axes.get_ylim())
    for line in axes.lines:
        x, y = (np.array(values, float) for values in line.get_data())
        assert not ((x < left) | (x > right) | (y < bottom) | (y > top)).any()
    return axes, {line.get_label(): line for line in axes.lines}


def test_the_figures_of_details_show_their_data_in_the_unit_of_their_label(spike):
    means = spike.timeline.query("policy == 'steady'").groupby("start")[["memory", "p99"]].mean()
    axes, lines = lines_of(plots.timeline, spike, "memory")
    assert (axes.get_xlabel(), axes.get_ylabel()) == ("time (s)", "memory held (GiB)")
    assert list(lines["steady"].get_xdata()[:-1] * 1e6) == list(means.index)
    assert list(lines["steady"].get_ydata()[:-1] * 1024) == pytest.approx(list(means["memory"]))

    axes, lines = lines_of(plots.groups, spike)
    p99 = spike.groups.query("policy == 'fifo'").groupby("group")["p99"].mean()
    names = [label.get_text() for label in axes.get_yticklabels()]
    assert axes.get_xlabel() == "p99 latency (s)" and list(lines["fifo"].get_xdata() * 1e6) == pytest.approx(
        list(p99[names])
    )

    axes, lines = lines_of(plots.sweep, spike, "share", "fairness")
    fairness = spike.results.groupby("policy")["fairness"].mean()
    assert list(lines["fifo+Spares"].get_xdata()) == [0.25, 1]
    assert list(lines["fifo+Spares"].get_ydata()) == pytest.approx(
        [fairness[f"fifo+Spares(share={s})"] for s in (0.25, 1)]
    )
    assert list(lines["fifo"].get_ydata()) == pytest.approx([fairness["fifo"]] * 2)


@pytest.mark.parametrize("durations", [[1], [1] * 30, np.geomspace(1, 1e9, 30).round()], ids=["one", "flat", "wide"])
def test_and_on_data_of_any_spread(durations):
    frame = pd.DataFrame({"job": range(len(durations)), "task": 0, "duration": durations, "memory": 1, "setup": 0})
    instance = coldchain.Instance.from_frame(frame.assign(family=frame["job"] % 7, arrival=frame["job"] ** 2))
    found = coldchain.breakdown(instance, platform={}, policies="fifo", by="family", every=40)
    for figure in ("jobs", "p99", "queue", "memory"):
        assert lines_of(plots.timeline, found, figure)[1]["fifo"].get_ydata()[0] == found.timeline[figure][0]
    assert max(lines_of(plots.groups, found)[1]["fifo"].get_xdata()) == max(durations)
    assert not lines_of(plots.groups, found, "cold_share")[1]["fifo"].get_xdata().any()


def test_details_are_those_of_each_run_and_survive_a_resume(tmp_path, monkeypatch):
    asked = {"by": "family", "every": "30s", "blame": 99}
    whole = study(SMALL | asked, tmp_path / "whole", report=False)
    instance = coldchain.generate(seed=2, **CALLS)
    alone = coldchain.breakdown(instance, machines=2, capacity="2GiB", policies="steady", seed=2, **asked)
    for name, wanted in alone.tables().items():
        found = getattr(whole, name).query("seed == 2 and policy == 'steady'").reset_index(drop=True)
        pd.testing.assert_frame_equal(found[wanted.columns], wanted, check_dtype=False)

    run, done = cases.CaseRunner.run, []

    def stopping(self, batch):
        done.append(batch)
        if len(done) == 2:
            raise KeyboardInterrupt
        return run(self, batch)

    monkeypatch.setattr(cases.CaseRunner, "run", stopping)
    with pytest.raises(KeyboardInterrupt):
        study(SMALL | asked, tmp_path / "again", report=False)
    study(SMALL | asked, tmp_path / "again", report=False)
    assert len(done) == 4 and all(
        getattr(Study.load(tmp_path / "again"), name).equals(getattr(whole, name)) for name in alone.tables()
    )


@pytest.mark.parametrize(("metric", "is_highest_best"), [("p999", False), ("fairness", True), ("cold_share", False)])
def test_the_metric_has_intervals_and_paired_ratios_and_orders_the_ranking(tmp_path, metric, is_highest_best):
    done = study(
        SMALL | {"metric": metric, "policies": ["fifo", "steady", "ow"], "baseline": "fifo"},
        tmp_path / "s",
        report=False,
    )
    runs = done.results.assign(value=done.results[metric] + 0.5 / done.results["jobs"] * (metric == "cold_share"))
    runs, own = (
        runs.pivot(index="seed", columns="policy", values="value"),
        done.results.query("policy == 'steady'")[metric],
    )
    summary, ratios = done.summary().set_index("policy"), done.compare().set_index("policy")
    assert summary[f"{metric}_high"]["steady"] == pytest.approx(own.mean() + 4.302653 * own.sem())
    assert ratios[metric]["steady"] == pytest.approx(np.exp(np.log(runs["steady"] / runs["fifo"]).mean()))
    assert list(Findings(done).ranking[metric]) == pytest.approx(sorted(ratios[metric], reverse=is_highest_best))
    assert metric in Findings(done).headline()


def ranking(**ends):
    rows = [(name, (low + high) / 2, low, high) for name, (low, high) in ends.items()]
    table = pd.DataFrame(rows, columns=["policy", "mean", "mean_low", "mean_high"])
    return table.assign(cases=1, left_out=0, saturated=False)


@pytest.mark.parametrize(
    ("ends", "words"),
    [
        ({"a": (0.5, 0.6), "b": (0.7, 0.8)}, "a has the lowest mean."),
        (
            {"a": (0.5, 0.7), "b": (0.6, 0.8), "c": (0.85, 0.9)},
            "a and b beat base on mean, and cannot be told from each other.",
        ),
        ({"a": (0.5, 0.7), "b": (0.6, 1.1)}, "a beats base on mean, but cannot be told from b."),
        ({"a": (0.8, 1.1), "b": (0.9, 1.2)}, "No policy clearly beats base on mean. Nor can a and b be told apart"),
    ],
)
def test_a_headline_ranks_only_what_the_intervals_tell_apart(ends, words):
    assert Verdicts("mean", False, "base").on_policies(ranking(**ends)).startswith(words)


def test_nor_does_it_rank_cases_that_overlap():
    def said(**ends):
        return Verdicts("mean", False, "base").on_cases(ranking(**ends), str, lambda row: row["policy"])

    assert said(a=(1, 3), b=(2, 4)).startswith("No case clearly differs")
    assert "least with a (or 1 more that cannot be told from it), at 2.0, and most with c," in said(
        a=(1, 3), b=(2, 4), c=(7, 9)
    )


@pytest.mark.parametrize("platform", [{"platforms": "aws-lambda"}, {"clusters": {"machines": 64, "capacity": "1TiB"}}])
def test_the_pictured_case_is_the_most_loaded_however_light_all_are(tmp_path, platform):
    definition = {"workloads": CALLS | {"rate": ["1/s", "9/s", "3/s"]}, "seeds": 2, "policies": "fifo", **platform}
    assert Findings(study(definition, tmp_path / "s", report=False)).representative_case({})["rate"] == "9/s"


def test_costs_show_their_currency(tmp_path):
    done = study({"workloads": CALLS, "platforms": "aws-lambda", "seeds": 2}, tmp_path / "s", report=False)
    assert coldchain.readable(done)["cost"][0].endswith(" USD") and coldchain.readable(done.results)["cost"][
        0
    ].endswith(" USD")
    with pytest.raises(ColdchainError, match="EUR and USD"):
        study(
            {"workloads": CALLS, "platforms": ["aws-lambda", {"prices": {"call": 1, "currency": "EUR"}}]},
            tmp_path / "t",
        )


def test_parameters_metrics_and_schedules_from_a_folder_that_then_runs_elsewhere(tmp_path):
    (home := tmp_path / "home/rules").mkdir(parents=True)
    (home / "own.py").write_text(OWN)
    (home / "edge.toml").write_text('[[machines]]\ncount = 2\nmemory = "2GiB"\n[calls]\noverhead = "3ms"')
    (home / "curve.csv").write_text("time_s,rate_per_s\n0,2\n60,6\n")
    coldchain.generate(**CALLS).save(home / "w.parquet")
    shutil.copytree(ROOT / "tests/release/v1/summary", home / "summary")
    (home.parent / "s.toml").write_text(
        """
        seeds = 2
        keep_schedules = true
        metric = "made"
        metrics = { made = "rules/own.py:environments", size = "rules/own.py:tasks" }
        policies = ["sjf+rules/own.py:Made(seconds=5)", { policy = "sjf+rules/own.py:Stay", time = ["5s", "1min"] }]
        platforms = ["rules/edge.toml", { extends = "rules/edge.toml", families.f0.speed = [1, 4] }]
        workloads = [{ file = "rules/w.parquet" }, { profile = "rules/summary", rate_curve = "rules/curve.csv" }]
        """
    )
    first = study(home.parent / "s.toml", tmp_path / "first", report=False)
    results = first.results
    assert list(results["policy"].unique()) == ["sjf+Made(seconds=5)", "sjf+Stay(time='5s')", "sjf+Stay(time='1min')"]
    assert (
        list(results["made"]) == list(results["cold_starts"])
        and results["size"][0] == len(first.schedule(0).tasks) == 600
    )
    made = results.groupby("policy", sort=False)["made"].mean()
    assert made.iloc[0] == made.iloc[1] > 1.05 * made.iloc[2]
    assert Findings(first).headline().startswith("sjf+Stay(time='1min') has the lowest made")
    assert all(first.schedule(run).latencies().mean() == pytest.approx(results["mean"][run]) for run in (0, 17, 35))
    by_speed = results.query("workload == 'workload-1'").groupby("families.f0.speed")["mean"].mean()
    assert by_speed[4] < by_speed[1]

    shutil.rmtree(home.parent)
    moved = shutil.move(tmp_path / "first/definition", tmp_path / "elsewhere")
    pd.testing.assert_frame_equal(study(moved / "study.toml", tmp_path / "second", report=False).results, results)
    study(SMALL, tmp_path / "first", report=False, restart=True)
    assert not list((tmp_path / "first/schedules").iterdir())


@pytest.mark.parametrize(
    ("keys", "message"),
    [
        ({"metric": "p98"}, "Unknown metric"),
        ({"metric": "slo_misses"}, "needs an `slo`"),
        ({"by": "app"}, "Unknown column 'app'"),
        ({"metrics": {"p99": len}}, "cannot be called 'p99'"),
        ({"metrics": {"mine": "own.py:nothing"}}, "Unknown function"),
        ({"policies": [{"policy": "own.py:Stay", "tme": 1}]}, "Did you mean 'time'"),
        ({"policies": [{"policy": "steady", "depth": 1}]}, "Built-in policies"),
    ],
)
def test_a_mistake_in_them_shows_before_anything_runs(tmp_path, monkeypatch, keys, message):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "own.py").write_text(OWN)
    with pytest.raises(ColdchainError, match=message):
        study(SMALL | keys, "s")
    assert not (tmp_path / "s").exists()


def test_a_metric_that_fails_is_named_and_a_changed_one_is_noticed(tmp_path):
    failed = study(SMALL | {"metrics": {"mine": lambda schedule: "slow"}}, tmp_path / "s", report=False)
    assert "The metric mine returned 'slow'" in failed.results["error"][0]
    with pytest.raises(ColdchainError, match="another definition"):
        study(SMALL | {"metrics": {"mine": lambda schedule: 1}}, tmp_path / "s", report=False)


def test_studies_sizing_and_validation_take_streams_and_give_the_same(tmp_path, monkeypatch):
    recipe = {
        "profile": "bundled:azure-2019",
        "draw": "jobs",
        "arrivals": "per-family",
        "families": 60,
        "span": "10min",
    }
    instance = coldchain.generate(**recipe)
    instance.save(tmp_path / "w.parquet")
    definition = {
        "workloads": [recipe, str(tmp_path / "w.parquet")],
        "platforms": "aws-lambda",
        "seeds": 1,
        "by": "family",
    }
    log = pd.DataFrame({"function": "f", "duration_ms": [5, 6], "time_s": [0, 1]})
    profile = coldchain.ingest("table", log, tmp_path / "p")

    def answers(workload, folder):
        done = study(definition, tmp_path / folder, report=False)
        fewest = coldchain.size(workload, p95="20s", capacity="2GiB", max_machines=4, policies="fifo")
        cheapest = coldchain.size(
            workload, p95="20s", platform={}, policies="fifo", keep_alives=["1s", "1min"], seeds=2
        )
        check = coldchain.validate(profile, platform="aws-lambda", instance=workload)
        return done.results, done.groups, fewest, cheapest, pd.DataFrame([check.predicted])

    whole, chunks, windows = answers(instance, "whole"), [], Stream.windows
    monkeypatch.setattr(Stream, "windows", lambda self, size: chunks.append(self) or windows(self, min(size, 300)))
    for module in (cases, workloads):
        monkeypatch.setattr(module, "STREAMED_FROM", 0)
    for ours, theirs in zip(answers(coldchain.stream(**recipe), "streamed"), whole, strict=True):
        pd.testing.assert_frame_equal(ours, theirs)
    assert "stream" in json.dumps(Study.load(tmp_path / "streamed").metadata["definition"]["workloads"][1]["hashes"])
    assert len(instance) > 600 and len(set(map(id, chunks))) > 5


def test_strict_makes_far_and_not_found_fail(tmp_path):
    log = pd.DataFrame({"function": "f", "duration_ms": 100, "seen_ms": 900, "time_s": range(30)})
    coldchain.generate(
        coldchain.ingest("table", log, tmp_path / "p", columns={"observed-latency": "seen_ms"}), replay=True
    ).save(tmp_path / "w.parquet")
    (tmp_path / "slow.toml").write_text('calls.overhead = "800ms"')
    size = f"size {tmp_path / 'w.parquet'} --capacity 1GiB --max-machines 2 --p95"
    for line, status in (
        (f"validate {tmp_path / 'p'} --platform aws-lambda", 3),
        (f"validate {tmp_path / 'p'} --platform {tmp_path / 'slow.toml'}", 0),
        (f"{size} 1ms", 3),
        (f"{size} 1h", 0),
        (f"{size} 1ms --cheapest", 3),
    ):
        assert (command(line).status, command(f"{line} --strict").status) == (0, status), line
    assert command(f"run table {ROOT / 'tests/release/v1/log.csv'} --replay --require 'mean<=1us'").status == 3


@pytest.mark.parametrize(
    ("values", "ratio"), [([4, 1, 0, 3], (1.5 / 4.5 * 3.5 / 0.5) ** 0.5), ([4, 1, 0, 2.5], np.nan)]
)
def test_no_seed_is_left_out_of_a_ratio_for_being_zero(values, ratio):
    runs = pd.DataFrame({"case": 0, "seed": [0, 0, 1, 1], "policy": ["a", "b"] * 2, "saturated": False, "mine": values})
    assert compare(runs, ["case"], "a", ["mine"])["mine"][1] == pytest.approx(ratio, nan_ok=True)


def test_a_rule_that_shares_containers_can_be_judged_by_its_waits_and_shows_its_conversions(tmp_path):
    workload = {"profile": "bundled:azure-2019", "draw": "jobs", "families": 20, "tasks": 300, "rate": "6/min"}
    policies = ["fifo", f"{ROOT}/examples/sharing.py:Borrower"]
    keys = {"workloads": workload, "platforms": [{}], "policies": policies, "seeds": 3, "metric": "mean_cold_start"}
    done = study(keys, tmp_path / "study", workers=1, report=False)
    own = done.summary().iloc[1]
    assert own["conversions_low"] < own["conversions"] == done.results.groupby("policy")["conversions"].mean().max()
    assert own["mean_cold_start_low"] < own["mean_cold_start"] < own["mean_cold_start_high"]
    assert "mean_cold_start_high" in done.compare()
    assert "conversions" in coldchain.readable(done) and "conversions" in coldchain.readable(done.results)
