"""Huawei's requests and cold starts, on files in the published layout that a known platform wrote."""

import shutil

import pytest

from coldchain import ColdchainError, ColdchainWarning, calibrate, generate, ingest, schedule, validate
from tests.support.logs import poisson_calls
from tests.support.made_up_traces import DAY_30, huawei_tables

KNOWN = {
    "policy": "fifo",
    "calls": {"overhead": "3ms"},
    "environments": {"concurrency": 4, "keep_alive": "20s"},
    "families": {"f0": {"setup": "800ms"}, "f1": {"setup": "2s"}, "f2": {"setup": "300ms"}},
}


def region(folder, seed=0, calls=3000, name="R5"):
    run = schedule(poisson_calls(2, calls, seed, families=3, duration=3_000_000), platform=KNOWN)
    for kind, table in zip(("per_request", "cold_start"), huawei_tables(run), strict=True):
        (folder / kind / name).mkdir(parents=True)
        table.to_csv(folder / kind / name / "day_30.csv", index=False)
    return run


def test_a_region_is_calibrated_back_to_the_platform_that_made_it(tmp_path):
    run = region(tmp_path / "a")
    profile = ingest("huawei-2025", tmp_path / "a", tmp_path / "p")
    families = profile.families().set_index("family").sort_index()
    assert families.loc["1---7---pool22-300-128", ["memory", "cpu", "setup"]].tolist() == [128, 0.3, 2_000_000]
    assert profile.runs()["cold"].sum() == pytest.approx(run.tasks["cold"].sum(), abs=2)
    found = calibrate(profile)
    assert (found.fitted["environments.concurrency"], found.fitted["calls.overhead"]) == (4, "3ms")
    assert float(found.fitted["environments.keep_alive"].removesuffix("s")) == pytest.approx(20, rel=0.05)
    assert [found.fitted[f"families.{name}.setup"] for name in families.index] == ["800ms", "2s", "300ms"]
    region(tmp_path / "b", seed=1)
    errors = validate(ingest("huawei-2025", tmp_path / "b", tmp_path / "q"), platform=found).errors
    assert abs(errors["mean"]) < 0.01 and abs(errors["cold_starts"]) < 0.05


def test_workloads_come_from_it_with_its_own_setups(tmp_path):
    region(tmp_path / "a", calls=300)
    full, summary = (ingest("huawei-2025", tmp_path / "a", tmp_path / f"p{n}", summary=n) for n in (False, True))
    made = [generate(full, replay=True), *(generate(one, draw="jobs", rate="5/s") for one in (full, summary))]
    assert all(set(instance.to_frame()["setup"]) == {300_000, 800_000, 2_000_000} for instance in made)
    window = ingest("huawei-2025", tmp_path / "a", tmp_path / "w", window=f"{DAY_30 + 50}s-{DAY_30 + 100}s").runs()
    assert len(window) == full.runs()["submit"].between((DAY_30 + 50) * 1e6, (DAY_30 + 100) * 1e6).sum() > 50


def test_one_region_is_chosen_and_cold_starts_may_be_missing(tmp_path):
    region(tmp_path / "a", calls=50)
    region(tmp_path / "a", calls=70, name="R2")
    with pytest.raises(ColdchainError, match=r"regions R2, R5.+Choose a --region"):
        ingest("huawei-2025", tmp_path / "a", tmp_path / "p")
    assert len(ingest("huawei-2025", tmp_path / "a", tmp_path / "p", region="r2").runs()) == 70
    with pytest.warns(ColdchainWarning, match="No table of cold starts"):
        assert "cold" not in ingest("huawei-2025", tmp_path / "a/per_request/R5/day_30.csv", tmp_path / "p").runs()
    with pytest.raises(ColdchainError, match="needs a table of requests"):
        ingest("huawei-2025", tmp_path / "a/cold_start", tmp_path / "p")


def test_blank_and_repeated_rows_are_counted_and_a_pod_that_was_ready_makes_no_call_cold(tmp_path):
    requests, cold_starts = huawei_tables(schedule(poisson_calls(0.01, 6), platform=KNOWN | {"families": {}}))
    cold_starts = cold_starts.assign(time=cold_starts["time"] - 5, totalCost_cold_start=1, requestID="another")
    requests.loc[0, ["time_frontend", "totalCost_frontend"]] = None
    requests.loc[1, "podID"] = None
    requests.iloc[[0, 1, 2, 3, 4, 5, 5]].to_csv(tmp_path / "requests.csv", index=False)
    cold_starts.to_csv(tmp_path / "cold.csv", index=False)
    profile = ingest("huawei-2025", tmp_path, tmp_path.with_name("profile of blanks"))
    assert list(profile.metadata["ledger"]["dropped"].values()) == [1, 1]
    assert profile.runs()["observed_latency"].count() == 4 and not profile.runs()["cold"].any()


def test_copies_saved_again_give_the_same_profile(tmp_path):
    tables = huawei_tables(schedule(poisson_calls(2, 100, families=3), platform=KNOWN))
    savers = {
        "clean": lambda table: table.to_csv(index=False),
        "indexed, with floats": lambda table: table.astype({"funcName": float, "userID": float}).to_csv(),
        "semicolons": lambda table: "\ufeff" + table.to_csv(index=False, sep=";", decimal=",", lineterminator="\r\n"),
        "titled": lambda table: "Day 30\n\n" + table[::-1].rename(columns=str.upper).to_csv(index=False, sep="\t"),
    }
    for name, save in savers.items():
        (tmp_path / name).mkdir()
        for number, table in enumerate(tables):
            (tmp_path / name / f"{number}.csv").write_text(save(table))
    shutil.make_archive(tmp_path / "packed", "zip", tmp_path / "clean")
    hashes = {
        ingest("huawei-2025", tmp_path / name, tmp_path / "p").metadata["hash"] for name in (*savers, "packed.zip")
    }
    assert len(hashes) == 1
