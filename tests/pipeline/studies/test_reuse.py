"""A study reuses stored results only when they are surely its own, and survives a broken folder."""

import json
import shutil
import sys
import tracemalloc
from pathlib import Path

import pytest

from coldchain import ColdchainError, ColdchainWarning, Study, generate, ingest, simulate, study
from pipeline.studies.identity import rule_fingerprint
from tests.support.command import command
from tests.support.manual import ROOT

SMALL = {"workloads": {"tasks": 200}, "clusters": {"machines": 2, "capacity": 10}, "policies": "ef", "seeds": 2}
RULE = """
import collections, functools, pathlib, coldchain
{above}
class Mine(coldchain.Order):
    def key(self, task):
        return {sign} * task.duration
"""


@pytest.mark.parametrize(
    ("above", "sign"),
    [
        ("@functools.cache\ndef sign(): return +1", "sign()"),
        ("@functools.lru_cache(9)\ndef inner(): return +1\nsign = functools.partial(inner)", "sign()"),
        ("class Box:\n    @functools.cached_property\n    def sign(self): return +1", "Box().sign"),
        ("signs = collections.deque([+1])", "signs[0]"),
        ("signs = collections.defaultdict(lambda: +1)", "signs[0]"),
    ],
)
def test_an_edit_behind_a_wrapper_changes_the_fingerprint(above, sign):
    def fingerprint(text):
        exec(RULE.format(above=text, sign=sign), scope := {"__name__": "notebook"})
        return rule_fingerprint(scope["Mine"])

    assert None is not fingerprint(above) == fingerprint(above) != fingerprint(above.replace("+1", "-1"))


def test_a_policy_that_reads_a_file_as_it_runs_is_run_again(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("mine.py").write_text(RULE.format(above="", sign="int(pathlib.Path('sign').read_text())"))
    Path("sign").write_text("1")
    before = study(SMALL | {"policies": "mine.py:Mine"}, "s", report=False).results["mean"]
    Path("sign").write_text("-1")
    with pytest.warns(ColdchainWarning, match="nothing stored is reused"):
        assert (study(SMALL | {"policies": "mine.py:Mine"}, "s", report=False).results["mean"] != before).all()


def test_an_edit_to_a_module_that_a_policy_imports_is_noticed(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.syspath_prepend(tmp_path)
    Path("mine.py").write_text(RULE.format(above="import my_signs", sign="my_signs.sign()"))
    Path("my_signs.py").write_text("def sign(): return 1")
    study(SMALL | {"policies": "mine.py:Mine"}, "s", report=False)
    del sys.modules["my_signs"]
    Path("my_signs.py").write_text("def sign(): return -1")
    with pytest.raises(ColdchainError, match="another definition"):
        study(SMALL | {"policies": "mine.py:Mine"}, "s", report=False)
    del sys.modules["my_signs"]


def test_profiles_that_were_stored_under_one_hash_are_told_apart(tmp_path):
    def run(functions):
        (tmp_path / "log.csv").write_text(
            "function,time_s,duration_s\n" + "".join(f"{f},{i},1\n" for i, f in enumerate(functions))
        )
        header = ingest("table", tmp_path / "log.csv", tmp_path / "p").path / "profile.json"
        header.write_text(json.dumps(json.loads(header.read_text()) | {"hash": "as 1.0 had it"}))
        changes = {
            "workloads": {"profile": tmp_path / "p", "replay": True},
            "clusters": {"machines": 1, "capacity": "1GiB"},
        }
        study(SMALL | changes, tmp_path / "s", report=False)

    run("aabb")
    with pytest.raises(ColdchainError, match="another definition"):
        run("abab")


def test_restart_survives_an_empty_header_but_spares_a_strangers(tmp_path):
    expected = study(SMALL, tmp_path / "s", report=False).results
    (tmp_path / "s/study.json").write_text("")
    with pytest.raises(ColdchainError, match="--restart"):
        study(SMALL, tmp_path / "s", report=False)
    assert study(SMALL, tmp_path / "s", restart=True, report=False).results.equals(expected)
    (tmp_path / "study.json").write_text('{"mine": 1}')
    with pytest.raises(ColdchainError):
        study(SMALL, tmp_path, restart=True)
    assert (tmp_path / "study.json").read_text() == '{"mine": 1}'


def test_a_broken_batch_is_done_again(tmp_path):
    expected = study(SMALL, tmp_path / "s", report=False)
    batches = tmp_path / f"s/batches-{expected.metadata['hash'][:16]}"
    batches.mkdir()
    (batches / "0000000.parquet").write_bytes((tmp_path / "s/results.parquet").read_bytes()[:500])
    (tmp_path / "s/results.parquet").unlink()
    with pytest.warns(ColdchainWarning, match="is broken"):
        assert study(SMALL, tmp_path / "s", report=False).results.equals(expected.results)
    assert Study.load(tmp_path / "s").results.equals(expected.results)


def test_too_many_clusters_are_refused_before_they_are_listed(tmp_path):
    tracemalloc.start()
    with pytest.raises(ColdchainError, match="Clusters in one study: 24,950,000"):
        study(SMALL | {"clusters": {"machines": range(1, 5001), "capacity": range(10, 5000)}}, tmp_path / "s")
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 100e6


@pytest.mark.parametrize(
    "changes", [{"seeds": True}, {"seeds": [1, False]}, {"workloads": {"setup": ""}}, {"loads": True}]
)
def test_a_switch_is_no_number_and_empty_text_is_no_option(tmp_path, changes):
    with pytest.raises(ColdchainError, match="cannot be"):
        study(SMALL | changes, tmp_path / "s")


def test_a_plus_in_the_name_of_a_policys_folder(tmp_path):
    folder = tmp_path / "c++ wait+ef"
    folder.mkdir()
    (folder / "mine.py").write_text(RULE.format(above="", sign=1))
    (folder / "s.toml").write_text(
        'seeds = 1\npolicies = "wait+mine.py:Mine"\nclusters = {machines = 2, capacity = 10}\nworkloads = {}'
    )
    results = simulate(generate(), machines=2, capacity=10, policies=[f"wait+{folder}/mine.py:Mine+lru", "sjf+wait"])
    assert {*results["mean"]} == {*study(folder / "s.toml", tmp_path / "s", report=False).results["mean"]}


@pytest.mark.parametrize("kind", ["schedule", "study"])
def test_a_key_missing_from_a_header_gives_a_message_or_does_no_harm(tmp_path, kind):
    folder = shutil.copytree(ROOT / "tests/release/v1" / kind, tmp_path / kind)
    fields = json.loads((folder / f"{kind}.json").read_text())
    for key in fields:
        (folder / f"{kind}.json").write_text(json.dumps({name: fields[name] for name in fields if name != key}))
        outcome = command(f"inspect {folder}")
        assert outcome.status == 0 or f"{kind}.json" in outcome.err
