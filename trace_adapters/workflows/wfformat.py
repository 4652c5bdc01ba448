"""WfFormat 1.0 to 1.6: one recorded workflow per JSON file."""

import json
import re
from collections import Counter
from typing import Any

import pyarrow as pa

from coldchain.errors import ColdchainError
from trace_adapters.adapter import Adapter, Ingestion
from trace_adapters.options import Options
from trace_adapters.sources.base import SourceFile
from trace_adapters.workflows.recorded import RecordedTask, add_jobs, as_job, read_jobs

_VERSIONS = ("1.0", "1.1", "1.2", "1.3", "1.4", "1.5", "1.6")
# A task's id, its parents' ids, its name, and what was measured of it.
_Task = tuple[str, list[str], str, dict[str, Any]]


def read(ingestion: Ingestion, options: Options) -> None:
    add_jobs(ingestion, read_jobs(ingestion, (".json",), _read_workflow, "JSON files with a `workflow`"))


def _read_workflow(file: SourceFile) -> pa.Table | None:
    with file.local() as path, pa.input_stream(path) as stream:
        document = json.loads(stream.read())
        if not isinstance(document, dict) or "workflow" not in document:
            return None
        version = document.get("schemaVersion")
        if version is not None and str(version) not in _VERSIONS:
            raise ColdchainError(f"This is WfFormat {version}, and coldchain reads {_VERSIONS[0]} to {_VERSIONS[-1]}.")
        try:
            workflow = document["workflow"]
            tasks = _split_tasks(workflow) if "specification" in workflow else _flat_tasks(workflow)
            system = document.get("runtimeSystem") or document.get("wms") or {}
            # In Nextflow files the program is the task's whole script.
            by_name = str(system.get("name")).lower() == "nextflow"
            return as_job(file, [_recorded(task, by_name) for task in tasks])
        except (KeyError, AttributeError, TypeError) as error:
            raise ColdchainError(f"This is not WfFormat: a field is missing or wrong ({error}).") from error


def _recorded(task: _Task, by_name: bool) -> RecordedTask:
    task_id, parents, name, run = task
    program = None if by_name else run.get("command", {}).get("program")
    cores = run.get("avgCPU") and float(run["avgCPU"]) / 100
    outputs = [file for file in run.get("files", []) if file.get("link") == "output"]
    if "runtime" not in run or "runtimeInSeconds" in run:
        output = sum(file.get("sizeInBytes", 0) for file in outputs) if run.get("files") else None
        return RecordedTask(
            task_id, program or name, parents, run.get("runtimeInSeconds"), run.get("memoryInBytes"), cores, output
        )
    # Before 1.4, memory and sizes are in kB, and a name ends in the task's number.
    family = program or run.get("category") or re.sub(r"_(ID)?\d{5,}$", "", name)
    output = 1000 * sum(file.get("size", 0) for file in outputs) if run.get("files") else None
    return RecordedTask(
        task_id, family, parents, run["runtime"], run.get("memory") and 1000 * float(run["memory"]), cores, output
    )


def _split_tasks(workflow: dict[str, Any]) -> list[_Task]:
    """From 1.5 on the graph, the files and the measurements are three lists."""
    runs = {run["id"]: run for run in workflow.get("execution", {}).get("tasks", [])}
    files = {file["id"]: file for file in workflow["specification"].get("files", [])}
    tasks = []
    for task in workflow["specification"]["tasks"]:
        used = [
            files[name] | {"link": link}
            for link in ("input", "output")
            for name in task.get(f"{link}Files", [])
            if name in files
        ]
        tasks.append((task["id"], task["parents"], task["name"], runs.get(task["id"], {}) | {"files": used}))
    return tasks


def _flat_tasks(workflow: dict[str, Any]) -> list[_Task]:
    """Before 1.5 parents go by name. Nextflow repeats names, and then a task follows every bearer of one."""
    tasks = workflow["jobs" if "jobs" in workflow else "tasks"]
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
