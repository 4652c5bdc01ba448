"""Runs the command line in this process."""

import contextlib
import io
import json
import shlex
from dataclasses import dataclass

from pipeline.cli.main import run_command


@dataclass
class Outcome:
    status: int
    out: str
    err: str


def command(line):
    out, err, status = io.StringIO(), io.StringIO(), 0
    with contextlib.redirect_stdout(out), contextlib.redirect_stderr(err):
        try:
            run_command(shlex.split(line))
        except SystemExit as stop:
            status = stop.code or 0
    return Outcome(status, out.getvalue(), err.getvalue())


def command_json(line):
    outcome = command(f"{line} --json")
    assert outcome.status == 0, outcome.err
    return json.loads(outcome.out)
