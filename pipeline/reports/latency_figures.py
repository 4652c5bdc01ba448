"""Tail curves, latency against a parameter, where the time goes, and what a short tail costs."""

from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes

from coldchain.results.metrics import COSTS, PARTS_OF_LATENCY, PLAIN_PARTS, TIMES
from coldchain.simulator.plugins.rule_files import with_arguments
from pipeline.reports.axes import RULE, Look, add_grid, label, looks_of, plain_log_ticks, time_axis, with_failures
from pipeline.studies.findings import Case, Findings, title_of
from pipeline.studies.statistics import is_saturated, require_known

# In the order that they are stacked.
_PARTS = {
    "execution": ("#c9cfd6", ""),
    "contention": ("#e69f00", "\\\\\\\\"),
    "transfer": ("#009e73", "...."),
    "overhead": ("#cc79a7", "xxxx"),
    "cold_start": ("#56b4e9", "////"),
    "queueing": ("#b84a00", ""),
}
_SATURATED: dict[str, Any] = {"linestyle": "", "marker": "x", "color": "black", "markersize": 8, "label": "saturated"}
_NEAREST_LABELS = 0.09  # as a share of the axes


def draw_tails(axes: Axes, curves: pd.DataFrame, looks: dict[str, Look], unit: str) -> None:
    """`curves` are as `tail_curves` gives them."""
    looks = with_failures(looks, curves)
    # The quickest jobs would take most of the axis, and are no part of a tail.
    typical = curves[curves["share"] >= 0.5].groupby("policy")["latency"].max().min()
    title, size = time_axis("latency", curves["latency"].median(), unit)
    curves = curves[curves["latency"] >= typical / 3]
    for number, (name, curve) in enumerate(curves.groupby("policy", sort=False)):
        spacing = (0.15 * number / len(looks), 0.15)  # so that curves that coincide show their markers in turn
        axes.loglog(curve["latency"] / size, curve["share"], markevery=spacing, **looks[str(name)])
    for share, name in ((0.05, "p95"), (0.01, "p99")):
        axes.axhline(share, color=RULE, linewidth=0.7)
        axes.annotate(name, (0.01, share), xycoords=("axes fraction", "data"), va="bottom", color="#55606c")
    axes.set(xlabel=title, ylabel=f"share of {'ok ' if 'failed' in curves else ''}jobs at least this slow")
    for axis in (axes.xaxis, axes.yaxis):
        plain_log_ticks(axis, most=7)
    add_grid(axes)


def draw_sweep(axes: Axes, findings: Findings, case: Case, column: str, metric: str) -> None:
    rows = findings.shown_rows(case, but=[column])
    labels = pd.Series([findings.label(column, value) for value in rows[column]], rows.index)
    ticks = list(labels.unique())
    numbers = pd.to_numeric(pd.Series(ticks), errors="coerce")
    evenly = numbers.isna().any() or numbers.max() > 10 * numbers.min()
    positions = dict(zip(ticks, range(len(ticks)) if evenly else numbers, strict=True))
    rows = rows.assign(position=labels.map(positions)).sort_values("position", kind="stable")
    title, size = _metric_axis(findings, rows, metric)
    bound = rows.get(f"{metric}_bound", rows[metric] * np.nan)
    for policy, look in with_failures(looks_of(findings.shown_policies), rows).items():
        own = rows[rows["policy"] == policy]
        axes.plot(own["position"], own[metric] / size, **look)
        low, high = own[f"{metric}_low"].clip(lower=bound[own.index]) / size, own[f"{metric}_high"] / size
        axes.fill_between(own["position"], low, high, color=look["color"], alpha=0.13, linewidth=0)
    if bound.any():
        least = bound.groupby(rows["position"]).max() / size
        axes.plot(least.index, least, color="black", linewidth=0.7, label="lower bound")
    _mark_saturated(axes, rows, rows["position"], rows[metric] / size)
    axes.set(xlabel=label(title_of(column), 40), ylabel=title)
    _scale_to(axes, rows[metric] / size)
    shown = sorted(ticks, key=positions.__getitem__)[:: len(ticks) // 8 + 1]
    axes.set_xticks([positions[tick] for tick in shown], [label(tick, 64 // len(shown)) for tick in shown])
    add_grid(axes, "y")


def swept_parameters(findings: Findings) -> list[str]:
    """Of users' rules."""
    return list(
        dict.fromkeys(key for own in findings.study.metadata.get("parameters", {}).values() for key in own["values"])
    )


def draw_parameter(axes: Axes, findings: Findings, case: Case, parameter: str, metric: str) -> None:
    """A line for each rule that has it, and for each value of that rule's other parameters."""
    rows, known = findings.rows_of(case).dropna(subset=metric), findings.study.metadata["parameters"]
    values, lines = [], []
    for policy in rows["policy"]:
        others = dict(known.get(policy, {}).get("values", {}))
        values.append(others.pop(parameter, None))
        lines.append(policy if values[-1] is None else with_arguments(known[policy]["rule"], others))
    ticks = list(dict.fromkeys(value for value in values if value is not None))
    is_scale = all(isinstance(tick, int | float) for tick in ticks) and max(ticks) <= 10 * max(min(ticks), 1)
    positions = dict(zip(ticks, ticks if is_scale else range(len(ticks)), strict=True))
    rows = rows.assign(line=lines, position=[positions.get(value, np.nan) for value in values]).sort_values("position")
    title, size = _metric_axis(findings, rows, metric)
    for line, look in with_failures(looks_of(dict.fromkeys(lines)), rows.assign(policy=rows["line"])).items():
        own = rows[rows["line"] == line]
        if own["position"].isna().all():  # a level line, from one end to the other
            own = own.iloc[[0, 0]].assign(position=[min(positions.values()), max(positions.values())])
            look |= {"marker": ""}
        axes.plot(own["position"], own[metric] / size, **look)
        ends = own[f"{metric}_low"] / size, own[f"{metric}_high"] / size
        axes.fill_between(own["position"], *ends, color=look["color"], alpha=0.13, linewidth=0)
    axes.set(xlabel=label(parameter, 40), ylabel=title)
    _scale_to(axes, rows[metric] / size)
    axes.set_xticks(list(positions.values()), [label(tick, 12) for tick in ticks])
    add_grid(axes, "y")


def draw_split(axes: Axes, findings: Findings, case: Case, jobs: str) -> None:
    """`jobs` is `mean` for all of them, or `tail`."""
    rows = findings.shown_rows(case).dropna(subset="p95")
    parts = rows.reindex(columns=[f"{jobs}_{part}" for part in PARTS_OF_LATENCY]).fillna(0).to_numpy()
    title, size = time_axis("mean time on the critical path", parts.sum(axis=1).max(), findings.time_unit)
    left, positions = np.zeros(len(rows)), np.arange(len(rows))
    for part, (colour, hatch) in _PARTS.items():
        width = parts[:, PARTS_OF_LATENCY.index(part)] / size
        if part in PLAIN_PARTS or width.any():
            look: Look = {"color": colour, "hatch": hatch, "edgecolor": "white", "linewidth": 0}
            axes.barh(positions, width, 0.7, left, label=part.replace("_", " "), **look)
            left = left + width
    names = with_failures({policy: {"label": label(policy, 20)} for policy in rows["policy"]}, rows)
    axes.set_yticks(positions, [look["label"] for look in names.values()])
    axes.set(xlabel=title, xlim=(0, left.max() * 1.03), ylim=(len(rows) - 0.5, -0.5))
    axes.set_title(
        ("Jobs that ended well" if findings.has_failures else "All jobs") if jobs == "mean" else "Jobs at or above p95"
    )


def draw_front(axes: Axes, findings: Findings, case: Case, metric: str) -> None:
    """Saturated runs are left out, unless all are. Their latencies mean little, and would flatten the rest."""
    rows = findings.rivals(case, metric)
    rows = rows[~is_saturated(rows)] if rows["on_front"].any() else rows
    expense, scale = findings.expense_axis(rows)
    title, size = _metric_axis(findings, rows, metric)
    rows = rows.assign(x=rows["expense"] / scale, y=rows[metric] / size)
    front, looks = rows[rows["on_front"]].sort_values("x"), with_failures(looks_of(findings.shown_policies), rows)
    for policy, own in rows.groupby("policy", sort=False):
        look: Look = looks.get(str(policy), {"color": RULE, "marker": ".", "label": "others"}) | {"linestyle": ""}
        hollow: Look = look | {"markerfacecolor": "white", "label": None}
        axes.plot(own["x"], own["y"], **hollow)
        axes.plot(own["x"][own["on_front"]], own["y"][own["on_front"]], zorder=3, **look)
    axes.step(front["x"], front["y"], where="post", color="#c9cfd6", linewidth=3, zorder=1, label="the front")
    _mark_saturated(axes, rows, rows["x"], rows["y"])
    axes.set(xlabel=expense, ylabel=title)
    axes.margins(0.1, 0.15)
    _scale_to(axes, rows["y"])
    if 0 < 30 * rows["x"].min() < rows["x"].max():
        axes.set_xscale("log")
        plain_log_ticks(axes.xaxis, most=6)
    else:
        axes.locator_params("x", nbins=5)
    axes.set(xlim=axes.get_xlim(), ylim=axes.get_ylim())  # intervals may run off the axes
    low, high = (front[[f"{metric}_low", f"{metric}_high"]] / size).clip(lower=axes.get_ylim()[0]).to_numpy().T
    axes.vlines(front["x"], low, high, color=RULE, linewidth=0.6, zorder=1)
    add_grid(axes)
    colours = [looks.get(policy, {}).get("color", RULE) for policy in front["policy"]]
    _name_points(axes, front, findings.settings_of(front), colours)


def _metric_axis(findings: Findings, rows: pd.DataFrame, metric: str) -> tuple[str, float]:
    title, size = findings.axis_of(require_known(rows, metric), rows[metric].median())
    if metric in COSTS and findings.currency:
        return f"{title} ({findings.currency})", size
    return title.replace(metric, f"{metric} latency") if metric in TIMES else label(title, 48), size


def _scale_to(axes: Axes, values: "pd.Series[float]") -> None:
    """Logarithmic only where that shows. The values are in the unit of the axis."""
    if 0 < 4 * values.min() < values.max():
        axes.set_yscale("log")
        plain_log_ticks(axes.yaxis)
    elif 0 < values.max() < 1.1 * values.min():  # or the smallest differences would fill the axes
        axes.update_datalim([(0, 0.95 * values.min()), (0, 1.05 * values.max())], updatex=False)
        axes.autoscale_view()


def _mark_saturated(axes: Axes, rows: pd.DataFrame, x: "pd.Series[Any]", y: "pd.Series[Any]") -> None:
    is_marked = is_saturated(rows)
    if is_marked.any():
        axes.plot(x[is_marked], y[is_marked], **_SATURATED)


def _name_points(axes: Axes, front: pd.DataFrame, names: list[str], colours: list[str]) -> None:
    """But for those that would run into one already named."""
    positions = (axes.transScale + axes.transLimits).transform(front[["x", "y"]].to_numpy())
    named: list[Any] = []
    for point, position, name, colour in zip(front[["x", "y"]].to_numpy(), positions, names, colours, strict=True):
        size = np.array([0.025 * len(name) + 0.03, _NEAREST_LABELS])
        if name and not any((abs(position - other) < size).all() for other in named):
            named.append(position)
            side, align = (1, "left") if position[0] < 0.7 else (-1, "right")
            pointer = {"arrowstyle": "-", "color": colour, "linewidth": 0.6, "shrinkA": 0}
            offset: dict[str, Any] = {"xytext": (9 * side, 9), "textcoords": "offset points", "arrowprops": pointer}
            axes.annotate(label(name), tuple(point), ha=align, size="small", **offset)
