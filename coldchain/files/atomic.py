"""Outputs appear whole or not at all. `outputs.py` says which paths may be written."""

import errno
import hashlib
import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from coldchain.errors import ColdchainError
from coldchain.files.scratch import scratch_folder

# Lists what we wrote into a folder. Anything else in there is the user's.
MANIFEST = ".coldchain"
_LITTER = {MANIFEST, ".DS_Store", "Thumbs.db"}
_DRAFT = ".draft"


def real_path(path: str | Path) -> Path:
    """Absolute, with links followed. The path need not exist."""
    try:
        return Path(os.path.realpath(path, strict=True))
    except OSError as error:
        if error.errno == errno.ELOOP:
            raise ColdchainError(f"{path} leads into a loop of symbolic links. Mend or remove the link.") from error
        return Path(os.path.realpath(path))


@contextmanager
def replacing_file(path: Path) -> Iterator[Path]:
    """Yield a draft, which takes the place of `path` if the block succeeds."""
    if path.exists() and not path.is_file():
        raise ColdchainError(f"{path} is not a regular file. Give a file name to write to.")
    with _drafting(path) as (draft, target):
        draft.touch()
        yield draft
        draft.replace(target)


@contextmanager
def replacing_folder(path: Path) -> Iterator[Path]:
    """Yield an empty draft folder, which takes the place of `path` if the block succeeds."""
    require_replaceable(path)
    with _drafting(path) as (draft, target):
        draft.mkdir()
        yield draft
        (draft / MANIFEST).write_text("".join(f"{name}\n" for name in _files(draft)), encoding="utf-8")
        require_replaceable(path)
        if target.exists():
            target.rename(draft.with_name("old"))
        draft.rename(target)


def listed_files(folder: Path) -> list[str]:
    """What coldchain wrote into the folder, if anything."""
    manifest = folder / MANIFEST
    return manifest.read_text(encoding="utf-8", errors="replace").splitlines() if manifest.is_file() else []


def require_replaceable(folder: Path) -> None:
    if not folder.exists():
        return
    if not folder.is_dir():
        raise ColdchainError(f"{folder} is a file, but this output is a folder. Choose another name.")
    if real_path(folder) == Path.cwd():
        raise ColdchainError("The output replaces a whole folder, so it cannot be the current one. Name a new folder.")
    ours = set(listed_files(folder))
    foreign = next((name for name in _files(folder) if name not in ours), None)
    if foreign:
        raise ColdchainError(f"{folder} holds {foreign}, which coldchain did not write there. Choose another folder.")


def _files(folder: Path) -> Iterator[str]:
    for path in folder.rglob("*"):
        if (path.is_symlink() or not path.is_dir()) and path.name not in _LITTER:
            yield path.relative_to(folder).as_posix()


@contextmanager
def _drafting(path: Path) -> Iterator[tuple[Path, Path]]:
    """A place for the draft on the target's own disk, and the target."""
    target = real_path(path)

    def restore(work: Path) -> None:
        # A write that stopped between its two renames holds the only copy of the old output.
        if (work / "old").exists() and (work / "new").exists() and not target.exists():
            (work / "old").rename(target)

    prefix = f".{target.name[:40]}.{hashlib.sha256(os.fsencode(target.name)).hexdigest()[:8]}."
    with _explaining(path):
        target.parent.mkdir(parents=True, exist_ok=True)
        with scratch_folder(target.parent, prefix, _DRAFT, restore) as work:
            yield work / "new", target


@contextmanager
def _explaining(path: Path) -> Iterator[None]:
    """Name the output, not its draft, when the disk refuses a write."""
    try:
        yield
    except OSError as error:
        about_output = error.filename is None or _DRAFT in str(error.filename)
        if error.errno in (errno.ENOSPC, errno.EDQUOT, errno.EFBIG, errno.EROFS) or (error.errno and about_output):
            raise ColdchainError(
                f"Cannot write {path}: {os.strerror(error.errno or 0)}. Nothing was replaced."
            ) from error
        raise
