"""Which of a workload's jobs the results count, and how. It is the same for every policy."""

from dataclasses import dataclass
from functools import cached_property
from typing import Self

from coldchain import limits
from coldchain.instance.census import Census
from coldchain.percentiles import nearest_rank
from coldchain.results.summary import Tail

BATCHES = 10


@dataclass(frozen=True, eq=False)
class CountedJobs:
    census: Census
    warmup: float
    skipped: int  # the first jobs by arrival, which the latencies leave out
    is_binned: bool  # whether there are too many jobs for exact percentiles
    slo: int | None  # a job that takes longer misses
    is_closed: bool  # whether users decide when jobs arrive

    @classmethod
    def of(cls, census: Census, warmup: float, slo: int | None, is_closed: bool = False) -> Self:
        """Jobs that all come at once have no warm-up."""
        warmup = warmup if census.span or is_closed else 0.0
        skipped = min(int(warmup * census.jobs + 1e-9), census.jobs - 1)
        return cls(census, warmup, skipped, census.jobs > limits.EXACT_JOBS, slo, is_closed)

    @property
    def is_at_once(self) -> bool:
        return not (self.census.span or self.is_closed)

    @property
    def is_paced(self) -> bool:
        """Whether jobs arrive over a span that is known beforehand."""
        return self.census.span > 0 and not self.is_closed

    @cached_property
    def count(self) -> int:
        return self.census.jobs - self.skipped

    @property
    def quarter_ends(self) -> list[float]:
        """Of the arrivals' time span."""
        return [self.census.first_arrival + self.census.span / 4 * quarter for quarter in range(1, 5)]

    @property
    def batch_size(self) -> int:
        return max(self.count // BATCHES, 1)

    @property
    def batched(self) -> range:
        """The ranks of the jobs whose waits are compared in batches."""
        return range(self.census.jobs - self.count // BATCHES * BATCHES, self.census.jobs)

    def tail(self) -> Tail:
        """For the values at or above p95."""
        return Tail(self.from_p95, self.is_binned)

    @cached_property
    def from_p95(self) -> int:
        """How many of the counted jobs are at or above it, ties aside."""
        return count_from(95, self.count)

    @cached_property
    def from_p99(self) -> int:
        return count_from(99, self.count)


def count_from(percent: float, jobs: int) -> int:
    return int(jobs - nearest_rank(percent, jobs))
