"""One line of a comparison."""

import math
from typing import NamedTuple

_COLD_TOLERANCE = 0.15


class Row(NamedTuple):
    field: str
    origin: str
    value: float = math.nan
    source: float = math.nan
    ks: float = math.nan
    wasserstein: float = math.nan
    verdict: str = "no source"
    note: str = ""


def cold_start_row(field: str, origin: str, ours: int, theirs: int) -> Row:
    is_close = abs(ours - theirs) <= max(_COLD_TOLERANCE * theirs, 2 * math.sqrt(theirs))
    return Row(field, origin, ours, theirs, verdict="close" if is_close else "far")
