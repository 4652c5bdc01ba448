"""Live replays against scripted servers. No test bounds a time from above more tightly than a busy machine allows."""

import asyncio
import base64
import json
import os
import signal
import subprocess
import sys
import time
from collections import Counter

import pytest

from coldchain import ColdchainError, ColdchainWarning, Instance, Profile, generate, replay
from tests.support.command import command, command_json
from tests.support.servers import free_port, scripted, sleeping, workload


def singles(count, gap=5, duration=1, family="f"):
    return workload(*[(job, 0, family, job * gap, duration, []) for job in range(count)])


def forks(count, gap=5):
    """In each job, a leads to b and c, and b leads to d."""
    steps = {"a": [], "b": ["a"], "c": ["a"], "d": ["b"]}
    return workload(*[(job, name, name, job * gap, 1, after) for job in range(count) for name, after in steps.items()])


def sent_once(server):
    return set(Counter((call["job"], call["task"]) for call in server.calls).values()) == {1}


def test_the_wire_format_and_what_is_read_of_a_reply(tmp_path):
    bodies = [
        b'{"environment": "e1", "cold": true, "duration_us": 7}',
        b"plain",
        b'{"cold": "no", "duration_us": -1}',
        b"x" * 10**6,
    ]
    rows = [(f"j{job}", 5, "a b/é?#%", 20 * job, 2, []) for job in range(4)]
    with scripted(lambda handler, call: time.sleep(0.003) or handler.reply(201, bodies[int(call["job"][1])])) as server:
        result = replay(workload(*rows, setup=9, cpu=0.5), tmp_path / "p", url=server.url + "/fn/{family}?f={family}")
    first = min(server.calls, key=lambda call: call["job"])
    assert first.pop("path").startswith("/fn/a%20b%2F%C3%A9%3F%23%25?f=")
    assert first.pop("headers")["Content-Type"] == "application/json" and first.pop("at")
    assert first == {
        "job": "j0",
        "task": 5,
        "family": "a b/é?#%",
        "duration_us": 2000,
        "setup_us": 9,
        "memory_mib": 128,
        "cpu": 0.5,
    }
    runs = result.profile.runs()
    assert runs["duration"].tolist() == [7, 2000, 2000, 2000] and result.failed == 0
    assert (runs["environment"].dropna().tolist(), runs["cold"].dropna().tolist()) == (["e1"], [True])
    assert result.mean == runs["observed_latency"].mean()


def test_a_slow_server_holds_no_arrival_back(tmp_path):
    def wait_for_all(handler, call):
        deadline = time.monotonic() + 10
        while len(handler.server.calls) < 30 and time.monotonic() < deadline:
            time.sleep(0.01)
        handler.reply(200 if len(handler.server.calls) == 30 else 500)

    with scripted(wait_for_all) as server:
        result = replay(singles(30, gap=10), tmp_path / "p", url=server.url)
    assert (result.jobs, result.failed, result.held_back) == (30, 0, 0) and sent_once(server)
    assert result.profile.runs()["observed_latency"][0] >= 290_000


def test_latency_counts_from_the_planned_time_when_the_limit_is_hit(tmp_path):
    with scripted() as server, pytest.warns(ColdchainWarning) as doubts:
        result = replay(singles(6, gap=0, duration=50), tmp_path / "p", url=server.url, max_in_flight=2)
    assert result.held_back == 4 and result.p99 >= 150_000 and result.lag_p99 >= 100_000
    said = " ".join(str(doubt.message) for doubt in doubts)
    assert "limit of 2 calls in flight was hit" in said and "sent calls late" in said


def hang(handler):
    handler.server.closing.wait(30)


def drop(handler):
    handler.close_connection = True


def cut(handler):
    handler.reply(body=b"{", **{"Content-Length": 99})
    drop(handler)


@pytest.mark.parametrize(
    ("fault", "cause"),
    [
        (lambda handler: handler.reply(500), "HTTP 500"),
        (lambda handler: handler.reply(307, Location="/elsewhere"), "HTTP 307"),
        (hang, "timeout"),
        (drop, "connection lost"),
        (cut, "connection lost"),
        (lambda handler: handler.wfile.write(b"nonsense\r\n\r\n"), "malformed reply"),
    ],
)
def test_a_failure_fails_its_job_skips_its_descendants_and_is_not_repeated(tmp_path, fault, cause):
    def behave(handler, call):
        fault(handler) if call["task"] == "b" and call["job"] % 4 == 0 else handler.reply()

    with scripted(behave) as server, pytest.warns(ColdchainWarning, match="3 jobs of the live replay failed"):
        result = replay(forks(12), tmp_path / "p", url=server.url, timeout="2s")
    assert (result.jobs, result.failed, result.failures, result.skipped) == (12, 3, {cause: 3}, 3)
    assert result.calls == len(server.calls) == 45 and sent_once(server)
    assert result.profile.metadata["ledger"]["dropped"] == {
        f"calls that failed: {cause}": 3,
        "tasks skipped after a failure": 3,
        "tasks that succeeded in jobs that did not": 6,
    }
    assert result.profile.metadata["totals"]["jobs"] == 9


def test_a_server_that_dies_stops_the_replay_early(tmp_path):
    def die_after_twenty(handler, call):
        if call["job"] < 20:
            handler.reply(Connection="close")
        else:
            handler.server.shutdown()
            handler.server.socket.close()
            drop(handler)

    singles(5000, gap=10).save(tmp_path / "w.parquet")
    with scripted(die_after_twenty) as server:
        outcome = command(f"replay {tmp_path}/w.parquet --url {server.url} -o {tmp_path}/p --json")
    result = json.loads(outcome.out)
    assert (outcome.status, result["stopped"]) == (1, "nearly every call failed") and sent_once(server)
    assert result["jobs"] - result["failed"] - result["unfinished"] == 20 == len(Profile.load(tmp_path / "p").runs())
    assert result["failures"]["no connection"] > 50 and result["calls"] < 1000


def test_with_no_success_the_old_output_stays(tmp_path):
    with scripted() as server:
        before = replay(singles(2), tmp_path / "p", url=server.url).profile.fingerprint
    result = replay(singles(3), tmp_path / "p", url=f"http://127.0.0.1:{free_port()}")
    assert (result.failed, result.mean, result.profile) == (3, None, None)
    assert Profile.load(tmp_path / "p").fingerprint == before


def test_ctrl_c_keeps_what_was_measured(tmp_path):
    workload(*[(job, 0, "f", arrival, 1, []) for job, arrival in enumerate([0, 0, 0, 1000, 50_000])]).save(
        tmp_path / "w.parquet"
    )
    with scripted(lambda handler, call: hang(handler) if call["job"] == 3 else handler.reply()) as server:
        line = [sys.executable, "-m", "coldchain", "replay", "w.parquet", "--url", server.url, "-o", "p", "--json"]
        restore = lambda: signal.signal(signal.SIGINT, signal.SIG_DFL)  # noqa: E731  (a background shell ignores it)
        with subprocess.Popen(line, cwd=tmp_path, stdout=subprocess.PIPE, preexec_fn=restore) as process:
            while len(server.calls) < 4 and process.poll() is None:
                time.sleep(0.02)
            os.kill(process.pid, signal.SIGINT)
            result = json.loads(process.communicate(timeout=20)[0])
    assert (process.returncode, result["stopped"], result["jobs"], result["unfinished"]) == (130, "interrupted", 4, 1)
    assert Profile.load(tmp_path / "p").runs()["job"].tolist() == [0, 1, 2]


def test_it_says_the_load_first_and_a_dry_run_stops_there(tmp_path):
    singles(30, gap=100, duration=250).save(tmp_path / "w.parquet")
    with scripted() as server:
        line = f"replay {tmp_path}/w.parquet --url {server.url} -o {tmp_path}/p --dry-run"
        said, plan = command(line).out, command_json(line)["plan"]
    assert "30 calls" in said and "3.15 s" in said and "peak rate of 10 in a second and 3 at once" in said
    assert (plan["calls"], plan["span"]) == (30, 3_150_000) and not server.calls and not (tmp_path / "p").exists()


def test_secrets_are_sent_and_never_written(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("TOKEN", "hush-1")
    forks(2).save("w.parquet")
    with scripted(lambda handler, call: handler.reply(403 if call["job"] else 200)) as server:
        url = server.url.replace("//", "//me:hush-2@") + "/hush-3?code=hush-4"
        outcome = command(f"replay w.parquet --url {url} --header-env X-Token=TOKEN --header 'X-Key: hush-5' -o p")
    assert {"hush-1", "hush-5"} <= set(server.calls[0]["headers"].values()) and "Authorization" in server.calls[0][
        "headers"
    ]
    assert outcome.status == 0 and "p95" in outcome.out.splitlines()[-1]
    written = Profile.load("p").runs().to_csv() + (tmp_path / "p/profile.json").read_text()
    assert "hush" not in outcome.out + outcome.err + written


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("urls.csv", "Addresses\nFamily;URL\nb;{0}/own\n"),
        ("urls.json", '{{"b": "{0}/own"}}'),
        ("urls.toml", 'b = "{0}/own"'),
    ],
)
def test_a_mapping_gives_families_their_own_addresses(tmp_path, name, text):
    with scripted() as server:
        (tmp_path / name).write_text(text.format(server.url))
        with pytest.raises(ColdchainError, match="no address for 'a' and 2 more"):
            replay(forks(1), tmp_path / "p", urls=tmp_path / name)
        replay(forks(1), tmp_path / "p", urls=tmp_path / name, url=server.url + "/{family}")
    assert sorted(call["path"] for call in server.calls) == ["/a", "/c", "/d", "/own"]


@pytest.mark.parametrize(
    ("family", "options", "message"),
    [
        ("f", {}, "no default address"),
        ("f", {"url": "127.0.0.1/{family}"}, "not an http or https"),
        ("f", {"url": "http://127.0.0.1/{function}"}, "only {family}"),
        ("..", {"url": "http://127.0.0.1/a/{family}"}, "cannot stand there"),
        ("0.1", {"url": "http://127.0.{family}/"}, "cannot stand there"),
        ("f", {"url": "http://127.0.0.1", "header_env": {"A": "UNSET_TOKEN"}}, "UNSET_TOKEN is not set"),
        ("f", {"url": "http://127.0.0.1", "headers": {"A": "b\r\nC: d"}}, "HTTP does not allow"),
        ("f", {"url": "http://127.0.0.1", "time_unit": "10ms"}, "already real"),
        ("f", {"url": "http://127.0.0.1", "max_in_flight": 0}, "at least 1"),
    ],
)
def test_a_mistake_is_named_before_anything_is_sent(family, options, message):
    with pytest.raises(ColdchainError, match=message):
        replay(singles(1, family=family), dry_run=True, **options)


def test_abstract_instances_need_a_time_unit(tmp_path):
    instance = generate(tasks=4, length=2, families=1, setup=3)
    with scripted() as server:
        with pytest.raises(ColdchainError, match="--time-unit 10ms"):
            replay(instance, tmp_path / "p", url=server.url)
        replay(instance, tmp_path / "p", url=server.url, time_unit="10ms")
    row, call = instance.to_frame().iloc[0], server.calls[0]
    assert [call["duration_us"], call["setup_us"], call["memory_mib"]] == [
        row["duration"] * 10_000,
        30_000,
        row["memory"] * 128,
    ]


def test_waiting_is_not_sent_and_a_notebooks_loop_is_no_obstacle(tmp_path):
    instance = workload((0, 0, "(waiting)", 0, 80, []), (0, 1, "f", 0, 1, [0]))

    async def in_a_notebook():
        return replay(instance, tmp_path / "p", url=server.url)

    with scripted(sleeping) as server:
        result = asyncio.run(in_a_notebook())
    assert [call["family"] for call in server.calls] == ["f"] and result.mean >= 80_000
    assert isinstance(generate(result.profile, replay=True), Instance)


SECRET = "s3cr3t-t0ken"


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("urls.csv", f"f,http://127.0.0.1:9/?key={SECRET}\n"),
        ("urls.csv", f"family,url\nhttp://127.0.0.1:9/?key={SECRET},f\n"),
        ("urls.csv", f"family,url,{SECRET},{SECRET}\n"),
        ("urls.toml", f"[{SECRET}]\n[{SECRET}]\n"),
    ],
)
def test_no_message_repeats_a_file_of_addresses(tmp_path, name, text):
    singles(1).save(tmp_path / "w.parquet")
    (tmp_path / name).write_text(text)
    outcome = command(f"replay {tmp_path}/w.parquet --urls {tmp_path}/{name} --dry-run")
    assert outcome.status == 1 and SECRET not in outcome.err


def test_an_unquoted_header_is_not_repeated(tmp_path):
    outcome = command(f"replay w.parquet --url http://127.0.0.1:9 --dry-run --header Authorization: Bearer {SECRET}")
    assert "Quote each header" in outcome.err and SECRET not in outcome.err


def test_a_family_that_only_the_addresses_have_is_said():
    with pytest.warns(ColdchainWarning, match="such as 'ghost'"):
        replay(singles(1), url="http://127.0.0.1:9", urls={"ghost": "http://127.0.0.1:9"}, dry_run=True)


def test_a_duration_longer_than_its_call_is_not_believed(tmp_path):
    said = pytest.warns(ColdchainWarning, match="longer than their whole call: 2")
    with scripted(lambda handler, call: handler.reply(body=b'{"duration_us": 100000000}')) as server, said:
        result = replay(singles(2), tmp_path / "p", url=server.url)
    assert result.profile.runs()["duration"].max() <= 1000


def test_a_call_that_was_only_accepted_is_no_success(tmp_path):
    with scripted(lambda handler, call: handler.reply(202, b'{"activationId": "a"}')) as server:
        assert replay(singles(2), tmp_path / "p", url=server.url).failed == 2


def test_addresses_and_headers_are_sent_as_typed(tmp_path):
    def behave(handler, call):
        kinds.extend(handler.headers.get_all("content-type"))
        handler.reply()

    kinds, headers = [], {"content-type": "text/plain", "X-Function": "{family}.live"}
    with scripted(behave) as server:
        url = server.url.replace("//", "//me:5€@") + "/a%2Fb/%7E?key=x%2Fy%3D&q=é"
        replay(singles(1), tmp_path / "p", url=url, headers=headers)
    (call,) = server.calls
    assert call["path"] == "/a%2Fb/%7E?key=x%2Fy%3D&q=%C3%A9" and kinds == ["text/plain"]
    assert call["headers"]["X-Function"] == "f.live"
    assert base64.b64decode(call["headers"]["Authorization"].split()[1]).decode() == "me:5€"
    with pytest.raises(ColdchainError, match="content-length follows from"):
        replay(singles(1), url=url, headers={"Content-Length": "x"}, dry_run=True)
