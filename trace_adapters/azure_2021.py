"""Azure Functions 2021: one row per call."""

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from coldchain.files.numbers import decimals
from coldchain.files.sheet import MissingColumnError, find_title, read_sheet
from coldchain.files.spreadsheet import unguard
from coldchain.units import MILLISECOND, SECOND
from trace_adapters.adapter import Adapter, Ingestion, Options
from trace_adapters.profiles.ledger import Ledger
from trace_adapters.sources.base import SourceFile

_TITLES = ["app", "func", "end_timestamp", "duration"]


def read(ingestion: Ingestion, options: Options) -> None:
    files = ingestion.source.files()
    if len(files) > 1:
        tables = [file for file in files if file.name.lower().endswith((".txt", ".csv", ".gz"))]
        files = tables or [file for file in files if file.name.lower().endswith(".rar")]
    calls = list(ingestion.read("calls", _read_calls, files)) if len(files) == 1 else []
    if not calls or calls[0] is None:
        raise ingestion.wrong_source(f"one file with the columns {', '.join(_TITLES)}")
    runs, ledger = calls[0]
    ingestion.profile.ledger.absorb(ledger)
    ingestion.profile.add_runs(runs, resolution=MILLISECOND)


def _read_calls(file: SourceFile) -> tuple[pa.Table, Ledger] | None:
    with file.local() as path:
        try:
            sheet = read_sheet(path, _TITLES)
        except MissingColumnError:
            return None
        titles = [str(find_title(sheet.table.column_names, title)) for title in _TITLES]
        app, function = (unguard(sheet.table[title]) for title in titles[:2])
        end, duration = (decimals(sheet, title) * SECOND for title in titles[2:])
    family = pc.binary_join_element_wise(app, function, "/")  # func is unique only within its app
    sound = family.is_valid().to_numpy() & (abs(end) < 2**53) & (duration >= 0) & (duration < 2**53)
    ledger = Ledger(read=len(sound), kept=int(sound.sum()))
    ledger.drop("rows with a blank cell or an impossible time", (~sound).sum())
    start = np.rint(end - duration)[sound].astype(np.int64)
    runs = {
        "job": np.flatnonzero(sound),
        "task": np.zeros(len(start), np.int64),
        "family": family.filter(sound),
        "submit": start,
        "start": start,
        "duration": np.rint(duration[sound]).astype(np.int64),
        "app": app.filter(sound),
    }
    return pa.table(runs), ledger


ADAPTER = Adapter(
    read,
    Options,
    "Azure Functions trace 2021 (CC BY 4.0): Zhang et al., Faster and Cheaper Serverless Computing on Harvested "
    "Resources, SOSP 2021",
)
