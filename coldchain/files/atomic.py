"""Outputs appear whole or not at all, and never replace what coldchain did not write."""

import errno
import os
import secrets
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from coldchain.errors import ColdchainError

# Lists what we wrote into a folder. Anything else in there is the user's.
MANIFEST = ".coldchain"
_LITTER = {MANIFEST, ".DS_Store", "Thumbs.db"}


@contextmanager
def replacing_file(path: Path) -> Iterator[Path]:
    """Yield a draft beside `path`, which takes its place if the block succeeds."""
    if path.exists() and not path.is_file():
        raise ColdchainError(f"{path} is not a regular file. Give a file name to write to.")
    target = path.resolve()
    draft = _beside(target, "draft")
    with _explaining(path):
        target.parent.mkdir(parents=True, exist_ok=True)
        try:
            draft.touch()
            yield draft
            draft.replace(target)
        finally:
            draft.unlink(missing_ok=True)


@contextmanager
def replacing_folder(path: Path) -> Iterator[Path]:
    """Yield an empty draft folder, which takes the place of `path` if the block succeeds."""
    require_replaceable(path)
    target = path.resolve()
    draft, retired = _beside(target, "draft"), _beside(target, "old")
    with _explaining(path):
        draft.mkdir(parents=True)
        try:
            yield draft
            (draft / MANIFEST).write_text("".join(f"{name}\n" for name in _files(draft)), encoding="utf-8")
            require_replaceable(path)
            if target.exists():
                target.rename(retired)
            draft.rename(target)
        finally:
            if retired.exists() and not target.exists():
                retired.rename(target)
            shutil.rmtree(draft, ignore_errors=True)
            shutil.rmtree(retired, ignore_errors=True)


def require_replaceable(folder: Path) -> None:
    if not folder.exists():
        return
    if not folder.is_dir():
        raise ColdchainError(f"{folder} is a file, but this output is a folder. Choose another name.")
    if folder.resolve() == Path.cwd():
        raise ColdchainError("The output replaces a whole folder, so it cannot be the current one. Name a new folder.")
    manifest = folder / MANIFEST
    ours = set(manifest.read_text(encoding="utf-8").splitlines()) if manifest.is_file() else set()
    if foreign := next((name for name in _files(folder) if name not in ours), None):
        raise ColdchainError(f"{folder} holds {foreign}, which coldchain did not write there. Choose another folder.")


def _files(folder: Path) -> Iterator[str]:
    for path in folder.rglob("*"):
        if (path.is_symlink() or not path.is_dir()) and path.name not in _LITTER:
            yield path.relative_to(folder).as_posix()


def _beside(target: Path, role: str) -> Path:
    return target.with_name(f".{target.name[:100]}.{secrets.token_hex(4)}.{role}")


@contextmanager
def _explaining(path: Path) -> Iterator[None]:
    """Name the output, not its draft, when the disk refuses a write."""
    try:
        yield
    except OSError as error:
        about_output = error.filename is None or str(error.filename).endswith(".draft")
        if error.errno in (errno.ENOSPC, errno.EDQUOT, errno.EFBIG, errno.EROFS) or (error.errno and about_output):
            raise ColdchainError(
                f"Cannot write {path}: {os.strerror(error.errno or 0)}. Nothing was replaced."
            ) from error
        raise
