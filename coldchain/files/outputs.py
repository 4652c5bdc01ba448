"""The one rule for outputs: none replaces an input, Python code, another kind of our outputs, or a part of one."""

import json
import os
import re
from collections.abc import Iterable
from contextlib import suppress
from fnmatch import fnmatchcase
from pathlib import Path

import pyarrow.parquet as pq

from coldchain.errors import ColdchainError
from coldchain.files.atomic import MANIFEST, listed_files, real_path

# Kinds are told from contents, so that what earlier releases wrote is known too. The first match counts.
_FOLDER_SIGNS = {
    "run": "instance.parquet",
    "profile": "profile.json",
    "schedule": "*schedule.json",
    "validation": "validation.json",
    "report": "report.html",
    "invitro export": "invocations.csv",
    "wfformat export": "job-*.json",
}
_FILE_SIGNS = {
    "csv export": rb'"job","task","family","arrival',
    "azure-2021 export": rb'"app","func","end_timestamp","duration"',
    "table of exported names": rb'"app","func","family"',
    "credit": rb"Made by coldchain from:",
    "graphml export": rb'(?s)<\?xml.*<key id="time_unit"',
    "platform": rb"# A platform (fitted|chosen) by coldchain",
    "stub": rb'"""The function that `coldchain replay` calls',
    "chrome export": rb'\{"otherData": \{"policy"',
}
# These belong to their output even where its manifest lists nothing in them.
_SUBFOLDERS = {
    "profile": ("runs", "counts", "failed"),
    "report": ("figures", "tables"),
    "validation": ("figures", "tables"),
}
# A study grows in place and has no manifest, so its parts go by name.
_STUDY_PARTS = (
    "study.json",
    "results.parquet",
    "results.csv",
    "tails.parquet",
    "report.html",
    "figures",
    "tables",
    "batches-*",
    "definition",
    "schedules",
    *(f"{name}.{suffix}" for name in ("groups", "timeline", "blame") for suffix in ("parquet", "csv")),
)


def require_free(output: str | Path, kind: str, inputs: Iterable[object] = (), only_our_own: bool = False) -> None:
    """Call this before the work that an output of `kind` needs. Inputs that are not paths are passed over.

    A file that the user named may replace one of theirs. One that they did not name is `only_our_own`.
    """
    target = real_path(output)
    another = "Choose another folder" if target.is_dir() else "Choose another name"
    for source in inputs:
        if isinstance(source, str | Path) and _would_replace(target, kind, source):
            raise ColdchainError(f"The output {output} would replace its own source, {source}. {another}.")
    for folder in target.parents:
        owner = _kind_of_folder(folder)
        if owner and _is_part(target.relative_to(folder).parts[0], folder, owner):
            raise ColdchainError(f"{output} is a part of the {owner} in {folder}. Choose another name.")
    if kind != "stub" and target.is_file() and ".py" in (target.suffix.lower(), Path(output).suffix.lower()):
        raise ColdchainError(
            f"{output} is Python code, such as a policy's, which this {kind} would destroy. {another}."
        )
    found = _kind_of_folder(target) if target.is_dir() else _kind_of_file(target)
    if found not in (None, kind):
        raise ColdchainError(
            f"{output} holds coldchain's {found}, which this {kind} would destroy. {another}, or delete it first."
        )
    if only_our_own and found is None and target.exists():
        raise ColdchainError(f"{output} is in the way of this {kind}. Move it, or choose another name.")


def _would_replace(target: Path, kind: str, source: str | Path) -> bool:
    if not (target.exists() and Path(source).exists()):
        return False
    # As typed and as resolved: a link inside the output would go with it, too.
    for spelling in (real_path(source), Path(os.path.abspath(source))):  # noqa: PTH100  (keeps links)
        if spelling.samefile(target):
            return True
        for folder in spelling.parents:
            if folder.samefile(target) and (
                kind != "study" or _is_part(spelling.relative_to(folder).parts[0], folder, kind)
            ):
                return True
    return False


def _is_part(entry: str, folder: Path, kind: str) -> bool:
    """Whether this file or subfolder belongs to the output. Some disks ignore letter case, so this does too."""
    if kind == "study":
        return any(fnmatchcase(entry.lower(), pattern) for pattern in _STUDY_PARTS)
    parts = {name.partition("/")[0].lower() for name in listed_files(folder)}
    return entry.lower() in {*parts, MANIFEST, *_SUBFOLDERS.get(kind, ())}


def _kind_of_folder(folder: Path) -> str | None:
    listed = listed_files(folder)
    if listed:
        signs = (kind for kind, sign in _FOLDER_SIGNS.items() if any(fnmatchcase(name, sign) for name in listed))
        return next(signs, "output")
    # A copy may have lost its hidden manifest.
    return next((kind for kind in ("study", "profile", "schedule") if _stamp_of(folder / f"{kind}.json") == kind), None)


def _kind_of_file(path: Path) -> str | None:
    stamp = _stamp_of(path)
    if stamp:
        return stamp if stamp == "instance" else f"{stamp} data"
    return next((kind for kind, sign in _FILE_SIGNS.items() if re.match(sign, _head(path))), None)


def _stamp_of(path: Path) -> str | None:
    head = _head(path)
    if head.startswith(b"PAR1"):
        with suppress(OSError, ValueError, KeyError, TypeError):  # someone else's, or broken
            return str(json.loads(pq.read_schema(path).metadata[b"coldchain"])["format"]).removeprefix("coldchain-")
    found = re.match(rb'\{\s*"format": "coldchain-(\w+)"', head)
    return found[1].decode() if found else None


def _head(path: Path) -> bytes:
    with suppress(OSError):
        if path.is_file():
            with path.open("rb") as file:
                return file.read(2048)
    return b""
