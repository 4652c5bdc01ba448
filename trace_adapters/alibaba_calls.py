"""Alibaba's microservice call graphs of 2021 and 2022. Ids such as `0.1.2` spell a tree of calls, as spans do.

The ledger counts each repair:

- A caller's row and a callee's under one id are one call. A time of 0 is half a millisecond.
- A call that sticks out of its parent by no more than rounding makes the parent longer.
- A lost name comes from the call's other row or from the calls that it made. Failing that it is its interface, or
  else the call is waiting.
- A missing parent is a call of the service that its children name. If they name none, they go to an ancestor.
- A repeat, a row with no id or no time, and a trace that names no service are dropped.
"""

from collections import Counter
from dataclasses import dataclass
from functools import partial
from itertools import groupby
from operator import attrgetter
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from coldchain import progress
from coldchain.errors import ColdchainError, warn
from coldchain.instance.columns import WAITING
from coldchain.instance.parquet_form import RESTRICTED
from coldchain.profile.doubts import LARGE_TRACES_THINNED
from coldchain.units import MILLISECOND
from trace_adapters.adapter import Adapter, Ingestion
from trace_adapters.options import WindowOptions
from trace_adapters.profiles.ledger import Ledger
from trace_adapters.sources.layouts import Layout
from trace_adapters.sources.long_tables import Block, LongTable
from trace_adapters.spans.runs import ORIGINS, TraceRuns
from trace_adapters.spans.span import Span
from trace_adapters.spill import Spill, stable_hashes

_TITLES_2021 = ["traceid", "timestamp", "rpcid", "um", "rpctype", "dm", "interface", "rt"]
_TITLES_2022 = ["timestamp", "traceid", "service", "rpc_id", "rpctype", "um", "uminstanceid", "interface", "dm"]
_TITLES_2022 += ["dminstanceid", "rt"]
_LAYOUTS = [Layout(titles, numeric=["timestamp", "rt"]) for titles in (_TITLES_2021, _TITLES_2022)]
_LOST_NAME = r"(?i)^(|\(\?\)|nan|none|null|unknown.*|unavailable|user)$"
_STORES = ("db", "mc")
_BYTES_PER_ROW, _LARGE = 100, 100
_OBJECTS_PER_ROW = 5  # each row becomes Python objects while its bucket is converted, so buckets are kept small
_ROUNDING = 2 * MILLISECOND  # a start and a length are each cut to whole milliseconds


class _Row(NamedTuple):
    trace: str
    id: str
    start: int
    end: int
    is_callees: bool  # the sign of its time says so
    kind: str
    caller: str | None
    callee: str | None
    interface: str | None
    pod: str | None


@dataclass(slots=True)
class _Call:
    span: Span  # as its caller saw it
    caller: str | None
    interface: str | None = None
    own_times: tuple[int, int] | None = None  # as its callee saw it


def read(ingestion: Ingestion, options: WindowOptions) -> None:
    profile, window = ingestion.profile, options.time_window()
    table = LongTable.among(ingestion.files_ending(".csv", ".tsv", ".txt"), *_LAYOUTS)
    if not table.files:
        raise ingestion.wrong_source(f"the call graph tables, with the columns {', '.join(_TITLES_2021)}")
    if len({"rpcid" in header.titles for _, header in table.files}) > 1:
        raise ColdchainError(f"{ingestion.source.address} has tables of both 2021 and 2022. Ingest one at a time.")
    by_trace, counts = Spill(ingestion.scratch, _OBJECTS_PER_ROW * table.expected_rows(_BYTES_PER_ROW)), Counter[str]()
    for rows, malformed in table.read("calls", ingestion.workers, {*_TITLES_2021, *_TITLES_2022}, _parse):
        profile.ledger.read += malformed
        profile.ledger.drop("lines with too many or too few cells", malformed)
        by_trace.add(rows, stable_hashes(rows["trace"]))
    profile.origins |= ORIGINS
    profile.window = {"start": window[0], "end": window[1]} if window else {}
    profile.expect_runs(table.expected_rows(_BYTES_PER_ROW))
    unobserved = ["cold", "outcome", *(["environment"] if "rpcid" in table.files[0][1].titles else [])]
    with progress.stage("Converting traces", by_trace.buckets) as advance:
        for runs, ledger, own_counts in ingestion.workers.map(partial(_convert, window), by_trace, ahead=1):
            profile.ledger.absorb(ledger)
            profile.add_runs(runs.drop_columns(unobserved))
            counts.update(own_counts)
            advance(1)
    small, large = (counts.pop(f"lost {size}", 0) / max(counts.pop(size, 0), 1) for size in ("small", "large"))
    if large > max(2 * small, 0.1):
        profile.findings[LARGE_TRACES_THINNED] = round(large, 3)
    tenths, elevenths = counts.pop("0.10", 0), counts.pop("0.11", 0)
    if tenths == 0 and elevenths >= 3:
        warn("Calls have the id 0.11, but none has 0.10. A spreadsheet may have made it 0.1: use the published file.")
    profile.findings |= counts


def _parse(block: Block) -> tuple[pa.Table, int]:
    given = block.cells.column_names
    block.require_all_digits("traceid", "timestamp")

    def name(title: str) -> pa.ChunkedArray:
        if title not in given:
            return pa.chunked_array([pa.nulls(block.cells.num_rows, pa.string())])
        cells = block.text(title)
        return pc.if_else(pc.match_substring_regex(cells, _LOST_NAME), None, cells)

    times = np.array([block.numbers("timestamp"), block.numbers("rt")]) * MILLISECOND
    ids = block.dotted("rpcid" if "rpcid" in given else "rpc_id")
    is_timed = (abs(times) < 2**52).all(axis=0)
    start, time = np.where(is_timed, times, 0).round().astype(np.int64)
    rows = {
        "trace": block.text("traceid"),
        "id": ids,
        "start": start,
        "end": start + np.where(time == 0, MILLISECOND // 2, abs(time)),
        "is_callees": time < 0,
        "kind": pc.utf8_lower(block.text("rpctype")),
        **{field: name(title) for field, title in (("caller", "um"), ("callee", "dm"), ("pod", "dminstanceid"))},
        "interface": name("interface"),
        "is_sound": is_timed & pc.match_substring_regex(ids, r"^\d+(\.[\w-]+)*$").to_numpy(),
        # Only so that a repeat is told by all of its cells.
        "rest": pc.binary_join_element_wise(*(block.text(title) for title in _others(given)), "|"),
    }
    return pa.table(rows), block.malformed


def _others(titles: list[str]) -> list[str]:
    return [title for title in titles if title in ("service", "uminstanceid", "um", "dminstanceid")]


def _convert(window: tuple[int, int] | None, table: pa.Table) -> tuple[pa.Table, Ledger, Counter[str]]:
    ledger, runs = Ledger(read=table.num_rows), TraceRuns()
    distinct = table.group_by(table.column_names, use_threads=False).aggregate([])
    ledger.drop("rows that repeat another in every column", table.num_rows - distinct.num_rows)
    named = distinct.filter(pc.field("trace") != "")
    ledger.drop("rows with no trace", distinct.num_rows - named.num_rows)
    named = named.sort_by([(name, "ascending") for name in _Row._fields])
    cells = zip(*(named[name].to_pylist() for name in (*_Row._fields, "is_sound")), strict=True)
    for trace, own in groupby(cells, lambda row: row[0]):
        found = list(own)
        rows = [_Row(*row[:-1]) for row in found if row[-1]]
        if window and rows and not window[0] <= min(row.start for row in rows) < window[1]:
            ledger.drop("rows of traces that begin outside the window", len(found))
            continue
        ledger.drop("rows with no id or time", len(found) - len(rows))
        kept = _add_trace(trace, rows, runs, ledger) if rows else 0
        size = "large" if len(found) >= _LARGE else "small"
        runs.counts[size] += len(found)
        runs.counts[f"lost {size}"] += len(found) - kept
    return runs.table(), ledger, runs.counts


def _add_trace(trace: str, rows: list[_Row], runs: TraceRuns, ledger: Ledger) -> int:
    """Returns how many rows are kept. They are in order of id, and then of time."""
    repairs = Counter[str]()
    calls = {id: _calls_of(list(own), repairs) for id, own in groupby(rows, attrgetter("id"))}
    runs.counts["traces"] += 1
    runs.counts["call_ids"] += len(calls)
    runs.counts["0.10"] += "0.10" in calls
    runs.counts["0.11"] += "0.11" in calls
    _rebuild_parents(calls, repairs)
    links = _linked(calls, repairs)
    _name_the_lost(links, repairs)
    if all(call.span.service == WAITING for call, _ in links):
        ledger.drop("rows of traces that name no service", len(rows))
        return 0
    _fit_times(links, repairs)
    runs.add(trace, sorted((call.span for call, parent in links if parent is None), key=attrgetter("start")))
    ledger.kept += len(rows)
    repairs["rows under 1 ms, taken as half of one"] = sum(row.end - row.start < MILLISECOND for row in rows)
    ledger.repaired.update(repairs)
    return len(rows)


def _span(trace: str, id: str, name: str | None, start: int, end: int, is_sent: bool, pod: str | None) -> Span:
    return Span(trace, id, None, name or "", "", "server", start, end - start, is_sent, None, pod, None, None, 0)


def _calls_of(rows: list[_Row], repairs: Counter[str]) -> list[_Call]:
    """Of one id. A remote call has up to two rows. Calls that share an id are told apart by their callees."""
    remote = [row for row in rows if row.kind not in _STORES]
    stores = [row for row in rows if row.kind in _STORES]
    groups = [remote] if remote else []
    if len(remote) > 2:
        remote.sort(key=lambda row: row.callee or "")
        by_callee = [list(own) for _, own in groupby(remote, attrgetter("callee"))]
        groups = [own[first : first + 2] for own in by_callee for first in range(0, len(own), 2)]
    calls = [_remote_call(group, repairs) for group in groups]
    calls += [_Call(_span(row.trace, row.id, WAITING, row.start, row.end, False, None), row.caller) for row in stores]
    if len(calls) > 1:
        repairs["calls that share an id with another, kept beside it"] += len(calls) - 1
    return calls


def _remote_call(rows: list[_Row], repairs: Counter[str]) -> _Call:
    """Of two rows, the callee's has the negative time or, failing that, the shorter one."""
    rows.sort(key=lambda row: (row.is_callees, row.start - row.end))
    outer, inner = rows[0], rows[-1]
    name, start, end = inner.callee or outer.callee, min(outer.start, inner.start), max(outer.end, inner.end)
    if len(rows) == 2:
        repairs["calls made of their caller's row and their callee's"] += 1
        repairs["lost names, taken from the call's other row"] += (outer.callee is None) != (inner.callee is None)
    span = _span(outer.trace, outer.id, name, start, end, inner.kind == "mq", inner.pod or outer.pod)
    return _Call(span, outer.caller or inner.caller, inner.interface or outer.interface, (inner.start, inner.end))


def _parent_id(id: str) -> str:
    return id.rpartition(".")[0]


def _holders(calls: dict[str, list[_Call]], id: str) -> list[_Call]:
    """Those with that id that can make calls."""
    return [call for call in calls.get(id, ()) if call.span.service != WAITING]


def _rebuild_parents(calls: dict[str, list[_Call]], repairs: Counter[str]) -> None:
    """A call names its caller, so a parent that has no row is known to have lasted at least as long as its calls."""
    orphans: dict[str, list[_Call]] = {}
    for id, own in calls.items():
        if "." in id and not _holders(calls, _parent_id(id)):
            orphans.setdefault(_parent_id(id), []).extend(own)
    top = min(id.count(".") for id in calls)
    for id, children in orphans.items():
        name = next(filter(None, (child.caller for child in children)), None)
        spans = [child.span for child in children]
        is_root = len(spans) == 1 and id.count(".") < top and spans[0].service != WAITING
        if name and not is_root:
            start = min(span.start for span in spans)
            end = max(span.start + 1 if span.follows else span.end for span in spans)
            calls.setdefault(id, []).append(_Call(_span(spans[0].trace, id, name, start, end, False, None), None))
            repairs["missing parents, rebuilt from the calls that they made"] += 1


def _linked(calls: dict[str, list[_Call]], repairs: Counter[str]) -> list[tuple[_Call, _Call | None]]:
    """Each call with its parent, parents first. If that is missing, it is the nearest ancestor, or none."""
    links, top = [], min(id.count(".") for id in calls)
    for id in sorted(calls, key=lambda id: id.count(".")):
        above = _parent_id(id)
        while above and not _holders(calls, above):
            above = _parent_id(above)
        if above != _parent_id(id) and id.count(".") > top:
            repairs["calls whose parent is missing, put under an ancestor or beside the root"] += len(calls[id])
        candidates = _holders(calls, above)
        for call in calls[id]:
            parent = _nearest(candidates, call.span.start) if candidates else None
            links.append((call, parent))
            if parent:
                parent.span.children.append(call.span)
    return links


def _nearest(candidates: list[_Call], time: int) -> _Call:
    """The one that was running then, or else the nearest in time."""
    if len(candidates) == 1:
        return candidates[0]
    return min(candidates, key=lambda call: max(call.span.start - time, time - call.span.end, 0))


def _name_the_lost(links: list[tuple[_Call, _Call | None]], repairs: Counter[str]) -> None:
    """Services with no name must not become one function, whose environments they would share."""
    for call, parent in links:
        if parent and not parent.span.service and call.caller:
            parent.span.service = call.caller
            repairs["lost names, taken from the calls that they made"] += 1
    for call, _ in links:
        if not call.span.service:
            call.span.service = f"interface {call.interface}" if call.interface else WAITING
            repairs[f"lost names, {'replaced by the interface' if call.interface else 'taken as waiting'}"] += 1
        if call.span.service == WAITING:
            call.span.environment = None


def _fit_times(links: list[tuple[_Call, _Call | None]], repairs: Counter[str]) -> None:
    """A call inside its parent lasts as long as its callee says. The time on the network counts as the parent's."""
    for call, parent in reversed(links):
        span = call.span
        if parent and call.own_times and parent.span.start <= span.start and span.end <= parent.span.end:
            span.start, span.duration = call.own_times[0], call.own_times[1] - call.own_times[0]
        start, end = span.start, span.end
        for child in span.children:
            if not child.follows and span.start - _ROUNDING <= child.start and child.end <= span.end + _ROUNDING:
                start, end = min(start, child.start), max(end, child.end)
        if end - start > span.duration:
            span.start, span.duration = start, end - start
            repairs["calls stretched by up to 2 ms at either end, to hold their own calls"] += 1


ADAPTER = Adapter(
    read,
    WindowOptions,
    f"Alibaba microservice traces 2021 and 2022 (research use; {RESTRICTED}): Luo et al., SoCC 2021 and 2022",
    redistributable=False,
)
