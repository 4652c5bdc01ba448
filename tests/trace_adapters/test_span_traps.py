"""Spans as FaaS platforms and Windows tools write them."""

import json

import pytest

from coldchain import ColdchainError, generate, ingest, simulate
from tests.support.doubts import told_when_simulating

EPOCH = 1_770_000_000_000_000


def otlp_span(trace, name, parent, kind, start, end, **more):
    times = {"startTimeUnixNano": str((EPOCH + start) * 1000), "endTimeUnixNano": str((EPOCH + end) * 1000)}
    return {"traceId": trace, "spanId": name, "parentSpanId": parent, "name": f"/{name}", "kind": kind, **times, **more}


def otlp(*spans, **attributes):
    pairs = [{"key": key.replace("_", ".", 1), "value": {"stringValue": text}} for key, text in attributes.items()]
    return json.dumps({"resourceSpans": [{"resource": {"attributes": pairs}, "scopeSpans": [{"spans": spans}]}]})


def jaeger_trace(name, *more):
    root = {"spanID": "1", "startTime": EPOCH, "duration": 100, "processID": "p"}
    services = {"p": {"serviceName": "front"}, "q": {"serviceName": "back"}}
    return {"traceID": name, "spans": [root, *more], "processes": services}


def read(folder, adapter, text):
    (folder / "spans.json").write_text(text)
    return ingest(adapter, folder / "spans.json", folder / "p")


@pytest.mark.parametrize(
    "documents",
    [
        [{name: jaeger_trace(name) for name in "abc"}],
        [{"data": [jaeger_trace("a")]}, jaeger_trace("b"), [jaeger_trace("c")]],
        [{"data": jaeger_trace("a")}, {"data": [jaeger_trace("b"), jaeger_trace("c")]}],
    ],
)
def test_traces_are_found_wherever_they_lie(tmp_path, documents):
    profile = read(tmp_path, "jaeger", "\n".join(map(json.dumps, documents)))
    assert sorted(profile.runs()["job"]) == ["a", "b", "c"] and profile.metadata["ledger"]["read"] == 3


def test_a_byte_order_mark_a_huge_number_and_upper_case_change_nothing(tmp_path):
    huge = [{"key": "limit", "value": {"doubleValue": 2**64}}]
    first = otlp(otlp_span("0a", "0b", "", 2, 0, 90, attributes=huge), service_name="a")
    profile = read(tmp_path, "otlp", "\ufeff" + first + otlp(otlp_span("0A", "0C", "0B", 2, 20, 50), service_name="b"))
    assert profile.runs()["duration"].tolist() == [20, 30, 40] and profile.metadata["totals"]["jobs"] == 1


FUNCTION = {"faas_name": "api", "faas_instance": "one", "faas_max_memory": str(512 << 20)}
PER_CALL = {"policy": "fifo", "prices": {"call": 1}}


def test_a_functions_routes_are_one_family_with_its_memory(tmp_path):
    spans = [otlp_span(f"{n + 1}", f"{n + 1}", "", 2, n * 10**7, n * 10**7 + 50) for n in range(4)]
    profile = read(tmp_path, "otlp", otlp(*spans, **FUNCTION))
    assert profile.families()[["family", "memory"]].to_numpy().tolist() == [["api", 512]]
    assert simulate(generate(profile, replay=True, setup="1ms"), platform=PER_CALL)["cold_starts"][0] == 1


@pytest.mark.parametrize(("between", "calls"), [(5, 1), (3, 3)], ids=["consumers", "it calls itself"])
def test_spans_within_one_call_of_a_function_are_no_calls(tmp_path, between, calls):
    spans = [("1", "", 2, 0, 90), ("2", "1", between, 10, 80), ("3", "2", 5, 20, 70)]
    profile = read(tmp_path, "otlp", otlp(*(otlp_span("1", *span) for span in spans), **FUNCTION))
    assert simulate(generate(profile, replay=True), platform=PER_CALL)["cost"][0] == calls


@pytest.mark.parametrize(("reference", "last_parents"), [("CHILD_OF", [0, 1]), ("FOLLOWS_FROM", [0])])
def test_a_span_that_only_follows_is_not_waited_for(tmp_path, reference, last_parents):
    child = {"spanID": "2", "startTime": EPOCH + 10, "duration": 50, "processID": "q"}
    trace = jaeger_trace("a", child | {"references": [{"refType": reference, "spanID": "1"}]})
    runs = read(tmp_path, "jaeger", json.dumps(trace)).runs()
    assert list(runs["parents"].iloc[-1]) == last_parents


def test_links_are_counted_and_a_reply_with_errors_is_a_doubt(tmp_path):
    linked = otlp(otlp_span("1", "1", "", 2, 0, 9, links=[{"traceId": "2"}, {"traceId": "3"}]))
    assert (
        read(tmp_path, "otlp", linked).metadata["ledger"]["repaired"]["links to spans other than a parent, ignored"]
        == 2
    )
    for errors in (None, [{"msg": "trace not found"}]):
        profile = read(tmp_path, "jaeger", json.dumps({"data": [jaeger_trace("a")], "errors": errors}))
        assert ("partial" in told_when_simulating(profile, tmp_path)) == bool(errors)


@pytest.mark.parametrize("adapter", ["otlp", "jaeger", "zipkin"])
def test_a_format_that_is_not_read_gets_a_way_on(tmp_path, adapter):
    with pytest.raises(ColdchainError, match=r"otlp reads.*/api/v3.*X-Ray.*execution histories"):
        read(tmp_path, adapter, json.dumps({"Traces": [{"Id": "1-5f", "Segments": []}]}))
