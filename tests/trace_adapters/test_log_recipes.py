"""The manual's `table` recipes for other platforms' logs."""

import json
import re
from pathlib import Path

import pytest

from coldchain import Profile
from tests.support.command import command

MANUAL = (Path(__file__).parents[2] / "docs/telemetry.md").read_text()


def follow_recipe(file_name, source, output):
    flags = re.search(rf"^coldchain ingest table {file_name} (.*) -o \S+$", MANUAL, re.MULTILINE)[1]
    outcome = command(f"ingest table {source} {flags} -o {output}")
    assert outcome.status == 0, outcome.err
    return Profile.load(output).runs()


@pytest.mark.parametrize(
    ("name", "calls", "seconds", "environments", "median"),
    [("gcp_2", 239, 40.570, 1, 168), ("gcp_8", 958, 263.114, 2, None), ("gcp_20", 2400, 3861.262, 10, 442)],
)
def test_cloud_run(traces, tmp_path, name, calls, seconds, environments, median):
    runs = follow_recipe("requests.json", traces / f"cloud-run/{name}.json.gz", tmp_path / "p")
    assert (len(runs), runs["environment"].nunique()) == (calls, environments)
    assert runs["duration"].sum() / 1e6 == pytest.approx(seconds, abs=1e-3)
    assert median is None or runs["duration"].median() / 1000 == pytest.approx(median, abs=1)


def test_k6(tmp_path):
    (tmp_path / "k6.csv").write_text(
        "metric_name,timestamp,metric_value,check,name,status\n"
        "http_reqs,1700000000123,1.000000,,resize,200\nhttp_req_duration,1700000000123,40.500000,,resize,200\n"
        "vus,1700000001000,5.000000,,,\nhttp_req_duration,1700000001500,60.000000,,store,200\n"
    )
    runs = follow_recipe("k6.csv", tmp_path / "k6.csv", tmp_path / "p")
    assert runs[["family", "duration"]].to_numpy().tolist() == [["resize", 40_500], ["store", 60_000]]
    assert runs["start"][0] == 1_700_000_000_082_500


def test_openwhisk(tmp_path):
    always = {"path": "me/resize", "kind": "nodejs:20", "limits": {"memory": 256}}

    def activation(start, duration, **notes):
        pairs = [{"key": key, "value": value} for key, value in (notes | always).items()]
        return {"name": "resize", "start": start, "end": start + duration, "duration": duration, "annotations": pairs}

    records = [activation(1700000000000, 350, initTime=300, waitTime=80), activation(1700000002000, 45, waitTime=3)]
    (tmp_path / "log.json").write_text(json.dumps(records))
    runs = follow_recipe("activations.json", tmp_path / "log.json", tmp_path / "p")
    assert runs[["duration", "memory"]].to_numpy().tolist() == [[50_000, 256], [45_000, 256]]
    assert (runs["setup"][0], runs["start"][0] - runs["submit"][0]) == (300_000, 300_000)


def test_k6s_recipe_leaves_failed_requests_out(tmp_path):
    rows = [f"http_req_duration,{1750000000000 + 900 * i},{90 * (i < 3)},/a,{200 * (i < 3)}\n" for i in range(7)]
    (tmp_path / "k6.csv").write_text("metric_name,timestamp,metric_value,name,status\n" + "".join(rows))
    assert len(follow_recipe("k6.csv", tmp_path / "k6.csv", tmp_path / "p")) == 3


def activation(path, start, duration, **more):
    annotations = {"path": path, "kind": "python:3", "limits": {"memory": 256}} | more
    pairs = [{"key": key, "value": value} for key, value in annotations.items()]
    return {"name": path.split("/")[-1], "start": 1750000000000 + start, "duration": duration, "annotations": pairs}


def test_openwhisks_recipe_counts_a_sequence_once_and_tells_packages_apart(tmp_path):
    records = [activation("me/all", 0, 90, kind="sequence"), activation("me/a/f", 1, 50, initTime=20)]
    (tmp_path / "a.json").write_text(json.dumps([*records, activation("me/b/f", 55, 35)]))
    runs = follow_recipe("activations.json", tmp_path / "a.json", tmp_path / "p")
    assert dict(zip(runs["family"], runs["duration"], strict=True)) == {"me/a/f": 30_000, "me/b/f": 35_000}


def test_openwhisks_recipe_takes_a_log_with_no_cold_call(tmp_path):
    (tmp_path / "a.json").write_text(json.dumps([activation("me/f", 0, 50), activation("me/f", 90, 60)]))
    runs = follow_recipe("activations.json", tmp_path / "a.json", tmp_path / "p")
    assert runs["duration"].tolist() == [50_000, 60_000] and runs["setup"].isna().all()
