"""Results go to standard output; progress, warnings and errors to standard error. Users' text is never markup."""

import json
import sys
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING, Any

import typer
from rich import box
from rich.console import Console
from rich.progress import Progress
from rich.table import Table
from rich.text import Text

from coldchain import progress
from coldchain.errors import ColdchainWarning

if TYPE_CHECKING:
    import pandas as pd

_TEXT_COLUMNS = {
    "policy",
    "family",
    "group",
    "families",
    "field",
    "origin",
    "verdict",
    "claim",
    "found",
    "what",
    "note",
    "workload",
    "knowledge",
}


def _console(stderr: bool = False) -> Console:
    stream = sys.stderr if stderr else sys.stdout
    return Console(file=stream, markup=False, highlight=False, emoji=False, width=None if stream.isatty() else 200)


def _plain(text: object) -> str:
    return "".join(char if char.isprintable() or char == "\n" else "?" for char in str(text))


def say(text: str) -> None:
    _console().print(_plain(text), soft_wrap=True)


def tell(label: str, text: object, style: str = "yellow") -> None:
    _console(stderr=True).print(Text.assemble((label, style), _plain(text)), soft_wrap=True)


def fail_if_any(failures: list[str]) -> None:
    """For a check that the user asked for. Its status tells it from a mistake in the command."""
    for failure in failures:
        tell("Not met: ", failure, "bold red")
    if failures:
        raise typer.Exit(3)


def show_table(frame: "pd.DataFrame", title: str | None = None) -> None:
    table = Table(box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False, collapse_padding=True)
    for name in frame.columns:
        table.add_column(name, justify="left" if name in _TEXT_COLUMNS else "right", overflow="fold")
    for row in frame.itertuples(index=False):
        table.add_row(*map(_plain, row))
    say(f"\n{title}" if title else "")
    _console().print(table)


def show_json(document: dict[str, Any]) -> None:
    sys.stdout.write(json.dumps(document, indent=1, allow_nan=False, default=str) + "\n")


def records(frame: "pd.DataFrame") -> list[dict[Any, Any]]:
    """Rows for JSON, with null for what is missing."""
    return frame.astype(object).where(frame.notna(), None).to_dict("records")


@contextmanager
def _shown_stage(description: str, total: int) -> Iterator[progress.Advance]:
    console = _console(stderr=True)
    if not console.is_terminal:
        tell("", description)
    with Progress(console=console, transient=True, disable=not console.is_terminal) as bar:
        task = bar.add_task(description, total=total)
        yield lambda amount: bar.advance(task, amount)


@contextmanager
def listening() -> Iterator[None]:
    """Show progress, and each warning once."""
    seen = set[str]()

    def show_warning(message: Warning | str, *details: Any, **more: Any) -> None:
        if str(message) not in seen:
            seen.add(str(message))
            tell("Warning: ", message)

    token = progress.LISTENER.set(_shown_stage)
    with warnings.catch_warnings(action="always", category=ColdchainWarning):
        warnings.showwarning = show_warning
        try:
            yield
        finally:
            progress.LISTENER.reset(token)
