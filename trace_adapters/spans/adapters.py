"""The adapters `otlp`, `jaeger` and `zipkin`. Each trace is one job."""

from collections import Counter
from functools import partial
from itertools import groupby, islice

import pyarrow as pa
import pyarrow.compute as pc

from coldchain import progress
from coldchain.errors import ColdchainError, warn
from coldchain.profile.doubts import IN_1970
from trace_adapters.adapter import Adapter, Ingestion
from trace_adapters.logs.clocks import clock_doubts
from trace_adapters.options import Options
from trace_adapters.profiles.ledger import Ledger
from trace_adapters.sources.base import SourceFile
from trace_adapters.sources.documents import json_objects
from trace_adapters.sources.streams import plain_name
from trace_adapters.spans.formats import FORMATS, WAYS_ON, SpanFormat
from trace_adapters.spans.runs import ORIGINS, TraceRuns
from trace_adapters.spans.span import SCHEMA, Span
from trace_adapters.spans.trees import build_trees
from trace_adapters.spill import Spill, stable_hashes

_BATCH = 50_000
_OBSERVED = ("cold", "environment", "outcome")
# Low, since each span becomes Python objects while its bucket is converted.
_BYTES_PER_SPAN, _BYTES_PER_PACKED_SPAN = 100, 15


def read(layout: SpanFormat, ingestion: Ingestion, options: Options) -> None:
    files, profile = ingestion.files_ending(".json", ".jsonl", ".ndjson"), ingestion.profile
    expected = sum(
        file.size / (_BYTES_PER_SPAN if plain_name(file.name) == file.name.lower() else _BYTES_PER_PACKED_SPAN)
        for file in files
    )
    by_trace, profile.ledger.unit = Spill(ingestion.scratch, expected), "spans"
    counts = Counter[str]()
    for spans, findings in ingestion.read("spans", partial(_read_spans, layout), files):
        profile.note(findings)
        profile.ledger.repair("links to spans other than a parent, ignored", pc.sum(spans["links"]).as_py() or 0)
        named = spans.filter(pc.field("trace").is_valid() & pc.field("id").is_valid())
        profile.ledger.read += spans.num_rows - named.num_rows
        profile.ledger.drop("spans with no id", spans.num_rows - named.num_rows)
        counts["files_without_spans"] += named.num_rows == 0
        if named.num_rows:
            by_trace.add(named, stable_hashes(named["trace"]))
            counts.update({name: named.num_rows - named[name].null_count for name in _OBSERVED})
    if counts["files_without_spans"] == len(files):
        raise ColdchainError(f"{ingestion.wrong_source(layout.description)} {WAYS_ON}")
    if counts["files_without_spans"]:
        warn(f"No spans of this format are in {counts['files_without_spans']:,} of the {len(files):,} files.")
    unobserved = [name for name in _OBSERVED if not counts.pop(name)]
    profile.origins |= ORIGINS
    profile.expect_runs(expected)
    with progress.stage("Converting traces", by_trace.buckets) as advance:
        for runs, ledger, found_in_bucket in ingestion.workers.map(_convert, by_trace, ahead=1):
            profile.ledger.absorb(ledger)
            counts.update(found_in_bucket)
            profile.add_runs(runs.drop_columns(unobserved))
            advance(1)
    profile.findings |= counts


def _read_spans(layout: SpanFormat, file: SourceFile) -> tuple[pa.Table, Counter[str]]:
    tables, findings = [SCHEMA.empty_table()], Counter[str]()
    with file.local() as path:
        rows = (row for found in json_objects(path, layout.markers, findings) for row in layout.rows(found))
        try:
            while batch := list(islice(rows, _BATCH)):
                tables.append(pa.table(list(zip(*batch, strict=True)), schema=SCHEMA))
        except (KeyError, AttributeError, TypeError, OverflowError) as error:
            raise ColdchainError(f"This is not {layout.description}: a field is missing or wrong ({error}).") from error
    spans = pa.concat_tables(tables)
    starts, durations = (spans[name].cast(pa.float64(), safe=False).to_numpy() for name in ("start", "duration"))
    findings[IN_1970] = clock_doubts(starts, durations).get(IN_1970, 0)
    return spans, findings


def _convert(table: pa.Table) -> tuple[pa.Table, Ledger, Counter[str]]:
    ledger, runs = Ledger(), TraceRuns()
    spans = (Span(*row) for row in zip(*(column.to_pylist() for column in table.sort_by("trace").columns), strict=True))
    for trace, members in groupby(spans, lambda span: span.trace):
        roots = build_trees(list(members), ledger)
        if roots:
            runs.add(trace, roots)
    return runs.table(), ledger, runs.counts


OTLP, JAEGER, ZIPKIN = (
    Adapter(partial(read, FORMATS[name]), Options, "The user's own spans") for name in ("otlp", "jaeger", "zipkin")
)
