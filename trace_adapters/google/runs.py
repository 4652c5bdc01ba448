"""What both Google traces do with paired runs: attempts, families, memory."""

import numpy as np
import pandas as pd
import pyarrow as pa

from coldchain import limits
from coldchain.errors import warn
from trace_adapters.adapter import Ingestion
from trace_adapters.google.pairing import AFTER_TRACE, CUT_OFF
from trace_adapters.google.usage import peak_use
from trace_adapters.options import GoogleOptions
from trace_adapters.profiles.amounts import requested_cores, whole_mebibytes
from trace_adapters.spill import Spill, stable_hashes


def submit_times(submits: pd.DataFrame) -> "pd.Series[int]":
    """Each job's first submit, where that lies inside the trace."""
    times = submits.groupby("job")["time"].min()
    return times[(times > 0) & (times < AFTER_TRACE)].astype("Int64")


class RunStore:
    """Holds runs on disk, grouped by job, until their jobs' names are known."""

    def __init__(self, ingestion: Ingestion, options: GoogleOptions, expected_runs: float) -> None:
        self._profile = ingestion.profile
        self._machine = options.mebibytes("machine_memory")
        self._cores = options.machine_cores
        self._runs = Spill(ingestion.scratch, expected_runs)
        self._usage = self._runs.sibling() if options.memory_from == "usage" else None
        self._jobs = [np.zeros(0, np.int64)]
        self._profile.expect_runs(expected_runs)
        self._profile.ledger.unit = "task events"
        self._profile.origins |= {"family": "inferred", "memory": "inferred", "cpu": "inferred"}

    def add(self, runs: pa.Table) -> None:
        self._runs.add(runs, stable_hashes(runs["job"]))
        self._jobs.append(runs["job"].unique().to_numpy())

    def add_usage(self, spans: pa.Table) -> None:
        assert self._usage is not None
        self._usage.add(spans, stable_hashes(spans["job"]))

    def job_ids(self) -> pd.Index:
        return pd.Index(np.unique(np.concatenate(self._jobs)))

    def write(self, jobs: pd.DataFrame) -> None:
        """`jobs` is indexed by id, with `family` and `submit`, both missing where unknown."""
        profile = self._profile
        jobs = jobs.reindex(self.job_ids())
        nameless = jobs["family"].isna().to_numpy()
        names = jobs["family"].to_numpy(object, copy=True)
        names[nameless] = [family_of_nameless(job) for job in jobs.index[nameless]]
        family, submit = pa.array(names, pa.string()).dictionary_encode(), pa.array(jobs["submit"].astype("Int64"))
        profile.ledger.repair("jobs with no logical name, each made its own family", nameless.sum())
        if nameless.sum() > 0.01 * len(jobs):
            warn(
                f"{nameless.sum():,} of {len(jobs):,} jobs have no name in the job events at hand, so each "
                "is its own family."
            )
        matched = 0
        for bucket in range(self._runs.buckets):
            runs = self._runs.take(bucket)
            if runs is None:
                continue
            runs = runs.sort_by([(name, "ascending") for name in ("job", "task", "start", "duration")])
            job, task = runs["job"].to_numpy(), runs["task"].to_numpy()
            row, position = jobs.index.get_indexer(pd.Index(job)), np.arange(len(job))
            repeats = np.append(False, (job[1:] == job[:-1]) & (task[1:] == task[:-1]))
            columns = {
                **{name: runs[name] for name in ("job", "task", "start", "duration")},
                "attempt": position - np.maximum.accumulate(np.where(repeats, 0, position)),
                "family": family.take(row),
                "submit": submit.take(row),
                "memory": self._in_mebibytes(runs["memory"].to_numpy()),
                "cpu": requested_cores((runs["cpu"].to_numpy().astype(np.float64) * self._cores).round(4)),
            }
            if self._usage:
                columns["used_memory"] = self._in_mebibytes(peak_use(runs, self._usage.take(bucket)))
                matched += len(job) - columns["used_memory"].null_count
            profile.add_runs(pa.table(columns))
        profile.findings["runs_cut_off"] = profile.ledger.dropped[CUT_OFF]
        if self._usage:
            profile.findings["runs_matched_to_usage"] = matched
            if 4 * matched < profile.ledger.kept:
                warn(
                    f"Only {matched:,} of {profile.ledger.kept // 2:,} runs have usage. Other families "
                    "keep their requests."
                )

    def _in_mebibytes(self, shares: np.ndarray) -> pa.Array:
        return whole_mebibytes(np.minimum(shares * self._machine, limits.MEMORY))


def family_of_nameless(job: int) -> str:
    return f"job-{job}"
