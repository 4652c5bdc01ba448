"""Each key of a platform that observations can tell, with what its value rests on."""

from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
import pandas as pd

from coldchain.platform.keys import REAL_UNITS, read_values
from coldchain.platform.model import Platform
from coldchain.profile.observations import Observations
from coldchain.simulator.policy import OPENWHISK_POLICIES, PARTS
from coldchain.units import MICROSECONDS, MINUTE, format_counts, format_time, typed_time
from pipeline.validation.lifetimes import Range, fit_lifetimes, idle_trials, permanent_environments, typed_range
from pipeline.validation.prediction import own_policy
from pipeline.validation.reuse import count_agreement
from pipeline.validation.timeline import running_beside, timeline

_FEW = 5
_QUARTILE = 0.6745  # of a standard normal
_AUTOSCALED = "Knative's autoscaler and activator decide this"
_NO_ENVIRONMENTS = "no environments were observed, with times"


@dataclass(frozen=True)
class Fit:
    place: tuple[str, ...]  # such as ("calls", "overhead")
    value: str | float | None  # None if the data cannot tell
    basis: str
    candidates: tuple[Range, ...] = ()  # keep-alives for a replay to choose among


def fit_platform(logs: list[Observations], base: Platform) -> list[Fit]:
    overhead, fits = _overhead(_warm_excess(logs), base)
    fits += fit_setups(logs, base, by_quartiles=False)
    timelines = [timeline(log, overhead) for log in logs if log.has_environments and log.has_times]
    if not timelines:
        untold = [("environments", key) for key in ("keep_alive", "max_age", "concurrency")]
        return [*fits, *(Fit(place, None, _NO_ENVIRONMENTS) for place in (*untold, ("policy",)))]
    concurrency, concurrency_fits = _concurrency(timelines, base)
    if own_policy(base).is_autoscaled:
        untold = [("environments", "keep_alive"), ("environments", "max_age")]
        return [*fits, *concurrency_fits, *(Fit(place, None, _AUTOSCALED) for place in (*untold, ("policy",)))]
    pairs = list(zip(timelines, permanent_environments(timelines), strict=True))
    ordinary = [calls[~is_permanent] for calls, is_permanent in pairs]
    fits += [*_lifetimes(ordinary, base), *_minimums([calls[is_permanent] for calls, is_permanent in pairs])]
    return [*fits, *concurrency_fits, _reuse(ordinary, concurrency, base)]


def _minimums(permanent: list[pd.DataFrame]) -> Iterator[Fit]:
    counts = pd.concat(calls.groupby("family")["environment"].nunique() for calls in permanent)
    for family, count in counts.groupby(level=0).max().items():
        basis = "environments that were warm from the start, and outlasted the keep-alive of the others"
        yield Fit(("families", str(family), "minimum"), int(count), basis)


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
        samples.append(_excess(calls[~calls["cold"].fillna(False) & (calls["idle_for"] >= 0)]).dropna())
    return pd.concat(samples)


def _overhead(excess: "pd.Series[float]", base: Platform) -> tuple[float, list[Fit]]:
    place = ("calls", "overhead")
    if excess.empty:
        overhead = read_values("calls", base.keys.get("calls", {}), REAL_UNITS, "calls")["overhead"]
        return overhead, [Fit(place, None, "no warm call has an observed latency of its own")]
    overhead = max(float(excess.median()), 0)
    low, high = map(_time, excess.quantile([0.05, 0.95]))
    basis = f"the median of latency less duration over {len(excess):,} warm calls, nine in ten of them {low} to {high}"
    return overhead, [Fit(place, typed_time(overhead), basis)]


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


def _from_zero(log: Observations) -> pd.DataFrame:
    """The cold calls that found no environment. Under an autoscaler, others wait for only a part of a setup."""
    calls = log.calls
    ends = (calls["arrival"] + calls["observed_latency"]).fillna(calls["start"] + calls["duration"])
    last_end = ends.groupby(calls["family"]).cummax().groupby(calls["family"]).shift()
    return calls[calls["cold"].fillna(False) & ~(calls["arrival"] - last_end < MINUTE)]


def _lifetimes(timelines: list[pd.DataFrame], base: Platform) -> Iterator[Fit]:
    found = fit_lifetimes(pd.concat(map(idle_trials, timelines)))
    own = read_values("environments", base.keys.get("environments", {}), REAL_UNITS, "environments")
    evidence = f"{found.reused:,} idle environments that were used again, and {found.gone:,} that were gone"
    if found.gone and "machines" in base.keys:
        evidence += " (evictions would look the same)"
    if found.keep_alives:
        yield Fit(("environments", "keep_alive"), typed_range(found.keep_alives[0]), evidence, tuple(found.keep_alives))
    else:
        yield _unlimited("keep_alive", own["keep_alive"][1], found.longest_idle, "idle")
    if found.max_age:
        yield Fit(("environments", "max_age"), typed_time(found.max_age), f"the ages of {evidence}")
    else:
        yield _unlimited("max_age", own["max_age"], found.oldest, "old")


def _unlimited(key: str, own: int, reached: float, how: str) -> Fit:
    """No limit showed. The base's stays, unless the data goes well past it."""
    basis = f"no limit showed in environments that were up to {_time(reached)} {how}"
    return Fit(("environments", key), "none" if reached > 1.1 * own else None, basis)


def _concurrency(timelines: list[pd.DataFrame], base: Platform) -> tuple[dict[str, int], list[Fit]]:
    calls = pd.concat([calls.assign(beside=running_beside(calls), is_full=_meets_others(calls)) for calls in timelines])
    values, fits = {}, []
    for family, own in calls.groupby("family", sort=False):
        keys = base.keys.get("environments", {}) | base.keys.get("families", {}).get(family, {})
        usual = read_values("families", keys, REAL_UNITS, "families")["concurrency"]
        # One call in a thousand may be a slip of the clocks.
        most = int(own["beside"].nlargest(len(own) // 1000 + 1).iloc[-1])
        basis = f"the most calls that one environment ran at once, among {len(own):,}"
        is_told = most > usual or bool(own["is_full"].any())
        values[str(family)] = most if is_told else usual
        if not own["is_full"].any():
            basis = (
                f"{basis}; it may take more"
                if is_told
                else f"no environment was seen to be full, at up to {most:,} calls"
            )
        fits.append(Fit(("families", str(family), "concurrency"), most if is_told else None, basis))
    if len({fit.value for fit in fits}) == 1:
        fits = [
            Fit(
                ("environments", "concurrency"),
                fits[0].value,
                fits[0].basis + ", in the first family" * (len(fits) > 1),
            )
        ]
    return values, fits


def _meets_others(calls: pd.DataFrame) -> "pd.Series[bool]":
    """Whether a call began a new environment while another of its family was busy, and so could take no more."""
    busy_until = calls.groupby("family")["end"].cummax().groupby(calls["family"]).shift()
    return calls["is_first"] & (busy_until > calls["release"])


def _reuse(timelines: list[pd.DataFrame], concurrency: dict[str, int], base: Platform) -> Fit:
    counts = sum((count_agreement(calls, concurrency) for calls in timelines), Counter[str]())
    parts = [part.strip() for part in base.keys.get("policy", "fifo").split("+")]
    if parts[0].lower() in OPENWHISK_POLICIES:
        return Fit(("policy",), None, f"{parts[0]} chooses its environments by machine")
    best = max(PARTS["reuse"], key=lambda name: counts[name])
    if counts["choices"] < _FEW:
        return Fit(("policy",), None, "too few calls had a telling choice among warm environments")
    shares = ", ".join(f"{name} {counts[name] / counts['choices']:.0%}" for name in PARTS["reuse"])
    by_chance = counts["by chance, in thousandths"] / 1000
    if counts[best] - by_chance < (counts["choices"] - by_chance) / 3:
        return Fit(("policy",), None, f"warm environments were not reused in any order that coldchain knows ({shares})")
    kept = [part for part in parts if part.lower() not in PARTS["reuse"]] or ["fifo"]
    policy = "+".join(kept if best == "packed" else [*kept, best])
    return Fit(
        ("policy",), policy, f"of {counts['choices']:,} choices among warm environments, these foretold: {shares}"
    )
