"""Numbers as spreadsheets spell them. A spelling with two readings is refused, never guessed."""

from dataclasses import replace
from fractions import Fraction

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from coldchain import limits
from coldchain.arrays import Floats
from coldchain.files.sheet import Sheet
from coldchain.units import Dimension

_POINT = r"^[+-]?((\d+|[1-9]\d{0,2}(,\d{3})+)(\.\d*)?|\.\d+)([eE][+-]?\d+)?$"
_COMMA = r"^[+-]?((\d+|[1-9]\d{0,2}(\.\d{3})+)(,\d*)?|,\d+)([eE][+-]?\d+)?$"
_GROUP_GAP = r"(\d)[ '’_\x{a0}\x{202f}](\d{3})"
_WITH_UNIT = r"^(?P<number>.*\d\.?)[\s\x{a0}\x{202f}]*(?P<unit>[A-Za-zµμ]+)$"
_ABSENT = pa.array(["na", "n/a", "nan", "null", "none", "-", "#n/a"])


def present(cells: pa.ChunkedArray) -> pa.ChunkedArray:
    """Null where text stands for a missing value."""
    return pc.if_else(pc.is_in(pc.utf8_lower(cells), _ABSENT), None, cells)


def is_numeric(cells: pa.ChunkedArray) -> bool:
    """Whether most of the text is numbers, with or without units."""
    cells = _ungrouped(pc.replace_substring_regex(present(cells[:1000].drop_null()), _WITH_UNIT, r"\1"))
    numeric = pc.or_(pc.match_substring_regex(cells, _POINT), pc.match_substring_regex(cells, _COMMA))
    return bool((pc.mean(numeric).as_py() or 0) > 0.5)


def decimals(sheet: Sheet, title: str) -> Floats:
    """The column's values, NaN where blank. The whole column decides what its points and commas mean."""
    cells = sheet.table[title]
    if not pa.types.is_string(cells.type):
        return np.asarray(cells.cast(pa.float64(), safe=False).to_numpy(), np.float64)
    plain = _plain_decimals(sheet, title)
    if plain is not None:
        return plain
    cells = _ungrouped(present(cells))
    as_point, as_comma = (pc.match_substring_regex(cells, pattern).fill_null(True) for pattern in (_POINT, _COMMA))
    row = pc.index(pc.or_(as_point, as_comma), False).as_py()
    if row >= 0:
        raise sheet.blame(row, title, "is not a number.")
    point, comma = pc.all(as_point, min_count=0).as_py(), pc.all(as_comma, min_count=0).as_py()
    if not point and not comma:
        raise sheet.blame(pc.index(as_point, False).as_py(), title, "has a decimal comma, but others have a point.")
    if point and comma:
        # 1.234 is a decimal, except in files with semicolons, which come from places that group with points.
        doubtful = "[.,]" if sheet.separator == ";" else ","
        row = pc.index(pc.match_substring_regex(cells, doubtful), True).as_py()
        if row >= 0:
            point, comma = (_has_other_decimals(sheet, mark) for mark in ".,")
            if point == comma:
                raise sheet.blame(row, title, "could be a decimal or thousands. Write it as 1234, or as 1.2340.")
    if not point:
        cells = pc.replace_substring(pc.replace_substring(cells, ".", ""), ",", ".")
    return np.asarray(pc.replace_substring(cells, ",", "").cast(pa.float64()).to_numpy(), np.float64)


def has_units(cells: pa.ChunkedArray) -> bool:
    return pa.types.is_string(cells.type) and any(
        pc.match_substring_regex(chunk, _WITH_UNIT).true_count for chunk in cells.chunks
    )


def amounts(sheet: Sheet, title: str, dimension: Dimension, factor: Fraction | None) -> Floats:
    """The column in the dimension's real unit. A cell like `0.61s` has its own unit, and others count `factor`."""
    cells = sheet.table[title]
    plain = _plain_decimals(sheet, title)
    if plain is not None:
        return plain * float(factor or 1)
    if not has_units(cells):
        return decimals(sheet, title) * float(factor or 1)
    units = pc.utf8_lower(pc.struct_field(pc.extract_regex(cells, _WITH_UNIT), "unit"))
    known = pc.index_in(units, pa.array(list(dimension.suffixes)))
    row = pc.index(pc.and_(units.is_valid(), known.is_null()), True).as_py()
    if row >= 0:
        raise sheet.blame(row, title, f"is not an amount of {dimension.name}. Write it like {dimension.example}.")
    bare = pc.replace_substring_regex(cells, _WITH_UNIT, r"\1")
    values = decimals(
        replace(sheet, table=sheet.table.set_column(sheet.table.column_names.index(title), title, bare)), title
    )
    unitless = known.is_null().to_numpy() & (abs(values) > 0)
    if factor is None and unitless.any():
        raise sheet.blame(int(np.argmax(unitless)), title, "has no unit, but other rows do. Give all of them one.")
    sizes = np.array([*map(float, dimension.suffixes.values()), float(factor or 1)])
    return np.asarray(values * sizes[known.fill_null(-1).to_numpy()], np.float64)


def whole_numbers(sheet: Sheet, title: str, values: Floats, round_up: bool = False, exact_or: str = "") -> pa.Array:
    """The column's `values` as int64, with no blanks. With `exact_or`, a fraction is an error with that advice."""
    for bad, problem in (
        (np.isnan(values), "is missing. Fill it in."),
        (abs(values) > limits.TIME, f"is past the limit of {limits.TIME:,} smallest units."),
        (bool(exact_or) & (values != np.floor(values)), f"is not whole. {exact_or}"),
    ):
        if bad.any():
            raise sheet.blame(int(np.argmax(bad)), title, problem)
    return pa.array((np.ceil(values.round(6)) if round_up else np.rint(values)).astype(np.int64))


def _plain_decimals(sheet: Sheet, title: str) -> Floats | None:
    """Most columns are written as a program would, and need none of the patterns."""
    cells = sheet.table[title]
    if sheet.separator == ";" or not pa.types.is_string(cells.type):
        return None
    try:
        values = np.asarray(cells.cast(pa.float64()).to_numpy(), np.float64)
    except pa.ArrowInvalid:
        return None
    return values if np.isfinite(values).sum() == len(cells) - cells.null_count else None


def _has_other_decimals(sheet: Sheet, mark: str) -> bool:
    """Whether any column has a number in which this mark cannot be grouping thousands."""
    pattern = rf"^-?\d+[{mark}](\d\d?|\d{{4,}})$"
    texts = (cells for cells in sheet.table.columns if pa.types.is_string(cells.type))
    return any(pc.any(pc.match_substring_regex(cells, pattern)).as_py() for cells in texts)


def _ungrouped(cells: pa.ChunkedArray) -> pa.ChunkedArray:
    cells = pc.replace_substring(cells, "−", "-")
    for _ in range(2):  # matches cannot overlap, so one round leaves every other gap
        cells = pc.replace_substring_regex(cells, _GROUP_GAP, r"\1\2")
    return cells
