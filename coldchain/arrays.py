"""The NumPy idioms that every stage needs, and the views through which compiled code reads arrays."""

from typing import Any

import numpy as np
from numpy.typing import DTypeLike, NDArray

Ints = NDArray[np.signedinteger[Any]]
Floats = NDArray[np.float64]
Flags = NDArray[np.bool_]

NEVER = 2**63 - 1
# Two 32-bit numbers share one int64, so that a single comparison orders by both.
LOW_HALF = 2**32 - 1


def view(array: NDArray[Any], dtype: DTypeLike) -> Any:
    """A typed view when compiled. Uncompiled, it yields Python numbers, which are quicker than NumPy's."""
    return np.require(array, dtype, ["C", "W"]).data


def blank(size: int, dtype: DTypeLike) -> Any:
    """A view of zeros. Pages that are never touched cost no memory, so a worst-case size is cheap."""
    return np.zeros(size, dtype).data


def unset(size: int, dtype: DTypeLike) -> Any:
    """The same with any values, for what is always written before it is read. That saves clearing used memory."""
    return np.empty(size, dtype).data


def offsets_of(counts: Ints) -> Ints:
    """Where each group starts in a flat array, then the total."""
    offsets = np.zeros(len(counts) + 1, np.int64)
    np.cumsum(counts, out=offsets[1:])
    return offsets


def spans(starts: Ints, counts: Ints) -> Ints:
    """The ranges start..start+count, laid end to end."""
    offsets = offsets_of(counts)
    flat = np.repeat(starts - offsets[:-1], counts)
    flat += np.arange(offsets[-1])
    return flat


def grouping_order(codes: Ints) -> Ints:
    """A stable argsort of codes below 2**31. Sorting packed values is several times quicker."""
    packed = codes.astype(np.int64) << 32
    packed |= np.arange(len(codes))
    packed.sort()
    packed &= LOW_HALF
    return packed


def places_in_groups(codes: Ints, order: Ints) -> Ints:
    """Each row's position among those of its code, by an order that has the codes rising."""
    ranks = np.empty(len(codes), np.int64)
    ranks[order] = np.arange(len(codes)) - offsets_of(np.bincount(codes))[codes[order]]
    return ranks


def first_rows(codes: Ints, groups: int) -> Ints:
    """The first row of each code."""
    first = np.full(groups, len(codes), np.int64)
    np.minimum.at(first, codes, np.arange(len(codes)))
    return first
