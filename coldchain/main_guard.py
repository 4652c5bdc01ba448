"""Worker processes import the user's script, and would each start workers of their own if nothing guards that."""

import ast
import inspect
import sys
from contextlib import suppress
from pathlib import Path

from coldchain.errors import ColdchainError


class UnguardedScriptError(ColdchainError, SystemExit):
    """Uncaught, it ends the script with its one line."""

    def __init__(self, message: str) -> None:
        SystemExit.__init__(self, message)


def require_main_guard() -> None:
    main = sys.modules["__main__"]
    script = getattr(main, "__file__", None)
    if script is None or getattr(main.__spec__, "name", "").endswith("__main__"):  # workers do not import these
        return
    frames = [frame for frame in inspect.stack(0) if frame.frame.f_locals is vars(main)]
    if frames and not _is_under_an_if(Path(script), frames[-1].lineno):
        raise UnguardedScriptError(
            f"{script}, line {frames[-1].lineno}: workers import this script, so put its work under "
            '`if __name__ == "__main__":`, or pass workers=1.'
        )


def _is_under_an_if(script: Path, line: int) -> bool:
    with suppress(OSError, SyntaxError, ValueError):  # what cannot be read is given the benefit of the doubt
        branches = [node for node in ast.walk(ast.parse(script.read_bytes())) if isinstance(node, ast.If)]
        return any(branch.lineno <= line <= (branch.end_lineno or line) for branch in branches)
    return True
