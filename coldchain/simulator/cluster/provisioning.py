"""Where the environments that exist at the start go."""

from typing import NamedTuple

import numpy as np

from coldchain.errors import NoRoomError
from coldchain.platform.resolved import ResolvedPlatform


class Initial(NamedTuple):
    pool: int
    machine: int
    permanent: bool


def initial_environments(platform: ResolvedPlatform) -> list[Initial]:
    """Pool by pool, its permanent and then its warm ones, each on the lowest-numbered machine with room."""
    pools, counts = platform.pools, platform.minimum + platform.warm
    unused, beside_permanent = platform.machine_memory.copy(), platform.machine_memory.copy()
    initial = []
    for pool in np.flatnonzero(counts).tolist():
        count, memory, minimum = int(counts[pool]), pools.memory[pool], int(platform.minimum[pool])
        machines = np.zeros(count, np.int64)
        if platform.machines:
            # Environments of one size fill the machines in turn.
            machines = np.searchsorted(np.cumsum(unused // memory), np.arange(count), "right")
            if machines[-1] == platform.machines:
                raise NoRoomError(
                    f"The minimum and warm environments do not fit on the machines, from {pools.describe(pool)} "
                    "on. Add memory, or lower them."
                )
            np.subtract.at(unused, machines, memory)
            np.subtract.at(beside_permanent, machines[:minimum], memory)
        initial += [Initial(pool, machine, i < minimum) for i, machine in enumerate(machines.tolist())]
    homeless = (pools.memory > beside_permanent.max(initial=0)) & (platform.minimum == 0)
    if platform.machines and homeless.any():
        raise NoRoomError(
            f"The permanent environments (minimum) leave no room for {pools.describe(int(np.argmax(homeless)))}. "
            "Add memory, or lower the minimum."
        )
    return initial
