"""What every source offers."""

import io
import shutil
from abc import ABC, abstractmethod
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager
from dataclasses import dataclass, field, replace
from pathlib import Path

import pyarrow as pa

from coldchain.errors import blaming
from coldchain.files.kinds import require_data
from coldchain.files.scratch import scratch_folder

ARCHIVES = (".tar", ".tar.gz", ".tgz", ".tar.xz", ".tar.bz2", ".zip")


@dataclass(frozen=True)
class SourceFile(ABC):
    """Holds only names, so it can be sent to a Dask worker."""

    name: str  # within the source
    address: str
    size: int
    encoding: str | None = field(default=None, kw_only=True)  # of its text, if that is not UTF-8

    @property
    def base_name(self) -> str:
        return self.name.rpartition("/")[2]

    @property
    def bytes_to_fetch(self) -> int:
        return 0

    @contextmanager
    def local(self) -> Iterator[Path]:
        """A verified copy on this machine, with any text in UTF-8. Whatever fails while it is read is blamed on it."""
        with self._verified() as path, blaming(self.address, "Save it as UTF-8, or give its --encoding."):
            with path.open("rb") as file:
                require_data(file.read(1024))
            if self.encoding is None or self.name.lower().endswith((*ARCHIVES, ".parquet", ".parquet.gz")):
                yield path
                return
            with scratch_folder() as scratch, pa.input_stream(path) as stream:
                with (scratch / "text").open("w", encoding="utf-8", newline="") as copy:
                    shutil.copyfileobj(io.TextIOWrapper(stream, self.encoding, newline=""), copy)
                yield scratch / "text"

    @abstractmethod
    def _verified(self) -> AbstractContextManager[Path]: ...


class Source(ABC):
    address: str

    @abstractmethod
    def files(self, prefix: str = "") -> list[SourceFile]:
        """The files whose names start with `prefix`, sorted by name. A source that is one file has just that."""


class EncodedSource(Source):
    """A source whose text is in that encoding."""

    def __init__(self, source: Source, encoding: str) -> None:
        self.address, self._source, self._encoding = source.address, source, encoding

    def files(self, prefix: str = "") -> list[SourceFile]:
        return [replace(file, encoding=self._encoding) for file in self._source.files(prefix)]


def in_encoding(source: Source, encoding: str) -> Source:
    return source if encoding == "utf-8-sig" else EncodedSource(source, encoding)
