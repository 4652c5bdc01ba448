"""What a platform sets for all families, and for some by name, as arrays."""

from difflib import get_close_matches
from typing import Any

import numpy as np

from coldchain import limits
from coldchain.arrays import NEVER
from coldchain.errors import ColdchainError, warn
from coldchain.instance.columns import Columns
from coldchain.platform.keys import ATTEMPT_KEYS, TABLES, Units, read_values
from coldchain.platform.model import Platform
from coldchain.platform.pools import Pools

Arrays = dict[str, Any]
_POOL_KEYS = [key for key in (*TABLES["environments"], *TABLES["autoscaler"]) if key != "shared_by"]
_OF_SHARED_NAMES = {*_POOL_KEYS, "setup", "sets_keep_alive", "home"}


def family_settings(platform: Platform, columns: Columns, pools: Pools, units: Units) -> tuple[Arrays, Arrays]:
    """Those that go by pool, and those of attempts, which go by family."""
    keys, common = platform.keys, dict[str, Any]()
    for table in ("environments", "autoscaler", "calls"):
        common |= read_values(table, keys.get(table, {}), units, table)
    by_pool = {key: _filled(common[key], len(pools)) for key in _POOL_KEYS}
    by_pool["sets_keep_alive"] = np.full(len(pools), "keep_alive" in keys.get("environments", {}))
    by_pool["home"] = np.full(len(pools), -1)
    by_family = {key: _filled(common[key], len(columns.memory)) for key in ATTEMPT_KEYS}
    by_family["setup"] = columns.setup.copy()
    named = {
        name: {
            key: value for key, value in read_values("families", own, units, f"families.{name}").items() if key in own
        }
        for name, own in keys.get("families", {}).items()
    }
    if named:
        _apply(named, columns.family_list, by_family)
    by_pool["setup"] = by_family.pop("setup")
    if pools.column:
        own_setups, by_pool["setup"] = by_pool["setup"], np.zeros(len(pools), np.int64)
        np.maximum.at(by_pool["setup"], pools.of_family, own_setups)
    if named:
        for own in named.values():
            own.update({"sets_keep_alive": True} if "keep_alive" in own else {})
        _apply(named, pools.name_list, by_pool)
        _warn_of_strangers(named, columns, pools)
    _exempt_waiting(by_pool, by_family, columns, pools)
    _check_scaling(by_pool, pools)
    _check_backoffs(by_family, columns)
    autoscaler = {key: by_pool.pop(key) for key in TABLES["autoscaler"]}
    if (autoscaler["panic_window"] > autoscaler["stable_window"]).any():
        raise ColdchainError("The autoscaler's panic_window must be no longer than its stable_window.")
    return by_pool | {"autoscaler": autoscaler}, by_family


def _filled(value: Any, count: int) -> Any:
    return np.array([value]).repeat(count, axis=0)


def _apply(named: dict[str, dict[str, Any]], names: list[str], arrays: Arrays) -> None:
    for number, name in enumerate(names):
        for key in named[name].keys() & arrays.keys() if name in named else ():
            arrays[key][number] = named[name][key]


def _warn_of_strangers(named: dict[str, dict[str, Any]], columns: Columns, pools: Pools) -> None:
    families, pool_names = set(columns.family_list), set(pools.name_list)
    strangers = [name for name in named if name not in families and name not in pool_names]
    if strangers:
        close = get_close_matches(strangers[0], columns.family_list[:1000], 1)
        advice = f" Did you mean {close[0]!r}?" if close else ""
        others = f" and {len(strangers) - 1:,} more" if len(strangers) > 1 else ""
        warn(f"The platform sets the family {strangers[0]!r}{others}, which the instance lacks.{advice}")
    for name, own in named.items():
        if name in families and name not in pool_names and own.keys() & set(_POOL_KEYS):
            pool = pools.of_family[columns.family_list.index(name)]
            key = min(own.keys() & set(_POOL_KEYS))
            warn(f"families.{name}.{key} is not used. It shares environments, so set the {pools.describe(pool)}'s.")
            return
        if name in pool_names and name not in families and own.keys() - _OF_SHARED_NAMES:
            key = min(own.keys() - _OF_SHARED_NAMES)
            warn(f"families.{name}.{key} is not used: that key goes by function, and this name is no function's.")
            return


def _exempt_waiting(by_pool: Arrays, by_family: Arrays, columns: Columns, pools: Pools) -> None:
    if pools.waiting >= 0:
        by_pool["scale_burst"][pools.waiting] = by_pool["scale_every"][pools.waiting] = NEVER
        by_pool["eviction_time"][pools.waiting] = 0
        for key in ("max_wait", "max_queue", "timeout"):
            by_family[key][columns.waiting_family] = NEVER
        by_family["error_rate"][columns.waiting_family] = 0


def _check_scaling(by_pool: Arrays, pools: Pools) -> None:
    burst, every = by_pool["scale_burst"], by_pool["scale_every"]
    is_half_given = (burst == NEVER) != (every == NEVER)
    if is_half_given.any():
        pool = pools.describe(int(np.argmax(is_half_given)))
        raise ColdchainError(f"Give both scale_burst and scale_every, or neither. The {pool} has only one.")
    if burst.min() < NEVER:
        refill = burst[burst < NEVER].astype(float) * every[burst < NEVER]
        limits.require_within("scale_burst × scale_every", refill.max(), limits.HORIZON // 2)


def _check_backoffs(by_family: Arrays, columns: Columns) -> None:
    if not by_family["retries"].any():
        return
    doublings = np.minimum(by_family["retries"], 100) - 1.0
    longest = np.minimum(by_family["backoff"] * 2**doublings, by_family["max_backoff"])
    if longest.max() > limits.HORIZON // 4:
        family = int(np.argmax(longest))
        raise ColdchainError(
            f"Times would overflow: the back-off of the {columns.name_family(family)} doubles through "
            f"{by_family['retries'][family]:,} retries. Give a max_backoff, or fewer retries."
        )
