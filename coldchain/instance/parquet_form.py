"""The instance file: Parquet, with a JSON header in its metadata."""

from collections.abc import Iterable
from contextlib import ExitStack
from pathlib import Path
from typing import Any, Literal

import pyarrow as pa
import pyarrow.parquet as pq

from coldchain import limits
from coldchain.errors import ColdchainError, warn
from coldchain.files.atomic import replacing_file
from coldchain.files.outputs import require_free
from coldchain.files.versions import FileFormat
from coldchain.instance.columns import Columns
from coldchain.instance.table_form import to_table
from coldchain.progress import Advance, ignore
from coldchain.strict import Strict

FORMAT = FileFormat("instance", 1)
_ROW_GROUP = 1_000_000

Origin = Literal["measured", "inferred", "synthesized"]


class Header(Strict):
    time_unit: Literal["abstract", "us"] = "abstract"
    memory_unit: Literal["abstract", "MiB"] = "abstract"
    recipe: dict[str, Any] | None = None
    credit: tuple[str, ...] = ()
    origins: dict[str, Origin] = {}  # noqa: RUF012  (pydantic copies defaults)
    # Durations and arrivals were multiplied by these; a comparison with the trace divides again.
    duration_scale: float = 1.0
    arrival_scale: float = 1.0

    @property
    def is_redistributable(self) -> bool:
        return not restrictions_in(self.credit)

    @property
    def doubts(self) -> list[str]:
        """What was doubtful about its sources when it was generated."""
        doubts = (self.recipe or {}).get("doubts")
        return list(map(str, doubts)) if isinstance(doubts, list) else []


# Stored instances and profiles mark a restricted source by these words in its credit, so they must not change.
RESTRICTED = "not to be redistributed"


def restrictions_in(credit: Iterable[str]) -> list[str]:
    return [line for line in credit if RESTRICTED in line]


def credit_text(credit: Iterable[str]) -> str:
    return "\n".join(["Made by coldchain from:", *credit, ""])


def write_parquet(path: Path, pieces: Iterable[Columns], header: Header, report: Advance = ignore) -> None:
    if path.suffix.lower() == ".csv":
        raise ColdchainError(f"{path}: instances are saved as Parquet. For CSV, use `coldchain export --to csv`.")
    require_free(path, "instance")
    tables = (to_table(p, start, start + _ROW_GROUP) for p in pieces for start in range(0, len(p.job), _ROW_GROUP))
    with replacing_file(path) as draft, ExitStack() as closing:
        writer = None
        for table in tables:
            if writer is None:
                schema = FORMAT.stamp(table.schema, header.model_dump())
                writer = closing.enter_context(pq.ParquetWriter(draft, schema, **FORMAT.parquet_options))
            writer.write_table(table)
            report(table.num_rows)


def open_parquet(path: Path) -> pq.ParquetFile:
    return pq.ParquetFile(path, page_checksum_verification=True)


def read_header(path: Path, file: pq.ParquetFile) -> Header:
    fields = FORMAT.read_stamp(file.schema_arrow)
    if fields is None:
        warn(f"{path} has no coldchain header, so its numbers count as abstract units.")
    return Header.checked(fields or {})


def read_parquet(path: Path) -> tuple[pa.Table, Header]:
    file = open_parquet(path)
    limits.require_within("Tasks held in memory", file.metadata.num_rows, limits.TASKS)
    header = read_header(path, file)
    return file.read(), header


def is_parquet(path: Path) -> bool:
    with path.open("rb") as file:
        return file.read(4) == b"PAR1" or path.suffix.lower() == ".parquet"
