"""Keeps a long log small while it is read."""

from collections import Counter
from dataclasses import replace

import pyarrow as pa
import pyarrow.compute as pc

from coldchain.errors import unknown
from coldchain.files.sheet import Sheet, find_title, text_of
from trace_adapters.logs.repeats import OTHER_CELLS, digest_of, names_calls
from trace_adapters.logs.roles import likely_roles
from trace_adapters.logs.telltales import telltale_rows

# A few values fill each of these columns.
REPETITIVE = {"function", "app", "environment", "machine"}
SAMPLE_ROWS = 100_000


class Slimmer:
    """Applies `where` to each block. Of the columns with no role, it keeps only the first rows, which hints read."""

    def __init__(self, mapping: dict[str, str], where: dict[str, str]) -> None:
        self._mapping, self._where = mapping, where
        self.rows = self._kept = 0
        self.findings = Counter[str]()

    def __call__(self, block: Sheet) -> Sheet:
        self.rows += block.table.num_rows
        for name, value in self._where.items():
            block = _where(block, name, value)
        roles = likely_roles(block.table.column_names, self._mapping)
        columns = {}
        for title, cells in zip(block.table.column_names, block.table.columns, strict=True):
            if title not in roles:
                columns[title] = cells if self._kept < SAMPLE_ROWS else pa.nulls(len(cells))
            else:
                columns[title] = text_of(cells).dictionary_encode() if roles[title] <= REPETITIVE else cells
        unused = {title: block.table[title] for title in block.table.column_names if title not in roles}
        self.findings.update(telltale_rows(unused))
        flat = {title: text_of(cells) for title, cells in unused.items() if not pa.types.is_nested(cells.type)}
        has_ids = any(role in ("request", "task") for own in roles.values() for role in own)
        if flat and (has_ids or any(map(names_calls, flat))):
            columns[OTHER_CELLS] = digest_of(flat)
        self._kept += block.table.num_rows
        return replace(block, table=pa.table(columns))

    def require_columns(self, sheet: Sheet) -> None:
        for name in self._where:
            if find_title(sheet.table.column_names, name.removesuffix("!")) is None:
                raise unknown("column", name, sheet.table.column_names)


def _where(block: Sheet, name: str, value: str) -> Sheet:
    """A name that ends in ! keeps the other rows."""
    title = find_title(block.table.column_names, name.removesuffix("!"))
    cells = text_of(pa.chunked_array([pa.nulls(block.table.num_rows)]) if title is None else block.table[title])
    if value.lower() in ("true", "false"):  # JSON, Parquet and pandas each spell these their own way
        cells, value = pc.utf8_lower(cells), value.lower()
    return block.filter(pc.equal(cells.fill_null(""), value.strip()).to_numpy() != name.endswith("!"))
