"""Which of Lambda's calls waited for a setup, where a REPORT's `Init Duration` does not say it rightly.

- An environment that was set up well before its first call, as provisioned ones are, made no call wait.
- After a timeout, a crash or a failed init, the next call sets the environment up again, inside its own `Duration`.
"""

import numpy as np
import pandas as pd

from coldchain.profile.doubts import ESTIMATED_SETUPS, HIDDEN_SETUPS
from coldchain.units import MILLISECOND, SECOND
from trace_adapters.profiles.writer import ProfileWriter

_WELL_BEFORE = SECOND
_CLOCK_SLACK = 5 * MILLISECOND


def with_true_setups(calls: pd.DataFrame, lines: pd.DataFrame, profile: ProfileWriter) -> pd.DataFrame:
    """`calls` are the REPORT lines, with their `function`. It mends `setup`, `duration`, `cold` and `stream`."""
    is_telling = lines["type"].isin(["initstart", "initreport"]) | lines["crashed"]
    if not is_telling.any():
        return calls
    calls = calls.assign(environment=_environments(calls, lines))
    if calls["end"].isna().all():  # the order of the lines stands in for their times
        calls, lines = calls.assign(order=calls.index), lines.assign(order=lines.index)
    else:
        calls, lines = calls.assign(order=calls["end"]), lines.assign(order=lines["end"])
    events = _events_by_call(calls, lines)
    unplaced = calls["environment"].isna()
    profile.note({HIDDEN_SETUPS: (lines["crashed"] & _environments(calls, lines, of_lines=True).isna()).sum()})

    is_ahead = events["init_start"] + calls["setup"] + _WELL_BEFORE < calls["end"] - calls["duration"]
    profile.ledger.repair("calls whose environment was set up ahead of them, taken as warm", is_ahead.sum())
    calls.loc[is_ahead, ["setup", "cold"]] = np.nan, False

    has_own_init = calls["setup"].notna() | is_ahead
    is_again = (events["follows_a_crash"] | events["init_start"].notna()) & ~has_own_init & ~unplaced
    # With no crash before it, an environment whose init went unreported was there ahead of time.
    is_again &= events["follows_a_crash"] | events["follows_a_call"]
    return _with_inner_setups(calls, is_again, events, lines, profile)


def _environments(calls: pd.DataFrame, lines: pd.DataFrame, of_lines: bool = False) -> "pd.Series[str]":
    """The stream. An export that names none is of one stream, unless its calls overlap or several were cold."""
    unnamed = calls[calls["stream"].isna()].sort_values("end")
    own = unnamed.groupby("export")
    overlaps = unnamed["end"] - unnamed["duration"] + _CLOCK_SLACK < own["end"].shift()
    is_single = ~overlaps.groupby(unnamed["export"]).any() & (own["setup"].count() <= 1)
    rows = lines if of_lines else calls
    export = rows["export"].where(rows["export"].isin(is_single.index[is_single]))
    return rows["stream"].astype("string").fillna("export " + export.astype("string"))


def _events_by_call(calls: pd.DataFrame, lines: pd.DataFrame) -> pd.DataFrame:
    """What its stream has between the call before and this one."""
    placed = calls[calls["environment"].notna()].sort_values("order", kind="stable").astype({"order": float})
    others = lines.assign(environment=_environments(calls, lines, of_lines=True))
    others = others[(others["type"] != "report") & (others["crashed"] | (others["type"] == "initstart"))]
    others = others.dropna(subset=["environment", "order"]).astype({"order": float}).sort_values("order")
    reports = placed[["environment", "order"]].assign(call=placed.index)
    others = pd.merge_asof(others, reports, on="order", by="environment", direction="forward")
    init_starts = others[others["type"] == "initstart"].groupby("call")["end"].max()
    failed_inits = others[(others["type"] == "initreport") & (others["phase"] == "init")].groupby("call")["setup"].max()
    before = placed.groupby("environment")["crashed"].shift().reindex(calls.index)
    events = pd.DataFrame({"init_start": init_starts, "failed_init": failed_inits}).reindex(calls.index)
    return events.assign(follows_a_call=before.notna(), follows_a_crash=before.eq(True) | events["failed_init"].notna())


def _with_inner_setups(
    calls: pd.DataFrame, is_again: "pd.Series[bool]", events: pd.DataFrame, lines: pd.DataFrame, profile: ProfileWriter
) -> pd.DataFrame:
    """The work is from the call's START line on, if that came after the setup. Otherwise it is the function's usual."""
    if not is_again.any():
        return calls
    again = calls[is_again]
    starts = lines[lines["type"] == "start"].groupby("request")["end"].max()
    since_start = again["end"] - again["request"].map(starts).astype(float)
    is_timed = (since_start >= 0) & (since_start + _CLOCK_SLACK < again["duration"])
    usual = calls[~is_again & ~calls["failed"]].groupby("function")["duration"].median()
    work = since_start.where(is_timed, np.fmin(again["function"].map(usual).astype(float), again["duration"]))
    setup = again["duration"] - work + events["failed_init"][is_again].fillna(0)
    calls.loc[is_again, "setup"] = setup.where(setup > 0)
    calls.loc[is_again, "duration"] = work
    calls.loc[is_again, "cold"] = True
    profile.ledger.repair("calls with a setup inside their Duration, taken as cold", is_again.sum())
    profile.note({ESTIMATED_SETUPS: (~is_timed).sum()})
    # What is set up again is a new environment, though it writes to the same stream.
    by_order = calls.sort_values("order", kind="stable")
    lives = (is_again & events["follows_a_call"])[by_order.index].groupby(by_order["environment"]).cumsum()
    lives = lives.reindex(calls.index).fillna(0).astype(int)
    streams = calls["stream"].astype("string")
    return calls.assign(stream=streams.where(lives == 0, streams + "#" + (lives + 1).astype("string")))
