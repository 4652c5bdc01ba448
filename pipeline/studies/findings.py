"""A study's results in words and formatted tables, for the terminal and the report alike."""

import math
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import pandas as pd

from coldchain.units import display_unit, format_memory, format_number, format_time
from pipeline.studies import statistics
from pipeline.studies.store import Study

_MOST_POLICIES = 8


@dataclass(frozen=True)
class Findings:
    study: Study

    @cached_property
    def summary(self) -> pd.DataFrame:
        return self.study.summary()

    @cached_property
    def varied(self) -> list[str]:
        return [name for name in self.study.metadata["case_columns"] if self.summary[name].nunique(dropna=False) > 1]

    @cached_property
    def ranking(self) -> pd.DataFrame:
        """Over the cases where the baseline is not saturated or, if it always is, over all."""
        results, case = self.study.results, self.study.metadata["case_columns"]
        steady = self._steady_cases
        return statistics.rank(results.merge(steady) if 0 < len(steady) < self.cases else results, case, self.baseline)

    @property
    def baseline(self) -> str:
        return str(self.study.metadata["baseline"])

    @property
    def cases(self) -> int:
        return len(self.summary) // len(self.summary["policy"].unique())

    @cached_property
    def shown_policies(self) -> list[str]:
        """The baseline and the best of the rest, in the study's order."""
        best = [self.baseline, *(name for name in self.ranking["policy"] if name != self.baseline)][:_MOST_POLICIES]
        return [self.baseline, *(name for name in self.summary["policy"].unique() if name in best[1:])]

    @cached_property
    def _steady_cases(self) -> pd.DataFrame:
        summary = self.summary
        steady = summary[(summary["policy"] == self.baseline) & ~summary["saturated"]]
        return steady[list(self.study.metadata["case_columns"])]

    def headline(self) -> str:
        rivals = self.ranking[self.ranking["policy"] != self.baseline].dropna(subset="p95")
        if rivals.empty:
            ran = self.summary.dropna(subset="p95")
            low, high = (format_time(ran["p95"].agg(end), self.study.metadata["time_unit"]) for end in ("min", "max"))
            return f"With no pair of policies to compare, p95 is {low if low == high else f'{low} to {high}'}."
        best, steady = rivals.iloc[0], len(self._steady_cases)
        changes = f"p95 is {_change(best, 'p95')} and its mean {_change(best, 'mean')}"
        if best["p95"] < 1 and not best["p95_high"] >= 1:
            text = f"{best['policy']} has the lowest p95. Against {self.baseline}, its {changes}."
        else:
            text = f"No policy clearly beats {self.baseline} on p95. The best rival is {best['policy']}: its {changes}."
        if steady == 0:
            return f"{text} But {self.baseline} is saturated, so the size of the gap only reflects the run's length."
        if steady < self.cases:
            return (
                f"{text} This leaves out {self.cases - steady:,} of {self.cases:,} cases, where "
                f"{self.baseline} is saturated."
            )
        return text if steady == 1 else f"{text} These are geometric means over {steady:,} cases."

    def label(self, column: str, value: Any) -> str:
        if pd.isna(value):
            return "none"
        if column == "capacity":
            return format_memory(int(value), self.study.metadata["memory_unit"])
        if column == "keep_alive_setting":
            return format_time(value, self.study.metadata["time_unit"])
        return f"{value:g}" if isinstance(value, float) else str(value)

    def latency_table(self) -> pd.DataFrame:
        summary, unit = self.summary, self.study.metadata["time_unit"]
        name, size = display_unit(summary["mean"].median(), unit)
        table = {title_of(column): [self.label(column, value) for value in summary[column]] for column in self.varied}
        table["policy"] = list(summary["policy"])
        for metric in statistics.METRICS:
            ends = summary[[metric, f"{metric}_low", f"{metric}_high"]].to_numpy() / size
            table[f"{metric} ({name})" if name else metric] = [_with_interval(*map(format_number, row)) for row in ends]
        table["cold"] = ["–" if math.isnan(share) else f"{share:.1%}" for share in summary["cold_share"]]
        table["note"] = [
            "failed" if not seeds else "saturated" * flag
            for seeds, flag in zip(summary["seeds"], summary["saturated"], strict=True)
        ]
        return pd.DataFrame({title: cells for title, cells in table.items() if any(cells)})

    def ranking_table(self) -> pd.DataFrame:
        table = {"policy": list(self.ranking["policy"])}
        for metric in statistics.METRICS:
            ends = self.ranking[[metric, f"{metric}_low", f"{metric}_high"]].to_numpy()
            table[f"{metric} ÷ {self.baseline}"] = [
                _with_interval(*("–" if math.isnan(x) else f"{x:.3f}" for x in row)) for row in ends
            ]
        if self.ranking["saturated"].any():
            table["note"] = ["saturated in some cases" * flag for flag in self.ranking["saturated"]]
        return pd.DataFrame(table)


def title_of(column: str) -> str:
    return column.removesuffix("_setting").replace("_", "-")


def _with_interval(centre: str, low: str, high: str) -> str:
    return centre if low == "–" else f"{centre} ({low}–{high})"


def _change(row: "pd.Series[Any]", metric: str) -> str:
    ratio, low, high = (row[metric + suffix] for suffix in ("", "_low", "_high"))
    interval = "" if math.isnan(low) else f" (95% interval {low - 1:+.0%} to {high - 1:+.0%})"
    return f"{abs(ratio - 1):.0%} {'lower' if ratio < 1 else 'higher'}{interval}"
