"""The columns `cpu` and `output`."""

import json

import pytest

from coldchain import ColdchainError, generate, ingest
from tests.support.google_trace import SUBMIT, job_event, run_events, write_2011, write_2019


def test_options_add_a_value_per_family_and_change_nothing_else():
    plain, rich = (
        generate("bundled:google-2011", tasks=500, **more) for more in ({}, {"cpu": "0.25-2", "output_size": "1-4KiB"})
    )
    frame = rich.to_frame()
    assert rich.hash == plain.hash and frame.drop(columns=["cpu", "output", "parents"]).equals(
        plain.to_frame().drop(columns="parents")
    )
    assert frame["cpu"].between(0.25, 2).all() and frame["output"].between(1024, 4096).all()
    assert frame.groupby("family", observed=True)["cpu"].nunique().max() == 1 < frame["cpu"].nunique()
    assert rich.metadata["origins"]["output"] == "synthesized"
    for options in ({"cpu": "trace"}, {"cpu": "2-1"}, {"output_size": "5"}):
        with pytest.raises(ColdchainError, match=r"cpu|output-size"):
            generate("bundled:google-2011", **options)


@pytest.mark.parametrize("adapter", ["google-2011", "google-2019"])
def test_googles_requests_are_shares_of_an_assumed_machine(tmp_path, adapter):
    events = run_events(1, 0, 700, 800), [job_event(650, 1, SUBMIT, "f")]
    folder = (
        write_2011(tmp_path / "t", *events)
        if adapter == "google-2011"
        else write_2019(tmp_path / "t", *events, "json", 1)
    )
    instance = generate(ingest(adapter, folder, tmp_path / "p", machine_cores=20), tasks=1)
    assert (instance.to_frame()["cpu"][0], instance.metadata["origins"]["cpu"]) == (2, "inferred")


def test_alibabas_plan_cpu_is_in_hundredths_of_a_core(tmp_path):
    (tmp_path / "t.csv").write_text("M1,1,j,1,Terminated,1,4,50,0.5\nR2_1,1,j,1,Terminated,1,9,300,0.5\n")
    profile = ingest("alibaba-2018", tmp_path / "t.csv", tmp_path / "p")
    assert list(generate(profile, replay=True).to_frame()["cpu"]) == [0.5, 3]
    assert "cpu" not in generate(profile, cpu="none").to_frame()


def test_workflows_outputs_are_their_files_sizes_in_both_versions(traces, tmp_path):
    name = "montage-chameleon-dss-05d-001.json"
    tasks = json.loads((traces / "wfformat/1.4" / name).read_text())["workflow"]["tasks"]
    written = sum(file["sizeInBytes"] for task in tasks for file in task["files"] if file["link"] == "output")
    for version in ("1.4", "1.5"):
        instance = generate(ingest("wfformat", traces / "wfformat" / version / name, tmp_path / "p"), replay=True)
        assert (instance.to_frame()["output"].sum(), instance.metadata["origins"]["output"]) == (written, "measured")
    dax = ingest("dax", traces / "dax/Montage_25.xml", tmp_path / "p")
    assert dax.runs()["output"][0] == 2 * 4_167_312
    assert generate(dax.summarize(tmp_path / "q"), shape="trace", tasks=25).metadata["origins"]["output"] == "inferred"
