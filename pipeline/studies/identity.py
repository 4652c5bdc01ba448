"""Fingerprints of code, so that a study never reuses results that other code made."""

import hashlib
import sys
import types
from functools import cache
from pathlib import Path
from typing import Any

import generators
from coldchain.binaries import PACKAGE

_PLAIN = (str, bytes, int, float, complex, bool, type(None), type(Ellipsis))


@cache
def code_fingerprint() -> str:
    sources = [
        path for package in (PACKAGE, Path(generators.__file__).parent) for path in sorted(package.rglob("*.py"))
    ]
    return hashlib.sha256(b"".join(path.read_bytes() for path in sources)).hexdigest()


def rule_fingerprint(rule: object) -> str:
    """Covers a rule's code and settings, and the functions and values that it refers to, libraries aside."""
    home = (rule if isinstance(rule, type) else type(rule)).__module__
    return hashlib.sha256(repr(_contents(rule, home, {})).encode()).hexdigest()


def _contents(value: Any, home: str, open_values: dict[int, object]) -> Any:
    """Pickles name classes by address or by chance, and so differ from one process to the next. This does not."""
    if isinstance(value, _PLAIN):
        return value
    if isinstance(value, types.ModuleType):
        return value.__name__
    if id(value) in open_values:
        return "again"
    if isinstance(value, type | types.FunctionType) and value.__module__ != home and _is_library(value.__module__):
        return value.__module__, value.__qualname__
    inner = open_values | {id(value): value}
    parts = [_contents(part, home, inner) for part in _parts(value)]
    return type(value).__name__, sorted(parts, key=repr) if isinstance(value, set | frozenset) else parts


def _is_library(module: str) -> bool:
    file = getattr(sys.modules.get(module), "__file__", None)
    return module == "builtins" or bool(file and file.startswith((sys.prefix, sys.base_prefix, str(PACKAGE))))


def _parts(value: Any) -> Any:
    if isinstance(value, list | tuple | set | frozenset):
        return value
    if isinstance(value, dict):
        return value.items()
    if isinstance(value, type):
        members = {
            name: member for name, member in vars(value).items() if not name.startswith("__") or callable(member)
        }
        return value.__qualname__, value.__bases__, members
    if isinstance(value, types.FunctionType):
        used = {name: value.__globals__[name] for name in _names(value.__code__) if name in value.__globals__}
        return (
            value.__code__,
            value.__defaults__,
            value.__kwdefaults__,
            used,
            [c.cell_contents for c in value.__closure__ or ()],
        )
    if isinstance(value, types.CodeType):
        return value.co_code, value.co_names, value.co_consts
    if isinstance(value, staticmethod | classmethod | property):
        return [value.fget if isinstance(value, property) else value.__func__]
    try:
        return value.__reduce_ex__(4)
    except TypeError:  # it cannot be copied, so it is no setting
        return ()


def _names(code: types.CodeType) -> list[str]:
    return [
        *code.co_names,
        *(name for inner in code.co_consts if isinstance(inner, types.CodeType) for name in _names(inner)),
    ]
