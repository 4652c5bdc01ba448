"""Large files, a piece at a time."""

import re
import shutil
import tarfile
import tempfile
import zipfile
from collections.abc import Callable, Generator, Iterator
from pathlib import Path, PurePosixPath
from typing import IO

import pyarrow as pa

from coldchain.errors import warn
from coldchain.files.kinds import require_text
from trace_adapters.sources.base import ARCHIVES, SourceFile
from trace_adapters.sources.folder import LocalFile


def plain_name(name: str) -> str:
    """In lower case, and without the extension of a compression."""
    return re.sub(r"\.(gz|bz2|zst|lz4)$", "", name.lower())


def line_blocks(path: Path, size: int = 8 << 20, skip: int = 0) -> Generator[bytes]:
    """Whole lines after the first `skip`, about `size` bytes at a time. The extension may name a compression."""
    with pa.input_stream(path) as stream:
        rest = stream.read(size).removeprefix(b"\xef\xbb\xbf")
        if rest.strip():
            require_text(rest)
        for _ in range(skip):
            rest = rest.partition(b"\n")[2]
        while more := stream.read(size):
            lines, newline, rest = rest.rpartition(b"\n")
            if lines.strip():
                yield lines + newline
            rest += more
        if rest.strip():
            yield rest


def unpacked(files: list[SourceFile], wanted: Callable[[str], object], scratch: Path) -> list[SourceFile]:
    """The files with wanted names or, if there are none, the wanted members of the archives among them."""
    archives = [file for file in files if file.name.lower().endswith(ARCHIVES)]
    loose = [file for file in files if wanted(file.name) and not file.name.lower().endswith(ARCHIVES)]
    if loose:
        if archives:  # often the download that the others came from, and then its rows would count twice
            more = f" and {len(archives) - 1:,} more" if len(archives) > 1 else ""
            warn(f"The archive {archives[0].name}{more} is left out, since there are unpacked files beside it.")
        return loose
    return [
        member
        for archive in [archive for archive in archives if wanted(archive.name)] or archives
        for member in _extracted(archive, wanted, Path(tempfile.mkdtemp(dir=scratch)))
    ]


def _extracted(archive: SourceFile, wanted: Callable[[str], object], folder: Path) -> Iterator[SourceFile]:
    with archive.local() as path:
        for number, (name, data) in enumerate(_members(path)):
            if wanted(name) and not PurePosixPath(name).name.startswith("."):
                # The archive chooses the names, so they never become paths.
                target = folder / f"{number}{PurePosixPath(name).suffix}"
                with target.open("wb") as copy:
                    shutil.copyfileobj(data, copy)
                yield LocalFile(
                    name, f"{archive.address}: {name}", target.stat().st_size, target, encoding=archive.encoding
                )


def _members(path: Path) -> Iterator[tuple[str, IO[bytes]]]:
    if path.suffix.lower() == ".zip":
        with zipfile.ZipFile(path) as archive:
            yield from ((item.filename, archive.open(item)) for item in archive.infolist() if not item.is_dir())
    else:
        with tarfile.open(path, "r|*") as tar:
            yield from ((item.name, data) for item in tar if item.isfile() and (data := tar.extractfile(item)))
