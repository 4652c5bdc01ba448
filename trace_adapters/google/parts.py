"""The 2011 trace's parts, found by name or else by their columns, and read."""

import re
from dataclasses import dataclass

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from pyarrow import csv

from coldchain.errors import ColdchainError
from trace_adapters.google.pairing import AFTER_TRACE
from trace_adapters.sources.base import Source, SourceFile
from trace_adapters.sources.layouts import Layout
from trace_adapters.sources.streams import plain_name

_EVENT_TYPES = 9
_PART_NUMBER = re.compile(r"part[-_]?(\d+)")
_TABLE_NAME = re.compile(r"(task|job|machine)[-_ ]?(events|usage|constraints|attributes)")


@dataclass(frozen=True)
class TraceTable:
    name: str
    layout: Layout
    columns: dict[str, tuple[str, pa.DataType]]  # our name for each that is read: the publisher's, and its type


def _layout(titles: str, numeric: str, optional: int = 0) -> Layout:
    return Layout(titles.split(), numeric.split(), optional)


# Times are unsigned, since "after the trace" has been seen as 2**64 - 1. pandas saves a column with blanks as floats.
_EVENT = {
    "time": ("time", pa.uint64()),
    "missing": ("missing_info", pa.float32()),
    "job": ("job_id", pa.int64()),
    "event": ("event_type", pa.uint8()),
}
TASK_EVENTS = TraceTable(
    "task_events",
    _layout(
        "time missing_info job_id task_index machine_id event_type user scheduling_class priority cpu_request "
        "memory_request disk_space_request different_machines_restriction",
        "time job_id task_index event_type",
        optional=2,
    ),
    _EVENT
    | {
        "task": ("task_index", pa.uint32()),
        "memory": ("memory_request", pa.float64()),
        "cpu": ("cpu_request", pa.float32()),
    },
)
JOB_EVENTS = TraceTable(
    "job_events",
    _layout(
        "time missing_info job_id event_type user scheduling_class job_name logical_job_name", "time job_id event_type"
    ),
    _EVENT | {"user": ("user", pa.string()), "family": ("logical_job_name", pa.string())},
)
TASK_USAGE = TraceTable(
    "task_usage",
    _layout(
        "start_time end_time job_id task_index machine_id cpu_rate canonical_memory_usage assigned_memory_usage "
        "unmapped_page_cache total_page_cache maximum_memory_usage disk_i_o_time local_disk_space_usage "
        "maximum_cpu_rate maximum_disk_io_time cycles_per_instruction memory_accesses_per_instruction sample_portion "
        "aggregation_type sampled_cpu_usage",
        "start_time end_time job_id task_index",
        optional=9,
    ),
    {
        "start": ("start_time", pa.int64()),
        "end": ("end_time", pa.int64()),
        "job": ("job_id", pa.int64()),
        "task": ("task_index", pa.int64()),
        "memory": ("maximum_memory_usage", pa.float64()),
    },
)


@dataclass(frozen=True)
class Parts:
    files: dict[int, SourceFile]
    # Without the publisher's numbers they count from 0 in the order of their names, and say nothing of time.
    numbered: bool


def find_parts(source: Source, table: TraceTable) -> Parts:
    files = [file for file in source.files(f"{table.name}/") if _table_of(file) == table.name]
    if not files:
        everything = [file for file in source.files() if plain_name(file.name).endswith((".csv", ".tsv", ".txt"))]
        files = [file for file in everything if _table_of(file) == table.name]
        files = files or [
            file for file in everything if _table_of(file) is None and file.size and _has_layout(file, table)
        ]
    # `gunzip -k` leaves each part twice.
    files = list({plain_name(file.name): file for file in files}.values())
    numbered = [(int(found[1]), file) for file in files if (found := _PART_NUMBER.search(file.base_name.lower()))]
    if not numbered:
        return Parts(dict(enumerate(sorted(files, key=_natural_order))), False)
    parts: dict[int, SourceFile] = {}
    for number, file in numbered:
        other = parts.setdefault(number, file)
        if other is not file:
            raise ColdchainError(f"{other.address} and {file.address} are the same part. Give a folder with just one.")
    return Parts(parts, True)


def read_part(table: TraceTable, file: SourceFile) -> pa.Table:
    types = dict(table.columns.values())
    with file.local() as path:
        header = table.layout.find(path)
        if header is None:
            raise ColdchainError(f"Row 1 has not the columns of {table.name}: {', '.join(table.layout.titles)}.")
        rows = csv.read_csv(
            path,
            csv.ReadOptions(column_names=header.titles, skip_rows=header.line, use_threads=False),
            csv.ParseOptions(delimiter=header.separator),
            csv.ConvertOptions(
                column_types=types, include_columns=list(types), null_values=[""], strings_can_be_null=True
            ),
        ).rename_columns(list(table.columns))
        for name in {"time", "job", "task", "event"} & set(table.columns):
            if rows[name].null_count:
                raise ColdchainError(f"Row {pc.index(rows[name].is_null(), True).as_py() + 1} has no {name}.")
        if "event" in table.columns and (pc.max(rows["event"]).as_py() or 0) >= _EVENT_TYPES:
            raise ColdchainError(f"The event type {pc.max(rows['event'])} is not one of the 2011 trace's, 0 to 8.")
    if "time" not in table.columns:
        return rows
    return rows.set_column(0, "time", pa.array(np.minimum(rows["time"].to_numpy(), AFTER_TRACE).astype(np.int64)))


def _table_of(file: SourceFile) -> str | None:
    names = _TABLE_NAME.findall(file.name.lower())
    return "_".join(names[-1]) if names and plain_name(file.name).endswith((".csv", ".tsv", ".txt")) else None


def _has_layout(file: SourceFile, table: TraceTable) -> bool:
    with file.local() as path:
        return table.layout.find(path) is not None


def _natural_order(file: SourceFile) -> list[str]:
    return [piece.zfill(20) if piece.isdigit() else piece for piece in re.split(r"(\d+)", file.name)]
