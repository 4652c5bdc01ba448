"""Large files, a piece at a time."""

import shutil
import tarfile
from collections.abc import Callable, Iterator
from pathlib import Path, PurePosixPath

import pyarrow as pa

from coldchain.files.kinds import require_text
from trace_adapters.sources.base import SourceFile
from trace_adapters.sources.folder import LocalFile

_ARCHIVES = (".tar", ".tar.gz", ".tgz", ".tar.xz", ".tar.bz2")


def line_blocks(path: Path, size: int = 8 << 20) -> Iterator[bytes]:
    """Whole lines, about `size` bytes at a time. The extension may name a compression."""
    with pa.input_stream(path) as stream:
        rest = require_text(stream.read(size)).removeprefix(b"\xef\xbb\xbf")
        while more := stream.read(size):
            lines, newline, rest = rest.rpartition(b"\n")
            if lines.strip():
                yield lines + newline
            rest += more
        if rest.strip():
            yield rest


def unpacked(files: list[SourceFile], wanted: Callable[[str], object], scratch: Path) -> list[SourceFile]:
    """The files with wanted names or, if there are none, the wanted members of the archives among them."""
    archives = [file for file in files if file.name.lower().endswith(_ARCHIVES)]
    if loose := [file for file in files if file not in archives and wanted(file.base_name)]:
        return loose
    members: list[SourceFile] = []
    for archive in [archive for archive in archives if wanted(archive.base_name)] or archives:
        with archive.local() as path, tarfile.open(path, "r|*") as tar:
            for member in tar:
                name = PurePosixPath(member.name).name
                if member.isfile() and not name.startswith(".") and wanted(name) and (data := tar.extractfile(member)):
                    target = scratch / f"member-{len(members)}{PurePosixPath(name).suffix}"
                    with target.open("wb") as copy:
                        shutil.copyfileobj(data, copy)
                    members.append(LocalFile(name, f"{archive.address}: {name}", member.size, target))
    return members
