"""Lambda's logs, where a REPORT line alone would mislead."""

import json
from datetime import UTC, datetime

import pytest

from coldchain import ColdchainError, ingest
from tests.support.doubts import told_when_simulating

STREAM, EPOCH = "2026/02/03/[7]" + "c" * 32, 1_770_000_000_000


def report(request, duration, more=""):
    return (
        f"REPORT RequestId: {request}\tDuration: {duration:.2f} ms\tBilled Duration: 1 ms\tMemory Size: 128 MB\t{more}"
    )


def moment(ms):
    return datetime.fromtimestamp((EPOCH + ms) / 1000, UTC).isoformat(timespec="milliseconds")


def tail(events):
    return "".join(f"{moment(ms)} {STREAM} {message}\n" for ms, message in events)


def console(events):
    return "timestamp,message\n" + "".join(f'{EPOCH + ms},"{message}\n"\n' for ms, message in events)


def reply(events, **more):
    return json.dumps({"events": [{"timestamp": EPOCH + ms, "message": text} for ms, text in events], **more}, indent=1)


def read(folder, text, encoding="utf-8", **options):
    (folder / "export.txt").write_text(text, encoding)
    options |= {} if encoding == "utf-8" else {"encoding": encoding}
    return ingest("lambda", folder / "export.txt", folder / "p", function="f", **options)


def calls_in(profile):
    """Arrival from the first, setup and duration in ms, and whether it was cold."""
    runs = profile.runs()
    times = runs[["submit", "setup", "duration"]].fillna(0).assign(submit=runs["submit"] - runs["submit"].min()) / 1000
    return [(*row, cold) for row, cold in zip(times.itertuples(index=False), runs["cold"], strict=True)]


PLAIN = [(500, report("a", 30, "Init Duration: 400 ms")), (45_130, report("b", 60))]
PLAIN_CALLS = [(0, 400, 30, True), (45_000, 0, 60, False)]


@pytest.mark.parametrize("form", [tail, console, reply])
class TestSetups:
    def test_an_init_that_timed_out_runs_again_inside_the_call(self, tmp_path, form):
        events = [
            (10_000, "INIT_REPORT Init Duration: 10000.00 ms\tPhase: init\tStatus: timeout"),
            (12_950, "START RequestId: a Version: 7"),
            (13_000, report("a", 3000)),
            (20_040, report("b", 40)),
        ]
        assert calls_in(read(tmp_path, form(events))) == [(0, 12_950, 50, True), (20_000, 0, 40, False)]

    @pytest.mark.parametrize("end", ["Status: timeout", "Status: error\tError Type: Runtime.ExitError"])
    def test_the_call_after_a_timeout_or_a_crash_is_cold(self, tmp_path, form, end):
        profile = read(tmp_path, form([PLAIN[0], (9070, report("b", 3000, end)), (20_500, report("c", 430))]))
        assert calls_in(profile) == [PLAIN_CALLS[0], (6000, 0, 3000, False), (20_000, 400, 30, True)]
        assert form is not tail or profile.runs()["environment"].nunique() == 2
        assert "failed or timed out: 1" in told_when_simulating(profile, tmp_path)

    def test_an_environment_that_was_set_up_ahead_makes_no_call_wait(self, tmp_path, form):
        events = [(0, "INIT_START Runtime Version: 1"), (90_030, report("a", 30, "Init Duration: 2000 ms"))]
        assert calls_in(read(tmp_path, form([*events, (95_030, report("b", 30))]))) == [
            (0, 0, 30, False),
            (5000, 0, 30, False),
        ]

    def test_an_init_just_before_its_call_is_a_cold_start(self, tmp_path, form):
        assert calls_in(read(tmp_path, form([(60, "INIT_START Runtime Version: 1"), *PLAIN]))) == PLAIN_CALLS


def test_timeouts_among_streams_that_are_not_named_are_a_doubt(tmp_path):
    events = [(900, report("a", 900, "Status: timeout")), (950, report("b", 800)), (5000, report("c", 300))]
    profile = read(tmp_path, console(events))
    assert not profile.runs()["cold"].any() and "names no log streams" in told_when_simulating(profile, tmp_path)


def insights(init_title, warm):
    rows = [f"{moment(500)},30,400", f"{moment(45_130)},60,{warm}"]
    return "\n".join([f"@timestamp,@duration,{init_title}", *rows])


@pytest.mark.parametrize(
    "text",
    [
        tail([(500, "REPORT RequestId: a\tInit Duration: 400 ms\tDuration: 30 ms\tBilled Duration: 99 ms"), PLAIN[1]]),
        insights("@initDuration", "0"),
        insights("@Init Duration", ""),
        "".join(f"{STREAM} {moment(ms)[:-6]} {message}\n" for ms, message in PLAIN),
        "".join(f"EVENTS\t3{'8' * 55}\t{EPOCH + 3 * ms}\t{STREAM}\t{text}\n\t{EPOCH + ms}\n" for ms, text in PLAIN),
        console([PLAIN[0], (600, "- step"), PLAIN[1], (50_000, "a, b")]).replace('"- step', "'\"- step"),
        tail(PLAIN).replace(" ", "\xa0"),
    ],
    ids=[
        "init first",
        "0 for warm",
        "titles in words",
        "sam logs",
        "--output text",
        "the console's apostrophe",
        "nbsp",
    ],
)
def test_other_spellings_give_the_same_calls(tmp_path, text):
    assert calls_in(read(tmp_path, text)) == PLAIN_CALLS


def test_an_encoding_and_a_date_order_can_be_given(tmp_path):
    assert calls_in(read(tmp_path, reply(PLAIN), "utf-16")) == PLAIN_CALLS
    with pytest.raises(ColdchainError, match="--encoding utf-16"):
        ingest("lambda", tmp_path / "export.txt", tmp_path / "p")
    text = f'timestamp,message\n01/02/2026 10:00:00,"{report("a", 5)}"\n02/02/2026 10:00:00,"{report("b", 5)}"\n'
    assert calls_in(read(tmp_path, text, date_order="dmy"))[1][0] == 86_400_000


def results(**more):
    rows = [[{"field": "@timestamp", "value": moment(ms)}, {"field": "@message", "value": text}] for ms, text in PLAIN]
    return json.dumps({"results": rows, "statistics": {"recordsMatched": 2.0}, "status": "Complete"} | more)


@pytest.mark.parametrize(
    ("text", "said"),
    [
        (reply(PLAIN, nextToken="more"), "export is partial"),
        (results(status="Running"), "export is partial"),
        (results(statistics={"recordsMatched": 9.0}), "export is partial"),
        ("\n".join(message for _, message in PLAIN), "has no times"),
        (f"@timestamp,@duration\n{moment(0)},5\n", "marks a cold start"),
    ],
    ids=["next token", "running", "more matched", "no times", "no init column"],
)
def test_what_an_export_lacks_is_told_to_whoever_simulates(tmp_path, text, said):
    assert said in told_when_simulating(read(tmp_path, text), tmp_path)


@pytest.mark.parametrize("text", [results(), reply(PLAIN[:1], nextToken="more") + reply(PLAIN[1:])])
def test_a_whole_export_raises_no_doubt(tmp_path, text):
    assert "partial" not in told_when_simulating(read(tmp_path, text), tmp_path)


def test_times_that_a_spreadsheet_rounded_are_refused(tmp_path):
    text = console(PLAIN).replace(str(EPOCH + 500), "1.77E+12").replace(str(EPOCH + 45_130), "1.77001E+12")
    with pytest.raises(ColdchainError, match="rounded by a spreadsheet"):
        read(tmp_path, text)


@pytest.mark.parametrize("kept", [40, 47, 60, 90, -3])
def test_a_cut_file_is_called_cut(tmp_path, kept):
    with pytest.raises(ColdchainError, match="The file is cut"):
        read(tmp_path, reply(PLAIN)[:kept])


def test_times_in_seconds_are_read_as_seconds(tmp_path):
    text = console([(0, report("a", 5)), (7000, report("b", 5))]).replace('000,"', ',"')
    assert calls_in(read(tmp_path, text))[1][0] == 7000
