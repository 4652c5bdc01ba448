import subprocess
import sys

import pytest

from coldchain import Study
from pipeline.cli.main import app
from tests.support.command import command, command_json

COMMANDS = [entry.name for entry in app.registered_commands]


@pytest.mark.parametrize(
    ("adapter", "options"),
    [
        ("google-2011", "--parts 0-9"),
        ("azure-2019", "--replay --tasks 20000"),
        ("azure-2021", "--load 0.3"),
        ("alibaba-2018", "--replay"),
        ("wfformat", "--shape trace"),
    ],
)
def test_run_prints_mean_and_p95_for_each_sample(traces, adapter, options):
    outcome = command(f"run {adapter} {traces / adapter} {options}")
    assert outcome.status == 0, outcome.err
    assert "mean" in outcome.out and "p95" in outcome.out and ", compiled engine" in outcome.out


def test_the_demo_is_reproducible_by_hand_and_its_policies_differ(tmp_path):
    demo = command_json(f"demo -o {tmp_path / 'demo'}")
    means = {row["policy"]: row["mean"] for row in demo["results"]}
    assert set(sorted(means, key=means.get)[:2]) == {"thrifty", "steady"} and means["ow"] > 1.2 * means["steady"]
    setting = f"--machines 16 --capacity 64GiB --warmup 0.1 --policy {' --policy '.join(means)}"
    again = command_json(f"simulate {tmp_path / 'demo/instance.parquet'} {setting}")
    assert again["results"] == demo["results"]
    assert list(Study.load(tmp_path / "demo").results.query("seed == 0 and machines == 16")["mean"]) == list(
        means.values()
    )


def test_every_command_prints_one_json_document(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "log.csv").write_text(
        "name,duration_ms,time_s\n" + "".join(f"[/f{i % 3}],{i + 1},{i}\n" for i in range(30))
    )
    (tmp_path / "s.toml").write_text(
        'seeds = 2\nclusters = {machines = 1, capacity = "1GiB"}\nworkloads = {file = "w.parquet"}'
    )
    for line, key in (
        ("ingest table log.csv --column function=name -o p", "ledger"),
        ("generate p --tasks 40 --shape layered -o w.parquet", "recipe"),
        ("generate p --remake w.parquet -o again.parquet", "hash"),
        ("simulate w.parquet --machines 1 --capacity 1GiB --policy ef --schedule s", "results"),
        ("size w.parquet --p95 1ms --capacity 1GiB --max-machines 2", "results"),
        ("study s.toml -o study", "summary"),
        ("export w.parquet --to graphml -o w.graphml", "loses"),
        ("inspect p -o drawn", "top_families"),
        ("inspect w.parquet", "distributions"),
        ("inspect w.parquet --against p -o drawn", "fields"),
        ("inspect p --against bundled:google-2011", "fields"),
        ("inspect s -o drawn", "blame"),
        ("inspect study", "ranking"),
        ("run table log.csv --column function=name --replay -o run", "results"),
    ):
        assert command_json(line)[key], line
        assert command(line).status == 0, line
    assert "[/f0]" in command("inspect p").out


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("simulate nothing.parquet --machines 1 --capacity 1", "nothing.parquet: No such file"),
        ("simulate w.parquet --machines 1 --capacity 16", "16 needs a unit"),
        ("simulate w.parquet --machines 0 --capacity 16GiB", "machines must be"),
        ("simulate w.parquet --machines 9999999999 --capacity 16GiB", "past the limit"),
        ("simulate w.parquet --machines 1 --capacity 16GiB --keep-alive 600", "600 needs a unit"),
        ("ingest google-2012 . -o p", "Did you mean 'google-201"),
        ("ingest azure-2021 . --parts 1 -o p", "Unknown azure-2021 option 'parts'"),
        ("ingest wfformat -o p", "no public bucket"),
        ("run google-2011 --policy efx", "Unknown policy part"),
        ("run google-2011 --shape chian", "Did you mean 'chain'"),
        ("generate w.parquet -o x.parquet", "is not a profile"),
        ("export w.parquet --to csv -o w.parquet", "replace its own source"),
        ("study paper --scheduler tcp://127.0.0.1:9 --quick -o s", "No Dask scheduler"),
    ],
)
def test_a_mistake_exits_with_a_short_message(tmp_path, monkeypatch, line, message):
    monkeypatch.chdir(tmp_path)
    command("generate bundled:google-2011 --tasks 9 -o w.parquet")
    outcome = command(f"{line} --json")
    assert (outcome.status, outcome.out) == (1, "")
    assert message in outcome.err and len(outcome.err) < 400


@pytest.mark.parametrize("name", COMMANDS)
def test_help_has_an_example(name):
    assert f"Example: coldchain {name}" in command(f"{name} --help").out


def test_help_loads_no_heavy_library():
    trace = subprocess.run(
        [sys.executable, "-X", "importtime", "-m", "coldchain", "run", "--help"],
        capture_output=True,
        text=True,
        check=True,
    )
    loaded = {line.rpartition("|")[2].strip() for line in trace.stderr.splitlines()}
    assert "typer" in loaded
    assert not loaded & {"numpy", "pandas", "pyarrow", "dask", "networkx", "matplotlib", "scipy", "google.cloud"}


def test_redrawn_durations_and_cold_starts_of_the_warm_up_are_pointed_out(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    rows = [f"{job},{name},{10 * job + step},900" for job in range(30) for step, name in enumerate("ab")]
    (tmp_path / "log.csv").write_text("\n".join(["request_id,function,time_s,duration_ms", *rows]))
    command("ingest table log.csv -o log")
    assert "drawn alone" in command("generate log --shape trace --tasks 100 -o w.parquet").out
    assert "Wrote" in (replay := command("generate log --replay -o w.parquet").out) and "drawn alone" not in replay
    assert "its warm-up too" in command("simulate w.parquet --platform aws-lambda --warmup 0.2").out
    assert "its warm-up too" not in command("simulate w.parquet --platform aws-lambda").out


@pytest.mark.parametrize("name", ["", "generate", "replay"])
def test_a_switch_is_shown_without_a_value(name):
    shown = command(f"{name} --help").out
    assert "--help" in shown and "<bool>" not in shown


def test_a_flag_whose_repeats_would_be_ignored_is_pointed_out(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    command("generate --tasks 10 -o w.parquet")
    run = "simulate w.parquet --capacity 20 --machines 1 --policy ef --policy ow"
    assert "only the last" not in command(run).err
    assert "--machines is given 2 times, and only the last counts" in command(f"{run} --machines=2").err
