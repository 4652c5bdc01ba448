"""The function to deploy, under real servers and as each platform calls it."""

import ast
import base64
import json
import runpy
import sys
import time
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

from coldchain import calibrate, replay, stub, validate
from tests.support.command import command, command_json
from tests.support.servers import gunicorn, program, running, scripted, workload

DIAMOND = {"a": [], "b": ["a"], "c": ["a"], "d": ["b", "c"]}


def loaded(folder, **options):
    return runpy.run_path(str(stub(folder, **options)))


def functions_framework(folder):
    return running(
        [program("functions-framework"), "--target", "http_function", "--host", "127.0.0.1", "--port", "{port}"], folder
    )


@pytest.mark.parametrize("serve", [lambda folder: gunicorn(folder, "-w", "3", "--preload"), functions_framework])
def test_a_dag_keeps_its_order_and_arrivals_under_real_servers(tmp_path, serve):
    rows = [(job, name, name, 7000 + 150 * job, 30, after) for job in range(8) for name, after in DIAMOND.items()]
    instance = workload(*rows, cpu=0.2)
    with serve(stub(tmp_path).parent) as url:
        result = replay(instance, tmp_path / "live", url=url + "/{family}")
    runs = result.profile.runs().set_index(["job", "task"])
    ends = runs["start"] + runs["observed_latency"]
    assert result.failed == 0 and (runs["duration"] >= 29_000).all() and result.p50 >= 90_000
    assert np.diff(runs.xs("a", level="task")["start"]).tolist() == [150_000] * 7
    for (job, _), run in runs.iterrows():
        assert run["start"] == max((ends[job, parent] for parent in run["parents"]), default=run["submit"])
    assert 1 <= runs["cold"].sum() == runs["environment"].nunique() <= 3
    assert command(f"inspect {tmp_path / 'live'}").status == 0
    fitted = calibrate(result.profile)
    assert "calls.overhead" in fitted.fitted
    for given in (None, instance):
        observed = validate(result.profile, platform=fitted.platform, instance=given).observed
        assert (observed["mean"], observed["cold_starts"]) == (result.mean, result.cold_starts)


def test_calls_reach_the_server_at_their_arrivals(tmp_path):
    with scripted() as server:
        before = time.monotonic()
        replay(workload(*[(job, 0, "f", 5000 + 100 * job, 1, []) for job in range(6)]), tmp_path / "p", url=server.url)
    offsets = [call["at"] - before - 0.1 * call["job"] for call in server.calls]
    assert 0 <= min(offsets) <= max(offsets) < 4


@pytest.mark.parametrize("cpu", [0, 0.3, 1, 1.5])
def test_it_spins_for_its_share_and_sleeps_for_the_rest(tmp_path, cpu):
    run = loaded(tmp_path)["run"]
    before = time.process_time()
    reply = run({"duration_us": 200_000, "cpu": cpu})
    assert time.process_time() - before == pytest.approx(0.2 * cpu, abs=0.03)
    assert reply["duration_us"] >= 190_000


def test_setup_and_memory_only_when_asked_and_setup_only_once(tmp_path):
    call = {"duration_us": 0, "setup_us": 200_000, "memory_mib": 3}
    plain = loaded(tmp_path)
    assert plain["run"](call | {"setup_us": 50_000_000})["cold"] and not plain["_ENVIRONMENT"].held
    full, before = loaded(tmp_path, emulate_setup=True, hold_memory=True), time.monotonic()
    with ThreadPoolExecutor(3) as threads:
        replies = list(threads.map(lambda _: (full["run"](call), time.monotonic() - before), range(3)))
    assert sorted(reply["cold"] for reply, _ in replies) == [False, False, True]
    assert all(waited >= 0.2 and reply["duration_us"] < 200_000 for reply, waited in replies)
    assert sum(map(len, full["_ENVIRONMENT"].held)) == 3 * 2**20
    assert not full["run"](call | {"setup_us": 50_000_000})["cold"]


@pytest.mark.parametrize(
    "body",
    [
        *(json.dumps({"duration_us": 0} | wrong) for wrong in ({"duration_us": 2_000_001}, {"setup_us": 2_000_001})),
        *(json.dumps({"duration_us": 0} | wrong) for wrong in ({"memory_mib": 65}, {"cpu": 17}, {"cpu": -1})),
        *('{"duration_us": NaN}', '{"duration_us": "9"}', "{}", "[]", "", "[" * 9999),
        json.dumps({"duration_us": 0, "padding": "x" * 70_000}),
    ],
    ids=lambda body: body[:40],
)
def test_it_bounds_what_a_request_may_ask(tmp_path, body):
    function = loaded(tmp_path, emulate_setup=True, hold_memory=True, max_duration="2s", max_memory="64MiB")
    assert function["lambda_handler"]({"body": body})["statusCode"] == 400


def test_lambda_and_openwhisk_entry_points(tmp_path):
    function, call = loaded(tmp_path), {"duration_us": 1000, "cpu": 0}
    event = {"version": "2.0", "requestContext": {}, "isBase64Encoded": True}
    first = function["lambda_handler"](event | {"body": base64.b64encode(json.dumps(call).encode()).decode()}, None)
    assert first["statusCode"] == 200 and json.loads(first["body"])["cold"]
    assert function["lambda_handler"](call, None)["environment"] == json.loads(first["body"])["environment"]
    assert function["main"](call | {"__ow_method": "post"})["cold"] is False
    assert list(function["main"]({"duration_us": -1})) == ["error"]


def test_it_is_one_file_with_no_dependencies_and_spares_the_users_own(tmp_path):
    (tmp_path / "Dockerfile").write_text("mine")
    for _ in range(2):
        assert command_json(f"stub -o {tmp_path}")["entry_points"]["wsgi"] == "main:app"
    tree = ast.parse((tmp_path / "main.py").read_text(), feature_version=(3, 9))
    imports = [node for node in ast.walk(tree) if isinstance(node, ast.Import | ast.ImportFrom)]
    assert {
        getattr(node, "module", node.names[0].name).partition(".")[0] for node in imports
    } <= sys.stdlib_module_names
    (tmp_path / "main.py").write_text("mine")
    assert "in the way" in command(f"stub -o {tmp_path}").err and (tmp_path / "main.py").read_text() == "mine"
