"""Observed profiles → a platform file."""

import warnings
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from coldchain.display import as_html
from coldchain.errors import ColdchainError, blaming, warn
from coldchain.files.outputs import require_free
from coldchain.platform.keys import REAL_UNITS
from coldchain.platform.model import FITTED_TO, Platform, PlatformLike
from coldchain.platform.resolved import require_units
from coldchain.platform.writing import write_platform
from coldchain.profile.doubts import doubts_in
from coldchain.profile.model import Profile, ProfileLike, as_profile
from coldchain.profile.observations import Observations
from coldchain.results.summary import latency_figures
from pipeline.validation.comparison import is_far
from pipeline.validation.fitting import Fit, fit_platform, fit_setups
from pipeline.validation.keep_alive import settle_keep_alive
from pipeline.validation.prediction import own_policy, predict_log, replayed

_NEAR, _RUNS = 0.1, 10
_MOST_REASONS, _MOST_EXPLAINED = 4, 10
Pairs = dict[str, list[tuple[float, float]]]  # by figure and log: predicted, and observed


@dataclass(frozen=True, repr=False)
class Calibration:
    """`fitted` and `unknown` are by key, such as `calls.overhead`. `unknown` says why the base's value stays."""

    platform: Platform
    fitted: dict[str, Any]
    basis: dict[str, str]
    unknown: dict[str, str]

    def _repr_html_(self) -> str:
        fitted = pd.DataFrame(
            [(k, str(v), self.basis[k]) for k, v in self.fitted.items()], columns=["key", "value", "rests on"]
        )
        unknown = pd.DataFrame(list(self.unknown.items()), columns=["key", "why"])
        return as_html("A calibration", {"Fitted": fitted, "Not told by the data": unknown})

    def __repr__(self) -> str:
        return f"<Calibration: {self.fitted}; not told: {', '.join(self.unknown) or 'nothing'}>"


def calibrate(
    profiles: ProfileLike | Iterable[ProfileLike],
    output: str | Path | None = None,
    *,
    platform: PlatformLike | None = None,
) -> Calibration:
    """Fit a platform to what the profiles observed, and write it to the file `output` if one is named.

    What they cannot tell stays as in `platform`, by default `fifo` with no machines.
    """
    sources = [profiles] if isinstance(profiles, Profile | str | Path) else list(profiles)
    opened = list({profile.facts.hash: profile for profile in map(as_profile, sources)}.values())
    if not opened:
        raise ColdchainError("Give at least one profile.")
    base = Platform.load({"policy": "fifo"} if platform is None else platform)
    if output is not None:
        require_free(output, "platform", [*(profile.path for profile in opened), *base.files])
    with blaming(f"The platform {base.name}"):
        require_units(base, REAL_UNITS)
    logs = [Observations.of(profile) for profile in opened]
    fits = fit_platform(logs, base)
    if all(fit.value is None for fit in fits):
        raise _nothing_to_fit(opened[0], logs, fits)
    so_far, pairs = Platform(base.name, _merged(base, fits), base.folder), list(zip(opened, logs, strict=True))
    fits = [settle_keep_alive(fit, so_far, pairs) if fit.candidates else fit for fit in fits]
    # A minority of much slower cold starts is no lognormal, and fitting their variance slows the usual ones too.
    typical = {fit.place: fit for fit in fit_setups(logs, base, by_quartiles=True)}
    other = [typical.get(fit.place, fit) for fit in fits]
    replay = _own_replay(base, fits, pairs)
    if other != fits and _worst_miss(replay) > _NEAR:
        second = _own_replay(base, other, pairs)
        if _worst_miss(second) < _worst_miss(replay):
            fits, replay = other, second
    doubts = [*_misses(replay), *_set_up_ahead(base, logs)]
    doubts += dict.fromkeys(doubt for profile in opened for doubt in doubts_in(profile.facts.findings))
    for doubt in doubts:
        warn(doubt)
    keys, hashes = _merged(base, fits), (*base.fitted_to, *(profile.facts.hash for profile in opened))
    fitted = Platform("calibrated", keys, base.folder, hashes)
    if output is not None:
        _write(Path(output), fitted, fits, base.name if platform else None, doubts)
        fitted = Platform.load(Path(output))
    told = {".".join(fit.place): fit for fit in fits if fit.value is not None}
    untold = {".".join(fit.place): fit.basis for fit in fits if fit.value is None}
    return Calibration(
        fitted, {key: fit.value for key, fit in told.items()}, {key: fit.basis for key, fit in told.items()}, untold
    )


def _nothing_to_fit(first: Profile, logs: list[Observations], fits: list[Fit]) -> ColdchainError:
    if any(log.has_cold or log.has_environments or log.latencies() is not None for log in logs):
        reasons = "; ".join(list(dict.fromkeys(fit.basis for fit in fits))[:_MOST_REASONS])
        return ColdchainError(
            f"{first.path} has observations, but they tell no key of a platform: {reasons}. "
            "Use a longer log, in which environments come and go."
        )
    return ColdchainError(
        f"{first.path} has no observations to fit. Ingest a log with --column observed-latency=…, "
        "--column cold=… or --column environment=…. Spans need faas.coldstart; without it, use a preset."
    )


def _own_replay(base: Platform, fits: list[Fit], logs: list[tuple[Profile, Observations]]) -> Pairs:
    """The logs, replayed on what was fitted to them."""
    platform = Platform(base.name, _merged(base, fits), base.folder)
    pairs: Pairs = {"mean": [], "p95": [], "cold_starts": []}
    with warnings.catch_warnings(action="ignore"):  # validating will give them
        for profile, log in logs:
            latencies = log.latencies()
            if not log.has_times or (latencies is None and not log.has_cold):
                continue
            run = predict_log(replayed(profile), platform, log, _RUNS)
            if latencies is not None:
                pairs["mean"].append((run.latencies.mean(), latencies.mean()))
                pairs["p95"].append((latency_figures(run.latencies)["p95"], latency_figures(latencies)["p95"]))
            if log.has_cold:
                pairs["cold_starts"].append((len(run.cold_starts) / len(run.rows), len(log.cold_starts)))
    return pairs


def _worst_miss(replay: Pairs) -> float:
    errors = [np.mean([abs(ours / seen - 1) for ours, seen in replay[name]] or 0) for name in ("mean", "p95")]
    return float(max(errors))


def _misses(replay: Pairs) -> list[str]:
    misses = []
    for name, pairs in replay.items():
        ours, seen = np.sum(pairs, axis=0) if pairs else (0, 0)
        if is_far(name, ours, seen):
            error = f"{ours:,.0f} for {seen:,.0f}" if name == "cold_starts" else f"{ours / seen - 1:+.0%}"
            misses.append(f"{name.replace('_', ' ')} {error}")
    if not misses:
        return []
    return [
        f"The fit misses its own log, when that is replayed on it: {', '.join(misses)}. The real platform does "
        "something that this one does not. Try another base, such as --platform knative."
    ]


def _set_up_ahead(base: Platform, logs: list[Observations]) -> list[str]:
    ahead, cold = sum(log.started_ahead for log in logs), sum(len(log.cold_starts) for log in logs)
    if ahead <= max(cold / 10, 2) or own_policy(base).is_autoscaled:
        return []
    return [
        f"{ahead:,} environments were set up ahead of their calls, as an autoscaler does, so the fit misses that "
        "part of its own log, and its setups may be too short. For Knative, pass --platform knative."
    ]


def _merged(base: Platform, fits: list[Fit]) -> dict[str, Any]:
    keys: dict[str, Any] = {"policy": "fifo", **base.to_dict()}
    observed = {fit.place[1] for fit in fits if fit.place[0] == "families"}
    for fit in [fit for fit in fits if fit.value is not None]:
        *path, key = fit.place
        table = keys
        for step in path:
            table = table.setdefault(step, {})
        table[key] = fit.value
        # A family's own value in the base would hide the one just fitted to it.
        for family in observed if path == ["environments"] else ():
            keys.get("families", {}).get(family, {}).pop(key, None)
    return keys


def _write(path: Path, platform: Platform, fits: list[Fit], base: str | None, doubts: list[str]) -> None:
    head = ["A platform fitted by coldchain calibrate. Check it with coldchain validate, on other data.", *doubts]
    head += [f"{FITTED_TO}{digest}" for digest in dict.fromkeys(platform.fitted_to)]
    untold: dict[str, list[Fit]] = {}
    for fit in fits:
        if fit.value is None:
            untold.setdefault(fit.place[-1], []).append(fit)
    if untold:
        head.append(f"The data cannot tell these, so they stay {f'as in {base}' if base else 'at their defaults'}:")
    for key, alike in untold.items():
        head += [f"  {'.'.join(fit.place)}: {fit.basis}." for fit in alike[:_MOST_REASONS]]
        if len(alike) > _MOST_REASONS:
            head.append(f"  Nor the {key} of {len(alike) - _MOST_REASONS:,} more families.")
    notes = {fit.place: f"Rests on: {fit.basis}." for fit in fits if fit.value is not None}
    unexplained = set(list(platform.keys.get("families", {}))[_MOST_EXPLAINED:])
    if unexplained:
        head.append(f"Only the first {_MOST_EXPLAINED} families' keys say what they rest on. --json has them all.")

    def note_on(place: tuple[str, ...]) -> str:
        if place[0] == "families" and place[1] in unexplained:
            return ""
        return notes.get(place, f"As in {base}." if base else "Assumed.")

    write_platform(path, platform, head, note_on)
