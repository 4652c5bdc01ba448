"""A platform's events, as the changes that they make."""

import math
from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass
from difflib import get_close_matches
from typing import Any, NamedTuple, Self

import numpy as np

from coldchain import limits
from coldchain.arrays import NEVER, Floats, Ints
from coldchain.errors import ColdchainError, NoRoomError, warn
from coldchain.platform.keys import Units, read_values
from coldchain.platform.model import Platform
from coldchain.platform.pools import Pools

DOWN, SPEED, MINIMUM = "down", "speed", "minimum"


class Change(NamedTuple):
    time: int  # from the first arrival
    kind: str
    subject: int  # a machine or, for a minimum, a pool
    value: Any  # that holds from then on


class _Span(NamedTuple):
    start: int
    stop: int
    value: Any


@dataclass(frozen=True, eq=False)
class Timetable:
    changes: list[Change]  # in order of time

    @classmethod
    def of(cls, platform: Platform, units: Units, speeds: Floats, pools: Pools, minimums: Ints) -> Self:
        """Where events overlap, speeds multiply and the greatest minimum holds."""
        results: dict[str, Callable[[int, list[Any]], Any]] = {
            DOWN: lambda machine, values: any(values),
            SPEED: lambda machine, values: float(speeds[machine]) * math.prod(values),
            MINIMUM: lambda pool, values: max(values, default=int(minimums[pool])),
        }
        changes = []
        for (kind, subject), spans in _spans(platform, units, len(speeds), pools).items():
            last = results[kind](subject, [])
            for time, values in _holding(spans):
                value = results[kind](subject, values)
                if value != last:
                    changes.append(Change(time, kind, subject, value))
                last = value
        return cls(sorted(changes))

    def subjects(self, kind: str, count: int) -> Any:
        """Whether each of that many machines or pools has such a change."""
        flags = np.zeros(count, np.uint8)
        flags[[change.subject for change in self.changes if change.kind == kind]] = 1
        return flags

    def values(self, kind: str) -> list[Any]:
        return [change.value for change in self.changes if change.kind == kind]

    def added_minimum(self, minimums: Ints, memory: Ints, length: int) -> float:
        """The memory × time of the minimums in a run of that length, beyond the usual ones."""
        total, current = 0.0, minimums.tolist()
        for time, kind, pool, minimum in self.changes:
            if kind == MINIMUM and time < length:
                total += float(minimum - current[pool]) * int(memory[pool]) * (length - time)
                current[pool] = minimum
        return total


def _spans(platform: Platform, units: Units, machines: int, pools: Pools) -> Mapping[tuple[str, int], list[_Span]]:
    spans, count = defaultdict(list), 0
    for number, given in enumerate(platform.keys.get("events", []), start=1):
        event = read_values("events", given, units, f"events.{number}")
        if event["until"] <= event["from"]:
            raise ColdchainError(f"events.{number}: until must be later than from.")
        subjects = _machines(event, number, machines) if "machines" in event else _pools(event, number, pools)
        count += len(subjects)
        limits.require_within("Events, once for each of their machines", count, limits.EVENTS)
        for kind in event.keys() & {DOWN, SPEED, MINIMUM}:
            for subject in subjects:
                spans[kind, subject].append(_Span(event["from"], event["until"], event[kind]))
    return spans


def _machines(event: dict[str, Any], number: int, machines: int) -> list[int]:
    if max(event["machines"]) >= machines:
        has = f"its machines count from 0 to {machines - 1:,}" if machines else "it has no machines"
        raise NoRoomError(f"events.{number} names machine {max(event['machines']):,}, but on this platform {has}.")
    return list(event["machines"])


def _pools(event: dict[str, Any], number: int, pools: Pools) -> list[int]:
    found = [pool for pool, name in enumerate(pools.name_list) if name == event["family"]]
    if not found:
        close = get_close_matches(event["family"], pools.name_list[:1000], 1)
        advice = f" Did you mean {close[0]!r}?" if close else ""
        warn(f"events.{number} names {event['family']!r}, which is no {pools.column or 'family'} here.{advice}")
    return found


def _holding(spans: list[_Span]) -> Iterator[tuple[int, list[Any]]]:
    """Each time at which a span starts or stops, with the values of those that hold then."""
    coming, holding = sorted(spans, reverse=True), list[_Span]()
    for time in sorted({time for span in spans for time in (span.start, span.stop)} - {NEVER}):
        while coming and coming[-1].start == time:
            holding.append(coming.pop())
        holding = [span for span in holding if span.stop > time]
        yield time, [span.value for span in holding]
