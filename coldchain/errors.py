"""What coldchain raises and warns of."""

import csv
import difflib
import inspect
import lzma
import tarfile
import warnings
import zipfile
import zlib
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from typing import Self, TypeVar
from xml.etree.ElementTree import ParseError

Choice = TypeVar("Choice")
_OUR_PACKAGES = ("coldchain", "generators", "pipeline", "trace_adapters")
# PyArrow reports bad bytes as OSError without an errno, or as its own kinds of the first three.
_PARSER_ERRORS = (
    ValueError,
    TypeError,
    NotImplementedError,
    OSError,
    EOFError,
    RecursionError,
    csv.Error,
    tarfile.TarError,
    lzma.LZMAError,
    zipfile.BadZipFile,
    ParseError,
    zlib.error,
)


class ColdchainError(ValueError):
    """A mistake that the user can mend. The message names the culprit and the fix."""


class NoRoomError(ColdchainError):
    """The machines are too small or too few for the run to begin, or to end."""


class ColdchainWarning(UserWarning):
    """The result stands, but may not mean what the user thinks."""

    topic = ""  # shared by warnings that say the same with other figures


class RareTailWarning(ColdchainWarning):
    """There are too few jobs for p99.9, which matters only to those who read it."""


class ShortSetupWarning(ColdchainWarning):
    """Setups are too short to matter, which is no fault in a replay of what was measured."""


class Caveat(str):
    """Its text, with a `kind` for code to go by."""

    kind: str

    def __new__(cls, kind: str, text: str) -> Self:
        caveat = super().__new__(cls, text)
        caveat.kind = kind
        return caveat

    def __reduce__(self) -> tuple[type, tuple[str, str]]:
        return Caveat, (self.kind, str(self))


def warn(message: str, kind: type[ColdchainWarning] = ColdchainWarning, *, topic: str = "") -> None:
    warning = kind(str(message))
    warning.topic = message.kind if isinstance(message, Caveat) else topic or message
    warnings.warn(warning, stacklevel=_depth_of_caller())


def _depth_of_caller() -> int:
    """So that a warning points at the user's line, and not at ours."""
    frame, depth = inspect.currentframe(), 0
    while frame and frame.f_globals.get("__name__", "").partition(".")[0] in _OUR_PACKAGES:
        frame, depth = frame.f_back, depth + 1
    return depth


def unknown(kind: str, name: object, known: Iterable[str]) -> ColdchainError:
    names = list(known)
    close = difflib.get_close_matches(str(name).lower()[:100], names, n=1)
    advice = f"Did you mean {close[0]!r}?" if close else f"Choose from: {', '.join(names)}."
    return ColdchainError(f"Unknown {kind} {name!r}. {advice}")


def choose(kind: str, name: str, table: Mapping[str, Choice]) -> Choice:
    """Look a name up as people type it: in any case, with `_` for `-`."""
    key = str(name).strip().lower().replace("_", "-")
    if key not in table:
        raise unknown(kind, name, table)
    return table[key]


@contextmanager
def blaming(culprit: object, if_undecodable: str = "Save it as UTF-8.") -> Iterator[None]:
    """Put a file's name before our own errors, and turn a parser's complaints into ours."""
    try:
        yield
    except UnicodeDecodeError as error:
        raise ColdchainError(f"{culprit}: this is not {error.encoding} text. {if_undecodable}") from error
    except ColdchainError as error:
        if str(error).startswith(str(culprit)):
            raise
        raise ColdchainError(f"{culprit}: {error}") from error
    except _PARSER_ERRORS as error:
        is_arrows = type(error).__module__.startswith("pyarrow")
        is_a_bug = isinstance(error, TypeError | NotImplementedError) and not is_arrows
        if is_a_bug or (isinstance(error, OSError) and error.errno is not None):
            raise
        reason = str(error).strip().partition("\n")[0][:300]
        raise ColdchainError(
            f"{culprit}: cannot be read. It may be cut, corrupt or of another kind ({reason})."
        ) from error
