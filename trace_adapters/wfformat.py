"""WfFormat 1.4 to 1.6: one recorded workflow per JSON file."""

import json
from collections import Counter
from typing import Any

import numpy as np
import pyarrow as pa

from coldchain.errors import ColdchainError, warn
from coldchain.units import MILLISECOND, SECOND
from trace_adapters.adapter import Adapter, Ingestion, Options, whole_mebibytes
from trace_adapters.profiles.dags import JobSieve
from trace_adapters.sources.base import SourceFile

_VERSIONS = ("1.4", "1.5", "1.6")
# A task's id, its parents' ids, its name, and what was measured of it.
_Task = tuple[str, list[str], str, dict[str, Any]]


def read(ingestion: Ingestion, options: Options) -> None:
    files = [file for file in ingestion.source.files() if file.name.lower().endswith(".json")]
    tables = [table for table in ingestion.read("workflows", _read_workflow, files) if table is not None]
    if not tables:
        raise ingestion.wrong_source("JSON files with a `workflow`")
    profile, runs = ingestion.profile, pa.concat_tables(tables)
    profile.ledger.unit, profile.ledger.read = "tasks", runs.num_rows
    profile.findings["files_without_a_workflow"] = len(files) - len(tables)
    profile.origins["arrival"] = "synthesized"
    sieve = JobSieve(runs, profile.ledger)
    sieve.drop("tasks of workflows with a missing or negative run time", ~(runs["duration"].to_numpy() >= 0))
    sieve.drop_broken_graphs()
    profile.ledger.kept = int(sieve.kept.sum())
    if 0 < profile.ledger.kept < runs.num_rows:
        warn(f"Broken workflows were left out, such as {runs['job'][int(np.argmin(sieve.kept))]}. See the ledger.")
    profile.add_runs(runs.filter(sieve.kept), resolution=MILLISECOND)


def _read_workflow(file: SourceFile) -> pa.Table | None:
    with file.local() as path:
        document = json.loads(path.read_bytes())
        if not isinstance(document, dict) or "workflow" not in document:
            return None
        if (version := document.get("schemaVersion")) not in _VERSIONS:
            raise ColdchainError(f"This is WfFormat {version}, and coldchain reads {', '.join(_VERSIONS)}.")
        try:
            tasks = (_flat_tasks if version == "1.4" else _split_tasks)(document["workflow"])
            system = document.get("runtimeSystem") or document.get("wms") or {}
            # In Nextflow files the program is the task's whole script.
            by_name = str(system.get("name")).lower() == "nextflow"
            families = [name if by_name else run.get("command", {}).get("program") or name for _, _, name, run in tasks]
        except (KeyError, AttributeError) as error:
            raise ColdchainError(f"This is not WfFormat {version}: a field is missing or wrong ({error}).") from error
        seconds, memory = (
            np.array([run.get(key) for *_, run in tasks], float) for key in ("runtimeInSeconds", "memoryInBytes")
        )
        zeros = np.zeros(len(tasks), np.int64)
        return pa.table(
            {
                "job": pa.array([file.name.removesuffix(".json")] * len(tasks), pa.string()),
                "task": pa.array([task[0] for task in tasks], pa.string()),
                "family": pa.array(families, pa.string()),
                "submit": zeros,
                "start": zeros,
                "duration": pa.array(np.rint(seconds * SECOND), from_pandas=True).cast(pa.int64()),
                "memory": whole_mebibytes(memory / 2**20),
                "parents": pa.array([task[1] for task in tasks], pa.list_(pa.string())),
            }
        )


def _split_tasks(workflow: dict[str, Any]) -> list[_Task]:
    runs = {run["id"]: run for run in workflow.get("execution", {}).get("tasks", [])}
    return [(t["id"], t["parents"], t["name"], runs.get(t["id"], {})) for t in workflow["specification"]["tasks"]]


def _flat_tasks(workflow: dict[str, Any]) -> list[_Task]:
    """In 1.4 parents go by name. Nextflow repeats names, and then a task follows every bearer of one."""
    tasks = workflow["tasks"]
    uses = Counter(task["name"] for task in tasks)
    ids = [
        task["name"] if uses[task["name"]] == 1 else f"{task['name']}_{task.get('id', row)}"
        for row, task in enumerate(tasks)
    ]
    bearers: dict[str, list[str]] = {}
    for task, task_id in zip(tasks, ids, strict=True):
        bearers.setdefault(task["name"], []).append(task_id)
    return [
        (
            task_id,
            list(dict.fromkeys(p for name in task.get("parents", []) for p in bearers.get(name, [name]))),
            task["name"],
            task,
        )
        for task, task_id in zip(tasks, ids, strict=True)
    ]


ADAPTER = Adapter(read, Options, "WfCommons workflow instances (WfFormat), under their repository's licence")
