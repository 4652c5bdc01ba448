"""Whether a log's times were rounded away, or read in the wrong unit."""

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from coldchain.arrays import Floats
from coldchain.files.sheet import Sheet
from coldchain.profile.doubts import COARSE_CLOCK, IN_1970
from coldchain.units import SECOND

_YEAR_2000, _YEAR_2100 = 946_684_800 * SECOND, 4_102_444_800 * SECOND
_SCIENTIFIC = r"^\d(?:[.,](?P<decimals>\d+))?[eE]\+?(?P<exponent>\d\d?)$"
_SAMPLE, _TELLING_SHARE = 200_000, 0.25


def require_full_digits(sheet: Sheet, title: str, unit: float) -> None:
    """A spreadsheet saves a long number as it shows it. `unit` is in microseconds."""
    cells = sheet.table[title][:_SAMPLE]
    if not pa.types.is_string(cells.type):
        return
    parts = pc.extract_regex(cells.drop_null(), _SCIENTIFIC)
    if len(parts) < 2 or parts.null_count:
        return
    decimals, exponent = parts.flatten()
    powers = exponent.cast(pa.int64()).to_numpy()
    finest = 10.0 ** (powers - pc.utf8_length(decimals).to_numpy()).min()
    if powers.min() >= 9 and finest * unit > SECOND:
        raise sheet.blame(
            pc.index(cells.is_valid(), True).as_py(),
            title,
            "was rounded by a spreadsheet, and its last digits are lost. Use the export as it came, or format that "
            "column as a whole number before saving.",
        )


def clock_doubts(times: Floats, durations: Floats) -> dict[str, int]:
    """`times` are as the log gives them, in microseconds. Both may have blanks."""
    known = times[:_SAMPLE][~np.isnan(times[:_SAMPLE])]
    if len(known) < 2:
        return {}
    first, last = known.min(), known.max()
    is_narrow = last - first < first / 10
    if is_narrow and any(_YEAR_2000 <= first * factor <= _YEAR_2100 for factor in (1e3, 1e6)):
        return {IN_1970: len(times)}
    if first < _YEAR_2000:  # times from the start of a run are round by choice
        return {}
    tick = int(np.gcd.reduce(np.append(np.rint(known).astype(np.int64), 36_000 * SECOND)))
    is_crowded = len(np.unique(known)) < (1 - _TELLING_SHARE) * len(known)
    if tick >= SECOND and is_crowded and tick > np.median(np.nan_to_num(durations[:_SAMPLE])):
        return {COARSE_CLOCK: tick // SECOND}
    return {}
