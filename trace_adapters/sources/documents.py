"""JSON as tools export it: one document, a document per line, or several end to end."""

import io
import json
import re
from collections import Counter
from collections.abc import Collection, Iterator
from pathlib import Path
from typing import Any

import ijson
import pyarrow as pa

from coldchain.errors import ColdchainError
from coldchain.files.sheet import head_of
from coldchain.profile.doubts import PARTIAL

_GAP = re.compile(r"\s*")
_BLOCK = 1 << 22
_BYTE_ORDER_MARK = b"\xef\xbb\xbf"
_NEXT_PAGE = ("nextToken", "NextToken", "nextPageToken")


def json_documents(path: Path, numbers_as_text: bool = False) -> Iterator[Any]:
    """Each document in turn. The extension may name a compression."""
    head_of(path)
    decoder = json.JSONDecoder(parse_int=str, parse_float=str) if numbers_as_text else json.JSONDecoder()
    with pa.input_stream(path) as stream:
        file = io.TextIOWrapper(stream, encoding="utf-8-sig")
        text, position, lines = "", 0, 0
        while True:
            # Reading as much again keeps the tries at one long document linear in all.
            more = file.read(max(_BLOCK, 3 * (len(text) - position))) + file.readline()
            lines += text.count("\n", 0, position)
            text, position = text[position:] + more, 0
            try:
                while (position := _GAP.match(text, position).end()) < len(text):  # type: ignore[union-attr]
                    document, position = decoder.raw_decode(text, position)
                    yield document
            except json.JSONDecodeError as error:
                if not more or text[error.pos :].strip():
                    raise _refusal(error, lines + error.lineno) from error
            if not more:
                return


def _refusal(error: json.JSONDecodeError, line: int) -> ColdchainError:
    rest = error.doc[error.pos :].strip()
    is_in_last_value = error.msg.startswith("Unterminated") or re.fullmatch(r'[\w.+\\"-]*', rest)
    if is_in_last_value:
        return ColdchainError(f"The file is cut: its JSON breaks off at line {line}. Export it again.")
    return ColdchainError(f"Line {line} is not valid JSON: {error.msg}.")


def is_partial(reply: Any) -> bool:
    """Whether an API's reply says that it has more to give."""
    if not isinstance(reply, dict):
        return False
    results, statistics = reply.get("results"), reply.get("statistics")
    if isinstance(results, list) and isinstance(statistics, dict):  # Logs Insights
        matched = str(statistics.get("recordsMatched", ""))
        has_more = bool(re.fullmatch(r"[\d.]+", matched)) and float(matched) > len(results)
        return has_more or reply.get("status", "Complete") != "Complete"
    return any(reply.get(key) for key in _NEXT_PAGE)


def json_objects(path: Path, markers: Collection[str], findings: Counter[str]) -> Iterator[dict[str, Any]]:
    """The objects that have one of these keys, in any wrapping.

    Those that lie where the first does are streamed. Only if the file may have others are its documents read whole.
    """
    skipped = len(_BYTE_ORDER_MARK) if head_of(path).startswith(_BYTE_ORDER_MARK) else 0
    try:
        with pa.input_stream(path) as stream:
            stream.read(skipped)
            events = ijson.parse(stream, multiple_values=True)
            key_path = next(
                (key_path for key_path, kind, value in events if kind == "map_key" and value in markers), None
            )
        if key_path is None:
            return
        keys = 0
        with pa.input_stream(path) as stream:
            stream.read(skipped)
            for found in ijson.items(stream, key_path, multiple_values=True):
                if isinstance(found, dict) and found.keys() & markers:
                    keys += sum(found.get(key) is not None for key in markers)
                    yield found
    except ijson.JSONError as error:
        for _ in json_documents(path):  # its message has the line, and knows a cut file
            pass
        raise ColdchainError(f"This is not valid JSON ({str(error).splitlines()[0]:.200}).") from error
    marked, incomplete = _count_in(path, [f'"{key}"' for key in markers], ['"PARTIAL"', '"nextPageToken"', '"errors"'])
    if marked > keys:
        for document in json_documents(path):
            yield from (found for where, found in _marked(document, markers) if where != key_path)
    if incomplete:
        findings[PARTIAL] += _says_incomplete(path, skipped)


def _says_incomplete(path: Path, skipped: int) -> bool:
    """As Jaeger's and Tempo's replies can, beside their traces."""
    with pa.input_stream(path) as stream:
        stream.read(skipped)
        return any(
            key_path == "errors.item"
            or (key_path, value) == ("status", "PARTIAL")
            or (key_path in _NEXT_PAGE and value)
            for key_path, _, value in ijson.parse(stream, multiple_values=True)
        )


def _count_in(path: Path, *groups: list[str]) -> list[int]:
    """How often each group's words come in the file, but not as keys whose value is null."""
    patterns = [re.compile(f"(?:{'|'.join(words)})(?!: ?null)".encode()) for words in groups]
    counts, rest = [0] * len(groups), b""
    with pa.input_stream(path) as stream:
        while True:
            more = stream.read(_BLOCK)
            block, comma, rest = (rest + more).rpartition(b",") if more else (rest, b"", b"")
            counts = [
                count + len(pattern.findall(block + comma)) for count, pattern in zip(counts, patterns, strict=True)
            ]
            if not more:
                return counts


def _marked(document: Any, markers: Collection[str]) -> Iterator[tuple[str, dict[str, Any]]]:
    """The outermost, each with its key path as ijson spells it."""
    stack: list[tuple[tuple[str, ...], Any]] = [((), document)]
    while stack:
        key_path, value = stack.pop()
        if isinstance(value, dict) and value.keys() & markers:
            yield ".".join(key_path), value
        elif isinstance(value, dict):
            stack += [((*key_path, key), inner) for key, inner in value.items()]
        elif isinstance(value, list):
            stack += [((*key_path, "item"), inner) for inner in value]
