"""Collects what an adapter finds into a profile's folder."""

import hashlib
from collections import Counter
from collections.abc import Iterator, Mapping
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from coldchain import limits
from coldchain.errors import ColdchainError, warn
from coldchain.files.digests import table_digest
from coldchain.instance.table_form import decoded, encode
from coldchain.profile.doubts import doubts_in
from coldchain.profile.layout import FORMAT, LINKS, RUN_COLUMNS, write_tables
from trace_adapters.profiles.dags import Workflow, WorkflowSample, workflow_table
from trace_adapters.profiles.families import FamilyTally, complete
from trace_adapters.profiles.ledger import Ledger

_REPETITIVE = ["family", "app", "environment", "machine", "outcome", "memory", "calls", "minute"]


class ProfileWriter:
    def __init__(self, folder: Path, scratch: Path) -> None:
        self.ledger = Ledger()
        self.origins = {"family": "measured", "duration": "measured", "memory": "measured", "arrival": "measured"}
        self.window: dict[str, Any] = {}
        self.findings: dict[str, Any] = {}
        self.links = LINKS.empty_table()
        self.workflows: Counter[Workflow] = Counter()
        self.families: pd.DataFrame | None = None  # set by an adapter that has counts in place of runs
        self.setups: pd.Series[float] | None = None  # by family, if more were measured than the runs show
        self._folder, self._scratch = folder, scratch
        self._sample = WorkflowSample()
        self._digest = hashlib.sha256()
        self._tally: FamilyTally | None = None
        self._parts = self._failed_parts = self._jobs = self._edges = 0

    def expect_runs(self, count: float) -> None:
        """A rough figure, which sets how finely the runs are split to bound memory."""
        self._tally = FamilyTally(self._scratch, count)

    def note(self, findings: Mapping[str, Any]) -> None:
        """Add up counts of what is doubtful. Those of 0 stay out of the profile, and so of its hash."""
        for name, count in findings.items():
            if count:
                self.findings[name] = self.findings.get(name, 0) + int(count)

    def add_runs(self, runs: pa.Table, resolution: int = 1) -> None:
        """Add whole jobs, whose text may be dictionary-encoded.

        A run of length 0 is kept at half the `resolution` of the source's clock.
        """
        if runs.num_rows == 0:
            return
        if self._tally is None:
            self._tally = FamilyTally(self._scratch, runs.num_rows)
        duration = runs["duration"].to_numpy()
        limits.require_within("A run's duration in µs", duration.max(), limits.TIME)
        self.ledger.repair("runs of length 0, kept at half the clock's resolution", (duration == 0).sum())
        columns = dict(zip(runs.column_names, runs.columns, strict=True))
        columns["duration"] = np.where(duration == 0, max(resolution // 2, 1), duration)
        if "parents" in columns:
            self.origins.setdefault("parents", "measured")
            self._edges += len(pc.list_flatten(runs["parents"]))
            self._sample.add(runs)
        defaults = {
            "attempt": np.zeros(runs.num_rows, np.int64),
            "memory": pa.nulls(runs.num_rows, pa.int64()),
            "parents": pa.ListArray.from_arrays(np.zeros(runs.num_rows + 1, np.int32), pa.array([], runs["task"].type)),
        }
        table = pa.table(dict.fromkeys(RUN_COLUMNS) | defaults | columns)
        with self._writing_part("runs", table):
            job, job_ids = encode(table["job"])
            self._tally.add(table, job)
            self._jobs += len(job_ids)

    def add_failed_jobs(self, calls: pa.Table) -> None:
        """Whole jobs that are observations only, since some of their calls never ran. They have a run's columns."""
        if calls.num_rows:
            (self._folder / "failed").mkdir(exist_ok=True)
            FORMAT.write_table(self._folder / "failed" / f"part-{self._failed_parts:06}.parquet", decoded(calls))
            self._failed_parts += 1

    def add_counts(self, counts: pa.Table) -> None:
        """Add rows of `family`, `minute` and `calls`."""
        if counts.num_rows:
            with self._writing_part("counts", counts):
                self._jobs += pc.sum(counts["calls"]).as_py()

    def finish(self, description: dict[str, Any], default_memory: int) -> None:
        ledger = self.ledger
        if not self._parts:
            reasons = "; ".join(f"{count:,} {reason}" for reason, count in (+ledger.dropped).most_common(4))
            raise ColdchainError(
                f"No finished run is left of {ledger.read:,} {ledger.unit}. Dropped: {reasons or 'none'}."
            )
        families = self._tally.finish() if self._tally else self.families
        assert families is not None
        if self.setups is not None:
            families["setup"] = families["family"].map(self.setups)
        if not (families["memory"] > 0).any() and "used_memory" not in families:
            self.origins["memory"] = "synthesized"
        families = complete(families, default_memory, ledger)
        if "setup" in families:
            self.origins["setup"] = "measured"
        for column in ("cpu", "output"):
            origin = self.origins.pop(column, "measured")
            self.origins |= {column: origin} if column in families else {}
        self.workflows.update(self._sample.workflows() if self._edges else ())
        workflows = workflow_table(self.workflows.items())
        if workflows.num_rows:
            covered = families["family"].isin(set(workflows["family"].to_pylist()))
            self.findings["share_of_runs_in_workflows"] = float(
                families["runs"][covered].sum() / families["runs"].sum()
            )
        totals = {
            "runs": int(families["runs"].sum()),
            "families": len(families),
            "jobs": self._jobs,
            "edges": self._edges,
        }
        facts = {
            "kind": "runs" if self._tally else "counts",
            **description,
            "window": self.window,
            "totals": totals | {"workflows": len(self.workflows)},
            "origins": self.origins,
            "ledger": ledger.balanced(),
            "findings": self.findings,
            "hash": self._digest.hexdigest(),
        }
        for doubt in doubts_in(self.findings):
            warn(doubt)
        write_tables(self._folder, families, workflows, self.links, facts)

    @contextmanager
    def _writing_part(self, kind: str, table: pa.Table) -> Iterator[None]:
        """Compressing takes as long as counting, so it goes on beside that."""
        (self._folder / kind).mkdir(exist_ok=True)
        path = self._folder / kind / f"part-{self._parts:06}.parquet"
        with ThreadPoolExecutor(1) as beside:
            written = beside.submit(FORMAT.write_table, path, decoded(table), use_dictionary=_REPETITIVE)
            # Outcomes stay out of the hash, by which earlier instances know their profile.
            self._digest.update(table_digest(table.select([c for c in table.column_names if c != "outcome"])).encode())
            yield
            written.result()
        self._parts += 1
