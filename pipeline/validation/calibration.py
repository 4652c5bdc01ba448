"""Observed profiles → a platform file."""

from collections.abc import Iterable
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

import pandas as pd

from coldchain.display import as_html
from coldchain.errors import ColdchainError, blaming, warn
from coldchain.files.outputs import require_free
from coldchain.platform.keys import REAL_UNITS
from coldchain.platform.model import FITTED_AT, FITTED_TO, Platform, PlatformLike
from coldchain.platform.resolved import require_units
from coldchain.platform.writing import write_platform
from coldchain.profile.doubts import doubts_in
from coldchain.profile.model import Profile, ProfileLike, as_profile
from coldchain.profile.observations import Observations
from coldchain.units import MINUTE, SECOND
from pipeline.validation.failures import fit_limit_on_running
from pipeline.validation.fit import Fit, fitted_platform, overridden
from pipeline.validation.fitting import fit_platform
from pipeline.validation.keep_alive import settle_keep_alive
from pipeline.validation.own_replay import NEAR, OwnReplay, misses, own_replays, worst_miss
from pipeline.validation.prediction import own_policy
from pipeline.validation.settled_lanes import settle_lanes
from pipeline.validation.setups import fit_overhead, fit_setups

_MOST_REASONS, _MOST_EXPLAINED = 4, 10


@dataclass(frozen=True, repr=False)
class Calibration:
    """`fitted` and `unknown` are by key, such as `calls.overhead`. `unknown` says why the base's value stays.

    `own_replay` says of each log how far off it is when replayed on the fit.
    """

    platform: Platform
    fitted: dict[str, Any]
    basis: dict[str, str]
    unknown: dict[str, str]
    own_replay: list[str] = field(default_factory=list)

    def _repr_html_(self) -> str:
        fitted = pd.DataFrame(
            [(k, str(v), self.basis[k]) for k, v in self.fitted.items()], columns=["key", "value", "rests on"]
        )
        unknown = pd.DataFrame(list(self.unknown.items()), columns=["key", "why"])
        return as_html("A calibration", {"Fitted": fitted, "Not told by the data": unknown}, "; ".join(self.own_replay))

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
    so_far, pairs = fitted_platform(base, fits), list(zip(opened, logs, strict=True))
    fits = [settle_keep_alive(fit, so_far, pairs) if fit.candidates else fit for fit in fits]
    fits, replays = _nearest(base, settle_lanes(fits, base, pairs), pairs)
    doubts = [*misses(replays), *_unplaced_lanes(fits), *_set_up_ahead(base, logs)]
    doubts += dict.fromkeys(doubt for profile in opened for doubt in doubts_in(profile.facts.findings))
    for doubt in doubts:
        warn(doubt)
    fitted = replace(
        fitted_platform(base, fits),
        name="calibrated",
        fitted_to=(*base.fitted_to, *(profile.facts.hash for profile in opened)),
        fitted_rate=max(base.fitted_rate, *map(_busiest_rate, logs)),
    )
    own_replay = list(map(str, replays))
    if output is not None:
        remarks = [*doubts, *(f"Replayed on it, {replay}." for replay in own_replay)]
        _write(Path(output), fitted, fits, base.name if platform else None, remarks)
        fitted = Platform.load(Path(output))
    told = {".".join(fit.key_path): fit for fit in fits if fit.value is not None}
    untold = {".".join(fit.key_path): fit.basis for fit in fits if fit.value is None}
    values, bases = ({key: getattr(fit, part) for key, fit in told.items()} for part in ("value", "basis"))
    return Calibration(fitted, values, bases, untold, own_replay)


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


def _nearest(
    base: Platform, fits: list[Fit], pairs: list[tuple[Profile, Observations]]
) -> tuple[list[Fit], list[OwnReplay]]:
    """While the logs' own replay is far off, other readings of them are tried, and kept if they come nearer."""
    logs = [log for _, log in pairs]
    replays = own_replays(fitted_platform(base, fits), pairs)
    told = {fit.key_path[-1] for fit in fits if fit.value is not None}
    readings = []
    if "setup_lanes" not in told:
        # A minority of much slower cold starts is no lognormal, and fitting their variance slows the usual ones too.
        readings.append(list(fit_setups(logs, base, by_quartiles=True)))
    if "limit" not in told:
        readings.append(fit_limit_on_running(logs, fit_overhead(logs, base)[0]))
    for reading in readings:
        other = overridden(fits, reading)
        if other != fits and worst_miss(replays) > NEAR:
            second = own_replays(fitted_platform(base, other), pairs)
            if worst_miss(second) < worst_miss(replays):
                fits, replays = other, second
    return fits, replays


def _set_up_ahead(base: Platform, logs: list[Observations]) -> list[str]:
    ahead, cold = sum(log.started_ahead for log in logs), sum(len(log.cold_starts) for log in logs)
    if ahead <= max(cold / 10, 2) or own_policy(base).is_autoscaled:
        return []
    return [
        f"{ahead:,} environments were set up ahead of their calls, as an autoscaler does, so the fit misses that "
        "part of its own log, and its setups may be too short. For Knative, pass --platform knative."
    ]


def _unplaced_lanes(fits: list[Fit]) -> list[str]:
    unplaced = [fit.basis for fit in fits if fit.key_path == ("machines", "setup_lanes")]
    return [
        f"The fitted setups are too long for a quiet platform and too short for a busy one: {why}." for why in unplaced
    ]


def _busiest_rate(log: Observations) -> float:
    """Calls a second, in its busiest minute."""
    if not log.has_times:
        return 0
    arrivals = log.attempts["arrival"]
    return float((arrivals // MINUTE).value_counts().max() / min(max(arrivals.max(), SECOND), MINUTE) * SECOND)


def _write(path: Path, platform: Platform, fits: list[Fit], base: str | None, remarks: list[str]) -> None:
    head = ["A platform fitted by coldchain calibrate. Check it with coldchain validate, on other data.", *remarks]
    head += [f"{FITTED_TO}{digest}" for digest in dict.fromkeys(platform.fitted_to)]
    head += [f"{FITTED_AT}{platform.fitted_rate:.4g} calls a second."] if platform.fitted_rate else []
    untold: dict[str, list[Fit]] = {}
    for fit in fits:
        if fit.value is None:
            untold.setdefault(fit.key_path[-1], []).append(fit)
    if untold:
        head.append(f"The data cannot tell these, so they stay {f'as in {base}' if base else 'at their defaults'}:")
    for key, alike in untold.items():
        head += [f"  {'.'.join(fit.key_path)}: {fit.basis}." for fit in alike[:_MOST_REASONS]]
        if len(alike) > _MOST_REASONS:
            head.append(f"  Nor the {key} of {len(alike) - _MOST_REASONS:,} more families.")
    notes = {fit.key_path: f"Rests on: {fit.basis}." for fit in fits if fit.value is not None}
    unexplained = set(list(platform.keys.get("families", {}))[_MOST_EXPLAINED:])
    if unexplained:
        head.append(f"Only the first {_MOST_EXPLAINED} families' keys say what they rest on. --json has them all.")

    def note_on(key_path: tuple[str, ...]) -> str:
        if key_path[0] == "families" and key_path[1] in unexplained:
            return ""
        return notes.get(key_path, f"As in {base}." if base else "Assumed.")

    write_platform(path, platform, head, note_on)
