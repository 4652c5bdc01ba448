"""Alibaba 2018: batch tasks whose names spell out real DAGs."""

import shlex
from functools import partial
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from coldchain import progress
from coldchain.arrays import Ints
from coldchain.errors import ColdchainError
from coldchain.files.sheet import HeaderRow, first_lines, head_of
from coldchain.instance.parquet_form import RESTRICTED
from coldchain.profile.doubts import LARGE_JOBS_DROPPED
from coldchain.units import SECOND
from trace_adapters.adapter import Adapter, Ingestion
from trace_adapters.options import AlibabaOptions
from trace_adapters.profiles.amounts import requested_cores, whole_mebibytes
from trace_adapters.profiles.dags import JobSieve
from trace_adapters.profiles.ledger import Ledger
from trace_adapters.sources.base import SourceFile
from trace_adapters.sources.layouts import Layout, parse_block
from trace_adapters.sources.streams import line_blocks, unpacked
from trace_adapters.spill import Spill, stable_hashes

_LAYOUT = Layout(
    ["task_name", "instance_num", "job_name", "task_type", "status", "start_time", "end_time", "plan_cpu", "plan_mem"],
    numeric=["instance_num", "start_time", "end_time"],
)
_LAYOUT_2017 = Layout(
    ["create_timestamp", "modify_timestamp", "job_id", "task_id", "instance_num", "status", "plan_cpu", "plan_mem"],
    numeric=["create_timestamp", "modify_timestamp", "job_id", "task_id"],
)
_TEXT = {"task_name", "job_name", "status", "task_type"}
_NAME_LIMIT, _LARGE = 50, 100
_BYTES_PER_ROW = 55


def read(ingestion: Ingestion, options: AlibabaOptions) -> None:
    file, profile = _find_table(ingestion), ingestion.profile
    rows = file.size / _BYTES_PER_ROW * (6 if file.name.endswith(".gz") else 1)
    by_job = Spill(ingestion.scratch, rows)
    with file.local() as path:
        header = _LAYOUT.find(path)
        if header is None or _LAYOUT_2017.find(path):
            _refuse_2017(file, path)
            raise ingestion.wrong_source(f"the nine columns of batch_task.csv ({', '.join(_LAYOUT.titles)})")
        for table in ingestion.workers.map(partial(_parse, header), line_blocks(path, skip=header.line)):
            named = table.filter(pc.field("job") != "")
            profile.ledger.read += table.num_rows - named.num_rows
            profile.ledger.drop("tasks with a blank job", table.num_rows - named.num_rows)
            by_job.add(named, stable_hashes(named["job"]))
    profile.ledger.unit = "tasks"
    profile.origins |= {"family": "inferred", "duration": "inferred", "memory": "inferred", "cpu": "inferred"}
    profile.expect_runs(rows)
    jobs = np.zeros((2, 2), np.int64)
    with progress.stage("Rebuilding jobs", by_job.buckets) as advance:
        for runs, ledger, own_counts in ingestion.workers.map(
            partial(_rebuild, options.mebibytes("machine_memory")), by_job, ahead=1
        ):
            profile.ledger.absorb(ledger)
            profile.add_runs(runs, resolution=SECOND)
            jobs += own_counts
            advance(1)
    dropped_small, dropped_large = jobs[:, 0] / np.maximum(jobs.sum(axis=1), 1)
    if dropped_large > max(2 * dropped_small, 0.1):
        profile.findings[LARGE_JOBS_DROPPED] = round(float(dropped_large), 3)


def _find_table(ingestion: Ingestion) -> SourceFile:
    files = ingestion.source.files()
    found = unpacked(files, lambda name: "batch_task" in name.lower().rpartition("/")[2], ingestion.scratch)
    found = found or ingestion.files_ending(".csv", ".tsv")
    if len(found) != 1:
        raise ingestion.wrong_source("one batch_task.csv or batch_task.tar.gz")
    return found[0]


def _refuse_2017(file: SourceFile, path: Path) -> None:
    header = _LAYOUT_2017.find(path)
    if header is None:
        return
    above = [line.titles for line in first_lines(head_of(path)) if line[:2] == header[:2]]
    own = above[0] if above and len(above[0]) == len(header.titles) else header.titles
    start, end, job, task, _, status, *_ = (own[header.titles.index(title)] for title in _LAYOUT_2017.titles)
    words = [
        "coldchain",
        "ingest",
        "table",
        file.address,
        *(["--header", ",".join(own)] if own is header.titles else []),
    ]
    for role in (f"function={job}", f"request={job}", f"task={task}", f"start={start}:s", f"end={end}:s"):
        words += ["--column", role]
    words += ["--where", f"{status}=Terminated", "--no-infer-edges", "-o", "PROFILE"]
    raise ColdchainError(f"This is Alibaba's 2017 trace, which has no DAGs. Read it as a log: {shlex.join(words)}")


def _parse(header: HeaderRow, block: bytes) -> pa.Table:
    types = {title: pa.string() if title in _TEXT else pa.float64() for title in _LAYOUT.titles}
    table = parse_block(header, types, block)
    if (pc.max(table["end_time"]).as_py() or 0) > 1e9:
        raise ColdchainError("Its times are not seconds since the trace began.")
    job = pc.utf8_trim_whitespace(table["job_name"])
    return table.drop_columns(["task_type", "job_name"]).append_column("job", job)


def _rebuild(machine_memory: int, tasks: pa.Table) -> tuple[pa.Table, Ledger, Ints]:
    """Also counts the jobs, by whether they are large and whether they are kept.

    `M5_3_4` is task 5, after tasks 3 and 4. `M7_Stg3` has no parent, and `task_…` stands alone.
    """
    names = tasks["task_name"].combine_chunks()
    parsed = pc.extract_regex(names, r"^(?P<role>[A-Za-z]+)(?P<number>\d+)(?P<after>(?:_\d+)*)(?:_|$)")
    role, number, after = (pc.struct_field(parsed, part) for part in ("role", "number", "after"))
    parents = pc.list_slice(pc.split_pattern(after.fill_null(""), "_"), 1)
    graph = pa.table({"job": tasks["job"], "task": pc.coalesce(number, names), "parents": parents})
    registered, end = (np.nan_to_num(tasks[title].to_numpy()) for title in ("start_time", "end_time"))

    ledger = Ledger(read=tasks.num_rows)
    sieve = JobSieve(graph, ledger)
    sieve.drop("tasks of jobs that are not wholly Terminated", pc.not_equal(tasks["status"], "Terminated").to_numpy())
    sieve.drop("tasks of jobs with a name cut at 50 characters", pc.utf8_length(names).to_numpy() >= _NAME_LIMIT)
    sieve.drop("tasks of jobs with a missing start or end", (end <= 0) | (registered <= 0))
    children, parent_rows = sieve.drop_broken_graphs()
    ledger.kept = int(sieve.kept.sum())

    # start_time is only registration: work begins once the parents have ended too.
    start = registered.copy()
    np.maximum.at(start, children, end[parent_rows])
    submit = np.full(len(start), np.inf)
    np.minimum.at(submit, sieve.job, registered)
    planned = tasks["plan_mem"].to_numpy()
    planned = np.where((planned >= 0) & (planned <= 100), planned, np.nan)
    ledger.repair("tasks that end before their parents, taken as length 0", (end < start)[sieve.kept].sum())
    ledger.repair("tasks with no valid plan_mem", np.isnan(planned)[sieve.kept].sum())
    times = {"submit": submit[sieve.job], "start": start, "duration": np.maximum(end - start, 0)}
    runs = {
        **{name: graph[name] for name in graph.column_names},
        **{name: np.rint(seconds * SECOND).astype(np.int64) for name, seconds in times.items()},
        "family": _families(role, tasks, planned),
        "memory": whole_mebibytes(planned / 100 * machine_memory),
        "cpu": requested_cores(tasks["plan_cpu"].to_numpy() / 100),
    }
    sizes, is_kept = np.bincount(sieve.job), np.bincount(sieve.job, sieve.kept) > 0
    counts = np.bincount(2 * (sizes >= _LARGE) + is_kept, minlength=4).reshape(2, 2)
    return pa.table(runs).filter(sieve.kept), ledger, counts


def _families(role: pa.Array, tasks: pa.Table, planned: np.ndarray) -> pa.Array:
    """Tasks are one family if they agree on role, planned CPU and memory, and instances to a power of two."""
    scale = 2 ** np.floor(np.log2(np.fmax(tasks["instance_num"].to_numpy(), 1)))
    cpu, memory, instances = (
        pa.array(values, from_pandas=True).cast(pa.string()).fill_null("?")
        for values in (tasks["plan_cpu"].to_numpy(), planned, scale)
    )
    return pc.binary_join_element_wise(role.fill_null("task"), "-cpu", cpu, "-mem", memory, "-x", instances, "")


ADAPTER = Adapter(
    read,
    AlibabaOptions,
    f"Alibaba cluster trace 2018 (research use; {RESTRICTED})",
    redistributable=False,
)
