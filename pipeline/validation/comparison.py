"""Predicted figures beside observed ones, and whether they agree."""

from dataclasses import dataclass, field
from typing import Any

import numpy as np
import pandas as pd

from coldchain.arrays import Floats
from coldchain.display import as_html
from coldchain.percentiles import nearest_rank
from coldchain.profile.observations import Observations
from coldchain.results.summary import latency_figures
from coldchain.units import MICROSECONDS, SECOND, format_number, format_share, format_time

Figures = dict[str, float | None]
FIGURES = ("jobs", "mean", "p50", "p95", "p99", "cold_starts", "throughput", "failed")
# A figure is far when its error passes this, and passes what chance would give too.
_TOLERANCES = {"mean": 0.1, "p95": 0.15, "p99": 0.25, "cold_starts": 0.15, "throughput": 0.1, "failed": 0.03}
_TITLES = {"cold_starts": "cold starts", "throughput": "ok jobs a second", "failed": "failed jobs"}
_TELLING_COLD_STARTS, _JOBS_FOR_P99 = 20, 1000


def is_far(figure: str, predicted: float, observed: float) -> bool:
    allowed = _TOLERANCES[figure] * (1 if figure == "failed" else observed)
    if figure == "cold_starts":
        allowed = max(allowed, 2 * observed**0.5, 2)
    return abs(predicted - observed) > allowed


def observed_figures(log: Observations, latencies: Floats | None = None) -> Figures:
    """`latencies` stand in for the log's own."""
    latencies = log.latencies() if latencies is None else latencies
    figures: Figures = dict.fromkeys(FIGURES)
    if latencies is not None:
        figures |= {name: figure for name, figure in latency_figures(latencies).items() if name in FIGURES}
    return figures | {
        "jobs": len(log.has_failed),
        "cold_starts": len(log.cold_starts) if log.has_cold else None,
        "throughput": float((~log.has_failed).sum() / max(log.span, 1) * SECOND) if log.has_times else None,
        "failed": float(log.has_failed.mean()) if log.has_outcomes else None,
    }


@dataclass(frozen=True, eq=False, repr=False)
class Validation:
    """Get one from `validate`. Times are microseconds, and a figure that is not known is None.

    Latencies are of the jobs that ended well, `throughput` is how many did in a second, and `failed` the others' share.
    """

    observed: Figures
    predicted: Figures
    notes: list[str]
    # For drawing: each side's latencies, and the times of its cold starts, with how many runs they pool.
    samples: dict[str, tuple[Floats | None, Floats | None, int]] = field(default_factory=dict)
    # As in a Breakdown, if they were asked for. Their `policy` is `observed` or `predicted`.
    groups: pd.DataFrame | None = None
    timeline: pd.DataFrame | None = None
    blame: pd.DataFrame | None = None

    @property
    def errors(self) -> Figures:
        """Predicted ÷ observed − 1. For `failed`, predicted − observed."""
        pairs = {name: (self.predicted[name], self.observed[name]) for name in FIGURES[1:]}
        errors = {name: ours / seen - 1 if ours is not None and seen else None for name, (ours, seen) in pairs.items()}
        ours, seen = pairs["failed"]
        return errors | {"failed": None if ours is None or seen is None else ours - seen}

    @property
    def far(self) -> list[str]:
        """The figures that the prediction misses."""
        missed = []
        for name in _TOLERANCES:
            seen, ours = self.observed[name], self.predicted[name]
            if name == "p99" and ours is not None:
                seen = self._likely_p99_nearest(ours)
            if seen is not None and ours is not None and is_far(name, ours, seen):
                missed.append(name)
        return missed

    def _likely_p99_nearest(self, predicted: float) -> float | None:
        """Of those within two standard errors of its rank. None if too few jobs were seen."""
        latencies = self.samples.get("observed", (None,))[0]
        if latencies is None or len(latencies) < _JOBS_FOR_P99:
            return None
        rank, error = nearest_rank(99, len(latencies)), round(2 * (0.0099 * len(latencies)) ** 0.5)
        return float(np.clip(predicted, *np.sort(latencies)[[rank - error, rank + error]]))

    def finding(self) -> str:
        """The verdict, in a sentence."""
        if self.far:
            return f"The prediction is far from what was observed in: {', '.join(self.far).replace('_', ' ')}."
        cold = self.observed["cold_starts"]
        compared = ["mean", "p95"] if self.observed["mean"] is not None else []
        compared += [] if self._likely_p99_nearest(0) is None else ["p99"]
        compared += ["cold starts"] if cold is not None and cold >= _TELLING_COLD_STARTS else []
        compared += ["the share that failed"] if self.observed["failed"] else []
        said = [f"The prediction is close to what was observed in: {', '.join(compared)}."] if compared else []
        if self.observed["mean"] is None:
            said.append("No latency was observed, so none is checked.")
        if cold is not None and cold < _TELLING_COLD_STARTS:
            said.append(f"Under {_TELLING_COLD_STARTS} cold starts were seen, which is too few to check their count.")
        return " ".join(said)

    def to_dict(self) -> dict[str, Any]:
        """What `validate --json` prints."""
        sides = {"observed": self.observed, "predicted": self.predicted}
        return {"time_unit": MICROSECONDS, **sides, "errors": self.errors, "far": self.far, "notes": self.notes}

    def table(self) -> pd.DataFrame:
        """In readable units."""
        rows = []
        for name in FIGURES:
            sides = self.observed[name], self.predicted[name]
            if name != "failed" or any(sides):
                shown = (self._shown(name, value) for value in sides)
                rows.append((_TITLES.get(name, name), *shown, self._error(name), "far" if name in self.far else ""))
        return pd.DataFrame(rows, columns=["what", "observed", "predicted", "error", "note"])

    def _shown(self, name: str, value: float | None) -> str:
        if value is None:
            return "–"
        if name in ("jobs", "cold_starts"):
            return f"{value:,.0f}"
        if name in ("throughput", "failed"):
            return format_share(value) if name == "failed" else format_number(value)
        return format_time(value, MICROSECONDS, self.predicted["mean"], 4)

    def _error(self, name: str) -> str:
        error = self.errors.get(name)
        if error is None:
            return ""
        return f"{100 * error:+.1f} points" if name == "failed" else f"{error:+.1%}"

    def _repr_html_(self) -> str:
        return as_html(self.finding(), {"": self.table()}, " ".join(self.notes))

    def __repr__(self) -> str:
        return f"{self.finding()}\n{self.table().to_string(index=False)}"
