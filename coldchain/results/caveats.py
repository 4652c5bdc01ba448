"""When results do not mean what they seem to."""

import pyarrow as pa
import pyarrow.compute as pc

from coldchain.errors import warn
from coldchain.instance.parquet_form import Header
from coldchain.platform.resolved import ResolvedPlatform
from coldchain.results.saturation import LEAST_JOBS

# A percentile needs some jobs beyond it, or it is only the slowest few.
_JOBS_BEYOND = 10
_SETTLED = 40


def caveats(results: pa.Table, case: tuple[str, ...] = ("policy",)) -> list[str]:
    """Rows that agree on the `case` columns are repetitions of one case."""
    notes = []
    jobs = pc.min(results["jobs"]).as_py()
    thin = [percent for percent in (95, 99) if jobs is not None and jobs * (100 - percent) < 100 * _JOBS_BEYOND]
    if thin:
        needed = 100 * _JOBS_BEYOND // (100 - thin[0])
        notes.append(
            f"Too few jobs for {' and '.join(f'p{percent}' for percent in thin)}: a run has {jobs:,}, "
            f"and p{thin[0]} needs {needed:,} to rest on {_JOBS_BEYOND} slower ones."
        )
    if "percentile_error" in results.column_names and (error := pc.max(results["percentile_error"]).as_py()):
        notes.append(f"With so many jobs, percentiles come from a histogram. They are good to {error:.2%}.")
    if results["effective_jobs"].null_count == results.num_rows:  # all jobs arrive at once
        return notes
    paced = pc.and_(results["effective_jobs"].is_valid(), pc.greater_equal(results["jobs"], LEAST_JOBS))
    if untold := results["saturated"].filter(paced).null_count:
        where = f" ({untold:,} of {results.num_rows:,} runs)" * (untold < results.num_rows)
        notes.append(
            f"Too short a run to tell whether the cluster saturates{where}: jobs last over a quarter as long as they "
            "keep arriving, so it never fills. Use more jobs, or shorter ones."
        )
    if results["saturated"].null_count == results.num_rows:
        return notes
    runs = results.select([*case, "saturated", "effective_jobs"]).to_pandas()
    runs["saturated"] = runs["saturated"].astype(float)
    groups = runs.groupby(list(case), dropna=False, sort=False)
    cases = groups.agg({"saturated": "mean", "effective_jobs": "median"}).reset_index()
    saturated = cases["saturated"] >= 0.5
    for flagged, note in (
        (saturated, "Saturated{}: the backlog keeps growing, so latency only reflects the run's length."),
        (
            ~saturated & (cases["saturated"] > 0),
            "Some seeds saturate{}: they weigh on the averages, and depend on the run's length.",
        ),
        (
            ~saturated & (cases["effective_jobs"] < _SETTLED),
            "Too short a run to settle{}: waits are so correlated that means and intervals cannot be trusted. "
            "Use more jobs, or leave out a warm-up.",
        ),
    ):
        if flagged.any():
            names = list(cases.loc[flagged, "policy"].unique())
            where = f" in {flagged.sum()} of {len(cases)} cases" if len(cases) > cases["policy"].nunique() else ""
            notes.append(note.format(f"{where} under {', '.join(names[:6])}{', …' * (len(names) > 6)}"))
    return notes


def warn_of_caveats(results: pa.Table) -> None:
    for note in caveats(results):
        warn(note)


def warn_of_workload(header: Header, platform: ResolvedPlatform) -> None:
    """Of what was noted when it was generated."""
    for doubt in header.doubts:
        warn(doubt)
    pace = (header.recipe or {}).get("pace")
    if pace and not platform.can_contend:
        warn(
            f"This workload has {pace}× the load that its trace was measured at, but nothing contends on this "
            "platform, so its latency cannot rise as a real one's may. Give it machines, cores or a maximum."
        )


def warn_of_cold_beginning(header: Header, results: pa.Table) -> None:
    logged, simulated = (header.recipe or {}).get("logged_cold_starts"), pc.min(results["cold_starts"]).as_py()
    if isinstance(logged, int) and simulated > 1.15 * logged + 2:
        warn(
            f"This run begins with nothing warm, and has {simulated:,} cold starts where its log shows {logged:,}. "
            "To begin as the log did, pass its profile: --warm-from PROFILE."
        )
