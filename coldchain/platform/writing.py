"""A platform as a file that stands alone."""

import itertools
import json
import re
from collections.abc import Callable, Iterable
from pathlib import Path

from coldchain.files.atomic import replacing_file
from coldchain.platform.keys import LISTS
from coldchain.platform.model import Platform


def write_platform(
    path: Path, platform: Platform, head: Iterable[str], note_on: Callable[[tuple[str, ...]], str]
) -> None:
    """The lines of `head` and the note on each key, if any, become comments."""
    lines = list(map(_comment, head))
    numbers = {name: itertools.count(1) for name in LISTS}
    for key_path, table in platform.tables():
        lines += ["", _heading(key_path)] if key_path else [""]
        number = [str(next(numbers[key_path[0]]))] if key_path and key_path[0] in LISTS else []
        for key, value in table.items():
            note = note_on((*key_path, *number, key))
            if note:
                lines.append(_comment(note))
            lines.append(f"{key} = {_quoted(value) if isinstance(value, str) else json.dumps(value)}")
    with replacing_file(path) as draft:
        draft.write_text("\n".join(lines) + "\n", encoding="utf-8")


def _heading(key_path: tuple[str, ...]) -> str:
    return f"[[{key_path[0]}]]" if key_path[0] in LISTS else f"[{'.'.join([key_path[0], *map(_quoted, key_path[1:])])}]"


def _quoted(text: str) -> str:
    return json.dumps(text, ensure_ascii=False).replace("\x7f", "\\u007f")


def _comment(text: str) -> str:
    return "# " + re.sub(r"[\x00-\x1f\x7f]", " ", text)
