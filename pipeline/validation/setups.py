"""What a call waits for before it runs: the overhead, and each family's setup."""

from collections.abc import Iterator

import numpy as np
import pandas as pd

from coldchain.platform.keys import REAL_UNITS, read_values
from coldchain.platform.model import Platform
from coldchain.profile.observations import Observations
from coldchain.units import MICROSECONDS, MINUTE, format_counts, format_time, typed_time
from pipeline.validation.fit import Fit
from pipeline.validation.prediction import own_policy
from pipeline.validation.timeline import timeline

_FEW = 5
_QUARTILE = 0.6745  # of a standard normal


def _time(microseconds: float) -> str:
    return format_time(microseconds, MICROSECONDS)


def _excess(calls: pd.DataFrame) -> "pd.Series[float]":
    """What the caller saw beyond the duration."""
    return (calls["observed_latency"] - calls["duration"]).where(calls["has_own_latency"])


def _warm_excess(logs: list[Observations]) -> "pd.Series[float]":
    samples = []
    for log in logs:
        calls = timeline(log, 0) if log.has_environments and log.has_times else log.calls.assign(idle_for=0)
        # A call that found its environment busy may have queued, or shared its cores.
        is_plain = ~calls["cold"].fillna(False) & (calls["idle_for"] >= 0) & (calls["outcome"] == "ok")
        excess = _excess(calls[is_plain]).dropna()
        if log.has_failed.any() and is_plain.mean() < 0.25:  # so busy that even these may have queued, behind failures
            all_warm = _excess(calls[~calls["cold"].fillna(False) & (calls["outcome"] == "ok")]).dropna()
            excess = all_warm[all_warm <= all_warm.quantile(0.1)]
        samples.append(excess)
    return pd.concat(samples)


def fit_overhead(logs: list[Observations], base: Platform) -> tuple[float, list[Fit]]:
    return _overhead(_warm_excess(logs), base)


def _overhead(excess: "pd.Series[float]", base: Platform) -> tuple[float, list[Fit]]:
    key_path = ("calls", "overhead")
    if excess.empty:
        overhead = read_values("calls", base.keys.get("calls", {}), REAL_UNITS, "calls")["overhead"]
        return overhead, [Fit(key_path, None, "no warm call has an observed latency of its own")]
    overhead = max(float(excess.median()), 0)
    low, high = map(_time, excess.quantile([0.05, 0.95]))
    basis = f"the median of latency less duration over {len(excess):,} warm calls, nine in ten of them {low} to {high}"
    return overhead, [Fit(key_path, typed_time(overhead), basis)]


def fit_setups(logs: list[Observations], base: Platform, by_quartiles: bool) -> Iterator[Fit]:
    """A lognormal with the mean and variance seen, or else with the median and the middle half."""
    warm = _warm_excess(logs)
    overhead = _overhead(warm, base)[0]
    jitter = float(warm.quantile(0.99)) - overhead  # how much longer than usual a warm call can take
    is_autoscaled = own_policy(base).is_autoscaled
    cold = pd.concat([_from_zero(log) if is_autoscaled else log.cold_starts for log in logs], ignore_index=True)
    cold = cold.assign(time=(_excess(cold) - overhead).fillna(cold["setup"])).dropna(subset="time")
    # A platform may set an environment up ahead of its first call, which then says nothing of how long that took.
    # Where most cold calls are as quick as warm ones, the setup is simply short.
    hardly_waited = cold["time"] <= jitter
    ahead = hardly_waited & (hardly_waited.groupby(cold["family"]).transform("mean") < 0.5)
    left_out, cold = cold["family"][ahead].value_counts(), cold[~ahead]
    centre = "median" if by_quartiles else "mean"
    centres = cold.groupby("family")["time"].agg(centre).clip(lower=0)
    ratios = (cold["time"] / cold["family"].map(centres.where(centres > 0)).astype(float)).dropna()
    variance, freedom = 0.0, len(ratios) - int((centres > 0).sum())
    if freedom < _FEW:
        yield Fit(("environments", "setup_spread"), None, f"{len(cold):,} timed cold starts are too few")
    elif by_quartiles:
        spread = float(np.median(abs(np.log(ratios.clip(lower=0.01)))) / _QUARTILE)
        basis = (
            f"the middle half of {len(ratios):,} cold starts, since a replay matches that better than their variance"
        )
        yield Fit(("environments", "setup_spread"), round(spread, 3), basis)
    else:
        variance = float(np.log1p(((ratios - 1) ** 2).sum() / freedom))
        basis = f"the variance of {len(ratios):,} cold starts around their families' means"
        yield Fit(("environments", "setup_spread"), round(variance**0.5, 3), basis)
    counts = cold["family"].value_counts()
    for family in dict.fromkeys(family for log in logs for family in log.calls["family"].unique()):
        if family in centres:
            basis = f"{format_counts({'cold starts': counts[family]})} with a {centre} of {_time(centres[family])}"
            basis += "" if by_quartiles else ", which this median gives"
            if family in left_out:
                basis += f"; {left_out[family]:,} more were as quick as warm calls, and are left out"
            yield Fit(("families", family, "setup"), typed_time(centres[family] * np.exp(-variance / 2)), basis)
        else:
            yield Fit(("families", family, "setup"), None, "no cold start of it was timed")


def fit_setups_alone(setups: pd.DataFrame) -> Iterator[Fit]:
    """Where setups share machines: from the `work` of each, which is its time had it been alone on the fastest."""
    own = setups.groupby("family")["work"]
    in_turn = setups.assign(ratio=np.log(setups["work"] / own.transform("mean")))
    in_turn = in_turn.iloc[np.argsort(setups["end"] - setups["time"])]
    # A machine's pace drifts, for all its setups at once. Drawn for each, that would let some slip out of every jam.
    steps = in_turn.groupby(["log", "machine"])["ratio"].diff().dropna()
    spread = float(steps.abs().median() / _QUARTILE / 2**0.5)
    basis = f"how much {len(steps):,} cold starts differed from the one before, less the time lost to each other"
    yield Fit(("environments", "setup_spread"), round(spread, 3), basis)
    for family, work in own:
        counted = format_counts({"cold starts": len(work)})
        basis = f"{counted} that would have taken a mean of {_time(work.mean())} alone, which this median gives"
        yield Fit(("families", str(family), "setup"), typed_time(work.mean() * np.exp(-(spread**2) / 2)), basis)


def _from_zero(log: Observations) -> pd.DataFrame:
    """The cold calls that found no environment. Under an autoscaler, others wait for only a part of a setup."""
    calls = log.calls
    ends = (calls["arrival"] + calls["observed_latency"]).fillna(calls["start"] + calls["duration"])
    last_end = ends.groupby(calls["family"]).cummax().groupby(calls["family"]).shift()
    return calls[calls["cold"].fillna(False) & ~(calls["arrival"] - last_end < MINUTE)]
