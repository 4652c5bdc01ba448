"""The manual's commands and the examples, run as a user would."""

import re
import subprocess
import sys
from pathlib import Path

import pytest

from pipeline.studies.definition import read_plan
from tests.support.command import command

ROOT = Path(__file__).parents[2]
PAGES = [ROOT / "README.md", ROOT / "data/README.md", *sorted(ROOT.glob("docs/*.md"))]
BLOCK = re.compile(r'^```(\w+)(?: title="(.+?)")?\n(.*?)^```', re.MULTILINE | re.DOTALL)


@pytest.mark.parametrize(
    "page", [page for page in PAGES if re.search("```(sh|python)", page.read_text())], ids=lambda page: page.name
)
def test_the_commands_of_each_page_work(page, tmp_path, monkeypatch, request):
    monkeypatch.chdir(tmp_path)
    scope = {"__name__": "manual"}
    for language, title, text in BLOCK.findall(page.read_text()):
        if title:
            Path(title).write_text(text)
        if language == "python":
            exec(text, scope)
        for line in (
            re.findall(r"^coldchain (.*?)(?: +#.*)?$", text, re.MULTILINE) if language in ("sh", "shell") else ()
        ):
            if " traces/" in line:
                line = line.replace(" traces/", f" {request.getfixturevalue('traces')}/")
            outcome = command(line if language == "sh" else f"{line} --help")
            assert outcome.status == 0, f"{line}\n{outcome.err}"


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    for path, anchor in re.findall(r"\]\(([^)#]*)#?([^)]*)\)", page.read_text()):
        target = page.parent / path if path else page
        assert target.exists(), path
        if anchor:
            assert anchor in [
                heading.lower().replace(" ", "-")
                for heading in re.findall("^#+ (.*)", target.read_text(), re.MULTILINE)
            ]


@pytest.mark.parametrize(
    ("script", "output", "printed"),
    [
        ("realistic_instance.py", "google.parquet", "thrifty"),
        ("dags_for_another_tool.py", "workload.graphml", "500 tasks"),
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
    assert read_plan(ROOT / "examples" / name).baseline == "ow"
