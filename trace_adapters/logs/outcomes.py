"""A log's column of flags, statuses or HTTP codes → how each call ended."""

import re

import pyarrow as pa
import pyarrow.compute as pc

from coldchain.errors import ColdchainError
from coldchain.files.numbers import present
from coldchain.files.sheet import Sheet, normal_name, text_of

_HTTP_CODE = r"[1-5]\d\d"
_TRUE, _FALSE = "true|t|yes|y|1", "false|f|no|n|0"
# The first that matches holds.
_STATUSES = {
    "ok": r"ok|succe(ss|ssful|eded)|completed?|finished|done|passed|[123]\d\d( .*)?",
    "timeout": r".*(time[d_ -]*out|deadline).*|abandoned|(408|499|504)( .*)?",
    "refused": r".*(refused|throttl|reject|too[_ ]?many|rate[_ ]?(limit|exceed)).*|(429|503)( .*)?",
    "error": r".*(fail|error|exception|abort|crash|killed).*|lost|[45]\d\d( .*)?",
}
_TITLE_OF_SUCCESS = r"(.*_)?(ok|success|successful|succeeded|passed)"


def outcomes_in(sheet: Sheet, title: str) -> pa.ChunkedArray:
    """`ok`, `error`, `timeout` or `refused`. A blank is `ok`, except among HTTP codes, where it means no reply."""
    cells = pc.replace_substring_regex(pc.utf8_lower(present(text_of(sheet.table[title]))), r"\.0$", "").fill_null("")
    values = cells.unique().to_pylist()
    meanings = [*_STATUSES.items(), *_flags_of(title, values).items()]
    outcomes = []
    for value in values:
        outcome = next((name for name, pattern in meanings if re.fullmatch(pattern, value)), None)
        if outcome is None:
            problem = "does not say whether the call failed. Use true and false, HTTP codes, or ok, error and timeout."
            raise sheet.blame(pc.index(cells, value).as_py(), title, problem)
        outcomes.append(outcome)
    return pa.array(outcomes).take(pc.index_in(cells, pa.array(values)))


def _flags_of(title: str, values: list[str]) -> dict[str, str]:
    """What true, false and a blank mean in this column."""
    if any(re.fullmatch(_HTTP_CODE, value) for value in values):
        return {"error": "0|"}
    if re.fullmatch(_TITLE_OF_SUCCESS, normal_name(title)):
        return {"ok": _TRUE, "error": f"{_FALSE}|"}
    if re.search("status|result|outcome", normal_name(title)) and {"true", "false"} & set(values):
        raise ColdchainError(f"In the column {title!r}, true may mean failure or success. Rename it `failed` or `ok`.")
    return {"ok": f"{_FALSE}|", "error": _TRUE}
