"""Huawei 2025: one region's requests, each with its pod, and the cold starts of those pods. Timestamps are ends.

A call is cold if it arrived before its pod first ran one, and that pod was being set up.
"""

import re
from dataclasses import dataclass
from functools import partial

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from coldchain import progress
from coldchain.errors import ColdchainError, warn
from coldchain.units import MINUTE, SECOND
from trace_adapters.adapter import Adapter, Ingestion
from trace_adapters.options import HuaweiOptions
from trace_adapters.profiles.amounts import whole_microseconds
from trace_adapters.profiles.ledger import Ledger
from trace_adapters.sources.base import SourceFile
from trace_adapters.sources.layouts import Layout
from trace_adapters.sources.long_tables import Block, LongTable
from trace_adapters.spill import Spill, stable_hashes

_NAMES = ["requestid", "funcname", "userid", "podid"]
_REQUESTS = ["time_worker", "totalcost_worker", *_NAMES]
_FRONTEND = ["time_frontend", "totalcost_frontend"]
_COLD_STARTS = ["time", "totalcost_cold_start", *_NAMES]
_POD = r"^(?P<pool>pool\w*-(?P<millicores>\d{1,6})-(?P<memory>\d{1,7}))-\w+$"
_BYTES_PER_ROW, _LONGEST = 150, 2**52


@dataclass(frozen=True)
class _Parsed:
    rows: pa.Table
    ledger: Ledger


def read(ingestion: Ingestion, options: HuaweiOptions) -> None:
    profile, window = ingestion.profile, options.time_window()
    requests, cold_starts = _tables(ingestion, options.region)
    by_time, firsts = Spill(ingestion.scratch, requests.expected_rows(_BYTES_PER_ROW)), _earliest([])
    for parsed in requests.read("requests", ingestion.workers, {*_REQUESTS, *_FRONTEND}, _parse_requests):
        profile.ledger.absorb(parsed.ledger)
        rows, firsts = parsed.rows, _earliest([firsts, parsed.rows.select(["pod", "start"])])
        if window:
            rows = rows.filter((pc.field("submit") >= window[0]) & (pc.field("submit") < window[1]))
            profile.ledger.drop("requests outside the window", parsed.rows.num_rows - rows.num_rows)
        by_time.add(rows, stable_hashes(rows["start"]))
    pods = None
    if cold_starts.files:
        pods, profile.setups = _read_cold_starts(ingestion, cold_starts, firsts)
    else:
        warn("No table of cold starts is beside the requests, so setups are not measured. Put both in one folder.")
    profile.window = {"start": window[0], "end": window[1]} if window else {}
    profile.expect_runs(requests.expected_rows(_BYTES_PER_ROW))
    with progress.stage("Converting requests", by_time.buckets) as advance:
        for runs, repeats in ingestion.workers.map(partial(_as_runs, pods), by_time, ahead=1):
            profile.ledger.drop("rows that repeat another", repeats)
            numbers = pa.array(profile.ledger.kept + np.arange(runs.num_rows))
            profile.add_runs(runs.append_column("job", numbers))
            profile.ledger.kept += runs.num_rows
            advance(1)


def _tables(ingestion: Ingestion, region: str | None) -> tuple[LongTable, LongTable]:
    """The requests and the cold starts. Files are told by their headers, and regions by their paths."""
    files = ingestion.files_ending(".csv", ".tsv", ".txt")
    wanted = [file for file in files if region is None or _region_of(file) in (None, region.upper())]
    requests = LongTable.among(wanted, Layout(_REQUESTS, numeric=[]))
    if not requests.files:
        where = f" for the region {region}" if region else ""
        raise ingestion.wrong_source(f"a table of requests{where}, with a header that has totalCost_worker and podID")
    regions = sorted({found for file, _ in requests.files if (found := _region_of(file))})
    if not regions:
        regions = sorted({found for file in wanted if (found := _region_of(file))})
    if len(regions) > 1:
        raise ColdchainError(f"{ingestion.source.address} has the regions {', '.join(regions)}. Choose a --region.")
    own = [file for file in wanted if _region_of(file) in (None, *regions)]
    return requests, LongTable.among(own, Layout(_COLD_STARTS, numeric=[]))


def _region_of(file: SourceFile) -> str | None:
    found = re.findall(r"(?<![A-Z\d])R[1-5](?![A-Z\d])", f"{file.address} {file.name}".upper())
    return found[-1] if found else None


def _named(block: Block) -> dict[str, pa.ChunkedArray]:
    """A function is its name, its user and its pool together, under the publisher's id for that."""
    pod = block.text("podid")
    parts = pc.extract_regex(pod, _POD)
    names = [pc.replace_substring_regex(block.text(title), r"[.,]0$", "") for title in ("funcname", "userid")]
    names = [pc.if_else(pc.equal(name, ""), None, name) for name in names]
    return {
        "family": pc.binary_join_element_wise(*names, pc.struct_field(parts, "pool"), "---"),
        "pod": pod,
        "memory": pc.struct_field(parts, "memory").cast(pa.int64()),
        "cpu": pc.divide(pc.struct_field(parts, "millicores").cast(pa.float64()), 1000),
        "request": pa.chunked_array([stable_hashes(block.text("requestid"))]),
    }


def _parse_requests(block: Block) -> _Parsed:
    block.require_all_digits("time_worker")
    ledger, count = Ledger(read=block.cells.num_rows + block.malformed), block.cells.num_rows
    end, duration = (block.numbers(title) * SECOND for title in _REQUESTS[:2])
    replied, latency = (
        block.numbers(title) * SECOND if title in block.cells.column_names else np.full(count, np.nan)
        for title in _FRONTEND
    )
    named, start = _named(block), end - duration
    is_timed, is_named = (abs(end) < _LONGEST) & (duration >= 0) & (duration < _LONGEST), named["family"].is_valid()
    is_kept, is_seen = is_timed & is_named.to_numpy(), (latency >= duration) & (latency < _LONGEST)
    ledger.drop("lines with too many or too few cells", block.malformed)
    ledger.drop("requests with no time in their pod", (~is_timed).sum())
    ledger.drop("requests with no function or pod", (is_timed & ~is_kept).sum())
    ledger.repair("requests with no possible time at the frontend, so no latency", (is_kept & ~is_seen).sum())
    submit = np.where(is_seen, np.fmin(np.where(replied > 0, replied, end) - latency, start), start)
    times = {"submit": submit, "start": start, "duration": duration, "latency": np.where(is_seen, latency, np.nan)}
    columns = {name: whole_microseconds(np.where(is_kept, values, np.nan)) for name, values in times.items()}
    return _Parsed(pa.table(named | columns).filter(is_kept), ledger)


def _earliest(tables: list[pa.Table]) -> pa.Table:
    """The first `start` in each `pod`."""
    rows = pa.concat_tables([pa.schema({"pod": pa.string(), "start": pa.int64()}).empty_table(), *tables])
    return rows.group_by("pod", use_threads=False).aggregate([("start", "min")]).rename_columns(["pod", "start"])


def _parse_cold_starts(block: Block) -> tuple[pa.Table, int]:
    """Also returns how many rows cannot be read."""
    ready, setup = (block.numbers(title) * SECOND for title in _COLD_STARTS[:2])
    named = _named(block)
    is_sound = (setup >= 0) & (setup < _LONGEST) & np.isfinite(ready) & named["family"].is_valid().to_numpy()
    rows = pa.table({name: named[name] for name in ("family", "pod", "request")} | {"ready": ready, "setup": setup})
    return rows.filter(is_sound), int((~is_sound).sum()) + block.malformed


def _read_cold_starts(
    ingestion: Ingestion, table: LongTable, firsts: pa.Table
) -> "tuple[pd.DataFrame, pd.Series[float]]":
    """By pod, the cold start just before its first request. By family, the median of all, from any day."""
    of_pods, of_families, count = [], [], 0
    for rows, unread in table.read("cold starts", ingestion.workers, set(_COLD_STARTS), _parse_cold_starts):
        ingestion.profile.ledger.repair("cold starts that cannot be read, left out", unread)
        of_pods.append(rows.filter(pc.is_in(rows["pod"], firsts["pod"])).drop_columns("family"))
        of_families.append(pa.table({"family": rows["family"].dictionary_encode(), "setup": rows["setup"]}))
        count += rows.num_rows
    if count == 0:
        raise ColdchainError(f"{table.files[0][0].address} has no cold start that can be read. Mend or remove it.")
    pods = pa.concat_tables(of_pods).to_pandas().merge(firsts.to_pandas(), on="pod").sort_values("ready")
    pods = pods[pods["ready"].between(pods["start"] - pods["setup"] - MINUTE, pods["start"] + MINUTE)]
    if pods.empty:
        warn("None of the cold starts is of these requests' pods and time, so every call counts as warm.")
    ingestion.profile.findings["cold_starts_read"] = count
    setups = pa.concat_tables(of_families).to_pandas().groupby("family", observed=True)["setup"].median()
    return pods.drop_duplicates("pod", keep="last").set_index("pod"), setups.rename(index=str)


def _as_runs(pods: pd.DataFrame | None, requests: pa.Table) -> tuple[pa.Table, int]:
    """Also returns how many rows were repeats."""
    distinct = requests.group_by(requests.column_names, use_threads=False).aggregate([])
    rows = distinct.sort_by([("submit", "ascending"), ("request", "ascending")]).combine_chunks()
    runs = {name: rows[name] for name in ("family", "submit", "start", "duration", "memory", "cpu")}
    runs |= {"task": np.zeros(rows.num_rows, np.int64), "observed_latency": rows["latency"], "environment": rows["pod"]}
    if pods is not None:
        encoded = rows["pod"].chunk(0).dictionary_encode()
        own = pods.astype({"request": "Int64"}).reindex(encoded.dictionary.to_pandas()).iloc[encoded.indices]
        submit, start, setup = rows["submit"].to_numpy(), rows["start"].to_numpy(), own["setup"].to_numpy()
        is_cause = (own["request"].array == rows["request"].to_numpy()).to_numpy(bool, na_value=False)
        has_waited = is_cause | (own["ready"].to_numpy() > submit) | (start - submit >= setup / 2)
        is_cold = has_waited & (submit <= own["start"].to_numpy())
        runs |= {"cold": is_cold, "setup": whole_microseconds(np.where(is_cold, setup, np.nan))}
    return pa.table(runs), requests.num_rows - rows.num_rows


ADAPTER = Adapter(
    read,
    HuaweiOptions,
    "Huawei Public Cloud Trace 2025 (CC BY 4.0): Joosen et al., Serverless Cold Starts and Where to Find Them, "
    "EuroSys 2025",
)
