"""A workload whose functions are as fast or as large as a platform says."""

from collections.abc import Iterator
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from coldchain import limits
from coldchain.errors import warn
from coldchain.instance.columns import Columns
from coldchain.instance.model import Instance
from coldchain.instance.stream import Stream, Workload
from coldchain.platform.keys import OF_THE_FUNCTION, Units, read_values
from coldchain.platform.model import Platform
from coldchain.platform.resolved import WORK_TOLERANCE

Changes = dict[str, dict[str, Any]]  # by family


def with_changed_families(workload: Workload, platform: Platform) -> Workload:
    """With each family's `speed` and `memory`, where the platform sets them."""
    changes, units = Changes(), Units(workload.time_unit, workload.memory_unit)
    for name, own in platform.keys.get("families", {}).items():
        keys = own.keys() & OF_THE_FUNCTION
        if keys:
            values = read_values("families", own, units, f"families.{name}")
            changes[name] = {key: values[key] for key in keys}
    if not changes:
        return workload
    census = workload.census
    for name, memory in zip(census.family_names.to_pylist(), census.memory.tolist(), strict=True):
        if changes.get(name, {}).keys() == {"memory"} and changes[name]["memory"] != memory:
            warn(
                f"The memory of {name!r} is changed, but its durations did not follow. Where more memory brings more "
                "CPU, as on Lambda, give it a `speed` too."
            )
            break
    if isinstance(workload, Instance):
        return Instance(_changed(workload.columns, changes), workload.header)
    return Stream(partial(_changed_pieces, workload, changes), workload.header, workload.expected_tasks)


def _changed_pieces(stream: Stream, changes: Changes) -> Iterator[Columns]:
    return (_changed(piece, changes) for piece in stream.pieces())


def _changed(columns: Columns, changes: Changes) -> Columns:
    memory, speed = columns.memory.copy(), np.ones(len(columns.memory))
    for family, name in enumerate(columns.family_list):
        if name in changes:
            memory[family], speed[family] = changes[name].get("memory", memory[family]), changes[name].get("speed", 1)
    # As on a machine of that speed.
    duration = np.ceil((columns.duration - WORK_TOLERANCE) / speed[columns.family])
    limits.require_within("The longest duration, at its family's speed", duration.max(), limits.TIME)
    return replace(columns, memory=memory, duration=duration.astype(np.int64))
