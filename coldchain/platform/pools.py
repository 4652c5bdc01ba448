"""Which families share environments."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any, Self

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from coldchain import limits
from coldchain.arrays import Ints
from coldchain.errors import ColdchainError
from coldchain.files.sheet import normal_name
from coldchain.instance.columns import WAITING, Columns
from coldchain.instance.model import Instance
from coldchain.instance.stream import Workload
from coldchain.platform.model import Platform


@dataclass(frozen=True, eq=False)
class Pools:
    """A pool is a set of environments that are alike. Each family has its own, unless `shared_by` joins some."""

    of_family: Ints
    # By pool, in the order of their first rows
    names: pa.Array
    memory: Ints
    waiting: int  # the pool of the tasks that only wait, or -1
    column: str | None = None  # by which they are shared

    @classmethod
    def of(cls, platform: Platform, workload: Workload) -> Self:
        """With `shared_by`, this takes a pass over a stream."""
        census, column = workload.census, platform.keys.get("environments", {}).get("shared_by")
        waiting = int(census.family_names.index(WAITING).as_py())
        if column is None or str(column).strip().lower() in ("", "none", "family"):
            return cls(np.arange(len(census.memory)), census.family_names, census.memory, waiting)
        values, own_names = _value_by_family(workload, str(column)), census.family_names.to_pylist()
        if waiting >= 0:
            values[waiting] = ""
        of_family = pd.factorize(pd.Series([value or number for number, value in enumerate(values)], dtype=object))[0]
        names = {pool: value or name for pool, value, name in zip(of_family.tolist(), values, own_names, strict=True)}
        memory = np.bincount(of_family, census.memory)
        limits.require_within(f"The memory of the families that share one {column}", memory.max(), limits.MEMORY)
        waiting = int(of_family[waiting]) if waiting >= 0 else -1
        return cls(
            of_family, pa.array(list(names.values()), pa.string()), memory.astype(np.int64), waiting, str(column)
        )

    def __len__(self) -> int:
        return len(self.memory)

    @cached_property
    def name_list(self) -> list[str]:
        return list(self.names.to_pylist())

    @cached_property
    def function_memory(self) -> Ints:
        """The memory that counts in results."""
        return np.where(np.arange(len(self)) == self.waiting, 0, self.memory)

    def of_tasks(self, columns: Columns) -> Ints:
        return columns.family if self.column is None else self.of_family[columns.family]

    def summed(self, by_family: Any) -> Any:
        return by_family if self.column is None else np.bincount(self.of_family, by_family)

    def describe(self, pool: int) -> str:
        return f"{self.column or 'family'} {self.names[pool].as_py()!r}"


def _value_by_family(workload: Workload, column: str) -> list[str]:
    pieces = (
        [workload.columns] if isinstance(workload, Instance) else (w.columns for w in workload.windows(limits.TASKS))
    )
    found: dict[int, str] = {}
    for piece in pieces:
        pairs = pa.table({"family": piece.family, "value": _texts(piece, column)}).group_by(["family", "value"])
        for family, value in pairs.aggregate([]).to_pandas().sort_values("value").itertuples(index=False):
            if found.setdefault(family, value) != value:
                raise ColdchainError(
                    f"shared_by: the {piece.name_family(family)} has two values of {column}, {found[family]!r} and "
                    f"{value!r}. Give all its rows the same. With generate --applications, pass --shared 0."
                )
    return [found[family] for family in range(len(found))]


def _texts(columns: Columns, name: str) -> pa.Array:
    titles = [title for title in columns.extras if normal_name(title) == normal_name(name)]
    if not titles:
        has = f"Its extra columns are: {', '.join(columns.extras)}" if columns.extras else "It has no extra columns"
        raise ColdchainError(f"shared_by: the instance has no column {name!r}. {has}.")
    values = columns.extras[titles[0]]
    if pa.types.is_nested(values.type):
        raise ColdchainError(f"shared_by: the column {name!r} must hold names, not {values.type}.")
    return pc.utf8_trim_whitespace(values.cast(pa.string()).fill_null(""))
