"""The timeouts, limits and errors that a log plainly shows."""

from collections.abc import Iterator

import numpy as np
import pandas as pd

from coldchain.arrays import Floats, Ints
from coldchain.profile.observations import Observations, ends_of
from coldchain.units import MILLISECOND, format_share, typed_time
from pipeline.validation.fit import Fit

_FEW = 5
_PLAINLY = 0.8  # the share of the calls in question that must agree
_SLACK = 5 * MILLISECOND


def fit_failures(logs: list[Observations], overhead: float) -> list[Fit]:
    if not any(log.has_outcomes and log.has_failed.any() for log in logs):
        return []
    calls = _calls(logs, overhead)
    fits = list(_timeouts(calls, overhead))
    is_cut = pd.Series(False, calls.index)
    for _, explained in fits:
        is_cut[explained] = True
    failed = calls[(calls["outcome"] != "ok") & ~is_cut]
    turned_away = failed[failed["never_ran"]]
    found = [fit for fit, _ in fits] + list(_refusals(calls.drop(turned_away.index), turned_away))
    unexplained = failed.loc[~failed["never_ran"], "outcome"]
    timeouts = int((unexplained == "timeout").sum())
    if timeouts and not fits:
        found.append(Fit(("calls", "timeout"), None, f"{timeouts:,} calls timed out, but after no one time"))
    errors = int((unexplained == "error").sum())
    if errors:
        rate = errors / (errors + int((calls["outcome"] == "ok").sum()))
        basis = f"{errors:,} calls that ran and failed at no common time, {format_share(rate)} of those that ended"
        found.append(Fit(("calls", "error_rate"), float(f"{rate:.3g}"), basis))
    return found


def fit_limit_on_running(logs: list[Observations], overhead: float) -> list[Fit]:
    """A limit that refuses nothing: calls wait, and each begins just as it brings the count up to the same number."""
    calls = _calls(logs, overhead)
    limit = _ceiling_on_running(calls[~calls["never_ran"]])
    return [Fit(("calls", "limit"), limit, "calls waited whenever that many were running")] if limit else []


def _calls(logs: list[Observations], overhead: float) -> pd.DataFrame:
    """Of all logs, one after another in time. `ran` is how long a call ran, if the log says."""
    parts, origin = [], 0.0
    for log in logs:
        calls = log.attempts
        latency = calls["observed_latency"].where(calls["has_own_latency"]) - overhead
        ran = calls["duration"].where(calls["is_run"] | (calls["outcome"] == "ok"))
        joined, end = origin + calls["arrival"] + overhead * latency.notna(), origin + ends_of(calls)
        own = calls[["family", "outcome"]].assign(latency=latency, ran=ran, joined=joined, end=np.maximum(end, joined))
        own["placed"] = np.fmax(joined, own["end"] - ran - calls["setup"].fillna(0))
        own["is_cold"] = calls["cold"].fillna(False).astype(bool) & calls["setup"].isna()
        own["would_run"] = calls["duration"]  # a live replay knows it, even of a call that was cut short
        own["never_ran"] = never_ran(calls)
        parts.append(own if log.has_times else own.assign(joined=np.nan))
        origin += 2 * log.span
    return pd.concat(parts, ignore_index=True)


def never_ran(calls: pd.DataFrame) -> "pd.Series[bool]":
    """Those that were refused, or failed with no duration, or in a tenth of the time of their family's quick calls."""
    is_ok, took = calls["outcome"] == "ok", calls["observed_latency"].where(calls["has_own_latency"])
    took = took.fillna(calls["duration"])
    quick = calls["family"].map(took[is_ok].groupby(calls["family"]).quantile(0.25)).astype(float)
    is_instant = ~(calls["duration"] > 0) | (took < quick / 10)
    return (calls["outcome"] == "refused") | ((calls["outcome"] == "error") & is_instant)


def _timeouts(calls: pd.DataFrame, overhead: float) -> Iterator[tuple[Fit, pd.Index]]:
    """Each with the calls that it explains."""
    common = _timeout(calls, ("calls",))
    if common:
        yield common
        calls = calls.drop(common[1])
    elif waited := _cut_off(calls, calls["latency"]):
        time, rows = waited
        basis = f"{len(rows):,} calls failed so long after they were sent, however long they had run"
        yield Fit(("clients", "patience"), typed_time(time + overhead), basis), rows
        calls = calls.drop(rows)
    with_failures = calls["family"].isin(calls.loc[calls["outcome"] != "ok", "family"])
    for family, own in calls[with_failures].groupby("family", sort=False):
        found = _timeout(own, ("families", str(family)))
        if found:
            yield found


def _timeout(calls: pd.DataFrame, table: tuple[str, ...]) -> tuple[Fit, pd.Index] | None:
    found = _cut_off(calls, calls["ran"].fillna(calls["latency"].where(~calls["is_cold"])))
    if found is None:
        return None
    time, rows = found
    untimed, ok = calls.loc[rows][lambda cut: cut["ran"].isna()], calls[calls["outcome"] == "ok"]
    were_short = ((untimed["would_run"] > 0) & (untimed["would_run"] < 0.9 * time)).mean() > 1 - _PLAINLY
    had_queued = were_short or (len(untimed) > 0 and (ok["latency"] - ok["ran"]).quantile(0.9) > time / 10)
    if had_queued:  # so the time counts from the sending, and not from the start
        return None
    return Fit(
        (*table, "timeout"),
        typed_time(time),
        f"{len(rows):,} calls failed after that, and none that ended well took longer",
    ), rows


def _cut_off(calls: pd.DataFrame, times: "pd.Series[float]") -> tuple[float, pd.Index] | None:
    """A time at which failed calls pile up, and which those that end well do not pass; and those calls."""
    ok = times[calls["outcome"] == "ok"].dropna()
    longest = float(ok.quantile(0.999)) if len(ok) else 0.0
    late = times[calls["outcome"].isin(["timeout", "error"]) & (times >= 0.97 * longest - _SLACK)]
    time = float(late.median()) if len(late) else np.nan
    near = late[_is_near(late, time)]
    is_labelled = (calls.loc[near.index, "outcome"] == "timeout").any()
    is_piled_up = len(ok) >= _FEW and len(near) >= _FEW and len(near) > _is_near(ok, time).sum()
    if not ((is_labelled or is_piled_up) and len(near) >= _PLAINLY * len(late)):
        return None
    return max(float(near.quantile(0.1)), min(longest, time)), near.index


def _is_near(times: "pd.Series[float]", time: float) -> "pd.Series[bool]":
    return (times - time).abs() <= 0.03 * time + _SLACK


def _refusals(admitted: pd.DataFrame, refused: pd.DataFrame) -> Iterator[Fit]:
    if refused.empty:
        return
    if refused["joined"].isna().any():
        yield Fit(("calls", "limit"), None, f"{len(refused):,} calls were refused, but the log has no times")
        return
    waited = refused["latency"].dropna()
    wait = float(waited.median()) if len(waited) else 0
    is_at_once = wait < max(_SLACK, admitted["ran"].median() / 10)
    in_flight = _ceiling_at(refused, admitted) if is_at_once else None
    running = _ceiling_on_running(admitted)
    seen = f"{len(refused):,} calls were refused"
    if in_flight and running and running < in_flight and admitted["family"].nunique() == 1:
        yield Fit(("calls", "limit"), running, "calls waited whenever that many were running")
        yield Fit(("calls", "max_queue"), in_flight - running, f"{seen} when that many more were waiting")
    elif in_flight:
        yield Fit(("calls", "limit"), in_flight, f"{seen} when that many were in flight")
        yield Fit(("calls", "max_wait"), "0s", f"{seen} at once")
    elif not is_at_once and _is_near(waited, wait).mean() >= _PLAINLY:
        yield Fit(("calls", "max_wait"), typed_time(wait), f"{seen} after that")
        if running:
            yield Fit(("calls", "limit"), running, "calls waited whenever that many were running")
    elif own := list(_maximums(admitted, refused) if is_at_once else ()):
        yield from own
    else:
        yield Fit(("calls", "limit"), None, f"{seen}, but at no one number of calls in flight")


def _maximums(admitted: pd.DataFrame, refused: pd.DataFrame) -> Iterator[Fit]:
    """Limits of single families, such as Lambda's reserved concurrency."""
    rows = admitted.groupby("family").indices
    for family, own in refused.groupby("family", sort=False):
        most = _ceiling_at(own, admitted.iloc[rows.get(family, [])])
        if most:
            seen = f"{len(own):,} of its calls were refused"
            yield Fit(("families", str(family), "maximum"), most, f"{seen} when that many were in flight")
            yield Fit(("families", str(family), "max_wait"), "0s", f"{seen} at once")


def _ceiling_at(refused: pd.DataFrame, admitted: pd.DataFrame) -> int | None:
    """How many calls were in flight at each refusal, if that is plainly one number, and the most that ever were."""
    joined, end = admitted["joined"].to_numpy(), admitted["end"].to_numpy()
    return _common_peak(count_open(joined, end, refused["joined"].to_numpy()), count_open(joined, end, joined))


def _ceiling_on_running(calls: pd.DataFrame) -> int | None:
    calls = calls[calls["joined"].notna() & calls["latency"].notna()]
    # A call whose caller gave up runs on unseen. It is taken to have waited as long as most.
    given_up, calls = calls[calls["ran"].isna() & (calls["would_run"] > 0)], calls[calls["ran"].notna()]
    unseen = (given_up["joined"] + (calls["placed"] - calls["joined"]).median()).to_numpy()
    margin = np.minimum(calls["ran"] / 10, MILLISECOND)  # for clocks that jitter
    begun = (calls["placed"] + margin).to_numpy()
    running = count_open(begun, (calls["end"] - margin).to_numpy(), begun)
    running = running + count_open(unseen, unseen + given_up["would_run"].to_numpy(), begun)
    has_waited = ~calls["is_cold"] & (calls["placed"] - calls["joined"] > max(_SLACK, calls["ran"].median() / 10))
    # On a real server, another place is often between two calls just then.
    return _common_peak(running[has_waited.to_numpy()], running, quantile=0.75)


def _common_peak(telling: Ints, all_counts: Ints, quantile: float = 0.5) -> int | None:
    if len(telling) < _FEW or len(all_counts) == 0:
        return None
    peak = int(np.quantile(telling, quantile))
    is_common = np.mean(telling >= np.floor(0.9 * peak)) >= _PLAINLY
    return peak if peak and is_common and np.quantile(all_counts, 0.99) <= 1.05 * peak + 1 else None


def count_open(starts: Floats, ends: Floats, times: Floats) -> Ints:
    """How many of the intervals hold each of the times."""
    return np.asarray(np.searchsorted(np.sort(starts), times, "right") - np.searchsorted(np.sort(ends), times, "right"))
