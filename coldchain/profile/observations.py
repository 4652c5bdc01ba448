"""What a profile saw of each call and job."""

from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np
import pandas as pd

from coldchain import limits
from coldchain.arrays import Floats
from coldchain.errors import ColdchainError
from coldchain.instance.columns import WAITING
from coldchain.profile.doubts import FAILED_JOBS
from coldchain.profile.model import Profile

_WANTED = ["job", "family", "submit", "start", "duration", "setup"]
_WANTED += ["observed_latency", "cold", "environment", "machine", "outcome"]


@dataclass(frozen=True, eq=False)
class Observations:
    """`runs` are in order of arrival, with times in microseconds from the first. What was not observed is missing.

    They include the calls of failed jobs that are no runs of the profile, for which `is_run` is false.
    """

    runs: pd.DataFrame
    has_times: bool
    has_outcomes: bool  # otherwise every call counts as `ok`

    @classmethod
    def of(cls, profile: Profile) -> Self:
        if profile.facts.kind != "runs":
            raise ColdchainError(
                f"{profile.path} has no single calls, so nothing in it was observed. Ingest a log or spans."
            )
        limits.require_within("Observed calls", profile.facts.totals["runs"], limits.TASKS)
        stored = profile.read_observed()
        runs = stored.select([name for name in _WANTED if name in stored.column_names]).to_pandas()
        runs = runs.reindex(columns=_WANTED)
        runs = runs.astype({"family": str, "setup": float, "observed_latency": float, "cold": "boolean"})
        runs["outcome"] = runs["outcome"].astype("string").fillna("ok").astype("category")
        runs["memory"] = runs["family"].map(profile.family_table.set_index("family")["memory"])
        runs["machine"] = runs["machine"].astype("string")
        runs["is_run"] = runs.index < profile.facts.totals["runs"]
        runs["row"] = runs.index  # in `Profile.read_observed`
        jobs = runs.groupby("job", sort=False)
        runs["submit"] = runs["submit"].fillna(jobs["start"].transform("min"))
        # A job's only call arrives with it. One of several is known only by its start.
        runs["is_alone"] = jobs["job"].transform("size") == 1
        # Spans give a whole trace's latency, on one of its tasks.
        runs["has_own_latency"] = jobs["observed_latency"].transform("count") == jobs["job"].transform("size")
        runs["arrival"] = runs["submit"].where(runs["is_alone"], runs["start"])
        runs[["submit", "start", "arrival"]] -= runs["submit"].min()
        if runs["cold"].isna().all() and runs["setup"].notna().any():  # a setup's length says that it was cold
            runs["cold"] = runs["setup"].notna().astype("boolean")
        # An id may be unique only within its function.
        known = runs["environment"].notna()
        runs["environment"] = runs[known].groupby(["family", "environment"], sort=False).ngroup()
        return cls(
            runs.sort_values("arrival", kind="stable", ignore_index=True),
            profile.facts.origins["arrival"] != "synthesized",
            "outcome" in stored.column_names or _is_flawless_replay(profile),
        )

    @cached_property
    def calls(self) -> pd.DataFrame:
        """Those that ran."""
        return self.runs[(self.runs["family"] != WAITING) & self.runs["is_run"]]

    @cached_property
    def attempts(self) -> pd.DataFrame:
        """All the calls that were sent."""
        return self.runs[(self.runs["family"] != WAITING) & (self.runs["outcome"] != "skipped")]

    @cached_property
    def has_failed(self) -> "pd.Series[bool]":
        """By job."""
        return (self.runs["outcome"] != "ok").groupby(self.runs["job"], sort=False).any()

    @cached_property
    def span(self) -> float:
        """From the first arrival to the last end."""
        return float(ends_of(self.runs).max())

    @property
    def has_machines(self) -> bool:
        return bool(self.calls["machine"].notna().any())

    @property
    def has_cold(self) -> bool:
        return bool(self.runs["cold"].notna().any())

    @property
    def has_environments(self) -> bool:
        return bool(self.runs["environment"].notna().any())

    def latencies(self) -> Floats | None:
        """Of the jobs that ended well, and have any observed."""
        by_job = self.latency_by_job()
        return None if by_job is None else np.asarray(by_job, np.float64)

    def latency_by_job(self) -> "pd.Series[float] | None":
        seen = self._of_good_jobs()
        seen = seen[seen["observed_latency"] >= 0]
        return _latest_by_job(seen, seen["arrival"] + seen["observed_latency"]) if len(seen) else None

    def durations(self) -> Floats:
        """From the first start to the last end of each job that ended well."""
        runs = self._of_good_jobs()
        runs = runs.assign(submit=runs.groupby("job")["start"].transform("min"))
        return np.asarray(_latest_by_job(runs, runs["start"] + runs["duration"]), np.float64)

    def _of_good_jobs(self) -> pd.DataFrame:
        return self.runs[~self.runs["job"].map(self.has_failed)] if self.has_failed.any() else self.runs

    @cached_property
    def cold_starts(self) -> pd.DataFrame:
        """The first cold call of each environment, since others may have shared its setup."""
        cold = self.calls[self.calls["cold"].fillna(False)]
        return cold[cold["environment"].isna() | ~cold.duplicated("environment")]

    @cached_property
    def started_ahead(self) -> int:
        """The environments that were set up during the log, and yet made no call wait."""
        calls = self.calls[self.calls["environment"].notna() & self.calls["cold"].notna()]
        own = calls.groupby("environment").agg(
            family=("family", "first"), first=("arrival", "min"), cold=("cold", "any")
        )
        first_cold = own[own["cold"]].groupby("family")["first"].min()
        return int((~own["cold"] & (own["first"] > own["family"].map(first_cold).astype(float))).sum())

    def warm_at_start(self, within: dict[str, float]) -> dict[str, int]:
        """By family: the environments whose first call was not cold, and came `within` a time that they could last."""
        calls = self.calls
        if not self.has_environments:
            # Each warm call that overlaps the family's first had an environment, if no cold call came before it.
            calls = calls[~calls["cold"].fillna(True).groupby(calls["family"]).cummax().astype(bool)]
        firsts = calls[calls["environment"].isna() | ~calls.duplicated("environment")]
        firsts = firsts[firsts["environment"].notna() | (not self.has_environments)]
        if self.has_cold and self.has_environments:
            firsts = firsts[~firsts["cold"].fillna(False)]
        else:
            first_end = (calls["start"] + calls["duration"]).groupby(calls["family"]).min()
            firsts = firsts[firsts["arrival"] < firsts["family"].map(first_end).astype(float)]
        early = firsts[firsts["arrival"] <= firsts["family"].map(within).astype(float)]
        return {str(family): int(count) for family, count in early["family"].value_counts().items()}


def _is_flawless_replay(profile: Profile) -> bool:
    return profile.facts.adapter == "replay" and not profile.facts.findings.get(FAILED_JOBS)


def ends_of(calls: pd.DataFrame) -> "pd.Series[float]":
    """As the caller saw them, if it did."""
    seen = (calls["arrival"] + calls["observed_latency"]).where(calls["has_own_latency"])
    return seen.fillna(calls["start"] + calls["duration"].where(calls["is_run"], 0))


def _latest_by_job(runs: pd.DataFrame, ends: "pd.Series[float]") -> "pd.Series[float]":
    return (ends - runs["submit"]).groupby(runs["job"], sort=False).max()
