"""Whether simulating a workload gives the answers that simulating its trace does."""

import math

import numpy as np

from coldchain.arrays import Ints
from coldchain.instance.columns import Columns
from coldchain.profile.model import Profile
from generators.fidelity.replays import MOST_REPLAYED, only_jobs, rows_in, with_ample_room
from generators.fidelity.rows import Row, cold_start_row
from generators.fidelity.whole_jobs import critical_paths
from generators.recipe import Recipe

# Each one's column in results, and its quantile.
_LATENCIES = {"latency_mean": ("mean", None), "latency_p50": ("p50", 0.5), "latency_p95": ("p95", 0.95)}
OUTCOME_FIELDS = (*_LATENCIES, "cold_starts")
_KEEP_ALIVE, _TOLERANCE, _STANDARD_ERRORS = "10min", 0.1, 3
_OTHER_TIMES = (
    "Cold starts follow from when functions are called. These are not the trace's functions at its own times, so both "
    "ran with no setups, and their cold starts are not judged. Generate with --arrivals per-family to compare them."
)


def outcome_rows(ours: Columns, replay: Columns, profile: Profile, recipe: Recipe, origin: str) -> list[Row]:
    """Both run with ample room. With the trace's own times they cover the same span, and have the same setups."""
    has_own_times = recipe.keeps_own_calls and not (recipe.families or recipe.applications)
    is_cut = len(replay.job) < profile.facts.totals["runs"]
    note = f"Only the trace's first {MOST_REPLAYED:,} runs were replayed." if is_cut else ""
    setups: tuple[Ints | None, Ints | None] = None, None
    if has_own_times:
        setups = ours.setup, _setups_like(ours, replay, profile)
        last = min(ours.arrival.max(), replay.arrival.max())
        ours, replay = (only_jobs(side, side.arrival <= last) for side in (ours, replay))
    own, real = with_ample_room(ours, setups[0], _KEEP_ALIVE), with_ample_room(replay, setups[1], _KEEP_ALIVE)

    rows, paths = [], critical_paths(replay)
    for field, (column, share) in _LATENCIES.items():
        excess = abs(own[column] - real[column]) - _TOLERANCE * real[column]
        noise = _noise(paths, len(ours.arrival), share, is_above=own[column] > real[column])
        verdict = "close" if excess <= 0 else "noisy" if excess <= noise else "far"
        rows.append(Row(field, origin, own[column], real[column], verdict=verdict, note=note))
    cold = cold_start_row("cold_starts", origin, int(own["cold_starts"]), int(real["cold_starts"]))
    return [*rows, cold if has_own_times else cold._replace(verdict="not judged", note=_OTHER_TIMES)]


def _setups_like(ours: Columns, replay: Columns, profile: Profile) -> Ints:
    """For the replay's families. One that we lack gets our median."""
    by_row = np.full(len(profile.family_table) + 1, np.median(ours.setup), np.int64)  # the last is for strangers
    by_row[rows_in(profile, ours.family_list)] = ours.setup
    return np.where(
        np.arange(len(replay.setup)) == replay.waiting_family, 0, by_row[rows_in(profile, replay.family_list)]
    )


def _noise(paths: Ints, jobs: int, share: float | None, is_above: bool) -> float:
    """How far the mean, or that quantile, of so many of the trace's own jobs could be off by chance."""
    if share is None:
        return _STANDARD_ERRORS * float(paths.std()) / math.sqrt(jobs)
    step = _STANDARD_ERRORS * math.sqrt(share * (1 - share) / jobs) * (1 if is_above else -1)
    return float(np.ptp(np.quantile(paths, np.clip([share, share + step], 0, 1))))
