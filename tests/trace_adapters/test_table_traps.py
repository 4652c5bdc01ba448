"""Logs whose rows are not one plain call each, or whose times are not what they seem."""

import gzip

import pytest

from coldchain import ColdchainError, ingest
from tests.support.doubts import told_when_simulating

AT = "2026-02-03 08:00:00.125"


def read(folder, text, name="log.csv", **options):
    (folder / name).write_text(text)
    return ingest("table", folder / name, folder / "p", **options)


@pytest.mark.parametrize(
    ("titles", "rows", "kept"),
    [
        ("request_id,note", ["a,x", "a,x", "b,x", "c,", "c,"], 3),
        ("insertId,note", ["a,x", "a,x", "b,x"], 2),
        ("request_id,task_id", ["a,1", "a,1", "a,2"], 2),
        ("request_id,item", ["a,1", "a,2"], 2),
        ("request_id,memory_mib", ["a,1", "a,2", "a,2"], 3),  # alike steps of one request
        ("user,note", ["a,x", "a,x"], 2),
    ],
)
def test_a_row_that_repeats_with_its_id_counts_once(tmp_path, titles, rows, kept):
    profile = read(tmp_path, f"time,function,duration_ms,{titles}\n" + "".join(f"{AT},f,5,{row}\n" for row in rows))
    ledger = profile.metadata["ledger"]
    assert (ledger["read"], ledger["kept"], len(profile.runs())) == (len(rows), kept, kept)


@pytest.mark.parametrize(
    ("text", "said"),
    [
        (f"time,function,duration_ms\n{AT},f,5\n{AT},f,5\n", "logged twice"),
        ("function,duration_ms,itemCount\nf,5,1\nf,6,20\n", "log is sampled"),
        ("function,duration_ms,status\nf,5,200\nf,0,0\nf,1,429\n", "failed or timed out: 2"),
        ("function,duration_ms,annotations.kind\nf,5,sequence\ng,5,go\n", "OpenWhisk's sequences"),
        ("function,duration_ms,time_ms\nf,5,1770000000\nf,5,1770000009\n", "January 1970"),
        ("function,duration_ms,time_us\nf,5,1770000000000\nf,5,1770000009000\n", "January 1970"),
        ("function,duration_ms,time\n" + "f,5,2026-02-03 08:01\nf,6,2026-02-03 08:02\n" * 3, "rounded to 60 s"),
    ],
    ids=["repeats", "sampled", "failed", "sequence", "s as ms", "ms as µs", "minutes"],
)
def test_a_doubt_reaches_whoever_simulates(tmp_path, text, said):
    profile = read(tmp_path, text)
    assert said in told_when_simulating(profile, tmp_path) and len(profile.runs()) == text.count("\n") - 1


def test_a_plain_log_raises_no_doubt(tmp_path):
    rows = "".join(f"f,{5 + row},{1770000000 + 7 * row},1,0\n" for row in range(9))
    assert not read(tmp_path, "function,duration_ms,time_s,itemCount,statusCode\n" + rows).metadata["findings"]


def test_durations_in_several_parts_are_added_up(tmp_path):
    seconds = {"2m 5s": 125, "1h 3m": 3780, "1d 2h": 93600, "1m30.5s": 90.5, "1s 20ms": 1.02, "350ms": 0.35, "2m": 120}
    seconds |= {"00:01:30": 90, "0:00:02.500": 2.5, "1 days 00:00:01": 86401, "1.01:00:00": 90000, "PT1M3S": 63}
    profile = read(tmp_path, "function,duration\n" + "".join(f"f,{text}\n" for text in seconds))
    assert (profile.runs()["duration"] / 1e6).tolist() == list(seconds.values())
    with pytest.raises(ColdchainError, match="'1:30' is not a number"):  # minutes, or hours?
        read(tmp_path, "function,duration\nf,2m 5s\nf,1:30\n")


def test_json_is_read_whatever_its_name(tmp_path):
    assert len(read(tmp_path, '{"function": "f", "duration_ms": 5}\n' * 2, "access.log").runs()) == 2


def test_times_that_a_spreadsheet_rounded_are_refused_but_exact_ones_are_not(tmp_path):
    with pytest.raises(ColdchainError, match=r"Line 2.*rounded by a spreadsheet"):
        read(tmp_path, "function,duration_ms,time_ms\nf,5,1.77001E+12\nf,5,1.77001E+12\n")
    assert len(read(tmp_path, "function,duration_ms,time_ms\nf,5,1.77e+12\nf,5,1.770000000125e+12\n").runs()) == 2


@pytest.mark.parametrize(
    ("adapter", "name", "text"),
    [
        ("azure-2021", "a.txt", "app,func,end_timestamp,duration\né,f,5.0,1.0\n"),
        ("alibaba-2018", "batch_task.csv", "M1,1,j_é,1,Terminated,10,20,100,0.5\n"),
        ("dax", "a.xml", '<?xml version="1.0" encoding="UTF-16"?><adag><job id="1" name="é" runtime="1"/></adag>'),
        (
            "zipkin",
            "a.json",
            '[{"traceId": "1", "id": "1", "name": "é", "timestamp": 1770000000000000, "duration": 5}]',
        ),
    ],
)
def test_every_adapter_takes_an_encoding(tmp_path, adapter, name, text):
    (tmp_path / f"{name}.gz").write_bytes(gzip.compress(text.encode("utf-16")))
    assert len(ingest(adapter, tmp_path / f"{name}.gz", tmp_path / "p", encoding="utf-16").runs()) == 1
