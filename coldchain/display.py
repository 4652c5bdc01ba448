"""How our objects and their names show in a notebook, a table or a figure."""

from collections.abc import Mapping
from html import escape

import pandas as pd

_MOST_ROWS = 40


def as_html(heading: str, tables: Mapping[str, pd.DataFrame], note: str = "") -> str:
    """`tables` are by caption. Users' text stays text, and a $ in it begins no formula."""
    parts = [f"<p><strong>{escape(line)}</strong></p>" for line in heading.splitlines()]
    for caption, table in tables.items():
        if len(table):
            if caption:
                parts.append(f"<p>{escape(caption)}</p>")
            parts.append(table.to_html(index=False, border=0, max_rows=_MOST_ROWS, na_rep="–"))
    if note:
        parts.append(f"<p><small>{escape(note)}</small></p>")
    return f'<div class="tex2jax_ignore mathjax_ignore">{"".join(parts)}</div>'


def shortened(name: object, width: int = 24) -> str:
    text = "".join(char if char.isprintable() else " " for char in str(name))
    return text if len(text) <= width else f"{text[: width // 2 - 1]}…{text[-width // 2 :]}"
