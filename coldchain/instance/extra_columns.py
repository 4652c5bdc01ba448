"""Optional columns, such as `cpu` and `output`. Each is read only by what needs it, and may else hold anything."""

from fractions import Fraction

import numpy as np
import pyarrow as pa

from coldchain import limits
from coldchain.arrays import Floats, Ints
from coldchain.errors import ColdchainError
from coldchain.files.numbers import amounts, decimals, has_units
from coldchain.files.sheet import Sheet, normal_name
from coldchain.instance.columns import Columns
from coldchain.units import ABSTRACT, BYTES, TIME


def cpu_of(columns: Columns) -> Floats | None:
    """The cores that each task keeps busy when alone, if the instance says. A blank is 1."""
    sheet = _column(columns, {"cpu", "cpu_cores"})
    if sheet is None:
        return None
    return _checked(sheet, decimals(sheet, sheet.table.column_names[0]), 1, limits.CORES, columns)


def output_of(columns: Columns, memory_unit: str) -> Ints | None:
    """The size of each task's result, in bytes or abstract units, if the instance says. A blank is 0."""
    sheet = _column(columns, {"output", *(f"output_{suffix}" for suffix in BYTES.suffixes)})
    if sheet is None:
        return None
    title = sheet.table.column_names[0]
    factor = BYTES.suffixes.get(normal_name(title).partition("_")[2])
    if memory_unit == ABSTRACT and (factor or has_units(sheet.table[title])):
        raise ColdchainError(f"The column {title!r} is in real units, but this instance's memory is abstract.")
    sizes = _checked(sheet, amounts(sheet, title, BYTES, factor or Fraction(1)), 0, limits.OUTPUT, columns)
    limits.require_within("All outputs together", sizes[columns.parents].sum(), limits.HORIZON)
    return np.ceil(sizes.round(6)).astype(np.int64)


def states_of(columns: Columns) -> Floats:
    """The states of a workflow that each task stands for, its own call aside. Without the column, a wait is one."""
    sheet = _column(columns, {"states"})
    if sheet is None:
        return np.asarray(columns.family == columns.waiting_family, np.float64)
    return _checked(sheet, decimals(sheet, sheet.table.column_names[0]), 0, limits.TASKS, columns)


def times_in(columns: Columns, name: str, time_unit: str, blank: float | None = None) -> Floats:
    """A column of times. They are in the instance's unit, unless its title or its cells say another."""
    sheet = _column(columns, {normal_name(name)})
    if sheet is None:
        has = f"Its extra columns are: {', '.join(columns.extras)}" if columns.extras else "It has no extra columns"
        raise ColdchainError(f"The instance has no column {name!r}. {has}.")
    title = sheet.table.column_names[0]
    stem, _, suffix = normal_name(title).rpartition("_")
    factor = TIME.suffixes.get(suffix) if stem and suffix in ("ns", "us", "ms", "s", "sec", "seconds") else None
    if time_unit == ABSTRACT and (factor or has_units(sheet.table[title])):
        raise ColdchainError(f"The column {title!r} is in real units, but this instance's time is abstract.")
    times = amounts(sheet, title, TIME, factor or Fraction(1))
    if blank is None and np.isnan(times).any():
        raise ColdchainError(f"The {title} of {columns.name_task(int(np.argmax(np.isnan(times))))} is blank.")
    return _checked(sheet, times, blank or 0, limits.TIME, columns)


def _column(columns: Columns, names: set[str]) -> Sheet | None:
    titles = [title for title in columns.extras if normal_name(title) in names]
    if len(titles) > 1:
        raise ColdchainError(f"The instance's columns {titles[0]!r} and {titles[1]!r} say the same. Keep one.")
    if not titles:
        return None
    values = columns.extras[titles[0]]
    if pa.types.is_nested(values.type) or pa.types.is_temporal(values.type):
        raise ColdchainError(f"The instance's column {titles[0]!r} must hold numbers, not {values.type}.")
    if not (pa.types.is_integer(values.type) or pa.types.is_floating(values.type)):
        values = values.cast(pa.string())
    return Sheet(
        pa.table({titles[0]: values}), np.arange(1, len(values) + 1, dtype=np.int32), row_word="The instance's row"
    )


def _checked(sheet: Sheet, values: Floats, blank: float, most: float, columns: Columns) -> Floats:
    values = np.where(np.isnan(values), blank, values)
    wrong = (values < 0) | (values > most)
    if wrong.any():
        row = int(np.argmax(wrong))
        title = sheet.table.column_names[0]
        raise ColdchainError(f"The {title} of {columns.name_task(row)} is {values[row]:g}; it must be 0 to {most:,}.")
    return values
