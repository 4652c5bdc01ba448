"""A platform as it applies to one instance: in its units, and as arrays by machine, pool, family and task."""

from dataclasses import dataclass, replace
from fractions import Fraction
from functools import cached_property
from typing import Any, Self

import numpy as np

from coldchain import limits
from coldchain.arrays import NEVER, Flags, Floats, Ints
from coldchain.errors import ColdchainError, NoRoomError, warn
from coldchain.instance.extra_columns import cpu_of, output_of
from coldchain.instance.model import Instance
from coldchain.instance.stream import Workload, with_all_families
from coldchain.platform.family_settings import family_settings
from coldchain.platform.keys import ATTEMPT_KEYS, CORE, Units, read_values
from coldchain.platform.model import Platform
from coldchain.platform.pools import Pools
from coldchain.platform.timetable import DOWN, MINIMUM, SPEED, Timetable
from coldchain.units import format_memory

# A task ends once its work is within this much of done.
WORK_TOLERANCE = 1e-4

_DRAWN = ("error_rate", "jitter")


@dataclass(frozen=True, eq=False)
class ResolvedPlatform:
    """NEVER stands for no limit, and cores are in billionths."""

    platform: Platform
    pools: Pools
    overhead: int
    bandwidth: Fraction | None
    limit: int
    users: int
    think: tuple[int, int]
    patience: int
    prices: dict[str, Any]
    timetable: Timetable
    # By machine. With none, each environment has a boundless machine to itself.
    machine_memory: Ints
    machine_cores: Ints
    machine_speed: Floats
    machine_setup_lanes: Floats
    machine_hour: Floats
    # By pool
    setup: Ints
    setup_spread: Floats
    eviction_time: Ints
    concurrency: Ints
    cores: Ints
    keep_alive: Ints  # a row of the shortest and the longest
    sets_keep_alive: Flags  # if only to say that there is no limit
    max_age: Ints
    minimum: Ints
    warm: Ints
    maximum: Ints
    scale_burst: Ints
    scale_every: Ints
    home: Ints  # the machine at which OpenWhisk's route begins, or -1 if that is drawn
    autoscaler: dict[str, Any]
    # By family: the ATTEMPT_KEYS
    attempts: dict[str, Any]
    # By task, or None where the platform has no use for it.
    cpu: Ints | None = None
    output: Ints | None = None

    @classmethod
    def of(cls, platform: Platform, workload: Workload, first: Instance | None = None) -> Self:
        """As it applies to the workload's `first` jobs, which must list all its families."""
        keys, units = platform.keys, Units(workload.time_unit, workload.memory_unit)
        first, pools = first or with_all_families(workload), Pools.of(platform, workload)
        machines = machine_arrays(platform, units)
        by_pool, attempts = family_settings(platform, first.columns, pools, units)
        calls, clients, prices = (read_values(n, keys.get(n, {}), units, n) for n in ("calls", "clients", "prices"))
        if clients["users"] == NEVER and any(clients["think"]):
            raise ColdchainError("clients.think is the pause between one user's jobs, so it needs clients.users.")
        resolved = cls(
            platform,
            pools,
            prices=prices,
            timetable=Timetable.of(platform, units, machines["machine_speed"], pools, by_pool["minimum"]),
            attempts=attempts,
            **{key: value for key, value in calls.items() if key not in ATTEMPT_KEYS},
            **clients,
            **machines,
            **by_pool,
        )
        resolved._require_fit(units.memory)
        return resolved.for_tasks_of(first)

    def for_tasks_of(self, instance: Instance) -> Self:
        """As it applies to other tasks of the same families."""
        columns, cpu = instance.columns, None
        if set(self.speeds) != {1} or min(self.cores.min(), self.machine_cores.min(initial=NEVER)) < NEVER:
            cpu = _in_billionths(cpu_of(columns), len(instance))
        output = output_of(columns, instance.memory_unit) if self.bandwidth else None
        if self.bandwidth and output is None and len(columns.parents):
            warn("The platform has a bandwidth, but the instance has no column `output`, so nothing is transferred.")
        resolved = replace(self, cpu=cpu, output=output)
        limits.require_within(
            "The run's length, were its tasks to take turns", resolved.longest_run(instance), limits.HORIZON
        )
        return resolved

    @property
    def machines(self) -> int:
        return len(self.machine_memory)

    @property
    def can_contend(self) -> bool:
        """Whether one call can ever slow another, keep it waiting or have it refused."""
        shares_cores = (self.cores < NEVER) & (self.concurrency > 1)
        return (
            bool(self.machines or shares_cores.any() or (self.maximum < NEVER).any())
            or self.limit < NEVER
            or self.has_tokens
        )

    @property
    def draws(self) -> bool:
        """Whether a run on it can change with the seed."""
        has_range = np.ptp(self.keep_alive, axis=1).any() or self.think[0] != self.think[1]
        return bool(has_range or self.setup_spread.any() or any(self.attempts[key].any() for key in _DRAWN))

    @cached_property
    def has_tokens(self) -> bool:
        return bool(self.scale_every.min() < NEVER)

    @cached_property
    def has_lanes(self) -> bool:
        return bool(np.isfinite(self.machine_setup_lanes).any())

    @cached_property
    def can_refuse(self) -> bool:
        return bool(min(self.attempts["max_wait"].min(), self.attempts["max_queue"].min()) < NEVER)

    @cached_property
    def can_fail(self) -> bool:
        """Whether an attempt can."""
        can_break = self.attempts["timeout"].min() < NEVER or self.attempts["error_rate"].any()
        return bool(self.can_refuse or can_break or self.timetable.values(DOWN))

    @property
    def is_closed(self) -> bool:
        """Whether users decide when jobs arrive."""
        return self.users < NEVER

    @property
    def follows_jobs(self) -> bool:
        """Whether a job can end otherwise than with its last task, or its end brings another."""
        return self.can_fail or self.is_closed or self.patience < NEVER

    @cached_property
    def speeds(self) -> list[float]:
        """All that a machine ever has."""
        return [*np.unique(self.machine_speed).tolist(), *self.timetable.values(SPEED)] or [1.0]

    @cached_property
    def total_memory(self) -> int:
        return int(self.machine_memory.sum())

    @cached_property
    def capacity(self) -> int | None:
        """Every machine's memory, if there is one such figure."""
        return _sole_value(self.machine_memory)

    def sole_keep_alive(self, default: int = NEVER) -> int | None:
        """The one keep-alive that every family has, if any. `default` is for those that the platform gives none."""
        time = _sole_value(np.where(self.sets_keep_alive[:, None], self.keep_alive, default))
        return None if time == NEVER else time

    def longest_run(self, instance: Instance) -> float:
        """No schedule is longer than one that runs every task cold and at its slowest, one after another."""
        columns = instance.columns
        work = columns.duration.sum(dtype=np.float64)
        if self.cpu is not None:
            cores = min(self.cores.min(), self.machine_cores.min(initial=NEVER))
            if self.cpu.max() > cores:
                work = (columns.duration * np.maximum(self.cpu / cores, 1)).sum()
            work /= min(*self.speeds, 1)
        if self.output is not None and self.bandwidth:
            work += self.output[columns.parents].sum() / float(self.bandwidth)
        # No @ here: it would leave the threads of BLAS spinning through every window.
        # Setups are counted at well above their mean. The limit leaves room for as much again.
        each_setup = self.setup * np.exp(self.setup_spread**2) + self.eviction_time
        setups = (each_setup * self.pools.summed(columns.family_sizes)).sum()
        setups /= self.machine_setup_lanes.min(initial=1)
        tries = 1 + int(self.attempts["retries"].max()) if self.can_fail else 1
        serial = tries * (work + setups + float(self.overhead) * len(instance) + self._longest_overload(instance))
        return float(columns.arrival.max() + serial)

    def _longest_overload(self, instance: Instance) -> float:
        """The same for the waits that limits, users and events add."""
        waits = float(self.timetable.changes[-1].time if self.timetable.changes else 0)
        waits += float(self.think[1]) * instance.jobs
        if self.has_tokens:
            every = np.where(self.scale_every == NEVER, 0.0, self.scale_every)
            waits += (every * self.pools.summed(instance.columns.family_sizes)).sum()
        return waits

    def _require_fit(self, memory_unit: str) -> None:
        pools = self.pools
        needed, largest = int(pools.memory.max(initial=0)), int(self.machine_memory.max(initial=0))
        if self.machines and needed > largest:
            shown = [format_memory(amount, memory_unit) for amount in (needed, largest)]
            raise NoRoomError(
                f"The {pools.describe(int(np.argmax(pools.memory)))} needs {shown[0]} of memory, more than "
                f"a machine's capacity of {shown[1]}. Raise the capacity to at least {shown[0]}."
            )
        initial = self.minimum + self.warm
        limits.require_within("Environments at the start", initial.sum(), limits.INITIAL_ENVIRONMENTS)
        over = initial > self.maximum
        if over.any():
            pool = int(np.argmax(over))
            raise ColdchainError(
                f"The {pools.describe(pool)} has {initial[pool]:,} environments at the start "
                f"(minimum and warm), which passes its maximum of {self.maximum[pool]:,}."
            )
        for _, kind, pool, minimum in self.timetable.changes:
            if kind == MINIMUM and minimum > self.maximum[pool]:
                raise ColdchainError(
                    f"An event gives the {pools.describe(pool)} a minimum of {minimum:,}, which passes its maximum."
                )


def require_units(platform: Platform, units: Units) -> None:
    """Refuse amounts with units for an abstract instance, and bare ones for a real instance."""
    machine_arrays(platform, units)
    for key_path, table in platform.tables():
        if key_path:
            read_values(key_path[0], table, units, ".".join(key_path))


def machine_arrays(platform: Platform, units: Units) -> dict[str, Any]:
    usual = {"machine_hour": float(platform.keys.get("prices", {}).get("machine_hour", 0))}
    groups = [usual | read_values("machines", group, units, "machines") for group in platform.keys.get("machines", [])]
    if any("memory" not in group for group in groups):
        raise ColdchainError("machines.memory is missing. Give each group its own, or all of them --capacity.")
    counts = [int(group["count"]) for group in groups]
    kinds = {"memory": np.int64, "cores": np.int64, "speed": float, "setup_lanes": float, "machine_hour": float}
    return {
        f"machine_{key.removeprefix('machine_')}": np.array([group[key] for group in groups], kind).repeat(counts)
        for key, kind in kinds.items()
    }


def _in_billionths(cpu: Floats | None, tasks: int) -> Ints:
    if cpu is None:
        return np.full(tasks, CORE)
    return np.maximum(np.rint(cpu * CORE), cpu > 0).astype(np.int64)


def _sole_value(values: Ints) -> int | None:
    return int(values.max()) if values.size and values.min() == values.max() else None
