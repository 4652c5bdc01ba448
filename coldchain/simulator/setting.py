"""Everything about a run but the instance and the policy."""

from dataclasses import dataclass
from typing import Self

from coldchain import limits
from coldchain.errors import ColdchainError
from coldchain.instance.parquet_form import Header
from coldchain.platform.keys import TABLES, Units
from coldchain.platform.model import Platform, PlatformLike
from coldchain.simulator.schedulers.knowledge_setting import knowledge_named
from coldchain.units import MEMORY, Amount


@dataclass(frozen=True)
class Setting:
    platform: Platform
    seed: int = 0
    knowledge: str = "exact"
    warmup: float = 0.0
    slo: int | None = None

    @classmethod
    def checked(cls, platform: Platform, seed: int, knowledge: str, warmup: float, slo: int | None = None) -> Self:
        if not 0 <= warmup < 1:
            raise ColdchainError(f"warmup is the share of jobs left out, from 0 to below 1, not {warmup}.")
        seed = limits.require_count("seed", seed, 2**63 - 1, least=0)
        return cls(platform, seed, knowledge_named(knowledge), float(warmup), slo)


def chosen_platform(
    header: Header,
    platform: PlatformLike | None,
    machines: int | None,
    capacity: Amount | None,
    keep_alive: Amount | None,
) -> Platform:
    """The platform that the user named, or else the plain one, with what the user set beside it."""
    if platform is None and (machines is None or capacity is None):
        raise ColdchainError("Say what to run on: --machines and --capacity, or --platform.")
    # Read here first, so that a mistake is blamed on what was typed.
    if capacity is not None:
        MEMORY.parse(capacity, header.memory_unit, "capacity")
    if keep_alive is not None:
        TABLES["environments"]["keep_alive"].read(keep_alive, Units(header.time_unit, header.memory_unit), "keep-alive")
    return (Platform() if platform is None else Platform.load(platform)).replacing(machines, capacity, keep_alive)
