"""The instance as CSV, which coldchain reads back."""

from pathlib import Path

import pyarrow as pa
import pyarrow.compute as pc

from coldchain.errors import ColdchainError
from coldchain.files.spreadsheet import write_csv
from coldchain.instance.model import Instance
from coldchain.instance.table_form import to_table
from coldchain.units import ABSTRACT

_ROWS = 1_000_000


def write_instance(instance: Instance, path: Path) -> None:
    columns = instance.columns
    named = columns.task_ids.take(columns.parents).cast(pa.string())
    edge = pc.index(pc.match_substring_regex(named, r"[\s\p{Z}]"), True).as_py()
    if edge >= 0:
        raise ColdchainError(f"Spaces separate parents in CSV, but {columns.name_task(columns.parents[edge])} has one.")
    titles = {} if instance.time_unit == ABSTRACT else {name: f"{name}_us" for name in ("arrival", "duration", "setup")}
    titles |= {} if instance.memory_unit == ABSTRACT else {"memory": "memory_mib"}

    def block(start: int) -> pa.Table:
        table = to_table(columns, start, start + _ROWS)
        parents = pc.binary_join(table["parents"].cast(pa.list_(pa.string())), " ")
        return table.set_column(table.column_names.index("parents"), "parents", parents).rename_columns(titles)

    write_csv(path, map(block, range(0, len(instance), _ROWS)))
