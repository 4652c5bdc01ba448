"""When results do not mean what they seem to."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc

from coldchain.arrays import NEVER
from coldchain.errors import Caveat, RareTailWarning, warn
from coldchain.instance.census import Census
from coldchain.instance.columns import WAITING, Columns
from coldchain.instance.parquet_form import Header
from coldchain.platform.resolved import ResolvedPlatform
from coldchain.results.saturation import LEAST_JOBS
from coldchain.units import MINUTE, SECOND, format_share

# A percentile needs some jobs beyond it, or it is only the slowest few.
JOBS_BEYOND = 10
_FOR_PERCENTILES = {"p95": 200, "p99": 1000, "slowdown_p99": 1000, "p999": 10_000}
_JOBS_NEEDED = _FOR_PERCENTILES | {"peak_in_flight": 1000, "fairness": 1000}
_SETTLED = 40
_FAR_BEYOND = 3
_LAMBDA_LIMIT = 1000
_LONGEST_CALLS = {
    "aws-lambda": (15 * MINUTE, "15 min, Lambda's longest timeout"),
    "knative": (5 * MINUTE, "5 min, Knative's default timeout"),
}
_CAUSES = {
    "refused": "were refused: see the platform's limit, maximum, scale_burst, max_wait and max_queue",
    "timeout": "ran past the platform's timeout",
    "error": "ended in an error",
    "lost": "were lost with their machine",
}


def caveats(results: pa.Table, case: tuple[str, ...] = ("policy",), shown: Iterable[str] = ()) -> list[Caveat]:
    """Rows that agree on the `case` columns are repetitions of one case. `shown` are figures besides p95 and p99."""
    notes = [*_failures(results), *too_few_jobs(_fewest_timed(results), ["p95", "p99", *shown])]
    error = pc.max(results["percentile_error"]).as_py() if "percentile_error" in results.column_names else None
    if error:
        text = f"With so many jobs, percentiles come from a histogram. They are good to {error:.2%}."
        notes.append(Caveat("binned", text))
    if results["effective_jobs"].null_count == results.num_rows:  # all jobs arrive at once
        return notes
    return [*notes, *_untold(results), *_unsettled(results, case)]


def _fewest_timed(results: pa.Table) -> int | None:
    """The fewest jobs that a run's latencies rest on. Results stored before jobs could fail have only `jobs`."""
    timed = pc.coalesce(results["ok_jobs"], results["jobs"]) if "ok_jobs" in results.column_names else results["jobs"]
    fewest: int | None = pc.min(timed.filter(pc.greater(timed, 0))).as_py()
    return fewest


def _failures(results: pa.Table) -> list[Caveat]:
    most = pc.max(results["failed"]).as_py() if "failed" in results.column_names else None
    if not most:
        return []
    worst = results.slice(pc.index(results["failed"], most).as_py(), 1).to_pylist()[0]
    share = f"{'Up to ' if results.num_rows > 1 else ''}{format_share(most)} of the jobs failed"
    text = f"{share} (under {worst['policy']}). Latencies are only of those that ended well. {why_calls_failed(worst)}"
    return [Caveat("failed", text.strip())]


def why_calls_failed(row: Mapping[str, Any]) -> str:
    """The commonest way, with the platform's keys that govern it."""
    counts = {outcome: row.get(f"attempts_{outcome}") or 0 for outcome in _CAUSES}
    commonest = max(counts, key=counts.__getitem__)
    return f"Failed calls most often {_CAUSES[commonest]}." if counts[commonest] else ""


def too_few_jobs(jobs: int | None, figures: Sequence[str]) -> list[Caveat]:
    needed = {name: _JOBS_NEEDED[name] for name in figures if name in _JOBS_NEEDED}
    thin = sorted((name for name in needed if jobs is not None and jobs < needed[name]), key=needed.__getitem__)
    if not thin:
        return []
    reason = f" to rest on {JOBS_BEYOND} slower ones" if thin[0] in _FOR_PERCENTILES else ""
    text = (
        f"Too few jobs for {' and '.join(thin)}: a run has {jobs:,}, and {thin[0]} needs {needed[thin[0]]:,}{reason}."
    )
    return [Caveat("too few jobs", text)]


def _untold(results: pa.Table) -> Iterator[Caveat]:
    if results["saturated"].null_count == 0:
        return
    paced = pc.and_(results["effective_jobs"].is_valid(), pc.greater_equal(results["jobs"], LEAST_JOBS))
    untold = results["saturated"].filter(paced).null_count
    if untold:
        where = f" ({untold:,} of {results.num_rows:,} runs)" if untold < results.num_rows else ""
        yield Caveat(
            "untold",
            f"Too short a run to tell whether the cluster saturates{where}: jobs last over a quarter as long as they "
            "keep arriving, so it never fills. Use more jobs, or shorter ones.",
        )


def _unsettled(results: pa.Table, case: tuple[str, ...]) -> Iterator[Caveat]:
    is_calm = not pc.any(results["saturated"]).as_py() and pc.min(results["effective_jobs"]).as_py() >= _SETTLED
    if is_calm or results["saturated"].null_count == results.num_rows:
        return
    runs = results.select([*case, "saturated", "effective_jobs"]).to_pandas()
    runs["saturated"] = runs["saturated"].astype(float)
    groups = runs.groupby(list(case), dropna=False, sort=False)
    cases = groups.agg({"saturated": "mean", "effective_jobs": "median"}).reset_index()
    saturated = cases["saturated"] >= 0.5
    for kind, flagged, note in (
        ("saturated", saturated, "Saturated{}: the backlog keeps growing, so latency only reflects the run's length."),
        (
            "partly saturated",
            ~saturated & (cases["saturated"] > 0),
            "Some seeds saturate{}: they weigh on the averages, and depend on the run's length.",
        ),
        (
            "unsettled",
            ~saturated & (cases["effective_jobs"] < _SETTLED),
            "Too short a run to settle{}: waits are so correlated that means and intervals cannot be trusted. "
            "Use more jobs, or leave out a warm-up. If the load has a spike, look at the timeline (--every).",
        ),
    ):
        if flagged.any():
            names = list(cases.loc[flagged, "policy"].unique())
            where = f" in {flagged.sum()} of {len(cases)} cases" if len(cases) > cases["policy"].nunique() else ""
            yield Caveat(kind, note.format(f"{where} under {', '.join(names[:6])}{', …' if len(names) > 6 else ''}"))


def warn_of_caveats(results: pa.Table) -> None:
    for note in caveats(results):
        warn(note)


def warn_of_rare_tail(results: pa.Table, is_wanted: bool) -> None:
    """Unless p999 `is_wanted`, only where p99 is thin too: a program that never reads it may fail on any warning."""
    jobs = _fewest_timed(results)
    if jobs and jobs < _JOBS_NEEDED["p999" if is_wanted else "p99"]:
        weak = "p999 rests" if jobs >= _JOBS_NEEDED["slowdown_p99"] else "p999 and slowdown_p99 rest"
        needed = f"p99.9 needs {_JOBS_NEEDED['p999']:,} in all"
        warn(f"{weak} on under {JOBS_BEYOND} slower jobs: {needed}.", RareTailWarning)


def warn_of_workload(header: Header, platform: ResolvedPlatform) -> None:
    """Of what was noted when it was generated."""
    for doubt in header.doubts:
        warn(doubt)
    is_instant = platform.attempts["max_wait"].min() == 0 or platform.attempts["max_queue"].min() < NEVER
    if platform.is_closed and platform.think[1] == 0 and is_instant:
        warn(
            "Users do not think, and calls can be refused at once, so a user who is refused may run through all the "
            "jobs in a moment. Give [clients] a think time."
        )
    pace = (header.recipe or {}).get("pace")
    if pace and not platform.can_contend:
        warn(
            f"On average this workload has {pace}× the load that its trace was measured at, but nothing contends on "
            "this platform, so its latency cannot rise as a real one's may. Give it machines, cores or a maximum.",
            topic="unmeasured pace",
        )


def warn_of_unmeasured_load(census: Census, platform: ResolvedPlatform) -> None:
    """Where a fitted platform is used far beyond the load that it was fitted at, and load cannot show."""
    fitted_rate = platform.platform.fitted_rate
    if not fitted_rate or platform.can_contend:
        return
    calls = census.tasks - int(census.family_sizes[pc.equal(census.family_names, WAITING).to_numpy(False)].sum())
    work, span = census.total_duration.sum(), float(census.span)
    users = platform.platform.users
    if users:
        span = (work + census.jobs * sum(platform.think) / 2) / users
    rate = calls / max(span, work / census.tasks) * SECOND
    if rate >= _FAR_BEYOND * fitted_rate:
        warn(
            f"This workload has {rate:,.3g} calls a second, and the platform was fitted at up to {fitted_rate:,.3g}. "
            "Nothing contends on it, so its latency cannot rise as the real one's may. Calibrate it on a busier log, "
            "or give it machines, cores or a limit.",
            topic="unmeasured load",
        )


def warn_of_service_limits(platform: ResolvedPlatform, row: dict[str, Any]) -> None:
    """Where a run on a preset has passed a limit of the real service, which the preset leaves out."""
    if not platform.platform.extends("aws-lambda"):
        return
    advice = "Lambda would refuse calls, and this run did not. Use the platform aws-lambda-limits."
    if platform.limit == NEVER and (row["peak_in_flight"] or 0) > _LAMBDA_LIMIT:
        warn(
            f"{row['peak_in_flight']:,} calls ran at once, past an account's limit of {_LAMBDA_LIMIT:,}. {advice}",
            topic="account limit",
        )
    if platform.minimum.sum() > platform.limit:
        warn(
            f"The minimums come to {platform.minimum.sum():,} environments, past the limit of {platform.limit:,}. "
            "Lambda would not provision them."
        )
    if not platform.can_refuse and platform.maximum.min() < NEVER and (row.get("mean_queueing") or 0) >= 1:
        warn(f"Calls waited at a function's maximum, which is its reserved concurrency. {advice}")


def warn_of_long_calls(platform: ResolvedPlatform, columns: Columns) -> None:
    for preset, (longest, words) in _LONGEST_CALLS.items():
        if platform.platform.extends(preset) and columns.duration.max() > longest:
            is_unbounded = (platform.attempts["timeout"] == NEVER) & (columns.function_memory > 0)
            if (is_unbounded[columns.family] & (columns.duration > longest)).any():
                warn(f"Some calls run for over {words}. Here they end well: give [calls] a timeout to change that.")


def warn_of_cold_beginning(header: Header, results: pa.Table) -> None:
    logged, simulated = (header.recipe or {}).get("logged_cold_starts"), pc.min(results["cold_starts"]).as_py()
    if isinstance(logged, int) and simulated > 1.15 * logged + 2:
        warn(
            f"This run begins with nothing warm, and has {simulated:,} cold starts where its log shows {logged:,}. "
            "To begin as the log did, pass its profile: --warm-from PROFILE."
        )
