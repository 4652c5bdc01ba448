import json
import tracemalloc

import jsonschema
import networkx as nx
import pandas as pd
import pytest

import coldchain
from coldchain import ColdchainError, Instance, export, generate, ingest, schedule
from tests.support.instances import calls, instance_of
from trace_adapters import alibaba_2018

REAL = {"time_unit": "us", "memory_unit": "MiB"}
ODD = instance_of(
    [
        ("../j", "a/b", "=1+1", 0, 5, 1, 0, []),
        ("../j", "a_b", "<script>", 0, 7, 2, 1, ["a/b"]),
        ("-1", "@x", "'=y", 3, 1, 1, 0, []),
    ],
    **REAL,
)


@pytest.fixture(scope="module")
def instance():
    return generate("bundled:google-2011", tasks=200, shape="layered", median_duration="500ms", rate="10/min")


def test_csv_comes_back_whole_and_holds_no_formula(instance, tmp_path):
    for original in (instance, generate(tasks=50), ODD):
        export(original, "csv", tmp_path / "w.csv")
        assert Instance.load(tmp_path / "w.csv").hash == original.hash
    pd.testing.assert_frame_equal(Instance.load(tmp_path / "w.csv").to_frame(), ODD.to_frame())
    assert not pd.read_csv(tmp_path / "w.csv", dtype=str).stack().str.match("[=+@-]").any()


def test_graphml_keeps_every_field_and_edge(tmp_path):
    export(ODD, "graphml", tmp_path / "w.graphml")
    graph = nx.read_graphml(tmp_path / "w.graphml", node_type=int)
    assert [facts for _, facts in graph.nodes(data=True)] == ODD.to_frame().drop(columns="parents").to_dict("records")
    assert list(graph.edges) == [(0, 1)]


def test_azure_2021_comes_back_and_has_no_ties_or_zero(tmp_path):
    tied = calls([0, 0, 0, 5_000_000], 1500, 0, **REAL)
    assert "3 starts were delayed" in export(tied, "azure-2021", tmp_path / "calls.csv")[1]
    runs = ingest("azure-2021", tmp_path / "calls.csv", tmp_path / "p").runs()
    assert (list(runs["start"]), set(runs["duration"])) == ([10, 20, 30, 5_000_000], {1500})


def test_azure_2021_names_suit_knative_and_map_back(tmp_path):
    names = ["Ab+/xyz", "=1+1", "image_resize", "a_b", "f"]
    instance = instance_of([(i, 0, name, 0, 1, 1, 0, []) for i, name in enumerate(names)], **REAL)
    assert "calls.families.csv maps back" in " ".join(export(instance, "azure-2021", tmp_path / "calls.csv"))
    mapping = pd.read_csv(tmp_path / "calls.families.csv")
    exported = pd.read_csv(tmp_path / "calls.csv").merge(mapping)
    assert all(exported[title].str[:5].str.fullmatch("[a-z0-9-]+").all() for title in ("app", "func"))
    assert list(exported["family"].str.lstrip("'")) == names
    (tmp_path / "mine.families.csv").write_text("mine")
    with pytest.raises(ColdchainError, match="in the way"):
        export(instance, "azure-2021", tmp_path / "mine.csv")


def test_invitros_caps_are_told(tmp_path):
    large = instance_of([(0, 0, "f", 0, 61_000_000, 10_241, 0, []), (1, 0, "g", 130_000_000, 1, 1, 0, [])], **REAL)
    notes = " ".join(export(large, "invitro", tmp_path / "out"))
    assert all(words in notes for words in ("at most 3 minutes", "60 s, which shortens 1", "10,240 MiB"))


def test_graphml_is_streamed(tmp_path):
    instance = generate(tasks=60_000)
    tracemalloc.start()
    export(instance, "graphml", tmp_path / "w.graphml")
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 300 * len(instance)
    text = (tmp_path / "w.graphml").read_text()
    assert (text.count("<node "), text.count("<edge ")) == (60_000, 60_000 - instance.jobs)


def test_invitro_comes_back_with_counts_memory_and_percentiles(instance, tmp_path):
    export(instance, "invitro", tmp_path / "out")
    names = pd.read_csv(tmp_path / "out/families.csv").set_index("HashFunction")["family"]
    families = ingest("azure-2019", tmp_path / "out", tmp_path / "p").families()
    families.index = families["family"].str.partition("/")[2].map(names)
    expected = (
        instance.to_frame()
        .astype({"family": str})
        .groupby("family")
        .agg(runs=("job", "size"), memory=("memory", "first"), duration_p100=("duration", "max"))
    )
    assert families.loc[expected.index, list(expected)].to_numpy().tolist() == expected.to_numpy().tolist()
    with pytest.raises(ColdchainError, match="at most 1,440 minutes"):
        export(calls([0, 10**11], 1, 0, **REAL), "invitro", tmp_path / "long")


def test_invitro_has_the_columns_of_invitros_own_files(instance, traces, tmp_path):
    export(instance, "invitro", tmp_path / "out")
    for name in ("invocations", "durations", "memory"):
        ours, theirs = (
            list(pd.read_csv(path, nrows=0))
            for path in (tmp_path / f"out/{name}.csv", next((traces / "azure-2019").glob(f"*{name}*")))
        )
        assert [title for title in ours if not title.isdigit()] == [title for title in theirs if not title.isdigit()]


def test_wfformat_comes_back_with_graphs_durations_and_memory(instance, tmp_path):
    export(instance, "wfformat", tmp_path / "out")
    back = generate(ingest("wfformat", tmp_path / "out", tmp_path / "p"), replay=True)

    def described(graph):
        return [
            (str(task), f["family"], f["duration"], f["memory"], sorted(map(str, graph.pred[task])))
            for task, f in graph.nodes(data=True)
        ]

    assert sorted(map(described, back.graphs())) == sorted(map(described, instance.graphs()))


def test_wfformat_passes_the_published_schema_and_loads_in_wfcommons(instance, traces, tmp_path):
    from wfcommons import Instance as PeerInstance

    schema = traces / "wfformat/schema-1.5.json"
    for original in (instance, ODD):
        export(original, "wfformat", tmp_path / "out")
        tasks = edges = 0
        for path in (tmp_path / "out").glob("*.json"):
            jsonschema.Draft7Validator(json.loads(schema.read_text())).validate(json.loads(path.read_text()))
            workflow = PeerInstance(path, schema_file=str(schema)).workflow
            tasks, edges = tasks + len(workflow), edges + workflow.size()
        assert (tasks, edges) == (len(original), original.to_frame()["parents"].map(len).sum())


def test_a_schedule_as_a_chrome_trace(tmp_path):
    schedule(calls([0, 20], 2, 10), machines=1, capacity=1).save(tmp_path / "schedule")
    export(tmp_path / "schedule", "chrome", tmp_path / "trace.json", time_unit="1ms")
    events = json.loads((tmp_path / "trace.json").read_text())["traceEvents"]
    spans = [(event["name"], event["ts"], event["dur"]) for event in events if event["ph"] == "X"]
    assert spans == [("setup", 0, 10_000), ("f", 10_000, 2000), ("f", 20_000, 2000)]


def test_abstract_units_need_a_worth(tmp_path):
    with pytest.raises(ColdchainError, match="--time-unit"):
        export(calls([1], 2, 0), "azure-2021", tmp_path / "calls.csv")
    export(calls([1], 2, 0), "azure-2021", tmp_path / "calls.csv", time_unit="10ms")
    assert pd.read_csv(tmp_path / "calls.csv").iloc[0, 2:].tolist() == [0.03, 0.02]


@pytest.mark.parametrize("to", ["csv", "azure-2021", "invitro", "graphml", "wfformat", "chrome"])
def test_terms_that_forbid_passing_it_on_go_with_every_export(tmp_path, to):
    terms = alibaba_2018.ADAPTER.credit
    made = coldchain.generate("bundled:azure-2019", tasks=20, rate="1/s")
    source = coldchain.Instance(made.columns, made.header.model_copy(update={"credit": (terms,)}))
    source = coldchain.schedule(source, platform={}) if to == "chrome" else source
    for _ in range(2):  # the second replaces the first
        with pytest.warns(coldchain.ColdchainWarning, match="must not be passed on"):
            coldchain.export(source, to, tmp_path / "out")
    assert any(terms in path.read_text() for path in tmp_path.rglob("*") if path.is_file())
