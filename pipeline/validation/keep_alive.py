"""Settles the keep-alive by replaying the logs.

No real platform keeps one timer, so the time that best fits each idle environment may not give the cold starts seen.
"""

import warnings
from dataclasses import dataclass, replace

import numpy as np

from coldchain.instance.model import Instance
from coldchain.platform.model import Platform
from coldchain.profile.model import Profile
from coldchain.profile.observations import Observations
from pipeline.validation.fit import Fit, Range
from pipeline.validation.lifetimes import typed_range
from pipeline.validation.prediction import predict_log
from pipeline.validation.replays import replayed

# A count of cold starts this near is left alone. Otherwise the keep-alive is stretched, by at most this factor.
_NEAR, _MOST_STRETCH = 0.03, 2.0
_HALVINGS, _RUNS, _BINS_PER_COLD_START = 7, 6, 4


@dataclass(frozen=True)
class _Trial:
    candidate: Range
    keep_alive: Range
    cold_starts: float
    misplaced: float  # the squared error of cold starts in short bins of time


def settle_keep_alive(fit: Fit, platform: Platform, logs: list[tuple[Profile, Observations]]) -> Fit:
    """Each candidate is stretched to give the cold starts seen, and the one that gives them at the right times wins."""
    logs = [(profile, log) for profile, log in logs if log.has_times and log.has_cold]
    wanted = sum(len(log.cold_starts) for _, log in logs)
    if not wanted:
        return fit
    with warnings.catch_warnings(action="ignore"):  # validating will give them
        replays = [(replayed(profile, log, platform), log) for profile, log in logs]
        trials = [_stretched(candidate, wanted, platform, replays) for candidate in fit.candidates]
    best = min(trials, key=lambda trial: trial.misplaced)
    basis = f"{fit.basis}; a replay gives {best.cold_starts:,.0f} cold starts where {wanted:,} were seen"
    if best.keep_alive != best.candidate:
        basis += f", for which {typed_range(best.candidate)} was stretched to this"
    return replace(fit, value=typed_range(best.keep_alive), basis=basis)


def _stretched(
    candidate: Range, wanted: int, platform: Platform, replays: list[tuple[Instance, Observations]]
) -> _Trial:
    """If no stretch gives the count, something else causes those cold starts, and the candidate stays."""
    low, high, trials = 1 / _MOST_STRETCH, _MOST_STRETCH, []
    for _ in range(_HALVINGS):
        stretch = (low * high) ** 0.5
        trial = _replay(candidate, stretch, platform, replays)
        trials.append(trial)
        if abs(trial.cold_starts - wanted) <= max(_NEAR * wanted, 1):
            return trial
        low, high = (stretch, high) if trial.cold_starts > wanted else (low, stretch)
    is_between = low > 1 / _MOST_STRETCH and high < _MOST_STRETCH
    return min(trials, key=lambda trial: abs(trial.cold_starts - wanted)) if is_between else trials[0]


def _replay(
    candidate: Range, stretch: float, platform: Platform, replays: list[tuple[Instance, Observations]]
) -> _Trial:
    keep_alive = (candidate[0] * stretch, candidate[1] * stretch)
    platform = platform.replacing(keep_alive=typed_range(keep_alive))
    count = misplaced = 0.0
    for instance, log in replays:
        prediction = predict_log(instance, platform, log, _RUNS)
        runs, seen = len(prediction.rows), log.cold_starts["arrival"].to_numpy(float)
        bins = np.linspace(0, log.runs["arrival"].max() + 1, _BINS_PER_COLD_START * len(seen) + 2)
        errors = np.histogram(prediction.cold_starts, bins)[0] / runs - np.histogram(seen, bins)[0]
        count += len(prediction.cold_starts) / runs
        misplaced += float((errors**2).sum())
    return _Trial(candidate, keep_alive, count, misplaced)
