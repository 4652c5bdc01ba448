"""Finds the 2019 trace's three tables for each day, by name or else by header, and reads them."""

import re
from pathlib import Path

import pandas as pd
import pyarrow as pa
from pyarrow import csv

from coldchain.errors import ColdchainError
from coldchain.files.sheet import HeaderRow, MissingColumnError, find_header, head_of, normal_name
from coldchain.units import parse_count_range
from trace_adapters.adapter import Ingestion
from trace_adapters.sources.base import SourceFile
from trace_adapters.sources.streams import plain_name, unpacked

KEYS = {"HashApp": pa.string(), "HashFunction": pa.string()}
# The publisher's names, and InVitro's: invocations.csv, durations.csv and memory.csv.
_NAME = re.compile(r"(?:^|/)(?:function_|app_)?(invocations|durations|memory)(?:_\w+\.anon\.d\d\d)?\.csv$")
_DAY = re.compile(r"(?<![a-z0-9])d(?:ay)?[-_ ]?(\d\d?)(?![a-z0-9])|[-_](\d\d?)\.[ct]sv$")
_SIGNS = {"durations": "percentile_average_50", "memory": "averageallocatedmb", "invocations": r"\d+"}


def find_tables(ingestion: Ingestion, chosen_days: str | int | None) -> tuple[range, dict[str, dict[int, SourceFile]]]:
    first, last = parse_count_range(chosen_days or "1-14", "days", 1, 99)

    def wanted(name: str) -> bool:
        is_table = plain_name(name).endswith((".csv", ".tsv"))
        return is_table and ("mem" in name.lower().rpartition("/")[2] or first <= _day_of(name) <= last)

    files = ingestion.source.files()
    named = unpacked(files, lambda name: wanted(name) and _NAME.search(plain_name(name)), ingestion.scratch)
    kinds: dict[SourceFile, str | None] = {file: _NAME.findall(plain_name(file.name))[0] for file in named}
    known = set(kinds.values())
    if len(known) < len(_SIGNS):
        others = unpacked(files, lambda name: wanted(name) and not _NAME.search(plain_name(name)), ingestion.scratch)
        kinds |= {file: kind for file in others if (kind := _kind_by_header(file)) not in known}
    tables: dict[str, dict[int, SourceFile]] = {kind: {} for kind in _SIGNS}
    for file, kind in kinds.items():
        other = tables[kind].setdefault(_day_of(file.name), file) if kind else file
        if other is not file:
            raise ColdchainError(f"{other.address} and {file.address} are the same table. Give a folder with just one.")
    if not any(tables.values()):
        raise ingestion.wrong_source("the folder or archive with invocations_per_function_md.anon.d01.csv and the rest")
    present = list(tables["invocations"]) or [first]
    days = range(first, last + 1) if chosen_days else range(min(present), max(present) + 1)
    for kind in ("invocations", "durations"):
        missing = [day for day in days if day not in tables[kind]]
        if missing:
            raise ColdchainError(f"{ingestion.source.address} lacks the {kind} of day {missing[0]}. Choose other days.")
    return days, tables


def header_of(path: Path, required: list[str]) -> HeaderRow:
    """With the publisher's spelling of the `required` titles and the keys."""
    header = find_header(head_of(path), required)
    spelling = {normal_name(title): title for title in (*required, *KEYS)}
    return header._replace(titles=[spelling.get(normal_name(title), title) for title in header.titles])


def read_figures(required: list[str], file: SourceFile) -> pd.DataFrame:
    with file.local() as path:
        header = header_of(path, required)
        frame: pd.DataFrame = csv.read_csv(
            path,
            csv.ReadOptions(column_names=header.titles, skip_rows=header.line),
            csv.ParseOptions(delimiter=header.separator),
            csv.ConvertOptions(column_types=dict.fromkeys(required, pa.float64()) | KEYS),
        ).to_pandas()
        return frame


def _day_of(name: str) -> int:
    days = _DAY.findall(plain_name(name))
    return int("".join(days[-1])) if days else 1


def _kind_by_header(file: SourceFile) -> str | None:
    with file.local() as path:
        try:
            titles = [normal_name(title) for title in header_of(path, ["HashApp"]).titles]
        except MissingColumnError:
            return None
    return next((kind for kind, sign in _SIGNS.items() if any(re.fullmatch(sign, title) for title in titles)), None)
