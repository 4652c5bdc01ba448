"""The commands that deal with a real platform: `stub` and `replay`."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from coldchain.errors import ColdchainError
from pipeline.cli.flags import flag
from pipeline.cli.options import AsJson, InstanceFile

if TYPE_CHECKING:
    from pipeline.replay.outcome import Replay

_INTERRUPTED = 130


def stub(
    output: Annotated[Path, flag("The folder for main.py.", "-o", "--output", metavar="DIR")],
    emulate_setup: Annotated[bool, flag("Sleep for setup_us on the first call.", "--emulate-setup")] = False,
    hold_memory: Annotated[bool, flag("Fill and keep memory_mib.", "--hold-memory")] = False,
    max_duration: Annotated[str, flag("Refuse a longer duration or setup. Default 60s.", metavar="T")] = "60s",
    max_memory: Annotated[str, flag("Refuse to hold more. Default 1GiB.", metavar="Q")] = "1GiB",
    as_json: AsJson = False,
) -> None:
    """Write the function to deploy for a live replay: one file, with no dependencies.

    Example: coldchain stub -o function
    """
    from pipeline.cli import terminal
    from pipeline.replay import stub as stubs

    path = stubs.stub(
        output, emulate_setup=emulate_setup, hold_memory=hold_memory, max_duration=max_duration, max_memory=max_memory
    )
    if as_json:
        terminal.show_json({"output": str(path), "entry_points": stubs.ENTRY_POINTS})
    else:
        entries = [f"  {kind.replace('_', ' ')}: {name}" for kind, name in stubs.ENTRY_POINTS.items()]
        terminal.say("\n".join([f"Wrote {path}. Its entry points:", *entries]))


def replay(
    context: typer.Context,
    file: InstanceFile,
    url: Annotated[str | None, flag("Where to POST. {family} stands for the family's name.")] = None,
    urls: Annotated[Path | None, flag("An address per family: a CSV of family,url.", metavar="FILE")] = None,
    output: Annotated[Path | None, flag("The observed profile's folder.", "-o", "--output", metavar="PROFILE")] = None,
    header: Annotated[
        list[str] | None, flag("Send this with each call. It may hold {family}.", metavar="'NAME: VALUE'")
    ] = None,
    header_env: Annotated[
        list[str] | None, flag("Take a header from the environment.", metavar="NAME=VARIABLE")
    ] = None,
    time_unit: Annotated[str | None, flag("What one abstract unit of time is worth, like 10ms.")] = None,
    memory_unit: Annotated[str | None, flag("What one abstract unit of memory is worth. Default 128MiB.")] = None,
    timeout: Annotated[str | None, flag("For a call. Default: 60s more than its duration and setup.")] = None,
    max_in_flight: Annotated[int, flag("Further calls wait. Default 1,000.")] = 1000,
    users: Annotated[int | None, flag("A closed loop: each sends a job when its last has ended.", metavar="N")] = None,
    think: Annotated[str | None, flag("A user's pause between jobs, like 0s-1s.", metavar="A-B")] = None,
    dry_run: Annotated[bool, flag("Say what would be sent, and stop.", "--dry-run")] = False,
    as_json: AsJson = False,
) -> None:
    """Send an instance to a real endpoint, and measure its latencies. Use it only on a system that is yours to load.

    Example: coldchain replay w.parquet --url 'http://127.0.0.1:8080/{family}' -o live
    """
    from pipeline.cli import terminal
    from pipeline.replay import replaying
    from pipeline.replay.driver import INTERRUPTED

    if context.args:  # the usual message would repeat them
        raise ColdchainError("There are more words than replay takes. Quote each header: --header 'Name: value'.")

    def announce(load: str) -> None:
        if dry_run and not as_json:
            terminal.say(f"This would make {load}")
        else:
            terminal.tell("", f"{'This would make' if dry_run else 'Making'} {load}")

    result = replaying.replay(
        file,
        output,
        url=url,
        urls=urls,
        headers=_split(header, ":", "--header 'Name: value'"),
        header_env=_split(header_env, "=", "--header-env Authorization=MY_TOKEN"),
        time_unit=time_unit,
        memory_unit=memory_unit,
        timeout=timeout,
        max_in_flight=max_in_flight,
        dry_run=dry_run,
        announce=announce,
        users=users,
        think=think,
    )
    if as_json:
        terminal.show_json(result.to_dict())
    elif not dry_run:
        terminal.say(_summary(result))
    if not dry_run and (result.stopped or result.profile is None):
        raise typer.Exit(_INTERRUPTED if result.stopped == INTERRUPTED else 1)


def _split(pairs: list[str] | None, mark: str, example: str) -> dict[str, str]:
    """The message quotes nothing, since the value may be a secret."""
    parts = [pair.partition(mark) for pair in pairs or ()]
    if not all(found for _, found, _ in parts):
        raise ColdchainError(f"A header lacks its {mark!r}. Write it like {example}.")
    if len({name.strip().lower() for name, _, _ in parts}) < len(parts):
        raise ColdchainError("A header is given twice. Join its values with a comma.")
    return {name: value.strip() for name, _, value in parts}


def _summary(result: "Replay") -> str:
    from coldchain.units import MICROSECONDS, format_counts, format_time

    cold = "" if result.cold_starts is None else f", {result.cold_starts:,} of them cold"
    jobs, calls = format_counts({"jobs": result.jobs}), format_counts({"calls": result.calls})
    lines = [f"{jobs or 'No jobs'}, {result.failed:,} failed; {calls or 'no calls'}{cold}"]
    lines += [f"  {count:,} calls failed: {cause}" for cause, count in result.failures.items()]
    if result.skipped:
        lines.append(f"  {result.skipped:,} tasks were skipped after those")
    if result.profile:
        mean, p50, p95, p99, lag = (
            format_time(getattr(result, name) or 0, MICROSECONDS) for name in ("mean", "p50", "p95", "p99", "lag_p99")
        )
        lines += [f"Wrote {result.profile.path}. The driver's own lag was {lag} at p99."]
        lines += [f"mean {mean}, p50 {p50}, p95 {p95}, p99 {p99}"]
    return "\n".join(lines)
