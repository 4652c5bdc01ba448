"""Lengths of time that are written in several parts: `2m 5s`, `00:01:30`, `PT1M30S`."""

from contextlib import suppress

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from coldchain.units import TIME

_NUMBER = r"\d+(?:[.,]\d+)?"
_SPELLINGS = (
    "^" + "".join(rf"(?:(?P<{unit}>{_NUMBER}) ?{unit}(?:in)? ?)?" for unit in ("d", "h", "m", "s", "ms")) + "$",
    rf"^(?:(?P<d>\d+)(?:\.| days?,? ))?(?P<h>\d+):(?P<m>[0-5]\d):(?P<s>{_NUMBER})$",
    rf"^p(?:(?P<d>\d+)d)?t(?:(?P<h>\d+)h)?(?:(?P<m>\d+)m)?(?:(?P<s>{_NUMBER})s)?$",
)
_HAS_PARTS = r"[\d ][a-z]+ ?\d|:|^p"


def with_parts_added_up(cells: pa.ChunkedArray) -> pa.ChunkedArray:
    """Each such cell becomes whole microseconds, like `125000000us`. Others stay as they are."""
    with suppress(pa.ArrowInvalid):
        cells.cast(pa.float64())  # most columns are plain numbers, which is far quicker to see than any pattern
        return cells
    has_parts = pc.match_substring_regex(cells, _HAS_PARTS, ignore_case=True).fill_null(False)
    if not pc.any(has_parts).as_py():
        return cells
    lower = pc.if_else(has_parts, pc.utf8_lower(cells), None)
    for spelling in _SPELLINGS:
        parts, total = pc.extract_regex(lower, spelling), np.zeros(len(cells))
        for unit, part in zip(parts.type.names, parts.flatten(), strict=True):
            number = pc.utf8_lpad(pc.replace_substring(part.fill_null(""), ",", "."), 1, "0").cast(pa.float64())
            total += number.to_numpy() * float(TIME.suffixes[unit])
        added = pa.array(np.rint(total.clip(max=2.0**62)).astype(np.int64)).cast(pa.string())
        cells = pc.if_else(parts.is_valid(), pc.binary_join_element_wise(added, "us", ""), cells)
    return cells
