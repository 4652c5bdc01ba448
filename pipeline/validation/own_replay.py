"""How far a fit is from the logs that it was fitted to, when they are replayed on it."""

import warnings
from dataclasses import dataclass, replace

import numpy as np

from coldchain.platform.model import Platform
from coldchain.profile.model import Profile
from coldchain.profile.observations import Observations, ends_of
from coldchain.units import typed_time
from pipeline.validation.balancers import apparent_balancer
from pipeline.validation.comparison import Figures, is_far, observed_figures
from pipeline.validation.failures import count_open
from pipeline.validation.prediction import predict_log
from pipeline.validation.replays import replayed

NEAR = 0.1
_RUNS = 10
_COMPARED = ("mean", "p95", "cold_starts", "failed")


@dataclass(frozen=True)
class OwnReplay:
    name: str
    how: str  # what was assumed besides the fit, if anything
    observed: Figures
    predicted: Figures

    @property
    def pairs(self) -> dict[str, tuple[float, float]]:
        """Predicted and observed, of the figures that both have."""
        pairs = {name: (self.predicted[name], self.observed[name]) for name in _COMPARED}
        return {name: (ours, seen) for name, (ours, seen) in pairs.items() if ours is not None and seen is not None}

    def error(self, figure: str) -> float | None:
        ours, seen = self.pairs.get(figure, (0, 0))
        return abs(ours / seen - 1) if seen else None

    def __str__(self) -> str:
        return f"{self.name}{self.how}: {_in_words(self.pairs)}"


def own_replays(
    platform: Platform, logs: list[tuple[Profile, Observations]], only_as_suggested: bool = False
) -> list[OwnReplay]:
    """Each with the users and the balancer that it suggests or, if that is far off and they come nearer, without."""
    replays = []
    with warnings.catch_warnings(action="ignore"):  # validating will give them
        for profile, log in logs:
            if not log.has_times or (log.latencies() is None and not log.has_cold):
                continue
            instance, observed = replayed(profile, log, platform), observed_figures(log)
            tried: list[OwnReplay] = []
            for how, keys in _ways(platform, profile, log):
                prediction = predict_log(instance, replace(platform, keys=platform.keys | keys), log, _RUNS)
                tried.append(OwnReplay(profile.path.name, how, observed, prediction.figures))
                if only_as_suggested or worst_miss(tried[-1:]) <= NEAR:
                    break
            replays.append(min(tried, key=lambda replay: worst_miss([replay])))
    return replays


def worst_miss(replays: list[OwnReplay]) -> float:
    """Of the mean and p95, each averaged over the logs."""
    errors = [[replay.error(name) for replay in replays if name in replay.pairs] for name in ("mean", "p95")]
    return float(max(np.mean([error or 0 for error in own] or 0) for own in errors))


def misses(replays: list[OwnReplay]) -> list[str]:
    far = {}
    for name in _COMPARED:
        pairs = [replay.pairs[name] for replay in replays if name in replay.pairs]
        if pairs:
            ours, seen = np.mean(pairs, axis=0) if name == "failed" else np.sum(pairs, axis=0)
            if is_far(name, ours, seen):
                far[name] = ours, seen
    if not far:
        return []
    return [
        f"The fit misses its own log, when that is replayed on it: {_in_words(far)}. The real platform does "
        "something that this one does not. If it has an autoscaler, try another base, such as --platform knative."
    ]


def _in_words(pairs: dict[str, tuple[float, float]]) -> str:
    words = []
    for name, (ours, seen) in pairs.items():
        if name == "cold_starts":
            words.append(f"cold starts {ours:,.0f} for {seen:,.0f}")
        elif name == "failed":
            words.append(f"failed {ours:.1%} for {seen:.1%}")
        else:
            words.append(f"{name} {ours / max(seen, 1) - 1:+.0%}")
    return ", ".join(words)


def _ways(platform: Platform, profile: Profile, log: Observations) -> list[tuple[str, dict[str, object]]]:
    """Each in words, and as keys of a platform."""
    clients = None if platform.users else apparent_users(profile, log)
    loops: list[tuple[str, dict[str, object]]] = [("", {})]
    if clients:
        how = f", as {clients['users']:,} users who think for {clients['think']}"
        loops.insert(0, (how, {"clients": platform.keys.get("clients", {}) | clients}))
    balancer = apparent_balancer(log) if "machines" in platform.keys else None
    if balancer is None or balancer in platform.keys["policy"]:
        return loops
    return [(f"{how}, under {balancer}", keys | {"policy": balancer}) for how, keys in loops] + loops


def apparent_users(profile: Profile, log: Observations) -> dict[str, int | str] | None:
    """The keys of [clients], if the jobs in flight keep close under a ceiling, and each end brings an arrival."""
    options = profile.facts.options
    if profile.facts.adapter == "replay":
        return {"users": options["users"], "think": options["think"]} if "users" in options else None
    jobs = log.runs.assign(end=ends_of(log.runs)).groupby("job").agg(arrival=("submit", "min"), end=("end", "max"))
    arrivals, ends = np.sort(jobs["arrival"].to_numpy()), np.sort(jobs["end"].to_numpy())
    in_flight = count_open(arrivals, ends, arrivals)
    users = int(in_flight.max())
    # The log lacks the jobs that were under way when it ended, so its last part tells less.
    telling = slice(users, 2 * len(arrivals) // 3)
    steady = in_flight[telling]
    if users < 2 or len(steady) < 5 * users:
        return None
    others = steady - 1  # that an arrival finds. With Poisson arrivals, their variance equals their mean
    if others.mean() < (users - 1) / 3 or others.var() > others.mean() * 0.6:
        return None
    think = float(np.mean(arrivals[telling] - ends[: len(steady)]))
    return {"users": users, "think": f"0s-{typed_time(2 * think)}"}
