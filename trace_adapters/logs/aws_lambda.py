"""AWS Lambda's logs: a call for each REPORT line, and an environment for each log stream."""

from collections import Counter
from functools import partial
from pathlib import PurePosixPath

import numpy as np
import pandas as pd
import pyarrow as pa

from coldchain.errors import ColdchainError, warn
from coldchain.profile.doubts import FAILED_CALLS, REPEATED, TIMELESS
from trace_adapters.adapter import Adapter, Ingestion
from trace_adapters.logs.clocks import clock_doubts
from trace_adapters.logs.cloudwatch import OWN_OUTPUT, read_lines
from trace_adapters.logs.lambda_inits import with_true_setups
from trace_adapters.options import LogOptions
from trace_adapters.profiles.amounts import whole_mebibytes, whole_microseconds
from trace_adapters.profiles.ledger import Ledger
from trace_adapters.profiles.writer import ProfileWriter
from trace_adapters.sources.base import SourceFile
from trace_adapters.sources.streams import plain_name, unpacked

_RESOLUTION = 10  # durations have two decimals of a millisecond


def read(ingestion: Ingestion, options: LogOptions) -> None:
    profile = ingestion.profile
    # S3 exports name their files 000000.gz, so any name will do.
    files = [file for file in unpacked(ingestion.source.files(), bool, ingestion.scratch) if file.size]
    logs, findings = [], Counter[str]()
    for log, found in ingestion.read("the logs", partial(_read_file, options.date_order), files):
        if log is not None and len(log):
            logs.append(log)
            findings.update(found)
    if not logs:
        raise ingestion.wrong_source("an export of CloudWatch logs with Lambda's REPORT lines")
    lines = pd.concat([log.assign(export=number) for number, log in enumerate(logs)], ignore_index=True)
    # Before 2024 a timeout had a line of its own, and no Status.
    timed_out = lines["request"].isin(lines["request"][lines["type"] == "timedout"].dropna())
    lines.loc[timed_out & (lines["type"] == "report"), ["failed", "timed_out", "crashed"]] = True
    profile.findings["files_without_calls"] = len(files) - len(logs)
    own_output = findings.pop(OWN_OUTPUT)
    profile.ledger.unit, profile.ledger.read = "log lines", len(lines) + own_output
    profile.ledger.drop("other lines than REPORT", own_output)
    calls = _named(_sound_reports(lines, profile), options.function, profile.ledger)
    profile.ledger.kept = len(calls)
    profile.note(findings)
    profile.note(clock_doubts(calls["end"].to_numpy(), calls["duration"].to_numpy()))
    profile.note({FAILED_CALLS: calls["failed"].sum()})
    profile.ledger.repair("calls that failed or timed out, kept with the time that they took", calls["failed"].sum())
    if calls["end"].isna().all():
        profile.origins["arrival"] = "synthesized"
        profile.note({TIMELESS: len(calls)})
    calls = with_true_setups(calls, lines, profile)
    # A REPORT is written at the end of its call, and a cold call arrived before its setup.
    start = (calls["end"] - calls["duration"]).fillna(0)
    calls = calls.assign(start=start, submit=start - calls["setup"].where(calls["end"].notna()).fillna(0))
    calls = calls.sort_values("submit", kind="stable")
    runs = {
        "job": np.arange(len(calls)),
        "task": np.zeros(len(calls), np.int64),
        "family": pa.array(calls["function"], pa.string()),
        **{name: whole_microseconds(calls[name].to_numpy()) for name in ("submit", "start", "duration", "setup")},
        "memory": whole_mebibytes(calls["memory"].to_numpy()),
        "cold": pa.array(calls["cold"], pa.bool_()),
        "environment": pa.array(calls["stream"], pa.string()),
    }
    if calls["failed"].any():
        runs["outcome"] = pa.array(np.select([calls["timed_out"], calls["failed"]], ["timeout", "error"], "ok"))
    unobserved = [name for name in ("cold", "environment") if runs[name].null_count == len(calls)]
    profile.add_runs(pa.table(runs).drop_columns(unobserved), resolution=_RESOLUTION)


def _read_file(date_order: str | None, file: SourceFile) -> tuple[pd.DataFrame | None, Counter[str]]:
    findings = Counter[str]()
    with file.local() as path:
        lines = read_lines(path, date_order, findings)
    stem = file.base_name[: len(PurePosixPath(plain_name(file.base_name)).stem)]
    return None if lines is None else lines.to_pandas().assign(file=stem), findings


def _sound_reports(lines: pd.DataFrame, profile: ProfileWriter) -> pd.DataFrame:
    ledger = profile.ledger
    reports = lines[lines["type"] == "report"]
    unfinished = ((lines["type"] == "start") & ~lines["request"].isin(reports["request"].dropna())).sum()
    ledger.drop("START lines with no REPORT", unfinished)
    ledger.drop("other lines than REPORT", len(lines) - len(reports) - unfinished)
    # A retry keeps its request's id, so only the same figures make a duplicate.
    repeated = reports["request"].notna() & reports.duplicated(["request", "end", "duration"])
    profile.note({REPEATED: _alike_in_other_exports(reports[reports["end"].notna() & ~repeated])})
    for reason, unsound in (
        ("duplicate REPORT lines", repeated),
        ("REPORT lines with no duration", ~(reports["duration"] >= 0)),
        (
            "REPORT lines with no time, among others that have one",
            reports["end"].isna() & bool(reports["end"].notna().any()),
        ),
    ):
        dropped = unsound[reports.index]
        ledger.drop(reason, dropped.sum())
        reports = reports[~dropped]
    return reports


def _alike_in_other_exports(reports: pd.DataFrame) -> int:
    """Without an id, two calls that look alike cannot be told from one that was exported twice."""
    if reports["request"].notna().all():
        return 0
    return int(reports.drop_duplicates(["export", "end", "duration"]).duplicated(["end", "duration"]).sum())


def _named(calls: pd.DataFrame, chosen: str | None, ledger: Ledger) -> pd.DataFrame:
    """The stream names the function where several share a log group. Otherwise only the group does."""
    in_stream = calls["stream"].astype("string").str.extract(r"^\d{4}/\d\d/\d\d/([\w-]+)\[", expand=False)
    names = in_stream.fillna(calls["group"].astype("string").str.replace(r"^.*/", "", regex=True))
    known = sorted(names.dropna().unique())
    if chosen and known and chosen not in known:
        if len(known) > 1 or names.isna().any():
            raise ColdchainError(
                f"--function is {chosen!r}, but the export names {', '.join(known[:5])}. "
                "Choose one of those, or ingest the files that name no function apart."
            )
        warn(f"The export's function is {known[0]!r}. --function renames it {chosen!r}.")
    if chosen and len(known) > 1:
        others = names.notna() & (names != chosen)
        ledger.drop("calls of other functions than --function", others.sum())
        calls = calls[~others.fillna(False)]
    if chosen:
        return calls.assign(function=chosen)
    if names.isna().any():
        files = calls["file"][names.isna()].unique()
        each = f"it is called {files[0]!r}" if len(files) == 1 else f"each of {len(files):,} files counts as one"
        warn(f"The export does not name its function, so {each}. Pass --function NAME.")
    return calls.assign(function=names.fillna(calls["file"]))


ADAPTER = Adapter(read, LogOptions, "The user's own Lambda logs")
