"""Budgets that results must keep, such as `p99<=2s`."""

import re
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Self

import pandas as pd
import pyarrow as pa

from coldchain.errors import ColdchainError, choose, warn
from coldchain.results.caveats import too_few_jobs
from coldchain.results.metrics import SCHEMA, SHARES, TIMES
from coldchain.results.summary import PERCENTILES
from coldchain.units import ABSTRACT, MEBIBYTES, MEMORY, MICROSECONDS, TIME, format_number, format_share, format_time

_METRICS = {field.name.replace("_", "-"): field.name for field in SCHEMA if field.type != pa.string()}
_METRICS |= {"p99.9": "p999", "misses": "slo_misses"}
_FORM = re.compile(r"([^<>=]+)(<=|>=)([^<>=]+)")


@dataclass(frozen=True)
class Requirement:
    metric: str
    is_ceiling: bool
    amount: str

    @classmethod
    def parse(cls, text: str) -> Self:
        found = _FORM.fullmatch(str(text).replace("≤", "<=").replace("≥", ">="))
        if not found:
            raise ColdchainError(
                f"require: write a metric, <= or >=, and an amount, in quotes: 'p99<=2s', not {text!r}."
            )
        requirement = cls(choose("metric to require", found[1], _METRICS), found[2] == "<=", found[3].strip())
        # Whether its unit suits the instance is seen later.
        requirement.bound(*((MICROSECONDS, MEBIBYTES) if requirement.amount[-1:].isalpha() else (ABSTRACT, ABSTRACT)))
        return requirement

    def bound(self, time_unit: str, memory_unit: str) -> float:
        what = f"require {self.metric}"
        if self.metric == "capacity":
            return MEMORY.parse(self.amount, memory_unit, what)
        if self.metric in TIMES and time_unit != ABSTRACT:
            return TIME.parse(self.amount, time_unit, what)
        is_share = self.metric in (*SHARES, "fairness")
        is_percent = is_share and self.amount.endswith("%")
        number = re.sub(r",(?=\d{3}\b)", "", self.amount.removesuffix("%") if is_percent else self.amount).strip()
        is_number = re.fullmatch(r"(\d+\.?\d*|\.\d+)([eE][-+]?\d{1,3})?", number)
        if not is_number or (is_share and float(number) > (100 if is_percent else 1)):
            example = "a share such as 1% or 0.01" if is_share else "a plain number"
            raise ColdchainError(f"{what} takes {example} here, not {self.amount!r}.")
        return float(number) / 100 if is_percent else float(number)

    def failure(self, row: "pd.Series[float]") -> str | None:
        """In words. A figure that is missing meets nothing."""
        value, bound = row[self.metric], self.bound(str(row["time_unit"]), str(row["memory_unit"]))
        has_no_prices = self.metric == "cost" and value == 0 and pd.isna(row.get("cost_per_30_days"))
        if pd.isna(value) or has_no_prices:
            return f"Under {row['policy']} there is no {self.metric} to check."
        if (value <= bound) if self.is_ceiling else (value >= bound):
            return self._shedding(row)
        shown = f"{format_number(100 * value)}%" if self.amount.endswith("%") else format_number(float(value))
        shown = format_time(value, str(row["time_unit"]), None, 4) if self.metric in TIMES else shown
        return (
            f"Under {row['policy']}, {self.metric} is {shown}: {'over' if self.is_ceiling else 'under'} {self.amount}."
        )

    def _shedding(self, row: "pd.Series[float]") -> str | None:
        """A percentile leaves room for only so many slow jobs, and one that failed is no quick one."""
        failed, percent = row.get("failed", 0), PERCENTILES.get(self.metric)
        if not (self.is_ceiling and percent and failed > 1 - percent / 100 + 1e-12):
            return None
        return f"Under {row['policy']}, {format_share(failed)} of the jobs failed: more than {self.metric} leaves out."


def unmet(results: pd.DataFrame, requirements: str | Iterable[str]) -> list[str]:
    """A sentence for each requirement, such as `p99<=2s`, that a row of `simulate`'s results does not meet."""
    parsed = [Requirement.parse(text) for text in ([requirements] if isinstance(requirements, str) else requirements)]
    lacking = [one.metric for one in parsed if one.metric not in results]
    if lacking:
        raise ColdchainError(f"These results have no {lacking[0]}.")
    if "jobs" in results:
        others = [one.metric for one in parsed if one.metric not in ("p95", "p99")]  # the run has warned of those
        for note in too_few_jobs(results["jobs"].min(), others):
            warn(note)
    return [failure for _, row in results.iterrows() for one in parsed if (failure := one.failure(row))]
