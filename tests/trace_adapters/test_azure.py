import tarfile

import numpy as np
import pytest

from coldchain import ColdchainError, generate, ingest

MINUTE = 60_000_000
PERCENTILES = ",".join(f"percentile_Average_{percent}" for percent in (0, 1, 25, 50, 75, 99, 100))


@pytest.fixture
def published(tmp_path):
    """Two days in the publisher's layout. Both apps have a function called f; only day 1 has memory."""
    folder = tmp_path / "azure"
    folder.mkdir()
    calls = [
        "o,a,f,http,600,0,10",
        "o,a,g,http,0,4,0",
        "o,a,g,timer,0,1,0",
        "o,a,untimed,http,7,0,0",
        "o,b,f,http,1,1,1",
    ]
    times = ["o,a,f,-5,610,0,9,10,10,20,40,80,90,100", "o,a,g,0,5,0,0,0,0,0,0,0,0,0", "o,b,f,3,3,3,3,3,3,3,3,3,3,3"]
    for day in ("01", "02"):
        (folder / f"invocations_per_function_md.anon.d{day}.csv").write_text(
            "\n".join(["HashOwner,HashApp,HashFunction,Trigger,1,2,3", *calls])
        )
        header = f"HashOwner,HashApp,HashFunction,Average,Count,Minimum,Maximum,{PERCENTILES}"
        (folder / f"function_durations_percentiles.anon.d{day}.csv").write_text("\n".join([header, *times]))
    (folder / "app_memory_percentiles.anon.d01.csv").write_text(
        "HashOwner,HashApp,SampleCount,AverageAllocatedMb\no,a,9,300\n"
    )
    return folder


def test_2019_right_answer(traces, tmp_path):
    profile = ingest("azure-2019", traces / "azure-2019", tmp_path / "p")
    assert (len(profile.families()), profile.families()["runs"].sum()) == (500, 3_037_902)
    assert profile.metadata["origins"]["memory"] == "measured"


def test_2019_traps(published, tmp_path):
    profile = ingest("azure-2019", published, tmp_path / "p", days="2")
    rows = profile.families()[["family", "runs", "memory", "duration_p50"]].to_numpy().tolist()
    assert rows == [["a/f", 610, 100, 40_000], ["a/g", 5, 100, 500], ["b/f", 3, 100, 3000]]
    ledger = profile.metadata["ledger"]
    assert (ledger["read"], ledger["dropped"]) == (625, {"calls of functions with no durations": 7})
    assert ledger["repaired"]["families with no memory, given the median"] == 1


def test_2019_archive_days_and_minutes(published, tmp_path):
    with tarfile.open(tmp_path / "azurefunctions-dataset2019.tar.xz", "w:xz") as archive:
        archive.add(published, "../data")
    packed = ingest("azure-2019", archive.name, tmp_path / "packed", minutes="2-3")
    assert (
        packed.metadata["hash"] == ingest("azure-2019", published, tmp_path / "loose", minutes="2-3").metadata["hash"]
    )
    assert packed.metadata["totals"]["runs"] == 2 * 17
    assert generate(packed, replay=True).to_frame()["arrival"].max() // MINUTE in (1440, 1441)
    with pytest.raises(ColdchainError, match="lacks the invocations of day 3"):
        ingest("azure-2019", published, tmp_path / "p", days="1-3")
    with pytest.raises(ColdchainError, match="only minutes 1 to 3"):
        ingest("azure-2019", published, tmp_path / "p", minutes="480-490")


@pytest.mark.parametrize("options", [{"replay": True}, {"arrivals": "trace", "length": 1}])
def test_2019_calls_are_spread_over_their_minute(published, tmp_path, options):
    arrivals = generate(ingest("azure-2019", published, tmp_path / "p", days="1"), tasks=300, **options).to_frame()[
        "arrival"
    ]
    assert np.histogram(arrivals, 3, (0, MINUTE / 2))[0] == pytest.approx([100] * 3, abs=30)


def test_2021_right_answer(traces, tmp_path):
    profile = ingest("azure-2021", traces / "azure-2021", tmp_path / "p")
    runs = profile.runs()
    assert (len(runs), len(profile.families()), (runs["duration"] == 500).sum()) == (998, 49, 43)


def test_2021_traps(tmp_path):
    (tmp_path / "calls.txt").write_text("app,func,end_timestamp,duration\na,f,10.5,2\nb,f,3,0\nb,f,4,\n")
    profile = ingest("azure-2021", tmp_path / "calls.txt", tmp_path / "p", default_memory="1GiB")
    assert profile.runs()[["family", "start", "duration"]].to_numpy().tolist() == [
        ["a/f", 8_500_000, 2_000_000],
        ["b/f", 3_000_000, 500],
    ]
    assert (list(profile.families()["memory"]), profile.metadata["origins"]["memory"]) == ([1024] * 2, "synthesized")
    assert sum(profile.metadata["ledger"]["dropped"].values()) == 1
