"""Quantities as people type and read them: `500ms`, `16GiB`, `10-20`, `100/s`."""

import math
import re
from collections.abc import Mapping
from dataclasses import dataclass
from datetime import timedelta
from fractions import Fraction
from typing import Any

from coldchain import limits
from coldchain.errors import ColdchainError

ABSTRACT = "abstract"
MICROSECONDS = "us"
MEBIBYTES = "MiB"
MILLISECOND = 1_000
SECOND = 1_000_000
MINUTE = 60 * SECOND

Amount = str | int | float | timedelta
_NUMBER = r"(?:[0-9]{1,20}(?:\.[0-9]{0,20})?|\.[0-9]{1,20})(?:e\+?[0-9]{1,2})?"
_AMOUNT = re.compile(rf"({_NUMBER})\s*([a-zµμ]*)")
_RANGE_MARK = re.compile(r"\s*(?:-|–|\.\.)\s*")


@dataclass(frozen=True)
class Dimension:
    """Time, memory or size: its real unit, and the size of each suffix in that unit."""

    name: str
    real_unit: str
    suffixes: dict[str, Fraction]
    example: str
    limit: int

    def factor(self, suffix: str, what: str) -> Fraction:
        key = suffix.strip().lower()
        if key not in self.suffixes:
            raise ColdchainError(f"{what}: {suffix!r} is not a unit of {self.name}. Write it like {self.example}.")
        return self.suffixes[key]

    def parse(self, amount: Amount, unit: str, what: str) -> int:
        """The amount as a whole number of `unit`, which is abstract or this dimension's real unit."""
        value = self.exact(amount, unit, what)
        if value.denominator != 1 and (unit == ABSTRACT or value < 1):
            raise ColdchainError(f"{what}: {amount} is not a whole number of the smallest unit ({unit}).")
        limits.require_within(what, round(value), self.limit)
        return round(value)

    def exact(self, amount: Amount, unit: str, what: str) -> Fraction:
        number, suffix = self._split(amount, what)
        if unit == ABSTRACT and suffix:
            raise ColdchainError(f"{what}: this instance counts {self.name} in abstract units. Drop the {suffix!r}.")
        if unit != ABSTRACT and not suffix and number:
            raise ColdchainError(f"{what}: {amount} needs a unit, because this is real {self.name}: {self.example}.")
        return number * self.factor(suffix, what) if suffix else number

    def parse_range(self, amounts: Amount, unit: str, what: str) -> tuple[int, int]:
        """`10-20`, `100ms-2s`, `1-2s` (one unit for both) or a single amount."""
        low, high = _ends(amounts, what)
        if not self._split(low, what)[1]:
            low += self._split(high, what)[1]
        return _ordered(self.parse(low, unit, what), self.parse(high, unit, what), what)

    def _split(self, amount: Amount, what: str) -> tuple[Fraction, str]:
        match = _AMOUNT.fullmatch(as_text(amount).strip().lower())
        if not match:
            raise ColdchainError(f"{what}: cannot read {amount!r} as {self.name}. Write it like {self.example}.")
        return Fraction(match[1]), match[2]


def as_text(amount: Amount) -> str:
    """As it would be typed."""
    return exact_time(amount // timedelta(microseconds=1)) if isinstance(amount, timedelta) else str(amount)


def exact_time(time: int, unit: str = MICROSECONDS) -> str:
    """In the largest unit that it is a whole number of."""
    if unit == ABSTRACT:
        return str(time)
    sizes = {"h": 60 * MINUTE, "min": MINUTE, "s": SECOND, "ms": MILLISECOND, "us": 1}
    return next(f"{time // size}{name}" for name, size in sizes.items() if time % size == 0) if time else "0s"


def with_times_as_text(value: Any) -> Any:
    """Each timedelta in it, at any depth, as it would be typed."""
    if isinstance(value, Mapping):
        return {key: with_times_as_text(inner) for key, inner in value.items()}
    if isinstance(value, list | tuple):
        return (list if isinstance(value, list) else tuple)(map(with_times_as_text, value))
    return as_text(value) if isinstance(value, timedelta) else value


def _suffixes(sizes: dict[str, int | Fraction]) -> dict[str, Fraction]:
    return {name: Fraction(size) for names, size in sizes.items() for name in names.split()}


TIME = Dimension(
    "time",
    MICROSECONDS,
    _suffixes(
        {
            "ns": Fraction(1, 1000),
            "us µs μs": 1,
            "ms msec millis milliseconds": MILLISECOND,
            "s sec secs second seconds": SECOND,
            "m min mins minute minutes": MINUTE,
            "h hr hour hours": 60 * MINUTE,
            "d day days": 1440 * MINUTE,
        }
    ),
    "500ms, 2s or 10min",
    limits.TIME,
)
# FaaS platforms write MB and GB for powers of two, so both spellings are binary.
MEMORY = Dimension(
    "memory",
    MEBIBYTES,
    _suffixes(
        {"b bytes": Fraction(1, 2**20), "kib kb": Fraction(1, 1024), "mib mb mi": 1, "gib gb gi": 1024, "tib tb": 2**20}
    ),
    "512MiB or 16GiB",
    limits.MEMORY,
)
BYTES = Dimension(
    "size", "B", {suffix: size * 2**20 for suffix, size in MEMORY.suffixes.items()}, "200KiB or 1.5MiB", limits.OUTPUT
)


def _ends(text: Amount, what: str) -> tuple[str, str]:
    ends = _RANGE_MARK.split(as_text(text).strip())
    if len(ends) > 2 or not all(ends):
        raise ColdchainError(f"{what}: cannot read {text!r}. Give one value, or a range like 10-20.")
    return ends[0], ends[-1]


def _ordered(low: int, high: int, what: str) -> tuple[int, int]:
    if low > high:
        raise ColdchainError(f"{what}: the range runs backwards. Put the smaller end first.")
    return low, high


def parse_count_range(text: Amount, what: str, least: int = 0, most: int = limits.TASKS) -> tuple[int, int]:
    ends = _ends(text, what)
    if not all(re.fullmatch("[0-9]{1,18}", end) for end in ends):
        raise ColdchainError(f"{what}: cannot read {text!r}. Give a whole number, or a range like 10-20.")
    low, high = _ordered(int(ends[0]), int(ends[1]), what)
    if low < least or high > most:
        raise ColdchainError(f"{what}: {text} is outside the limits, {least} to {most:,}.")
    return low, high


def parse_rate(rate: Amount, time_unit: str, what: str) -> float:
    """Jobs per one `time_unit`, from `100/s`, `5/10min` or, in abstract time, a bare number."""
    count, _, period = (part.strip() for part in str(rate).lower().partition("/"))
    if not re.fullmatch(rf"{_NUMBER}(?:e-[0-9]{{1,2}})?", count) or count.count("e") > 1 or float(count) == 0:
        raise ColdchainError(f"{what}: cannot read {rate!r}. Give a rate above zero, like 100/s.")
    if not period and time_unit != ABSTRACT:
        raise ColdchainError(f"{what}: {rate} needs a unit, because this is real time: {count}/s or {count}/min.")
    span = TIME.parse(period if period[:1].isdigit() else f"1{period}", time_unit, what)
    if span == 0:
        raise ColdchainError(f"{what}: the period of {rate!r} is zero.")
    return float(count) / span


def display_unit(typical: float, unit: str) -> tuple[str, int]:
    """The unit that shows times near `typical` best, and its size."""
    if unit == ABSTRACT:
        return "", 1
    larger = [("h", 60 * MINUTE, 3), ("min", MINUTE, 10), ("s", SECOND, 1), ("ms", MILLISECOND, 1)]
    return next(((name, size) for name, size, least in larger if abs(typical) >= least * size), ("µs", 1))


def idle_memory_axis(time_unit: str, memory_unit: str) -> tuple[str, int]:
    """A title for idle memory × time, and what to divide it by."""
    return (
        ("idle memory × time", 1)
        if ABSTRACT in (time_unit, memory_unit)
        else ("idle memory (GiB·h)", 1024 * 60 * MINUTE)
    )


def format_number(value: float, digits: int = 3) -> str:
    if math.isnan(value):
        return "–"
    return f"{value:,.0f}" if abs(value) >= 10 ** (digits - 1) else f"{value:.{digits}g}"


def format_share(share: float) -> str:
    """As a percentage that is 0 or 100 only if the share is."""
    digits = 6 if 0.999 < share < 1 else 3
    return f"{100 * share:.{digits}g}%" if share == 0 or share >= 1e-6 else "under 0.0001%"


def format_time(value: float, unit: str, like: float | None = None, digits: int = 3) -> str:
    """Pass `like` to show a whole column in one unit."""
    name, size = display_unit(value if like is None else like, unit)
    return "–" if math.isnan(value) else f"{format_number(value / size, digits)} {name}".strip()


def typed_time(microseconds: float) -> str:
    """To four digits, as one would type it."""
    name, size = ("s", SECOND) if microseconds >= SECOND else ("ms", MILLISECOND)
    return f"{float(f'{round(microseconds) / size:.4g}'):f}".rstrip("0").rstrip(".") + name


def format_memory(value: int, unit: str) -> str:
    if unit == ABSTRACT:
        return str(value)
    return f"{value // 1024}GiB" if value and value % 1024 == 0 else f"{value}MiB"


def format_counts(counts: dict[str, int]) -> str:
    singular = {name: re.sub("ies$", "y", name).removesuffix("s") for name, count in counts.items() if count == 1}
    return ", ".join(f"{count:,} {singular.get(name, name)}" for name, count in counts.items() if count)
