"""Whether each family is called in its own rhythm, and the cold starts that follow from it."""

import math
from contextlib import suppress
from dataclasses import dataclass

import numpy as np
import pandas as pd
from scipy import stats

from coldchain.arrays import first_rows
from coldchain.errors import ColdchainError
from coldchain.instance.columns import Columns
from coldchain.instance.model import Instance
from coldchain.profile.call_times import run_calls
from coldchain.profile.model import Profile
from coldchain.units import MICROSECONDS, MILLISECOND
from generators.fidelity.replays import only_jobs, rows_in, unscaled, with_ample_room
from generators.fidelity.rows import Row, cold_start_row
from generators.per_family import follows_workflows
from generators.recipe import Recipe
from generators.timing.durations import Durations
from generators.timing.own_calls import OwnCalls

KEEP_ALIVES = ("1min", "10min", "60min")
_MOST_CALLS, _MOST_FAMILIES, _LEAST_CALLS = 4_000_000, 500, 5
_GAP_TOLERANCE = 0.1
_NO_TIMES = "Timing is compared only where both have times of calls, and some function in common."


@dataclass(frozen=True)
class _Side:
    calls: pd.DataFrame  # `kind`, `time` and, with no jobs, `duration`
    jobs: Columns | None = None  # if a call begins a job. The calls' index then has their numbers

    def before(self, span: int) -> "_Side":
        return _Side(self.calls[self.calls["time"] < span], self.jobs)

    def cold_starts(self) -> list[int]:
        """Of all its tasks, with ample memory and no setup time, at each keep-alive."""
        if self.jobs is None:
            frame = self.calls.rename(columns={"kind": "family", "time": "arrival"})[["family", "arrival", "duration"]]
            frame = frame.assign(job=np.arange(len(frame)), task=0, memory=1, setup=0)
            columns = Instance.from_frame(frame, time_unit=MICROSECONDS).columns
        else:
            columns = only_jobs(self.jobs, np.isin(np.arange(len(self.jobs.arrival)), self.calls.index))
        return [int(with_ample_room(columns, None, time)["cold_starts"]) for time in KEEP_ALIVES]


def timing_rows(subject: Instance | Profile, recipe: Recipe, profile: Profile, replay: Columns | None) -> list[Row]:
    """A job counts as a call of its first task. Both sides are taken over the same time from their start."""
    fields = [f"cold_starts_{time}" for time in KEEP_ALIVES]
    origins = (subject.facts if isinstance(subject, Profile) else subject.header).origins
    origin = origins.get("arrival", "unknown")
    sides = _sides(subject, recipe, profile, replay)
    if sides is None:
        return [Row(field, origin, note=_NO_TIMES) for field in ("timing", *fields)]
    span = min(side.calls["time"].max() for side in sides) + 1
    ours, theirs = (side.before(span) for side in sides)
    value, wanted, distance, verdict = _gaps(ours.calls, theirs.calls, span)
    timing = Row("timing", origin, value, wanted, wasserstein=distance, verdict=verdict)
    if ours.jobs and len(ours.jobs.job) > len(ours.jobs.arrival) and origins.get("parents") == "synthesized":
        origin = "synthesized"
    counts = zip(fields, ours.cold_starts(), theirs.cold_starts(), strict=True)
    return [timing, *(cold_start_row(field, origin, own, real) for field, own, real in counts)]


def _sides(
    subject: Instance | Profile, recipe: Recipe, profile: Profile, replay: Columns | None
) -> tuple[_Side, _Side] | None:
    """None unless both have times, and some family in common."""
    stored = {} if isinstance(subject, Profile) else subject.header.recipe or {}
    if stored.get("profile_hash") != stored.get("shapes_from_hash") == profile.facts.hash:
        return None  # it lent only shapes
    if isinstance(subject, Profile):
        jobs, ours = None, _profile_calls(subject, math.inf)
    else:
        jobs = unscaled(subject)
        ours = _first_tasks(jobs)
    if ours is None or ours["time"].max() == 0:
        return None
    names = subject.family_index if isinstance(subject, Profile) else subject.columns.family_list
    ours["kind"] = rows_in(profile, names)[ours["kind"]]
    is_sample = recipe.keeps_own_calls and (recipe.families or recipe.applications)
    if (ours["kind"] < 0).all() or (not is_sample and recipe.applications):
        return None
    is_lent = bool(stored.get("shapes_from_hash"))
    by_jobs = (recipe.replay and recipe.replay_as != "runs") or recipe.draws_jobs or follows_workflows(recipe, is_lent)
    if is_sample:  # it owes the trace nothing for the families that it left out or copied
        ours = ours[ours["kind"] >= 0]
    ours = ours.assign(kind=ours["kind"].where(ours["kind"] >= 0, -1 - ours["name"]))
    kinds = np.unique(ours["kind"]) if is_sample else None
    if by_jobs and not profile.has_single_calls:
        theirs = _replayed_side(profile, replay, kinds)
    else:
        calls = _profile_calls(profile, ours["time"].max() + 1, kinds)
        theirs = None if calls is None else _Side(calls)
    return None if theirs is None else (_Side(ours, jobs), theirs)


def _replayed_side(profile: Profile, replay: Columns | None, kinds: np.ndarray | None) -> _Side | None:
    if replay is None:
        return None
    calls = _first_tasks(replay)
    calls["kind"] = rows_in(profile, replay.family_list)[calls["kind"]]
    calls = calls if kinds is None else calls[calls["kind"].isin(kinds)]
    calls = calls.assign(time=calls["time"] - calls["time"].min())
    return _Side(calls, replay) if calls["time"].max() > 0 else None


def _first_tasks(columns: Columns) -> pd.DataFrame:
    """Of each job, the first row that has no parent."""
    jobs, roots = columns.by_arrival[:_MOST_CALLS], np.flatnonzero(np.diff(columns.parent_start) == 0)
    family = columns.family[roots[first_rows(columns.job[roots], len(columns.arrival))][jobs]]
    return pd.DataFrame({"kind": family, "name": family, "time": columns.arrival[jobs]}, index=jobs)


def _profile_calls(profile: Profile, span: float, kinds: np.ndarray | None = None) -> pd.DataFrame | None:
    kinds = np.arange(len(profile.family_table)) if kinds is None else kinds
    pieces = []
    if profile.facts.kind == "runs":
        pieces = [part[part["kind"].isin(kinds)] for part in run_calls(profile)]
    else:
        with suppress(ColdchainError):  # a summary with no times
            own, durations = OwnCalls(profile, Recipe.checked({}), kinds), Durations(profile, np.random.default_rng(0))
            for caller, time in own.until(own.period):
                pieces.append(
                    pd.DataFrame({"kind": kinds[caller], "time": time, "duration": durations.draw(kinds[caller])})
                )
                if sum(map(len, pieces)) >= _MOST_CALLS or time[-1] - pieces[0]["time"].iloc[0] >= span:
                    break
    if not sum(map(len, pieces)):
        return None
    calls = pd.concat(pieces).sort_values("time", kind="stable").head(_MOST_CALLS)
    calls = calls.assign(time=calls["time"] - calls["time"].iloc[0], name=calls["kind"])
    return calls if calls["time"].max() else None


def _gaps(ours: pd.DataFrame, theirs: pd.DataFrame, span: int) -> tuple[float, float, float, str]:
    """Each side's typical burstiness, and the mean over families of the distance between the logs of their gaps."""
    counts = pd.concat([side["kind"].value_counts() for side in (ours, theirs)], axis=1).max(axis=1)
    kinds = np.sort(counts.index[(counts >= _LEAST_CALLS) & (counts.index >= 0)])
    if not len(kinds):
        return math.nan, math.nan, math.nan, "noisy"
    groups = [(side["time"].to_numpy(), side.groupby("kind").indices) for side in (ours, theirs)]
    figures = []
    for kind in kinds[:: -(-len(kinds) // _MOST_FAMILIES)]:
        own, real = (_round_gaps(time[rows.get(kind, [])], span) for time, rows in groups)
        logs = np.log(own + MILLISECOND), np.log(real + MILLISECOND)
        noise = logs[1].std() * math.sqrt(1 / len(own) + 1 / len(real))
        figures.append((own.std() / own.mean(), real.std() / real.mean(), stats.wasserstein_distance(*logs), noise))
    own_burstiness, real_burstiness = np.median(figures, axis=0)[:2]
    distance, noise = np.mean(figures, axis=0)[2:]
    return own_burstiness, real_burstiness, distance, "close" if distance <= _GAP_TOLERANCE + noise else "far"


def _round_gaps(times: np.ndarray, span: int) -> np.ndarray:
    """The last is from the last call round to the first."""
    return np.diff(times, append=times[0] + span) if len(times) else np.array([span])
