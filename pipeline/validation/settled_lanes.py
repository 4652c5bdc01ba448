"""Settles the lanes by replaying the logs.

A jammed machine also does what no platform file says, such as pausing containers and collecting their logs. So the
lanes that fit each single setup may jam less readily than the real ones did.
"""

from dataclasses import replace

import numpy as np

from coldchain.platform.model import Platform
from coldchain.profile.model import Profile
from coldchain.profile.observations import Observations
from pipeline.validation.balancers import apparent_balancer
from pipeline.validation.fit import Fit, fitted_platform
from pipeline.validation.own_replay import NEAR, own_replays

_MOST_STRETCH, _HALVINGS = 1.5, 5
_TELLING_SPREAD = 0.05  # below it, the lanes explain every setup, and a miss is chance


def settle_lanes(fits: list[Fit], base: Platform, logs: list[tuple[Profile, Observations]]) -> list[Fit]:
    """All lanes are multiplied by one factor, which gives the mean latency of the logs whose balancer is known."""
    spread = next(fit.value for fit in fits if fit.key_path == ("environments", "setup_spread"))
    if not any(map(_is_lanes, fits)) or float(spread or 0) < _TELLING_SPREAD:
        return fits
    logs = [(profile, log) for profile, log in logs if apparent_balancer(log) and log.latencies() is not None]

    def excess(factor: float) -> float:
        """The log of predicted ÷ observed, on average."""
        replays = own_replays(fitted_platform(base, _stretched(fits, factor)), logs, only_as_suggested=True)
        return float(np.mean([np.log(np.divide(*one.pairs["mean"])) for one in replays if "mean" in one.pairs] or 0))

    miss = abs(excess(1))
    if miss <= NEAR:
        return fits
    low, high = 1 / _MOST_STRETCH, _MOST_STRETCH
    for _ in range(_HALVINGS):
        middle = (low * high) ** 0.5
        low, high = (middle, high) if excess(middle) > 0 else (low, middle)
    factor = (low * high) ** 0.5
    return _stretched(fits, factor) if abs(excess(factor)) < miss / 2 else fits  # or else something else causes it


def _is_lanes(fit: Fit) -> bool:
    return fit.key_path[-1] == "setup_lanes" and isinstance(fit.value, float)


def _stretched(fits: list[Fit], factor: float) -> list[Fit]:
    why = f"; times {factor:.2f}, with which a replay gives the latency seen"
    return [
        replace(fit, value=float(f"{factor * float(fit.value or 0):.3g}"), basis=fit.basis + why)
        if _is_lanes(fit)
        else fit
        for fit in fits
    ]
