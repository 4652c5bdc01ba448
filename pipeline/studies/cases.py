"""What a worker does with a batch of cases."""

import warnings
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import lru_cache
from itertools import groupby

import numpy as np
import pyarrow as pa

from coldchain.errors import ColdchainError, ColdchainWarning
from coldchain.instance.model import Instance
from coldchain.profile.model import Profile
from coldchain.results.bounds import offered_load
from coldchain.results.metrics import SCHEMA, Row, to_table
from coldchain.simulator.policy import Policy
from coldchain.simulator.runs.run import Simulator
from coldchain.simulator.setting import Setting
from generators.building import build
from pipeline.studies.plan import Case, Plan
from pipeline.studies.sites import typed_amount


@dataclass(frozen=True)
class CaseRunner:
    """The part of a plan that all its cases share."""

    policies: list[Policy]
    warmup: float
    slo: int | None
    labels: pa.Schema
    time_unit: str
    memory_unit: str

    @classmethod
    def of(cls, plan: Plan) -> "CaseRunner":
        return cls(plan.policies, plan.warmup, plan.slo, plan.label_schema(), plan.time_unit, plan.memory_unit)

    def run(self, batch: list[Case]) -> tuple[pa.Table, list[str]]:
        """A row per case and policy, with a message in `error` where one failed; and any warnings."""
        with warnings.catch_warnings(record=True, action="always", category=ColdchainWarning) as caught:
            outcomes = [
                outcome for _, cases in groupby(batch, _instance_key) for outcome in self._on_one_instance(list(cases))
            ]
        notes = [str(warning.message) for warning in caught if warning.category is ColdchainWarning]
        return self.table(batch, outcomes), list(dict.fromkeys(notes))

    def fail(self, batch: list[Case], message: str) -> tuple[pa.Table, list[str]]:
        return self.table(batch, [message] * len(batch) * len(self.policies)), []

    def instance(self, case: Case) -> Instance:
        workload = case.workload
        opened = {
            role: source if isinstance(source, Instance) else _open(role, source, digest)
            for role, (source, digest) in workload.inputs.items()
        }
        if isinstance(stored := opened.get("file"), Instance):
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
        return build(workload.recipe.model_copy(update=changes), profiles.get("profile"), profiles.get("shapes_from"))

    def policies_of(self, case: Case) -> list[Policy]:
        return [case.site.policy] if case.site.policy else self.policies

    def simulator(self, case: Case, instance: Instance) -> Simulator:
        keep_alive = None if case.keep_alive is None else typed_amount(case.keep_alive, self.time_unit)
        platform = case.site.platform.replacing(keep_alive=keep_alive)
        return Simulator(instance, Setting(platform, case.seed, case.knowledge, self.warmup, self.slo))

    def _on_one_instance(self, cases: list[Case]) -> Iterator[Row | str]:
        try:
            instance = self.instance(cases[0])
        except Exception as error:
            yield from [_explain(error)] * len(cases) * len(self.policies)
            return
        for case in cases:
            simulator = None
            for policy in self.policies_of(case):
                try:
                    simulator = simulator or self.simulator(case, instance)
                    yield simulator.row(policy)
                except Exception as error:
                    simulator = None  # a run that was cut short leaves the engine in no state to reuse
                    yield _explain(error)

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
        return pa.table(
            [*labelled.columns, *to_table(rows).columns, errors], [*self.labels.names, *SCHEMA.names, "error"]
        )

    def _blank_row(self, case: Case, policy: Policy) -> Row:
        known = vars(self) | vars(case) | vars(case.site) | {"policy": policy.name, "platform": case.site.platform.name}
        return {name: known[name] for name in SCHEMA.names if name in known}


def _instance_key(case: Case) -> tuple[object, ...]:
    return case.workload, case.seed, case.load and (case.load, case.site.machines, case.site.total_memory)


@lru_cache(maxsize=4)
def _open(role: str, path: str, digest: str) -> Instance | Profile:
    opened = Instance.load(path) if role == "file" else Profile.load(path)
    if opened.fingerprint != digest:
        raise ColdchainError(f"{path} has changed since the study began, or is another file on this worker.")
    return opened


def _paced(instance: Instance, load: float, total_memory: int) -> Instance:
    columns = instance.columns
    arrival = (columns.arrival - columns.arrival.min()) * ((offered_load(columns, total_memory) or 0) / load)
    return Instance(replace(columns, arrival=np.rint(arrival.clip(max=2.0**60)).astype(np.int64)), instance.header)


def _explain(error: Exception) -> str:
    return str(error) if isinstance(error, ColdchainError) else f"{type(error).__name__}: {error}"
