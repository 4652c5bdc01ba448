"""A trace on disk. A SHA256SUM file beside it is checked."""

import hashlib
import re
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

from coldchain.errors import ColdchainError, blaming
from coldchain.files.atomic import MANIFEST, real_path
from trace_adapters.sources.base import Source, SourceFile


@dataclass(frozen=True)
class LocalFile(SourceFile):
    path: Path
    sha256: str | None = None

    @contextmanager
    def _verified(self) -> Iterator[Path]:
        if self.sha256:
            with self.path.open("rb") as file:
                if hashlib.file_digest(file, "sha256").hexdigest() != self.sha256:
                    raise ColdchainError(f"{self.address} fails its SHA256SUM: it is cut or corrupt. Fetch it again.")
        yield self.path


class Folder(Source):
    def __init__(self, path: Path) -> None:
        if not real_path(path).exists():
            raise ColdchainError(f"{path} does not exist.")
        self.address = str(path)
        self._path = path
        sums = path / "SHA256SUM"
        with blaming(sums):
            listed = sums.read_text(encoding="utf-8") if sums.is_file() else ""
        self._sums = {name: digest for digest, name in re.findall(r"^([0-9a-f]{64}) [ *](.+)$", listed, re.MULTILINE)}

    def files(self, prefix: str = "") -> list[SourceFile]:
        if not self._path.is_dir():
            return [self._file(self._path.name, self._path)]
        inside = (self._path / prefix.rpartition("/")[0]).rglob("*")
        named = sorted((path.relative_to(self._path).as_posix(), path) for path in inside if path.is_file())
        # A profile or a run may have been written inside its own source.
        ours = tuple(
            name.removesuffix(path.name)
            for name, path in named
            if name.endswith(("/profile.json", "/study.json")) and path.with_name(MANIFEST).exists()
        )
        named = [(name, path) for name, path in named if not name.startswith(ours) and "/." not in f"/{name}"]
        return [self._file(name, path) for name, path in named if name.startswith(prefix)]

    def _file(self, name: str, path: Path) -> LocalFile:
        return LocalFile(name, str(path), path.stat().st_size, path.resolve(), self._sums.get(name))


def local_files(source: object) -> list[Path]:
    """The source and every file in it, since each may be a link to elsewhere. Nothing, if it is not on this disk."""
    if not isinstance(source, str | Path) or not Path(source).exists():
        return []
    return [Path(source), *(Path(file.address) for file in Folder(Path(source)).files())]
