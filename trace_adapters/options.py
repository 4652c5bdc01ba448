"""The options of `ingest`: those of each adapter, and those of reading any source."""

import io
from pathlib import Path
from typing import Annotated, Literal

from pydantic import Field, field_validator

from coldchain import limits
from coldchain.errors import ColdchainError
from coldchain.keywords import Help
from coldchain.strict import Strict
from coldchain.units import MEBIBYTES, MEMORY, MICROSECONDS, TIME

SCHEDULER_HELP = Help("Run on the Dask cluster at this address.", metavar="ADDRESS")
WORKERS_HELP = Help("Local workers. Default: one per core.")
_TRACE = "Trace"
_ROLES = (
    "table: the column for each of function, duration, start, end, time, memory, request, task, parents, cold-start, "
    "app, observed-latency, cold, environment, machine and failed."
)

MachineMemory = Annotated[str, Help("Google, Alibaba: the largest machine. Default 64GiB.", _TRACE)]


class Options(Strict):
    """Each adapter extends this with its own options."""

    default_memory: Annotated[str, Help("For a trace with no memory. Default 256MiB.", _TRACE)] = "256MiB"
    encoding: Annotated[str, Help("Of the text, such as utf-16 or cp1252. Default UTF-8.", _TRACE)] = "utf-8-sig"

    @field_validator("encoding")
    @classmethod
    def _require_text_encoding(cls, encoding: str) -> str:
        try:
            io.TextIOWrapper(io.BytesIO(), encoding)
        except LookupError:
            raise ValueError("Unknown encoding of text: try utf-8, utf-16 or cp1252") from None
        return encoding

    def mebibytes(self, option: str) -> int:
        size = MEMORY.parse(getattr(self, option), MEBIBYTES, option.replace("_", "-"))
        if size == 0:
            raise ColdchainError(f"{option.replace('_', '-')} must be above zero.")
        return size


class AlibabaOptions(Options):
    machine_memory: MachineMemory = "64GiB"


class WindowOptions(Options):
    window: Annotated[str | None, Help("Google, alibaba-calls, Huawei: a range of trace time, like 2h-6h.", _TRACE)] = (
        None
    )

    def time_window(self) -> tuple[int, int] | None:
        if self.window is None:
            return None
        start, end = TIME.parse_range(self.window, MICROSECONDS, "window")
        if start == end:
            raise ColdchainError(f"window: {self.window} is a moment. Give a range of trace time, like 2h-6h.")
        return start, end


class HuaweiOptions(WindowOptions):
    region: Annotated[
        str | None, Field(pattern="^[Rr][1-5]$"), Help("huawei-2025: R1 to R5, if the source has several.", _TRACE)
    ] = None


class GoogleOptions(WindowOptions):
    parts: Annotated[str | int | None, Help("Google: the parts to read, like 0-9.", _TRACE, "A-B")] = None
    machine_memory: MachineMemory = "64GiB"
    machine_cores: Annotated[
        float, Field(gt=0, le=limits.CORES), Help("Google: the largest machine's cores. Default 32.", _TRACE)
    ] = 32
    memory_from: Annotated[Literal["requests", "usage"], Help("Google: requests (default) or usage.", _TRACE)] = (
        "requests"
    )


class Options2011(GoogleOptions):
    links: Annotated[bool, Help("google-2011: mine pipelines. On by default.", _TRACE)] = True
    link_parts: Annotated[str | int | None, Help("google-2011: mine these parts, not those read.", _TRACE, "A-B")] = (
        None
    )
    usage: Annotated[
        str | Path | None, Help("google-2011: take memory from this task_usage file or folder.", _TRACE, "PATH")
    ] = None


class Options2019(GoogleOptions):
    cell: Annotated[str, Field(pattern="^[a-hA-H]$"), Help("google-2019: the cell, a to h. Default a.", _TRACE)] = "a"


class Azure2019Options(Options):
    days: Annotated[str | int | None, Help("azure-2019: days, like 1-2.", _TRACE, "A-B")] = None
    minutes: Annotated[str | None, Help("azure-2019: minutes of each day, like 480-540.", _TRACE, "A-B")] = None


class LogOptions(Options):
    function: Annotated[str | None, Help("table, lambda: the name of a log's one function.", _TRACE, "NAME")] = None
    date_order: Annotated[
        Literal["dmy", "mdy"] | None, Help("table, lambda: dmy or mdy, for dates like 01/02/2024.", _TRACE)
    ] = None

    @field_validator("function")
    @classmethod
    def _require_name(cls, name: str | None) -> str | None:
        if name is not None and not name.strip():
            raise ValueError("Give a name")
        return name


class TableOptions(LogOptions):
    columns: Annotated[
        dict[str, str], Help(_ROLES, _TRACE, "ROLE=TITLE[:UNIT]", flag="--column", example="duration=latency:ms")
    ] = {}  # noqa: RUF012  (pydantic copies defaults)
    where: Annotated[
        dict[str, str] | None,
        Help("table: keep only such rows, or with != all others.", _TRACE, "TITLE=VALUE", example="status=200"),
    ] = None
    header: Annotated[list[str] | None, Help("table: the titles of a file that has none.", _TRACE, "A,B,C")] = None
    infer_edges: Annotated[
        bool, Help("table: with no parents, order a request's steps by their times. On by default.", _TRACE)
    ] = True
    cold_start_included: Annotated[bool | None, Help("table: durations include the cold start.", _TRACE)] = None

    @field_validator("header", mode="before")
    @classmethod
    def _split_titles(cls, titles: object) -> object:
        return [title.strip() for title in titles.split(",")] if isinstance(titles, str) else titles


class ReadingOptions(Strict):
    cache: Annotated[str | Path | bool, Help("Keep downloads in this folder.", _TRACE, "DIR")] = True
    credentials: Annotated[bool, Help("Use your Google credentials, for a private bucket.", _TRACE)] = False
    billing_project: Annotated[str | None, Help("The project to charge, for a requester-pays bucket.", _TRACE)] = None
    scheduler: Annotated[str | None, SCHEDULER_HELP] = None
    workers: Annotated[int | None, WORKERS_HELP] = None


class TraceOptions(ReadingOptions, TableOptions, Azure2019Options, Options2019, Options2011, HuaweiOptions):
    """All of them. Each adapter refuses those of the others."""
