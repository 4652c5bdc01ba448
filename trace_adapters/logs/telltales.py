"""Columns with no role which show that not every row of a log is one ordinary call."""

import re
from collections import Counter

import pyarrow as pa
import pyarrow.compute as pc

from coldchain.files.sheet import normal_name, text_of
from coldchain.profile.doubts import FAILED_CALLS, SAMPLED, SEQUENCES

# By finding: the titles that can show it, and the cells that do.
_SIGNS = {
    SAMPLED: (
        r"(.*_)?(item_?count|sampl(e|ing)_?(rate|interval|count))|count|calls|invocations",
        r"^([2-9]|[1-9]\d+)([.,]\d*)?$|^0[.,]\d*[1-9]",
    ),
    FAILED_CALLS: (r"(.*_)?(status|result)(_?code)?|http_?code", r"^[45]\d\d$|fail|error|time_?d?_?out|abort"),
    SEQUENCES: (r"annotations_kind", r"^sequence$"),
}


def telltale_rows(unused: dict[str, pa.ChunkedArray]) -> Counter[str]:
    counts = Counter[str]()
    for title, cells in unused.items():
        for finding, (titles, pattern) in _SIGNS.items():
            if re.fullmatch(titles, normal_name(title)) and not pa.types.is_nested(cells.type):
                texts = text_of(cells)
                # Among HTTP's codes, 0 is no reply. Among exit codes it is success.
                has_http_codes = finding == FAILED_CALLS and pc.index(texts, "200").as_py() >= 0
                matches = pc.match_substring_regex(
                    texts, f"{pattern}|^0$" if has_http_codes else pattern, ignore_case=True
                )
                counts[finding] = max(counts[finding], pc.sum(matches).as_py() or 0)
    return counts
