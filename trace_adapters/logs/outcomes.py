"""A log's column of flags, statuses or HTTP codes → how each call ended."""

import re

import pyarrow as pa
import pyarrow.compute as pc

from coldchain.errors import ColdchainError
from coldchain.files.numbers import present
from coldchain.files.sheet import Sheet, normal_name, text_of

_TRUE, _FALSE = "true|t|yes|y|1", "false|f|no|n|0"
# The first that matches holds.
_WORDS = {
    "ok": r"ok|succe(ss|ssful|eded)|completed?|finished|done|passed|none|no[_ -]?error",
    "timeout": r".*(time[d_ -]*out|deadline).*|abandoned",
    "refused": r".*(refused|throttl|reject|too[_ ]?many|rate[_ ]?(limit|exceed)).*",
    "error": r".*(fail|error|exception|abort|crash|killed).*|lost",
}
_HTTP_CODES = {"ok": "[23]\\d\\d", "timeout": "408|499|504", "refused": "429|503", "error": "[45]\\d\\d"}
_TITLE_OF_SUCCESS = r"(^|_)(is)?(ok|success|successful|succeeded|passed|completed?|finished|done)(_|$)"
_TITLE_OF_FAILURE = r"fail|err(or)?|exception|time_?d?_?out|throttl|refus|reject"


def outcomes_in(sheet: Sheet, title: str) -> pa.ChunkedArray:
    """Each is `ok`, `error`, `timeout` or `refused`."""
    cells = pc.replace_substring_regex(pc.utf8_lower(present(text_of(sheet.table[title]))), r"\.0$", "").fill_null("")
    values = cells.unique().to_pylist()
    meanings = [*_WORDS.items(), *_numbers_and_flags(title, values)]
    outcomes = []
    for value in values:
        outcome = next((name for name, pattern in meanings if re.fullmatch(pattern, value)), None)
        if outcome is None:
            problem = "does not say whether the call failed. Use true and false, HTTP codes, or ok, error and timeout."
            raise sheet.blame(pc.index(cells, value).as_py(), title, problem)
        outcomes.append(outcome)
    return pa.array(outcomes).take(pc.index_in(cells, pa.array(values)))


def _numbers_and_flags(title: str, values: list[str]) -> list[tuple[str, str]]:
    """What they and a blank mean, which depends on the column."""
    name = normal_name(re.sub("(?<=[a-z])(?=[A-Z])", "_", title))
    if re.search("exit|return_?code", name):
        return [("ok", "0|"), ("error", r"-?\d+")]
    codes = [(outcome, f"({pattern})( .*)?") for outcome, pattern in _HTTP_CODES.items()]
    if any(re.fullmatch(codes[0][1], value) for value in values):
        return [*codes, ("error", "0|")]  # no reply
    means_success, means_failure = (bool(re.search(words, name)) for words in (_TITLE_OF_SUCCESS, _TITLE_OF_FAILURE))
    if means_success == means_failure and any(re.fullmatch(_TRUE, value) for value in values):
        raise ColdchainError(f"In the column {title!r}, true or 1 may mean failure or success. Rename it failed or ok.")
    if means_success:
        return [*codes, ("ok", _TRUE), ("error", f"{_FALSE}|")]
    return [*codes, ("ok", f"{_FALSE}|"), ("error", _TRUE)]
