import csv
import gzip
import io
import json
from datetime import UTC, datetime

import pytest

from coldchain import ColdchainError, ColdchainWarning, generate, ingest

# The end in ms, the stream, the duration and the setup.
CALLS = [(1747081854677, "a", 155.03, 420.5), (1747081855900, "a", 80.0, None), (1747081856000, "b", 1200.25, 300.0)]


def stream(letter):
    return f"2025/05/12/[$LATEST]{letter * 32}"


def moment(milliseconds, separator="T", zone="Z"):
    text = datetime.fromtimestamp(milliseconds / 1000, UTC).isoformat(separator, "milliseconds")
    return text.replace("+00:00", zone)


def events(setup_name="Init Duration"):
    for number, (end, letter, duration, setup) in enumerate(CALLS):
        report = f"REPORT RequestId: r-{number}\tDuration: {duration:.2f} ms\tBilled Duration: 9999 ms\t"
        report += "Memory Size: 512 MB\tMax Memory Used: 40 MB\t" + (f"{setup_name}: {setup} ms\t" if setup else "")
        for message in (f"START RequestId: r-{number} Version: $LATEST\n", "took Duration: 5 ms\n", report + "\n"):
            yield {"logStreamName": stream(letter), "timestamp": end, "message": message}


def as_csv(titles, rows):
    text = io.StringIO()
    csv.writer(text).writerows([titles, *rows])
    return text.getvalue()


def insights(rows):
    return json.dumps(
        {"results": [[{"field": key, "value": str(value)} for key, value in row.items()] for row in rows]}
    )


def split_fields():
    for end, letter, duration, setup in CALLS:
        figures = {"@duration": duration, "@initDuration": setup or "", "@memorySize": 512_000_000}
        yield {"@timestamp": moment(end, " ", ""), "@logStream": stream(letter), **figures}


def json_reports():
    for number, (end, letter, duration, setup) in enumerate(CALLS):
        metrics = {"durationMs": duration, "billedDurationMs": 9999, "memorySizeMB": 512}
        record = {"requestId": f"r-{number}", "metrics": metrics | ({"initDurationMs": setup} if setup else {})}
        yield letter, end, json.dumps({"time": moment(end), "type": "platform.report", "record": record})


MESSAGES = [
    {"@timestamp": moment(e["timestamp"], " ", ""), "@message": e["message"], "@logStream": e["logStreamName"]}
    for e in events()
]
FORMS = {
    "array.json": json.dumps(list(events()), indent=2),
    "snapstart.json": json.dumps(list(events("Restore Duration"))),
    "cli.json": json.dumps({"events": list(events()), "searchedLogStreams": []}),
    "console.csv": as_csv(["logStreamName", "timestamp", "message"], [e.values() for e in events()]),
    "tail.txt": "".join(
        f"{moment(e['timestamp'], zone='+00:00')} {e['logStreamName']} {e['message']}" for e in events()
    ),
    "insights.csv": as_csv(MESSAGES[0], [row.values() for row in MESSAGES]),
    "insights.json": json.dumps(MESSAGES),
    "query.json": insights(MESSAGES),
    "fields.csv": as_csv(next(split_fields()), [row.values() for row in split_fields()]),
    "fields.json": insights(split_fields()),
    "wrapped.json": json.dumps(
        [{"logStreamName": stream(letter), "timestamp": end, "message": text} for letter, end, text in json_reports()]
    ),
    "own.log": "\n".join(text for _, _, text in json_reports()),
}


@pytest.mark.parametrize("name", FORMS)
def test_every_form_of_an_export_gives_the_same_calls(tmp_path, name):
    (tmp_path / name).write_text(FORMS[name], newline="")
    profile = ingest("lambda", tmp_path / name, tmp_path / "p", function="resize")
    runs = profile.runs()
    assert runs["duration"].tolist() == [155_030, 1_200_250, 80_000]
    assert runs["setup"].fillna(0).tolist() == [420_500, 300_000, 0] and runs["cold"].tolist() == [True, True, False]
    assert (runs["submit"] - runs["submit"][0]).tolist() == [0, 398_280, 1_718_530]
    assert profile.families()[["family", "memory"]].to_numpy().tolist() == [["resize", 512]]
    assert name == "own.log" or runs["environment"].tolist() == [stream("a"), stream("b"), stream("a")]


def test_overlapping_exports_count_each_call_once_and_files_name_their_functions(tmp_path):
    (logs := tmp_path / "logs").mkdir()
    (logs / "resize.json").write_text(FORMS["array.json"])
    (logs / "resize.csv.gz").write_bytes(gzip.compress(FORMS["console.csv"].encode()))
    with pytest.warns(ColdchainWarning, match="does not name its function"):
        profile = ingest("lambda", logs, tmp_path / "p")
    assert profile.metadata["ledger"]["dropped"]["duplicate REPORT lines"] == 3
    assert profile.families()[["family", "runs"]].to_numpy().tolist() == [["resize", 3]]


def test_the_log_group_names_the_function(tmp_path):
    (tmp_path / "log.json").write_text(json.dumps([row | {"@log": "1:/aws/lambda/thumb"} for row in MESSAGES]))
    assert ingest("lambda", tmp_path / "log.json", tmp_path / "p").families()["family"].tolist() == ["thumb"]


def test_only_a_report_is_a_call_though_other_records_have_durations(tmp_path):
    record = {"requestId": "r-0", "metrics": {"durationMs": 99.0}}
    others = [{"time": moment(CALLS[0][0]), "type": f"platform.{kind}"} for kind in ("runtimeDone", "initReport")]
    others.append({"time": moment(CALLS[0][0]), "level": "INFO"})
    lines = [FORMS["own.log"], *(json.dumps(other | {"record": record}) for other in others)]
    (tmp_path / "own.log").write_text("\n".join(lines))
    profile = ingest("lambda", tmp_path / "own.log", tmp_path / "p", function="f")
    assert len(profile.runs()) == 3 and profile.metadata["ledger"]["dropped"]["other lines than REPORT"] == 3


def test_exports_that_overlap_without_ids_are_warned_of(tmp_path):
    (logs := tmp_path / "logs").mkdir()
    for name in ("fields.csv", "fields.json"):
        (logs / name).write_text(FORMS[name], newline="")
    with pytest.warns(ColdchainWarning, match="as another: 3"):
        ingest("lambda", logs, tmp_path / "p", function="f")


def test_another_functions_calls_never_take_the_chosen_name_in_silence(tmp_path):
    (logs := tmp_path / "logs").mkdir()
    (logs / "named.json").write_text(json.dumps([row | {"@log": "1:/aws/lambda/thumb"} for row in MESSAGES[:3]]))
    with pytest.warns(ColdchainWarning, match="function is 'thumb'"):
        ingest("lambda", logs, tmp_path / "p", function="resize")
    (logs / "unnamed.json").write_text(json.dumps(MESSAGES[3:]))
    with pytest.raises(ColdchainError, match="the export names thumb"):
        ingest("lambda", logs, tmp_path / "q", function="resize")


def test_text_with_no_times_has_no_arrivals_and_other_text_is_refused(tmp_path):
    (tmp_path / "log.txt").write_text("".join(event["message"] for event in events()))
    profile = ingest("lambda", tmp_path / "log.txt", tmp_path / "p", function="f")
    assert profile.metadata["origins"]["arrival"] == "synthesized" and len(generate(profile, replay=True)) == 3
    (tmp_path / "log.txt").write_text("Nothing of Lambda's\n")
    with pytest.raises(ColdchainError, match="REPORT lines"):
        ingest("lambda", tmp_path / "log.txt", tmp_path / "q")


@pytest.mark.parametrize(
    ("name", "calls", "microseconds", "cold", "environments", "unfinished"),
    [
        ("aws_5", 600, 93_193_550, 0, 1, None),
        ("aws_15", 1799, 276_822_140, 1, 4, 1),
        ("aws_30", 3599, 552_649_950, 3, 7, 1),
    ],
)
def test_real_logs(traces, tmp_path, name, calls, microseconds, cold, environments, unfinished):
    profile = ingest("lambda", traces / f"lambda-logs/{name}.json.gz", tmp_path / "p", function="f")
    runs = profile.runs()
    assert (len(runs), runs["duration"].sum(), runs["cold"].sum()) == (calls, microseconds, cold)
    assert runs["environment"].nunique() == environments
    assert profile.metadata["ledger"]["dropped"].get("START lines with no REPORT") == unfinished
