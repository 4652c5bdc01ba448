"""Functions' names as people type them."""

import re
import unicodedata

import pyarrow as pa
import pyarrow.compute as pc


def composed(names: pa.ChunkedArray) -> pa.ChunkedArray:
    """An accent typed as one character or as two is the same name."""
    if pa.types.is_dictionary(names.type):
        whole = names.combine_chunks()
        distinct = composed(pa.chunked_array([whole.dictionary])).combine_chunks().dictionary_encode()
        return pa.chunked_array([distinct.take(whole.indices)])
    distinct = names.unique()
    normal = pa.array([name and unicodedata.normalize("NFC", name) for name in distinct.to_pylist()], pa.string())
    return normal.take(pc.index_in(names, distinct))


def lookalike_warnings(names: pa.ChunkedArray) -> list[str]:
    """Names are exact, since platforms tell `Resize` from `resize`. But such a pair is more often a slip."""
    first: dict[str, str] = {}
    for name in names.drop_null().unique().to_pylist():
        plain = re.sub(r"[\s.]+$", "", unicodedata.normalize("NFKC", name).casefold())
        other = first.setdefault(plain, name)
        if other != name:
            return [f"{other!r} and {name!r} count as two functions. If they are one, spell them alike."]
    return []
