"""Google 2011: CSV parts in time order."""

from collections.abc import Iterable
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from coldchain.errors import ColdchainError
from coldchain.units import SECOND, parse_count_range
from trace_adapters.adapter import Adapter, Ingestion
from trace_adapters.google import pairing
from trace_adapters.google.links import mine_links
from trace_adapters.google.pairing import AFTER_TRACE, FINISH, IGNORED, OTHER_END, SCHEDULE, Paired
from trace_adapters.google.parts import JOB_EVENTS, TASK_EVENTS, TASK_USAGE, Parts, find_parts, read_part
from trace_adapters.google.runs import RunStore, submit_times
from trace_adapters.google.usage import spans_of_use
from trace_adapters.options import Options2011
from trace_adapters.profiles.ledger import Ledger
from trace_adapters.sources.base import SourceFile, in_encoding
from trace_adapters.sources.folder import Folder

_PARTS, _FIRST_TIME, _PART_LENGTH = 500, 600 * SECOND, 5_011_200_000
_SUBMIT, _FINISH = 0, 4
_KINDS = np.array([IGNORED, SCHEDULE, OTHER_END, OTHER_END, FINISH, OTHER_END, OTHER_END, IGNORED, IGNORED], np.int8)
_BYTES_PER_RUN = 90


def read(ingestion: Ingestion, options: Options2011) -> None:
    if options.usage:
        options = options.model_copy(update={"memory_from": "usage"})
    window, profile = options.time_window(), ingestion.profile
    tasks, jobs = find_parts(ingestion.source, TASK_EVENTS), find_parts(ingestion.source, JOB_EVENTS)
    if not tasks.files:
        raise ingestion.wrong_source("task events: a folder with task_events/part-*.csv.gz, or one such file")
    numbers = _chosen_parts(options, tasks)
    job_numbers = numbers if tasks.numbered and jobs.numbered else sorted(jobs.files)
    mined = job_numbers if options.link_parts is None else _part_range(options.link_parts, "link-parts")
    task_files = _require(ingestion, "task_events", tasks.files, numbers)
    _require(ingestion, "job_events", jobs.files, [*job_numbers, *mined])
    usage_files = _usage_files(ingestion, options, numbers)
    start, end = window or (_FIRST_TIME + numbers.start * _PART_LENGTH, _FIRST_TIME + numbers.stop * _PART_LENGTH)
    profile.window = {"parts": [numbers[0], numbers[-1]]} if tasks.numbered else {}
    profile.window |= {"start": start, "end": end} if tasks.numbered or window else {}

    store = RunStore(ingestion, options, sum(file.size for file in task_files) / _BYTES_PER_RUN)
    stitcher = pairing.Stitcher()
    for part in ingestion.read("task_events", partial(_pair_part, window), task_files):
        store.add(stitcher.add(part, profile.ledger))
    pairing.count_cut_off(profile.ledger, stitcher.running)
    for spans in ingestion.read("task_usage", _read_usage, usage_files) if usage_files else ():
        store.add_usage(spans)
    store.write(_find_jobs(ingestion, jobs.files, list(job_numbers), store.job_ids()))
    if options.links and mined:
        _add_links(ingestion, [jobs.files[number] for number in mined])


def _part_range(text: str | int, what: str) -> range:
    first, last = parse_count_range(text, what, most=_PARTS - 1)
    return range(first, last + 1)


def _chosen_parts(options: Options2011, parts: Parts) -> range:
    present = parts.files
    if not parts.numbered:
        if options.parts is not None:
            raise ColdchainError("parts: these files' names have no part numbers. Choose by --window instead.")
        return range(len(present))
    window = options.time_window()
    if window is None:
        return range(min(present), max(present) + 1) if options.parts is None else _part_range(options.parts, "parts")
    if options.parts is not None:
        raise ColdchainError("Choose by parts or by window, not both.")
    first, last = (max(time - _FIRST_TIME, 0) // _PART_LENGTH for time in (window[0], window[1] - 1))
    if first >= _PARTS:
        raise ColdchainError(f"window: {options.window} begins after the trace, which ends at 29d.")
    return range(first, min(last + 1, _PARTS))


def _require(
    ingestion: Ingestion, table: str, parts: dict[int, SourceFile], numbers: Iterable[int]
) -> list[SourceFile]:
    missing = sorted(set(numbers) - set(parts))
    if missing:
        raise ColdchainError(
            f"{ingestion.source.address} lacks {table}/part-{missing[0]:05}-of-00500.csv.gz"
            f"{f' and {len(missing) - 1} more' if len(missing) > 1 else ''}. "
            + (
                f"Its parts run from {min(parts)} to {max(parts)}; fetch the rest, or narrow the window."
                if parts
                else "Fetch that table."
            )
        )
    return [parts[number] for number in numbers]


def _usage_files(ingestion: Ingestion, options: Options2011, numbers: range) -> list[SourceFile]:
    if options.usage:
        return in_encoding(Folder(Path(options.usage)), options.encoding).files()
    if options.memory_from != "usage":
        return []
    usage = find_parts(ingestion.source, TASK_USAGE)
    return _require(ingestion, "task_usage", usage.files, numbers if usage.numbered else list(usage.files) or numbers)


def _pair_part(window: tuple[int, int] | None, file: SourceFile) -> Paired:
    table, ledger = read_part(TASK_EVENTS, file), Ledger()
    columns = {name: table[name].to_numpy() for name in ("job", "task", "time", "memory", "cpu")}
    columns |= {"kind": _KINDS[table["event"].to_numpy()], "made_up": table["missing"].is_valid().to_numpy()}
    paired = pairing.pair(pairing.select_events(columns, window, ledger))
    paired.ledger.absorb(ledger)
    return paired


def _read_usage(file: SourceFile) -> pa.Table:
    return spans_of_use(read_part(TASK_USAGE, file))


def _find_jobs(
    ingestion: Ingestion, parts: dict[int, SourceFile], numbers: list[int], wanted: pd.Index
) -> pd.DataFrame:
    """Names and submit times. Earlier parts are read, latest first, only while some job's submit is missing."""
    if not numbers:
        return pd.DataFrame(columns=["family", "submit"])
    found: list[pa.Table] = []
    ids = pa.array(wanted.to_numpy())
    while numbers:
        tables = ingestion.read("job_events", partial(read_part, JOB_EVENTS), [parts[number] for number in numbers])
        found[:0] = [table.filter(pc.is_in(table["job"], ids)).drop_columns("user") for table in tables]
        events = pa.concat_tables(found)
        submits = events.filter(pc.equal(events["event"], _SUBMIT))
        earlier = sorted(number for number in parts if number < numbers[0])
        numbers = earlier[-len(numbers) :] if pc.count_distinct(submits["job"]).as_py() < len(wanted) else []
    names = events.select(["job", "family"]).to_pandas().groupby("job")["family"].first()
    return pd.DataFrame({"family": names, "submit": submit_times(submits.select(["job", "time"]).to_pandas())})


def _read_link_events(file: SourceFile) -> pa.Table:
    events = read_part(JOB_EVENTS, file)
    timed = (pc.field("time") > 0) & (pc.field("time") < AFTER_TRACE) & pc.field("missing").is_null()
    wanted = events.filter(timed & pc.field("event").isin([_SUBMIT, _FINISH])).drop_columns(["missing", "job"])
    names = pa.dictionary(pa.int32(), pa.string())
    return wanted.drop_null().cast(pa.schema({"time": pa.int64(), "event": pa.uint8(), "user": names, "family": names}))


def _add_links(ingestion: Ingestion, files: list[SourceFile]) -> None:
    events = pa.concat_tables(ingestion.read("job_events for links", _read_link_events, files)).to_pandas()
    mined, profile = (
        mine_links(events[events["event"] == _SUBMIT], events[events["event"] == _FINISH]),
        ingestion.profile,
    )
    profile.links, profile.workflows = mined.links, mined.workflows
    profile.findings |= mined.findings
    profile.origins["parents"] = "inferred"


ADAPTER = Adapter(
    read,
    Options2011,
    "Google cluster trace 2011 (CC BY 4.0): Reiss, Wilkes and Hellerstein, Google cluster-usage traces: "
    "format + schema",
    public_source=lambda options: "gs://clusterdata-2011-2",
)
