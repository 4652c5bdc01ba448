"""What a study's folder holds, and the statistics of its results."""

from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Self

import pandas as pd
import pyarrow as pa

from coldchain.errors import ColdchainError, unknown
from coldchain.files.versions import FileFormat
from coldchain.results.metrics import to_frame
from coldchain.results.schedule import Schedule
from coldchain.simulator.policy import Policy
from pipeline.studies import statistics
from pipeline.studies.front import with_front

FORMAT = FileFormat("study", 1)
RESULTS, TAILS, SCHEDULES = "results.parquet", "tails.parquet", "schedules"
_KEYS = {"name": str, "baseline": str, "time_unit": str, "memory_unit": str, "credit": list, "case_columns": list}


@dataclass(frozen=True, eq=False, repr=False)
class StoredStudy:
    results: pd.DataFrame
    metadata: dict[str, Any]
    tails: pd.DataFrame | None = None  # the curves of its report
    # As in a Breakdown, for every run, if its keys `by`, `every` and `blame` asked for them.
    groups: pd.DataFrame | None = None
    timeline: pd.DataFrame | None = None
    blame: pd.DataFrame | None = None
    path: Path | None = None

    @classmethod
    def load(cls, path: str | Path) -> Self:
        metadata = FORMAT.read_json(Path(path), _KEYS)
        if not Path(path, RESULTS).exists():
            raise ColdchainError(f"The study in {path} is unfinished. Run it again, and it resumes.")
        files = {name: Path(path, f"{name}.parquet") for name in ("results", "tails", *metadata.get("details", ()))}
        return cls.of(
            {name: FORMAT.read_table(file) for name, file in files.items() if file.exists()}, metadata, Path(path)
        )

    @classmethod
    def of(cls, tables: Mapping[str, pa.Table], metadata: dict[str, Any], path: Path | None = None) -> Self:
        frames = {name: table.to_pandas() for name, table in tables.items() if name != "results"}
        return cls(to_frame(tables["results"]), metadata, **frames, path=path)

    @property
    def metric(self) -> str:
        """What its finding, its ranking and its figures go by."""
        return str(self.metadata.get("metric", "p95"))

    @property
    def own_metrics(self) -> list[str]:
        """Those of its key `metrics`, and the figures that users' rules have gathered, which are its last columns."""
        gathered = self.results.loc[:, "error":].select_dtypes("float").columns.drop("error", errors="ignore")
        return [*self.metadata.get("own_metrics", ()), *gathered]

    @property
    def paired_figures(self) -> list[str]:
        """Those that `compare` gives."""
        names = [*statistics.METRICS, *statistics.TAIL_FIGURES, self.metric, *self.own_metrics]
        return [name for name in dict.fromkeys(names) if name in self.results]

    def maximizes(self, metric: str) -> bool:
        return bool(self.metadata.get("maximize")) if metric == self.metric else metric in statistics.HIGHER_IS_BETTER

    def schedule(self, run: int) -> Schedule:
        """Of that row of the `results`, in a study with `keep_schedules`."""
        folder = self.path / SCHEDULES / str(run) if self.path else None
        if folder is None or not folder.is_dir():
            raise ColdchainError(f"This study kept no schedule of the run {run}. Give it `keep_schedules = true`.")
        return Schedule.load(folder)

    @property
    def method(self) -> str:
        """A paragraph on how it was made. A study stored by coldchain 1.0 has none."""
        return str(self.metadata.get("method", ""))

    def summary(self) -> pd.DataFrame:
        """A row per case and policy: averages over the seeds, with 95% intervals for the main figures."""
        units = {name: self.metadata[name] for name in ("time_unit", "memory_unit") if name in self.metadata}
        return statistics.summarize(self.results, self.metadata["case_columns"], self.own_metrics).assign(**units)

    def compare(self, baseline: str | None = None) -> pd.DataFrame:
        """A row per case and policy: its ratio to the baseline on the same instances, with 95% intervals."""
        return statistics.compare(
            self.results, self.metadata["case_columns"], self._baseline(baseline), self.paired_figures
        )

    def front(self, metric: str = "p95") -> pd.DataFrame:
        """The summary, with `on_front` true where no setting or policy has both less `expense` and a lower `metric`.

        The expense is cost, where that varies, and else idle memory × time. `expense_kind` says which.
        """
        summary, metric = self.summary(), statistics.metric_named(metric, self.own_metrics)
        statistics.require_known(summary, metric)
        return with_front(summary, self.metadata["case_columns"], metric, self.maximizes(metric))

    def _baseline(self, name: str | None) -> str:
        names = list(self.results["policy"].unique())
        name = name or str(self.metadata["baseline"])
        if name not in names:
            name = Policy(name).name
        if name not in names:
            raise unknown("baseline", name, names)
        return name

    def __repr__(self) -> str:
        failed = self.results["error"].notna().sum()
        return f"<Study {self.metadata['name']!r}: {len(self.results):,} runs, {failed:,} failed>"
