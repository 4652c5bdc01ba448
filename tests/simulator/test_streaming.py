"""Taking a workload in chunks, or on several workers, changes no result."""

import random

import numpy as np
import pandas as pd
import pytest

import coldchain
from coldchain import ColdchainError, ColdchainWarning, Instance, limits, simulate
from coldchain.instance import file_stream
from coldchain.instance.stream import Stream
from coldchain.platform.model import Platform
from coldchain.platform.resolved import ResolvedPlatform
from coldchain.results.metrics import to_frame, to_table
from coldchain.simulator.policy import OPENWHISK_POLICIES
from coldchain.simulator.runs.spreading import SpreadSimulator, _obstacle, _shares_of, run_share
from coldchain.simulator.setting import Setting
from tests.support.instances import crowd, markovian
from tests.support.platforms import random_case
from tests.support.policies import random_policy


def in_order(instance, copies=1):
    """Sorted by arrival, with jobs that arrive together still interleaved. Later copies overlap earlier ones."""
    frame = instance.to_frame()
    frames = [frame.assign(job=frame["job"] + 100 * i, arrival=frame["arrival"] + 7 * i) for i in range(copies)]
    frame = pd.concat(frames).sort_values("arrival", kind="stable")
    return Instance.from_frame(frame, time_unit=instance.time_unit)


def some_policies(seed, count, has_machines=True, has_minutes=False):
    rng = random.Random(seed)
    return [random_policy(rng, has_machines, has_minutes) for _ in range(count)] + list(
        OPENWHISK_POLICIES
    ) * has_machines


def assert_same(ours, theirs):
    pd.testing.assert_frame_equal(ours, theirs, check_exact=True)


@pytest.mark.parametrize("seed", range(12))
def test_any_chunk_gives_the_results_of_the_whole_on_the_plain_platform(seed):
    instance, cluster = crowd(seed)
    options = cluster | {"policies": some_policies(seed, 8, has_minutes=True), "warmup": 0.2 * (seed % 2)}
    options |= {"knowledge": "family-mean" if seed % 3 else "exact"}
    whole = simulate(instance, **options)
    for chunk in (1, 17):
        assert_same(simulate(instance, chunk=chunk, **options), whole)


@pytest.mark.parametrize("first_seed", range(0, 60, 10))
def test_and_on_random_platforms(first_seed):
    compared = 0
    for seed in range(first_seed, first_seed + 10):
        instance, platform = random_case(seed, draws=True)
        instance = in_order(instance, 4)
        options = {"platform": platform | {"prices": {"call": 1}}, "knowledge": "family-mean" if seed % 2 else "exact"}
        options["policies"] = some_policies(seed, 4, bool(platform["machines"]))
        try:
            whole = simulate(instance, **options)
        except ColdchainError:  # its first environments do not fit
            continue
        assert_same(simulate(instance, chunk=1, **options), whole)
        compared += 1
    assert compared >= 4


def test_a_users_rules_see_the_same_in_chunks():
    seen = []

    class Watcher(coldchain.Order):
        def key(self, task):
            seen.append(task)
            return task.remaining_work - task.remaining_path

    class Oldest(coldchain.Eviction):
        def rank(self, environment):
            seen.append(environment)
            return environment.created

    instance, cluster = crowd(3)[0], {"machines": 1, "capacity": 4}
    simulate(instance, policies=coldchain.Policy(Watcher, Oldest, "wait+start"), **cluster)
    whole = seen.copy()
    seen.clear()
    simulate(instance, policies=coldchain.Policy(Watcher, Oldest, "wait+start"), chunk=1, **cluster)
    assert seen == whole and {type(view) for view in seen} == {coldchain.Task, coldchain.Environment}


def apart(instance):
    """Three sets of families that share no job."""
    frame = instance.to_frame()
    frame["family"] = frame["family"].astype(str) + (frame["job"] % 3).map({0: "", 1: "-b", 2: "-c"})
    return Instance.from_frame(frame)


def test_shares_of_the_families_give_the_results_of_all_wherever_no_obstacle_is_named():
    compared = 0
    for seed in range(140):
        instance, keys = random_case(seed, draws=True)
        instance = in_order(apart(instance), 3)
        if seed % 2:
            instance = Instance.from_frame(instance.to_frame().drop(columns="parents"))
        stream, platform = Stream.of(instance), Platform.load(keys | {"machines": []})
        for name in some_policies(seed, 9, has_machines=False):
            policy = coldchain.Policy(name)
            try:
                if _obstacle(stream, ResolvedPlatform.of(platform, stream), policy):
                    continue
                whole = simulate(instance, platform=platform, policies=policy, warmup=0.1)
            except ColdchainError:
                continue
            run, shares = (stream, Setting(platform, warmup=0.1), 9), _shares_of(stream, 3)
            row = SpreadSimulator(*run).joined([run_share(*run, policy, [], share, print) for share in shares], [])[0]
            assert_same(to_frame(to_table([row])), whole)
            compared += len(shares) > 1
    assert compared > 40


def test_two_workers_give_what_one_does(tmp_path):
    instance = coldchain.generate("bundled:google-2011", tasks=30_000, length="1", rate="50/s", median_duration="1s")
    instance.save(tmp_path / "w.parquet")
    options = {"platform": "aws-lambda", "policies": ["fifo", "thrifty", "histogram"]}
    with pytest.warns(ColdchainWarning, match="histogram runs in one process, since pre-warming"):
        spread = simulate(tmp_path / "w.parquet", workers=2, chunk=5000, **options)
    assert_same(spread, simulate(instance, **options))


def test_past_the_limit_percentiles_are_within_their_stated_error_and_the_rest_is_exact(monkeypatch):
    instance, options = markovian(300_000, 3, 1e6, 0), {"machines": 1, "capacity": 4, "policies": "fifo"}
    exact = simulate(instance, **options).iloc[0]
    assert_same(simulate(instance, chunk=9000, **options), simulate(instance, **options))
    monkeypatch.setattr(limits, "EXACT_JOBS", 1000)
    with pytest.warns(ColdchainWarning, match="from a histogram"):
        binned = simulate(instance, chunk=9000, **options).iloc[0]
    assert exact["percentile_error"] == 0 < binned["percentile_error"] < 0.001
    for name in ("p50", "p95", "p99"):
        assert 0 < abs(binned[name] / exact[name] - 1) <= binned["percentile_error"]
    assert 0.999 * exact["p95_bound"] <= binned["p95_bound"] <= exact["p95_bound"]
    assert binned["tail_queueing"] == pytest.approx(exact["tail_queueing"], rel=0.005)
    same = ["mean", "max", "cold_starts", "mean_queueing", "saturated", "idle_memory_time"]
    assert list(binned[same]) == list(exact[same])


def test_a_backlog_without_end_is_refused_once_it_could_not_be_held(monkeypatch):
    stream = Stream.of(markovian(3000, 9, 1000, 0))
    monkeypatch.setattr(limits, "TASKS", 2000)
    monkeypatch.setattr(limits, "TASKS_IN_FLIGHT", 500)
    with pytest.raises(ColdchainError, match="backlog has passed 500 tasks"):
        simulate(stream, machines=1, capacity=1, chunk=50)


class TestFiles:
    cluster = {"machines": 2, "capacity": 6, "policies": ["ow", "thrifty"]}  # noqa: RUF012

    @pytest.fixture
    def frame(self, monkeypatch):
        monkeypatch.setattr(file_stream, "_ROWS", 7)
        frame = in_order(random_case(2)[0], 6).to_frame()
        return frame.assign(family=frame["family"].astype(str)).reset_index(drop=True)

    @pytest.mark.parametrize(
        ("change", "is_streamed"),
        [
            (lambda frame: frame, True),
            (lambda frame: frame.assign(job=frame["job"].map("request {}".format)), True),
            (lambda frame: frame.assign(job=-frame["job"], arrival=frame["arrival"] * 1.0), True),
            (lambda frame: frame[::-1], False),
            (lambda frame: frame.drop(columns="arrival"), False),
        ],
    )
    def test_one_in_order_is_streamed_and_any_other_read_whole(self, frame, tmp_path, change, is_streamed):
        change(frame).to_parquet(path := tmp_path / "w.parquet", row_group_size=20, index=False)
        stream, whole = file_stream.stream_file(path, 0), Instance.load(path)
        assert (stream is not None) == is_streamed
        assert_same(simulate(path, chunk=3, **self.cluster), simulate(whole, **self.cluster))
        if is_streamed:
            stream.save(tmp_path / "again.parquet")
            assert stream.hash == whole.hash == Instance.load(tmp_path / "again.parquet").hash

    @pytest.mark.parametrize(
        ("column", "value", "message"),
        [
            ("job", 0, "two values of arrival|is repeated"),
            ("setup", 99, "two values of setup"),
            ("duration", np.nan, "row {rows} has no duration"),
            ("duration", 0, "it must be 1 to"),
        ],
    )
    def test_a_mistake_in_the_last_row_is_found(self, frame, tmp_path, column, value, message):
        frame.loc[len(frame)] = frame.iloc[0].to_dict() | {"job": 9999, "arrival": 9999, "parents": [], column: value}
        frame.to_parquet(path := tmp_path / "w.parquet", index=False)
        with pytest.raises(ColdchainError, match=message.format(rows=len(frame))):
            simulate(path, chunk=3, **self.cluster)
