"""What a run's latencies must meet."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from coldchain.arrays import NEVER, Ints
from coldchain.errors import ColdchainError
from coldchain.percentiles import nearest_rank
from coldchain.results.meter import Reading
from coldchain.results.metrics import Row
from coldchain.units import TIME, Amount


@dataclass(frozen=True)
class Target:
    """Each part is a time, and how many jobs may take longer or fail. All must hold."""

    percentiles: dict[int, int]
    slo: int | None
    misses: float | None

    @classmethod
    def checked(
        cls, p95: Amount | None, p99: Amount | None, slo: Amount | None, misses: str | float | None, unit: str
    ) -> Self:
        given = {95: p95, 99: p99}
        percentiles = {p: TIME.parse(time, unit, f"p{p}") for p, time in given.items() if time is not None}
        if misses is not None and slo is None:
            raise ColdchainError("--misses is a share of the jobs that take longer than --slo. Give that too, like 2s.")
        if not percentiles and misses is None:
            raise ColdchainError("Give a target: --p95 2s, --p99 2s, or --slo 2s with --misses 1%.")
        return cls(
            percentiles,
            None if slo is None else TIME.parse(slo, unit, "slo"),
            None if misses is None else _share(misses),
        )

    @property
    def times(self) -> list[int]:
        return [*self.percentiles.values(), *([] if self.misses is None or self.slo is None else [self.slo])]

    def allowed(self, jobs: int) -> Ints:
        """For each of `times`."""
        counts = [jobs - 1 - nearest_rank(percent, jobs) for percent in self.percentiles]
        return np.array([*counts, *([] if self.misses is None else [int(self.misses * jobs + 1e-9)])])

    def is_met(self, slow_jobs: Ints, jobs: int) -> bool:
        return bool((slow_jobs <= self.allowed(jobs)).all())

    def is_met_by(self, row: Row) -> bool:
        """For a run in which no job failed."""
        is_quick = all(row[f"p{percent}"] <= time for percent, time in self.percentiles.items())
        return is_quick and (
            self.misses is None or round(row["slo_misses"] * row["jobs"]) <= self.allowed(row["jobs"])[-1]
        )


class SlowJobs:
    """A gauge of how many jobs take longer than each of a target's times, or fail."""

    def __init__(self, times: list[int]) -> None:
        self._times, self.counts = times, np.zeros(len(times), np.int64)

    def add(self, reading: Reading) -> None:
        latency = np.where(reading.is_ok, reading.latency, NEVER)[reading.is_counted]
        self.counts += [np.count_nonzero(latency > time) for time in self._times]

    def merge(self, other: Self) -> None:
        self.counts += other.counts


def _share(given: str | float) -> float:
    text = str(given).strip()
    try:
        share = float(text.removesuffix("%")) / (100 if text.endswith("%") else 1)
    except ValueError:
        share = -1
    if not 0 <= share < 1:
        raise ColdchainError(f"misses is a share of the jobs, like 0.01 or 1%, not {given!r}.")
    return share
