"""What a study measures besides the usual results: details, the user's own metrics, and whole schedules."""

import inspect
import math
from collections.abc import Callable, Container, Mapping
from dataclasses import dataclass, field
from numbers import Real
from pathlib import Path
from typing import Any

from coldchain.errors import ColdchainError
from coldchain.instance.model import Instance
from coldchain.results.schedule import Schedule
from coldchain.simulator.plugins.guarded import failure
from coldchain.simulator.plugins.rule_files import RuleFile

OwnMetric = RuleFile | Callable[..., Any]


@dataclass(frozen=True)
class Measures:
    by: str | None = None
    every: str | None = None
    blame: float | None = None
    metrics: dict[str, OwnMetric] = field(default_factory=dict)
    keep_schedules: bool = False

    @property
    def needs_schedules(self) -> bool:
        return self.keep_schedules or bool(self.metrics)

    def own_figures(self, schedule: Schedule, instance: Instance) -> dict[str, float]:
        return {name: _figure(name, metric, schedule, instance) for name, metric in self.metrics.items()}


def read_metrics(given: Mapping[str, Any], folder: Path, taken: Container[str]) -> dict[str, OwnMetric]:
    """Each is `FILE.py:FUNCTION`, or a function."""
    metrics: dict[str, OwnMetric] = {}
    for name, metric in given.items():
        if name in taken or not name.isidentifier() or name.endswith(("_low", "_high")):
            raise ColdchainError(f"A metric cannot be called {name!r}. Give it a name of its own, like worst_wait.")
        if isinstance(metric, str):
            metric = RuleFile.named(metric, folder, "metric as FILE.py:FUNCTION")
            metric.function()
        elif not callable(metric):
            raise ColdchainError(f"The metric {name} is FILE.py:FUNCTION or a function, not {metric!r:.60}.")
        metrics[name] = metric
    return metrics


def _figure(name: str, metric: OwnMetric, schedule: Schedule, instance: Instance) -> float:
    function = metric.function() if isinstance(metric, RuleFile) else metric
    needed = [one for one in inspect.signature(function).parameters.values() if one.default is one.empty]
    try:
        value = function(schedule, instance) if len(needed) > 1 else function(schedule)
    except (Exception, SystemExit) as error:
        raise failure(f"The metric {name}", error) from error
    if value is not None and not (isinstance(value, Real) and not math.isinf(value)):
        raise ColdchainError(f"The metric {name} returned {value!r:.60}, but must return one number, or None.")
    return math.nan if value is None else float(value)
