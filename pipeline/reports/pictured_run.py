"""One seed of the case that a report pictures, run again for what a study does not keep."""

import warnings
from dataclasses import dataclass
from typing import Self

import numpy as np
import pandas as pd

from coldchain.arrays import Ints
from coldchain.instance.model import Instance
from coldchain.results.breakdown import Breakdown, Details
from coldchain.results.meter import LastReading, Reading
from coldchain.results.metrics import to_frame, to_table
from coldchain.results.schedule import Schedule
from coldchain.units import ABSTRACT, SECOND, exact_time
from pipeline.studies.cases import CaseRunner
from pipeline.studies.findings import Case, Findings, matching
from pipeline.studies.plan import Plan
from pipeline.studies.tails import tail_curves

USUAL_BLAME = 95
_DRAWN_TASKS, _MOST_INTERVALS = 500, 80
_ROUND_SECONDS = (1, 2, 5, 10, 20, 30, 60, 120, 300, 600, 1200, 1800, 3600, 7200, 21_600, 86_400)


@dataclass(frozen=True)
class PicturedRun:
    seed: int
    curves: pd.DataFrame
    details: Breakdown
    schedules: dict[str, Schedule]  # if they are small enough to draw

    @classmethod
    def of(cls, plan: Plan, findings: Findings, focus: Case) -> Self:
        """The first seed that did not fail."""
        ran = matching(findings.study.results, focus).dropna(subset="p95")
        good = ran[ran["policy"].isin(findings.shown_policies)]
        good = good if len(good) else ran.head(1)
        case, runner = list(plan.cases())[good.index[0] // len(plan.policies)], CaseRunner.of(plan)
        names, measures = set(good["policy"][good["seed"] == case.seed]), plan.measures
        runs, timed, schedules = [], {}, {}
        with warnings.catch_warnings(action="ignore"):
            workload = runner.workload(case)
            simulator, span = runner.simulator(case, workload), workload.census.span
            span = int(good["run_length"].max()) if case.site.platform.users else span
            every = measures.every or _round_interval(span, plan.time_unit)
            details = Details.of(workload, measures.by or "family", every, measures.blame or USUAL_BLAME)
            for policy in [policy for policy in runner.policies_of(case) if policy.name in names]:
                latencies, last = _Latencies(), LastReading()
                runs.append(simulator.detailed(policy, details, [latencies, last]))
                timed[policy.name] = np.concatenate(latencies.counted)
                if isinstance(workload, Instance) and len(workload) <= _DRAWN_TASKS:
                    schedules[policy.name] = simulator.schedule(policy, last.reading)
            found = Breakdown.of(to_frame(to_table([row for row, _ in runs])), [tables for _, tables in runs])
        return cls(case.seed, tail_curves(timed, {row["policy"]: row["failed"] for row, _ in runs}), found, schedules)

    def rate_varies(self) -> bool:
        """By much, and by more than random arrivals would."""
        timeline = self.details.timeline
        counts = np.zeros(0) if timeline is None else timeline.drop_duplicates("start")["jobs"].to_numpy()[:-1]
        return bool(len(counts) > 2 and counts.var() > 3 * counts.mean() and counts.std() > 0.2 * counts.mean())


def _round_interval(span: int, unit: str) -> str | None:
    if span == 0:
        return None
    lengths = [step * 10**power for power in range(19) for step in (1, 2, 5)]
    if unit != ABSTRACT:
        lengths = [*(one for one in lengths if one < SECOND), *(SECOND * one for one in _ROUND_SECONDS), span]
    return exact_time(next(length for length in lengths if span / length < _MOST_INTERVALS), unit)


class _Latencies:
    def __init__(self) -> None:
        self.counted: list[Ints] = []

    def add(self, reading: Reading) -> None:
        self.counted.append(reading.latency[reading.is_counted & reading.is_ok])

    def merge(self, other: Self) -> None:
        self.counted += other.counted
