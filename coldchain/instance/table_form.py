"""An instance as one table with a row per task, to and from its columns."""

from collections.abc import Callable

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from coldchain import limits
from coldchain.arrays import Ints, first_rows, offsets_of
from coldchain.errors import ColdchainError
from coldchain.instance.columns import Columns

REQUIRED = ("job", "task", "family", "duration", "memory", "setup")
STANDARD = (*REQUIRED, "arrival", "parents")


def to_table(columns: Columns, start: int = 0, stop: int | None = None) -> pa.Table:
    stop = len(columns.job) if stop is None else min(stop, len(columns.job))
    job, family = columns.job[start:stop], columns.family[start:stop]
    edges = columns.parent_start[start : stop + 1]
    parents = columns.task_ids.take(columns.parents[edges[0] : edges[-1]])
    return pa.table(
        {
            "job": columns.job_ids.take(job),
            "task": columns.task_ids[start:stop],
            "family": pa.DictionaryArray.from_arrays(family.astype(np.int32), columns.family_names),
            "arrival": columns.arrival[job],
            "duration": columns.duration[start:stop],
            "memory": columns.memory[family],
            "setup": columns.setup[family],
            "parents": pa.ListArray.from_arrays((edges - edges[0]).astype(np.int32), parents),
            **{name: values[start:stop] for name, values in columns.extras.items()},
        }
    )


def from_table(table: pa.Table, rows_before: int = 0) -> Columns:
    missing = [name for name in REQUIRED if name not in table.column_names]
    if missing:
        raise ColdchainError(f"An instance needs the column {missing[0]!r}. Found: {', '.join(table.column_names)}.")
    if len(set(table.column_names)) < table.num_columns:
        raise ColdchainError(f"A column name is repeated among: {', '.join(table.column_names)}.")
    if table.num_rows == 0:
        raise ColdchainError("The instance has no tasks.")
    limits.require_within("Tasks", table.num_rows, limits.TASKS)
    for name in (*REQUIRED, "arrival"):
        if name in table.column_names and table[name].null_count:
            row = rows_before + pc.index(table[name].is_null(), True).as_py() + 1
            raise ColdchainError(f"Task row {row} has no {name}.")

    job, job_ids = encode(table["job"])
    family, family_names = encode(table["family"])
    task_ids = _ids(table["task"].combine_chunks())

    def name_task(row: int) -> str:
        return f"task {task_ids[row].as_py()!r} of job {job_ids[job[row]].as_py()!r}"

    def one_each(column: str, kind: str, codes: Ints, names: pa.Array) -> Ints:
        values = _whole(table[column], column, name_task)
        agreed = values[first_rows(codes, len(names))]
        differs = agreed[codes] != values
        if differs.any():
            row = int(np.argmax(differs))
            raise ColdchainError(
                f"The {kind} {names[codes[row]].as_py()!r} has two values of {column}: {agreed[codes[row]]}, "
                f"and {values[row]} at {name_task(row)}. Give all its rows the same."
            )
        return agreed

    parent_start, parents = _resolve_parents(table, job, task_ids, name_task)
    has_arrival = "arrival" in table.column_names
    return Columns(
        task_ids=task_ids,
        job=job,
        family=family,
        duration=_whole(table["duration"], "duration", name_task),
        parent_start=parent_start,
        parents=parents,
        job_ids=job_ids,
        arrival=one_each("arrival", "job", job, job_ids) if has_arrival else np.zeros(len(job_ids), np.int64),
        family_names=family_names.cast(pa.string()),
        memory=one_each("memory", "family", family, family_names),
        setup=one_each("setup", "family", family, family_names),
        extras={name: table[name].combine_chunks() for name in table.column_names if name not in STANDARD},
    )


def encode(column: pa.ChunkedArray) -> tuple[Ints, pa.Array]:
    """Number the distinct values by their first row. Returns each row's number, and the values."""
    values = column.combine_chunks()
    if pa.types.is_dictionary(values.type):
        used = values.indices.dictionary_encode()
        return used.indices.to_numpy(), _ids(values.dictionary.take(used.dictionary))
    values = _ids(values)
    if pa.types.is_integer(values.type) and len(values) and not values.null_count:
        numbers = values.to_numpy()
        if (numbers[1:] >= numbers[:-1]).all():  # as we write job ids, and many times quicker than hashing them
            is_first = np.append(True, numbers[1:] != numbers[:-1])
            return np.cumsum(is_first, dtype=np.int32) - 1, values.filter(is_first)
    encoded = values.dictionary_encode()
    return encoded.indices.to_numpy(), encoded.dictionary


def decoded(table: pa.Table) -> pa.Table:
    """With plain values in place of dictionary-encoded ones."""
    columns = [c.cast(c.type.value_type) if pa.types.is_dictionary(c.type) else c for c in table.columns]
    return pa.table(columns, table.column_names)


def _ids(values: pa.Array) -> pa.Array:
    """Ids are int64 or text. pandas turns whole numbers into floats easily, so those count as int64."""
    if pa.types.is_dictionary(values.type):
        return _ids(values.dictionary_decode())
    numeric = pa.types.is_integer(values.type) or pa.types.is_floating(values.type)
    return values.cast(pa.int64() if numeric else pa.string())


def _whole(column: pa.ChunkedArray, name: str, name_task: Callable[[int], str]) -> Ints:
    if not (pa.types.is_integer(column.type) or pa.types.is_floating(column.type)):
        raise ColdchainError(f"The column {name!r} must hold whole numbers, not {column.type}.")
    values = column.to_numpy()
    if values.dtype != np.int64 and (bad := ~((values == np.floor(values)) & (abs(values) <= limits.TIME))).any():
        row = int(np.argmax(bad))
        raise ColdchainError(
            f"The {name} of {name_task(row)} is {values[row]}, not a whole number up to {limits.TIME:,}."
        )
    return np.asarray(values, np.int64)


def locate_parents(job: Ints, task_ids: pa.Array, parents: pa.Array) -> tuple[Ints, Ints, Ints]:
    """Each edge's child row and parent row (-1 if unknown), and the rows that repeat an id within their job."""
    encoded = task_ids.dictionary_encode()
    keys = (job.astype(np.int64) << 32) | encoded.indices.to_numpy()
    order = np.argsort(keys, kind="stable").astype(np.int32)
    keys = keys[order]
    children = np.repeat(np.arange(len(job), dtype=np.int32), pc.list_value_length(parents).fill_null(0).to_numpy())
    named = pc.index_in(_ids(parents.flatten()).cast(task_ids.type), encoded.dictionary).fill_null(-1).to_numpy()
    wanted = (job[children].astype(np.int64) << 32) | named
    found = np.minimum(np.searchsorted(keys, wanted), len(keys) - 1)
    return children, np.where(keys[found] == wanted, order[found], -1), order[1:][keys[1:] == keys[:-1]]


def _resolve_parents(table: pa.Table, job: Ints, task_ids: pa.Array, name: Callable[[int], str]) -> tuple[Ints, Ints]:
    if "parents" not in table.column_names or pa.types.is_null(table["parents"].type):
        named = pa.nulls(len(job), pa.list_(task_ids.type))
    else:
        named = table["parents"].combine_chunks()
    if not (pa.types.is_list(named.type) or pa.types.is_large_list(named.type)):
        raise ColdchainError(f"The column 'parents' must hold lists of task ids, not {named.type}.")
    limits.require_within("Edges", len(named.flatten()), limits.EDGES)
    children, parents, repeated = locate_parents(job, task_ids, named)
    if len(repeated):
        raise ColdchainError(f"The id of {name(int(repeated.min()))} is repeated. Ids must be unique within a job.")
    if (parents < 0).any():
        edge = int(np.argmax(parents < 0))
        raise ColdchainError(
            f"The parent {named.flatten()[edge].as_py()!r} of {name(int(children[edge]))} is not a task of that job."
        )
    return offsets_of(np.bincount(children, minlength=len(job))).astype(np.int32), parents.astype(np.int32)
