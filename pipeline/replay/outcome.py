"""What a live replay measured, as figures and as an observed profile."""

from dataclasses import asdict, dataclass, field
from functools import cached_property
from typing import Any

import numpy as np
import pyarrow as pa

from coldchain.arrays import NEVER, Flags, Ints
from coldchain.instance.table_form import to_table
from coldchain.profile.doubts import FAILED_JOBS, LAGGED, OVERSTATED, UNFINISHED_JOBS
from coldchain.profile.model import Profile
from coldchain.results.summary import latency_figures
from coldchain.units import MICROSECONDS, MILLISECOND, format_time
from pipeline.replay.driver import UNKNOWN, Measurements
from pipeline.replay.plan import ReplayPlan
from trace_adapters.profiles.writer import ProfileWriter

# The driver's lag may distort a result once it is this share of the latency.
_TELLING_LAG = 0.05
_OUTCOMES = dict.fromkeys(("timeout", "HTTP 408", "HTTP 504"), "timeout")
_OUTCOMES |= dict.fromkeys(("HTTP 429", "HTTP 503"), "refused")


@dataclass(frozen=True, repr=False)
class Replay:
    """Get one from `replay`. Times are microseconds, and latencies are over the jobs that succeeded.

    `jobs` counts those that began. `profile` is None after a dry run, or if none succeeded.
    """

    plan: dict[str, Any]
    jobs: int = 0
    failed: int = 0
    unfinished: int = 0
    mean: float | None = None
    p50: int | None = None
    p95: int | None = None
    p99: int | None = None
    lag_p99: int | None = None
    calls: int = 0
    failures: dict[str, int] = field(default_factory=dict)
    skipped: int = 0
    held_back: int = 0
    cold_starts: int | None = None
    stopped: str | None = None
    profile: Profile | None = None

    def to_dict(self) -> dict[str, Any]:
        """What `replay --json` prints."""
        figures = {name: value for name, value in asdict(self).items() if name != "profile"}
        return {"time_unit": MICROSECONDS, **figures, "output": self.profile and str(self.profile.path)}

    def __repr__(self) -> str:
        if self.mean is None or self.p95 is None:
            return f"<Replay: {self.calls:,} of {self.plan['calls']:,} calls sent, no job succeeded>"
        mean, p95 = (format_time(latency, MICROSECONDS) for latency in (self.mean, self.p95))
        return f"<Replay: {self.jobs:,} jobs, {self.failed:,} failed; mean {mean}, p95 {p95}>"


class ReplayLog:
    def __init__(self, plan: ReplayPlan, measured: Measurements) -> None:
        self._plan, self._measured, self._columns = plan, measured, plan.instance.columns
        self._has_failed = np.zeros(len(measured.due), bool)
        self._has_failed[list(measured.failures)] = True
        self._began = self._jobs_with(measured.due != UNKNOWN)
        self._failed = self._jobs_with(self._has_failed)
        self._succeeded = ~self._jobs_with(measured.replied == UNKNOWN)
        self._lags = (measured.sent - measured.due)[measured.sent != UNKNOWN]

    @cached_property
    def figures(self) -> Replay:
        measured, latencies = self._measured, latency_figures(self._latencies)
        cold = measured.cold[measured.cold != UNKNOWN]
        return Replay(
            self._plan.figures,
            jobs=int(self._began.sum()),
            failed=int(self._failed.sum()),
            unfinished=int((self._began & ~self._failed & ~self._succeeded).sum()),
            **{name: latencies[name] for name in ("mean", "p50", "p95", "p99")},
            lag_p99=latency_figures(self._lags)["p99"],
            calls=len(self._lags),
            failures=dict(measured.causes().most_common()),
            skipped=int(self._is_skipped.sum()),
            held_back=measured.held_back,
            cold_starts=int(cold.sum()) if len(cold) else None,
            stopped=measured.stopped,
        )

    def write(self, profile: ProfileWriter) -> None:
        """The runs are the jobs that succeeded, and those that failed are kept beside them."""
        measured, figures, kept = self._measured, self.figures, self._succeeded[self._columns.job]
        latency = np.maximum(measured.replied - measured.due, 1)
        # The two clocks may tick a little differently.
        is_overstated = measured.duration > 1.01 * (measured.replied - measured.sent) + MILLISECOND
        is_overstated &= kept & (measured.duration != UNKNOWN)
        is_untold = (measured.duration == UNKNOWN) | is_overstated
        profile.note({OVERSTATED: is_overstated.sum()})
        table = to_table(self._columns)
        runs = {name: table[name] for name in ("job", "task", "family", "memory", "parents")} | {
            "submit": measured.began + self._arrivals[self._columns.job],
            "start": measured.began + measured.due,
            "duration": np.where(is_untold, np.minimum(self._columns.duration, latency), measured.duration),
            "cpu": self._plan.cpu,
            "observed_latency": latency,
        }
        if (measured.cold[kept] != UNKNOWN).any():
            runs["cold"] = pa.array(measured.cold == 1, mask=measured.cold == UNKNOWN)
        if (measured.environment[kept] != UNKNOWN).any():
            numbers = pa.array(measured.environment, mask=measured.environment == UNKNOWN)
            runs["environment"] = pa.array(list(measured.environments)).take(numbers)
        profile.add_runs(pa.table(runs).filter(kept))
        profile.add_failed_jobs(pa.table(runs | self._of_failed_jobs()).filter(self._failed[self._columns.job]))
        untold = (is_untold & kept & self._plan.is_call).sum()
        profile.ledger.repair("calls whose reply gave no possible duration, given the instance's", untold)
        self._account(profile, kept)
        own = self._plan.instance.header.origins
        profile.origins |= {name: own.get(name, "synthesized") for name in ("memory", "cpu")}
        profile.origins |= {"duration": "inferred"} if untold else {}
        profile.findings |= {"lag_p99_us": figures.lag_p99}
        doubts = {FAILED_JOBS: figures.failed, UNFINISHED_JOBS: figures.unfinished, LAGGED: self._share_of_lag()}
        profile.findings |= {name: value for name, value in doubts.items() if value}

    def _of_failed_jobs(self) -> dict[str, Any]:
        """A call that failed or was never sent has the instance's duration."""
        measured, columns = self._measured, self._columns
        outcome = np.where(measured.replied == UNKNOWN, "skipped", "ok").astype(object)
        outcome[list(measured.failures)] = [_OUTCOMES.get(cause, "error") for cause in measured.failures.values()]
        end = np.maximum(measured.replied, measured.failed)
        return {
            "start": measured.began + np.maximum(measured.due, self._arrivals[columns.job]),
            "duration": np.where(measured.duration == UNKNOWN, columns.duration, np.maximum(measured.duration, 1)),
            "observed_latency": pa.array(np.maximum(end - measured.due, 1), mask=end == UNKNOWN),
            "outcome": pa.array(outcome, pa.string()),
        }

    def _account(self, profile: ProfileWriter, kept: Flags) -> None:
        ledger, has_replied = profile.ledger, self._measured.replied != UNKNOWN
        ledger.unit, ledger.read, ledger.kept = "tasks", len(kept), int(kept.sum())
        for cause, count in self._measured.causes().items():
            ledger.drop(f"calls that failed: {cause}", count)
        ledger.drop("tasks skipped after a failure", self._is_skipped.sum())
        ledger.drop("tasks that succeeded in jobs that did not", (has_replied & ~kept).sum())
        ledger.drop("tasks left when the replay stopped", (~has_replied & ~self._has_failed & ~self._is_skipped).sum())

    def _share_of_lag(self) -> float:
        """Of a call's latency, at the mean or in the tail, if that is telling."""
        measured = self._measured
        calls = (measured.replied - measured.due)[(measured.replied != UNKNOWN) & self._plan.is_call]
        if not len(calls):
            return 0.0
        lag, latency = latency_figures(self._lags), latency_figures(calls)
        share = max(lag[name] / (latency[name] or 1) for name in ("mean", "p99"))
        return min(float(share), 1.0) if share > _TELLING_LAG else 0.0

    @cached_property
    def _arrivals(self) -> Ints:
        """When each job's first tasks were due. A job that never began has no meaningful one."""
        arrivals, due = np.full(len(self._columns.arrival), NEVER), self._measured.due
        np.minimum.at(arrivals, self._columns.job[due != UNKNOWN], due[due != UNKNOWN])
        return np.where(self._began, arrivals, 0)

    @cached_property
    def _latencies(self) -> Ints:
        ends = np.zeros(len(self._arrivals), np.int64)
        np.maximum.at(ends, self._columns.job, self._measured.replied)
        return np.asarray((ends - self._arrivals)[self._succeeded])

    @cached_property
    def _is_skipped(self) -> Flags:
        failures_up_to = self._columns.graph.earliest_ends(
            np.zeros(len(self._has_failed), np.int64), self._has_failed.astype(np.int64)
        )
        return np.asarray((failures_up_to > 0) & ~self._has_failed)

    def _jobs_with(self, tasks: Flags) -> Flags:
        return np.asarray(np.bincount(self._columns.job[tasks], minlength=len(self._columns.arrival)) > 0)
