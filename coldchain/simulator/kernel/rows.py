"""Tables whose rows are structs, for state that is visited in no order: `rows[i].field`.

A class lists a row's fields, and the .pxd file beside it declares the same struct.
"""

import ctypes
from collections.abc import Sequence
from functools import cache
from typing import Annotated, Any, TypeVar, cast, get_type_hints

import numpy as np
from numpy.typing import NDArray

from coldchain.binaries import is_compiled

Row = TypeVar("Row")
Int32 = Annotated[int, 32]  # a plain int has 64 bits
Flag = Annotated[int, 8]


def blank_table(fields: type, size: int) -> NDArray[Any]:
    return np.zeros(size, _dtype(fields))


def unset_table(fields: type, size: int) -> NDArray[Any]:
    """For rows that are always written before they are read."""
    return np.empty(size, _dtype(fields))


def as_rows(fields: type[Row], table: NDArray[Any]) -> Sequence[Row]:
    """Compiled code views the table as it is. Uncompiled, ctypes yields Python numbers, which never wrap."""
    if is_compiled():
        return cast(Sequence[Row], table)
    layout = [(name, np.ctypeslib.as_ctypes_type(table.dtype[name])) for name in fields.__annotations__]
    struct: Any = type(fields.__name__, (ctypes.Structure,), {"_fields_": layout})
    return cast(Sequence[Row], (struct * len(table)).from_buffer(table))


def enlarged(table: NDArray[Any], size: int) -> NDArray[Any]:
    larger = np.zeros(size, table.dtype)
    larger[: len(table)] = table
    return larger


def blank_rows(fields: type[Row], size: int) -> Sequence[Row]:
    return as_rows(fields, blank_table(fields, size))


def unset_rows(fields: type[Row], size: int) -> Sequence[Row]:
    return as_rows(fields, unset_table(fields, size))


@cache
def _dtype(fields: type) -> np.dtype[Any]:
    kinds = {int: np.int64, float: np.float64, Int32: np.int32, Flag: np.int8}
    return np.dtype(
        [(name, kinds[kind]) for name, kind in get_type_hints(fields, include_extras=True).items()], align=True
    )
