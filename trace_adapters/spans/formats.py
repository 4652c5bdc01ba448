"""OTLP, Jaeger and Zipkin JSON → rows of spans."""

import math
import string
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass
from typing import Any

from coldchain.errors import ColdchainError

Row = tuple[Any, ...]
_UNKNOWN = "unknown"
_HTTP_FAILURES = {"408": "timeout", "504": "timeout", "429": "refused"}
_OTLP_KINDS = {"2": "server", "3": "client", "4": "producer", "5": "consumer"}


@dataclass(frozen=True)
class SpanFormat:
    markers: tuple[str, ...]  # keys of the objects that `rows` takes
    rows: Callable[[dict[str, Any]], Iterator[Row]]
    description: str


def _row(
    ids: Row,
    service: Any,
    operation: Any,
    kind: Any,
    times: Row,
    follows: bool,
    tags: Mapping[str, Any],
    links: int = 0,
) -> Row:
    trace, span, parent = map(_id, ids)
    start, duration = (None if value is None else int(float(value)) for value in times)
    cold, environment, function = (tags.get(f"faas.{name}") for name in ("coldstart", "instance", "name"))
    return (
        *(trace, span, parent if parent and parent.strip("0") else None),
        *(str(service or _UNKNOWN), str(operation or _UNKNOWN), str(kind or "internal").lower()),
        *(start or None, duration, follows),
        *(None if cold is None else str(cold).lower() == "true", None if environment is None else str(environment)),
        *(str(function) if function else None, _mebibytes(tags.get("faas.max_memory")), links),
        _failure(tags),
    )


def _failure(tags: Mapping[str, Any]) -> str | None:
    code = str(tags.get("http.response.status_code") or tags.get("http.status_code"))
    # Zipkin's tag holds the error's message, and Jaeger's a flag.
    is_marked = str(tags.get("error", False)).lower() != "false" or tags.get("otel.status_code") == "ERROR"
    return _HTTP_FAILURES.get(code) or ("error" if is_marked else None)


def _id(value: Any) -> str | None:
    """Hex is the same in either case. Base64, which ends in =, is not."""
    text = str(value) if value else None
    return text.lower() if text and not text.strip(string.hexdigits) else text


def _mebibytes(memory: Any) -> int | None:
    """The convention is bytes, and was once MiB."""
    amount = float(memory or 0)
    return math.ceil(amount / 2**20 if amount >= 2**20 else amount) if amount > 0 else None


def _otlp(resource: dict[str, Any]) -> Iterator[Row]:
    common = _otlp_attributes(resource.get("resource") or {})
    for scope in resource.get("scopeSpans") or resource.get("instrumentationLibrarySpans") or ():
        for span in scope.get("spans") or ():
            start, end = (int(span.get(f"{name}TimeUnixNano") or 0) // 1000 for name in ("start", "end"))
            kind = str(span.get("kind", "")).removeprefix("SPAN_KIND_")
            ids = span.get("traceId"), span.get("spanId"), span.get("parentSpanId")
            times, tags = (start, end - start if end else None), common | _otlp_attributes(span)
            if (span.get("status") or {}).get("code") in (2, "STATUS_CODE_ERROR"):
                tags["error"] = True
            names, links = (common.get("service.name"), span.get("name")), len(span.get("links") or ())
            yield _row(ids, *names, _OTLP_KINDS.get(kind, kind), times, False, tags, links)


def _otlp_attributes(holder: dict[str, Any]) -> dict[str, Any]:
    return {
        item["key"]: next(iter((item.get("value") or {}).values()), None) for item in holder.get("attributes") or ()
    }


def _jaeger(trace: dict[str, Any]) -> Iterator[Row]:
    for span in trace.get("spans") or ():
        process = span.get("process") or (trace.get("processes") or {}).get(span.get("processID")) or {}
        tags = {tag["key"]: tag.get("value") for tag in (*(process.get("tags") or ()), *(span.get("tags") or ()))}
        trace_id = span.get("traceID") or trace.get("traceID")
        references = span.get("references") or ()
        within = [link for link in references if _id(link.get("traceID", trace_id)) == _id(trace_id)]
        link: dict[str, Any] = min(within, key=lambda link: link.get("refType") != "CHILD_OF", default={})
        ids = trace_id, span.get("spanID"), link.get("spanID") or span.get("parentSpanID")
        times, follows = (span.get("startTime"), span.get("duration")), link.get("refType") == "FOLLOWS_FROM"
        names = process.get("serviceName"), span.get("operationName")
        yield _row(ids, *names, tags.get("span.kind"), times, follows, tags, len(references) - bool(link))


def _zipkin(span: dict[str, Any]) -> Iterator[Row]:
    if "binaryAnnotations" in span:
        raise ColdchainError("This is Zipkin's v1 format. Export it from /api/v2.")
    # Tracers that know only 64-bit ids report the low half.
    ids = str(span.get("traceId") or "")[-16:], span.get("id"), span.get("parentId")
    kind = span.get("kind") or ("server" if span.get("shared") else None)
    service, times = (span.get("localEndpoint") or {}).get("serviceName"), (span.get("timestamp"), span.get("duration"))
    yield _row(ids, service, span.get("name"), kind, times, False, span.get("tags") or {})


FORMATS = {
    "otlp": SpanFormat(("scopeSpans", "instrumentationLibrarySpans"), _otlp, "OTLP JSON with `resourceSpans`"),
    "jaeger": SpanFormat(("processes", "spans"), _jaeger, "Jaeger JSON with `spans` and `processes`"),
    "zipkin": SpanFormat(("traceId",), _zipkin, "Zipkin v2 JSON, an array of spans"),
}
WAYS_ON = (
    "otlp reads the collector's files, and the replies of Tempo and of Jaeger's /api/v3. jaeger reads what its UI and "
    "/api/traces give, and zipkin what /api/v2 gives. X-Ray's segments and an SDK's console spans are not read: send "
    "them through the collector's file exporter. For Step Functions, ingest its functions' logs with lambda, not its "
    "execution histories, and give the definition to generate --workflow."
)
