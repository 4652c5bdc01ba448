"""Each key of a platform that observations can tell, with what its value rests on."""

from collections import Counter
from collections.abc import Iterator

import numpy as np
import pandas as pd

from coldchain.platform.keys import REAL_UNITS, read_values
from coldchain.platform.model import Platform
from coldchain.profile.observations import Observations
from coldchain.simulator.policy import OPENWHISK_POLICIES, PARTS
from coldchain.units import MICROSECONDS, format_time, typed_time
from pipeline.validation.balancers import fit_homes
from pipeline.validation.evictions import may_be_evicted, memory_per_place
from pipeline.validation.failures import fit_failures
from pipeline.validation.fit import Fit, overridden
from pipeline.validation.lanes import fit_lanes
from pipeline.validation.lifetimes import Lifetimes, fit_lifetimes, idle_trials, permanent_environments, typed_range
from pipeline.validation.prediction import own_policy
from pipeline.validation.reuse import count_agreement
from pipeline.validation.setups import fit_overhead, fit_setups, fit_setups_alone
from pipeline.validation.timeline import running_beside, timeline

_FEW = 5
_AUTOSCALED = "Knative's autoscaler and activator decide this"
_NO_ENVIRONMENTS = "no environments were observed, with times"


def fit_platform(logs: list[Observations], base: Platform) -> list[Fit]:
    overhead, fits = fit_overhead(logs, base)
    fits += fit_setups(logs, base, by_quartiles=False)
    shared = fit_lanes(logs, overhead, base)
    if shared:
        lanes = shared.fits(base)
        fits = overridden(fits, [*lanes, *(fit_setups_alone(shared.setups) if lanes[-1].value else ())])
    fits += [*fit_failures(logs, overhead), *fit_homes(logs, base)]
    timelines = [timeline(log, overhead) for log in logs if log.has_environments and log.has_times]
    if not timelines:
        untold = [("environments", key) for key in ("keep_alive", "max_age", "concurrency")]
        return [*fits, *(Fit(key_path, None, _NO_ENVIRONMENTS) for key_path in (*untold, ("policy",)))]
    concurrency, concurrency_fits = _concurrency(timelines, base)
    if own_policy(base).is_autoscaled:
        untold = [("environments", "keep_alive"), ("environments", "max_age")]
        return [*fits, *concurrency_fits, *(Fit(key_path, None, _AUTOSCALED) for key_path in (*untold, ("policy",)))]
    pairs = list(zip(timelines, permanent_environments(timelines), strict=True))
    ordinary = [calls[~is_permanent] for calls, is_permanent in pairs]
    fits += [*_lifetimes(ordinary, base), *_minimums([calls[is_permanent] for calls, is_permanent in pairs])]
    return [*fits, *concurrency_fits, _reuse(ordinary, concurrency, base)]


def _minimums(permanent: list[pd.DataFrame]) -> Iterator[Fit]:
    counts = pd.concat(calls.groupby("family")["environment"].nunique() for calls in permanent)
    for family, count in counts.groupby(level=0).max().items():
        basis = "environments that were warm from the start, and outlasted the keep-alive of the others"
        yield Fit(("families", str(family), "minimum"), int(count), basis)


def _lifetimes(timelines: list[pd.DataFrame], base: Platform) -> Iterator[Fit]:
    found, suspects = _lifetimes_without_evictions(timelines, base)
    own = read_values("environments", base.keys.get("environments", {}), REAL_UNITS, "environments")
    evidence = f"{found.reused:,} idle environments that were used again, and {found.gone:,} that were gone"
    evicted = f"; {suspects:,} more went when memory was short, and may have been evicted" if suspects else ""
    evidence += evicted
    if found.keep_alives:
        yield Fit(("environments", "keep_alive"), typed_range(found.keep_alives[0]), evidence, tuple(found.keep_alives))
    else:
        yield _unlimited("keep_alive", own["keep_alive"][1], found.longest_idle, f"idle{evicted}")
    if found.max_age:
        yield Fit(("environments", "max_age"), typed_time(found.max_age), f"the ages of {evidence}")
    else:
        yield _unlimited("max_age", own["max_age"], found.oldest, "old")


def _lifetimes_without_evictions(timelines: list[pd.DataFrame], base: Platform) -> tuple[Lifetimes, int]:
    """Also returns how many environments were left out. Without them the keep-alive grows, and memory fills sooner."""
    trials = list(map(idle_trials, timelines))
    found, suspects = fit_lifetimes(pd.concat(trials)), 0
    while "machines" in base.keys and (found.keep_alives or found.max_age):
        longest, kept = found.keep_alives[0][1] if found.keep_alives else np.inf, []
        for calls, own in zip(timelines, trials, strict=True):
            memory = memory_per_place(base, bool((calls["machine"] != "").any()))
            kept.append(own[~may_be_evicted(calls, own, longest, memory)])
        count = sum(map(len, trials)) - sum(map(len, kept))
        if count <= suspects:
            break
        found, suspects = fit_lifetimes(pd.concat(kept)), count
    return found, suspects


def _unlimited(key: str, own: int, reached: float, how: str) -> Fit:
    """No limit showed. The base's stays, unless the data goes well past it."""
    basis = f"no limit showed in environments that were up to {format_time(reached, MICROSECONDS)} {how}"
    return Fit(("environments", key), "none" if reached > 1.1 * own else None, basis)


def _concurrency(timelines: list[pd.DataFrame], base: Platform) -> tuple[dict[str, int], list[Fit]]:
    calls = pd.concat([calls.assign(beside=running_beside(calls), is_full=_meets_others(calls)) for calls in timelines])
    values, fits = {}, []
    for family, own in calls.groupby("family", sort=False):
        keys = base.keys.get("environments", {}) | base.keys.get("families", {}).get(family, {})
        usual = read_values("families", keys, REAL_UNITS, "families")["concurrency"]
        # One call in a thousand may be a slip of the clocks.
        most = int(own["beside"].nlargest(len(own) // 1000 + 1).iloc[-1])
        if (own["beside"] > 1).sum() < own["is_full"].sum() / 5:  # so are a few, where most got a new environment
            most = 1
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
                f"{fits[0].basis}, in the first family" if len(fits) > 1 else fits[0].basis,
            )
        ]
    return values, fits


def _meets_others(calls: pd.DataFrame) -> "pd.Series[bool]":
    """Whether a call began a new environment while another of its family was busy, and so could take no more."""
    pool = [calls["family"], calls["machine"]]
    busy_until = calls["end"].groupby(pool).cummax().groupby(pool).shift()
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
