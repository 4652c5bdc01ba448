"""How often each pool's tasks have been ending of late. Compiled."""

import numpy as np

from coldchain.arrays import blank
from coldchain.simulator.cluster.environments import Environments

# The mean begins at several setups and moves slowly, so that only a lasting stream of calls brings it down.
_FIRST_GAP, _WEIGHT = 8.0, 0.03


class Turnover:
    def __init__(self, environments: Environments) -> None:
        self.environments = environments
        self.last_end: memoryview = blank(self.environments.tasks.pools, np.int64)  # or 0
        self.mean_gap: memoryview[float] = blank(self.environments.tasks.pools, np.float64)

    def note_end(self, pool: int) -> None:
        now = self.environments.tasks.now
        if self.last_end[pool]:
            self.mean_gap[pool] += (now - self.last_end[pool] - self.mean_gap[pool]) * _WEIGHT
        else:
            self.mean_gap[pool] = _FIRST_GAP * self.environments.by_pool[pool].setup
        self.last_end[pool] = now

    def expects_several_ends(self, pool: int, time: int) -> bool:
        """Whether more than two of its tasks are likely to end in that long."""
        gap = max(self.mean_gap[pool], 1.0 * (self.environments.tasks.now - self.last_end[pool]))
        return self.last_end[pool] > 0 and 2 * gap < time
