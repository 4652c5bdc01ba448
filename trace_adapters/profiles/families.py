"""Runs → a row per family, with exact quantiles in bounded memory."""

from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa

from coldchain.arrays import Ints
from coldchain.instance.columns import WAITING
from coldchain.instance.table_form import encode
from coldchain.profile.layout import QUANTILES, quantiles_by_group
from trace_adapters.profiles.ledger import Ledger
from trace_adapters.spill import Spill


class FamilyTally:
    def __init__(self, scratch: Path, expected_runs: float) -> None:
        self._numbers: dict[str, int] = {}
        self._spill = Spill(scratch, expected_runs)

    def add(self, runs: pa.Table, job: Ints) -> None:
        """Each job's runs must come in one call, and `job` numbers them."""
        codes, names = encode(runs["family"])
        numbers = np.array([self._numbers.setdefault(name, len(self._numbers)) for name in names.to_pylist()])[codes]
        first_in_job = ~pd.Index(job.astype(np.int64) << 32 | codes).duplicated()
        figures = runs.select(
            [
                c
                for c in ("duration", "memory", "used_memory", "setup", "app", "cpu", "output")
                if c in runs.column_names
            ]
        )
        self._spill.add(
            figures.append_column("number", pa.array(numbers)).append_column("jobs", pa.array(first_in_job)), numbers
        )

    def finish(self) -> pd.DataFrame:
        families = pd.concat(_aggregate(bucket.to_pandas()) for bucket in self._spill)
        families.insert(0, "family", np.array(list(self._numbers), object)[families.index])
        return families


def _aggregate(runs: pd.DataFrame) -> pd.DataFrame:
    groups = runs.groupby("number")
    families = pd.DataFrame({"runs": groups.size(), "jobs": groups["jobs"].sum(), "memory": groups["memory"].max()})
    for column, figure in (
        ("used_memory", "max"),
        ("setup", "median"),
        ("app", "first"),
        ("cpu", "mean"),
        ("output", "mean"),
    ):
        if column in runs:
            families[column] = groups[column].agg(figure)
    families["duration_mean"] = groups["duration"].mean()
    families[QUANTILES] = quantiles_by_group(runs["number"].to_numpy(), runs["duration"].to_numpy())
    return families


def complete(families: pd.DataFrame, default_memory: int, ledger: Ledger) -> pd.DataFrame:
    """Give every family a memory size, and a setup time if any has one. Most popular first."""
    memory = families["memory"].where(families["memory"] > 0)
    if "used_memory" in families:
        used = families.pop("used_memory")
        ledger.repair("families with no usage, sized by their request", (~(used > 0)).sum())
        memory = used.where(used > 0, memory)
    known = memory.notna().any()
    ledger.repair(f"families with no memory, given the {'median' if known else 'default'}", memory.isna().sum())
    families["memory"] = np.ceil(memory.fillna(memory.median() if known else default_memory)).astype(np.int64)
    families.loc[families["family"] == WAITING, "memory"] = 1
    setup = families.pop("setup") if "setup" in families else None
    if setup is not None and setup.notna().any():
        ledger.repair("families with no cold start, given the median", setup.isna().sum())
        families.insert(4, "setup", setup.fillna(setup.median()).round().astype(np.int64))
    for column in [column for column in ("cpu", "output") if column in families]:
        given = families.pop(column)
        if given.notna().any():
            ledger.repair(f"families with no {column}, given the median", given.isna().sum())
            filled = given.fillna(given.median())
            families[column] = filled.round().astype(np.int64) if column == "output" else filled
    return families.sort_values(["runs", "family"], ascending=[False, True], ignore_index=True)
