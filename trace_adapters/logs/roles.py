"""Which column of a user's log plays which role."""

import re
import shlex
from contextlib import suppress
from dataclasses import dataclass

import pyarrow as pa
import pyarrow.compute as pc

from coldchain.errors import ColdchainError, unknown
from coldchain.files.sheet import Sheet, find_title, normal_name, text_of
from coldchain.units import MEMORY, TIME, Dimension

TEXT_ROLES = ("function", "app", "request", "task", "parents", "environment", "cold", "machine", "failed")
# Old logs may use these names for other things, so only the user can say that a column plays them.
OBSERVED_ROLES = ("observed-latency", "cold", "environment", "machine", "failed")
MOMENTS = ("time", "start", "end")
ROLES = {role: role for role in (*TEXT_ROLES, *MOMENTS, "duration", "cold-start", "memory", "observed-latency")}
# A bare `request` is more often a URL than an id.
_ENDINGS = {"request": ["_id"], "task": ["_id"]}
_LOOKALIKES = {
    "time": "time|date|^start|arriv|^ts$|^when",
    "memory": "mem|^ram",
    "request": "^(request|job|trace|workflow)(_?name)?$|(request|job|trace|workflow|execution)_?id$",
    "parents": "parent|depend",
    "cold-start": "cold|^init|setup",
    "cold": "cold",
    "environment": "^env(ironment)?(_?id)?$|(inst|instance|container|sandbox)_?id$|log_?stream|^pod",
    "observed-latency": "latency|response_?time|client_elapsed|^e2e|^rtt",
}
FLAGS = dict.fromkeys(["true", "t", "yes", "y", "1", "1.0", "cold"], True)
FLAGS |= dict.fromkeys(["false", "f", "no", "n", "0", "0.0", "warm"], False)


@dataclass(frozen=True)
class RoleColumn:
    title: str
    unit: str | None


def find_roles(sheet: Sheet, mapping: dict[str, str], function_given: bool) -> dict[str, RoleColumn]:
    found = {role: column for role in ROLES if (column := _find(sheet.table.column_names, role, mapping))}
    if not (function_given or "function" in found) or not (
        "duration" in found or ("end" in found and {"start", "time"} & set(found))
    ):
        raise ColdchainError(
            "A log needs a function, and a duration or a start and an end. Name them with --column ROLE=TITLE[:UNIT]. "
            f"Its columns are: {', '.join(sheet.table.column_names)}."
        )
    cold = found.get("cold-start")
    if cold and _unit_in(cold.title, TIME) is None and _is_flag(sheet.table[cold.title]):
        if "cold-start" in mapping:
            raise ColdchainError(
                f"The column {cold.title!r} says whether a call was cold, but cold-start is how long its setup took. "
                f"Give it the role `cold`: --column cold={cold.title}."
            )
        del found["cold-start"]
    elif cold and cold.unit is None and _is_all_warm(sheet.table[cold.title]):
        del found["cold-start"]
    return found


def likely_roles(titles: list[str], mapping: dict[str, str]) -> dict[str, set[str]]:
    """By title, for a block that may not have every column. What is wrong is said once the whole log is read."""
    roles: dict[str, set[str]] = {}
    for role in ROLES:
        with suppress(ColdchainError):
            column = _find(titles, role, mapping)
            if column:
                roles.setdefault(column.title, set()).add(role)
    return roles


def overlooked(sheet: Sheet, found: dict[str, RoleColumn], mapping: dict[str, str]) -> list[str]:
    """A warning for each unused column that looks like a role that nothing plays."""
    unused = _unused(sheet, found)
    played = {*found, *mapping, *(["time"] if found.keys() & MOMENTS else [])}
    return [
        f"The column {title!r} is not used. If it is the {role}, pass --column {role}={shlex.quote(title)}; "
        f"if not, --column {role}=."
        for role, pattern in _LOOKALIKES.items()
        for title in unused
        if role not in played
        and re.search(pattern, normal_name(title))
        and _is_flag(sheet.table[title]) == (role == "cold")
        and not _is_all_warm(sheet.table[title])
    ]


def mixed_metrics(sheet: Sheet, found: dict[str, RoleColumn]) -> int:
    """How many there are, if several. Load testers write a row for each metric of a call."""
    titles = [title for title in _unused(sheet, found) if normal_name(title) in ("metric", "metric_name")]
    count = max((pc.count_distinct(text_of(sheet.table[title])).as_py() for title in titles), default=0)
    return count if count > 1 else 0


def has_column(sheet: Sheet, role: str, mapping: dict[str, str]) -> bool:
    return any(role in roles for roles in likely_roles(sheet.table.column_names, mapping).values())


def _unused(sheet: Sheet, found: dict[str, RoleColumn]) -> list[str]:
    return [title for title in sheet.table.column_names if title not in {column.title for column in found.values()}]


def _is_flag(cells: pa.ChunkedArray) -> bool:
    return _some_values(cells) <= FLAGS.keys() and not _is_all_warm(cells)


def _is_all_warm(cells: pa.ChunkedArray) -> bool:
    """Nothing but 0 and blanks, which may be flags or times."""
    return _some_values(cells) <= {"0", "0.0"}


def _some_values(cells: pa.ChunkedArray) -> set[str]:
    if pa.types.is_nested(cells.type) or pa.types.is_duration(cells.type):
        return {str(cells.type)}
    return {text.lower() for text in cells.drop_null().unique()[:20].cast(pa.string()).to_pylist()}


def _find(titles: list[str], role: str, mapping: dict[str, str]) -> RoleColumn | None:
    """The column that the user named for a role, or else one named after it, such as `duration_ms`."""
    dimension = MEMORY if role == "memory" else TIME
    title: str | None
    if mapping.get(role) == "" or (role in OBSERVED_ROLES and role not in mapping):
        return None
    if role in mapping:
        name, _, unit = mapping[role].rpartition(":")
        if find_title(titles, mapping[role]) or not name:
            name, unit = mapping[role], ""
        title = find_title(titles, name)
        if title is None:
            raise unknown("column", name, titles)
    else:
        taken = {normal_name(name) for given in mapping.values() for name in (given, given.rpartition(":")[0])}
        endings = (
            _ENDINGS.get(role, ["", "_id"]) if role in TEXT_ROLES else ["", *(f"_{unit}" for unit in _units(dimension))]
        )
        matches = [t for t in titles if normal_name(t) in {normal_name(role) + ending for ending in endings} - taken]
        if len(matches) > 1:
            raise ColdchainError(
                f"{matches[0]!r} and {matches[1]!r} could both be the {role}. Pass --column {role}=TITLE."
            )
        if not matches:
            return None
        title, unit = matches[0], ""
    return RoleColumn(title, unit or _unit_in(title, dimension))


def _units(dimension: Dimension) -> list[str]:
    # In `latency_min`, the ending is more often a minimum than minutes.
    return [suffix for suffix in dimension.suffixes if suffix not in ("min", "m", "d")]


def _unit_in(title: str, dimension: Dimension) -> str | None:
    ending = normal_name(title).rpartition("_")[2]
    return ending if ending in _units(dimension) else None
