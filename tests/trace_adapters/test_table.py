import io
import tempfile
from functools import partial
from pathlib import Path

import pandas as pd
import pytest
from hypothesis import example, given
from hypothesis import strategies as st

from coldchain import ColdchainError, ColdchainWarning, Profile, generate, ingest
from coldchain.files import cells
from tests.support.command import command_json

LOG = """when,fn,took,mem,trace,span,after,init
2024-03-13 10:00:00.5,resize,1200.5,512,r1,a,,300
2024-03-13 10:00:02.0,store,40,128,r1,b,a,0
2024-03-14 11:00:00.0,resize,900,1024,r2,a,,500
"""
COLUMNS = {
    "time": "when",
    "function": "fn",
    "duration": "took:ms",
    "memory": "mem:MB",
    "request": "trace",
    "task": "span",
    "parents": "after",
    "cold-start": "init:ms",
}


def read(tmp_path, text, name="log.csv", **options):
    (tmp_path / name).write_bytes(text if isinstance(text, bytes) else text.encode())
    return ingest("table", tmp_path / name, tmp_path / "p", **options)


def replayed(profile):
    frame = generate(profile, replay=True).to_frame()
    return frame.assign(parents=frame["parents"].map(list)).to_numpy().tolist()


def as_frame():
    return pd.read_csv(io.StringIO(LOG), parse_dates=["when"])


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("log.csv", LOG),
        ("log.csv", "\ufeffMy calls\r\n\r\n" + LOG.replace("when,fn", "When, FN").replace("\n", "\r\n,,,\r\n")),
        (
            "log.csv",
            LOG.replace(",", ";")
            .replace("1200.5", "1.200,5")
            .replace("2024-03-13", "13.03.2024")
            .replace("2024-03-14", "14.03.2024"),
        ),
        (
            "log.tsv",
            LOG.replace(",", "\t")
            .replace("1200.5", "1,200.5")
            .replace("2024-03-13", "3/13/2024")
            .replace("2024-03-14", "Mar 14 2024"),
        ),
        ("log.jsonl", as_frame().to_json(orient="records", lines=True, date_format="iso")),
        ("log.parquet", as_frame().to_parquet()),
    ],
    ids=["plain", "windows", "german", "american", "json", "parquet"],
)
def test_every_form_of_a_log_gives_the_same_instance(tmp_path, name, text):
    profile = read(tmp_path, text, name, columns=COLUMNS)
    assert replayed(profile) == [
        ["r1", "a", "resize", 0, 1_200_500, 1024, 400_000, []],
        ["r1", "b", "store", 0, 40_000, 128, 400_000, ["a"]],
        ["r2", "a", "resize", 89_999_500_000, 900_000, 1024, 400_000, []],
    ]
    assert generate(profile).metadata["origins"]["setup"] == "measured"


def test_columns_named_after_their_roles_need_no_mapping(tmp_path):
    runs = read(tmp_path, "Function,Start (s),End (s)\nf,1700000000,1700000002\nf,1700000005,1700000005\n").runs()
    assert list(runs["duration"]) == [2_000_000, 500_000]


def test_bad_rows_are_counted_and_announced(tmp_path):
    with pytest.warns(ColdchainWarning, match="Left out"):
        ledger = read(tmp_path, "function,duration_ms\nf,1\nf,\n,2\nf,-3\nf,N/A\n").metadata["ledger"]
    assert (ledger["read"], ledger["kept"], sorted(ledger["dropped"].values())) == (5, 1, [1, 3])


@pytest.mark.parametrize(
    ("text", "options", "message"),
    [
        ("function,duration\nf,1\n", {}, "'duration' has no unit"),
        ("name,ms\nf,1\n", {}, "--column function="),
        ("function,latency\nf,1\n", {"columns": {"duration": "latncy:ms"}}, "Did you mean 'latency'"),
        ("function,latency\nf,1\n", {"columns": {"duraton": "latency:ms"}}, "Did you mean 'duration'"),
        ("function,duration_ms\nf,1\nf,fast\n", {}, "Line 3: the duration_ms 'fast' is not a number"),
        ("function;duration_ms\nf;1.234\n", {}, "Line 2.*decimal or thousands"),
        ("function,duration_ms\nf,1,5\n", {}, "Line 2 has 3 cells"),
        ('function,duration_ms\n"f,1\ng,2\nh,3\n', {}, "quote"),
        ("function,duration_s,time\nf,1,01/02/2024 10:00\n", {}, "--date-order"),
        ("function,duration_s,time\nf,1,13/02/2024\nf,1,02/13/2024\n", {}, "Line 3.*other way round"),
        ("function,duration_s,time\nf,1,2024-01-01T10:00Z\nf,1,2024-01-01T10:00\n", {}, "Line 3.*no time zone"),
        ("function,duration_s,time_s\nf,1,1700000000000\n", {}, "Is its unit really s"),
        ("function,duration_s\ncafé,1\n".encode("cp1252"), {}, "Save it as UTF-8"),
        ("function,duration_s\n", {}, "no rows"),
        ("function,duration_s\nf,1\ng,2\nTotal,3\n", {}, "Line 4 looks like a total"),
    ],
)
def test_a_doubtful_log_is_refused_with_the_cause(tmp_path, text, options, message):
    with pytest.raises(ColdchainError, match=message):
        read(tmp_path, text, **options)


def test_options_settle_what_a_file_cannot(tmp_path):
    text = "function,duration_s,time\ncafé,1,01/02/2024\ncafé,1,02/02/2024\n".encode("utf-16")
    runs = read(tmp_path, text, date_order="dmy", encoding="utf-16").runs()
    assert (runs["family"][0], runs["start"].diff()[1]) == ("café", 86_400e6)


@pytest.mark.parametrize("title", ["timestamp", "memory_used_mb", "request", "parent_id", "init_duration_ms"])
def test_an_unused_column_that_looks_like_a_role_is_pointed_out(tmp_path, title):
    with pytest.warns(ColdchainWarning, match=f"{title!r} is not used"):
        profile = read(tmp_path, f"function,duration_ms,{title}\nf,1,7\nf,2,7\n")
    assert profile.metadata["totals"]["jobs"] == 2


def test_cold_flags_are_no_setup_times_and_applications_keep_their_functions_apart(tmp_path):
    families = read(tmp_path, "app,function,duration_ms,cold_start\nshop,main,1,1\nvideo,main,2,0\n").families()
    assert list(families["family"]) == ["shop/main", "video/main"]
    assert "setup" not in families


def test_javascript_dates_across_a_change_of_clocks(tmp_path):
    text = (
        "function,duration_s,time\nf,1,Sun Mar 31 2024 01:59:00 GMT+0100 (CET)\nf,1,Sun Mar 31 2024 03:01:00 GMT+0200\n"
    )
    assert read(tmp_path, text).runs()["start"].diff()[1] == 120e6


def test_a_profile_inside_its_source_is_not_read_as_a_log(tmp_path):
    (tmp_path / "log.csv").write_text("function,duration_s\nf,1\n")
    assert [len(ingest("table", tmp_path, tmp_path / "p").runs()) for _ in range(2)] == [1, 1]


def test_a_replay_cut_short_keeps_the_first_tasks_of_its_last_job(tmp_path):
    profile = read(tmp_path, "request_id,function,parents,duration_s\nr,c,b,1\nr,a,,1\nr,b,a,1\n")
    assert list(next(generate(profile, replay=True, tasks=2).graphs()).edges) == [("a", "b")]


def test_names_that_look_alike_and_thousands_that_another_column_settles(tmp_path):
    with pytest.warns(ColdchainWarning, match="count as two functions"):
        families = read(
            tmp_path, "function;duration_s;memory_mb\ncaf\u00e9;1,5;2.048\ncafe\u0301;2;64\nCAF\u00c9;2;64\n"
        ).families()
    assert families[["runs", "memory"]].to_numpy().tolist() == [[2, 2048], [1, 64]]


def test_the_hash_covers_all_that_a_profile_holds_and_nothing_of_its_file(tmp_path):
    def hashed(functions="aabb", memory="1212", requests="wxyz", separator=","):
        rows = [
            ("function", "duration_s", "memory_mb", "request_id"),
            *zip(functions, "1111", memory, requests, strict=True),
        ]
        return read(tmp_path, "\n".join(map(separator.join, rows))).metadata["hash"]

    assert hashed() == hashed(separator=";")
    assert len({hashed(), hashed("abab", "1122"), hashed(memory="2121"), hashed(requests="xwyz")}) == 4


@pytest.mark.parametrize(
    ("name", "text", "flags"),
    [
        ("log.csv", "function,duration\nf,0.25s\nf,750 ms\n", ""),
        ("log.csv", "function;duration_ms\nf;0,25 s\nf;750\n", ""),
        ("log.csv", "Run 7\nid,took_ms\nx,250\ny,750\n", "--function f --column duration=took_ms"),
        ("log.csv", "f;250\nf;750\n", "--header function,duration_ms"),
        ("log.csv", "Function,Duration_ms\nf,250\nf,750\n", "--header function,duration_ms"),
        ("log.csv", "function,kind,duration_ms\nf,all,250\nf,tls,n/m\nf,all,750\n", "--where kind=all"),
        ("log.json", '[\n{"function": "f",\n"duration_ms": 250},\n{"function": "f", "duration_ms": "750"}\n]', ""),
        (
            "log.json",
            '{"n": 2, "rows": [{"function": "f", "duration": "0.25s"},\n{"function": "f", "duration": ".75s"}]}',
            "",
        ),
        ("log.json", '{"function": "f",\n"duration_ms": 250}{"function": "f", "duration_ms": 750}', ""),
    ],
)
def test_logs_as_people_have_them(tmp_path, name, text, flags):
    (tmp_path / name).write_text(text)
    ledger = command_json(f"ingest table {tmp_path / name} {flags} -o {tmp_path}/p")["ledger"]
    assert Profile.load(tmp_path / "p").runs()[["family", "duration"]].to_numpy().tolist() == [
        ["f", 250_000],
        ["f", 750_000],
    ]
    assert ledger["read"] == 2 + ("--where" in flags)


@pytest.mark.parametrize(
    ("text", "options", "message"),
    [
        ("function,duration\nf,1s\nf,2\n", {}, "Line 3.*no unit, but other rows do"),
        ("function,duration\nf,1s\nf,2kg\n", {}, "Line 3.*not an amount of time"),
        ("function,duration_s,c\nf,1,1\nf,1,0\n", {"columns": {"cold-start": "c"}}, "--column cold=c"),
        ("function,duration_s,c\nf,1,1\nf,1,0\n", {"columns": {"cold-start": "c:s"}}, "--column cold=c"),
        ("function,duration_s,c\nf,1,1\nf,1,80\n", {"columns": {"cold": "c"}}, "Line 3.*not a flag"),
        ("function,duration_s\nf,1\n", {"where": {"function": "g"}}, "matches none of the 1 rows"),
        ("f,1\n", {"header": "function,duration_s,time"}, "names 3 columns, but the rows have 2"),
        ("function,duration_s\nf,1\n", {"encoding": "hex"}, "Unknown encoding"),
    ],
)
def test_doubtful_cells_and_options_are_refused_with_the_cause(tmp_path, text, options, message):
    with pytest.raises(ColdchainError, match=message):
        read(tmp_path, text, **options)


def test_hints_name_a_cold_flag_and_mixed_metrics_but_no_requested_duration(tmp_path, recwarn):
    read(tmp_path, "function,duration_ms,requestedDuration,was_cold,metric_name\nf,1,5,1,a\nf,2,6,0,b\n")
    first, second = (str(warning.message) for warning in recwarn)
    assert "--column cold=was_cold" in first and "--where metric_name=" in second


def test_a_summarys_remake_line_remakes_it(tmp_path):
    (tmp_path / "log.csv").write_text("my fn,took,ok\nf,1,y\nf,3,n\n")
    flags = "--column 'function=my fn' --column duration=took:ms --where ok=y --summary"
    first = command_json(f"ingest table {tmp_path}/log.csv {flags} -o {tmp_path}/a")
    line = first["remake"].removeprefix("coldchain").replace("SOURCE", f"{tmp_path}/log.csv")
    assert command_json(line.replace("PROFILE", f"{tmp_path}/b"))["hash"] == first["hash"]


def in_small_pieces(patch):
    for name, size in (
        ("coldchain.files.cells.BLOCK_CHARACTERS", 40),
        ("trace_adapters.logs.sheets.BLOCK_ROWS", 2),
        ("trace_adapters.logs.slimming.SAMPLE_ROWS", 2),
        ("trace_adapters.logs.batches.BATCH_ROWS", 3),
    ):
        patch.setattr(name, size)


STEPS = st.tuples(
    st.sampled_from(["f", "g, h", "two\nlines", 'a "b"']),
    st.sampled_from(["shop", "mail", None]),
    st.sampled_from(["r1", "r2", "q2", "r3", None]),
    st.integers(0, 50).map(lambda tenths: tenths / 10 + 0.000001),
    st.integers(-1, 900),
)


@given(st.lists(STEPS, max_size=25), st.sampled_from(["csv", "jsonl", "parquet"]))
def test_a_log_read_in_pieces_is_the_log_read_whole(steps, form):
    log = pd.DataFrame(
        [*steps, ("f", None, "q", 0.5, 7)], columns=["function", "app", "request_id", "time_s", "duration_us"]
    )
    log["note"] = "unused"
    with tempfile.TemporaryDirectory() as folder, pytest.MonkeyPatch.context() as patch:
        path = Path(folder, f"log.{form}")
        writers = {"csv": log.to_csv, "jsonl": partial(log.to_json, orient="records", lines=True)}
        writers.get(form, log.to_parquet)(path)
        whole = ingest("table", path, Path(folder, "whole"))
        in_small_pieces(patch)
        pieces = ingest("table", path, Path(folder, "pieces"))
        assert replayed(pieces) == replayed(whole)
        assert pieces.metadata["ledger"] == whole.metadata["ledger"]
        pd.testing.assert_frame_equal(pieces.families(), whole.families())


def test_a_long_log_that_begins_with_durations_of_0_takes_its_clock_from_the_rest(tmp_path, monkeypatch):
    in_small_pieces(monkeypatch)
    log = pd.DataFrame({"function": "f", "duration_ms": [0] * 4 + [7]})
    assert list(ingest("table", log, tmp_path / "p").runs()["duration"]) == [500] * 4 + [7000]


@given(st.lists(st.text('ab1,"\n\r ', max_size=8).map(lambda text: f"{text},x\n"), max_size=6).map("".join))
@example('"\r",x\n')
def test_the_quick_reader_takes_only_what_it_reads_as_the_careful_one_does(text):
    if quick := cells._regular_rows(text, 2, ",", 0):
        careful = cells._any_rows(text, io.StringIO(), 2, ",", 0)
        for ours, expected in zip(quick[0], careful[0], strict=True):
            # Only the careful one skips leading spaces, which both lose when cells are trimmed.
            assert [cell.as_py().lstrip(" ") for cell in ours] == [cell.as_py().lstrip(" ") for cell in expected]
        assert (quick[1].tolist(), quick[2]) == (careful[1].tolist(), careful[2])


def test_a_late_mistake_is_blamed_on_its_line_and_a_late_comma_settles_the_column(tmp_path, monkeypatch):
    in_small_pieces(monkeypatch)
    rows = "function,duration_ms\n" + 'f,1.250\n\n"g\nh",2.500\n' * 10
    assert read(tmp_path, rows + 'f,"3,5"\n').runs()["duration"].tolist()[-2:] == [2_500_000, 3500]
    with pytest.raises(ColdchainError, match="Line 42: the duration_ms 'soon'"):
        read(tmp_path, rows + "f,soon\n")


def test_a_duration_of_zero_among_round_ones_is_not_made_long_in_silence(tmp_path):
    (tmp_path / "log.csv").write_text("function,duration_ms\nf,0\nf,100\nf,200\n")
    with pytest.warns(ColdchainWarning, match="those of 0 were taken as 50 ms"):
        profile = ingest("table", tmp_path / "log.csv", tmp_path / "p")
    assert profile.runs()["duration"].tolist() == [50_000, 100_000, 200_000]
