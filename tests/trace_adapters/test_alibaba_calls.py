"""Alibaba's call graphs: the real samples, the rules on rows made for them, and copies saved again."""

import io
import tarfile

import pandas as pd
import pytest

from coldchain import ColdchainError, ColdchainWarning, generate, ingest, schedule
from tests.support.made_up_traces import call_graphs

HEADER = "traceid,timestamp,rpcid,um,rpctype,dm,interface,rt\n"


def from_rows(folder, *rows):
    (folder / "t.csv").write_text(HEADER + "".join(f"{row}\n" for row in rows))
    return ingest("alibaba-calls", folder / "t.csv", folder / "p")


def latencies(profile):
    run = schedule(generate(profile, replay=True, setup="0"), platform={}, policy="fifo")
    return run.jobs.set_index("job")["latency"] / 1000


def steps(profile):
    return [(run.family, run.duration / 1000) for run in profile.runs().itertuples()]


@pytest.mark.parametrize(("year", "counts"), [(2021, (967, 24, 768, 17)), (2022, (1000, 103, 838, 196))])
def test_the_samples_have_the_known_counts_and_each_trace_replays_to_its_length(traces, tmp_path, year, counts):
    path = traces / "alibaba-calls" / f"{year}.csv.gz"
    profile = ingest("alibaba-calls", path, tmp_path / "p")
    ledger, findings = profile.metadata["ledger"], profile.metadata["findings"]
    assert (ledger["read"], *ledger["dropped"].values(), findings["call_ids"], findings["traces"]) == counts
    rows = pd.read_csv(path)
    own = rows.assign(end=rows["timestamp"] + rows["rt"].abs()).groupby("traceid")
    excess = latencies(profile) - (own["end"].max() - own["timestamp"].min())
    assert len(excess) == counts[-1] and excess.between(0, 0.55).all()  # a row of 0 ms counts as half of one
    summary = ingest("alibaba-calls", path, tmp_path / "s", summary=True)
    for source in (profile, summary):
        assert generate(source, draw="jobs", tasks=500, rate="9/s").columns.parents.size
        assert generate("bundled:azure-2019", shapes_from=source, draw="jobs", tasks=500).columns.parents.size
    assert not profile.metadata["redistributable"]


def test_two_rows_are_one_call_a_store_is_a_wait_and_a_message_is_not_waited_for(tmp_path):
    rows = ["t,0,0,USER,http,a,,30", "t,5,0.1,a,rpc,(?),,12", "t,6,0.1,a,rpc,b,,-10", "t,8,0.1.1,b,db,d,,3"]
    profile = from_rows(tmp_path, *rows, "t,20,0.10,a,mq,c,,-5")
    assert steps(profile) == [("a", 6), ("b", 2), ("(waiting)", 3), ("b", 5), ("a", 4), ("c", 5), ("a", 10)]
    assert list(profile.runs()["parents"].iloc[-1]) == [4]


def test_a_missing_parent_is_rebuilt_and_a_lost_name_comes_from_its_calls(tmp_path):
    rows = ["t,0,0,USER,http,NAN,,30", "t,2,0.1,a,mc,m,,1", "t,10,0.2.1,b,rpc,c,,2", "t,15,0.2.2,b,rpc,c,,2"]
    profile = from_rows(tmp_path, *rows)
    assert steps(profile)[:6] == [("a", 2), ("(waiting)", 1), ("a", 7), ("c", 2), ("b", 3), ("c", 2)]
    repaired = profile.metadata["ledger"]["repaired"]
    assert repaired["missing parents, rebuilt from the calls that they made"] == 1
    assert repaired["lost names, taken from the calls that they made"] == 1


def test_bad_rows_are_counted_and_a_loss_that_falls_on_large_traces_is_warned_of(tmp_path):
    large = [f"big,{n},0.{n + 1},a,rpc,b,,{'None' if n % 2 else 1}" for n in range(120)]
    with pytest.warns(ColdchainWarning, match="mostly from large traces: 50%"):
        profile = from_rows(tmp_path, *large, "t,0,0,,http,a,,3", "t,0,0,,http,a,x,y,3", ",0,0,,http,a,,3")
    assert profile.metadata["ledger"]["dropped"] == {
        "lines with too many or too few cells": 1,
        "rows with no id or time": 60,
        "rows with no trace": 1,
    }


def test_a_window_keeps_whole_the_traces_that_begin_in_it(tmp_path):
    call_graphs(30).to_csv(tmp_path / "t.csv", index=False)
    profile = ingest("alibaba-calls", tmp_path / "t.csv", tmp_path / "p", window="100ms-150ms")
    assert latencies(profile).to_dict() == {f"T_{number}": 45 for number in range(10, 15)}


def test_copies_saved_again_give_the_same_profile(tmp_path):
    rows = call_graphs(20)
    clean, (first, second) = rows.to_csv(index=False), (rows[:77], rows[77:])
    copies = {
        "clean": clean,
        "indexed": rows.to_csv(),
        "semicolons": "\ufeff" + rows.to_csv(index=False, sep=";", decimal=",", lineterminator="\r\n"),
        "no header": rows.to_csv(index=False, header=False),
        "titled": "Call graphs\n\n" + rows[rows.columns[::-1]].rename(columns=str.upper).to_csv(index=False, sep="\t"),
        "joined": first.to_csv(index=False) + ",,,,,,,,,,\n\n" + second.to_csv(index=False),
    }
    for name, text in copies.items():
        (tmp_path / f"{name}.csv").write_text(text)
    (tmp_path / "folder").mkdir()
    for number, part in enumerate((second, first)):
        with tarfile.open(tmp_path / f"folder/CallGraph_{number}.tar.gz", "w:gz") as archive:
            data, member = part.to_csv(index=False).encode(), tarfile.TarInfo(f"CallGraph_{number}.csv")
            member.size = len(data)
            archive.addfile(member, io.BytesIO(data))
    sources = [*(f"{name}.csv" for name in copies), "folder"]
    facts = {source: ingest("alibaba-calls", tmp_path / source, tmp_path / "p").metadata for source in sources}
    assert all((own["hash"], own["ledger"]["read"]) == (facts["clean.csv"]["hash"], 200) for own in facts.values())


def test_what_a_spreadsheet_has_rounded_is_not_misread(tmp_path):
    with pytest.raises(ColdchainError, match="a spreadsheet has rounded"):
        from_rows(tmp_path, "t,3.46432E+07,0,,http,a,,3")
    with pytest.warns(ColdchainWarning, match="none has 0.10"):
        from_rows(
            tmp_path, *(f"t{n},{step},{float(f'0.{step}')},a,rpc,b,,1" for n in range(3) for step in range(1, 12))
        )


def test_a_stray_quote_does_not_hide_the_rows_after_it(tmp_path):
    with pytest.raises(ColdchainError, match="opens a quote"):
        from_rows(tmp_path, "t,0,0,,http,a,,3", 'u,0,0,,http,a,"i,3', "v,0,0,,http,a,,3")
