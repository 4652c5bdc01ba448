"""Calls into a user's rule, and turns whatever goes wrong there into a message."""

import copy
import math
import numbers
import os
import traceback
from collections.abc import Container, Mapping, Sequence
from datetime import timedelta
from functools import lru_cache
from typing import Any, cast

from coldchain import limits
from coldchain.arrays import NEVER
from coldchain.binaries import PACKAGE
from coldchain.errors import ColdchainError, blaming, warn
from coldchain.simulator.plugins.bases import CustomRule, Scaler
from coldchain.simulator.plugins.views import Environment, Family, Machine
from coldchain.units import ABSTRACT, TIME

_LIKELY_SECONDS = 10_000
_TAKEN_BY_STUDIES = ("workload", "load", "error", "seeds", "run")
SCALER_EVENTS = ("joined", "ended", "task_started", "task_failed", "environment_ready")


class Guarded:
    """Holds a fresh copy of the rule, so that no state leaks from one run to the next."""

    def __init__(self, rule: CustomRule | type[CustomRule]) -> None:
        self.name = rule.__name__ if isinstance(rule, type) else type(rule).__name__
        self._has_warned = False
        try:
            self.rule = rule() if isinstance(rule, type) else copy.deepcopy(rule)
            # `seen = {}` in a class body would be shared by all runs.
            for name in dir(self.rule) if hasattr(self.rule, "__dict__") else ():
                shared = getattr(type(self.rule), name, None)
                if isinstance(shared, dict | list | set) and not name.startswith("__"):
                    vars(self.rule).setdefault(name, copy.deepcopy(shared))
        except (Exception, SystemExit) as error:
            raise failure(f"Making {self.name}", error) from error

    def method(self, name: str) -> Any:
        return getattr(self.rule, name)

    def overrides(self, base: type, name: str) -> bool:
        return getattr(self.method(name), "__func__", None) is not getattr(base, name)

    def call(self, method: str, *arguments: object) -> Any:
        try:
            return getattr(self.rule, method)(*arguments)
        except (Exception, SystemExit) as error:
            raise self.failure(method, error) from error

    def choose(self, family: Family, machines: Sequence[Machine]) -> int:
        machine = self.call("choose", family, machines)
        if not isinstance(machine, Machine) or machine not in machines:
            raise self.illegal("choose", machine, "one of the machines that it was given")
        return int(machine.number)

    def cost(self, environment: Environment) -> float:
        cost = self.number("cost", environment)
        if cost < 0:
            raise self.illegal("cost", cost, "a number of at least 0")
        return cost

    def lifetime(self, environment: Environment, time_unit: str) -> int:
        time = self.call("lifetime", environment)
        if time is None or (isinstance(time, float | int | numbers.Real) and cast(float, time) > limits.TIME):
            return NEVER
        try:
            return self._time("lifetime returned", time, time_unit)
        except ColdchainError as error:
            raise ColdchainError(f"{self.name}.lifetime must return a time of at least 0, or None. {error}") from error

    def scaling(self, time_unit: str) -> tuple[bool, int]:
        """A scaler's `on_demand`, and its interval or 0."""
        rule = cast(Scaler, self.rule)
        if not any(self.overrides(Scaler, name) for name in ("tick", *SCALER_EVENTS)):
            raise ColdchainError(f"{self.name} has none of a scaler's methods: tick, {', '.join(SCALER_EVENTS)}.")
        if rule.interval is None:
            return bool(rule.on_demand), 0
        with blaming(f"{self.name}.interval"):
            interval = self._time("interval is", rule.interval, time_unit)
            if not interval:
                raise ColdchainError("It must be above 0, or None.")
        return bool(rule.on_demand), interval

    def figures(self, taken: Container[str]) -> dict[str, float]:
        """Those that it has gathered. Their names must not be among the `taken`."""
        figures = self.call("gathered_figures")
        if not isinstance(figures, Mapping):
            raise self.illegal("gathered_figures", figures, "a dict of numbers by name")
        for name, value in figures.items():
            if not (isinstance(name, str) and name.isidentifier()) or name in taken or name in _TAKEN_BY_STUDIES:
                raise ColdchainError(
                    f"{self.name} cannot call a figure {name!r}. Give it a name of its own, like reuses."
                )
            if not (value is None or isinstance(value, numbers.Real)):
                raise self.illegal("gathered_figures", value, f"one number for {name}")
        return {name: math.nan if value is None else float(value) for name, value in figures.items()}

    def number(self, method: str, argument: object) -> float:
        return self.checked_number(method, self.call(method, argument))

    def checked_number(self, method: str, value: Any) -> float:
        if isinstance(value, int | numbers.Integral) and abs(int(value)) > 2**53:
            raise self.illegal(method, value, "an integer within ±2**53, or a float")
        if not isinstance(value, float | int | numbers.Real) or math.isnan(value):
            raise self.illegal(method, value, "one number")
        return float(value)

    def failure(self, method: str, error: BaseException) -> ColdchainError:
        return failure(f"{self.name}.{method}", error)

    def illegal(self, method: str, value: object, expected: str) -> ColdchainError:
        return ColdchainError(f"{self.name}.{method} returned {value!r:.80}, but must return {expected}.")

    def _time(self, what: str, amount: Any, time_unit: str) -> int:
        time = read_time(amount, time_unit)
        is_bare = time_unit != ABSTRACT and not isinstance(amount, str | timedelta)
        if is_bare and 0 < amount < _LIKELY_SECONDS and not self._has_warned:
            self._has_warned = True
            warn(
                f'{self.name}.{what} {amount}, which counts microseconds. For seconds, write "{amount}s".',
                topic=f"{self.name}.{what}",
            )
        return time


def read_time(amount: Any, time_unit: str) -> int:
    """A bare number is in the instance's unit."""
    if isinstance(amount, str | timedelta):
        return _parsed(amount, time_unit)
    if not (isinstance(amount, float | int | numbers.Real) and 0 <= cast(float, amount) <= limits.TIME):
        raise ColdchainError(f'{amount!r:.80} is no time. Give a number from 0, a timedelta, or text like "10min".')
    return round(float(amount))


@lru_cache(maxsize=256)
def _parsed(amount: str | timedelta, time_unit: str) -> int:
    return TIME.parse(amount, time_unit, "time")


def failure(action: str, error: BaseException) -> ColdchainError:
    """It names the last line of the user's own that ran."""
    frames = [frame for frame in traceback.extract_tb(error.__traceback__)[1:] if not _is_ours(frame.filename)]
    place = f" ({frames[-1].filename}, line {frames[-1].lineno})" if frames else ""
    if isinstance(error, ColdchainError):
        return ColdchainError(f"In {action}{place}: {error}")
    return ColdchainError(f"{action} raised {type(error).__name__}: {error}{place}")


def _is_ours(filename: str) -> bool:
    """Compiled code gives its path from above the package."""
    return filename == "<string>" or filename.startswith((f"{PACKAGE}{os.sep}", "coldchain/", "build/joined/"))
