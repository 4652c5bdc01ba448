"""All that a live replay will do, checked before any call is sent."""

import heapq
from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from coldchain import limits
from coldchain.arrays import Flags, Floats, Ints
from coldchain.errors import ColdchainError, warn
from coldchain.instance.columns import WAITING
from coldchain.instance.extra_columns import cpu_of
from coldchain.instance.model import Instance, InstanceLike, as_instance
from coldchain.instance.real_units import in_real_units
from coldchain.units import ABSTRACT, MICROSECONDS, SECOND, TIME, Amount, format_time
from pipeline.replay.addresses import Addresses, Endpoint, endpoints_of, headers_of, hosts_of

IN_FLIGHT = 1000
_MOST_IN_FLIGHT = 100_000
_PAPER_MEMORY_UNIT = "128MiB"


@dataclass(frozen=True, eq=False, repr=False)
class ReplayPlan:
    instance: Instance  # in real units
    cpu: Floats
    endpoints: dict[str, Endpoint]
    timeout: int | None
    max_in_flight: int
    users: int | None = None
    think: tuple[int, int] = (0, 0)

    @cached_property
    def pauses(self) -> Ints:
        """By job: how long its user thinks before it."""
        return np.random.default_rng(0).integers(*self.think, size=self.instance.jobs, endpoint=True)

    @cached_property
    def is_call(self) -> Flags:
        """By task. Those that only wait are waited for here, and not sent."""
        columns = self.instance.columns
        return np.asarray(np.array([name != WAITING for name in columns.family_list])[columns.family])

    @cached_property
    def figures(self) -> dict[str, Any]:
        """As they would be if every call took just its duration."""
        columns = self.instance.columns
        arrival = self._soonest_arrivals()
        ends = columns.graph.earliest_ends(arrival[columns.job], columns.duration)
        starts, call_ends = np.sort((ends - columns.duration)[self.is_call]), np.sort(ends[self.is_call])
        begun = np.arange(1, len(starts) + 1)
        return {
            "calls": len(starts),
            "jobs": self.instance.jobs,
            "span": int(ends.max() - arrival.min()),
            "peak_rate": int((begun - np.searchsorted(starts, starts - SECOND, "right")).max()),
            "peak_in_flight": int((begun - np.searchsorted(call_ends, starts, "right")).max()),
            "hosts": hosts_of(self.endpoints),
        } | ({"users": self.users} if self.users else {})

    def _soonest_arrivals(self) -> Ints:
        columns = self.instance.columns
        if self.users is None:
            return columns.arrival
        lengths, arrival = np.zeros_like(columns.arrival), np.zeros_like(columns.arrival)
        np.maximum.at(lengths, columns.job, columns.graph.longest_tails(columns.duration))
        free = sorted(lengths[columns.by_arrival[: self.users]].tolist())
        for job in columns.by_arrival[self.users :].tolist():
            arrival[job] = free[0] + self.pauses[job]
            heapq.heapreplace(free, arrival[job] + lengths[job])
        return arrival

    def describe(self) -> str:
        figures = self.figures
        first, *others = figures["hosts"]
        hosts = f"{first} and {len(others):,} more hosts" if others else first
        users = f" from {self.users:,} users" if self.users else ""
        return (
            f"{figures['calls']:,} calls in {figures['jobs']:,} jobs{users} to {hosts}, for at least "
            f"{format_time(figures['span'], MICROSECONDS)}, at a peak rate of {figures['peak_rate']:,} in a second and "
            f"{figures['peak_in_flight']:,} at once."
        )


def plan_replay(
    instance: InstanceLike,
    url: str | None,
    urls: Addresses | None,
    headers: Mapping[str, str] | None,
    header_env: Mapping[str, str] | None,
    time_unit: Amount | None,
    memory_unit: str | None,
    timeout: Amount | None,
    max_in_flight: int,
    users: int | None,
    think: Amount | None,
) -> ReplayPlan:
    workload = as_instance(instance)
    limits.require_within("Tasks in a live replay", len(workload), limits.LIVE_TASKS)
    if workload.time_unit == ABSTRACT and time_unit is None:
        raise ColdchainError("This instance counts abstract time. Say what one unit is worth: --time-unit 10ms.")
    if workload.memory_unit == ABSTRACT:
        memory_unit = memory_unit or _PAPER_MEMORY_UNIT
    workload = in_real_units(workload, time_unit, memory_unit)
    families = [name for name in workload.columns.family_list if name != WAITING]
    if not families:
        raise ColdchainError("This instance only waits, so it has no calls to send.")
    longest = None if timeout is None else TIME.parse(timeout, MICROSECONDS, "timeout")
    if longest == 0:
        raise ColdchainError("timeout must be above zero.")
    if think is not None and users is None:
        raise ColdchainError("--think is the pause between one user's jobs, so it needs --users.")
    cpu = cpu_of(workload.columns)
    plan = ReplayPlan(
        workload,
        np.ones(len(workload)) if cpu is None else cpu,
        endpoints_of(families, url, urls, headers_of(headers, header_env)),
        longest,
        limits.require_count("max-in-flight", max_in_flight, _MOST_IN_FLIGHT),
        None if users is None else limits.require_count("users", users, _MOST_IN_FLIGHT),
        (0, 0) if think is None else TIME.parse_range(think, MICROSECONDS, "think"),
    )
    for doubt in workload.header.doubts:
        warn(doubt)
    too_long = int((workload.columns.duration[plan.is_call] >= longest).sum()) if longest else 0
    if too_long:
        warn(f"{too_long:,} calls last longer than the timeout, and will fail.")
    return plan
