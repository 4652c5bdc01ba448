"""The keys of a platform file, and how each value is read."""

import math
import re
from collections.abc import Callable, Mapping
from fractions import Fraction
from functools import cache
from numbers import Real
from typing import Any, NamedTuple

from coldchain import limits
from coldchain.arrays import NEVER
from coldchain.errors import ColdchainError, unknown
from coldchain.units import ABSTRACT, BYTES, MEBIBYTES, MEMORY, MICROSECONDS, SECOND, TIME

# Cores are counted in billionths, so that their sums stay exact.
CORE = 10**9
AUTOSCALER_STEP = 2 * SECOND
_NO_LIMIT = ("unlimited", "none", "never", "forever", "inf")
_BITS = re.compile(r"(.*?)\s*([kKMGT])(i?)b(?:its?)?")


class Units(NamedTuple):
    time: str
    memory: str


REAL_UNITS = Units(MICROSECONDS, MEBIBYTES)


def _lifts_limit(value: Any) -> bool:
    return str(value).strip().lower() in _NO_LIMIT


def _number(value: Any, what: str, least: float, most: float) -> float:
    try:
        number = float(value)
    except ValueError:
        number = math.nan
    if not least <= number <= most:
        raise ColdchainError(f"{what} must be a number from {least:g} to {most:g}, not {value!r}.")
    return number


def _counter(least: int, most: int, can_be_unlimited: bool = False) -> Callable[[Any, Units, str], int]:
    def read(value: Any, units: Units, what: str) -> int:
        if can_be_unlimited and _lifts_limit(value):
            return NEVER
        return limits.require_count(what, int(value) if re.fullmatch(r"\d{1,18}", str(value)) else value, most, least)

    return read


def _cores(value: Any, units: Units, what: str) -> int:
    return NEVER if _lifts_limit(value) else round(_number(value, what, 0.001, limits.CORES) * CORE)


def _memory(value: Any, units: Units, what: str) -> int:
    return MEMORY.parse(value, units.memory, what)


def _time(value: Any, units: Units, what: str) -> int:
    return TIME.parse(value, units.time, what)


def _age(value: Any, units: Units, what: str) -> int:
    return NEVER if _lifts_limit(value) else _time(value, units, what)


def _keep_alive(value: Any, units: Units, what: str) -> tuple[int, int]:
    return (NEVER, NEVER) if _lifts_limit(value) else TIME.parse_range(value, units.time, what)


def _bandwidth(value: Any, units: Units, what: str) -> Fraction | None:
    """Bytes, or abstract sizes, in one unit of time."""
    if _lifts_limit(value):
        return None
    size, _, period = (part.strip() for part in re.sub(r"(?<=[bB])ps\s*$", "/s", str(value)).partition("/"))
    factor = Fraction(1)
    bits = _BITS.fullmatch(size)
    if bits:  # networks count bits, in powers of ten
        size, factor = f"{bits[1]}B", Fraction((1024 if bits[3] else 1000) ** ("KMGT".index(bits[2].upper()) + 1), 8)
    elif re.search(r"[mgt]i?b$", size):
        raise ColdchainError(f"{what}: {value} could count bits or bytes. Write it like 10Gb/s or 1GiB/s.")
    if not period and units.time != ABSTRACT:
        raise ColdchainError(f"{what}: {value} needs units, because this is real time: 1GiB/s or 10Gbps.")
    amount = factor * BYTES.exact(size, ABSTRACT if units.memory == ABSTRACT else BYTES.real_unit, what)
    span = TIME.parse(period if period[:1].isdigit() else f"1{period}", units.time, what)
    if not (amount and span):
        raise ColdchainError(f"{what} must be above zero, not {value!r}.")
    rate = amount / span
    if rate.numerator * rate.denominator > limits.HORIZON:
        raise ColdchainError(f"{what}: {value} has too many digits. Round it.")
    return rate


def _bounded(least: float, most: float) -> Callable[[Any, Units, str], float]:
    return lambda value, units, what: _number(value, what, least, most)


def _switch(value: Any, units: Units, what: str) -> bool:
    if str(value).strip().lower() not in ("true", "false"):
        raise ColdchainError(f"{what} is true or false, not {value!r:.60}.")
    return str(value).strip().lower() == "true"


def _currency(value: Any, units: Units, what: str) -> str:
    if not re.fullmatch(r"[^\d\s]{0,12}", str(value).strip()):
        raise ColdchainError(f"{what} is a name such as USD, not {value!r:.60}.")
    return str(value).strip()


def _time_above_zero(value: Any, units: Units, what: str) -> int:
    time = _age(value, units, what)
    if time == 0:
        raise ColdchainError(f"{what} must be above zero, not {value!r}.")
    return time


def _time_range(value: Any, units: Units, what: str) -> tuple[int, int]:
    return TIME.parse_range(value, units.time, what)


def _lanes(value: Any, units: Units, what: str) -> float:
    return math.inf if _lifts_limit(value) else _number(value, what, 0.001, 1e6)


def _window(value: Any, units: Units, what: str) -> int:
    """In steps of the autoscaler."""
    steps, rest = divmod(TIME.parse(value, MICROSECONDS, what), AUTOSCALER_STEP)
    if rest or not 1 <= steps <= 1800:
        raise ColdchainError(f"{what} must be an even number of seconds from 2s to 1h, not {value!r}.")
    return steps


def _text(value: Any, units: Units, what: str) -> str:
    return str(value)


def _machine_numbers(value: Any, units: Units, what: str) -> list[int]:
    numbers = list(value) if isinstance(value, list | tuple | range) else [value]
    if not numbers:
        raise ColdchainError(f"{what} lists machines by number, such as [0, 3].")
    return sorted({limits.require_count(f"Each of {what}", number, limits.MACHINES, 0) for number in numbers})


class Key(NamedTuple):
    read: Callable[[Any, Units, str], Any]
    default: Any  # as it would be typed


_ENVIRONMENT = {
    "concurrency": Key(_counter(1, limits.TASKS, can_be_unlimited=True), 1),
    "cores": Key(_cores, "unlimited"),
    "keep_alive": Key(_keep_alive, "forever"),
    "max_age": Key(_age, "none"),
    "setup_spread": Key(_bounded(0, 5), 0),
    "eviction_time": Key(_time, 0),
    "minimum": Key(_counter(0, limits.INITIAL_ENVIRONMENTS), 0),
    "warm": Key(_counter(0, limits.INITIAL_ENVIRONMENTS), 0),
    "maximum": Key(_counter(1, 2**31, can_be_unlimited=True), "unlimited"),
    "scale_burst": Key(_counter(1, 2**31, can_be_unlimited=True), "unlimited"),
    "scale_every": Key(_time_above_zero, "none"),
}
ATTEMPT_KEYS = {
    "max_wait": Key(_age, "forever"),
    "max_queue": Key(_counter(0, 2**31, can_be_unlimited=True), "unlimited"),
    "timeout": Key(_time_above_zero, "none"),
    "error_rate": Key(_bounded(0, 1), 0),
    "retries": Key(_counter(0, limits.RETRIES), 0),
    "backoff": Key(_time, 0),
    "max_backoff": Key(_age, "none"),
    "jitter": Key(_bounded(0, 1), 0),
}
_AUTOSCALER = {
    "target": Key(lambda value, units, what: 0.0 if _lifts_limit(value) else _number(value, what, 0.01, 1e6), "none"),
    "utilization": Key(_bounded(0.01, 1), 0.7),
    "stable_window": Key(_window, "60s"),
    "panic_window": Key(_window, "6s"),
    "panic_threshold": Key(_bounded(1.1, 10), 2),
}
_SPEED = _bounded(0.001, 1000)
PRICES = ("machine_hour", "gib_second", "minimum_gib_second", "call", "state")
OF_THE_FUNCTION = {"speed", "memory"}  # these change the workload, and not how it is run
TABLES = {
    "machines": {
        "count": Key(_counter(1, limits.MACHINES), 1),
        "memory": Key(_memory, None),
        "cores": Key(_cores, "unlimited"),
        "speed": Key(_SPEED, 1),
        "setup_lanes": Key(_lanes, "unlimited"),
        "machine_hour": Key(_bounded(0, 1e12), None),
    },
    "calls": {
        "overhead": Key(_time, 0),
        "bandwidth": Key(_bandwidth, "unlimited"),
        "limit": Key(_counter(1, 2**31, can_be_unlimited=True), "unlimited"),
        **ATTEMPT_KEYS,
    },
    "environments": _ENVIRONMENT | {"shared_by": Key(_text, None)},
    "autoscaler": _AUTOSCALER,
    "clients": {
        "users": Key(_counter(1, limits.TASKS, can_be_unlimited=True), "none"),
        "think": Key(_time_range, 0),
        "patience": Key(_age, "forever"),
    },
    "families": {
        **_ENVIRONMENT,
        **ATTEMPT_KEYS,
        **_AUTOSCALER,
        "setup": Key(_time, None),
        "speed": Key(_SPEED, None),
        "memory": Key(_memory, None),
        "home": Key(_counter(0, limits.MACHINES), None),
    },
    "prices": {
        **dict.fromkeys(PRICES, Key(_bounded(0, 1e12), 0)),
        "minimum_discount": Key(_bounded(0, 1), 0),
        "bill_setup": Key(_switch, False),
        "currency": Key(_currency, ""),
    },
    "events": {
        "from": Key(_time, None),
        "until": Key(_age, "forever"),
        "machines": Key(_machine_numbers, None),
        "down": Key(_switch, None),
        "speed": Key(_SPEED, None),
        "family": Key(_text, None),
        "minimum": Key(_counter(0, limits.INITIAL_ENVIRONMENTS), None),
    },
}
LISTS = ("machines", "events")  # of which a file may have several
TOP_KEYS = ("extends", "policy", *TABLES)
# What other platforms call the same things.
_SYNONYMS = {
    "cores": "cpu cpus vcpu vcpus",
    "memory": "capacity ram",
    "count": "machines number",
    "minimum": "min min_scale min_instances provisioned provisioned_concurrency",
    "maximum": "max max_scale max_instances reserved_concurrency",
    "keep_alive": "ttl idle_timeout",
    "setup": "cold_start",
    "machine_hour": "price",
    "from": "start at",
    "until": "to end",
}


def key_name(key: object) -> str:
    return str(key).strip().lower().replace("-", "_")


def checked_table(table: str, given: object, where: str) -> dict[str, Any]:
    """The values as typed, under their keys' proper names. Whether their units suit an instance is seen later."""
    if not isinstance(given, Mapping):
        raise ColdchainError(
            f"{where} must be a table of keys, such as {next(iter(TABLES[table]))}, not {given!r:.60}."
        )
    checked = {}
    for typed, value in given.items():
        key = key_name(typed)
        if key not in TABLES[table]:
            raise unknown_key(key, where, list(TABLES[table]))
        if key in checked:
            raise ColdchainError(f"{where}.{key} is given twice. Keep one.")
        if TABLES[table][key].read is _machine_numbers:
            checked[key] = _machine_numbers(value, REAL_UNITS, f"{where}.{key}")
            continue
        is_switch = TABLES[table][key].read is _switch
        if not is_switch and (isinstance(value, bool) or not isinstance(value, str | Real)):
            raise ColdchainError(f"{where}.{key} takes one number or amount, not {value!r:.60}.")
        TABLES[table][key].read(value, _likely_units(str(value)), f"{where}.{key}")
        checked[key] = value.item() if hasattr(value, "item") else value  # NumPy's numbers are not JSON's
    return checked


def unknown_key(key: str, where: str, known: list[str]) -> ColdchainError:
    in_table = f" in {where}" if where else ""
    meant = next((name for name in known if key in _SYNONYMS.get(name, "").split()), None)
    if meant:
        return ColdchainError(f"Unknown key {key!r}{in_table}. Did you mean {meant!r}?")
    homes = [name for name, keys in TABLES.items() if key in keys and key not in TOP_KEYS]
    if homes:
        home = "prices" if "prices" in homes else homes[0]
        heading = f"[[{home}]]" if home in LISTS else "[families.NAME]" if home == "families" else f"[{home}]"
        return ColdchainError(f"The key {key!r}{in_table} belongs under {heading}.")
    if key in TOP_KEYS:
        return ColdchainError(f"The key {key!r}{in_table} belongs at the top of the file, above the first table.")
    return unknown(f"key{in_table}:" if where else "key", key, known)


def read_values(table: str, given: Mapping[str, Any], units: Units, where: str) -> dict[str, Any]:
    """Every key of the table that is given or has a default, in these units."""
    values = {name: TABLES[table][name].read(value, units, f"{where}.{name}") for name, value in given.items()}
    return _defaults(table) | values


@cache
def _defaults(table: str) -> dict[str, Any]:
    """They are the same in any units."""
    keys, units = TABLES[table].items(), Units(ABSTRACT, ABSTRACT)
    return {name: key.read(key.default, units, name) for name, key in keys if key.default is not None}


def _likely_units(text: str) -> Units:
    size, slash, _ = text.partition("/")
    worded = re.search(r"[^\W\d]\s*$", size)
    return Units(MICROSECONDS if worded or slash else ABSTRACT, MEBIBYTES if worded else ABSTRACT)
