"""A rate of arrivals that follows straight lines between points."""

from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Self

import numpy as np

from coldchain import limits
from coldchain.arrays import Floats
from coldchain.errors import ColdchainError, blaming
from coldchain.files.durations import with_parts_added_up
from coldchain.files.numbers import decimals, has_units
from coldchain.files.sheet import Sheet, normal_name, read_sheet
from coldchain.units import TIME, as_text, parse_rate

_EXAMPLE = "0s=50/s,10min=500/s,20min=50/s"
_MOST_POINTS = 1_000_000


@dataclass(frozen=True)
class RateCurve:
    times: Floats
    rates: Floats  # in jobs per unit of time

    @classmethod
    def parse(cls, text: str, time_unit: str) -> Self:
        points = [point.partition("=") for point in text.strip(", ").split(",")]
        if len(points) < 2 or not all(equals for _, equals, _ in points):
            raise ColdchainError(
                f"rate-curve: give two or more points like {_EXAMPLE}, or a CSV file of time and rate."
            )
        times = np.array([TIME.parse(time, time_unit, "rate-curve") for time, _, _ in points], float)
        rates = np.array([_rate(rate, time_unit) for _, _, rate in points])
        if (np.diff(times) < 0).any():
            late = points[int(np.argmax(np.diff(times) < 0)) + 1][0].strip()
            raise ColdchainError(f"rate-curve: {late} is earlier than the point before it. Put the times in order.")
        curve = cls(times, rates)
        if curve.jobs == 0:
            raise ColdchainError("rate-curve: not one job arrives under it. Raise its rates, or make it longer.")
        limits.require_within("Jobs under the rate-curve", curve.jobs, limits.TASKS)
        return curve

    @property
    def jobs(self) -> int:
        return round(float(self._jobs_by_point[-1]))

    def times_at(self, shares: Floats) -> Floats:
        """When each share of all the jobs has arrived."""
        before = self._jobs_by_point
        wanted = np.minimum(shares * before[-1], np.nextafter(before[-1], 0))
        piece = np.searchsorted(before, wanted, "right") - 1
        rate, left = self.rates[piece], wanted - before[piece]
        slope = (self.rates[piece + 1] - rate) / (self.times[piece + 1] - self.times[piece])
        # The root of rate × t + slope × t² ÷ 2 = left, in the form that holds for a slope of 0 too.
        twice_mean_rate = rate + np.sqrt(np.maximum(rate**2 + 2 * slope * left, 0))
        return np.asarray(self.times[piece] + 2 * left / np.where(left > 0, twice_mean_rate, 1))

    @property
    def _jobs_by_point(self) -> Floats:
        return np.append(0, np.cumsum(np.diff(self.times) * (self.rates[:-1] + self.rates[1:]) / 2))


def _rate(text: str, time_unit: str) -> float:
    count = text.partition("/")[0].strip()
    return 0.0 if count and not count.strip("0.") else parse_rate(text, time_unit, "rate-curve")


def curve_text(source: object, folder: Path = Path()) -> str:
    """What a recipe stores of points, a dict of them or a CSV file, so that the instance remakes without the file."""
    if isinstance(source, Mapping):
        return ",".join(f"{as_text(time)}={rate}" for time, rate in source.items())
    if isinstance(source, str) and "=" in source:
        return source
    path = folder / str(source)
    if not path.is_file():
        raise ColdchainError(f"rate-curve: {path} is no file, and no list of points like {_EXAMPLE}.")
    with blaming(path):
        sheet = read_sheet(path, [])
        limits.require_within("Points", sheet.table.num_rows, _MOST_POINTS)
        return ",".join(map("{}={}".format, _cells(sheet, "time"), _cells(sheet, "rate")))


def _cells(sheet: Sheet, name: str) -> list[str]:
    """As they would be typed. A title such as `time_min` or `rate (per s)` gives bare numbers their unit."""
    titles = [title for title in sheet.table.column_names if normal_name(title).partition("_")[0] == name]
    if len(titles) != 1:
        raise ColdchainError("A rate curve has one column `time` and one `rate`, as in time_min,rate_per_s.")
    cells = sheet.table[titles[0]]
    if cells.null_count:
        raise sheet.blame(cells.to_pylist().index(None), titles[0], "is missing. Fill it in.")
    cells = with_parts_added_up(cells) if name == "time" else cells
    if has_units(cells) or any("/" in cell for cell in cells.to_pylist()):
        return [
            cell.replace(",", ".") if sheet.separator == ";" else cell.replace(",", "") for cell in cells.to_pylist()
        ]
    unit = normal_name(titles[0]).partition("_")[2].rpartition("_")[2]
    unit = f"/{unit}" if unit and name == "rate" else unit
    return [np.format_float_positional(number, 12, trim="-") + unit for number in decimals(sheet, titles[0])]
