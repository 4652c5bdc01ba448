"""The commands, and how a failure ends."""

import io
import sys
from collections import Counter
from functools import cache
from typing import Any

import typer
from typer.core import TyperCommand, TyperGroup

from coldchain.errors import ColdchainError, warn
from pipeline.cli import commands, live_commands, platform_commands, terminal
from pipeline.cli.flags import with_flags


class _Command(TyperCommand):
    def get_params(self, ctx: Any) -> list[Any]:
        return _with_bare_switches(super().get_params(ctx))

    def parse_args(self, ctx: Any, args: list[str]) -> list[str]:
        """`--policy` can be repeated to compare, so people expect that of `--platform` too."""
        _, _, typed = self.make_parser(ctx).parse_args(list(args))
        for option, times in Counter(typed).items():
            if times > 1 and not (option.multiple or getattr(option, "is_flag", False)):
                warn(f"{option.opts[0]} is given {times} times, and only the last counts. A study compares several.")
        return super().parse_args(ctx, args)


class _Group(TyperGroup):
    def get_params(self, ctx: Any) -> list[Any]:
        return _with_bare_switches(super().get_params(ctx))


def _with_bare_switches(parameters: list[Any]) -> list[Any]:
    """Typer's help would show `--json <bool>`, as if it took a value."""
    for parameter in parameters:
        if getattr(parameter, "is_flag", False):
            parameter.metavar = ""
    return parameters


app = typer.Typer(
    cls=_Group,
    help="Build serverless workloads from traces, and replay them under schedulers. Start with: coldchain demo",
    epilog="Our words: an instance is a workload, a family is a function, an environment is a container, "
    "and a setup is the time that a cold start takes.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    context_settings={"help_option_names": ["-h", "--help"]},
)
for _module, _names in (
    (commands, "demo run ingest generate simulate inspect study"),
    (platform_commands, "size platform calibrate validate"),
    (commands, "export"),
):
    for _name in _names.split():
        app.command(_name, cls=_Command)(with_flags(getattr(_module, _name)))
app.command("stub", cls=_Command)(live_commands.stub)
app.command("replay", cls=_Command, context_settings={"allow_extra_args": True})(live_commands.replay)


def _show_version(wanted: bool) -> None:
    if wanted:
        from importlib.metadata import version

        from coldchain.binaries import is_compiled

        terminal.say(
            f"coldchain {version('coldchain')}, engine {'compiled' if is_compiled() else 'not compiled (slow)'}"
        )
        raise typer.Exit


@app.callback()
def _global_flags(
    version: bool = typer.Option(False, "--version", callback=_show_version, help="Show the version."),
) -> None:
    pass


@cache
def _parser() -> Any:
    """Typer would build it anew for each command that a process runs."""
    return typer.main.get_command(app)


def run_command(arguments: list[str] | None = None) -> None:
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")  # for terminals that lack µ and ×
    try:
        with terminal.listening():
            _parser()(arguments, prog_name="coldchain")
    except ColdchainError as error:
        _fail(str(error))
    except MemoryError:
        _fail("Out of memory. Use fewer tasks or a shorter window, or keep the rows in order of arrival.")
    except OSError as error:
        _fail(f"{error.filename}: {error.strerror}." if error.filename else str(error))


def _fail(message: str) -> None:
    terminal.tell("Error: ", message, "bold red")
    sys.exit(1)
