"""What a worker does with a batch of cases."""

import warnings
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import lru_cache
from itertools import groupby
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pandas as pd
import pyarrow as pa

from coldchain.errors import ColdchainError, ColdchainWarning, RareTailWarning
from coldchain.instance.file_stream import stream_file
from coldchain.instance.model import Instance
from coldchain.instance.stream import STREAMED_FROM, Stream
from coldchain.profile.model import Profile
from coldchain.results.bounds import offered_load
from coldchain.results.breakdown import Details, Tables
from coldchain.results.meter import LastReading
from coldchain.results.metrics import SCHEMA, Row, to_table, with_own_figures
from coldchain.results.schedule import Schedule
from coldchain.simulator.policy import Policy
from coldchain.simulator.runs.run import Simulator
from coldchain.simulator.setting import Setting
from generators.building import build, build_stream
from pipeline.studies.measures import Measures
from pipeline.studies.plan import Case, Plan
from pipeline.studies.sites import typed_amount
from pipeline.studies.workloads import file_digest


class Run(NamedTuple):
    row: Row
    details: Tables = {}  # noqa: RUF012
    schedule: Schedule | None = None


class Batch(NamedTuple):
    """`tables` has `results`, with a row per case and policy, and any details, whose `run` is such a row."""

    tables: dict[str, pa.Table]
    warnings: dict[str, str]  # by topic
    schedules: dict[int, Schedule]


@dataclass(frozen=True)
class CaseRunner:
    """The part of a plan that all its cases share."""

    policies: list[Policy]
    warmup: float
    slo: int | None
    labels: pa.Schema
    time_unit: str
    memory_unit: str
    measures: Measures

    @classmethod
    def of(cls, plan: Plan) -> "CaseRunner":
        units = plan.time_unit, plan.memory_unit
        return cls(plan.policies, plan.warmup, plan.slo, plan.label_schema(), *units, plan.measures)

    def run(self, batch: list[Case]) -> Batch:
        """A run that failed has a message in the column `error`."""
        with warnings.catch_warnings(record=True, action="always", category=ColdchainWarning) as caught:
            outcomes = [
                outcome for _, cases in groupby(batch, _instance_key) for outcome in self._on_one_instance(list(cases))
            ]
        notes: dict[str, str] = {}
        for warning in (record.message for record in caught):
            if isinstance(warning, ColdchainWarning) and not isinstance(warning, RareTailWarning):
                notes.setdefault(warning.topic or str(warning), str(warning))
        runs = {number: outcome for number, outcome in enumerate(outcomes) if isinstance(outcome, Run)}
        results = self.table(batch, [one.row if isinstance(one, Run) else one for one in outcomes])
        schedules = {number: run.schedule for number, run in runs.items() if run.schedule}
        return Batch({"results": results, **_details_of(runs)}, notes, schedules)

    def fail(self, batch: list[Case], message: str) -> Batch:
        return Batch({"results": self.table(batch, [message] * len(batch) * len(self.policies))}, {}, {})

    def workload(self, case: Case) -> Instance | Stream:
        """A stream where that saves much memory, unless schedules are needed."""
        workload = case.workload
        opened = {
            role: _open(role, source, digest) if isinstance(source, str) else source
            for role, (source, digest) in workload.inputs.items()
        }
        stream = opened.get("stream")
        if isinstance(stream, Stream):
            return stream
        stored = opened.get("file")
        if isinstance(stored, Instance):
            return stored if case.load is None else _paced(stored, case.load, case.site.total_memory)
        assert workload.recipe is not None
        changes: dict[str, object] = {"seed": case.seed}
        if case.load is not None:
            site = case.site
            machines, capacity = (site.machines, site.capacity) if site.capacity else (1, site.total_memory)
            changes |= {
                "load": case.load,
                "machines": machines,
                "capacity": str(typed_amount(capacity, self.memory_unit)),
            }
        profiles = {role: profile for role, profile in opened.items() if isinstance(profile, Profile)}
        inputs = workload.recipe.model_copy(update=changes), profiles.get("profile"), profiles.get("shapes_from")
        return build(*inputs) if self.measures.needs_schedules else build_stream(*inputs, STREAMED_FROM)

    def policies_of(self, case: Case) -> list[Policy]:
        return [case.site.policy] if case.site.policy else self.policies

    def simulator(self, case: Case, instance: Instance | Stream) -> Simulator:
        keep_alive = None if case.keep_alive is None else typed_amount(case.keep_alive, self.time_unit)
        platform = case.site.platform.replacing(keep_alive=keep_alive)
        return Simulator(instance, Setting(platform, case.seed, case.knowledge, self.warmup, self.slo))

    def _on_one_instance(self, cases: list[Case]) -> Iterator[Run | str]:
        try:
            instance = self.workload(cases[0])
            details = Details.of(instance, self.measures.by, self.measures.every, self.measures.blame)
        except Exception as error:
            yield from [_explain(error)] * len(cases) * len(self.policies)
            return
        for case in cases:
            simulator = None
            for policy in self.policies_of(case):
                try:
                    simulator = simulator or self.simulator(case, instance)
                    yield self._run(simulator, policy, details)
                except Exception as error:
                    simulator = None  # a run that was cut short leaves the engine in no state to reuse
                    yield _explain(error)

    def _run(self, simulator: Simulator, policy: Policy, details: Details) -> Run:
        if not self.measures.needs_schedules:
            return Run(*simulator.detailed(policy, details))
        last = LastReading()
        row, tables = simulator.detailed(policy, details, [last])
        assert isinstance(simulator.workload, Instance)
        if self.measures.metrics:  # they get a schedule of their own, since they may change it
            row |= self.measures.own_figures(simulator.schedule(policy, last.reading), simulator.workload)
        return Run(row, tables, simulator.schedule(policy, last.reading) if self.measures.keep_schedules else None)

    def table(self, batch: list[Case], outcomes: Sequence[Row | str]) -> pa.Table:
        count = len(self.policies)
        rows = [
            self._blank_row(batch[i // count], self.policies[i % count]) if isinstance(outcome, str) else outcome
            for i, outcome in enumerate(outcomes)
        ]
        labels = [
            {
                "workload": c.workload.name,
                **c.workload.swept,
                **c.site.swept,
                "load": c.load,
                "keep_alive_setting": c.keep_alive,
            }
            for c in batch
        ]
        labelled = pa.Table.from_pylist(labels, self.labels).take(np.arange(len(rows)) // count)
        errors = pa.array([outcome if isinstance(outcome, str) else None for outcome in outcomes], pa.string())
        own = [pa.array([row.get(name) for row in rows], pa.float64()) for name in self.measures.metrics]
        names = [*self.labels.names, *SCHEMA.names, *self.measures.metrics, "error"]
        return with_own_figures(pa.table([*labelled.columns, *to_table(rows).columns, *own, errors], names), rows)

    def _blank_row(self, case: Case, policy: Policy) -> Row:
        known = vars(self) | vars(case) | vars(case.site) | {"policy": policy.name, "platform": case.site.platform.name}
        return {name: known[name] for name in SCHEMA.names if name in known}


def _details_of(runs: dict[int, Run]) -> dict[str, pa.Table]:
    tables = {}
    for name in next(iter(runs.values())).details if runs else ():
        frame = pd.concat([run.details[name].assign(run=number) for number, run in runs.items()], ignore_index=True)
        frame = frame.astype({"group": "string"}) if "group" in frame else frame  # workloads may differ in its type
        tables[name] = pa.Table.from_pandas(frame, preserve_index=False).replace_schema_metadata()
    return tables


def _instance_key(case: Case) -> tuple[object, ...]:
    return case.workload, case.seed, case.load and (case.load, case.site.machines, case.site.total_memory)


@lru_cache(maxsize=4)
def _open(role: str, path: str, digest: str) -> Instance | Stream | Profile:
    opened: Instance | Stream | Profile | None
    if role == "stream":
        opened, found = stream_file(Path(path), 0), file_digest(path)
    else:
        opened = Instance.load(path) if role == "file" else Profile.load(path)
        found = opened.fingerprint
    if opened is None or found != digest:
        raise ColdchainError(f"{path} has changed since the study began, or is another file on this worker.")
    return opened


def _paced(instance: Instance, load: float, total_memory: int) -> Instance:
    columns = instance.columns
    arrival = (columns.arrival - columns.arrival.min()) * ((offered_load(columns, total_memory) or 0) / load)
    return Instance(replace(columns, arrival=np.rint(arrival.clip(max=2.0**60)).astype(np.int64)), instance.header)


def _explain(error: Exception) -> str:
    return str(error) if isinstance(error, ColdchainError) else f"{type(error).__name__}: {error}"
