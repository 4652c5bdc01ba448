"""When jobs arrive."""

from dataclasses import dataclass

import numpy as np

from coldchain import limits
from coldchain.arrays import Floats, Ints
from coldchain.errors import ColdchainError, warn
from coldchain.instance.parquet_form import Header
from coldchain.profile.model import Profile
from coldchain.units import MEMORY, TIME, parse_rate
from generators.recipe import Recipe
from generators.timing.own_calls import OwnCalls
from generators.timing.rate_curve import RateCurve
from generators.timing.trace_arrivals import TraceArrivals

DEFAULT_CV = 3.0


@dataclass(frozen=True)
class Arrivals:
    times: Ints
    origin: str = "synthesized"
    scale: float = 1.0


def jobs_wanted(recipe: Recipe, time_unit: str) -> int | None:
    """The number of jobs, where a curve, or a rate and a span, fix it."""
    if recipe.rate_curve:
        return RateCurve.parse(recipe.rate_curve, time_unit).jobs
    if recipe.rate is None or recipe.span is None:
        return None
    return max(round(parse_rate(recipe.rate, time_unit, "rate") * TIME.parse(recipe.span, time_unit, "span")), 1)


def draw_arrivals(
    recipe: Recipe,
    profile: Profile | None,
    header: Header,
    job_area: Floats,
    replayed: Ints | None,
    own_rate: float | None,
) -> Arrivals:
    """`own_rate` is a workflow's, and holds unless the recipe sets a pace."""
    if recipe.arrivals == "per-family" and profile and replayed is not None:
        return Arrivals(replayed, origin_of_own_calls(profile))
    jobs, rng = len(job_area), recipe.stream("arrival")
    if recipe.rate_curve:
        variance = (recipe.cv or DEFAULT_CV) ** 2 if recipe.cv or recipe.arrivals == "bursty" else 1.0
        steady = rng.gamma(1 / variance, variance, jobs + 1).clip(1e-300).cumsum()
        return Arrivals(_whole(RateCurve.parse(recipe.rate_curve, header.time_unit).times_at(steady[:-1] / steady[-1])))
    rate = _rate(recipe, header, job_area) or (own_rate and own_rate / header.duration_scale)
    pattern = recipe.arrivals or (
        "bursty" if recipe.cv else "trace" if recipe.replay else "poisson" if rate else "zero"
    )
    if pattern == "zero":
        return Arrivals(np.zeros(jobs, np.int64))
    if pattern != "trace":
        if rate is None:
            raise ColdchainError("These arrivals need a rate, a load or a span.")
        variance = 1.0 if pattern == "poisson" else (recipe.cv or DEFAULT_CV) ** 2
        drawn = np.append(0, rng.gamma(1 / variance, variance / rate, jobs - 1).cumsum())
        # A few long gaps would leave a bursty run far from its rate, and a span is a promise.
        if (pattern == "bursty" or recipe.span) and drawn[-1] > 0:
            drawn *= (jobs - 1) / rate / drawn[-1]
        return Arrivals(_whole(drawn))
    if profile is None:
        raise ColdchainError("The arrivals `trace` need a profile.")
    times = _of_the_trace(recipe, profile).draw(jobs, recipe.span is not None, rng) if replayed is None else replayed
    known = profile.facts.totals["jobs"]
    if replayed is None and jobs > known:
        warn(f"The trace has {known:,} arrivals, so its pattern repeats to give {jobs:,}.", topic="repeated arrivals")
    if times.max() == 0 and jobs > 1 and rate:
        raise ColdchainError(
            "These jobs all arrived at once, so they have no pattern to pace. Choose poisson arrivals."
        )
    # Unless paced, arrivals keep step with rescaled tasks. Setups do not, so whole jobs keep their real times.
    unpaced = 1.0 if recipe.draws_jobs else header.duration_scale
    scale = (jobs - 1) / rate / float(times.max()) if rate and jobs > 1 else unpaced
    return Arrivals(_whole(times.astype(np.float64) * scale), origin_of_own_calls(profile), scale)


def _of_the_trace(recipe: Recipe, profile: Profile) -> TraceArrivals:
    """For whole jobs, a summary gives those of all its families together."""
    if not (recipe.draws_jobs and profile.facts.kind == "summary"):
        return TraceArrivals.of(profile)
    limits.require_within("Arrivals in the trace", profile.facts.totals["jobs"], limits.TASKS)
    calls = OwnCalls(profile, recipe, np.arange(len(profile.family_table)), only_first=True)
    return TraceArrivals(
        *np.unique(np.concatenate([time for _, time in calls.until(calls.period)]), return_counts=True), 0
    )


def origin_of_own_calls(profile: Profile) -> str:
    return "inferred" if profile.facts.kind == "summary" else profile.facts.origins["arrival"]


def _rate(recipe: Recipe, header: Header, job_area: Floats) -> float | None:
    """Jobs per unit of time."""
    if recipe.load and recipe.machines and recipe.capacity:
        if recipe.load > 2:
            warn(
                f"A load of {recipe.load:g} is {recipe.load:g} times what the cluster can serve. Half of it is 0.5.",
                topic="load above 1",
            )
        capacity = MEMORY.parse(recipe.capacity, header.memory_unit, "capacity")
        rate = float(recipe.load * recipe.machines * capacity / job_area.mean())
    elif recipe.rate is not None:
        rate = parse_rate(recipe.rate, header.time_unit, "rate")
    elif recipe.span is not None:
        span = TIME.parse(recipe.span, header.time_unit, "span")
        rate = len(job_area) / span if span else 0
    else:
        return None
    if rate == 0:
        raise ColdchainError("span and capacity must be above zero.")
    return rate


def _whole(times: Floats) -> Ints:
    limits.require_within("The last arrival (raise the rate)", min(times.max(), 1e30), limits.TIME)
    return np.rint(times).astype(np.int64)
