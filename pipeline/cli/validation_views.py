"""How calibrations and validations are printed."""

from pathlib import Path

from coldchain.results.breakdown import TABLES
from pipeline.cli.result_views import show_details
from pipeline.cli.terminal import records, say, show_json, show_table
from pipeline.validation.calibration import Calibration
from pipeline.validation.comparison import Validation

_MOST_LINES = 20


def show_calibration(calibration: Calibration, output: Path, as_json: bool) -> None:
    if as_json:
        parts = {name: getattr(calibration, name) for name in ("fitted", "basis", "unknown", "own_replay")}
        show_json({"output": str(output), **parts, "platform": calibration.platform.to_dict()})
        return
    say(f"Wrote {output}")
    _show_lines("Fitted", [f"{key} = {value}: {calibration.basis[key]}" for key, value in calibration.fitted.items()])
    _show_lines(
        "Not told by the data, so left as it was", [f"{key}: {why}" for key, why in calibration.unknown.items()]
    )
    _show_lines("Each log, replayed on the fit", calibration.own_replay)


def _show_lines(heading: str, lines: list[str]) -> None:
    if lines:
        more = [f"and {len(lines) - _MOST_LINES:,} more, which --json gives"] if len(lines) > _MOST_LINES else []
        say("\n  ".join([f"\n{heading}:", *lines[:_MOST_LINES], *more]))


def show_validation(result: Validation, output: Path | None, as_json: bool) -> None:
    details = {name: getattr(result, name) for name in TABLES if getattr(result, name) is not None}
    if as_json:
        show_json(result.to_dict() | {name: records(table) for name, table in details.items()})
        return
    say(result.finding())
    show_table(result.table())
    show_details(details)
    say("\n".join(["", *result.notes, *([f"Report: {output / 'report.html'}"] if output else [])]))
