"""The finer figures: each equals what pandas makes of the schedule, whole or in chunks."""

import math
import random
from fractions import Fraction

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

import coldchain
from coldchain import ColdchainError, ColdchainWarning, Instance, breakdown, limits, simulate
from coldchain.instance.stream import Stream
from coldchain.percentiles import percentiles_of
from coldchain.results.highest import Highest
from tests.support.command import command, command_json
from tests.support.doubts import warnings_of
from tests.support.instances import calls, crowd, markovian
from tests.support.platforms import random_case
from tests.support.policies import random_policy

WAITING, TABLES = "(waiting)", ("results", "groups", "timeline", "blame")


def percentile(values, percent):
    return sorted(values)[math.ceil(Fraction(str(percent)) * len(values) / 100) - 1]


def with_columns(instance, copies=4):
    """In order of arrival, with a column of jobs, a column of calls, and one family that only waits."""
    frame = instance.to_frame()
    frame = pd.concat(
        frame.assign(job=frame["job"] + 1000 * i, arrival=frame["arrival"] + 7 * i) for i in range(copies)
    )
    waits = frame["family"] == frame["family"].iloc[0]
    frame["family"] = frame["family"].astype(str).mask(waits & (frame["family"].nunique() > 2), WAITING)
    frame = frame.assign(
        setup=frame["setup"] * (frame["family"] != WAITING), app=(frame["job"] % 3).map({0: "a", 1: "b"})
    )
    frame["step"] = np.arange(len(frame)) % 2
    return Instance.from_frame(frame.sort_values("arrival", kind="stable"))


def cases(first, count):
    for seed in range(first, first + count):
        instance, platform = random_case(seed, draws=True)
        policy = "openwhisk" if seed % 7 == 0 and platform["machines"] else None
        policy = policy or random_policy(random.Random(seed), bool(platform["machines"]))
        instance, options = with_columns(instance), {"platform": platform, "warmup": 0.2 * (seed % 2), "seed": seed}
        try:
            run = coldchain.schedule(instance, policy=policy, **options)
        except ColdchainError:  # its first environments do not fit
            continue
        yield instance, run, options | {"policies": policy}


def joined(instance, run):
    """A row per task."""
    tasks = instance.to_frame().join(run.tasks.drop(columns=["job", "task"])).assign(placed=run.attempts["placed"])
    tasks = tasks.merge(run.jobs[["job", "latency", "counted"]], on="job")
    return tasks.assign(took=tasks["end"] - tasks["release"], is_call=tasks["family"] != WAITING)


def figures(latencies):
    return [len(latencies), np.mean(latencies), *(percentile(latencies, percent) for percent in (50, 95, 99))]


@pytest.mark.parametrize("first", [0, 20, 40])
def test_the_tails_figures_are_those_of_the_schedule(first):
    for instance, run, options in cases(first, 20):
        row, tasks, jobs = simulate(instance, **options).iloc[0], joined(instance, run), run.jobs[run.jobs["counted"]]
        paths = {graph.graph["job"]: longest_path(graph) for graph in instance.graphs()}
        calls = tasks[tasks["is_call"]]
        sums = calls[calls["counted"]].groupby("family", observed=True)[["duration", "took"]].sum()
        paces = sums["duration"] / sums["took"]
        assert row["p999"] == percentile(jobs["latency"], 99.9)
        assert row["slowdown_p99"] == percentile(jobs["latency"] / jobs["job"].map(paths), 99)
        assert row["peak_in_flight"] == max(
            ((calls["placed"] <= t) & (t < calls["end"])).sum() for t in calls["placed"]
        )
        assert row["fairness"] == pytest.approx(paces.sum() ** 2 / len(paces) / (paces**2).sum())


def longest_path(graph):
    def through(task):
        return graph.nodes[task]["duration"] + max(map(through, graph.pred[task]), default=0)

    return max(map(through, graph))


def test_under_fifo_a_task_holds_its_place_from_when_its_setup_begins_or_else_its_start():
    run = coldchain.schedule(crowd(2)[0], policy="fifo", machines=1, capacity=4)
    created = run.environments["created"].to_numpy()[run.tasks["environment"]]
    is_first = ~run.tasks.sort_values("start")["environment"].duplicated().sort_index()
    assert list(run.attempts["placed"]) == list(np.where(is_first, created, run.tasks["start"]))
    assert (run.attempts["placed"] > run.attempts["release"]).any() and set(run.attempts["outcome"]) == {"ok"}


def test_in_a_long_run_too():
    instance = markovian(30_000, 3, 100, 0)
    row = simulate(instance, machines=4, capacity=1, policies="fifo").iloc[0]
    latency = coldchain.schedule(instance, machines=4, capacity=1, policy="fifo").jobs["latency"]
    assert list(row[["p50", "p95", "p99", "p999", "max"]]) == [percentile(latency, p) for p in (50, 95, 99, 99.9, 100)]
    assert row["slowdown_p99"] == percentile(latency / instance.columns.duration, 99)
    assert row["p99"] < row["p999"] < row["max"] and row["peak_in_flight"] == 4


@pytest.mark.parametrize("by", ["family", "app", "step"])
def test_groups_are_those_of_the_schedule(by):
    for instance, run, options in cases(0, 15):
        groups, tasks = breakdown(instance, by=by, **options).groups, joined(instance, run).query("counted")
        is_of_jobs = by != "family" and (joined(instance, run).groupby("job")[by].nunique(dropna=False) == 1).all()
        assert set(groups["of"]) == {"jobs" if is_of_jobs else "calls"}
        wanted = {}
        for name, own in (tasks if is_of_jobs else tasks[tasks["is_call"]]).groupby(by, dropna=False, observed=True):
            latencies = own.drop_duplicates("job")["latency"] if is_of_jobs else own["took"]
            wanted[None if pd.isna(name) else name] = pytest.approx([*figures(latencies), own["cold"].mean()])
        rows = groups[["group", "count", "mean", "p50", "p95", "p99", "cold_share"]].itertuples(index=False)
        assert {None if pd.isna(name) else name: rest for name, *rest in rows} == wanted


def test_the_timeline_is_that_of_the_schedule():
    for instance, run, options in cases(0, 25):
        timeline, calls = breakdown(instance, every=5, **options).timeline, joined(instance, run).query("is_call")
        first, environments = run.jobs["arrival"].min(), run.environments.query("family != @WAITING")
        removed = environments["removed"].astype(float).fillna(math.inf)
        memory = environments["family"].map(
            instance.to_frame().groupby("family", observed=True)["memory"].max().to_dict()
        )
        assert list(timeline["start"]) == list(range(0, run.jobs["arrival"].max() - first + 1, 5))
        for row in timeline.itertuples():
            ticks = range(first + row.start, first + row.start + 5)
            latencies = run.jobs["latency"][run.jobs["arrival"].isin(ticks)]
            wanted = [np.mean(latencies), percentile(latencies, 99)] if len(latencies) else [math.nan] * 2
            assert [row.jobs, row.mean, row.p99] == pytest.approx([len(latencies), *wanted], nan_ok=True)
            assert row.cold_starts == (environments["created"].isin(ticks) & ~environments["initial"]).sum()
            for level, starts, ends, weights in (
                (row.queue, calls["release"], calls["placed"], 1),
                (row.in_flight, calls["placed"], calls["end"], 1),
                (row.environments, environments["created"], removed, 1),
                (row.memory, environments["created"], removed, memory.astype(int)),
            ):
                stop = min(ticks.stop, run.tasks["end"].max())
                overlap = (np.minimum(ends, stop) - np.maximum(starts, ticks.start)).clip(lower=0)
                assert level == pytest.approx((overlap * weights).sum() / (stop - ticks.start))


@pytest.mark.parametrize("percent", [50, 99])
def test_blame_is_that_of_the_schedule_and_adds_up_to_the_slow_jobs_latency(percent):
    for instance, run, options in cases(0, 12):
        blame, wanted = breakdown(instance, blame=percent, **options).blame, run.blame(percentile=percent)
        pd.testing.assert_frame_equal(blame[wanted.columns], wanted)
        latencies = run.latencies()
        assert blame["total"].sum() == pytest.approx(latencies[latencies >= percentile(latencies, percent)].mean())


def assert_same(ours, theirs):
    for name in TABLES:
        pd.testing.assert_frame_equal(getattr(ours, name), getattr(theirs, name), check_exact=True, obj=name)


@pytest.mark.parametrize("by", ["family", "app", "step"])
def test_streamed_equals_whole(by):
    for instance, _, options in cases(60, 20):
        asked = {"by": by, "every": 3, "blame": 90, **options}
        assert_same(breakdown(instance, chunk=1, **asked), breakdown(instance, **asked))


def test_and_so_does_a_run_on_two_workers():
    instance = coldchain.generate("bundled:azure-2019", draw="jobs", arrivals="per-family", span="4min")
    asked = {"by": "family", "every": "20s", "blame": 99, "platform": "aws-lambda", "warmup": 0.1}
    assert_same(breakdown(Stream.of(instance), workers=2, chunk=4000, **asked), breakdown(instance, **asked))


def test_histograms_keep_groups_and_intervals_within_their_stated_error(monkeypatch):
    frame = markovian(9000, 3, 100_000, 1).to_frame()
    instance, asked = (
        Instance.from_frame(frame.assign(app=frame["job"] % 4)),
        {"by": "app", "every": 10**7, "blame": 95},
    )
    exact = breakdown(instance, machines=4, capacity=1, policies="fifo", **asked)
    monkeypatch.setattr(limits, "EXACT_JOBS", 100)
    binned = breakdown(instance, machines=4, capacity=1, policies="fifo", chunk=500, **asked)
    for name in ("groups", "timeline"):
        errors = abs(getattr(binned, name)["p99"] / getattr(exact, name)["p99"] - 1)
        assert 0 < errors.max() <= binned.results["percentile_error"][0]
    assert binned.results["slowdown_p99"][0] == exact.results["slowdown_p99"][0]
    assert binned.blame["total"][0] == pytest.approx(exact.blame["total"][0], rel=0.01)


@given(st.lists(st.integers(1, 50), min_size=1, max_size=400), st.integers(1, 30), st.sampled_from([1, 40]))
def test_selecting_gives_what_sorting_does(values, count, copies):
    values, percents = np.array(values * copies), [0.1, 50, 50, 99.9, 100]
    assert percentiles_of(values.copy(), percents) == [percentile(values, percent) for percent in percents]
    highest = Highest(min(count, len(values)))
    highest.offer_all(values.astype(float))
    assert highest.lowest() == sorted(values)[-min(count, len(values))]


def test_an_observed_log_is_measured_as_the_run_that_wrote_it(tmp_path):
    made = coldchain.generate("bundled:azure-2019", draw="jobs", tasks=3000, rate="5/s", families=8)
    options = {"platform": {"environments": {"keep_alive": "5s"}}, "policies": "fifo"}
    run, frame = coldchain.schedule(made, platform=options["platform"], policy="fifo"), made.to_frame()
    log = pd.DataFrame({"function": frame["family"], "time_us": frame["arrival"], "duration_us": frame["duration"]})
    log = log.assign(seen=run.jobs["latency"], cold=run.tasks["cold"], environment=run.tasks["environment"])
    columns = {"observed-latency": "seen:us", "cold": "cold", "environment": "environment"}
    profile, asked = (
        coldchain.ingest("table", log, tmp_path / "p", columns=columns),
        {"by": "family", "every": "1min", "blame": 90},
    )
    seen, simulated = breakdown(profile, **asked), breakdown(made, **asked, **options)
    for name in TABLES:
        table = getattr(seen, name).drop(columns="policy").dropna(axis=1)
        pd.testing.assert_frame_equal(table, getattr(simulated, name)[table.columns], check_dtype=False, obj=name)
    assert seen.timeline["cold_starts"].sum() > 50 and seen.timeline["queue"].isna().all()
    assert command_json(f"inspect {profile.path} --by family")["groups"][0]["count"] == seen.groups["count"][0]
    both = command_json(f"validate {profile.path} --platform aws-lambda --every 1min -o {tmp_path / 'v'}")["timeline"]
    assert [row["policy"] for row in both[:: len(seen.timeline)]] == ["observed", "predicted"]


@pytest.fixture
def ten_calls(tmp_path):
    """Of 1 s, and one has a cold start of 2 s."""
    calls(range(0, 10**8, 10**7), 10**6, 2 * 10**6, time_unit="us", memory_unit="MiB").save(tmp_path / "w.parquet")
    return f"simulate {tmp_path / 'w.parquet'} --machines 1 --capacity 1GiB --policy fifo --slo 2s"


@pytest.mark.parametrize(
    ("requirements", "status"),
    [
        ("'p99<=3s' --require 'P50 <= 1000 ms' --require 'fairness>=1' --require 'slo-misses<=10%'", 0),
        ("'p99<=2999ms'", 3),
        ("'p50<=1s' --require 'cold_starts>=2'", 3),
        ("'cold_share<=0.09'", 3),
        ("'cost_per_30_days<=5'", 3),
        ("'cost<=5'", 3),
        ("'slo_misses<=5'", 1),
        ("'p99<=2'", 1),
        ("'p99<2s'", 1),
        ("'p98<=2s'", 1),
        ("'cold_starts<=2s'", 1),
    ],
)
def test_a_requirement_sets_the_exit_status_and_the_results_are_still_printed(ten_calls, requirements, status):
    outcome = command(f"{ten_calls} --json --require {requirements}")
    assert (outcome.status, '"p99": 3000000' in outcome.out, "Not met" in outcome.err) == (
        status,
        status != 1,
        status == 3,
    )


def test_the_json_has_the_details_under_their_fixed_names(ten_calls):
    document = command_json(f"{ten_calls} --by family --every 50s")
    group = {"policy": "fifo", "count": 10, "mean": 1.2e6, "p50": 10**6, "p95": 3 * 10**6, "cold_share": 0.1}
    assert group.items() <= document["groups"][0].items()
    rows = [[row[key] for key in ("start", "jobs", "mean", "p99")] for row in document["timeline"]]
    assert rows == [[0, 5, 1.4e6, 3e6], [5e7, 5, 1e6, 1e6]]


@pytest.mark.parametrize(
    ("asked", "message"),
    [
        ({"by": "famly"}, "Did you mean 'family'"),
        ({"every": 0}, "above zero"),
        ({"blame": 0.99}, "such as 99"),
        ({"evry": 1}, "Unknown option"),
    ],
)
def test_a_bad_question_is_refused(asked, message):
    with pytest.raises(ColdchainError, match=message):
        breakdown(calls([0, 5], 1, 0), platform={}, **asked)


@pytest.mark.parametrize(("jobs", "is_thin"), [(9999, True), (10_000, False)])
def test_p999_is_warned_of_until_ten_jobs_lie_beyond_it(jobs, is_thin):
    run = (calls(range(jobs), 1, 0),), {"platform": {}, "policies": "fifo"}
    assert ("p999 rests on under 10" in str(warnings_of(lambda: breakdown(*run[0], **run[1])))) == is_thin
    assert not warnings_of(lambda: simulate(*run[0], **run[1]))
    assert bool(warnings_of(lambda: coldchain.unmet(simulate(*run[0], **run[1]), "p999<=5"))) == is_thin


def test_a_familys_speed_and_memory_are_as_if_the_instance_had_them():
    instance, cluster = crowd(1)
    instance, frame = with_columns(instance, 1), with_columns(instance, 1).to_frame()
    name = next(name for name in frame["family"] if name != WAITING)
    own = frame["family"] == name
    edited = frame.assign(
        duration=frame["duration"].mask(own, -(-frame["duration"] // 2)), memory=frame["memory"].mask(own, 1)
    )
    options = {"machines": cluster["machines"], "capacity": frame["memory"].max() * 2, "policies": ["fifo", "steady"]}
    wanted = simulate(Instance.from_frame(edited), platform={"families": {name: {}}}, **options)
    for chunk in (None, 9):
        found = simulate(instance, platform={"families": {name: {"speed": 2, "memory": 1}}}, chunk=chunk, **options)
        pd.testing.assert_frame_equal(found, wanted)
    assert wanted["mean"][0] < simulate(instance, **options)["mean"][0]
    with pytest.warns(ColdchainWarning, match="durations did not follow"):
        simulate(instance, platform={"families": {name: {"memory": frame["memory"].max() + 1}}}, **options)
