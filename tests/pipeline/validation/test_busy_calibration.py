"""`calibrate` and `validate` under contention and failure: on logs of known platforms, and on a measured cluster."""

import warnings

import pandas as pd
import pytest

from coldchain import ColdchainError, ColdchainWarning, calibrate, generate, ingest, replay, simulate, size, validate
from tests.support.logs import log_of, poisson_calls, profile_of
from tests.support.measurements import fitted_openwhisk, openwhisk_run
from tests.support.servers import scripted, sleeping, workload

EIGHT = {f"f{number}": {"setup": f"{1 + number % 3}s"} for number in range(8)}
QUIET = {"policy": "fifo", "calls": {"overhead": "20ms"}, "families": {"f0": {"setup": "300ms"}}}


def with_calls(**keys):
    return QUIET | {"calls": QUIET["calls"] | keys}


@pytest.mark.parametrize("spread", [0, 0.3])
@pytest.mark.parametrize(("lanes", "rate"), [([0.6, 1, 1.3], 0.75), ([1.5, 1.5, 1.5], 1.8), ([4, 2.5, 3], 3)])
def test_lanes_and_the_setup_alone_are_found(tmp_path, lanes, rate, spread):
    machines = [{"memory": "64GiB", "setup_lanes": own} for own in lanes]
    known = {"policy": "round-robin", "machines": machines, "families": EIGHT}
    known["environments"] = {"keep_alive": "0s", "setup_spread": spread}
    log = log_of(poisson_calls(rate, 1500, families=8), known)
    base = {"policy": "round-robin", "machines": {"count": 3, "memory": "64GiB"}, "environments": {"keep_alive": "0s"}}
    fitted = calibrate(profile_of(log, tmp_path / "p"), tmp_path / "fit.toml", platform=base).platform.keys
    assert [machine["setup_lanes"] for machine in fitted["machines"]] == pytest.approx(lanes, rel=0.15)
    assert float(fitted["families"]["f1"]["setup"].removesuffix("s")) == pytest.approx(2, rel=0.15)
    assert "setups on the log's machine 2" in (tmp_path / "fit.toml").read_text()


def test_and_so_is_the_time_that_an_eviction_adds(tmp_path):
    base = {"policy": "round-robin", "machines": {"count": 2, "memory": "16GiB", "setup_lanes": 1.5}}
    known = base | {"environments": {"eviction_time": "1s"}, "families": {f"f{n}": {"setup": "2s"} for n in range(99)}}
    log = log_of(poisson_calls(1, 800, families=99, memory=512), known)
    fitted = calibrate(profile_of(log, tmp_path / "p"), platform=base).fitted
    assert fitted["environments.eviction_time"] in ("1s", "1000ms")
    assert fitted["machines.2.setup_lanes"] == pytest.approx(1.5, 0.05)


@pytest.mark.parametrize("policy", ["ow", "openwhisk"])
def test_and_so_is_each_functions_home(tmp_path, policy):
    base = {"policy": policy, "machines": {"count": 4, "memory": "64GiB"}}
    known = base | {"families": {f"f{number}": {"home": 3 * number % 4} for number in range(8)}}
    fitted = calibrate(profile_of(log_of(poisson_calls(1, 200, families=8), known), tmp_path / "p"), platform=base)
    assert [fitted.fitted[f"families.f{number}.home"] for number in range(8)] == [0, 3, 2, 1] * 2


def test_setups_that_do_not_contend_get_no_lanes_and_those_that_do_need_the_machines(tmp_path):
    known = {"policy": "round-robin", "machines": {"count": 2, "memory": "64GiB"}, "families": EIGHT}
    known["environments"], calls = {"keep_alive": "0s", "setup_spread": 0.3}, poisson_calls(0.8, 400, families=8)
    assert "lanes" not in str(calibrate(profile_of(log_of(calls, known), tmp_path / "p"), platform=known).platform)
    known["machines"]["setup_lanes"] = 1
    with pytest.warns(ColdchainWarning, match="the log's 2 machines, but the base has 0"):
        calibrate(profile_of(log_of(calls, known), tmp_path / "p"))


@pytest.mark.parametrize("has_machine_column", [True, False])
@pytest.mark.parametrize(("memory", "keep_alive"), [("2GiB", None), ("64GiB", "30s")])
def test_eviction_is_not_taken_for_a_keep_alive(tmp_path, memory, keep_alive, has_machine_column):
    base = {"policy": "fifo", "machines": {"count": 2, "memory": memory}}
    known = base | ({"environments": {"keep_alive": keep_alive}} if keep_alive else {})
    known["families"] = {f"f{number}": {"setup": "1s"} for number in range(40)}
    log = log_of(poisson_calls(1.5, 2000, families=40, memory=256), known)
    profile = profile_of(log, tmp_path / "p", machine="machine" if has_machine_column else "")
    found = calibrate(profile, platform=base)
    if keep_alive:
        assert float(found.fitted["environments.keep_alive"].removesuffix("s")) == pytest.approx(30, rel=0.05)
    else:
        assert "may have been evicted" in found.unknown["environments.keep_alive"]


@pytest.mark.parametrize("spelling", ["words", "flags"])
@pytest.mark.parametrize(
    ("known", "expected"),
    [
        (with_calls(timeout="2s"), {"calls.timeout": "2s"}),
        (with_calls(limit=12, max_wait="0s"), {"calls.limit": 12, "calls.max_wait": "0s"}),
        (with_calls(limit=12, max_wait="0s", timeout="2s"), {"calls.limit": 12, "calls.timeout": "2s"}),
        (with_calls(limit=11), {"calls.limit": 11}),
        (with_calls(limit=10, max_queue=5), {"calls.limit": 10, "calls.max_queue": 5}),
        (with_calls(limit=10, max_wait="500ms"), {"calls.limit": 10, "calls.max_wait": "500ms"}),
        (with_calls(error_rate=0.1), {"calls.error_rate": pytest.approx(0.1, rel=0.2)}),
    ],
)
def test_a_timeout_or_a_limit_is_found_and_predicts_another_log(tmp_path, known, expected, spelling):
    logs = [log_of(poisson_calls(10, 2000, seed), known, seed) for seed in (0, 1)]
    if spelling == "flags":
        logs = [log.assign(outcome=log["outcome"] != "ok") for log in logs]
    first, second = (
        profile_of(log.rename(columns={"outcome": "failed"}), tmp_path / f"p{n}", failed="failed")
        for n, log in enumerate(logs)
    )
    found = calibrate(first)
    assert {key: found.fitted.get(key) for key in expected} == expected
    keys = {key.removeprefix("calls.") for key in found.fitted if key.startswith("calls.")}
    assert keys == set(known["calls"])
    checked = validate(second, platform=found, by="family", every="1min", blame=95)
    assert checked.far == [] and checked.observed["failed"] == pytest.approx(checked.predicted["failed"], abs=0.02)
    assert checked.groups["failed"].tolist() == pytest.approx([checked.observed["failed"]] * 2, abs=0.03)


def test_each_function_gets_its_own_timeout_and_one_that_only_fails_gets_none(tmp_path):
    rows = [("a", 300 + n, "ok") for n in range(50)] + [("b", 400 + n, "ok") for n in range(50)]
    rows += [("a", 3000, "timeout")] * 10 + [("b", 30_000, "timeout")] * 2 + [("c", 20, "error")] * 9
    log = pd.DataFrame(rows, columns=["function", "duration_ms", "status"]).assign(time_s=lambda log: 60 * log.index)
    fitted = calibrate(ingest("table", log, tmp_path / "p", columns={"failed": "status"})).fitted
    assert {key: value for key, value in fitted.items() if "timeout" in key} == {
        "calls.timeout": "3s",
        "families.b.timeout": "30s",
    }


def test_a_platform_that_misses_the_failures_is_called_far(tmp_path):
    profile = profile_of(log_of(poisson_calls(10, 1000), with_calls(limit=8, max_wait="0s")), tmp_path / "p")
    checked = validate(profile, platform=QUIET, by="family", every="1min", output=tmp_path / "report")
    assert "failed jobs" in (tmp_path / "report/report.html").read_text()
    assert checked.far[-2:] == ["throughput", "failed"] and checked.predicted["jobs"] == 1000
    assert "points" in repr(checked)


def test_users_go_on_for_the_logs_span_and_only_what_ends_within_it_counts(tmp_path):
    known = with_calls(limit=4) | {"clients": {"users": 10, "think": "0s-1s"}}
    log = log_of(poisson_calls(1, 1500), known)
    profile = profile_of(log[log["time_us"] + log["latency"] < 3e8], tmp_path / "p")
    same, roomy = (validate(profile, platform=keys) for keys in (known, known | {"calls": {"overhead": "20ms"}}))
    assert same.far == [] and same.predicted["throughput"] == pytest.approx(4, rel=0.05)
    assert roomy.predicted["throughput"] == pytest.approx(10 / 1.52, rel=0.05) and "throughput" in roomy.far
    with pytest.warns(ColdchainWarning, match="closed loop, so try .clients. with users = 10"):
        validate(profile, platform=QUIET)
    assert "as 10 users" in calibrate(profile).own_replay[0]


def test_a_live_replay_keeps_its_failed_calls_as_observations(tmp_path):
    def behave(handler, call):
        handler.reply(503) if call["job"] % 4 == 0 else sleeping(handler, call)

    with scripted(behave) as server:
        run = replay(workload(*[(job, 0, "f", 10 * job, 2, []) for job in range(20)]), tmp_path / "p", url=server.url)
    checked = validate(run.profile, platform={}, by="family")
    assert (len(run.profile.runs()), checked.observed["failed"], checked.predicted["jobs"]) == (15, 0.25, 20)


@pytest.mark.parametrize(
    ("title", "cells", "failed"),
    [
        ("status", ["200", "429", "504", "", "302"], 0.6),
        ("success", ["TRUE", "false", "true", "true", "true"], 0.2),
        ("error", ["", "", "1", "0", "Timed out"], 0.4),
        ("isSuccess", ["1", "1", "0", "1", "1"], 0.2),
        ("error_code", ["", "", "500", "NO_ERROR", "429"], 0.4),
        ("exit_code", ["0", "0", "137", "255", "0"], 0.4),
        ("result", ["OK", "Throttled", "Succeeded", "ok", "ok"], 0.2),
    ],
)
def test_a_column_of_failures_as_people_write_it(tmp_path, title, cells, failed):
    log = log_of(poisson_calls(1, 5), QUIET).drop(columns="outcome").assign(**{title: cells})
    assert validate(profile_of(log, tmp_path / "p", failed=title), platform={}).observed["failed"] == failed


@pytest.mark.parametrize(("cell", "message"), [("maybe", "does not say whether"), ("1", "failure or success")])
def test_one_that_is_unclear_is_refused(tmp_path, cell, message):
    with pytest.raises(ColdchainError, match=message):
        profile_of(log_of(poisson_calls(1, 5), QUIET).assign(outcome=cell), tmp_path / "p")


def test_a_load_far_beyond_the_fitted_one_is_warned_of_where_nothing_contends(tmp_path):
    calibrate(profile_of(log_of(poisson_calls(2, 600), QUIET), tmp_path / "p"), tmp_path / "fit.toml")
    busy, fitted = poisson_calls(20, 2000), tmp_path / "fit.toml"
    for ask in (simulate, lambda *given, **options: size(*given, p95="9s", seeds=1, **options)):
        with pytest.warns(ColdchainWarning, match=r"has 19.\d calls a second, and the platform was fitted at up to 2"):
            ask(busy, platform={"extends": str(fitted)}, policies="fifo")
    with warnings.catch_warnings(action="error"):
        simulate(poisson_calls(3, 2000), platform=fitted)
        simulate(busy, platform={"extends": str(fitted), "calls": {"limit": 100}})


def test_fitted_to_60_users_a_busy_openwhisk_is_predicted_at_70(traces, tmp_path):
    fitted, sharding = fitted_openwhisk(traces, tmp_path)
    assert "keep_alive" not in str(fitted)
    platform = fitted.to_dict() | {"clients": {"users": 70, "think": "0s-1s"}}
    calls, means = generate(sharding, length="1", tasks=6000), []
    for policy, name in (("openwhisk", "70-sharding"), ("round-robin", "70-round-robin")):
        checked = validate(openwhisk_run(traces, name, tmp_path), platform=platform, instance=calls, policy=policy)
        assert abs(checked.errors["mean"]) < 0.25 and abs(checked.errors["p95"]) < 0.4
        means.append(checked.predicted["mean"])
    assert means[1] > 1.5 * means[0]


@pytest.mark.parametrize(
    ("failures", "key", "reason"),
    [
        ([(0, "throttled")] * 8, "calls.limit", "8 calls were refused, but the log has no times"),
        ([(50 * n, "timeout") for n in range(1, 5)], "calls.timeout", "4 calls timed out, but after no one time"),
    ],
)
def test_failures_that_the_log_cannot_explain_fit_nothing_and_are_named(tmp_path, failures, key, reason):
    log = pd.DataFrame([*((300 + n, "ok") for n in range(50)), *failures], columns=["duration_ms", "status"])
    log["cold_start_ms"] = [200] * 5 + [0] * (len(log) - 5)  # so that there is something to fit
    found = calibrate(ingest("table", log, tmp_path / "p", function="f", columns={"failed": "status"}))
    assert key not in found.fitted and found.unknown[key] == reason
