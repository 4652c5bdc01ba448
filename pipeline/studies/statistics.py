"""Intervals over independent seeds. Jobs within a run are correlated, so each run counts as one observation."""

from collections.abc import Collection, Sequence

import numpy as np
import pandas as pd
from scipy.special import stdtrit

from coldchain.errors import ColdchainError, choose
from coldchain.results.metrics import PARTS_OF_LATENCY, SHARES

METRICS = ["mean", "p95", "p99"]
TAIL_FIGURES = ["p999", "slowdown_p99", "peak_in_flight", "fairness"]
_OTHERS = ["p50", "max", "slowdown", "cold_starts", *SHARES, "idle_memory_time", "cost", "cost_per_30_days", "goodput"]
_OTHERS += ["cold_tasks", "conversions", *(f"{jobs}_{part}" for jobs in ("mean", "tail") for part in PARTS_OF_LATENCY)]
HIGHER_IS_BETTER = ("fairness", "goodput")
# These count a failed job against a run. Any other figure can improve when slow jobs are shed.
_COUNTING_FAILURES = ("failed", "slo_misses", "goodput")
_SAME_FAILED = 1e-4  # a tenth of the jobs beyond p99.9
_FAILED_SHARES = ["failed_share", "failed_share_base"]
_LEVEL = 0.95


def metric_named(name: str, own: Collection[str] = ()) -> str:
    """Of a figure that has intervals."""
    known = {metric.lower().replace("_", "-"): metric for metric in (*METRICS, *TAIL_FIGURES, *_OTHERS, *own)}
    return name if name in own else choose("metric", name, known | {"p99.9": "p999"})


def require_known(summary: pd.DataFrame, metric: str) -> str:
    if metric not in summary or summary[metric].isna().all():
        raise ColdchainError(f"This study has no {metric}." + (" Give it an `slo`." if metric == "slo_misses" else ""))
    return metric


def is_saturated(rows: pd.DataFrame) -> "pd.Series[bool]":
    return rows["saturated"].fillna(False).astype(bool)


def failed_shares(rows: pd.DataFrame, column: str = "failed") -> "pd.Series[float]":
    """Results that were stored before jobs could fail have none."""
    return rows[column].astype(float).fillna(0) if column in rows else pd.Series(0.0, rows.index)


def sheds(rows: pd.DataFrame, metric: str, column: str = "failed") -> "pd.Series[bool]":
    """Whether each row fails more jobs than another does, so that its metric cannot be set beside theirs."""
    shares = failed_shares(rows, column)
    return (shares > shares.min() + _SAME_FAILED) & (metric not in _COUNTING_FAILURES)


def intervals(values: pd.DataFrame, keys: "list[pd.Series[str]]", by_chance: "pd.Series[bool]") -> pd.DataFrame:
    """For each group and column, the mean and the ends of its Student's t interval; and the number of `seeds`.

    A group with no row `by_chance` is one run repeated, and gets no interval.
    """
    groups = values.astype(float).groupby(keys, sort=False, dropna=False)
    centre, count = groups.mean(), groups.count()
    margin = groups.sem() * stdtrit((count - 1).where(count > 1).to_numpy(), (1 + _LEVEL) / 2)
    margin[~by_chance.groupby(keys, sort=False, dropna=False).any().to_numpy()] = np.nan
    ends = {"": centre, "_low": centre - margin, "_high": centre + margin}
    columns = {f"{name}{suffix}": end[name] for name in values for suffix, end in ends.items()}
    return pd.DataFrame({"seeds": count.iloc[:, 0], **columns})


def summarize(results: pd.DataFrame, case: list[str], own: Sequence[str] = ()) -> pd.DataFrame:
    keys = [results[name] for name in (*case, "policy")]
    summary = intervals(results[METRICS], keys, _changes_with_seed(results, case))
    if "ok_jobs" in results:  # a run in which every job failed has no latency
        summary["seeds"] = results["jobs"].groupby(keys, sort=False, dropna=False).count().to_numpy()
    lows = [f"{metric}_low" for metric in METRICS]
    summary[lows] = summary[lows].clip(lower=0)
    others = [name for name in results.columns if name.startswith(("mean_", "tail_")) and name not in own]
    others += ["p95_bound", "slowdown", "offered_load", "saturated", "cold_starts", "cold_tasks"]
    averages = results[others].astype(float).groupby(keys, sort=False, dropna=False).mean()
    more = [name for name in (*_OTHERS, *TAIL_FIGURES) if name in results and name not in own]
    by_chance = _changes_with_seed(results, case, [*METRICS, *more, *own])
    ends = intervals(results[more], keys, by_chance).drop(columns="seeds").clip(lower=0)
    highs = [f"{name}_high" for name in (*SHARES, "fairness") if name in more]
    ends[highs] = ends[highs].clip(upper=1)
    parts = [summary, averages, ends.drop(columns=others, errors="ignore")]
    parts += [intervals(results[list(own)], keys, by_chance).drop(columns="seeds")] if own else []
    summary = pd.concat([part.reset_index(drop=True) for part in parts], axis=1).set_axis(summary.index)
    summary["saturated_seeds"] = (summary["saturated"] * summary["seeds"]).fillna(0).round().astype(int)
    # Where jobs keep arriving but no run was long enough to tell, it stays missing.
    is_paced = results["effective_jobs"].notna().groupby(keys, sort=False, dropna=False).any().to_numpy()
    is_untold = summary["saturated"].isna() & is_paced
    summary["saturated"] = summary["saturated"] >= 0.5
    if is_untold.any():
        summary["saturated"] = summary["saturated"].astype("boolean").mask(is_untold)
    return summary.reset_index()


def log_ratios(results: pd.DataFrame, case: list[str], baseline: str, figures: list[str]) -> pd.DataFrame:
    """Each run's figures against the baseline's on the very same instance. `saturated` is true if either was."""
    pair = [*case, "seed"]
    runs = results[[*pair, "policy"]].assign(
        **{name: _log(results, name) for name in figures},
        saturated=results["saturated"].fillna(False),
        by_chance=_changes_with_seed(results, case, figures),
        failed_share=failed_shares(results),
    )
    paired = runs.merge(runs[runs["policy"] == baseline].drop(columns="policy"), "left", pair, suffixes=("", "_base"))
    ratios = {name: paired[name] - paired[f"{name}_base"] for name in figures}
    either = {name: paired[name] | paired[f"{name}_base"] for name in ("saturated", "by_chance")}
    return paired[[*pair, "policy"]].assign(**ratios, **either, **{name: paired[name] for name in _FAILED_SHARES})


def _log(results: pd.DataFrame, figure: str) -> "pd.Series[float]":
    """A share gains half a job, and a count that can be 0 half of one. Any other figure that reaches 0 has no ratios.

    To leave out only the runs where it does would favour whichever policy is worse in them.
    """
    values = results[figure].astype(float)
    if figure in SHARES:
        values += 0.5 / results["jobs"]
    elif figure == "cold_starts" or (values.min() == 0 and (values.dropna() % 1 == 0).all()):
        values += 0.5
    return values.apply(np.log) if values.min() > 0 else values * np.nan


def compare(results: pd.DataFrame, case: list[str], baseline: str, figures: list[str]) -> pd.DataFrame:
    """`figures` begin with the METRICS."""
    ratios = log_ratios(results, case, baseline, figures)
    keys = [ratios[name] for name in (*case, "policy")]
    table = _as_ratios(intervals(ratios[figures], keys, ratios["by_chance"]))
    table["saturated"] = (
        ratios["saturated"].astype(float).groupby(keys, sort=False, dropna=False).mean().to_numpy() >= 0.5
    )
    table[_FAILED_SHARES] = ratios[_FAILED_SHARES].groupby(keys, sort=False, dropna=False).mean().to_numpy()
    return table.reset_index()


def rank(results: pd.DataFrame, case: list[str], baseline: str, figures: list[str]) -> pd.DataFrame:
    """Geometric means over the cases. The k-th seeds of all cases make one observation."""
    ratios = log_ratios(results, case, baseline, figures)
    repeat = ratios.groupby([*case, "policy"], dropna=False, sort=False).cumcount().rename("repeat")
    by_repeat = ratios[[*figures, "by_chance"]].groupby([ratios["policy"], repeat], sort=False).mean().reset_index()
    table = _as_ratios(intervals(by_repeat[figures], [by_repeat["policy"]], by_repeat["by_chance"] > 0))
    shares = (
        ratios["saturated"].astype(float).groupby([ratios[name] for name in ("policy", *case)], dropna=False).mean()
    )
    table["saturated"] = shares.groupby("policy").max() >= 0.5
    table["failed_share"] = ratios.groupby("policy")["failed_share"].mean()
    return table.reset_index()


def _changes_with_seed(results: pd.DataFrame, case: list[str], figures: list[str] = METRICS) -> "pd.Series[bool]":
    """For each run, whether its policy gave other figures on that case under some other seed."""
    groups = results[figures].astype(float).groupby([results[name] for name in (*case, "policy")], dropna=False)
    return (groups.transform("max") > groups.transform("min")).any(axis=1)


def _as_ratios(logs: pd.DataFrame) -> pd.DataFrame:
    return logs.assign(**{name: np.exp(logs[name]) for name in logs.columns if name != "seeds"})
