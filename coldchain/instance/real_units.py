"""An abstract instance in real units, given what one of its units is worth."""

from contextlib import suppress
from dataclasses import replace

import numpy as np
import pyarrow as pa

from coldchain import limits
from coldchain.arrays import Ints
from coldchain.errors import ColdchainError
from coldchain.instance.extra_columns import output_of
from coldchain.instance.model import Instance
from coldchain.units import ABSTRACT, MEMORY, TIME, Amount, Dimension


def unit_worth(dimension: Dimension, unit: str, amount: Amount | None) -> int | None:
    if amount is None:
        return None
    if unit != ABSTRACT:
        raise ColdchainError(f"The {dimension.name} here is already real, so {dimension.name}-unit has no meaning.")
    worth = dimension.parse(amount, dimension.real_unit, f"{dimension.name}-unit")
    return limits.require_count(f"{dimension.name}-unit", worth, dimension.limit)


def in_real_units(instance: Instance, time_unit: Amount | None, memory_unit: str | None) -> Instance:
    columns, header = instance.columns, instance.header

    def scaled(values: Ints, factor: int) -> Ints:
        limits.require_within("A value in real units", int(values.max()) * factor, limits.TIME)
        return np.asarray(values * factor)

    tick = unit_worth(TIME, header.time_unit, time_unit)
    if tick:
        arrival, duration, setup = (scaled(times, tick) for times in (columns.arrival, columns.duration, columns.setup))
        columns = replace(columns, arrival=arrival, duration=duration, setup=setup)
        header = header.model_copy(update={"time_unit": TIME.real_unit})
    size = unit_worth(MEMORY, header.memory_unit, memory_unit)
    if size:
        extras = dict(columns.extras)
        with suppress(ColdchainError):  # a column of that name may hold anything
            output = output_of(columns, ABSTRACT) if "output" in extras else None
            if output is not None:
                extras["output"] = pa.array(output * float(size << 20))  # in bytes
        columns = replace(columns, memory=scaled(columns.memory, size), extras=extras)
        header = header.model_copy(update={"memory_unit": MEMORY.real_unit})
    return Instance(columns, header)
