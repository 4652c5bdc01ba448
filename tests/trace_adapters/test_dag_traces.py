"""Alibaba and WfFormat."""

import json
import tarfile

import pytest

from coldchain import ColdchainError, ColdchainWarning, generate, ingest

HEADER = "task_name,instance_num,job_name,task_type,status,start_time,end_time,plan_cpu,plan_mem\n"


def row(name, job="good", start=100, end=110, status="Terminated", memory=0.5):
    return f"{name},1,{job},1,{status},{start},{end},100,{memory}\n"


GOOD = [
    row("R2_9"),
    row("M9", end=107),
    row("M7_Stg3", end=100),
    row("task_MTM0", memory=-1),
    row("MergeTask", memory=101),
]
BAD = [
    *(row("M1", "running", status="Running"), row("R2_1", "running")),
    *(row(("J99" + "_1" * 30)[:50], "cut"), row("M1", "cut")),
    row("M1", "unfinished", end=0),
    *(row("R1_2", "cycle"), row("R2_1", "cycle")),
    row("R2_1", "orphan"),
    *(row("M1", "twice"), row("R1", "twice")),
]


def test_alibaba_right_answer_and_replay(traces, tmp_path):
    profile = ingest("alibaba-2018", traces / "alibaba-2018", tmp_path / "p")
    frame = generate(profile, replay=True).to_frame()
    assert (frame["job"].nunique(), len(frame), frame["parents"].map(len).sum()) == (1881, 36_803, 40_700)


def test_alibaba_traps(tmp_path):
    (tmp_path / "batch_task.csv").write_text("".join(BAD[::2] + GOOD + BAD[1::2]))
    profile = ingest("alibaba-2018", tmp_path / "batch_task.csv", tmp_path / "p", machine_memory="100GiB")
    runs = profile.runs().set_index("task")
    assert dict(runs["duration"] / 1e6) == {"2": 3, "9": 7, "7": 0.5, "task_MTM0": 10, "MergeTask": 10}
    assert {task: list(parents) for task, parents in runs["parents"].items() if len(parents)} == {"2": ["9"]}
    assert (runs["memory"].isna().sum(), runs.loc["9", "memory"], runs.loc["9", "family"]) == (
        2,
        512,
        "M-cpu100-mem0.5-x1",
    )
    assert sorted(profile.metadata["ledger"]["dropped"].values()) == [1, 1, 2, 2, 2, 2]
    with pytest.warns(ColdchainWarning, match="forbids redistributing"):
        profile.summarize(tmp_path / "summary")


def test_alibaba_reads_the_same_with_a_header_and_from_the_archive(tmp_path):
    (tmp_path / "headed.csv").write_text(HEADER + "".join(GOOD))
    (tmp_path / "batch_task.csv").write_text("".join(GOOD))
    with tarfile.open(tmp_path / "batch_task.tar.gz", "w:gz") as archive:
        archive.add(tmp_path / "batch_task.csv", "batch_task.csv")
    sources = ["headed.csv", "batch_task.csv", "batch_task.tar.gz", "."]
    assert len({ingest("alibaba-2018", tmp_path / source, tmp_path / "p").metadata["hash"] for source in sources}) == 1


@pytest.mark.parametrize(("name", "tasks", "edges"), [("montage", 58, 114), ("blast", 43, 120), ("sarek", 26, 50)])
def test_wfformat_right_answers(traces, tmp_path, name, tasks, edges):
    (workflow,) = ingest("wfformat", next((traces / "wfformat/1.5").glob(f"{name}*")), tmp_path / "p").workflows()
    assert (len(workflow), workflow.number_of_edges()) == (tasks, edges)


@pytest.mark.parametrize(
    ("name", "family"), [("montage", "mProject"), ("blast", "blastall"), ("bacass", "NFCORE_BACASS.BACASS.SKEWER")]
)
def test_wfformat_1_4_reads_as_1_5_does(traces, tmp_path, name, family):
    old, new = (
        ingest("wfformat", next((traces / "wfformat" / v).glob(f"{name}*")), tmp_path / v) for v in ("1.4", "1.5")
    )
    assert old.families().equals(new.families())
    assert old.metadata["totals"] == new.metadata["totals"] or name == "bacass"  # its 1.4 file lists no edges
    assert family in set(new.families()["family"])


def test_wfformat_1_6_with_no_memory_and_a_zero_run_time(tmp_path):
    specified = [{"id": "a", "name": "A", "parents": []}, {"id": "b", "name": "B", "parents": ["a"]}]
    executed = [
        {"id": "b", "runtimeInSeconds": 0, "energy": 1},
        {"id": "a", "runtimeInSeconds": 2, "command": {"program": "zip"}},
    ]
    document = {
        "schemaVersion": "1.6",
        "workflow": {"specification": {"tasks": specified}, "execution": {"tasks": executed}},
    }
    (path := tmp_path / "w.json").write_text(json.dumps(document))
    families = ingest("wfformat", path, tmp_path / "p").families()
    assert families[["family", "memory", "duration_p50"]].to_numpy().tolist() == [
        ["B", 256, 500],
        ["zip", 256, 2_000_000],
    ]
    path.write_text(json.dumps(document | {"schemaVersion": "2.0"}))
    with pytest.raises(ColdchainError, match=r"WfFormat 2\.0"):
        ingest("wfformat", path, tmp_path / "p")


SAMPLES = ["google-2011", "azure-2019", "azure-2021", "alibaba-2018", "wfformat"]


@pytest.mark.parametrize("adapter", [*SAMPLES, "google-2019"])
def test_the_wrong_adapter_names_the_right_one(traces, tmp_path, adapter):
    for sample in set(SAMPLES) - {adapter}:
        with pytest.raises(ColdchainError, match=f"It looks like {sample}"):
            ingest(adapter, traces / sample, tmp_path / "p")


@pytest.mark.parametrize(
    ("adapter", "name", "content", "message"),
    [
        ("azure-2019", "azurefunctions-dataset2019.tar.xz", b"\n<!DOCTYPE html><title>404</title>", "web page"),
        ("alibaba-2018", "batch_task.tar.gz", b"<?xml version='1.0'?><Error>", "web page"),
        ("alibaba-2018", "batch_task.tar.gz", b"\x1f\x8b\x08\0\0\0", "cut, corrupt"),
        ("azure-2021", "trace.rar", b"Rar!\x1a\x07", "Unpack it"),
        ("table", "log.csv", b"PK\x03\x04", "Excel workbook"),
    ],
)
def test_a_file_that_is_not_what_its_name_says(tmp_path, adapter, name, content, message):
    (tmp_path / name).write_bytes(content)
    with pytest.raises(ColdchainError, match=message):
        ingest(adapter, tmp_path / name, tmp_path / "p")
