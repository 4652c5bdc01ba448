"""A platform that begins with the environments that a log shows were already warm."""

import warnings
from dataclasses import replace

import numpy as np

from coldchain.arrays import NEVER
from coldchain.instance.stream import Workload
from coldchain.platform.model import Platform
from coldchain.platform.resolved import ResolvedPlatform
from coldchain.profile.observations import Observations
from coldchain.units import MINUTE


def with_warm_start(
    platform: Platform, workload: Workload, observed: Observations, is_autoscaled: bool
) -> tuple[Platform, int]:
    """Also returns how many environments those are."""
    if not (observed.has_cold or observed.has_environments):
        return platform, 0
    with warnings.catch_warnings(action="ignore"):  # the run will give them
        own = ResolvedPlatform.of(platform, workload)
    names = workload.census.family_names.to_pylist()
    could_last = dict(zip(names, own.keep_alive[own.pools.of_family, 1].astype(float), strict=True))
    if is_autoscaled:  # it starts environments ahead of their calls, so later ones look as if they had been there
        first_cold = observed.cold_starts.groupby("family")["arrival"].min()
        could_last = {name: min(first_cold.get(name, MINUTE), MINUTE) for name in names}
    seen = observed.warm_at_start(could_last)
    counts = np.zeros(len(own.pools), np.int64)  # families that share environments may have seen the same ones
    np.maximum.at(counts, own.pools.of_family, [seen.get(name, 0) for name in names])
    if not observed.has_environments:  # these are calls, which may have shared environments
        counts = -(-counts // own.concurrency)
    warm = np.clip(np.minimum(counts, own.maximum) - own.minimum, 0, NEVER)
    families = platform.keys.get("families", {})
    changed = {
        name: families.get(name, {}) | {"warm": int(warm[i])}
        for i, name in enumerate(own.pools.name_list)
        if warm[i] != own.warm[i]
    }
    return replace(platform, keys=platform.keys | {"families": families | changed}), int(warm.sum())
