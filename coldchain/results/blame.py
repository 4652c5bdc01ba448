"""Which functions the slowest jobs waited on."""

from collections.abc import Mapping
from typing import Self

import numpy as np
import pandas as pd

from coldchain.arrays import Ints
from coldchain.errors import ColdchainError
from coldchain.instance.census import Census
from coldchain.results.meter import Reading
from coldchain.results.metrics import PARTS_OF_LATENCY, PLATFORM_PARTS


def checked_percentile(given: object) -> float:
    """From 99.9, `p99` or `99%`."""
    text = str(given).strip().lower()
    try:
        percent = 99.9 if text == "p999" else float(text.removeprefix("p").removesuffix("%"))
    except ValueError:
        percent = 0
    if not 1 <= percent <= 100:
        raise ColdchainError(f"blame takes a percentile from 1 to 100, such as 99 or 99.9, not {given!r}.")
    return percent


def parts_of(times: Mapping[str, Ints]) -> dict[str, Ints]:
    """Of tasks with those times, which include when their environments were `created` and `ready`."""
    waited = times["start"] - times["release"]
    cold = (times["ready"] - np.maximum(times["created"], times["release"])).clip(0, waited)
    execution = times["end"] - times["start"] - times["transfer"] - times["contention"]
    plain = {"queueing": waited - cold + times["retrying"], "cold_start": cold, "execution": execution}
    return plain | {part: times[part] for part in PLATFORM_PARTS}


def most_to_blame(sums: pd.DataFrame, jobs: int, top: int) -> pd.DataFrame:
    """From the parts' sums, by family's name."""
    shares = sums.sort_index() / max(jobs, 1)
    shares["total"] = shares.sum(axis=1)
    return shares.nlargest(top, "total").rename_axis("family").reset_index()


class BlameGauge:
    """Of the counted jobs that took `floor` or longer."""

    def __init__(self, census: Census, floor: int, overhead: int) -> None:
        self._names, self._floor, self._overhead, self._jobs = census.family_names, floor, overhead, 0
        self._sums = np.zeros((len(PARTS_OF_LATENCY), len(census.memory)))

    def add(self, reading: Reading) -> None:
        self._jobs += len(reading.jobs.split(reading.records, self._floor, reading.jobs.skipped))
        path = np.flatnonzero(reading.jobs.marked_tasks())
        times = {"overhead": np.full(len(path), self._overhead)}
        for name in ("release", "start", "end", "transfer", "contention", "retrying"):
            times[name] = reading.of_tasks(name)[path] if len(reading.of_tasks(name)) else np.zeros_like(path)
        environment = reading.of_tasks("environment")[path]
        times |= {name: reading.of_environments(name)[environment] for name in ("created", "ready")}
        for sums, amounts in zip(self._sums, parts_of(times).values(), strict=True):
            sums += np.bincount(reading.columns.family[path], amounts, len(sums))

    def merge(self, other: Self) -> None:
        self._sums += other._sums
        self._jobs += other._jobs

    def table(self, top: int) -> pd.DataFrame:
        sums = pd.DataFrame(self._sums.T, pd.Index(self._names.to_pylist()), list(PARTS_OF_LATENCY))
        return most_to_blame(sums[sums.any(axis=1)], self._jobs, top)
