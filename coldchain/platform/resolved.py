"""A platform as it applies to one instance: in its units, and as arrays by machine, family and task."""

from dataclasses import dataclass, replace
from difflib import get_close_matches
from fractions import Fraction
from functools import cached_property
from typing import Any, Self

import numpy as np

from coldchain import limits
from coldchain.arrays import NEVER, Flags, Floats, Ints
from coldchain.errors import ColdchainError, warn
from coldchain.instance.demands import cpu_of, output_of
from coldchain.instance.model import Instance
from coldchain.platform.keys import CORE, OF_THE_FUNCTION, Units, read_values
from coldchain.platform.model import Platform
from coldchain.units import format_memory

# A task ends once its work is within this much of done.
WORK_TOLERANCE = 1e-4


class NoRoomError(ColdchainError):
    """The machines are too small or too few for the run to begin."""


@dataclass(frozen=True, eq=False)
class ResolvedPlatform:
    """NEVER stands for no limit, and cores are in billionths."""

    platform: Platform
    overhead: int
    bandwidth: Fraction | None
    prices: dict[str, Any]
    # By machine. With none, each environment has a boundless machine to itself.
    machine_memory: Ints
    machine_cores: Ints
    machine_speed: Floats
    # By family
    setup: Ints
    setup_spread: Floats
    concurrency: Ints
    cores: Ints
    keep_alive: Ints  # a row of the shortest and the longest
    sets_keep_alive: Flags  # if only to say that there is no limit
    max_age: Ints
    minimum: Ints
    warm: Ints
    maximum: Ints
    # By task, or None where the platform has no use for it.
    cpu: Ints | None
    output: Ints | None

    @classmethod
    def of(cls, platform: Platform, instance: Instance) -> Self:
        keys, units = platform.keys, Units(instance.time_unit, instance.memory_unit)
        machines = machine_arrays(platform, units)
        families = _family_arrays(platform, instance, units)
        calls = read_values("calls", keys.get("calls", {}), units, "calls")
        prices = read_values("prices", keys.get("prices", {}), units, "prices")
        resolved = cls(platform, prices=prices, cpu=None, output=None, **calls, **machines, **families)
        resolved._require_fit(instance)
        return resolved.for_tasks_of(instance)

    def for_tasks_of(self, instance: Instance) -> Self:
        """As it applies to other tasks of the same families."""
        columns, cpu = instance.columns, None
        if (self.machine_speed != 1).any() or min(self.cores.min(), self.machine_cores.min(initial=NEVER)) < NEVER:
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
        """Whether one call can ever slow another, or keep it waiting."""
        shares_cores = (self.cores < NEVER) & (self.concurrency > 1)
        return bool(self.machines or shares_cores.any() or (self.maximum < NEVER).any())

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
            work /= self.machine_speed.min(initial=1)
        if self.output is not None and self.bandwidth:
            work += self.output[columns.parents].sum() / float(self.bandwidth)
        # No @ here: it would leave the threads of BLAS spinning through every window.
        # Setups are counted at well above their mean. The limit leaves room for as much again.
        setups = (self.setup * np.exp(self.setup_spread**2) * columns.family_sizes).sum()
        return float(columns.arrival.max() + work + setups + float(self.overhead) * len(instance))

    def _require_fit(self, instance: Instance) -> None:
        columns = instance.columns
        if self.machines and (needed := int(columns.memory.max())) > (largest := int(self.machine_memory.max())):
            shown = [format_memory(amount, instance.memory_unit) for amount in (needed, largest)]
            raise NoRoomError(
                f"The {columns.name_family(int(np.argmax(columns.memory)))} needs {shown[0]} of memory, more than "
                f"a machine's capacity of {shown[1]}. Raise the capacity to at least {shown[0]}."
            )
        initial = self.minimum + self.warm
        limits.require_within("Environments at the start", initial.sum(), limits.INITIAL_ENVIRONMENTS)
        if (over := initial > self.maximum).any():
            family = int(np.argmax(over))
            raise ColdchainError(
                f"The {columns.name_family(family)} has {initial[family]:,} environments at the start "
                f"(minimum and warm), which passes its maximum of {self.maximum[family]:,}."
            )


def require_units(platform: Platform, units: Units) -> None:
    """Refuse amounts with units for an abstract instance, and bare ones for a real instance."""
    machine_arrays(platform, units)
    for table in ("calls", "environments"):
        read_values(table, platform.keys.get(table, {}), units, table)
    for name, own in platform.keys.get("families", {}).items():
        read_values("families", own, units, f"families.{name}")


def machine_arrays(platform: Platform, units: Units) -> dict[str, Any]:
    groups = [read_values("machines", group, units, "machines") for group in platform.keys.get("machines", [])]
    if any("memory" not in group for group in groups):
        raise ColdchainError("machines.memory is missing. Give each group its own, or all of them --capacity.")
    counts = [group["count"] for group in groups]
    return {
        f"machine_{key}": np.array([group[key] for group in groups], dtype).repeat(counts)
        for key, dtype in (("memory", np.int64), ("cores", np.int64), ("speed", np.float64))
    }


def _family_arrays(platform: Platform, instance: Instance, units: Units) -> dict[str, Any]:
    columns = instance.columns
    common = read_values("environments", platform.keys.get("environments", {}), units, "environments")
    arrays = {key: np.repeat([value], len(columns.memory), axis=0) for key, value in common.items()}
    arrays["setup"] = columns.setup.copy()
    arrays["sets_keep_alive"] = np.full(len(columns.memory), "keep_alive" in platform.keys.get("environments", {}))
    named = platform.keys.get("families", {})
    numbers = {name: number for number, name in enumerate(columns.family_list)} if named else {}
    for name, own in named.items():
        values = read_values("families", own, units, f"families.{name}")
        for key in own.keys() - OF_THE_FUNCTION if name in numbers else ():
            arrays[key][numbers[name]] = values[key]
            arrays["sets_keep_alive"][numbers[name]] |= key == "keep_alive"
    if strangers := [name for name in named if name not in numbers]:
        advice = "".join(
            f" Did you mean {name!r}?" for name in get_close_matches(strangers[0], columns.family_list[:1000], 1)
        )
        others = f" and {len(strangers) - 1:,} more" * (len(strangers) > 1)
        warn(f"The platform sets the family {strangers[0]!r}{others}, which the instance lacks.{advice}")
    return arrays


def _in_billionths(cpu: Floats | None, tasks: int) -> Ints:
    if cpu is None:
        return np.full(tasks, CORE)
    return np.maximum(np.rint(cpu * CORE), cpu > 0).astype(np.int64)


def _sole_value(values: Ints) -> int | None:
    return int(values.max()) if values.size and values.min() == values.max() else None
