"""Which settings buy their tail at the least expense."""

import numpy as np
import pandas as pd

from coldchain.results.cost import SAME_COST
from pipeline.studies.statistics import is_saturated, sheds


def setting_columns(summary: pd.DataFrame, case: list[str]) -> list[str]:
    """Those that an operator chooses. A load paces the workload to each cluster, which is then no choice."""
    of_cluster = ("machines", "capacity")
    chosen = [name for name in case if "." in name or name in ("keep_alive_setting", "platform", *of_cluster)]
    return [name for name in chosen if summary["load"].isna().all() or name.partition(".")[0] not in of_cluster]


def with_front(summary: pd.DataFrame, case: list[str], metric: str, maximizes: bool = False) -> pd.DataFrame:
    """Adds `expense`, `expense_kind` and `on_front`. Rows meet those with the same workload, load and knowledge.

    One that is saturated, or fails more jobs than another, is never on the front.
    """
    workload = [name for name in case if name not in setting_columns(summary, case)]
    groups = summary.dropna(subset=metric).groupby(workload, dropna=False, sort=False)
    return pd.concat(_marked(rows, metric, maximizes) for _, rows in groups).sort_index()


def has_varying_cost(rows: pd.DataFrame) -> bool:
    return "cost" in rows and bool(
        (rows["cost"] > 0).all() and rows["cost"].max() > (1 + SAME_COST) * rows["cost"].min()
    )


def _marked(rows: pd.DataFrame, metric: str, maximizes: bool) -> pd.DataFrame:
    """Where idling is free, cost would favour keeping everything for ever, so idle memory stands in."""
    kind = "cost" if has_varying_cost(rows) else "idle_memory_time"
    points = pd.DataFrame({"expense": rows[kind], "loss": -rows[metric] if maximizes else rows[metric]})
    steady = points[~is_saturated(rows)]
    steady = steady[~sheds(rows.loc[steady.index], metric)].sort_values(["expense", "loss"])
    best = steady[steady["loss"] < steady["loss"].cummin().shift(fill_value=np.inf)]
    on_front = steady.index[pd.MultiIndex.from_frame(steady).isin(pd.MultiIndex.from_frame(best))]  # with any that tie
    return rows.assign(expense=rows[kind], expense_kind=kind, on_front=rows.index.isin(on_front))
