"""A study's folder while it runs: its lock, and the finished batches from which it resumes."""

import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import filelock
import pyarrow as pa

from coldchain.errors import ColdchainError, warn
from coldchain.files.atomic import replacing_file, replacing_folder, require_replaceable
from coldchain.results.breakdown import TABLES
from coldchain.results.schedule import Schedule, write_into
from pipeline.studies.method import method_of
from pipeline.studies.plan import Plan
from pipeline.studies.stored import FORMAT, RESULTS, SCHEDULES, TAILS

_LOCK, _SUBFOLDERS = ".lock", ("figures", "tables")


def describe(plan: Plan) -> dict[str, Any]:
    facts = {name: getattr(plan, name) for name in ("name", "baseline", "time_unit", "memory_unit", "credit")}
    measures = plan.measures
    asked = zip(TABLES, (measures.by, measures.every, measures.blame), strict=True)
    facts |= {"metric": plan.metric, "maximize": plan.maximizes, "own_metrics": list(measures.metrics)}
    facts |= {"details": [name for name, value in asked if value is not None], "parameters": plan.parameters}
    facts["own_policies"] = [policy.name for policy in plan.policies if policy.has_own_rules]
    facts["method"] = method_of(plan)
    return facts | {"case_columns": plan.case_columns(), "hash": plan.hash(), "definition": plan.describe()}


class StudyFolder:
    def __init__(self, path: Path, metadata: dict[str, Any]) -> None:
        self.path = path
        self._metadata = metadata
        self._reuses = True
        # Named after the definition, so that batches of another can never be read by mistake.
        self._batches = path / f"batches-{metadata['hash'][:16]}"

    @contextmanager
    def claimed(self, restart: bool, reuse: bool) -> Iterator[None]:
        """Hold the folder for this definition. Only `restart` discards another's results, and `reuse` keeps its own."""
        path = self.path
        in_use = path.is_file() or any(not entry.name.startswith(".") for entry in path.glob("*"))
        if in_use and not (path / "study.json").exists():
            raise ColdchainError(f"{path} is in use, and not by a study. Choose another folder.")
        path.mkdir(parents=True, exist_ok=True)
        try:
            lock = filelock.FileLock(path / _LOCK).acquire(blocking=False)
        except filelock.Timeout:
            raise ColdchainError(f"Another study is running in {path}.") from None
        with lock:
            stored = self._stored_hash(restart)
            if restart and stored:
                self._discard_results()
            elif stored not in (None, self._metadata["hash"]):
                raise ColdchainError(
                    f"{path} holds a study with another definition, input, policy file or version. "
                    "Choose another folder, or pass --restart (in Python, restart=True) to discard it."
                )
            self._reuses = reuse
            with replacing_file(path / "study.json") as draft:
                FORMAT.write_json(draft, self._metadata)
            yield

    def finished(self, batch: int | None = None) -> dict[str, pa.Table] | None:
        """A batch's tables, or with None the whole study's, if they are stored whole and no run among them failed."""
        files = {name: self._file(batch, name) for name in ("results", *self._metadata["details"])}
        if not (self._reuses and all(file.exists() for file in files.values())):
            return None
        tables = {}
        for name, file in files.items():
            try:
                tables[name] = FORMAT.read_table(file)
            except ColdchainError:
                warn(f"{file} is broken, so its runs are done again.")
                return None
        return tables if tables["results"]["error"].null_count == tables["results"].num_rows else None

    def save(self, tables: dict[str, pa.Table], batch: int | None = None) -> None:
        for name in sorted(tables, key="results".__eq__):  # the results come last, and so stand for them all
            with replacing_file(self._file(batch, name)) as draft:
                FORMAT.write_table(draft, tables[name])

    def save_schedule(self, run: int, schedule: Schedule) -> None:
        with replacing_folder(self.path / SCHEDULES / str(run)) as draft:
            write_into(draft, schedule)

    def discard_batches(self) -> None:
        for folder in self.path.glob("batches-" + "[0-9a-f]" * 16):
            shutil.rmtree(folder)

    def _discard_results(self) -> None:
        schedules = [file.parent for file in self.path.glob(f"{SCHEDULES}/*/schedule.json")]
        folders = [*(self.path / name for name in _SUBFOLDERS), *schedules]
        for folder in folders:
            require_replaceable(folder)
        for folder in folders:
            shutil.rmtree(folder, ignore_errors=True)
        for name in (RESULTS, TAILS, "results.csv", "report.html"):
            (self.path / name).unlink(missing_ok=True)
        for name in TABLES:
            for suffix in ("parquet", "csv"):
                (self.path / f"{name}.{suffix}").unlink(missing_ok=True)
        self.discard_batches()

    def _stored_hash(self, restart: bool) -> str | None:
        header = self.path / "study.json"
        if not header.exists():
            return None
        try:
            return str(FORMAT.read_json(self.path, {"hash": str})["hash"])
        except ColdchainError as error:
            # A file of this name that we did not write is not ours to discard.
            begins = header.read_bytes().strip(b"\0 \r\n")[:29]
            if not (b'{\n "format": "coldchain-study'.startswith(begins) or self._has_results()):
                raise
            if not restart:
                raise ColdchainError(f"{error} Pass --restart to run the study again.") from error
            return "unreadable"

    def _has_results(self) -> bool:
        return self._file(None).exists() or any(self.path.glob("batches-*"))

    def _file(self, batch: int | None, name: str = "results") -> Path:
        if batch is None:
            return self.path / f"{name}.parquet"
        return self._batches / (f"{batch:07}.parquet" if name == "results" else f"{batch:07}-{name}.parquet")
