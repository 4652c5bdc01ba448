"""The figures that describe one run, by name."""

from collections.abc import Sequence
from operator import itemgetter
from typing import Any

import pandas as pd
import pyarrow as pa

from coldchain.instance.columns import WAITING
from coldchain.instance.parquet_form import Header
from coldchain.platform.keys import PRICES
from coldchain.platform.resolved import ResolvedPlatform
from coldchain.results.cost import costs_of
from coldchain.results.counted_jobs import CountedJobs
from coldchain.results.job_reader import SPLIT, fairness
from coldchain.results.meter import Meter
from coldchain.results.saturation import effective_jobs, is_saturated
from coldchain.results.states import ATTEMPT_OUTCOMES
from coldchain.results.summary import BIN_ERROR
from coldchain.results.workload_meter import WorkloadMeter
from coldchain.units import ABSTRACT, SECOND

_WHOLE, _REAL = pa.int64(), pa.float64()
PLAIN_PARTS = ("queueing", "cold_start", "execution")
PLATFORM_PARTS = ("overhead", "transfer", "contention")
PARTS_OF_LATENCY = (*PLAIN_PARTS, *PLATFORM_PARTS)
ATTEMPT_COUNTS = [f"attempts_{outcome}" for outcome in ATTEMPT_OUTCOMES]
SCHEMA = pa.schema(
    [
        ("policy", pa.string()),
        ("jobs", _WHOLE),
        ("mean", _REAL),
        *((name, _WHOLE) for name in ("p50", "p95", "p99", "max", "cold_starts", "cold_tasks")),
        ("cold_share", _REAL),
        *((f"{jobs}_{part}", _REAL) for jobs in ("mean", "tail") for part in PLAIN_PARTS),
        ("slowdown", _REAL),
        ("idle_memory_time", _REAL),
        ("mean_bound", _REAL),
        ("p95_bound", _WHOLE),
        ("saturated", pa.bool_()),
        ("effective_jobs", _REAL),
        ("offered_load", _REAL),
        *((name, _WHOLE) for name in ("machines", "capacity", "keep_alive", "seed")),
        ("knowledge", pa.string()),
        ("warmup", _REAL),
        ("time_unit", pa.string()),
        ("memory_unit", pa.string()),
        ("platform", pa.string()),
        *((f"{jobs}_{part}", _REAL) for jobs in ("mean", "tail") for part in PLATFORM_PARTS),
        ("cost", _REAL),
        ("percentile_error", _REAL),
        ("slo", _WHOLE),
        ("slo_misses", _REAL),
        ("run_length", _WHOLE),
        ("cost_per_30_days", _REAL),
        ("currency", pa.string()),
        ("p999", _WHOLE),
        ("slowdown_p99", _REAL),
        ("peak_in_flight", _WHOLE),
        ("fairness", _REAL),
        ("failed", _REAL),
        ("goodput", _REAL),
        *((name, _WHOLE) for name in ("ok_jobs", "abandoned_jobs", *ATTEMPT_COUNTS, "conversions", "users")),
    ]
)
NAMES = frozenset(SCHEMA.names)
TIMES = {
    *("mean", "p50", "p95", "p99", "p999", "max", "p95_bound", "run_length", "keep_alive", "slo"),
    *(name for name in SCHEMA.names if name.startswith(("mean_", "tail_"))),
}
SHARES, COSTS = ("cold_share", "slo_misses", "failed"), ("cost", "cost_per_30_days")
_MEAN_COLUMNS, _TAIL_COLUMNS = ([f"{jobs}_{part}" for part in PARTS_OF_LATENCY] for jobs in ("mean", "tail"))
_SPLIT_OF = itemgetter(*SPLIT)
Row = dict[str, Any]


class Metrics:
    """For runs of one workload on one platform. What does not depend on the run is worked out once."""

    def __init__(
        self, counted_jobs: CountedJobs, header: Header, platform: ResolvedPlatform, workload_meter: WorkloadMeter
    ) -> None:
        self._counted_jobs, self._header, self._platform, self._workload_meter = (
            counted_jobs,
            header,
            platform,
            workload_meter,
        )
        self._has_prices = any(platform.prices[name] for name in PRICES) or bool(platform.machine_hour.any())
        self._waiting_family = int(counted_jobs.census.family_names.index(WAITING).as_py())
        self._least_load = workload_meter.least_load(platform) if counted_jobs.is_paced else 0.0
        self._calls = counted_jobs.census.tasks - int(
            counted_jobs.census.family_sizes[self._waiting_family] if self._waiting_family >= 0 else 0
        )
        self._rate_unit = 1 if header.time_unit == ABSTRACT else SECOND
        self._constants: Row = {
            "jobs": counted_jobs.count,
            "mean_bound": workload_meter.sums["bound"] / counted_jobs.count,
            "p95_bound": workload_meter.slowest_bounds.lowest(),
            "offered_load": workload_meter.offered_load(platform),
            "machines": platform.machines or None,
            "capacity": platform.capacity,
            "warmup": counted_jobs.warmup,
            "cost": 0.0,
            "currency": platform.prices["currency"] or None,
            "time_unit": header.time_unit,
            "memory_unit": header.memory_unit,
            "platform": platform.platform.name,
            "percentile_error": BIN_ERROR * counted_jobs.is_binned,
            "slo": counted_jobs.slo,
            "users": platform.users if platform.is_closed else None,
            "failed": 0.0,
            "abandoned_jobs": 0,
            **dict.fromkeys(ATTEMPT_COUNTS, 0),
            "attempts_ok": self._calls,
        }

    def row(self, meter: Meter) -> Row:
        """The columns of SCHEMA, but for those that say how the run was made."""
        counted_jobs, totals, row = self._counted_jobs, meter.totals.sums(), self._constants.copy()
        if self._platform.follows_jobs:
            self._count_failures(row, totals)
        if not counted_jobs.is_at_once:
            row["effective_jobs"] = effective_jobs(counted_jobs, totals)
            # Work that is refused or cut short is not done, so the load that was offered proves nothing.
            load = 0.0 if row["attempts_ok"] < self._calls else self._least_load
            row["saturated"] = counted_jobs.is_paced and is_saturated(counted_jobs, self._workload_meter, load, totals)
        if meter.ok_jobs:
            self._add_latencies(row, meter, totals)
        if meter.ok_jobs < counted_jobs.count or meter.has_own_setups:  # bounds assume all jobs, and usual setups
            row["mean_bound"] = row["p95_bound"] = None
        row["ok_jobs"], row["peak_in_flight"], row["conversions"] = (
            meter.ok_jobs,
            meter.peak_in_flight,
            meter.conversions,
        )
        row["cold_starts"], row["cold_tasks"] = meter.cold_starts, int(totals["cold tasks"])
        row["cold_share"] = totals["counted cold tasks"] / totals["counted tasks"] if totals["counted tasks"] else None
        row["idle_memory_time"] = max(totals["held"] - totals["busy"], 0.0)
        length = row["run_length"] = meter.measured_until - counted_jobs.census.first_arrival
        row["goodput"] = (counted_jobs.census.jobs - totals.get("failed", 0)) / max(length, 1) * self._rate_unit
        if counted_jobs.slo is not None:
            row["slo_misses"] = (totals["misses"] + counted_jobs.count - meter.ok_jobs) / counted_jobs.count
        if self._has_prices:
            totals["billed calls"] = sum(row[name] for name in ATTEMPT_COUNTS) - row["attempts_refused"]
            row |= costs_of(counted_jobs, self._header, self._platform, length, self._workload_meter.sums | totals)
        return row | meter.figures if meter.figures else row

    def _add_latencies(self, row: Row, meter: Meter, totals: dict[str, float]) -> None:
        percentiles, slowest = meter.tail()
        row.update(percentiles)
        row["slowdown_p99"], row["fairness"] = meter.slowdown_p99(), fairness(meter.by_family, self._waiting_family)
        _split(row, _MEAN_COLUMNS, meter.ok_jobs, *_SPLIT_OF(totals))
        _split(row, _TAIL_COLUMNS, *slowest)
        row["mean"], row["slowdown"] = totals["latency"] / meter.ok_jobs, totals["slowdown"] / meter.ok_jobs

    def _count_failures(self, row: Row, totals: dict[str, float]) -> None:
        row["failed"], row["abandoned_jobs"] = (
            totals["counted failed"] / self._counted_jobs.count,
            int(totals["abandoned"]),
        )
        row["attempts_ok"] -= int(totals["last skipped"])
        for outcome in ATTEMPT_OUTCOMES[1:]:
            row["attempts_ok"] -= int(totals[f"last {outcome}"])
            row[f"attempts_{outcome}"] = int(totals[f"last {outcome}"] + totals.get(f"earlier {outcome}", 0))


def _split(row: Row, columns: list[str], jobs: float, latency: float, *parts: float) -> None:
    """Sums over some jobs → the mean of each part. The first column is for queueing, which is the rest."""
    cold_start, execution, overhead, transfer, contention = parts
    queueing = latency / jobs - cold_start / jobs - execution / jobs - (overhead + transfer + contention) / jobs
    row[columns[0]], row[columns[1]], row[columns[2]] = max(queueing, 0.0), cold_start / jobs, execution / jobs
    row[columns[3]], row[columns[4]], row[columns[5]] = overhead / jobs, transfer / jobs, contention / jobs


def to_table(rows: Sequence[Row]) -> pa.Table:
    """A column that a row lacks is null there."""
    return pa.Table.from_struct_array(pa.array(rows, pa.struct(SCHEMA)))


def with_own_figures(table: pa.Table, rows: Sequence[Row]) -> pa.Table:
    """A column for each further name that a row has, which is a figure that a user's rule has gathered."""
    known = frozenset(table.column_names)
    for name in dict.fromkeys(name for row in rows if not row.keys() <= known for name in row if name not in known):
        table = table.append_column(name, pa.array([row.get(name) for row in rows], _REAL, from_pandas=True))
    return table


def to_frame(table: pa.Table) -> pd.DataFrame:
    frame: pd.DataFrame = table.to_pandas(use_threads=False, types_mapper={pa.bool_(): pd.BooleanDtype()}.get)
    return frame
