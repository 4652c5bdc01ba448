import gzip
import json
import tempfile
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from coldchain import ColdchainError, ColdchainWarning, generate, ingest, schedule

EPOCH = 1_700_000_000_000_000
WAITING = "(waiting)"


def span(name, parent, service, start, duration, kind=None, trace="t1", **tags):
    return {"id": name, "parent": parent, "service": service, "start": start, "duration": duration} | {
        "kind": kind,
        "trace": trace,
        "tags": {key.replace("_", "."): value for key, value in tags.items()},
    }


def as_zipkin(spans):
    return json.dumps(
        [
            {
                "traceId": s["trace"],
                "id": s["id"],
                "parentId": s["parent"],
                "name": "op",
                "kind": s["kind"] and s["kind"].upper(),
                "timestamp": None if s["start"] is None else EPOCH + s["start"],
                "duration": s["duration"],
                "localEndpoint": {"serviceName": s["service"]},
                "tags": s["tags"],
            }
            for s in spans
        ]
    )


def as_jaeger(spans):
    written = [
        {
            "traceID": s["trace"],
            "spanID": s["id"],
            "operationName": "op",
            "references": [{"refType": "CHILD_OF", "spanID": s["parent"]}] * bool(s["parent"]),
            "startTime": EPOCH + s["start"],
            "duration": s["duration"],
            "processID": s["service"],
            "tags": [{"key": key, "value": value} for key, value in (s["tags"] | {"span.kind": s["kind"]}).items()],
        }
        for s in spans
    ]
    processes = {s["service"]: {"serviceName": s["service"]} for s in spans}
    return json.dumps({"data": [{"traceID": "t1", "spans": written, "processes": processes}]})


def as_otlp(spans):
    def attributes(pairs):
        return [{"key": key, "value": {"stringValue": value}} for key, value in pairs.items()]

    lines = [json.dumps({"resourceMetrics": []})]
    for s in spans:
        written = {
            "traceId": s["trace"],
            "spanId": s["id"],
            "parentSpanId": s["parent"] or "",
            "name": "op",
            "kind": {"server": 2, "client": 3}.get(s["kind"], 1),
            "startTimeUnixNano": str(1000 * (EPOCH + s["start"])),
            "endTimeUnixNano": str(1000 * (EPOCH + s["start"] + s["duration"])),
            "attributes": attributes(s["tags"]),
        }
        resource = {"attributes": attributes({"service.name": s["service"]})}
        lines.append(json.dumps({"resourceSpans": [{"resource": resource, "scopeSpans": [{"spans": [written]}]}]}))
    return "\n".join(lines)


WRITERS = {"zipkin": as_zipkin, "jaeger": as_jaeger, "otlp": as_otlp}


def read(folder, spans, adapter="zipkin"):
    (folder / "spans.json").write_text(WRITERS[adapter](spans))
    return ingest(adapter, folder / "spans.json", folder / "p")


def replayed_latencies(profile):
    instance = generate(profile, replay=True, setup="0")
    return schedule(instance, platform={}, policy="fifo").jobs.set_index("job")["latency"]


def pieces(profile):
    return [(run.family, run.duration, list(run.parents)) for run in profile.runs().itertuples()]


@pytest.mark.parametrize("adapter", WRITERS)
def test_a_call_is_cut_at_the_calls_that_it_makes(tmp_path, adapter):
    spans = [
        span("r", None, "web", 0, 1000, "server"),
        span("c", "r", "web", 100, 500, "client"),
        span("a", "c", "auth", 150, 400, "server", faas_coldstart="true", faas_instance="i-1"),
        span("b", "r", "stock", 200, 600),
    ]
    profile = read(tmp_path, spans, adapter)
    assert pieces(profile) == [
        ("web:op", 150, []),
        ("auth:op", 400, [0]),
        ("web:op", 50, [0]),
        ("stock:op", 600, [2]),
        ("web:op", 200, [2, 1, 3]),
    ]
    assert profile.runs().loc[1, ["cold", "environment"]].tolist() == [True, "i-1"]
    assert replayed_latencies(profile).tolist() == [1000]
    assert (
        generate(profile, shape="trace", tasks=50).jobs
        == generate("bundled:google-2011", shapes_from=profile, tasks=50).jobs
        == 10
    )


@pytest.mark.parametrize(("length", "moved", "latency"), [(300, 1, 1000), (600, None, 5600)])
def test_a_server_is_moved_only_into_a_client_that_can_hold_it(tmp_path, length, moved, latency):
    spans = [span("r", None, "web", 0, 1000), span("c", "r", "web", 100, 500, "client")]
    spans += [span("s", "c", "db", 5000, length, "server"), span("d", "s", "disk", 5100, 100)]
    profile = read(tmp_path, spans)
    repaired = profile.metadata["ledger"]["repaired"]
    assert repaired.get("server spans moved into their client's, for clock skew") == moved
    assert replayed_latencies(profile).tolist() == [latency]
    if moved:  # to the client's middle
        starts = profile.runs().groupby("family", observed=True)["start"].min()
        assert starts["db:op"] - starts["web:op"] == 200


def test_late_work_holds_nobody_up_and_gaps_only_wait(tmp_path):
    spans = [span("r", None, "web", 0, 100), span("m", "r", "mail", 400, 50), span("o", "lost", "job", 900, 20)]
    profile = read(tmp_path, spans)
    assert pieces(profile) == [
        ("web:op", 100, []),
        (WAITING, 300, [0]),
        ("mail:op", 50, [1]),
        (WAITING, 900, []),
        ("job:op", 20, [3]),
    ]
    assert profile.metadata["ledger"]["repaired"]["orphans, whose parent is not in their trace"] == 1
    for options in ({"replay": True}, {"shape": "trace"}, {"shape": "trace", "applications": 2}):
        frame = generate(profile, setup="1s", **options).to_frame()
        assert frame.query("cpu == 0")["setup"].unique().tolist() == [0]
        assert frame.query("cpu > 0")["setup"].unique().tolist() == [1_000_000]


def test_shared_ids_duplicates_and_missing_times(tmp_path):
    spans = [span("r", None, "web", 0, 1000), span("x", "r", "web", 100, 500, "client")]
    spans += [span("x", "r", "db", 200, 300, "server")] * 2
    spans += [span("n", "r", "web", 700, None), span("u", "r", "web", None, None)]
    profile = read(tmp_path, spans)
    assert pieces(profile) == [("web:op", 200, []), ("db:op", 300, [0]), ("web:op", 500, [0, 1])]
    ledger = profile.metadata["ledger"]
    assert (ledger["read"], ledger["dropped"]) == (6, {"duplicate spans": 1, "spans with no time": 1})
    assert ledger["repaired"]["spans with no duration, taken as length 0"] == 1


def test_a_trace_may_be_spread_over_compressed_files_and_be_very_deep(tmp_path):
    spans = [span(f"s{i}", i and f"s{i - 1}", f"v{i % 2}", 10 * i, 100_000 - 20 * i) for i in range(3000)]
    (tmp_path / "spans").mkdir()
    for half in (0, 1):
        (tmp_path / f"spans/{half}.json.gz").write_bytes(gzip.compress(as_zipkin(spans[half::2]).encode()))
    assert replayed_latencies(ingest("zipkin", tmp_path / "spans", tmp_path / "p")).tolist() == [100_000]


@pytest.mark.parametrize(("text", "message"), [('{"data": [{"spans": [', "is cut"), ("[1]", "not a source")])
def test_other_json_is_refused(tmp_path, text, message):
    (tmp_path / "spans.json").write_text(text)
    with pytest.raises(ColdchainError, match=message):
        ingest("jaeger", tmp_path / "spans.json", tmp_path / "p")


@st.composite
def call_trees(draw):
    """Children mostly lie inside their parents, but may begin early, outlast them, or have lost them."""
    spans = [span("s0", None, "a", 0, draw(st.integers(5, 60)) * 1000)]
    for number in range(1, draw(st.integers(1, 25))):
        parent = draw(st.sampled_from(spans))
        start = parent["start"] + draw(st.integers(-1, parent["duration"] // 1000 + 2)) * 1000
        duration = draw(st.integers(0, parent["duration"] // 1000 + 1)) * 1000
        known = parent["id"] if draw(st.integers(0, 9)) else "lost"
        kind = draw(st.sampled_from([None, "server"]))
        spans.append(span(f"s{number}", known, draw(st.sampled_from("abc")), start, duration, kind))
    return draw(st.permutations(spans))


@given(call_trees(), st.sampled_from(list(WRITERS)))
def test_any_call_tree_replays_in_its_own_time(spans, adapter):
    whole = max(s["start"] + s["duration"] for s in spans) - min(s["start"] for s in spans)
    with tempfile.TemporaryDirectory() as folder:
        assert replayed_latencies(read(Path(folder), spans, adapter)).tolist() == [pytest.approx(whole, rel=0.01)]


@pytest.mark.parametrize(
    ("name", "spans", "mean", "p95"), [("hotel", 11_000, 24_744, 54_757), ("media", 27_000, 11_315, 17_164)]
)
def test_real_jaeger_traces(traces, tmp_path, name, spans, mean, p95):
    profile = ingest("jaeger", traces / f"jaeger/{name}_load25.tar.gz", tmp_path / "p")
    latencies = replayed_latencies(profile)
    assert (profile.metadata["ledger"]["kept"], len(latencies)) == (spans, 1000)
    assert [latencies.mean(), sorted(latencies)[949]] == pytest.approx([mean, p95], rel=1e-3)
    if name == "hotel":
        assert (profile.metadata["findings"]["calls"], len(set(profile.families()["family"]) - {WAITING})) == (6000, 6)


def test_real_otlp_traces(traces, tmp_path):
    facts = ingest("otlp", traces / "otlp/demo.json", tmp_path / "p").metadata
    assert (facts["ledger"]["kept"], facts["totals"]["jobs"]) == (547, 141)
    assert facts["ledger"]["repaired"]["orphans, whose parent is not in their trace"] == 1


@pytest.mark.parametrize("source", ["jaeger", "jaeger/one-trace.json", "otlp", "zipkin"])
def test_each_real_trace_replays_in_its_own_time(traces, tmp_path, source):
    profile = ingest(source.partition("/")[0], traces / source, tmp_path / "p")
    own = profile.runs().groupby("job")["observed_latency"].max()
    assert replayed_latencies(profile)[own.index].tolist() == pytest.approx(own.tolist(), rel=0.01)


def test_archives_that_are_left_out_of_a_folder_are_named(traces, tmp_path):
    with pytest.warns(ColdchainWarning, match="hotel_load25.tar.gz and 1 more is left out"):
        ingest("jaeger", traces / "jaeger", tmp_path / "p")
