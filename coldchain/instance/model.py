"""An instance: jobs made of tasks, each a call of one family."""

import hashlib
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any, Self

import numpy as np
import pandas as pd
import pyarrow as pa

from coldchain.display import as_html
from coldchain.distributions import distributions, in_readable_units
from coldchain.errors import ColdchainError, blaming
from coldchain.files.digests import table_digest
from coldchain.instance.census import Census
from coldchain.instance.columns import Columns
from coldchain.instance.csv_form import read_csv
from coldchain.instance.frame_form import read_frame
from coldchain.instance.parquet_form import Header, is_parquet, read_parquet, write_parquet
from coldchain.instance.table_form import from_table, to_table
from coldchain.units import format_counts

if TYPE_CHECKING:
    import networkx as nx


@dataclass(frozen=True, eq=False, repr=False)
class Instance:
    """A workload. Get one from `generate`, `Instance.load` or `Instance.from_frame`."""

    columns: Columns
    header: Header = field(default_factory=Header)

    @classmethod
    def load(cls, path: str | Path) -> Self:
        """Read a Parquet instance, or a CSV one typed by hand."""
        path = Path(path)
        if path.is_dir():
            raise ColdchainError(f"{path} is a folder, not an instance. A profile needs `coldchain generate` first.")
        with blaming(path):
            table, header = read_parquet(path) if is_parquet(path) else read_csv(path)
            return cls(from_table(table), header)

    @classmethod
    def from_frame(cls, frame: pd.DataFrame, *, time_unit: str = "abstract", memory_unit: str = "abstract") -> Self:
        """Build one from a row per task. Real units are `time_unit="us"` and `memory_unit="MiB"`."""
        return cls(*_of_frame(frame, Header.checked({"time_unit": time_unit, "memory_unit": memory_unit})))

    def save(self, path: str | Path) -> None:
        """Write a Parquet file, atomically."""
        write_parquet(Path(path), [self.columns], self.header)

    def to_frame(self) -> pd.DataFrame:
        """A row per task, as in the file. Its `attrs` hold the units, so it will do as an instance."""
        frame: pd.DataFrame = to_table(self.columns).to_pandas()
        frame.attrs = {"time_unit": self.time_unit, "memory_unit": self.memory_unit}
        return frame

    def graphs(self) -> Iterator["nx.DiGraph[Any]"]:
        """A networkx graph per job. Nodes are task ids, with `family`, `duration`, `memory` and `setup`.

        Those are in the instance's units: microseconds and MiB, if it was made from a trace. A node of the family
        `(waiting)` is no call. It only lets time pass, or joins two wide stages.
        """
        return (self.columns.job_graph(job) for job in range(self.jobs))

    def __len__(self) -> int:
        return len(self.columns.duration)

    @property
    def jobs(self) -> int:
        return len(self.columns.arrival)

    @property
    def time_unit(self) -> str:
        return self.header.time_unit

    @property
    def memory_unit(self) -> str:
        return self.header.memory_unit

    @property
    def metadata(self) -> dict[str, Any]:
        """The units, the recipe, the credit and the origin of each field."""
        return self.header.model_dump()

    @cached_property
    def census(self) -> Census:
        return Census.of(self.columns)

    @cached_property
    def hash(self) -> str:
        """SHA-256 of all that a schedule on the plain platform depends on, whatever the ids and the file's form."""
        return hash_of(lambda: [self.columns], self.header, len(self))

    @cached_property
    def fingerprint(self) -> str:
        """The hash, and what only some platforms and rules read: the families' names and the extra columns."""
        read = {"": self.columns.family_names} | {title: _hashable(v) for title, v in self.columns.extras.items()}
        digests = (table_digest(pa.table({title: values})) for title, values in read.items())
        return hashlib.sha256(" ".join([self.hash, *digests]).encode()).hexdigest()

    def distributions(self) -> pd.DataFrame:
        """Percentiles of its tasks' fields, and of its jobs' arrivals and shapes."""
        columns = self.columns
        of_tasks = {"memory": columns.memory[columns.family], "setup": columns.setup[columns.family]}
        shapes = dict(zip(("size", "depth", "width"), columns.job_shapes(), strict=True))
        return distributions({"duration": columns.duration, **of_tasks, "arrival": columns.arrival, **shapes})

    def _repr_html_(self) -> str:
        table = in_readable_units(self.distributions(), self.time_unit, self.memory_unit)
        origins = ", ".join(f"{name} {origin}" for name, origin in self.header.origins.items())
        return as_html(f"An instance: {format_counts(self.census.totals())}", {"": table}, origins)

    def __repr__(self) -> str:
        return (
            f"<Instance: {len(self):,} tasks, {self.jobs:,} jobs, {len(self.columns.memory):,} families, "
            f"{len(self.columns.parents):,} edges; time in {self.time_unit} units>"
        )


def hash_of(pieces: Callable[[], Iterable[Columns]], header: Header, tasks: int) -> str:
    """Of pieces with the same families, as if they were joined. Each array takes a pass."""
    digest = hashlib.sha256(f"{header.time_unit} {header.memory_unit} {tasks}".encode())
    for name in ("job", "family", "parent_start", "parents", "arrival", "duration"):
        jobs = rows = edges = 0
        for piece in pieces():
            values = getattr(piece, name)[1 if name == "parent_start" and rows else 0 :]
            shift = {"job": jobs, "parent_start": edges, "parents": rows}.get(name)
            if shift:
                values = values + shift
            digest.update(np.ascontiguousarray(values, "<i8" if name in ("arrival", "duration") else "<i4").data)
            jobs, rows, edges = jobs + len(piece.arrival), rows + len(piece.job), edges + len(piece.parents)
    for values in (piece.memory, piece.setup):
        digest.update(np.ascontiguousarray(values, "<i8").data)
    return digest.hexdigest()


InstanceLike = Instance | pd.DataFrame | str | Path


def as_instance(source: InstanceLike) -> Instance:
    if isinstance(source, pd.DataFrame):
        return Instance(*_of_frame(source, None))
    return source if isinstance(source, Instance) else Instance.load(source)


def _of_frame(frame: pd.DataFrame, stated: Header | None) -> tuple[Columns, Header]:
    with blaming("The frame"):
        table, header = read_frame(frame, stated)
        return from_table(table), header


def _hashable(values: pa.Array) -> pa.Array:
    kind = values.type
    if pa.types.is_dictionary(kind):
        return _hashable(values.dictionary_decode())
    is_plain = pa.types.is_integer(kind) or pa.types.is_floating(kind) or pa.types.is_string(kind)
    return values if is_plain else pa.array(map(repr, values.to_pylist()), pa.string())
