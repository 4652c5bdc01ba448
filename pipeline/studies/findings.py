"""A study's results in words, and which of them to show, for the terminal and the report alike."""

from collections.abc import Container, Iterable, Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Any, Literal

import numpy as np
import pandas as pd

from coldchain.errors import ColdchainError, choose, unknown
from coldchain.results.metrics import COSTS, TIMES
from coldchain.units import (
    as_text,
    display_unit,
    exact_time,
    format_memory,
    format_number,
    format_share,
    format_time,
    idle_memory_axis,
)
from pipeline.studies import statistics
from pipeline.studies.front import setting_columns
from pipeline.studies.stored import StoredStudy
from pipeline.studies.verdicts import Verdicts

_MOST_POLICIES = 8
_SHARES = {"cold_share": "cold tasks", "slo_misses": "misses", "failed": "failed jobs"}
Case = dict[str, Any]  # a value for each of the columns that tell cases apart


@dataclass(frozen=True)
class Findings:
    study: StoredStudy

    @cached_property
    def summary(self) -> pd.DataFrame:
        return self.study.summary()

    @cached_property
    def varied(self) -> list[str]:
        columns = self.study.metadata["case_columns"]
        return [name for name in columns if self.summary[name].nunique(dropna=False) > 1 and name not in self.implied]

    @cached_property
    def implied(self) -> list[str]:
        """The machines and their capacity, where they only follow from the platform and its swept keys."""
        of_platform = [name for name in self.study.metadata["case_columns"] if name == "platform" or "." in name]
        if not of_platform:
            return []
        groups = self.summary.groupby(of_platform, dropna=False)
        return [name for name in ("machines", "capacity") if groups[name].nunique(dropna=False).max() == 1]

    @property
    def baseline(self) -> str:
        return str(self.study.metadata["baseline"])

    @property
    def metric(self) -> str:
        return self.study.metric

    @property
    def time_unit(self) -> str:
        return str(self.study.metadata["time_unit"])

    @cached_property
    def settings(self) -> list[str]:
        """Of the columns that vary, those that an operator chooses."""
        return setting_columns(self.summary, self.varied)

    @cached_property
    def ranking(self) -> pd.DataFrame:
        """Each kind of knowledge has its own, with the number of `cases` that it rests on and of those `left_out`."""
        by_knowledge = self.study.results.groupby("knowledge", sort=False)
        return pd.concat(
            [self._rank(results).assign(knowledge=name) for name, results in by_knowledge], ignore_index=True
        )

    @cached_property
    def shown_policies(self) -> list[str]:
        """The baseline, then the best of the rest in the study's order."""
        best = [name for name in self.ranking["policy"].unique() if name != self.baseline][: _MOST_POLICIES - 1]
        return [self.baseline, *(name for name in self.summary["policy"].unique() if name in best)]

    def representative_case(self, wanted: Mapping[str, Any]) -> Case:
        """Of those with the wanted values, the most loaded in which the baseline still settles."""
        rows = self.summary.dropna(subset="p95")
        if rows.empty:
            raise ColdchainError("No job of this study ended well, so it has no latency to draw.")
        for name, value in wanted.items():
            column, typed = self.column_named(name), as_text(value).replace(" ", "").lower()
            labels = [self.label(column, cell) for cell in rows[column]]
            is_labelled_so = [text.replace(" ", "").lower() == typed for text in labels]
            found = rows[rows.index.isin(matching(rows, {column: value}).index) | is_labelled_so]
            if found.empty:
                raise unknown(title_of(column), value, dict.fromkeys(labels))
            rows = found
        rows = rows.assign(other=rows["policy"] != self.baseline, saturated=statistics.is_saturated(rows))
        for column in ("other", "saturated"):
            rows = rows[rows[column] == rows[column].min()]
        for _, loads in self._loads.items():  # those within 3% of the greatest tie, so that chance does not choose
            rows = rows[~(loads[rows.index] < 0.97 * loads[rows.index].max())]
        best = rows.iloc[0]
        return {column: best[column] for column in self.study.metadata["case_columns"]}

    @cached_property
    def _loads(self) -> pd.DataFrame:
        """By row of the summary. With no machines there is no load on memory, and the work that arrives stands in."""
        results = self.study.results
        length = results.get("run_length", np.nan)
        loads = pd.DataFrame(
            {"on_memory": results["offered_load"], "work": results["jobs"] * results["mean_execution"] / length}
        )
        keys = [results[name] for name in (*self.study.metadata["case_columns"], "policy")]
        return loads.astype(float).groupby(keys, sort=False, dropna=False).mean().reset_index(drop=True)

    def column_named(self, name: str) -> str:
        columns = {title_of(column).lower(): column for column in self.study.metadata["case_columns"]}
        return name if name in columns.values() else str(choose("parameter", name, columns))

    def rows_of(self, case: Case, but: Container[str] = ()) -> pd.DataFrame:
        return matching(self.summary, self._held(case, but))

    def shown_rows(self, case: Case, but: Container[str] = ()) -> pd.DataFrame:
        rows = self.rows_of(case, but)
        return rows[rows["policy"].isin(self.shown_policies)]

    def describe(self, case: Case, columns: Iterable[str]) -> str:
        return ", ".join(f"{title_of(column)} {self.label(column, case[column])}" for column in columns)

    def rivals(self, case: Case, metric: str) -> pd.DataFrame:
        """Every setting and policy on the case's workload, with the front marked."""
        return matching(self.study.front(metric), self._held(case, self.settings))

    def axis_of(self, figure: str, typical: float) -> tuple[str, float]:
        """A title with a unit, and what to divide that figure by."""
        if figure == "idle_memory_time":
            return idle_memory_axis(self.time_unit, self.study.metadata["memory_unit"])
        if figure in _SHARES:
            return f"{_SHARES[figure]} (%)", 0.01
        name, size = display_unit(typical, self.time_unit) if figure in TIMES else ("", 1)
        return figure.replace("_", " ") + (f" ({name})" if name else ""), size

    def expense_axis(self, rivals: pd.DataFrame) -> tuple[str, int]:
        """A title, and what to divide expenses by."""
        if rivals["expense_kind"].iloc[0] == "cost":
            return "cost of a run" + (f" ({self.currency})" if self.currency else ""), 1
        return idle_memory_axis(self.time_unit, self.study.metadata["memory_unit"])

    def settings_of(self, rows: pd.DataFrame) -> list[str]:
        """Leaving out a platform's key that only other platforms sweep."""
        return [
            ", ".join(self.label(name, row[name]) for name in self.settings if "." not in name or pd.notna(row[name]))
            for _, row in rows.iterrows()
        ]

    def headline(self) -> str:
        by_knowledge = self.ranking.groupby("knowledge", sort=False)
        prefix = "With {} knowledge: " if len(by_knowledge) > 1 else ""
        return "\n".join(prefix.format(name) + self._verdict(ranking) for name, ranking in by_knowledge)

    def _held(self, case: Case, but: Container[str]) -> Case:
        return {column: value for column, value in case.items() if column not in but and column not in self.implied}

    def _rank(self, results: pd.DataFrame) -> pd.DataFrame:
        """Policies meet only where all of them ran and the baseline is not saturated, unless that is nowhere."""
        case = self.study.metadata["case_columns"]

        def within(values: "pd.Series[Any]", keys: list[str], how: Literal["min", "max", "mean"]) -> "pd.Series[Any]":
            return values.astype(float).groupby([results[key] for key in keys], dropna=False).transform(how)

        failed, total = results["error"].notna(), len(results[case].drop_duplicates())
        always_fails = within(failed, ["policy"], "min") == 1
        complete = within(failed & ~always_fails, [*case, "seed"], "max") == 0
        baseline_saturates = results["saturated"].astype(float).where(results["policy"] == self.baseline)
        steady = ~(within(baseline_saturates, case, "mean") >= 0.5)
        kept = next((results[rows] for rows in (complete & steady, complete) if rows.any()), results)
        cases = len(kept[case].drop_duplicates())
        ranked = statistics.rank(kept, case, self.baseline, self.study.paired_figures)
        ranked = ranked.sort_values(self.metric, kind="stable", ascending=not self.study.maximizes(self.metric))
        is_shedding = statistics.sheds(ranked, self.metric, "failed_share")
        ranked = pd.concat([ranked[~is_shedding], ranked[is_shedding].sort_values("failed_share", kind="stable")])
        return ranked.assign(cases=cases, left_out=total - cases)

    def _verdict(self, ranking: pd.DataFrame) -> str:
        verdicts = Verdicts(self.metric, self.study.maximizes(self.metric), self.baseline)
        if statistics.sheds(ranking, self.metric, "failed_share").any():
            return verdicts.on_shedding(ranking)
        on_policies = verdicts.on_policies(ranking)
        if on_policies:
            on_policies += verdicts.on_own_policy(ranking, self.study.metadata.get("own_policies", []))
            return on_policies + verdicts.on_failures(statistics.failed_shares(ranking, "failed_share"))
        if statistics.sheds(self.summary, self.metric).any():
            by_failures = Verdicts("failed", False, self.baseline).on_cases(
                self.summary, format_share, self._case_in_words
            )
            return f"{verdicts.why_unranked('cases')} {by_failures}"
        on_cases = verdicts.on_cases(self.summary, self._in_words, self._case_in_words)
        return on_cases + verdicts.on_failures(statistics.failed_shares(self.summary))

    @cached_property
    def has_failures(self) -> bool:
        return bool(statistics.failed_shares(self.summary).any())

    def _in_words(self, value: float) -> str:
        if self.metric in TIMES:
            return format_time(value, self.time_unit)
        size, ending = (0.01, "%") if self.metric in _SHARES else (self.axis_of(self.metric, value)[1], "")
        return self.with_currency(self.metric, format_number(value / size) + ending)

    def _case_in_words(self, case: Case) -> str:
        has_rivals = self.summary["policy"].nunique() > 1
        return self.describe(case, ["policy", *self.varied] if has_rivals else self.varied) or str(case["policy"])

    @cached_property
    def currency(self) -> str:
        known = self.study.results.get("currency", pd.Series()).dropna()
        return str(known.iloc[0]) if len(known) else ""

    def with_currency(self, figure: str, text: str) -> str:
        return f"{text} {self.currency}" if self.currency and figure in COSTS and text != "–" else text

    def details_of(self, name: str, case: Case) -> pd.DataFrame | None:
        """The study's `groups` or `timeline` in that case, as means over the seeds, for the shown policies."""
        table = getattr(self.study, name)
        if table is None:
            return None
        runs = matching(self.study.results, self._held(case, ()))
        rows = table[table["run"].isin(runs.index[runs["policy"].isin(self.shown_policies)])]
        first = "group" if name == "groups" else "start"
        keys = [column for column in ("policy", first, "of", "time_unit", "memory_unit") if column in rows]
        figures = [column for column in rows.loc[:, first:].columns if column not in (*keys, "run")]
        means: pd.DataFrame = rows.groupby(keys, sort=False, dropna=False)[figures].mean().reset_index()
        return means if name == "groups" else means.sort_values("start", kind="stable")

    def label(self, column: str, value: Any) -> str:
        if pd.isna(value):
            return "none"
        if column == "capacity":
            return format_memory(int(value), self.study.metadata["memory_unit"])
        if column == "keep_alive_setting":
            return exact_time(int(value), self.time_unit)
        return f"{value:g}" if isinstance(value, float) else str(value)


def matching(table: pd.DataFrame, values: Mapping[str, Any]) -> pd.DataFrame:
    for column, value in values.items():
        table = table[table[column].isna() if pd.isna(value) else table[column] == value]
    return table


def title_of(column: str) -> str:
    return column.removesuffix("_setting").replace("_", "-")
