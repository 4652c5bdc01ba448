"""How a log's calls were spread over its machines: in turn, or each function to a home of its own."""

import pandas as pd

from coldchain.platform.model import Platform
from coldchain.profile.observations import Observations
from pipeline.validation.fit import Fit, machine_numbers

_MOSTLY = 0.8
_FEW = 5


def apparent_balancer(log: Observations) -> str | None:
    calls = log.calls.dropna(subset="machine")
    machines = calls["machine"].nunique()
    if machines < 2:
        return None
    if _is_hashed(_usual_machines(calls), machines):
        return "openwhisk"
    repeats = (calls["machine"] == calls["machine"].shift()).mean()
    return "round-robin" if repeats < 0.5 / machines else None  # chance alone gives twice that


def fit_homes(logs: list[Observations], base: Platform) -> list[Fit]:
    """From the log whose functions keep most to one machine each. Which are hashed together decides where it jams."""
    placed = [log.calls.dropna(subset="machine") for log in logs if log.has_machines]
    numbers = machine_numbers(list(pd.concat(placed)["machine"].unique()), base) if placed else None
    if numbers is None:
        return []
    usual = max(map(_usual_machines, placed), key=_share_at_home)
    if not _is_hashed(usual, len(numbers)):
        return []
    return [
        Fit(
            ("families", str(family), "home"),
            numbers[machine],
            f"{at_home:,} of its {calls:,} calls ran on the log's machine {machine}. Only `openwhisk` and `ow` use it",
        )
        for family, machine, at_home, calls in usual.itertuples(index=False)
        if calls >= _FEW and len(numbers) > 1
    ]


def _usual_machines(calls: pd.DataFrame) -> pd.DataFrame:
    """A row for each `family`: its commonest `machine`, how many calls were `at_home` there, and all its `calls`."""
    counts = calls.value_counts(["family", "machine"]).reset_index(name="at_home")
    return counts.assign(calls=counts.groupby("family")["at_home"].transform("sum")).drop_duplicates("family")


def _is_hashed(usual: pd.DataFrame, machines: int) -> bool:
    """Not if most functions have the same machine, as under a balancer that packs."""
    return _share_at_home(usual) >= _MOSTLY and 2 * usual["machine"].nunique() > min(len(usual), machines)


def _share_at_home(usual: pd.DataFrame) -> float:
    return float(usual["at_home"].sum() / usual["calls"].sum())
