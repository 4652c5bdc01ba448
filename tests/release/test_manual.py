"""The manual's commands and the examples, run as a user would."""

import re
import subprocess
import sys
from pathlib import Path

import pytest

from pipeline.studies.definition import read_plan
from tests.support.manual import ROOT, pictures_of, run_page

PAGES = [ROOT / "README.md", ROOT / "data/README.md", *sorted(ROOT.glob("docs/**/*.md"))]


@pytest.mark.parametrize(
    "page", [page for page in PAGES if re.search("```(sh|python)", page.read_text())], ids=lambda page: page.name
)
def test_the_commands_of_each_page_work(page, tmp_path, monkeypatch, request):
    monkeypatch.chdir(tmp_path)
    assert run_page(page, lambda: request.getfixturevalue("traces")) == []
    if page.parent.name == "tutorials":
        assert pictures_of(page) and all(Path(picture.name).exists() for picture in pictures_of(page))


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    for path, anchor in re.findall(r"\]\(([^)#]*)#?([^)]*)\)", page.read_text()):
        target = page.parent / path if path else page
        assert target.exists(), path
        if anchor:
            assert anchor in [
                re.sub("[?,']", "", heading.lower()).replace(" ", "-")
                for heading in re.findall("^#+ (.*)", target.read_text(), re.MULTILINE)
            ]


@pytest.mark.parametrize(
    ("script", "output", "printed"),
    [
        ("realistic_instance.py", "google.parquet", "thrifty"),
        ("dags_for_another_tool.py", "workload.graphml", "500 tasks"),
        ("sharing.py", ".", "borrowed"),
        ("own_policy.py", "least-slack/report.html", "LeastSlack+wait"),
    ],
)
def test_examples(tmp_path, request, script, output, printed):
    source = [request.getfixturevalue("traces") / "google-2011"] if script.startswith("realistic") else []
    done = subprocess.run(
        [sys.executable, ROOT / "examples" / script, *source], cwd=tmp_path, capture_output=True, text=True
    )
    assert printed in done.stdout, done.stderr
    assert (tmp_path / output).exists()


@pytest.mark.parametrize("name", ["google_chains.toml", "google_dags.toml"])
def test_example_studies_are_valid(name):
    assert read_plan(ROOT / "examples" / name)[1].baseline == "ow"
