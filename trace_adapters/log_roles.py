"""Which column of a user's log plays which role."""

import re
from dataclasses import dataclass

import pyarrow as pa
import pyarrow.compute as pc

from coldchain.errors import ColdchainError, unknown
from coldchain.files.sheet import Sheet, find_title, normal_name
from coldchain.units import MEMORY, TIME

TEXT_ROLES = ("function", "app", "request", "task", "parents")
MOMENTS = ("time", "start", "end")
ROLES = {role: role for role in (*TEXT_ROLES, *MOMENTS, "duration", "cold-start", "memory")}
# A bare `request` is more often a URL than an id.
_ENDINGS = {"request": ["_id"], "task": ["_id"]}
_LOOKALIKES = {
    "time": "time|date|^start|arriv|^ts$|^when",
    "memory": "mem|^ram",
    "request": "request|^job|^trace|workflow",
    "parents": "parent|depend",
    "cold-start": "cold|^init|setup",
}
_FLAGS = pa.array(["true", "false", "yes", "no", "0", "1"])


@dataclass(frozen=True)
class Column:
    title: str
    unit: str | None


def find_roles(sheet: Sheet, mapping: dict[str, str]) -> dict[str, Column]:
    found = {role: column for role in ROLES if (column := _find(sheet, role, mapping))}
    if "function" not in found or not ("duration" in found or ("end" in found and {"start", "time"} & set(found))):
        raise ColdchainError(
            "A log needs a function, and a duration or a start and an end. Name them with --column ROLE=TITLE[:UNIT]. "
            f"Its columns are: {', '.join(sheet.table.column_names)}."
        )
    if (cold := found.get("cold-start")) and cold.unit is None and _is_flag(sheet.table[cold.title]):
        del found["cold-start"]  # it says whether a call was cold, not for how long
    return found


def overlooked(sheet: Sheet, found: dict[str, Column], mapping: dict[str, str]) -> list[str]:
    """A warning for each unused column that looks like a role that nothing plays."""
    unused = [title for title in sheet.table.column_names if title not in {column.title for column in found.values()}]
    played = {*found, *mapping, *(["time"] if found.keys() & MOMENTS else [])}
    return [
        f"The column {title!r} is not used. If it is the {role}, pass --column {role}={title}; if not, "
        f"--column {role}=."
        for role, pattern in _LOOKALIKES.items()
        for title in unused
        if role not in played and re.search(pattern, normal_name(title)) and not _is_flag(sheet.table[title])
    ]


def _is_flag(cells: pa.ChunkedArray) -> bool:
    if pa.types.is_nested(cells.type):
        return False
    return bool(pc.all(pc.is_in(pc.utf8_lower(cells[:1000].drop_null().cast(pa.string())), _FLAGS)).as_py())


def _find(sheet: Sheet, role: str, mapping: dict[str, str]) -> Column | None:
    """The column that the user named for a role, or else one named after it, such as `duration_ms`."""
    titles, suffixes = sheet.table.column_names, (MEMORY if role == "memory" else TIME).suffixes
    # In `latency_min`, the ending is more often a minimum than minutes.
    units = [suffix for suffix in suffixes if suffix not in ("min", "m", "d")]
    title: str | None
    if mapping.get(role) == "":
        return None
    if role in mapping:
        name, _, unit = mapping[role].rpartition(":")
        if find_title(titles, mapping[role]) or not name:
            name, unit = mapping[role], ""
        if (title := find_title(titles, name)) is None:
            raise unknown("column", name, titles)
    else:
        taken = {normal_name(name) for given in mapping.values() for name in (given, given.rpartition(":")[0])}
        endings = _ENDINGS.get(role, ["", "_id"]) if role in TEXT_ROLES else ["", *(f"_{unit}" for unit in units)]
        matches = [t for t in titles if normal_name(t) in {normal_name(role) + ending for ending in endings} - taken]
        if len(matches) > 1:
            raise ColdchainError(
                f"{matches[0]!r} and {matches[1]!r} could both be the {role}. Pass --column {role}=TITLE."
            )
        if not matches:
            return None
        title, unit = matches[0], ""
    ending = normal_name(title).rpartition("_")[2]
    return Column(title, unit or (ending if ending in units else None))
