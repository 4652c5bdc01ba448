"""The tables of a profile."""

import hashlib
import json
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
from numpy.typing import NDArray

from coldchain.arrays import Ints, grouping_order, offsets_of
from coldchain.files.digests import table_digest
from coldchain.files.versions import FileFormat
from coldchain.profile.doubts import OF_THE_READING

FORMAT = FileFormat("profile", 1)
PERCENTS = np.array([0, 1, 5, 10, 20, 25, 30, 40, 50, 60, 70, 75, 80, 90, 95, 99, 99.9, 100])
QUANTILES = [f"duration_p{percent:g}".replace(".", "_") for percent in PERCENTS]
RUN_COLUMNS = ("job", "task", "attempt", "family", "submit", "start", "duration", "memory", "parents")
LINKS = pa.schema(
    [
        ("parent", pa.string()),
        ("child", pa.string()),
        ("links", pa.int64()),
        ("coverage", pa.float64()),
        ("median_gap", pa.int64()),
        ("kept", pa.bool_()),
    ]
)
# A row per task. Tasks count from 0 within a workflow, parents first; `jobs` is how often the workflow was seen.
WORKFLOWS = pa.schema(
    [
        ("workflow", pa.int64()),
        ("task", pa.int64()),
        ("family", pa.string()),
        ("parents", pa.list_(pa.int64())),
        ("jobs", pa.int64()),
    ]
)


def quantiles_by_group(group: Ints, values: NDArray[Any]) -> NDArray[Any]:
    """A row of PERCENTS, by nearest rank, for each group that has values."""
    by_value = np.argsort(values)
    ordered, counts = values[by_value[grouping_order(group[by_value])]], np.unique(group, return_counts=True)[1]
    ranks = np.maximum(-(-np.rint(PERCENTS * 10).astype(np.int64) * counts[:, None] // 1000) - 1, 0)
    return np.asarray(ordered[offsets_of(counts)[:-1, None] + ranks])


def write_tables(
    folder: Path,
    families: pd.DataFrame,
    workflows: pa.Table,
    links: pa.Table,
    facts: dict[str, Any],
    gaps: pa.Table | None = None,
) -> None:
    tables = {"families": pa.Table.from_pandas(families, preserve_index=False), "workflows": workflows, "links": links}
    tables |= {} if gaps is None else {"gaps": gaps}
    for name, table in tables.items():
        FORMAT.write_table(folder / f"{name}.parquet", table)
    # The source, the options and the ledger say how it was read, so the same data hashes alike from any file.
    held = {key: value for key, value in facts.items() if key not in ("source", "options", "ledger", "remake")}
    held["findings"] = {name: value for name, value in facts["findings"].items() if name not in OF_THE_READING}
    digest = hashlib.sha256(json.dumps([held, *map(table_digest, tables.values())], sort_keys=True).encode())
    FORMAT.write_json(folder / "profile.json", facts | {"hash": digest.hexdigest()})
