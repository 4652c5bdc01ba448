"""`--draw jobs`: tasks that belong together."""

import shutil
import warnings

import networkx as nx
import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from matplotlib.figure import Figure

import coldchain
from coldchain import ColdchainError, ColdchainWarning, Instance, Profile, fidelity, generate, ingest, simulate
from generators.jobs import workloads
from generators.jobs.strata import Strata
from generators.jobs.widening import widen
from generators.structure.templates import ANY_FAMILY, Template, stamp
from tests.support.command import command

GOOGLE, AZURE, WAITING = "bundled:google-2011", "bundled:azure-2019", "(waiting)"
FIGURES = ["mean", "p50", "p95", "cold_starts"]


def profile_of(rows, folder):
    columns = ["request_id", "task_id", "function", "parents", "time_ms", "duration_ms"]
    pd.DataFrame(rows, columns=columns).to_csv(folder / "log.csv", index=False)
    return ingest("table", folder / "log.csv", folder / "full")


def with_summary(profile):
    return {"full": profile, "summary": profile.summarize(profile.path.with_name("summary"))}


@pytest.fixture(scope="module")
def bags(tmp_path_factory):
    """Jobs of one function each, whose tasks are within 10% of one another while jobs differ a hundredfold."""
    rng, rows = np.random.default_rng(0), []
    for job in range(900):
        usual, function = 10 ** rng.uniform(2, 4), ("single", "few", "many")[job % 3]
        width = {"single": 1, "few": rng.integers(2, 6), "many": rng.integers(20, 40)}[function]
        rows += [(job, task, function, "", job * 5000, usual * rng.uniform(0.95, 1.05)) for task in range(width)]
    return with_summary(profile_of(rows, tmp_path_factory.mktemp("bags")))


@pytest.fixture(scope="module")
def pipelines(tmp_path_factory):
    """Two workflows of the same functions. A job is slow or quick in all of its steps."""
    rng, rows = np.random.default_rng(0), []
    for job in range(1500):
        steps = [("a", ""), ("b", "0"), ("c", "1")] if job % 3 else [("a", ""), ("b", "0"), ("b", "0"), ("c", "1 2")]
        luck = rng.lognormal(5, 1)
        rows += [(job, i, *step, job * 700, luck * rng.lognormal(0, 0.2)) for i, step in enumerate(steps)]
    return with_summary(profile_of(rows, tmp_path_factory.mktemp("pipelines")))


def results(profile, seeds=(0, 1, 2), **recipe):
    instances = (generate(profile, seed=seed, **recipe) for seed in seeds)
    runs = [simulate(one, platform={}, policies="fifo", keep_alive="10min") for one in instances]
    return pd.concat(runs)[FIGURES].mean()


def verdicts(instance, profile):
    return fidelity(instance, profile).set_index("field")["verdict"]


def along_edges(instance, column):
    frame = instance.to_frame()
    pairs = frame.explode("parents").dropna(subset="parents").astype({"parents": frame["task"].dtype})
    pairs = pairs.merge(frame, left_on=["job", "parents"], right_on=["job", "task"], suffixes=("", "_before"))
    return pairs[f"{column}_before"], pairs[column]


@pytest.mark.parametrize("kind", ["full", "summary"])
def test_a_bag_is_one_function_whose_tasks_take_about_the_same_time(bags, kind):
    jobs = generate(bags[kind], draw="jobs", tasks=20_000).to_frame().groupby("job")
    assert jobs["family"].nunique().max() == 1
    assert (jobs["duration"].max() / jobs["duration"].median()).max() < 1.15
    assert jobs["duration"].median().quantile(0.9) > 20 * jobs["duration"].median().quantile(0.1)
    sizes = jobs.size()[:-1]
    assert [(sizes == 1).mean(), sizes.between(2, 5).mean(), sizes.between(20, 39).mean()] == pytest.approx(
        [1 / 3] * 3, abs=0.03
    )


@pytest.mark.parametrize("kind", ["full", "summary"])
@pytest.mark.parametrize("trace", ["bags", "pipelines"])
def test_simulating_it_gives_the_replays_answers(request, trace, kind):
    profiles = request.getfixturevalue(trace)
    real = results(profiles["full"], replay=True, setup="100ms")
    drawn = results(profiles[kind], draw="jobs", arrivals="per-family", setup="100ms")
    assert list(drawn[:3] / real[:3]) == pytest.approx([1] * 3, abs=0.1)


@pytest.mark.parametrize(
    ("adapter", "source", "tolerances"),
    [
        ("google-2011", None, (0.1, 0.15)),
        ("alibaba-2018", "alibaba-2018", (0.1, 0.2)),
        ("jaeger", "jaeger/hotel_load25.tar.gz", (0.1, 0.15)),
    ],
)
def test_real_traces_get_their_replays_answers(request, traces, tmp_path, adapter, source, tolerances):
    profile = ingest(adapter, traces / source, tmp_path / "p") if source else request.getfixturevalue("google")
    summary = profile.summarize(tmp_path / "s") if source else GOOGLE
    seeds = range(2 if adapter == "google-2011" else 10)
    real = results(profile, seeds, replay=True)
    for origin, tolerance in zip((profile, summary), tolerances, strict=True):
        drawn = results(origin, seeds, draw="jobs", arrivals="per-family")
        assert list(drawn / real) == pytest.approx([1] * 4, abs=tolerance)
    if adapter == "alibaba-2018":
        alone = verdicts(generate(profile, shape="trace"), profile)
        assert set(alone[["critical_path", "parent_child", "latency_p50"]]) == {"far"}
        assert "far" not in set(verdicts(generate(profile, draw="jobs", arrivals="per-family"), profile))


def test_fidelity_tells_tasks_drawn_alone_from_whole_jobs(pipelines):
    profile = pipelines["full"]
    alone = fidelity(generate(profile, shape="trace"), profile).set_index("field")
    assert alone["verdict"]["duration"] == "close"
    assert set(alone["verdict"][["critical_path", "slowest_to_median", "parent_child", "latency_p50"]]) == {"far"}
    assert alone["source"]["parent_child"] == pytest.approx(
        pd.Series.corr(*along_edges(generate(profile, replay=True), "duration"), "spearman")
    )
    assert alone["verdict"]["cold_starts"] == "not judged" and "per-family" in alone["note"]["cold_starts"]

    instance = generate(profile, draw="jobs", arrivals="per-family", setup="1s")
    whole = fidelity(instance, profile).set_index("field")
    assert "far" not in set(whole["verdict"])
    for side, one in (("value", instance), ("source", generate(profile, replay=True, setup="1s"))):
        run = simulate(one, platform={}, policies="fifo", keep_alive="10min").iloc[0]
        assert list(whole[side][["latency_mean", "latency_p50", "latency_p95", "cold_starts"]]) == list(run[FIGURES])


@pytest.mark.parametrize(
    ("recipe", "against", "note"),
    [
        ({"shape": "fork-join"}, "full", "a structure that the trace lacks"),
        ({"draw": "jobs", "stage_width": "2-3"}, "full", "a structure that the trace lacks"),
        ({"draw": "jobs"}, "summary", "Only a full profile"),
    ],
)
def test_fidelity_says_what_it_cannot_compare(pipelines, tmp_path, recipe, against, note):
    generate(pipelines["full"], tasks=2000, **recipe).save(tmp_path / "w.parquet")
    assert note in command(f"inspect {tmp_path / 'w.parquet'} --against {pipelines[against].path}").out
    assert verdicts(tmp_path / "w.parquet", pipelines[against])["latency_p95"] == "no source"


def test_fidelity_counts_the_cold_starts_of_every_task():
    instance = generate(AZURE, arrivals="per-family", applications=20, length=5, span="10min", setup="0")
    row = fidelity(instance, AZURE).set_index("field").loc["cold_starts_10min"]
    whole = simulate(instance, platform={}, policies="fifo", keep_alive="10min")["cold_starts"][0]
    assert row["value"] == pytest.approx(whole, rel=0.05) and row["value"] > 3 * row["source"]
    assert (row["verdict"], row["origin"]) == ("far", "synthesized")


@st.composite
def graphs_with_widths(draw):
    size = draw(st.integers(1, 7))
    parents = [sorted(draw(st.sets(st.integers(0, node - 1)))) if node else [] for node in range(size)]
    return parents, draw(st.lists(st.integers(1, 5), min_size=2 * size, max_size=2 * size))


@given(graphs_with_widths())
def test_a_stage_waits_for_all_of_its_ancestors_and_nothing_else_through_few_edges(case):
    parents, widths = case
    stages = stamp([Template(parents, [ANY_FAMILY] * len(parents))], np.zeros(2, int))
    tasks = widen(stages, np.array(widths))

    def closure(starts, flat):
        graph = nx.DiGraph(
            (int(p), child) for child in range(len(starts) - 1) for p in flat[starts[child] : starts[child + 1]]
        )
        return graph, set(nx.transitive_closure_dag(graph).edges)

    (outline, wanted), (_, found) = closure(stages.parent_start, stages.parents), closure(*tasks[2:])
    stage = np.repeat(np.arange(len(widths)), tasks.rows)
    real = np.setdiff1d(np.arange(len(stage)), tasks.barriers).tolist()
    assert np.bincount(stage[real]).tolist() == widths
    assert all(((a, b) in found) == ((stage[a], stage[b]) in wanted) for a in real for b in real)
    assert len(tasks.parents) <= sum(widths[a] + widths[b] for a, b in outline.edges)


@pytest.mark.parametrize("source", ["full", "summary", AZURE])
def test_stage_width_bounds_every_stage(bags, source):
    instance = generate(bags.get(source, source), draw="jobs", shape="chain", length=3, stage_width="4-9", tasks=6000)
    for graph in list(instance.graphs())[:-1]:
        levels = [{graph.nodes[task]["family"] for task in level} for level in nx.topological_generations(graph)]
        widths = list(map(len, nx.topological_generations(graph)))
        assert set(map(len, levels)) == {1} and levels[1] == levels[3] == {WAITING} and len(levels) == 5
        assert min(widths[::2]) >= 4 and max(widths[::2]) <= 9


def test_a_barrier_adds_no_cold_start_and_stays_short_when_rescaled(bags):
    recipe = {"shape": "chain", "length": 2, "stage_width": 3, "tasks": 700, "median_duration": "1h", "setup": "1s"}
    instance = generate(bags["full"], draw="jobs", **recipe)
    frame = instance.to_frame()
    assert frame.query("family == @WAITING")["duration"].tolist() == [1] * 100
    assert frame.query("family != @WAITING")["duration"].median() == pytest.approx(3600e6)
    assert simulate(instance, platform={}, policies="fifo", keep_alive="0s")["cold_starts"][0] <= 600


@pytest.mark.parametrize("kind", ["full", "summary"])
def test_lent_workflows_recur_and_are_slow_together(pipelines, kind):
    instance = generate(AZURE, draw="jobs", shapes_from=pipelines[kind], tasks=30_000)
    frame = instance.to_frame()
    assert frame.groupby("job")["family"].agg(tuple)[:-1].nunique() == 2
    assert not np.equal(*(side.astype(str) for side in along_edges(instance, "family"))).any()
    ranks = frame.assign(rank=frame.groupby("family")["duration"].rank(pct=True)).pivot(
        index="job", columns="task", values="rank"
    )
    assert ranks[0].corr(ranks[1]) > 0.8
    with pytest.warns(ColdchainWarning, match="join a function to itself"):
        generate(AZURE, shapes_from=pipelines[kind])


def test_applications_keep_the_traces_mean_or_are_warned_of():
    recipe, table = {"applications": 30, "shape": "layered", "tasks": 100_000}, Profile.load(AZURE).families()
    wanted = np.average(table["duration_mean"], weights=table["runs"])
    for seed in range(4):
        drawn = generate(AZURE, draw="jobs", population_seed=seed, **recipe).to_frame()["duration"].mean()
        assert drawn == pytest.approx(wanted, rel=0.1)
        with warnings.catch_warnings(record=True, action="always") as warned:
            alone = generate(AZURE, population_seed=seed, **recipe).to_frame()["duration"].mean()
        assert any("mean duration" in str(one.message) for one in warned) == (abs(alone / wanted - 1) > 0.1)


def test_the_recipe_for_recurring_dags_has_azures_timing_and_durations():
    instance = generate(AZURE, draw="jobs", arrivals="per-family", applications=500, shape="layered", span="5min")
    assert set(verdicts(instance, AZURE)[["duration", "mean_duration", "timing"]]) == {"close"}


@pytest.mark.parametrize("trace", ["bags", "pipelines"])
def test_a_familys_jobs_keep_their_own_times(request, trace):
    profile = request.getfixturevalue(trace)["full"]
    drawn, real = (
        generate(profile, **recipe).to_frame().drop_duplicates("job")[["family", "arrival"]].astype(str)
        for recipe in ({"draw": "jobs", "arrivals": "per-family"}, {"replay": True})
    )
    assert sorted(drawn.itertuples(index=False)) == sorted(real.itertuples(index=False))


@pytest.mark.parametrize("recipe", [{}, {"shape": "fork-join", "stage_width": "1-6"}, {"applications": 9, "length": 3}])
def test_a_stream_has_the_rows_and_results_of_the_whole(bags, tmp_path, monkeypatch, recipe):
    monkeypatch.setattr(workloads, "_BATCH_TASKS", 700)
    recipe = {"draw": "jobs", "arrivals": "per-family", **recipe}
    whole, stream = generate(bags["summary"], **recipe), coldchain.stream(bags["summary"], **recipe)
    stream.save(tmp_path / "w.parquet")
    assert Instance.load(tmp_path / "w.parquet").hash == whole.hash
    ours, theirs = (simulate(one, platform={}, policies="fifo", keep_alive="1min")[FIGURES] for one in (stream, whole))
    assert ours.equals(theirs)


@pytest.mark.parametrize(
    "recipe",
    [
        {"tasks": 777},
        {"arrivals": "trace", "tasks": 500},
        {"arrivals": "bursty", "rate": "3/s", "span": "1min"},
        {"load": 0.5, "machines": 4, "capacity": "64GiB", "shape": "trace,layered"},
        {"rate_curve": "0s=1/s,1min=9/s", "applications": 5},
        {"graphs": [nx.path_graph(3, nx.DiGraph)], "tasks": 333},
    ],
)
def test_every_kind_of_recipe_remakes_and_follows_its_seed(pipelines, recipe):
    for profile in (GOOGLE, *pipelines.values()):
        instance = generate(profile, draw="jobs", seed=3, **recipe)
        assert len(instance) == recipe.get("tasks", len(instance))
        assert (
            coldchain.remake(instance, profile).hash == instance.hash != generate(profile, draw="jobs", **recipe).hash
        )


def test_a_study_draws_jobs_and_says_so(tmp_path):
    workload = {"profile": GOOGLE, "draw": "jobs", "stage_width": "1-9", "rate_curve": "0s=1/s,1min=9/s"}
    definition = {"workloads": workload, "platforms": ["aws-lambda"], "seeds": [4], "warmup": 0}
    ran = coldchain.study(definition, output=tmp_path / "s").results
    alone = simulate(generate(seed=4, **workload), platform="aws-lambda", seed=4)
    assert ran["mean"][0] == alone["mean"][0]
    assert "Its jobs were drawn whole" in (tmp_path / "s/report.html").read_text()


def test_an_old_summary_says_what_it_lacks(bags, tmp_path):
    old = shutil.copytree(bags["summary"].path, tmp_path / "old", ignore=shutil.ignore_patterns("stages*", "job_gaps*"))
    with pytest.raises(ColdchainError, match="lacks the widths and durations of its jobs"):
        generate(old, draw="jobs")
    instance = generate(old, tasks=500)
    assert instance.hash == generate(bags["summary"], tasks=500).hash
    assert "lacks its trace's jobs" in fidelity(instance, old).set_index("field")["note"]["critical_path"]


@pytest.mark.parametrize(
    ("flags", "notice"),
    [
        ("", "structure is made up, and each task is drawn alone. --draw jobs"),
        ("--shape trace", "Each task is drawn alone"),
        ("--draw jobs --shape chain", "structure is made up. For jobs like"),
        ("--draw jobs", None),
        ("--replay", None),
    ],
)
def test_generate_says_when_it_made_up_a_structure_or_drew_tasks_alone(pipelines, tmp_path, flags, notice):
    said = command(f"generate {pipelines['full'].path} {flags} -o {tmp_path / 'w.parquet'}").out
    assert notice in said if notice else "drawn alone" not in said and "structure" not in said


@pytest.mark.parametrize(
    ("profile", "recipe", "warning"),
    [
        ("full", {"arrivals": "trace", "median_duration": "1ms"}, "arrivals were rescaled along with its durations"),
        (AZURE, {"rate": "20/s"}, "made-up chain of 2 to 10"),
        (AZURE, {"draw": "jobs", "shape": "chain"}, "With --applications"),
    ],
)
def test_a_workload_that_is_plainly_unlike_its_trace_is_warned_of(bags, profile, recipe, warning):
    with pytest.warns(ColdchainWarning, match=warning):
        generate(bags.get(profile, profile), **recipe)


def test_trace_arrivals_keep_their_times_when_whole_jobs_are_rescaled(bags):
    instance = generate(bags["full"], draw="jobs", arrivals="trace", median_duration="1ms", tasks=2000)
    assert set(np.diff(instance.columns.arrival)) == {5_000_000}


@given(st.lists(st.integers(1, 30), min_size=1, max_size=5), st.sampled_from([None, 4]), st.integers(0, 9))
def test_a_round_of_draws_takes_each_part_once(counts, reach, seed):
    rng = np.random.default_rng(seed)
    groups = rng.permutation(np.repeat(np.arange(len(counts)), counts))
    shares = Strata(np.array(counts), rng, reach).anywhere(groups)
    for group, count in enumerate(counts):
        parts = (shares[groups == group] * count).astype(int)
        assert sorted(parts) == list(range(count))
        assert abs(parts - np.arange(count)).max() < (reach or count)


@pytest.mark.parametrize("field", ["critical_path", "slowest_to_median"])
def test_a_figure_of_whole_jobs_ends_where_their_values_do(pipelines, field):
    replay = generate(pipelines["full"], replay=True)
    axes = coldchain.plots.distribution(replay, pipelines["full"], field, ax=Figure().subplots())
    jobs = replay.to_frame().groupby("job")["duration"]
    longest = simulate(generate(pipelines["full"], replay=True, setup="0"), platform={}, policies="fifo")["max"][0]
    wanted = longest / 1e6 if field == "critical_path" else (jobs.max() / jobs.median()).max()
    assert [line.get_xdata().max() for line in axes.lines] == pytest.approx([wanted] * 2)
