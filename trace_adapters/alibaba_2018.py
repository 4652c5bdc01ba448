"""Alibaba 2018: batch tasks whose names spell out real DAGs."""

from functools import partial
from itertools import chain

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from pyarrow import csv

from coldchain import progress
from coldchain.errors import ColdchainError
from coldchain.units import SECOND
from trace_adapters.adapter import Adapter, Ingestion, Options, whole_mebibytes
from trace_adapters.profiles.dags import JobSieve
from trace_adapters.profiles.ledger import Ledger
from trace_adapters.sources.streams import line_blocks, unpacked
from trace_adapters.spill import Spill, stable_hashes

_TITLES = [
    "task_name",
    "instance_num",
    "job_name",
    "task_type",
    "status",
    "start_time",
    "end_time",
    "plan_cpu",
    "plan_mem",
]
_TEXT = {"task_name", "job_name", "status", "task_type"}
_NAME_LIMIT = 50
_BYTES_PER_ROW = 55


class AlibabaOptions(Options):
    machine_memory: str = "64GiB"


def read(ingestion: Ingestion, options: AlibabaOptions) -> None:
    files, profile = ingestion.source.files(), ingestion.profile
    found = unpacked(files, lambda name: len(files) == 1 or name.startswith("batch_task"), ingestion.scratch)
    if len(found) != 1:
        raise ingestion.wrong_source("one batch_task.csv or batch_task.tar.gz")
    rows = found[0].size / _BYTES_PER_ROW * (6 if found[0].name.endswith(".gz") else 1)
    by_job = Spill(ingestion.scratch, rows)
    with found[0].local() as path:
        blocks = line_blocks(path)
        first = next(blocks)
        line, _, rest = first.partition(b"\n")
        cells = [cell.strip(b'" \r').lower() for cell in line.split(b",")]
        has_header = cells == [title.encode() for title in _TITLES]
        if len(cells) != len(_TITLES) or not (has_header or cells[5].replace(b".", b"").isdigit()):
            raise ingestion.wrong_source(f"the nine columns of batch_task.csv ({', '.join(_TITLES)})")
        for table in ingestion.workers.map(_parse, filter(bytes.strip, chain([rest if has_header else first], blocks))):
            by_job.add(table, stable_hashes(table["job"]))
    profile.ledger.unit = "tasks"
    profile.origins |= {"family": "inferred", "duration": "inferred", "memory": "inferred"}
    profile.expect_runs(rows)
    with progress.stage("Rebuilding jobs", by_job.buckets) as advance:
        for runs, ledger in ingestion.workers.map(
            partial(_rebuild, options.mebibytes("machine_memory")), by_job, ahead=1
        ):
            profile.ledger.absorb(ledger)
            profile.add_runs(runs, resolution=SECOND)
            advance(1)


def _parse(block: bytes) -> pa.Table:
    types = {title: pa.string() if title in _TEXT else pa.float64() for title in _TITLES}
    options = csv.ReadOptions(column_names=_TITLES, use_threads=False)
    table = csv.read_csv(pa.BufferReader(block), options, convert_options=csv.ConvertOptions(column_types=types))
    if (pc.max(table["end_time"]).as_py() or 0) > 1e9:
        raise ColdchainError("Its times are not seconds since the trace began.")
    return table.drop_columns("task_type").rename_columns({"job_name": "job"})


def _rebuild(machine_memory: int, tasks: pa.Table) -> tuple[pa.Table, Ledger]:
    """`M5_3_4` is task 5, after tasks 3 and 4. `M7_Stg3` has no parent, and `task_…` stands alone."""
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
    }
    return pa.table(runs).filter(sieve.kept), ledger


def _families(role: pa.Array, tasks: pa.Table, planned: np.ndarray) -> pa.Array:
    """Tasks are one family if they agree on role, planned CPU and memory, and instances to a power of two."""
    scale = 2 ** np.floor(np.log2(np.fmax(tasks["instance_num"].to_numpy(), 1)))
    cpu, memory, instances = (
        pa.array(values, from_pandas=True).cast(pa.string()).fill_null("?")
        for values in (tasks["plan_cpu"].to_numpy(), planned, scale)
    )
    return pc.binary_join_element_wise(role.fill_null("task"), "-cpu", cpu, "-mem", memory, "-x", instances, "")


ADAPTER = Adapter(
    read, AlibabaOptions, "Alibaba cluster trace 2018 (research use; not to be redistributed)", redistributable=False
)
