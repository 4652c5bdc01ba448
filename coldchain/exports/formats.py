"""The export formats, and what each one loses."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from pathlib import Path

from coldchain.errors import ColdchainError, choose, warn
from coldchain.exports import azure, chrome, graphs, plain_csv
from coldchain.files.atomic import replacing_file
from coldchain.files.outputs import require_free
from coldchain.instance.model import Instance, InstanceLike, as_instance
from coldchain.instance.parquet_form import credit_text, restrictions_in
from coldchain.instance.real_units import in_real_units, unit_worth
from coldchain.results.schedule import Schedule
from coldchain.units import ABSTRACT, TIME, Amount


@dataclass(frozen=True)
class Format:
    # Returns what it had to change in this instance, if anything.
    write: Callable[[Instance, Path], list[str] | None]
    loses: str
    real_time: bool = False
    real_memory: bool = False
    holds_credit: bool = True


FORMATS = {
    "azure-2021": Format(
        azure.write_calls,
        "Jobs, edges, memory and setup. Each task is a call at its earliest possible start.",
        True,
        holds_credit=False,
    ),
    "invitro": Format(
        azure.write_invitro,
        "Jobs, edges and setup. Calls become counts per minute, and durations percentiles.",
        True,
        True,
    ),
    "wfformat": Format(graphs.write_wfformat, "Arrivals, setup and extra columns.", True, True),
    "graphml": Format(graphs.write_graphml, "The recipe and extra columns."),
    "csv": Format(
        plain_csv.write_instance,
        "The recipe, the credit and the origins. Ids and extra columns become text.",
        holds_credit=False,
    ),
}
_SCHEDULE_FORMAT = "chrome"


def export(
    source: InstanceLike | Schedule,
    to: str,
    output: str | Path,
    *,
    time_unit: Amount | None = None,
    memory_unit: str | None = None,
) -> list[str]:
    """Write an instance in another format, or a schedule as a `chrome` trace. Returns what the format loses.

    `time_unit` and `memory_unit` say what one abstract unit is worth, such as `10ms` and `128MiB`.
    """
    target = choose("format", to, {**FORMATS, _SCHEDULE_FORMAT: None})
    name = next((name for name, candidate in FORMATS.items() if candidate is target), _SCHEDULE_FORMAT)
    require_free(output, f"{name} export", [source])
    if isinstance(source, str | Path) and target is None and Path(source).is_dir():
        source = Schedule.load(source)
    if isinstance(source, Schedule):
        if target is not None:
            raise ColdchainError(f"A schedule exports only to {_SCHEDULE_FORMAT}.")
        chrome.write_trace(source, Path(output), unit_worth(TIME, source.metadata["time_unit"], time_unit) or 1)
        _warn_of_terms(source.metadata.get("credit", []), output)
        return ["Memory, arrivals and edges."]
    if target is None:
        raise ColdchainError("A Chrome trace shows a schedule. Make one with `coldchain simulate --schedule DIR`.")
    source = in_real_units(as_instance(source), time_unit, memory_unit)
    if target.real_time and source.time_unit == ABSTRACT:
        raise ColdchainError(f"{to} counts real time. Say what one abstract unit is worth: --time-unit 10ms.")
    if target.real_memory and source.memory_unit == ABSTRACT:
        raise ColdchainError(f"{to} counts real memory. Say what one abstract unit is worth: --memory-unit 128MiB.")
    beside = None if target.holds_credit or source.header.is_redistributable else Path(f"{output}.credit.txt")
    if beside:
        require_free(beside, "credit", only_our_own=True)
    notes = [target.loses, *(target.write(source, Path(output)) or [])]
    if beside:
        with replacing_file(beside) as draft:
            draft.write_text(credit_text(source.header.credit), encoding="utf-8")
    _warn_of_terms(source.header.credit, beside or output)
    return notes


def _warn_of_terms(credit: Iterable[str], holder: str | Path) -> None:
    for line in restrictions_in(credit):
        warn(f"This export must not be passed on, since it comes from: {line}. {holder} says so too.")
