"""What a profile's folder holds, and how it is read."""

from collections.abc import Iterator
from functools import cached_property
from pathlib import Path
from typing import Any, Literal

import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq

from coldchain.errors import ColdchainError, blaming
from coldchain.profile.layout import FORMAT
from coldchain.strict import Strict


class Facts(Strict):
    """The contents of profile.json."""

    kind: Literal["runs", "counts", "summary"]
    adapter: str
    source: str | None
    options: dict[str, Any]
    credit: str
    redistributable: bool
    window: dict[str, Any]
    totals: dict[str, int]
    origins: dict[str, str]
    ledger: dict[str, Any]
    findings: dict[str, Any]
    hash: str
    remake: str | None = None


class StoredProfile:
    def __init__(self, path: Path) -> None:
        self.path = path
        fields = FORMAT.read_json(path)
        with blaming(path / "profile.json"):
            self.facts = Facts.checked(fields)

    @cached_property
    def family_table(self) -> pd.DataFrame:
        frame: pd.DataFrame = FORMAT.read_table(self.path / "families.parquet").to_pandas()
        return frame

    @cached_property
    def family_index(self) -> pd.Index:
        names: pd.Index = pd.Index(self.family_table["family"])
        return names

    @cached_property
    def run_columns(self) -> set[str]:
        """Those that its first part of runs has."""
        first = min(self.path.glob("runs/part-*.parquet"), default=None)
        with blaming(first):
            return set(pq.read_schema(first).names) if first else set()

    @property
    def has_single_calls(self) -> bool:
        """Whether every job is one."""
        return self.facts.totals["jobs"] == self.facts.totals["runs"]

    @property
    def has_graphs(self) -> bool:
        """Whether some job has an edge, or several families."""
        return bool(self.facts.totals["edges"] or self.family_table["jobs"].sum() > self.facts.totals["jobs"])

    def read_parts(self, kind: str, columns: list[str] | None = None) -> Iterator[pa.Table]:
        if self.facts.kind != kind:
            holds = "figures per family" if self.facts.kind == "summary" else self.facts.kind
            raise ColdchainError(f"This needs the trace's {kind}, but {self.path} has only {holds}.")
        found = 0
        for path in sorted((self.path / kind).glob("part-*.parquet")):
            part = FORMAT.read_table(path, columns, read_dictionary=["family"] if kind == "counts" else [])
            found += part.num_rows if kind == "runs" else int(part["calls"].to_numpy().sum())
            yield part
        if found != self.facts.totals["runs"]:
            raise ColdchainError(
                f"{self.path / kind} has {found:,} of {self.facts.totals['runs']:,} runs. Ingest again."
            )

    def read_runs(self, columns: list[str] | None = None) -> pa.Table:
        return pa.concat_tables(self.read_parts("runs", columns), promote_options="default")

    def read_observed(self) -> pa.Table:
        """The runs, and then the calls of the failed jobs that are not among them."""
        failed = map(FORMAT.read_table, sorted(self.path.glob("failed/part-*.parquet")))
        return pa.concat_tables([self.read_runs(), *failed], promote_options="permissive")
