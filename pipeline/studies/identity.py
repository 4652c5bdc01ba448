"""Fingerprints of code, so that a study never reuses results that other code made."""

import dis
import hashlib
import re
import site
import sys
import sysconfig
import types
from collections.abc import Iterator
from functools import cache, cached_property
from importlib.util import find_spec
from pathlib import Path
from typing import Any

import generators
from coldchain.binaries import PACKAGE

_PLAIN = (str, bytes, int, float, complex, bool, type(None), type(Ellipsis))
_LIBRARIES = (*map(sysconfig.get_path, ("stdlib", "purelib", "platlib")), site.getusersitepackages(), str(PACKAGE))
# Names through which code reaches data or other code while it runs.
_REACHES_OUT = re.compile(
    r"open|read\w*|load\w*|fromfile|genfromtxt|memmap|connect|urlopen|exec|eval|globals|__import__|import_module|run_path"
)


class _UnsureError(Exception):
    """The rule depends on something that a fingerprint cannot hold."""


@cache
def code_fingerprint() -> str:
    sources = [
        path for package in (PACKAGE, Path(generators.__file__).parent) for path in sorted(package.rglob("*.py"))
    ]
    return hashlib.sha256(b"".join(path.read_bytes() for path in sources)).hexdigest()


def rule_fingerprint(rule: object) -> str | None:
    """Covers a rule's code and settings, and all that it refers to, libraries aside. None if that is not sure."""
    home = (rule if isinstance(rule, type) else type(rule)).__module__
    try:
        return hashlib.sha256(repr(_contents(rule, home, {})).encode()).hexdigest()
    except (_UnsureError, RecursionError):
        return None


def _contents(value: Any, home: str, open_values: dict[int, object]) -> Any:
    """Pickles name classes by address or by chance, and so differ from one process to the next. This does not."""
    if isinstance(value, _PLAIN):
        return value
    if id(value) in open_values:
        return "again"
    if isinstance(value, types.ModuleType) and _is_library(value.__name__):
        return value.__name__
    if isinstance(value, type | types.FunctionType) and value.__module__ != home and _is_library(value.__module__):
        if _REACHES_OUT.fullmatch(value.__name__):
            raise _UnsureError
        if "<locals>" not in value.__qualname__:  # a library's inner function may hold the user's
            return value.__module__, value.__qualname__
    inner = open_values | {id(value): value}
    parts = [_contents(part, home, inner) for part in _parts(value)]
    return type(value).__name__, sorted(parts, key=repr) if isinstance(value, set | frozenset) else parts


def _is_library(module: str | None) -> bool:
    package = (module or "").partition(".")[0]
    if package in sys.stdlib_module_names:
        return True
    if package in sys.modules:
        file = getattr(sys.modules[package], "__file__", None)
    else:
        spec = package and find_spec(package)
        file = spec and spec.origin
    return bool(file and file.startswith(_LIBRARIES))


def _parts(value: Any) -> Any:
    if type(value) in (list, tuple, set, frozenset):
        return value
    if type(value) is dict or isinstance(value, types.MappingProxyType):
        return value.items()
    if isinstance(value, types.ModuleType):
        return [{name: member for name, member in vars(value).items() if not name.startswith("__")}]
    if isinstance(value, type):
        members = {
            name: member
            for name, member in vars(value).items()
            if (not name.startswith("__") or callable(member)) and name != "_abc_impl"
        }
        return value.__qualname__, value.__bases__, members
    if isinstance(value, types.FunctionType):
        used = {name: value.__globals__[name] for name in _names(value.__code__) if name in value.__globals__}
        cells = [cell.cell_contents for cell in value.__closure__ or ()]
        return value.__code__, value.__defaults__, value.__kwdefaults__, used, cells, vars(value)
    if isinstance(value, types.CodeType):
        return value.co_code, value.co_names, value.co_consts
    if isinstance(value, property):
        return value.fget, value.fset
    if isinstance(value, cached_property):
        return [value.func]
    # Static and class methods, and functions under `functools.cache`.
    if callable(value) and hasattr(type(value), "__get__") and hasattr(value, "__wrapped__"):
        return [value.__wrapped__]
    return _pickled_parts(value)


def _pickled_parts(value: Any) -> Any:
    try:
        reduced = value.__reduce_ex__(4)
    except Exception as error:
        raise _UnsureError from error
    if not isinstance(reduced, str):
        # A container's items come last, as iterators.
        return [*reduced[:3], *(list(items or ()) for items in reduced[3:5])]
    if _REACHES_OUT.fullmatch(reduced) or not _is_library(getattr(value, "__module__", type(value).__module__)):
        raise _UnsureError
    return [reduced]


def _names(code: types.CodeType) -> Iterator[str]:
    imported = (step.argval for step in dis.get_instructions(code) if step.opname == "IMPORT_NAME")
    if any(map(_REACHES_OUT.fullmatch, code.co_names)) or not all(map(_is_library, imported)):
        raise _UnsureError
    yield from code.co_names
    for inner in code.co_consts:
        if isinstance(inner, types.CodeType):
            yield from _names(inner)
