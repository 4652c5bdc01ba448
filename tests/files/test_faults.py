"""Faults destroy nothing."""

import errno
import os
import resource
import shutil
import signal
import subprocess
import sys
from pathlib import Path

import pytest

import coldchain
from coldchain import ColdchainError, Instance, Profile, Schedule, generate, simulate
from coldchain.arrays import NEVER
from coldchain.errors import blaming
from coldchain.files.atomic import replacing_file, replacing_folder
from coldchain.results.meter import LastReading
from coldchain.simulator.runs.run import Simulator
from coldchain.simulator.setting import Setting
from tests.support.command import command

CLUSTER = {"machines": 1, "capacity": 10, "policies": "ef"}


def python(*arguments, **options):
    return subprocess.run([sys.executable, *map(str, arguments)], capture_output=True, text=True, **options)


def test_a_folder_that_is_not_ours_is_never_wiped(tmp_path):
    ours, theirs = tmp_path / "ours", tmp_path / "theirs"
    for _ in range(2):
        simulate(generate(), schedule=ours, **CLUSTER)
    theirs.mkdir()
    for folder in (ours, theirs):
        (folder / "notes.txt").write_text("mine")
        for line in ("demo", "study paper", "inspect bundled:google-2011", f"ingest table {folder / 'notes.txt'}"):
            assert "Choose another folder" in command(f"{line} -o {folder}").err
        assert (folder / "notes.txt").read_text() == "mine"
    assert len(Schedule.load(ours).tasks) == 1000


@pytest.mark.parametrize(
    "fault", [KeyboardInterrupt(), OSError(errno.ENOSPC, "full"), OSError(errno.EROFS, "read-only")]
)
def test_a_failed_write_leaves_the_old_output_and_no_litter(tmp_path, fault):
    expected = (
        pytest.raises(KeyboardInterrupt)
        if fault.args == ()
        else pytest.raises(ColdchainError, match="Nothing was replaced")
    )
    with replacing_folder(tmp_path / "out") as draft:
        (draft / "a").write_text("old")
    for replacing, target in ((replacing_folder, "out"), (replacing_file, "out/a")):
        with expected, replacing(tmp_path / target) as draft:
            (draft / "a" if draft.is_dir() else draft).write_text("new")
            raise fault
    assert sorted(path.name for path in tmp_path.rglob("*")) == [".coldchain", "a", "out"]
    assert (tmp_path / "out/a").read_text() == "old"


def test_a_write_that_runs_out_of_room_or_is_killed_leaves_the_old_file(tmp_path):
    generate(tasks=7).save(path := tmp_path / "w.parquet")
    full = python(
        "-m",
        "coldchain",
        "generate",
        "--tasks",
        100_000,
        "-o",
        path,
        preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (20_000,) * 2),
        env=os.environ | {"PYTHONDONTWRITEBYTECODE": "1"},
    )
    assert (full.returncode, full.stderr.count("\n")) == (1, 1) and f"Cannot write {path}" in full.stderr
    kill = "pyarrow.parquet.ParquetWriter.close = lambda self: os.kill(os.getpid(), 9)"
    assert (
        python(
            "-c", f"import os, pyarrow.parquet, coldchain; {kill}; coldchain.generate().save({str(path)!r})"
        ).returncode
        == -9
    )
    assert len(Instance.load(path)) == 7


def test_ctrl_c_stops_the_engine_in_the_middle_of_a_run():
    """An alarm stands in for the key. The records are views, so they show how far the second run got."""
    simulator = Simulator(generate(tasks=1_000_000), Setting(coldchain.Platform().replacing(10, 10)))
    previous = signal.signal(signal.SIGVTALRM, signal.default_int_handler)
    simulator.row(coldchain.Policy("ef+wait"), [last := LastReading()])
    try:
        with pytest.raises(KeyboardInterrupt):
            signal.setitimer(signal.ITIMER_VIRTUAL, 0.05)
            simulator.row(coldchain.Policy("ef+wait"))
    finally:
        signal.signal(signal.SIGVTALRM, previous)
    assert max(last.reading.records.end) == NEVER


def test_newer_and_incomplete_profiles_are_refused(tmp_path):
    (tmp_path / "log.csv").write_text("function,duration_s\nf,1\n")
    profile = coldchain.ingest("table", tmp_path / "log.csv", tmp_path / "p")
    shutil.rmtree(profile.path / "runs")
    with pytest.raises(ColdchainError, match="has 0 of 1 runs"):
        generate(profile)
    header = profile.path / "profile.json"
    header.write_text(header.read_text().replace('"version": 1', '"version": 2'))
    with pytest.raises(ColdchainError, match="format version 2"):
        Profile.load(profile.path)


@pytest.mark.parametrize("name", ["pipeline", "generators"])
def test_a_users_module_that_hides_ours_is_named(tmp_path, name):
    (tmp_path / f"{name}.py").write_text("raise SystemExit('it was run')")
    outcome = python("-m", "coldchain", "demo", cwd=tmp_path)
    assert outcome.stderr.startswith("Error: Your own") and f"{name}.py hides" in outcome.stderr


def test_an_edited_engine_is_refused_and_an_uncompiled_one_agrees_but_says_it_is_slow(tmp_path):
    generate(tasks=300, shape="layered", rate=0.1).save(tmp_path / "w.parquet")
    copy = shutil.copytree(Path(coldchain.__file__).parent, tmp_path / "coldchain")
    policies = ["ow", "openwhisk", "thrifty", "sw+min-family+wait+stbr", "learned+best-fit+jit"]
    options = {"machines": 2, "capacity": 10, "policies": policies, "keep_alive": 9, "knowledge": "family-mean"}
    script = f"import coldchain; print(coldchain.simulate('w.parquet', **{options}).to_csv(), end='')"
    with (copy / "simulator/engine.py").open("a") as source:
        source.write("# edited\n")
    assert "edited after it was compiled" in python("-c", script, cwd=tmp_path).stderr
    for binary in copy.rglob("*.so"):
        binary.unlink()
    slow = python("-c", script, cwd=tmp_path)
    assert "not compiled, so it is slow" in slow.stderr
    assert slow.stdout == simulate(tmp_path / "w.parquet", **options).to_csv()


def test_a_bug_of_ours_is_not_blamed_on_the_file():
    with pytest.raises(TypeError), blaming("log.csv"):
        len(5)


def test_an_empty_platform_file_is_refused(tmp_path):
    (tmp_path / "p.toml").write_text("# to do\n")
    with pytest.raises(coldchain.ColdchainError, match="sets nothing"):
        coldchain.Platform.load(tmp_path / "p.toml")


def test_a_script_that_workers_would_run_again_ends_with_one_line(tmp_path):
    (tmp_path / "s.py").write_text(
        "import coldchain\ncoldchain.simulate(coldchain.generate(length=1), platform={}, policies='fifo', workers=2)\n"
    )
    done = subprocess.run([sys.executable, tmp_path / "s.py"], capture_output=True, text=True, timeout=100)
    assert done.returncode == 1 and done.stderr.count("\n") == 1 and "line 2" in done.stderr
