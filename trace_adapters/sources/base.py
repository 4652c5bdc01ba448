"""What every source offers."""

from abc import ABC, abstractmethod
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager
from dataclasses import dataclass
from pathlib import Path

from coldchain.errors import blaming
from coldchain.files.kinds import require_data


@dataclass(frozen=True)
class SourceFile(ABC):
    """Holds only names, so it can be sent to a Dask worker."""

    name: str  # within the source
    address: str
    size: int

    @property
    def base_name(self) -> str:
        return self.name.rpartition("/")[2]

    @property
    def bytes_to_fetch(self) -> int:
        return 0

    @contextmanager
    def local(self) -> Iterator[Path]:
        """A verified copy on this machine. Whatever fails while it is read is blamed on this file."""
        with self._verified() as path, blaming(self.address):
            with path.open("rb") as file:
                require_data(file.read(1024))
            yield path

    @abstractmethod
    def _verified(self) -> AbstractContextManager[Path]: ...


class Source(ABC):
    address: str

    @abstractmethod
    def files(self, prefix: str = "") -> list[SourceFile]:
        """The files whose names start with `prefix`, sorted by name. A source that is one file has just that."""
