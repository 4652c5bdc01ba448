"""Ties the compiled modules to the source they were built from. setup.py runs this file too."""

import hashlib
import sys
from functools import cache
from importlib import import_module
from importlib.machinery import EXTENSION_SUFFIXES
from pathlib import Path

PACKAGE = Path(__file__).parent
STAMP = "built_from.txt"
JOINED = "coldchain.simulator._joined"


def source_fingerprint() -> str:
    digest = hashlib.sha256()
    for header in sorted(PACKAGE.rglob("*.pxd")):
        digest.update(header.read_bytes() + header.with_suffix(".py").read_bytes())
    return digest.hexdigest()


@cache
def is_compiled() -> bool:
    return any((PACKAGE / "simulator" / f"_joined{suffix}").exists() for suffix in EXTENSION_SUFFIXES)


def joined_modules() -> dict[str, Path]:
    """The simulator's compiled modules, by name. They are built as one, so that calls between them can be inlined."""
    headers = sorted((PACKAGE / "simulator").rglob("*.pxd"))
    return {".".join(header.relative_to(PACKAGE.parent).with_suffix("").parts): header for header in headers}


def use_joined_modules() -> None:
    if is_compiled():
        sys.modules.update(dict.fromkeys(joined_modules(), import_module(JOINED)))


def refuse_stale_binaries() -> None:
    stamp = PACKAGE / STAMP
    if is_compiled() and not (stamp.exists() and stamp.read_text() == source_fingerprint()):
        raise ImportError(
            "coldchain's engine was edited after it was compiled. Rebuild it with `make build` or `pip install -e .`",
            name="coldchain",
        )
