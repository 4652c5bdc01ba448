"""A profile: all that generators know of a trace."""

import copy
import hashlib
import shlex
from collections.abc import Iterator
from functools import cached_property
from pathlib import Path
from typing import Any, Self

import networkx as nx
import numpy as np
import pandas as pd
import pyarrow as pa

from coldchain.display import as_html, shortened
from coldchain.distributions import formatter_of
from coldchain.errors import ColdchainError, choose, warn
from coldchain.files.atomic import replacing_folder
from coldchain.files.outputs import require_free
from coldchain.profile.gaps import measure_gaps
from coldchain.profile.job_model import stage_table, step_table
from coldchain.profile.layout import FORMAT, QUANTILES, write_tables
from coldchain.profile.real_jobs import JOB_COLUMNS, RealJobs, RealStages
from coldchain.profile.stored import StoredProfile
from coldchain.units import format_counts

BUNDLED = Path(__file__).parent / "bundled"
_JOB_TABLES = {
    "stages": "the widths and durations of its jobs",
    "steps": "the durations of its workflows' steps",
    "job_gaps": "the times of its jobs",
}
_ON_BY_DEFAULT = ("links", "infer_edges")


class Profile(StoredProfile):
    """Get one from `ingest` or `Profile.load`. Times are microseconds and memory is MiB."""

    @classmethod
    def load(cls, path: str | Path) -> Self:
        """Open a profile's folder. `bundled:google-2011` and `bundled:azure-2019` are summaries that come with it."""
        name = str(path).removeprefix("bundled:")
        if name == str(path):
            return cls(Path(path))
        return cls(choose("bundled profile", name, {folder.name: folder for folder in sorted(BUNDLED.iterdir())}))

    @property
    def metadata(self) -> dict[str, Any]:
        """The source, window, options, credit, totals, ledger and findings."""
        return copy.deepcopy(self.facts.model_dump())

    def families(self) -> pd.DataFrame:
        """A row per family, most popular first."""
        return self.family_table.copy()

    def runs(self) -> pd.DataFrame:
        """A row per finished run. This loads them all.

        `submit` is the job's, and `memory` the run's own. Where the source has them, there are also `setup`, `app`,
        `used_memory`, `cpu`, `output`, `observed_latency`, `cold`, `environment`, `machine` and `outcome`.
        """
        frame: pd.DataFrame = self.read_runs().to_pandas(integer_object_nulls=False)
        return frame

    def links(self) -> pd.DataFrame:
        """The family-to-family links that were mined. `kept` is false for those dropped to break cycles."""
        frame: pd.DataFrame = FORMAT.read_table(self.path / "links.parquet").to_pandas()
        return frame

    def workflows(self) -> list["nx.DiGraph[int]"]:
        """The real or mined workflows. Nodes have a `family`, and `graph["jobs"]` is how often one was seen."""
        graphs: list[nx.DiGraph[int]] = []
        for row in FORMAT.read_table(self.path / "workflows.parquet").to_pylist():
            if row["task"] == 0:
                graphs.append(nx.DiGraph(jobs=row["jobs"]))
            graphs[-1].add_node(row["task"], family=row["family"])
            graphs[-1].add_edges_from((parent, row["task"]) for parent in row["parents"])
        return graphs

    def summarize(self, output: str | Path) -> "Profile":
        """Write a small profile with no trace rows: figures per family, to three digits, under new names."""
        require_free(output, "profile", [self.path])
        facts = self.facts
        if not facts.redistributable:
            warn(f"The licence of {facts.adapter} forbids redistributing anything fitted to it, this summary included.")
        families = self.families().drop(columns="app", errors="ignore")
        workflows, links = (FORMAT.read_table(self.path / f"{name}.parquet") for name in ("workflows", "links"))
        old_names = [
            *families["family"],
            *(name for c in (workflows["family"], *links.columns[:2]) for name in c.to_pylist()),
        ]
        names = {old: f"f{number}" for number, old in enumerate(dict.fromkeys(old_names))}
        families["family"] = families["family"].map(names)
        if "cpu" in families:
            families["cpu"] = families["cpu"].map(lambda cores: float(f"{cores:.3g}"))
        for column in ("duration_mean", *QUANTILES, *families.columns.intersection(["output"])):
            step = 10.0 ** np.maximum(np.floor(np.log10(families[column].clip(lower=1))) - 2, 0)
            families[column] = ((families[column] / step).round() * step).astype(families[column].dtype)
        workflows, links = _renamed(workflows, names, "family"), _renamed(links, names, "parent", "child")
        gaps = self.read_gaps() if facts.kind == "summary" else measure_gaps(self)
        gaps = None if gaps is None else _renamed(gaps, names, "family")
        of_local_files = ("usage", "encoding")
        shared = {key: value for key, value in facts.options.items() if key not in of_local_files}
        remake = shlex.join(
            ["coldchain", "ingest", facts.adapter, "SOURCE", *_flags(shared), "--summary", "-o", "PROFILE"]
        )
        changes = {"kind": "summary", "source": None, "options": shared, "remake": remake}
        with replacing_folder(Path(output)) as draft:
            write_tables(draft, families, workflows, links, facts.model_dump() | changes, gaps)
            # These stay out of the hash, so that it is the same as before summaries had them.
            for name, table in self._job_tables().items():
                FORMAT.write_table(draft / f"{name}.parquet", _renamed(table, names, "family"))
        return Profile(Path(output))

    def top_families(self, count: int) -> tuple[pd.DataFrame, pd.DataFrame]:
        """In numbers, and in readable units."""
        top = self.family_table.head(count)[["family", "runs", "jobs", "memory", "duration_p50", "duration_p95"]]
        shown = {"family": top["family"].map(shortened)}
        shown |= {name: top[name].map("{:,}".format) for name in ("runs", "jobs")}
        shown["memory"] = top["memory"].map(formatter_of("memory"))
        shown |= {name: top[f"duration_{name}"].map(formatter_of("duration")) for name in ("p50", "p95")}
        return top, pd.DataFrame(shown)

    def headline(self) -> str:
        """One line on what it holds."""
        kind = "summary profile" if self.facts.kind == "summary" else "profile"
        return f"A {kind} of {self.facts.adapter}: {format_counts(self.facts.totals)}"

    def _repr_html_(self) -> str:
        return as_html(self.headline(), {"Top families": self.top_families(10)[1]}, self.facts.credit)

    def __repr__(self) -> str:
        totals = format_counts(self.facts.totals)
        return f"<Profile of {self.facts.adapter}: {totals}>"

    @cached_property
    def fingerprint(self) -> str:
        """Of the files as they are now. The stored hash misses later edits and, from coldchain 1.0, some columns."""
        digest = hashlib.sha256(self.facts.hash.encode())
        for name in ("families", "workflows", "gaps", *_JOB_TABLES, "runs/part-*", "counts/part-*"):
            for path in sorted(self.path.glob(f"{name}.parquet")):
                with path.open("rb") as file:
                    digest.update(hashlib.file_digest(file, "sha256").digest())
        return digest.hexdigest()

    def real_jobs(self) -> Iterator[RealJobs]:
        """The trace's whole jobs, a stored part at a time."""
        return (RealJobs.of(part, self.family_index) for part in self.read_parts("runs", JOB_COLUMNS))

    @cached_property
    def steps(self) -> pa.Table:
        """Its workflows, with how long each step is for its family."""
        if self.facts.kind == "summary":
            return self.read_job_table("steps")
        return step_table(self.real_jobs(), self.family_table, self.facts.totals)

    def read_job_table(self, name: str) -> pa.Table:
        """One of those that a summary has if its jobs are not single calls."""
        path = self.path / f"{name}.parquet"
        if not path.exists():
            raise ColdchainError(
                f"The summary {self.path} lacks {_JOB_TABLES[name]}, which --draw jobs needs. Ingest its trace with "
                "--summary again, or use --draw tasks."
            )
        return FORMAT.read_table(path)

    def _job_tables(self) -> dict[str, pa.Table]:
        if self.facts.kind == "summary":
            return {name: self.read_job_table(name) for name in _JOB_TABLES if (self.path / f"{name}.parquet").exists()}
        if self.has_single_calls:
            return {}
        tables = {
            "stages": stage_table(RealStages.of(self.real_jobs()), self.family_index),
            "steps": self.steps if self.has_graphs else None,
            "job_gaps": measure_gaps(self, of_jobs=True),
        }
        return {name: table for name, table in tables.items() if table is not None}

    def read_gaps(self) -> pa.Table | None:
        """A summary's, unless its trace had no times or it is from coldchain 1.0."""
        path = self.path / "gaps.parquet"
        return FORMAT.read_table(path) if path.exists() else None


ProfileLike = Profile | str | Path


def as_profile(source: ProfileLike) -> Profile:
    return source if isinstance(source, Profile) else Profile.load(source)


def _flags(options: dict[str, Any]) -> Iterator[str]:
    """Options as they are typed on the command line."""
    for key, value in options.items():
        name = "column" if key == "columns" else key.replace("_", "-")
        if isinstance(value, dict):
            yield from (word for pair in value.items() for word in (f"--{name}", "=".join(pair)))
        elif value is False:
            yield f"--no-{name}"
        elif value is True:
            if key not in _ON_BY_DEFAULT:
                yield f"--{name}"
        else:
            yield from (f"--{name}", ",".join(value) if isinstance(value, list) else str(value))


def _renamed(table: pa.Table, names: dict[str, str], *columns: str) -> pa.Table:
    for column in columns:
        renamed = pa.array([names[name] for name in table[column].to_pylist()], pa.string())
        table = table.set_column(table.column_names.index(column), column, renamed)
    return table
