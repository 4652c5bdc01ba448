"""Failed jobs are never hidden, and shedding slow ones is never called a gain."""

import json
import time

import pytest
from matplotlib.figure import Figure

import coldchain
from coldchain import ColdchainWarning, Platform, plots, replay, schedule, size, study
from coldchain.platform.writing import write_platform
from pipeline.studies.findings import Findings
from tests.support.command import command, command_json
from tests.support.instances import calls, instance_of, markovian
from tests.support.servers import scripted, sleeping, workload
from tests.support.workflows import machine, profile_of, task

BUSY = markovian(400, 1.8, 100, 0)
TWO_PLACES = {"memory": 2}


def test_a_throttle_is_not_called_better_than_a_queue(tmp_path):
    platform = {"machines": [TWO_PLACES], "calls": {"max_wait": [0, 10**6]}}
    definition = {"workloads": [BUSY], "platforms": [platform], "policies": ["fifo"], "seeds": 2, "slo": 10**5}
    result = study(definition, tmp_path / "s")
    throttle, queue = result.front().to_dict("records")
    assert throttle["p95"] < queue["p95"] and throttle["failed"] == throttle["slo_misses"] > 0.2
    assert (throttle["on_front"], queue["on_front"]) == (False, True)
    assert "p95 does not rank them" in Findings(result).headline()
    assert "failed jobs (%)" in coldchain.readable(result) and "ended well" in result.method
    assert "failed jobs" in (tmp_path / "s/report.html").read_text()


def test_nor_a_policy_that_fails_more_unless_misses_are_the_measure(tmp_path):
    platform = {"machines": [TWO_PLACES], "clients": {"patience": 400}}
    definition = {"workloads": [BUSY], "platforms": [platform], "policies": ["fifo", "sjf"], "seeds": 2, "slo": 400}
    by_latency, by_misses = (
        Findings(study(definition | {"metric": metric}, tmp_path / metric, report=False)).headline()
        for metric in ("p95", "slo_misses")
    )
    assert "does not rank them" in by_latency and "under sjf to" in by_latency
    assert by_misses.startswith("sjf has the lowest") and "count as misses" in by_misses


def test_a_study_in_which_every_job_fails_still_has_a_report(tmp_path):
    platform = {"machines": [TWO_PLACES], "calls": {"error_rate": 1}}
    result = study({"workloads": [BUSY], "platforms": [platform], "seeds": 2}, tmp_path / "s")
    assert result.summary()["p95"].isna().all() and "100%" in (tmp_path / "s/report.html").read_text()


def test_sizing_counts_a_failed_job_as_too_slow():
    """Three at a time: with fewer places, those that are not refused are still as quick as can be."""
    instance, platform = calls([100 * (job // 3) for job in range(60)], 10, 0), {"calls": {"max_wait": 0}}
    answer = size(instance, p95=10, capacity=1, max_machines=5, platform=platform, policies="fifo")
    assert answer.loc[0, ["machines", "failed"]].tolist() == [3, 0]


def test_the_command_shows_what_failed_beside_the_latency(tmp_path):
    calls([0, 4, 10, 30], 10, 0).save(tmp_path / "w.parquet")
    (tmp_path / "p.toml").write_text("[calls]\nlimit = 1\nmax_wait = 0\n")
    line = f"simulate {tmp_path}/w.parquet --platform {tmp_path}/p.toml --policy fifo --by family --every 20"
    shown, figures = command(line).out, command_json(line)
    assert shown.count("failed") >= 3 and "25%" in shown and "refused" in shown
    assert [figures[table][0]["failed"] for table in ("results", "groups", "timeline")] == [0.25, 0.25, 1 / 3]
    assert command(f"{line} --require 'p95<=10'").status == 3


def test_drawings_show_failed_attempts_and_say_how_many_jobs_failed(tmp_path):
    rows = [(0, 0, "A", 0, 9, 1, 1, []), (0, 1, "B", 0, 1, 1, 1, [0]), (1, 0, "B", 0, 1, 1, 1, [])]
    run = schedule(instance_of(rows), platform={"calls": {"timeout": 4, "retries": 1}}, policy="fifo")
    coldchain.export(run, "chrome", tmp_path / "t.json")
    events = [
        event for event in json.loads((tmp_path / "t.json").read_text())["traceEvents"] if event.get("cat") == "task"
    ]
    assert [event["args"].get("outcome") for event in events] == ["timeout", "timeout", None]
    legend = plots.gantt(run, ax=Figure().subplots()).get_legend()
    assert any("failed" in text.get_text() for text in legend.get_texts())
    assert "50%" in plots.tail(run, ax=Figure().subplots()).get_legend().get_texts()[0].get_text()


def test_events_and_clients_are_written_as_they_were_read_and_can_be_swept(tmp_path):
    events = [{"from": 50, "until": 900, "machines": [0, 1], "speed": 0.5}]
    keys = {"machines": [TWO_PLACES | {"count": 2}], "clients": {"users": 2, "think": "1-5"}, "events": events}
    write_platform(tmp_path / "p.toml", Platform.load(keys), [], lambda place: "")
    assert Platform.load(tmp_path / "p.toml").keys == Platform.load(keys).keys
    keys["events"] = [events[0] | {"speed": [0.1, 1]}]
    result = study({"workloads": [BUSY], "platforms": [keys], "policies": ["fifo"]}, tmp_path / "s", report=False)
    means = result.summary().set_index("events.speed")["mean"]
    assert means[0.1] > means[1]


def test_what_a_workflow_ignores_is_said_state_by_state(tmp_path):
    definition = machine(a=task("b", Retry=[{}]), b=task("c", TimeoutSeconds=3), c=task(Retry=[{}]))
    with pytest.warns(ColdchainWarning, match="retries in 'a', 'c'; timeouts in 'b'"):
        coldchain.generate(profile_of(tmp_path, a=1, b=1, c=1), workflow=definition, tasks=3, rate="1/s")


def test_each_live_user_waits_for_its_job_and_then_thinks(tmp_path):
    steps = {"a": [], "b": ["a"]}
    instance = workload(*[(job, name, name, 0, 20, after) for job in range(6) for name, after in steps.items()])
    under_way, most = set(), []

    def behave(handler, call):
        under_way.add(call["job"])
        most.append(len(under_way))
        time.sleep(0.02)
        if call["task"] == "b":
            under_way.remove(call["job"])
        sleeping(handler, call | {"duration_us": 0})

    with scripted(behave) as server:
        replay(instance, tmp_path / "p", url=server.url, users=2, think="100ms")
    assert len(server.calls) == 12 and max(most) == 2
    assert server.calls[-1]["at"] - server.calls[0]["at"] >= 2 * (0.04 + 0.1)


def test_minimums_past_lambdas_limit_are_pointed_out():
    platform = {"extends": "aws-lambda-limits", "calls": {"limit": 5}, "environments": {"minimum": 6}}
    instance = instance_of([(0, 0, "f", 0, 1000, 128, 0, [])], time_unit="us", memory_unit="MiB")
    with pytest.warns(ColdchainWarning, match="come to 6 environments, past the limit of 5"):
        coldchain.simulate(instance, platform=platform)
