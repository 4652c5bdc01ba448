"""Random numbers that depend on the seed, the pool's name and their ordinal alone. Compiled.

So policies are compared on the same luck, in whatever order they make their environments.
"""

import hashlib

import numpy as np

from coldchain.arrays import view

# SplitMix64, whose n-th output is a function of its origin and n.
_INCREMENT, _FIRST_MIXER, _SECOND_MIXER = 0x9E3779B97F4A7C15, 0xBF58476D1CE4E5B9, 0x94D049BB133111EB
_ALL_BITS = 0xFFFFFFFFFFFFFFFF


def _hash(text: str) -> bytes:
    return hashlib.blake2b(text.encode(), digest_size=8).digest()


def _mixed(bits: int) -> int:
    bits = ((bits ^ (bits >> 30)) * _FIRST_MIXER) & _ALL_BITS
    bits = ((bits ^ (bits >> 27)) * _SECOND_MIXER) & _ALL_BITS
    return bits ^ (bits >> 31)


def _as_share(bits: int) -> float:
    return ((bits >> 12) + 0.5) / 4503599627370496.0


class Draws:
    """A stream for each of `pools`, for one purpose."""

    def __init__(self, purpose: str, seed: int, pools: list[str]) -> None:
        hashes = [_hash(f"{purpose} {seed} {name}") for name in pools]
        self.origin: memoryview = view(np.frombuffer(b"".join(hashes), "<u8"), np.uint64)
        self.state: memoryview = view(np.array(self.origin), np.uint64)

    def reset(self) -> None:
        for pool in range(len(self.origin)):
            self.state[pool] = self.origin[pool]

    def uniform(self, pool: int) -> float:
        """Above 0 and below 1."""
        bits = (self.state[pool] + _INCREMENT) & _ALL_BITS
        self.state[pool] = bits
        return _as_share(_mixed(bits))


class Luck:
    """The same for a task or a job, by its number in the workload and that of the attempt."""

    def __init__(self, purpose: str, seed: int) -> None:
        self.origin = int.from_bytes(_hash(f"{purpose} {seed}"), "little")

    def of(self, number: int, attempt: int) -> float:
        own = _mixed((self.origin + (number + 1) * _INCREMENT) & _ALL_BITS)
        return _as_share(_mixed((own + (attempt + 1) * _INCREMENT) & _ALL_BITS))
