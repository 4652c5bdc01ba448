"""Results in readable units."""

import math
import re
from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

import pandas as pd

from coldchain.display import shortened
from coldchain.errors import ColdchainError, unknown
from coldchain.results.metrics import COSTS, PARTS_OF_LATENCY, PLATFORM_PARTS, SCHEMA, TIMES
from coldchain.units import (
    ABSTRACT,
    as_text,
    exact_time,
    format_memory,
    format_number,
    format_share,
    format_time,
    idle_memory_axis,
)
from pipeline.reports.markup import latex_table
from pipeline.studies.findings import Findings
from pipeline.studies.statistics import failed_shares
from pipeline.studies.study import Study
from pipeline.studies.tables import case_table, latency_table

MONTHLY = "cost_per_30_days"
_LATENCIES = ("mean", "p50", "p95", "p99", "max")
_TIMES = {*TIMES, *PARTS_OF_LATENCY, "total"} - {"keep_alive", "slo"}
_WORST_GROUPS, _TELLING_COUNT = 8, 20
_MOST_GROUPS, _MOST_INTERVALS = 20, 200
_MAIN = (*_LATENCIES, "failed", "cold_starts", "conversions", "cold_tasks", "slo_misses", "cost", MONTHLY, "saturated")
_SETTINGS = ("platform", "machines", "capacity", "keep_alive", "knowledge", "seed")
_OF_THE_CHEAPEST = (
    "confirmed",
    "machines",
    "keep_alive",
    "families",
    "p95",
    "p99",
    "failed",
    "slo_misses",
    "base_cost",
    "cost",
)
_TITLES = {"slo_misses": "misses", "saturated": "note", MONTHLY: "per 30 days"}


def readable(results: pd.DataFrame | Study, columns: Sequence[str] | None = None) -> pd.DataFrame:
    """A study, or the results of `simulate` or `size`, as text with units: `1.25 s`, `16GiB`, `0.4%`.

    It shows the main `columns`, any setting that varies and any column that you added. The results stay as they are.
    For a study, `columns` are the figures to show beside each case and policy, with their intervals.
    """
    if isinstance(results, Study):
        return latency_table(Findings(results)) if columns is None else case_table(Findings(results), columns)
    if "time_unit" not in results or results["time_unit"].nunique() != 1:
        raise ColdchainError(
            "This table has no one `time_unit`. Pass a study, or whole results, and choose with columns=[…]."
        )
    table = pd.DataFrame(index=results.index)
    columns = list(columns or _usual_columns(results))
    if _TIMES & set(columns) and "failed" not in columns and failed_shares(results).any():
        columns.append("failed")  # no latency is shown without it
    for name in columns:
        if name not in results:
            raise unknown("column", name, map(str, results.columns))
        title, show = _column(results, name)
        table[title] = [show(cell) if _is_given(cell) else "" if name == "saturated" else "–" for cell in results[name]]
    return table


def worst_groups(groups: pd.DataFrame, count: int = _WORST_GROUPS) -> pd.DataFrame:
    """The rows of those with the highest p99 under any policy, the worst first. Tiny groups come last."""
    own = groups.groupby("group", dropna=False, sort=False)
    keys = pd.DataFrame({"tiny": own["count"].transform("max") < _TELLING_COUNT, "p99": -own["p99"].transform("max")})
    ordered = groups.loc[keys.assign(group=own.ngroup()).sort_values(["tiny", "p99", "group"], kind="stable").index]
    return ordered[(~ordered["group"].duplicated()).cumsum() <= count]


def shown_details(name: str, table: pd.DataFrame) -> tuple[str, pd.DataFrame]:
    """A heading, and as much of a Breakdown's table as suits a terminal."""
    heading = {"timeline": "Over time", "blame": "Families most to blame, in time per slow job"}.get(name, "")
    if name == "groups":
        count, table = table["group"].nunique(dropna=False), worst_groups(table, _MOST_GROUPS)
        heading = f"Latency of {table['of'].iloc[0] if len(table) else 'calls'}, by group"
        heading += (
            f": the {_MOST_GROUPS} of {count:,} with the highest p99. --json has all" if count > _MOST_GROUPS else ""
        )
    elif name == "timeline" and (count := table["start"].nunique()) > _MOST_INTERVALS:
        table = table.groupby("policy", sort=False).head(_MOST_INTERVALS)
        heading += f": the first {_MOST_INTERVALS} of {count:,} intervals. --json has all"
    return heading, readable(table) if len(table) else table


def _are_details(table: pd.DataFrame) -> bool:
    """Whether these are groups, a timeline or blame."""
    return any(
        set(signs) <= set(table.columns) for signs in (("group", "of"), ("start", "queue"), ("family", "queueing"))
    )


def _detail_columns(table: pd.DataFrame) -> list[str]:
    unshown = {"time_unit", "memory_unit", "of", "run"} | {
        p for p in (*PLATFORM_PARTS, "failed") if p in table and not table[p].any()
    }
    return [name for name in table.columns if name not in unshown and table[name].notna().any()]


def latex(table: pd.DataFrame | Study) -> str:
    """What `readable` gave, or any table of text, as a `tabular` that needs only booktabs."""
    return latex_table(readable(table) if isinstance(table, Study) else table)


def _is_given(cell: object) -> bool:
    return not (cell is None or cell is pd.NA or (isinstance(cell, float) and math.isnan(cell)))


def _usual_columns(results: pd.DataFrame) -> list[str]:
    if _are_details(results):
        return _detail_columns(results)
    if "confirmed" in results:
        names = ["policy", *_OF_THE_CHEAPEST, MONTHLY, "idle_memory_time"]
    elif "safe_machines" in results:
        names = ["policy", "machines", "safe_machines", *_MAIN]
    else:
        is_mine = [name not in SCHEMA.names and _figure_in(name) == name for name in results.columns]
        varied = [name for name in _SETTINGS if name in results and results[name].nunique(dropna=False) > 1]
        mine = list(results.columns[is_mine])
        figures = [name for name in mine if name in results.attrs.get("gathered", ())]
        names = [*(name for name in mine if name not in figures), "policy", *varied, *_MAIN, *figures]
    return [name for name in names if name in results and _says_something(results, name)]


def _says_something(results: pd.DataFrame, name: str) -> bool:
    cells = results[name]
    if name == "cold_tasks":  # it differs where environments are started ahead
        return "cold_starts" not in results or not cells.equals(results["cold_starts"])
    if name in ("cost", "base_cost", MONTHLY, "saturated", "failed", "conversions"):
        return bool(cells.dropna().any())
    return name == "safe_machines" or bool(cells.notna().any())


def _figure_in(name: object) -> str:
    """Such as `p95` for `base_p95` or `p95_low`."""
    figure = re.sub("^(base|fresh)_|_(low|high)$", "", str(name))
    return figure if figure in SCHEMA.names else str(name)


def _column(results: pd.DataFrame, name: str) -> tuple[str, Callable[[Any], str]]:
    """Its title, and how to show a cell."""
    time_unit = results["time_unit"].iloc[0]
    memory_unit = results["memory_unit"].iloc[0] if "memory_unit" in results else ABSTRACT
    title, figure = _TITLES.get(name, str(name).replace("_", " ")), _figure_in(name)
    if figure in _TIMES and (figure in TIMES or _are_details(results)):
        # The rows of details differ too widely to share a unit.
        return title, partial(format_time, unit=time_unit, like=None if _are_details(results) else results[name].min())
    if figure in COSTS and "currency" in results and results["currency"].nunique(dropna=False) == 1:
        currency = results["currency"].fillna("").iloc[0]
        return title, lambda value: f"{format_number(value)} {currency}".strip()
    if figure in ("group", "family") and _are_details(results):
        return title, partial(shortened, width=60)
    if figure == "memory" and _are_details(results):
        size, unit = (1, "") if memory_unit == ABSTRACT else (1024, " GiB")
        return title, lambda value: format_number(value / size) + unit
    if figure == "start" and _are_details(results):
        return title, _in_one_unit(results[name], time_unit)
    if figure == "idle_memory_time":
        with_unit, scale = idle_memory_axis(time_unit, memory_unit)
        return title.replace("idle memory time", with_unit), lambda value: format_number(value / scale)
    shows: dict[str, Callable[[Any], str]] = {
        "capacity": lambda value: format_memory(int(value), memory_unit),
        "saturated": lambda value: "saturated" if value else "",
        "failed": format_share,
        **dict.fromkeys(("slo_misses", "cold_share"), lambda value: f"{format_number(100 * value)}%"),
        **dict.fromkeys(("keep_alive", "keep_alive_setting", "slo"), partial(_setting, time_unit)),
    }
    return title, shows.get(figure, _plain)


def _in_one_unit(times: "pd.Series[int]", unit: str) -> Callable[[Any], str]:
    """Such as 30s, 60s, 90s, where each alone would give 30s, 1min, 90s."""
    step = math.gcd(*map(int, times))
    if not step:
        return partial(_setting, unit)
    label = exact_time(step, unit)
    suffix = label.lstrip("0123456789")
    return lambda time: f"{int(time) // step * int(label.removesuffix(suffix))}{suffix}"


def _setting(unit: str, time: Any) -> str:
    return exact_time(int(time), unit) if isinstance(time, int | float) else as_text(time)


def _plain(value: Any) -> str:
    if isinstance(value, bool):
        return "yes" if value else "no"
    if isinstance(value, dict):
        words = (
            f"{key} ({_plain(inner)})" if isinstance(inner, dict) else f"{key} {inner}" for key, inner in value.items()
        )
        return ", ".join(words) or "–"
    return format_number(value) if isinstance(value, int | float) else str(value)
