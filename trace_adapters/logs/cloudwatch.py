"""A CloudWatch export of Lambda's logs, in any of its forms → a row for each line, with what a REPORT says."""

import io
import re
from collections import Counter
from dataclasses import replace
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from coldchain.arrays import Floats
from coldchain.files.numbers import decimals, is_numeric
from coldchain.files.sheet import Sheet, first_lines, head_of, normal_name, read_sheet
from coldchain.files.timestamps import timestamps
from coldchain.profile.doubts import NO_SETUPS, PARTIAL
from coldchain.units import MILLISECOND, SECOND
from trace_adapters.logs.clocks import require_full_digits
from trace_adapters.logs.sheets import is_json, read_json

_MOMENT = r"\d{4}-\d\d-\d\d[T ]\d\d:\d\d:\d\d(?:[.,]\d+)?(?:Z|[+-]\d\d:?\d\d)?"
_NUMBER = r"([\d.]+(?:[eE][+-]?\d+)?)"
# Each field's titles, where an export has split it out, and its pattern in a message of text or of JSON.
_FIELDS = {
    "time": ("timestamp time timestamputc datetime", rf"({_MOMENT})|(?:^|\s|\[)(\d{{13}})(?:\s|\])"),
    "stream": ("logstreamname logstream", r"(\d{4}/\d\d/\d\d/[\w-]*\[[^\]]+\][0-9a-f]+)"),
    "group": ("loggroupname loggroup log", r"^\S*?(/aws/lambda/[\w.-]+)"),
    "request": (
        "requestid recordrequestid",
        r'(?:START|REPORT) RequestId: (\S+)|"requestId":\s*"([^"]+)"|(\S+) Task timed out after',
    ),
    "type": (
        "type",
        r'\b(START|REPORT) RequestId: |\b(INIT_START|INIT_REPORT) |"type":\s*"platform\.(\w+)"|Task (timed out) after',
    ),
    "duration": (
        "duration durationms recordmetricsdurationms",
        rf"REPORT RequestId: \S+\s+(?:.*?(?:ms|MB)\s+)??Duration: {_NUMBER} ms"
        rf'|"metrics":[^}}]*"durationMs":\s*{_NUMBER}',
    ),
    "init": (
        "initduration initdurationms recordmetricsinitdurationms",
        rf'Init Duration: {_NUMBER} ms|"initDurationMs":\s*{_NUMBER}',
    ),
    "restore": (
        "restoreduration restoredurationms recordmetricsrestoredurationms",
        rf'Restore Duration: {_NUMBER} ms|"restoreDurationMs":\s*{_NUMBER}',
    ),
    "memory": (
        "memorysize memorysizemb recordmetricsmemorysizemb",
        rf'Memory Size: {_NUMBER} MB|"memorySizeMB":\s*{_NUMBER}',
    ),
    "status": ("status recordstatus", r'\sStatus: (\w+)|"status":\s*"(\w+)"'),
    "error": ("errortype recorderrortype", r'\sError Type: (\S+)|"errorType":\s*"([^"]+)"'),
    "phase": ("phase recordphase", r'\sPhase: (\w+)|"phase":\s*"(\w+)"'),
}
OWN_OUTPUT = "lines that say nothing of a call"  # counted among the findings, for the ledger
_TIMED = ["report", "start", "initstart", "initreport"]
_MEGABYTE = 1_000_000
_MOST_RESULTS = 10_000  # of a query in Logs Insights, or an export from the console


def read_lines(path: Path, date_order: str | None, findings: Counter[str]) -> pa.Table | None:
    """Times are microseconds and memory is MiB. None if this is no export of Lambda's logs."""
    export = _read_export(path, findings)
    titles = {_bare(title): title for title in export.table.column_names}
    duration_titles = titles.keys() & _FIELDS["duration"][0].split()
    if not ("message" in titles or duration_titles):
        return None
    if "message" in titles:  # text that is copied from a web page has no-break spaces
        messages = pc.replace_substring(export.table[titles["message"]], "\xa0", " ")
        position = export.table.column_names.index(titles["message"])
        export = replace(export, table=export.table.set_column(position, titles["message"], messages))
    if export.table.num_rows == _MOST_RESULTS and len(titles) > 1:
        findings[PARTIAL] = 1
    kind = pc.replace_substring_regex(pc.utf8_lower(_field(export, titles, "type")), r"platform\.|[_ ]", "")
    # A query for @duration often leaves the type out. A message without one is the function's own output.
    for title in duration_titles:
        kind = pc.if_else(pc.and_(kind.is_null(), export.table[titles[title]].is_valid()), "report", kind)
    is_own = pc.is_in(kind, pa.array([*_TIMED, "timedout"])).to_numpy()
    own = export.filter(is_own)
    fields = pa.table({name: _field(own, titles, name) for name in _FIELDS})
    lines = _figures(Sheet(fields, own.lines, export.separator, export.row_word), kind.filter(is_own), date_order)
    tells_cold = titles.keys() & {"message", "recordmetricsdurationms", *_FIELDS["init"][0].split()}
    if not (tells_cold or titles.keys() & _FIELDS["restore"][0].split()):
        findings[NO_SETUPS] = 1
        lines = lines.set_column(lines.column_names.index("cold"), "cold", pa.nulls(lines.num_rows, pa.bool_()))
    findings[OWN_OUTPUT] = export.table.num_rows - lines.num_rows
    return lines


def _figures(sheet: Sheet, kind: pa.ChunkedArray, date_order: str | None) -> pa.Table:
    duration, memory = decimals(sheet, "duration") * MILLISECOND, decimals(sheet, "memory")
    setup = np.fmax(decimals(sheet, "init"), decimals(sheet, "restore")) * MILLISECOND
    is_init = pc.equal(kind, "initreport").to_numpy()
    setup = np.where(is_init, np.fmax(setup, duration), np.where(setup > 0, setup, np.nan))
    status = pc.utf8_lower(sheet.table["status"])
    is_outcome = pc.is_in(kind, pa.array(["report", "initreport"])).to_numpy()
    failed = is_outcome & pc.is_in(status, pa.array(["timeout", "error", "failure"])).to_numpy()
    # A handler's own exception leaves its environment running.
    ends_environment = pc.or_(
        pc.equal(status, "timeout").fill_null(False),
        pc.match_substring_regex(sheet.table["error"], r"^(Runtime|Extension|Sandbox)\.").fill_null(False),
    )
    return pa.table(
        {
            "type": kind,
            **{name: sheet.table[name] for name in ("request", "stream", "group", "phase")},
            "end": _times(sheet, date_order),
            "duration": duration,
            "setup": setup,
            # Logs Insights writes MB × 10⁶, and Lambda's MB is a MiB.
            "memory": np.where(memory >= _MEGABYTE, memory / _MEGABYTE, memory),
            "cold": ~np.isnan(setup),
            "failed": failed,
            "timed_out": failed & pc.equal(status, "timeout").fill_null(False).to_numpy(),
            "crashed": failed & (is_init | ends_environment.to_numpy()),
        }
    )


def _bare(title: str) -> str:
    return normal_name(title).replace("_", "")


def _read_export(path: Path, findings: Counter[str]) -> Sheet:
    """By what it holds, since all of these are saved as .txt or .log."""
    head = head_of(path)
    # Lambda's own JSON lines may have a function's plain output among them, so they are read as text.
    is_own_json = re.match(rb'(\xef\xbb\xbf)?\s*\{"(time|timestamp)":\s*"[^\n]*"(type|level)"', head)
    if is_json(head) and not is_own_json:
        return read_json(path, findings)
    for line in first_lines(head):
        has_title = {"message", *_FIELDS["duration"][0].split()} & set(map(_bare, line.titles))
        if has_title and all(re.fullmatch(r"[@\w. ()\[\]-]*", title) for title in line.titles):
            return read_sheet(path, [], header=line)
    with pa.input_stream(path) as stream:
        texts = [line.strip() for line in io.TextIOWrapper(stream, "utf-8-sig")]
    if re.search(rb"(?m)^(\xef\xbb\xbf)?EVENTS\t", head):
        texts = _timed_events(texts, findings)
    lines = pa.array(texts, pa.string())
    sheet = Sheet(pa.table({"message": lines}), np.arange(len(lines)) + 1)
    return sheet.filter(pc.not_equal(lines, "").to_numpy(zero_copy_only=False))


def _timed_events(lines: list[str], findings: Counter[str]) -> list[str]:
    """In the CLI's `--output text`, an event's time follows its message. The time before it is when it was stored."""
    first = 0
    for number, line in enumerate(lines):
        if line.startswith("EVENTS\t"):
            first = number
        if line.startswith("NEXTTOKEN\t"):
            findings[PARTIAL] = 1
        time = re.search(r"(?:^|\t)(\d{13})$", line)
        if time:
            lines[number] = line[: time.start()]
            lines[first] = f"{time[1]} {lines[first]}"
    return lines


def _field(export: Sheet, titles: dict[str, str], name: str) -> pa.ChunkedArray:
    own_titles, pattern = _FIELDS[name]
    found = [export.table[titles[title]] for title in own_titles.split() if title in titles]
    if "message" in titles:
        # Arrow wants every group named, and gives "" for one that took no part.
        numbers = iter(range(9))
        named = re.sub(r"\((?!\?)", lambda _: f"(?P<g{next(numbers)}>", pattern)
        groups = pc.extract_regex(export.table[titles["message"]], named).flatten()
        found += [pc.if_else(pc.equal(group, ""), None, group) for group in groups]
    return pc.coalesce(*found, pa.chunked_array([pa.nulls(export.table.num_rows, pa.string())]))


def _times(lines: Sheet, date_order: str | None) -> Floats:
    if lines.table["time"].null_count == lines.table.num_rows or is_numeric(lines.table["time"]):
        require_full_digits(lines, "time", MILLISECOND)
        times = decimals(lines, "time")
        # As milliseconds, ten digits would be long before Lambda.
        return times * np.where((times >= 1e9) & (times < 1e10), SECOND, MILLISECOND)
    return timestamps(lines, "time", date_order)
