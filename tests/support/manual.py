"""Runs a page of the manual as a reader would, and prints what the reader would see."""

import io
import re
from contextlib import redirect_stdout
from pathlib import Path

from tests.support.command import command

ROOT = Path(__file__).parents[2]
_BLOCK = re.compile(r'^```(\w+)(?: title="(.+?)")?\n(.*?)^```', re.MULTILINE | re.DOTALL)


def run_page(page, find_traces):
    """In the current folder. Returns the lines that the page shows as output, but that are not."""
    scope, printed, wrong = {"__name__": "manual"}, None, []
    for language, title, text in _BLOCK.findall(page.read_text()):
        if title:
            Path(title).write_text(text)
        if language == "text" and printed is not None:
            real = set(map(_plain, printed.splitlines()))
            wrong += [line for line in text.splitlines() if "…" not in line and _plain(line) not in {*real, ""}]
        printed = _run_block(language, text, scope, find_traces)
        print(printed or "", end="")
    return wrong


def _run_block(language, text, scope, find_traces):
    """What it prints. `shell` blocks need a network or minutes, so only their flags are checked."""
    if language == "python":
        with redirect_stdout(io.StringIO()) as output:
            exec(text, scope)
        return output.getvalue()
    lines, printed = re.findall(r"^coldchain (.*?)(?: +#.*)?$", re.sub(r"\\\n", "", text), re.MULTILINE), ""
    for line in lines if language in ("sh", "shell") else ():
        if " traces/" in line:
            line = line.replace(" traces/", f" {find_traces()}/")
        outcome = command(line if language == "sh" else f"{line} --help")
        assert outcome.status == 0, f"{line}\n{outcome.err}"
        printed += outcome.err + outcome.out
    return printed if language == "sh" else None


def _plain(line):
    return " ".join(line.replace("─", "").split())


def pictures_of(page):
    """Each has the name of the file that the page's code saves."""
    return [page.parent / path for path in re.findall(r"!\[.*?\]\((.+?)\)", page.read_text())]
