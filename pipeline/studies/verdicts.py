"""A study's finding in words. It ranks only what the intervals tell apart."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import pandas as pd

from coldchain.results.metrics import TIMES
from coldchain.units import format_share
from pipeline.studies.statistics import is_saturated

_MOST_NAMED = 3


@dataclass(frozen=True)
class Verdicts:
    metric: str
    maximizes: bool
    baseline: str

    def on_policies(self, ranking: pd.DataFrame) -> str | None:
        """`ranking` has the best first. None if no policy was paired with the baseline."""
        rivals = ranking[ranking["policy"] != self.baseline].dropna(subset=self.metric)
        if rivals.empty:
            return None
        metric, baseline, best, tied = self.metric, self.baseline, rivals.iloc[0], list(self._tied(rivals)["policy"])
        whose = "its" if len(tied) == 1 else f"{best['policy']}'s"
        changes = f"{whose} {metric} is {_change(best, metric)}"
        changes += "" if metric == "mean" else f" and its mean {_change(best, 'mean')}"
        low, high = self._ends(best)
        most = f"the {'highest' if self.maximizes else 'lowest'} {metric}"
        if not (low > 1 if self.maximizes else high < 1):
            rival = f"The best rival is {tied[0]}" if len(tied) == 1 else f"Nor can {_listed(tied)} be told apart"
            text = f"No policy clearly beats {baseline} on {metric}. {rival}: {changes}."
        elif len(tied) == 1:
            text = f"{tied[0]} has {most}. Against {baseline}, {changes}."
        else:
            text = f"{_listed(tied)} beat {baseline} on {metric}, and cannot be told from each other. "
            text += f"Against {baseline}, {changes}."
            if (self._ends(self._tied(rivals))[0 if self.maximizes else 1] * self._sign >= self._sign).any():
                text = f"{tied[0]} beats {baseline} on {metric}, but cannot be told from {_listed(tied[1:])}. "
                text += f"Against {baseline}, {changes}."
        if best["cases"] > 1:
            text += f" These are geometric means over {best['cases']:,} cases."
        if best["left_out"]:
            text += f" Left out: {best['left_out']:,} where {baseline} is saturated or runs failed."
        if best["saturated"]:
            text += " One of the two is saturated, so the size of the gap depends on the run's length."
        return text

    def on_own_policy(self, ranking: pd.DataFrame, own: list[str]) -> str:
        """A sentence to add on the best of the user's policies, unless it is the best rival and so has one."""
        rivals = ranking[ranking["policy"] != self.baseline].dropna(subset=self.metric)
        mine = rivals[rivals["policy"].isin(own)]
        if mine.empty or mine.index[0] == rivals.index[0]:
            return ""
        best = mine.iloc[0]
        return f" Under your {best['policy']}, {self.metric} is {_change(best, self.metric)}."

    def on_shedding(self, ranking: pd.DataFrame) -> str:
        """For policies that fail different shares of the jobs."""
        ends = ranking.sort_values("failed_share", kind="stable").iloc[[0, -1]]
        least, most = (f"{format_share(row['failed_share'])} under {row['policy']}" for _, row in ends.iterrows())
        return f"{self.why_unranked('policies')} The share that failed is from {least} to {most}."

    def why_unranked(self, rivals: str) -> str:
        return (
            f"The {rivals} fail different shares of the jobs, so {self.metric} does not rank them: shedding slow jobs "
            "would look like a gain. To count a failure as a miss, give an `slo` and go by slo_misses."
        )

    def on_failures(self, shares: "pd.Series[float]") -> str:
        """A sentence to add, if any job failed."""
        if not shares.any() or self.metric == "failed":
            return ""
        how = "and count as misses" if self.metric == "slo_misses" else "and no latency includes them"
        return f" Up to {format_share(shares.max())} of the jobs failed, {how}."

    def on_cases(self, summary: pd.DataFrame, shown: Callable[[float], str], named: Callable[[Any], str]) -> str:
        metric = self.metric
        rows = summary.dropna(subset=metric).sort_values(metric, kind="stable")
        if rows.empty:
            return f"No run has a {metric}."
        low, high = (shown(rows[metric].iloc[end]) for end in (0, -1))
        if low == high:
            alone = rows["policy"].nunique() == 1
            return (
                f"With no pair of policies to compare, {metric} is {low}."
                if alone
                else f"{metric} is {low} throughout."
            )
        least, most = self._tied(rows), self._tied(rows[::-1])
        if len(least) == len(rows) or rows.index[-1] in least.index:
            return f"No case clearly differs on {metric}: it is from {low} to {high}, and their intervals overlap."
        least_in_words, most_in_words = (
            named(dict(end.iloc[0]))
            + (f" (or {len(end) - 1:,} more that cannot be told from it)" if len(end) > 1 else "")
            for end in (least, most)
        )
        ending = " That one is saturated." if is_saturated(rows).iloc[-1] else ""
        return f"{metric} is least with {least_in_words}, at {low}, and most with {most_in_words}, at {high}.{ending}"

    @property
    def _sign(self) -> int:
        return -1 if self.maximizes else 1

    def _ends(self, rows: Any) -> tuple[Any, Any]:
        """Of the intervals of one row or several. One with none is a point."""
        centre, low, high = (rows[self.metric + suffix] for suffix in ("", "_low", "_high"))
        if isinstance(rows, pd.DataFrame):
            return low.fillna(centre), high.fillna(centre)
        return (centre, centre) if pd.isna(low) else (low, high)

    def _tied(self, rows: pd.DataFrame) -> pd.DataFrame:
        """The first, and those whose intervals overlap its own."""
        low, high = self._ends(rows)
        tied: pd.DataFrame = rows[(low <= high.iloc[0]) & (high >= low.iloc[0])]
        return tied


def _listed(names: list[str]) -> str:
    if len(names) > _MOST_NAMED + 1:
        names = [*names[:_MOST_NAMED], f"{len(names) - _MOST_NAMED:,} others"]
    return " and ".join(filter(None, [", ".join(names[:-1]), names[-1]]))


def _change(row: "pd.Series[Any]", metric: str) -> str:
    ratio, low, high = (row[metric + suffix] for suffix in ("", "_low", "_high"))
    times = f"{ratio:.2f}× as {'long' if metric in TIMES else 'high'}"
    if not low < high or math.isclose(low, high):
        return times
    digits = next((digits for digits in range(2, 9) if round(low, digits) != round(high, digits)), 9)
    return f"{times} (95% interval {low:.{digits}f}–{high:.{digits}f})"
