"""One file of a user's log → a column per role, of text, microseconds or MiB."""

from collections import Counter
from dataclasses import dataclass, replace

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from coldchain.arrays import Floats
from coldchain.errors import ColdchainError, choose
from coldchain.files.durations import with_parts_added_up
from coldchain.files.names import composed, lookalike_warnings
from coldchain.files.numbers import amounts, has_units, is_numeric, present
from coldchain.files.sheet import MissingColumnError, Sheet, text_of
from coldchain.files.timestamps import timestamps
from coldchain.profile.doubts import MIXED_METRICS, NO_SETUPS
from coldchain.units import MEMORY, TIME
from trace_adapters.logs.clocks import clock_doubts, require_full_digits
from trace_adapters.logs.outcomes import outcomes_in
from trace_adapters.logs.repeats import OTHER_CELLS
from trace_adapters.logs.roles import (
    FLAGS,
    MOMENTS,
    ROLES,
    TEXT_ROLES,
    RoleColumn,
    find_roles,
    has_column,
    mixed_metrics,
    overlooked,
)
from trace_adapters.logs.sheets import read_log
from trace_adapters.logs.slimming import REPETITIVE, Slimmer
from trace_adapters.options import TableOptions
from trace_adapters.sources.base import SourceFile


@dataclass(frozen=True)
class Calls:
    table: pa.Table
    unwanted: int  # rows that `where` left out
    has_steps_times: bool  # a `time` alone may be the request's, not each step's
    advice: list[str]
    findings: dict[str, int]


def read_calls(options: TableOptions, file: SourceFile) -> Calls:
    mapping = {choose("role", role, ROLES): title for role, title in options.columns.items()}
    if options.function:
        if mapping.get("function"):
            raise ColdchainError("--function names the one function of a log, so it takes no --column function=.")
        mapping["function"] = ""
    findings = Counter[str]()
    sheet, unwanted = _wanted_rows(file, mapping, options, findings)
    other_cells = {name: sheet.table[name] for name in sheet.table.column_names if name == OTHER_CELLS}
    sheet = replace(sheet, table=sheet.table.drop_columns(list(other_cells)))
    if sheet.row_word == "Record" and mapping.get("cold-start") and not has_column(sheet, "cold-start", mapping):
        # JSON leaves a field out of the records that have no value for it.
        blank = pa.nulls(sheet.table.num_rows, pa.duration("us"))
        sheet = replace(sheet, table=sheet.table.append_column(mapping["cold-start"], blank))
        findings[NO_SETUPS] = 1
    found = find_roles(sheet, mapping, bool(options.function))
    advice = overlooked(sheet, found, mapping)
    findings[MIXED_METRICS] = mixed_metrics(sheet, found)
    numbers = {role: _numbers(sheet, role, found[role], options) for role in found if role not in TEXT_ROLES}
    texts = {role: _text(sheet, role, found[role].title) for role in TEXT_ROLES if role in found}
    rows = sheet.table.num_rows
    del sheet  # the text of a long log's numbers is most of its memory
    pa.default_memory_pool().release_unused()
    if "duration" not in numbers:
        numbers["duration"] = numbers["end"] - numbers.get("start", numbers.get("time", np.nan))
    moments = [role for role in MOMENTS if role in numbers]
    findings.update(clock_doubts(numbers[moments[0]], numbers["duration"]) if moments else {})
    if "end" in numbers:
        numbers.setdefault("start", numbers.pop("end") - numbers["duration"])
    if "start" in numbers:
        numbers.setdefault("time", numbers["start"])
    if options.cold_start_included:
        _take_out_cold_starts(numbers)
    if options.function:
        only = pa.DictionaryArray.from_arrays(np.zeros(rows, np.int32), [options.function])
        texts["function"] = pa.chunked_array([only])
    texts["function"] = composed(texts["function"])
    advice += lookalike_warnings(texts["function"])
    return Calls(pa.table(texts | numbers | other_cells), unwanted, "start" in numbers, advice, findings)


def _wanted_rows(
    file: SourceFile, mapping: dict[str, str], options: TableOptions, findings: Counter[str]
) -> tuple[Sheet, int]:
    """Also returns how many rows `where` left out."""
    slimmer = Slimmer(mapping, options.where or {})
    with file.local() as path:
        try:
            sheet = read_log(path, file.base_name, _required_titles(mapping), options.header, slimmer, findings)
        except MissingColumnError as error:
            raise ColdchainError(
                f"{error}. Name the function's column with --column function=TITLE, or a log's one function with "
                "--function NAME. If there is no header, give it with --header A,B,C."
            ) from error
    if slimmer.rows == 0:
        raise ColdchainError("It has no rows.")
    slimmer.require_columns(sheet)
    findings.update(slimmer.findings)
    return sheet, slimmer.rows - sheet.table.num_rows


def _take_out_cold_starts(numbers: dict[str, Floats]) -> None:
    if "cold-start" not in numbers:
        raise ColdchainError("--cold-start-included needs its column: --column cold-start=TITLE:UNIT.")
    setup = np.fmax(numbers["cold-start"], 0)
    numbers["duration"] = numbers["duration"] - setup
    if "start" in numbers:
        numbers["start"] = numbers["start"] + setup


def _required_titles(mapping: dict[str, str]) -> list[str]:
    """What the header must hold. Other roles' titles may end in a unit, and are checked later."""
    title = mapping.get("function", "function")
    return [title] if title else []


def _text(sheet: Sheet, role: str, title: str) -> pa.ChunkedArray:
    if role == "cold":
        return _flags(sheet, title)
    if role == "failed":
        return outcomes_in(sheet, title)
    cells = sheet.table[title]
    if role in REPETITIVE:
        return cells if pa.types.is_dictionary(cells.type) else text_of(cells).dictionary_encode()
    return text_of(cells)


def _flags(sheet: Sheet, title: str) -> pa.ChunkedArray:
    cells = pc.utf8_lower(present(text_of(sheet.table[title])))
    known = pc.index_in(cells, pa.array(list(FLAGS)))
    row = pc.index(pc.and_(cells.is_valid(), known.is_null()), True).as_py()
    if row >= 0:
        raise sheet.blame(row, title, "is not a flag like true or 0. A setup's length has the role cold-start.")
    return pa.array(list(FLAGS.values())).take(known)


def _numbers(sheet: Sheet, role: str, column: RoleColumn, options: TableOptions) -> Floats:
    cells = sheet.table[column.title]
    is_text = pa.types.is_string(cells.type) and cells.null_count < len(cells)
    if role in MOMENTS and (pa.types.is_timestamp(cells.type) or (is_text and not is_numeric(cells))):
        return timestamps(sheet, column.title, options.date_order)
    if pa.types.is_duration(cells.type):
        return np.asarray(cells.to_numpy() / np.timedelta64(1, "us"), np.float64)
    if is_text and role != "memory" and role not in MOMENTS:
        cells = with_parts_added_up(cells)
        position = sheet.table.column_names.index(column.title)
        sheet = replace(sheet, table=sheet.table.set_column(position, column.title, cells))
    dimension = MEMORY if role == "memory" else TIME
    if column.unit is None and len(cells) and not has_units(cells):
        example = (
            "MiB" if role == "memory" else "s (or :d for a spreadsheet's day numbers)" if role in MOMENTS else "ms"
        )
        raise ColdchainError(
            f"The column {column.title!r} has no unit. Give it, as in --column {role}={column.title}:{example}."
        )
    factor = dimension.factor(column.unit, column.title) if column.unit else None
    if role in MOMENTS and factor:
        require_full_digits(sheet, column.title, float(factor))
    values = amounts(sheet, column.title, dimension, factor)
    huge = (values > dimension.limit) | (values < -dimension.limit)
    if huge.any():
        raise sheet.blame(
            int(np.argmax(huge)), column.title, f"is too large. Is its unit really {column.unit or 'that'}?"
        )
    return values
