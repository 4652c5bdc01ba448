"""Each function keeps its own rhythm."""

import networkx as nx
import numpy as np
import pandas as pd
import pytest

import coldchain
from coldchain import ColdchainError, ColdchainWarning, Instance, Profile, fidelity, generate, simulate
from coldchain.profile import counted_calls
from coldchain.profile.model import BUNDLED
from generators import generation
from generators.recipe import Recipe
from tests.support.command import command, command_json

SECOND, MINUTE = 1_000_000, 60_000_000
PERCENTILES = [f"percentile_Average_{percent}" for percent in (0, 1, 25, 50, 75, 99, 100)]


@pytest.fixture(scope="module")
def azure_files(tmp_path_factory):
    """Two days' first 90 minutes: timers, busy functions and rare ones. One function is listed twice."""
    folder, rng = tmp_path_factory.mktemp("azure"), np.random.default_rng(0)
    keys = pd.DataFrame({"HashOwner": "o", "HashApp": "a", "HashFunction": [f"g{i}" for i in range(24)]})
    for day in ("01", "02"):
        counts = [(np.arange(90) % (i + 2) == 0) if i < 10 else rng.poisson(40 / (i - 9) ** 2, 90) for i in range(24)]
        calls = keys.join(pd.DataFrame(np.array(counts, int), columns=range(1, 91)))
        pd.concat([calls, calls[12:13]]).to_csv(folder / f"invocations_per_function_md.anon.d{day}.csv", index=False)
        durations = keys.assign(Count=1, **dict(zip(PERCENTILES, (5, 10, 80, 200, 500, 3000, 9000), strict=True)))
        durations.to_csv(folder / f"function_durations_percentiles.anon.d{day}.csv", index=False)
    return folder


@pytest.fixture(scope="module")
def counts(azure_files, tmp_path_factory):
    return coldchain.ingest("azure-2019", azure_files, tmp_path_factory.mktemp("counts") / "p")


@pytest.fixture(scope="module")
def log(tmp_path_factory):
    """A timer of 5 minutes, one of 61 seconds, and bursts an hour apart."""
    folder = tmp_path_factory.mktemp("log")
    bursts = np.add.outer(np.arange(5) * 3600 + 500, np.arange(8) * 2).ravel()
    times = {"slow": np.arange(60) * 300, "quick": np.arange(290) * 61 + 7, "bursts": bursts}
    rows = [(name, 1_700_000_000 + at, 0.5) for name, own in times.items() for at in own]
    pd.DataFrame(rows, columns=["function", "start_s", "duration_s"]).to_csv(folder / "log.csv", index=False)
    return coldchain.ingest("table", folder / "log.csv", folder / "p")


def times_by_family(instance):
    frame = instance.to_frame().drop_duplicates("job")
    return {name: list(times) for name, times in frame.groupby("family", observed=True)["arrival"]}


def cold_starts(instance):
    runs = (simulate(instance, platform={}, policies="fifo", keep_alive=time) for time in ("1min", "10min", "60min"))
    return np.array([run["cold_starts"][0] for run in runs])


@pytest.mark.parametrize(("block", "piece"), [(1 << 25, 1 << 17), (500, 100), (1, 1)])
def test_a_replay_of_counts_has_the_rows_of_one_that_is_drawn_and_sorted_whole(counts, monkeypatch, block, piece):
    monkeypatch.setattr(counted_calls, "_BLOCK", block)
    monkeypatch.setattr(counted_calls, "_PIECE", piece)
    cells = pd.concat(part.to_pandas() for part in counts.read_parts("counts"))
    calls = cells.iloc[np.repeat(np.arange(len(cells)), cells["calls"])]
    within = Recipe.checked({"seed": 4}).stream("within minutes").integers(MINUTE, size=len(calls))
    calls = calls.assign(arrival=calls["minute"] * MINUTE + within).sort_values("arrival", kind="stable")
    instance = generate(counts, replay=True, seed=4)
    frame = instance.to_frame()
    assert list(frame["family"]) == list(calls["family"])
    assert list(frame["arrival"]) == list(calls["arrival"] - calls["arrival"].min())
    assert coldchain.stream(counts, replay=True, seed=4).hash == instance.hash


def test_a_streamed_replay_of_the_azure_sample_has_the_released_rows(traces, tmp_path):
    profile = coldchain.ingest("azure-2019", traces / "azure-2019", tmp_path / "p")
    assert command_json(f"generate {profile.path} --replay -o {tmp_path}/w.parquet")["hash"][:16] == "bbea10e95215d7be"
    assert coldchain.stream(profile, replay=True, tasks=12345, seed=3).hash[:16] == "dd98f6a8400c4aa6"


@pytest.mark.parametrize(
    "options", [{}, {"shape": "fork-join,chain", "cpu": "0.5-2", "tasks": 9001}, {"applications": 30, "span": "1h"}]
)
def test_a_stream_saves_and_simulates_as_the_instance_does(counts, tmp_path, monkeypatch, options):
    monkeypatch.setattr(counted_calls, "_PIECE", 300)
    stream, whole = (make(counts, arrivals="per-family", **options) for make in (coldchain.stream, generate))
    stream.save(tmp_path / "w.parquet")
    saved = Instance.load(tmp_path / "w.parquet")
    assert saved.fingerprint == whole.fingerprint and saved.metadata == whole.metadata
    assert coldchain.remake(saved, counts).hash == whole.hash and len(stream) == options.get("tasks", len(whole))
    cluster = {"machines": 3, "capacity": "2GiB", "policies": ["ow", "thrifty"], "knowledge": "family-mean"}
    assert simulate(stream, **cluster).equals(simulate(whole, **cluster))


def test_run_needs_no_instance_for_a_long_replay(azure_files, tmp_path, monkeypatch):
    line = f"run azure-2019 {azure_files} --replay --platform aws-lambda"
    whole = command_json(line)
    monkeypatch.setattr(generation, "STREAMED_FROM", 0)
    with monkeypatch.context() as patch:
        patch.delattr("generators.building._Builder.instance")
        assert command_json(line) == whole
    monkeypatch.setattr("pipeline.end_to_end._REPORT_TASKS", 0)
    monkeypatch.setattr("pipeline.end_to_end._RERUN_TASKS", 0)
    assert command(f"{line} -o {tmp_path}/out").status == 0
    assert list(coldchain.Study.load(tmp_path / "out").results["p95"]) == [whole["results"][0]["p95"]]


def test_each_function_keeps_its_calls_per_minute(counts):
    frame = generate(counts, arrivals="per-family", length="1").to_frame()
    cells = pd.concat(part.to_pandas() for part in counts.read_parts("counts"))
    real = cells.groupby([cells["family"].astype(str), "minute"])["calls"].sum()
    assert frame.groupby([frame["family"].astype(str), frame["arrival"] // MINUTE]).size().to_dict() == real.to_dict()


def test_each_call_of_a_log_begins_a_job_of_the_shape(log):
    real = times_by_family(generate(log, replay=True))
    chains = generate(log, arrivals="per-family", length="3")
    assert times_by_family(chains) == times_by_family(generate(log, arrivals="per-family")) == real
    assert len(chains) == 3 * chains.jobs and len(chains.columns.parents) == 2 * chains.jobs
    hour = times_by_family(generate(log, arrivals="per-family", span="1h"))
    assert hour == {name: [at for at in times if at < 60 * MINUTE] for name, times in real.items()}
    with pytest.warns(ColdchainWarning, match="its calls repeat"):
        assert len(generate(log, arrivals="per-family", tasks=1000)) == 1000


def test_an_application_follows_its_first_function(log):
    instance, real = generate(log, arrivals="per-family", applications=3), times_by_family(generate(log, replay=True))
    assert times_by_family(instance) == real
    steps = instance.to_frame().groupby("job").agg({"app": "first", "family": tuple})
    assert len(steps.drop_duplicates()) == 3


def test_a_graph_that_names_its_first_function_follows_that_one(log):
    graphs = [nx.path_graph(size, nx.DiGraph) for size in (2, 3)]
    graphs[0].nodes[0]["family"], graphs[1].nodes[0]["family"] = "slow", "bursts"
    with pytest.warns(ColdchainWarning, match="1 of 3 families are first in none"):
        frame = generate(log, arrivals="per-family", graphs=graphs).to_frame()
    jobs = frame.groupby("job").agg({"family": "first", "task": "size"})
    assert jobs.astype(str).value_counts().to_dict() == {("slow", "2"): 60, ("bursts", "3"): 40}


@pytest.mark.parametrize("kind", ["counts", "runs", "summary"])
def test_samples_are_whole_functions_and_nested(counts, log, tmp_path, kind):
    profile = {"counts": counts, "runs": log}.get(kind) or counts.summarize(tmp_path / "s")
    count = len(profile.families())
    samples = [generate(profile, arrivals="per-family", families=k) for k in (1, 2, count, 2 * count + 1)]
    small, larger, whole, copied = map(times_by_family, samples)
    assert [len(small), len(larger), len(whole), len(copied)] == [1, 2, count, 2 * count + 1]
    assert small.items() <= larger.items() <= whole.items() <= copied.items()
    assert whole == times_by_family(generate(profile, arrivals="per-family"))
    for name, times in whole.items():
        assert copied[f"{name}~2"] != times and len(copied[f"{name}~2"]) == pytest.approx(len(times), rel=0.02, abs=1)
    if kind != "summary":
        for k, sample in ((2, larger), (2 * count + 1, copied)):
            replayed = times_by_family(generate(profile, replay=True, families=k))
            assert {name: len(at) for name, at in replayed.items()} == {name: len(at) for name, at in sample.items()}


def test_a_sample_has_its_share_of_busy_and_of_rare_functions():
    ranks = {name: rank for rank, name in enumerate(Profile.load("bundled:azure-2019").families()["family"])}
    for seed in range(3):
        sample = coldchain.stream("bundled:azure-2019", arrivals="per-family", families=50, population_seed=seed)
        per_fifth = np.bincount([ranks[name] // 100 for name in sample.census.family_names.to_pylist()])
        assert 8 <= per_fifth.min() <= per_fifth.max() <= 12


def test_a_summary_keeps_each_familys_gaps_for_any_span(log, tmp_path):
    summary = log.summarize(tmp_path / "s")
    times = times_by_family(generate(summary, arrivals="per-family", span="50h"))
    quick, slow, bursts = (np.diff(times[name]) / SECOND for name in ("f0", "f1", "f2"))
    assert (np.median(quick), np.median(slow), np.median(bursts)) == (61, 300, 2)
    assert (bursts > 3000).mean() == pytest.approx(1 / 8, abs=0.01)
    assert len(slow) == pytest.approx(600, rel=0.03)
    assert summary.summarize(tmp_path / "again").read_gaps() == summary.read_gaps()


@pytest.mark.parametrize(("name", "seeds"), [("azure-2021", 10), ("azure-2019", 1)])
def test_cold_starts_are_near_the_replays_from_a_real_profile_and_from_its_summary(traces, tmp_path, name, seeds):
    profile = coldchain.ingest(name, traces / name, tmp_path / "p")
    summary = profile.summarize(tmp_path / "s")

    def mean(source, **options):
        return np.mean([cold_starts(generate(source, seed=seed, **options)) for seed in range(seeds)], axis=0)

    real = mean(profile, replay=True)
    for source in (profile, summary):
        assert mean(source, arrivals="per-family") == pytest.approx(real, rel=0.15)
    if name == "azure-2019":
        assert summary.families().equals(Profile.load("bundled:azure-2019").families())
    verdicts = fidelity(generate(profile, arrivals="trace", length="1"), profile).set_index("field")["verdict"]
    assert verdicts["timing"] == "far"


def test_fidelity_tells_a_kept_rhythm_from_a_lost_one(log, tmp_path):
    def timing(source, **options):
        return fidelity(generate(source, length="1", **options), log).set_index("field").tail(4)

    kept, lost = timing(log, arrivals="per-family"), timing(log, arrivals="trace", tasks=390)
    assert list(kept.index) == ["timing", "cold_starts_1min", "cold_starts_10min", "cold_starts_60min"]
    assert list(kept["value"][1:]) == list(kept["source"][1:]) == [60 + 290 + 5, 1 + 1 + 5, 3]
    assert (
        set(kept["verdict"])
        == set(timing(log.summarize(tmp_path / "s"), arrivals="per-family")["verdict"])
        == {"close"}
    )
    assert list(lost["verdict"][:2]) == ["far", "far"]


def test_the_bundled_azure_summary_is_small():
    assert sum(path.stat().st_size for path in (BUNDLED / "azure-2019").iterdir()) <= 300_000


def test_a_study_can_hold_the_applications_fixed():
    def functions(seed, **options):
        frame = generate(
            "bundled:google-2011", applications=5, shape="layered", rate="1/s", seed=seed, **options
        ).to_frame()
        whole = frame[frame["job"] < frame["job"].max()]
        facts = whole[["app", "task", "family", "memory", "setup"]].assign(parents=whole["parents"].map(tuple))
        return set(facts.itertuples(index=False)), list(frame["arrival"]), list(frame["duration"])

    first, second = functions(1, population_seed=7), functions(2, population_seed=7)
    assert first[0] == second[0] == functions(7)[0] != functions(1)[0]
    assert first[1] != second[1] and first[2] != second[2]


@pytest.mark.parametrize(
    ("profile", "options", "message"),
    [
        (None, {}, "need a profile"),
        ("bundled:google-2011", {}, "has no times for its families"),
        ("bundled:azure-2019", {"rate": "5/s"}, "Scale it with families"),
        ("bundled:azure-2019", {"span": "1us", "families": 1}, "within the span"),
        ("bundled:azure-2019", {"span": "900d"}, "Tasks held in memory"),
        ("bundled:azure-2020", {}, "Did you mean 'azure-2019'"),
    ],
)
def test_refusals(profile, options, message):
    with pytest.raises(ColdchainError, match=message):
        generate(profile, arrivals="per-family", **options)


def test_a_sample_of_functions_that_is_unlike_the_trace_is_warned_of():
    with pytest.warns(coldchain.ColdchainWarning, match="sample of the functions, not of the calls"):
        generate("bundled:azure-2019", arrivals="per-family", families=40, span="1min")
