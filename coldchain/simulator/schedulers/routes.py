"""The random choices of the two OpenWhisk policies."""

from dataclasses import dataclass

import numpy as np

from coldchain.arrays import Ints


@dataclass(frozen=True)
class Routes:
    home: Ints  # by pool
    step: Ints  # by pool
    machines: int
    rng: np.random.Generator

    def fallbacks(self, tasks: int) -> Ints:
        """For each of the next tasks, where it waits if no machine takes it."""
        return self.rng.integers(self.machines, size=tasks, dtype=np.int32)


def paper_routes(seed: int, homes: Ints, machines: int) -> Routes:
    """`homes` are by pool, and -1 where the platform gives none."""
    rng, pools = np.random.default_rng(seed), len(homes)
    steps = np.arange(1, machines + 1)
    coprime = steps[np.gcd(steps, machines) == 1]
    home, step = rng.integers(machines, size=pools), rng.choice(coprime, pools)
    return Routes(np.where(homes < 0, home, homes % machines), step, machines, rng)


def hashed_routes(seed: int, homes: Ints, machines: int) -> Routes:
    """One hash gives both home and step. It is drawn, since traces hide the names that OpenWhisk would hash."""
    rng = np.random.default_rng(seed)
    hashes = rng.integers(2**31, size=len(homes))
    hashes = np.where(homes < 0, hashes, hashes - hashes % machines + homes % machines)
    steps = pairwise_coprime_steps(machines)
    return Routes(hashes % machines, steps[hashes % len(steps)], machines, rng)


def pairwise_coprime_steps(machines: int) -> Ints:
    """OpenWhisk's greedy list, which comes to 1 and the primes below `machines` that do not divide it."""
    kept = np.ones(machines + 1, bool)
    for factor in range(2, int(machines**0.5) + 1):
        kept[factor * factor :: factor] = False
    steps = np.flatnonzero(kept)[1:]
    return np.extract(np.gcd(steps, machines) == 1, steps)
