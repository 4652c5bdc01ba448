"""What an instance's recipe keeps of its source, so that whoever simulates it can be warned."""

from typing import Any

import numpy as np

from coldchain.instance.columns import Columns
from coldchain.profile.model import Profile
from coldchain.profile.observations import Observations
from coldchain.units import MINUTE
from generators.recipe import Recipe
from generators.timing.shuffled_gaps import ShuffledGaps
from generators.timing.trace_arrivals import TraceArrivals

# From this multiple of the load that was measured, what the calls did to one another may no longer hold.
_FAR_BEYOND = 3
# In a longer log, the environments that were there at its start hardly count.
_SHORT_LOG = 10 * MINUTE


def beside_the_source(recipe: Recipe, profile: Profile, columns: Columns, duration_scale: float) -> dict[str, Any]:
    """`pace` is its load as a multiple of the trace's, and `logged_cold_starts` those of a log that began warm."""
    span = int(np.ptp(columns.arrival))
    if span == 0 or profile.facts.origins["arrival"] == "synthesized":
        return {}
    if recipe.rate or recipe.rate_curve or recipe.load or (recipe.span and recipe.arrivals != "per-family"):
        pace = len(columns.job) * duration_scale / span * _span_of(profile) / profile.facts.totals["runs"]
        return {"pace": round(pace, 1)} if pace >= _FAR_BEYOND else {}
    is_whole_log = recipe.replay and profile.facts.kind == "runs" and len(columns.job) == profile.facts.totals["runs"]
    if is_whole_log and span < _SHORT_LOG and profile.run_columns & {"cold", "environment", "setup"}:
        log = Observations.of(profile)
        if log.warm_at_start(dict.fromkeys(profile.family_index, np.inf)):
            return {"logged_cold_starts": len(log.cold_starts) if log.has_cold else log.calls["environment"].nunique()}
    return {}


def _span_of(profile: Profile) -> int:
    """Of its calls, or 0 if that is not known."""
    window = profile.facts.window
    if "start" in window and "end" in window:
        return int(window["end"] - window["start"])
    if profile.facts.kind != "summary":
        return int(np.ptp(TraceArrivals.of(profile).times))
    return 0 if profile.read_gaps() is None else ShuffledGaps(profile).period
