"""Google 2019: shards in no order, with real dependencies between jobs."""

from collections import Counter
from functools import partial

import networkx as nx
import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from coldchain.errors import ColdchainError, warn
from coldchain.profile.doubts import UNMATCHED
from coldchain.units import parse_count_range
from trace_adapters.adapter import Adapter, Ingestion
from trace_adapters.google import pairing
from trace_adapters.google.pairing import EVENTS, FINISH, IGNORED, OTHER_END, SCHEDULE, Paired
from trace_adapters.google.runs import RunStore, family_of_nameless, submit_times
from trace_adapters.google.shards import INTEGER, PUBLIC_BUCKETS, RESOURCES, find_shards, read_shard
from trace_adapters.google.usage import spans_of_use
from trace_adapters.options import Options2019
from trace_adapters.profiles.dags import as_workflow, break_cycles
from trace_adapters.profiles.ledger import Ledger
from trace_adapters.profiles.writer import ProfileWriter
from trace_adapters.sources.base import SourceFile
from trace_adapters.spill import Spill, stable_hashes

_SUBMIT, _RESERVATION = 0, 1
_KINDS = np.array(
    [*[IGNORED] * 3, SCHEDULE, OTHER_END, OTHER_END, FINISH, OTHER_END, OTHER_END, IGNORED, IGNORED], np.int8
)
_BYTES_PER_EVENT = 40
# Even a whole trace has lost a few records.
_FEW_UNMATCHED, _USUALLY_UNMATCHED = 3, 0.01
_COMMON = dict.fromkeys(["time", "type", "collection_id", "collection_type"], INTEGER)
_INSTANCES = _COMMON | {"instance_index": INTEGER, "missing_type": INTEGER, "resource_request": RESOURCES}
_COLLECTIONS = _COMMON | {"collection_logical_name": pa.string(), "start_after_collection_ids": pa.list_(INTEGER)}
_USAGE = dict.fromkeys(["collection_id", "instance_index", "start_time", "end_time"], INTEGER) | {
    "maximum_usage": RESOURCES
}


def read(ingestion: Ingestion, options: Options2019) -> None:
    window, profile = options.time_window(), ingestion.profile
    instances, collections = (
        _shards(ingestion, "instance_events", options.parts),
        _shards(ingestion, "collection_events"),
    )
    usage = _usage_shards(ingestion, options.parts) if options.memory_from == "usage" else []
    profile.window = {"start": window[0], "end": window[1]} if window else {}
    expected_events = sum(file.size for file in instances) / _BYTES_PER_EVENT
    by_task, store = Spill(ingestion.scratch, expected_events / 2), RunStore(ingestion, options, expected_events / 6)
    for events, ledger in ingestion.read("instance_events", partial(_read_events, window), instances):
        profile.ledger.absorb(ledger)
        by_task.add(events, stable_hashes(events["job"]) ^ events["task"].to_numpy())
    finishes = unmatched = 0
    for paired, bucket_finishes, bucket_unmatched in ingestion.workers.map(partial(_pair_bucket, window), by_task):
        profile.ledger.absorb(paired.ledger)
        store.add(paired.runs)
        finishes, unmatched = finishes + bucket_finishes, unmatched + bucket_unmatched
    if unmatched >= max(_FEW_UNMATCHED, _USUALLY_UNMATCHED * finishes):
        profile.findings[UNMATCHED] = unmatched / finishes
    for spans in ingestion.read("instance_usage", _read_usage, usage) if usage else ():
        store.add_usage(spans)

    with_runs = store.job_ids()
    names, submits, edges = [], [], []
    for named, submitted, precedence in ingestion.read("collection_events", _read_collections, collections):
        names.append(named[named["job"].isin(with_runs)])
        submits.append(submitted[submitted["job"].isin(with_runs)])
        edges.append(precedence[precedence["child"].isin(with_runs)])
    jobs = pd.DataFrame(
        {
            "family": pd.concat(names).sort_values(["time", "family"]).groupby("job")["family"].first(),
            "submit": submit_times(pd.concat(submits)),
        }
    )
    store.write(jobs)
    _add_workflows(profile, pd.concat(edges).drop_duplicates(), jobs["family"].reindex(with_runs))


def _shards(ingestion: Ingestion, table: str, parts: str | int | None = None) -> list[SourceFile]:
    shards = find_shards(ingestion, table)
    first, last = (0, max(shards)) if parts is None else parse_count_range(parts, "parts", most=10**6)
    missing = next((number for number in range(first, last + 1) if number not in shards), None)
    if missing is not None:
        raise ColdchainError(f"{ingestion.source.address} lacks {table}-{missing:012}. Fetch it: any run may need it.")
    if last - first + 1 < len(shards):
        warn("Shards are in no time order, so a subset loses some runs and pairs others wrongly. Prefer a window.")
    return [shards[number] for number in range(first, last + 1)]


def _usage_shards(ingestion: Ingestion, parts: str | int | None) -> list[SourceFile]:
    """Usage is by far the largest table, so a trial of some shards reads only those of the same numbers."""
    if parts is None:
        return _shards(ingestion, "instance_usage")
    first, last = parse_count_range(parts, "parts", most=10**6)
    shards = find_shards(ingestion, "instance_usage")
    chosen = [shards[number] for number in sorted(shards) if first <= number <= last]
    if len(chosen) < len(shards):
        warn(f"Only {len(chosen):,} of {len(shards):,} usage shards are read, so peaks of memory may be missed.")
    return chosen


def _read_events(window: tuple[int, int] | None, file: SourceFile) -> tuple[pa.Table, Ledger]:
    ledger, tables = Ledger(), [EVENTS.empty_table()]
    for batch in read_shard(file, _INSTANCES):
        table = pa.table(batch)
        work = table.filter(pc.not_equal(table["collection_type"].fill_null(0), _RESERVATION))
        known = [pc.field(name) >= 0 for name in ("time", "type", "collection_id", "instance_index")]
        whole = work.filter(known[0] & known[1] & known[2] & known[3] & (pc.field("type") < len(_KINDS)))
        ledger.read += table.num_rows - whole.num_rows
        ledger.drop("events of reservations", table.num_rows - work.num_rows)
        ledger.drop("events with no valid time, type or id", work.num_rows - whole.num_rows)
        columns = {
            "job": whole["collection_id"].to_numpy(),
            "task": whole["instance_index"].to_numpy(),
            "time": whole["time"].to_numpy(),
            "kind": _KINDS[whole["type"].to_numpy()],
            "made_up": whole["missing_type"].fill_null(0).to_numpy() != 0,
            "memory": pc.struct_field(whole["resource_request"], "memory").to_numpy(),
            "cpu": pc.struct_field(whole["resource_request"], "cpus").to_numpy().astype(np.float32),
        }
        tables.append(pairing.select_events(columns, window, ledger))
    return pa.concat_tables(tables), ledger


def _pair_bucket(window: tuple[int, int] | None, events: pa.Table) -> tuple[Paired, int, int]:
    """Also counts the finishes, and those that lack a schedule which a whole trace would have."""
    paired = pairing.pair(events, in_order=False)
    pairing.count_cut_off(paired.ledger, paired.running.num_rows)
    finishes, first_finishes = (int((t["kind"].to_numpy() == FINISH).sum()) for t in (events, paired.firsts))
    # A window cuts off the schedules before it.
    unmatched = finishes - paired.matched - (first_finishes if window else 0)
    return Paired(paired.runs, EVENTS.empty_table(), EVENTS.empty_table(), paired.ledger), finishes, unmatched


def _read_usage(file: SourceFile) -> pa.Table:
    names, spans = ["job", "task", "start", "end", "memory"], []
    for batch in read_shard(file, _USAGE):
        *task_and_span, used = batch.values()
        spans.append(spans_of_use(pa.table([*task_and_span, pc.struct_field(used, "memory")], names)))
    return pa.concat_tables(spans)


def _read_collections(file: SourceFile) -> tuple[pd.DataFrame, pd.DataFrame, pd.DataFrame]:
    """Names, submit times, and edges from parent job to child job."""
    events = pa.concat_tables(pa.table(batch) for batch in read_shard(file, _COLLECTIONS))
    events = events.rename_columns({"collection_id": "job", "collection_logical_name": "family"})
    named = events.filter(pc.field("family") != "").group_by(["job", "family"]).aggregate([("time", "min")])
    submits = events.filter(pc.field("type") == _SUBMIT).select(["job", "time"]).drop_null()
    after = events["start_after_collection_ids"].combine_chunks()
    edges = pa.table({"parent": after.flatten(), "child": events["job"].take(pc.list_parent_indices(after))})
    return named.rename_columns({"time_min": "time"}).to_pandas(), submits.to_pandas(), edges.drop_null().to_pandas()


def _add_workflows(profile: ProfileWriter, edges: pd.DataFrame, families: "pd.Series[str]") -> None:
    """Each job is one node. `parent_collection_id` is no precedence, and is not read."""
    inside = edges[edges["parent"].isin(families.index)].sort_values(["parent", "child"])
    graph = nx.from_pandas_edgelist(inside, "parent", "child", create_using=nx.DiGraph)
    cyclic = break_cycles(graph)
    names = families[list(graph)].to_dict()
    nx.set_node_attributes(
        graph, {job: family_of_nameless(job) if pd.isna(name) else name for job, name in names.items()}, "family"
    )
    components = (jobs for jobs in nx.weakly_connected_components(graph) if len(jobs) > 1)
    profile.workflows = Counter(as_workflow(graph.subgraph(jobs)) for jobs in components)
    profile.origins["parents"] = "measured"
    profile.findings |= {
        "dependencies": graph.number_of_edges(),
        "dependencies_on_jobs_without_runs": len(edges) - len(inside),
        "links_dropped_for_cycles": len(cyclic),
    }


ADAPTER = Adapter(
    read,
    Options2019,
    "Google cluster trace 2019 (CC BY 4.0): Wilkes, Google cluster-usage traces v3",
    public_source=lambda options: PUBLIC_BUCKETS + options.cell.lower(),
)
