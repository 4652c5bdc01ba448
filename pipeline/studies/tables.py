"""A study's results as tables of text, with units and intervals."""

import math
from collections.abc import Sequence

import pandas as pd

from coldchain.errors import unknown
from coldchain.units import format_number, format_share
from pipeline.studies.findings import Case, Findings, title_of
from pipeline.studies.statistics import METRICS


def case_table(findings: Findings, figures: Sequence[str]) -> pd.DataFrame:
    """A row for each case and policy."""
    summary = findings.summary
    if findings.has_failures and "failed" not in figures:
        figures = [*figures, "failed"]
    table = {title_of(name): [findings.label(name, value) for value in summary[name]] for name in findings.varied}
    table["policy"] = list(summary["policy"])
    for figure in [name for name in figures if title_of(name) not in table]:
        if figure not in summary or not pd.api.types.is_numeric_dtype(summary[figure]):
            raise unknown("figure", figure, summary.select_dtypes("number").columns)
        title, size = findings.axis_of(figure, summary["mean" if figure in METRICS else figure].median())
        ends = summary.reindex(columns=[figure, f"{figure}_low", f"{figure}_high"]).to_numpy(float) / size
        table[title] = [findings.with_currency(figure, _with_interval(*map(format_number, row))) for row in ends]
    seeds = len(findings.study.results) // len(summary)
    table["note"] = [_note(seeds, *counts) for counts in zip(summary["seeds"], summary["saturated_seeds"], strict=True)]
    return pd.DataFrame({title: cells for title, cells in table.items() if any(cells)})


def latency_table(findings: Findings) -> pd.DataFrame:
    summary = findings.summary
    priced = ["cost"] if "cost" in summary and (summary["cost"] > 0).any() else []
    missing = ["slo_misses"] if "slo_misses" in summary and summary["slo_misses"].notna().any() else []
    main = [
        name for name in dict.fromkeys([*METRICS, findings.metric]) if name not in ("cold_share", *missing, *priced)
    ]
    # A conversion is no cold start, so a table of cold starts alone would flatter a rule that shares containers.
    converted = ["conversions"] if "conversions" in summary and (summary["conversions"] > 0).any() else []
    more = [*missing, *priced, *converted, *findings.study.own_metrics]
    table = case_table(findings, list(dict.fromkeys([*main, *more])))
    position = len(findings.varied) + 1 + len(main)
    table.insert(
        position, "cold tasks", ["–" if math.isnan(share) else f"{share:.1%}" for share in summary["cold_share"]]
    )
    if summary["policy"].nunique() > 1:
        ratios = pd.Series(_ratios(findings.study.compare(), findings.metric, 2))
        table.insert(
            position,
            f"{findings.metric} ÷ {findings.baseline}",
            ratios.where(summary["policy"] != findings.baseline, ""),
        )
    return table


def front_table(findings: Findings, case: Case, metric: str) -> pd.DataFrame:
    rivals = findings.rivals(case, metric)
    front, (title, scale) = rivals[rivals["on_front"]].sort_values("expense"), findings.expense_axis(rivals)
    held = [title_of(name) for name in findings.varied if name not in findings.settings]
    table = case_table(findings, [metric]).loc[front.index].drop(columns=[*held, "note"], errors="ignore")
    return table.assign(**{title: (front["expense"] / scale).map(format_number)})


def ranking_table(findings: Findings, metrics: Sequence[str] = ()) -> pd.DataFrame:
    ranking, metrics = findings.ranking, metrics or list(dict.fromkeys([*METRICS, findings.metric]))
    table: dict[str, list[str]] = {
        name: list(ranking[name]) for name in ("knowledge", "policy") if name in (*findings.varied, "policy")
    }
    table |= {f"{metric} ÷ {findings.baseline}": _ratios(ranking, metric, 3) for metric in metrics}
    if findings.has_failures:
        table["failed jobs"] = list(map(format_share, ranking["failed_share"]))
    if ranking["saturated"].any():
        table["note"] = ["saturated in some cases" if flag else "" for flag in ranking["saturated"]]
    return pd.DataFrame(table)


def _ratios(rows: pd.DataFrame, metric: str, digits: int) -> list[str]:
    ends = rows[[metric, f"{metric}_low", f"{metric}_high"]].to_numpy()
    return [_with_interval(*("–" if math.isnan(x) else f"{x:.{digits}f}" for x in row)) for row in ends]


def _note(seeds: int, ran: int, saturated: int) -> str:
    counts = {"failed": seeds - ran, "saturated": saturated}
    return ", ".join(
        f"{what} in {count} of {seeds} seeds" if count < seeds else what for what, count in counts.items() if count
    )


def _with_interval(centre: str, low: str, high: str) -> str:
    return centre if low in ("–", high) else f"{centre} ({low}–{high})"
