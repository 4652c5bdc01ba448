"""What a study will run: its cases, in batches."""

import hashlib
import json
from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import cached_property
from itertools import product
from typing import Any

import pyarrow as pa

from coldchain.instance.model import Instance
from coldchain.instance.parquet_form import Header
from coldchain.instance.stream import Stream
from coldchain.simulator.plugins.rule_files import RuleFile
from coldchain.simulator.policy import Policy
from generators.building import library_versions
from generators.recipe import Recipe
from pipeline.studies.identity import code_fingerprint, rule_fingerprint
from pipeline.studies.measures import Measures, OwnMetric
from pipeline.studies.policy_tables import Parameters
from pipeline.studies.sites import Site

# A batch simulates about this many tasks: enough to hide Dask's overhead, few enough to lose little in a kill.
_BATCH_TASKS = 2_000_000
SETTING_COLUMNS = ("machines", "capacity", "keep_alive_setting", "knowledge")


@dataclass(frozen=True)
class PlannedWorkload:
    """One recipe or one instance file. `swept` holds its value of each option that the study varies."""

    name: str
    recipe: Recipe | None
    tasks: int
    header: Header  # of the file, or of a sample
    source: str  # in words
    swept: dict[str, Any] = field(default_factory=dict)
    # Paths, and the hash that each must have on a worker. An instance that has no file travels itself.
    inputs: dict[str, tuple[str | Instance | Stream, str]] = field(default_factory=dict)
    extras: tuple[str, ...] = ()  # its optional columns
    first_seed: int = 0


@dataclass(frozen=True)
class Case:
    """An instance on a site. Every policy runs on it. Amounts are in the instance's units."""

    workload: PlannedWorkload
    seed: int
    load: float | None
    site: Site
    keep_alive: int | None
    knowledge: str


@dataclass(frozen=True)
class Plan:
    name: str
    workloads: list[PlannedWorkload]
    seeds: list[int]
    loads: list[float | None]
    sites: list[Site]
    keep_alives: list[int | None]
    knowledge: list[str]
    policies: list[Policy]
    baseline: str
    warmup: float
    slo: int | None
    time_unit: str
    memory_unit: str
    credit: list[str]
    measures: Measures
    # What findings go by. No result depends on these.
    metric: str
    maximizes: bool
    parameters: Parameters

    def axes(self) -> list[list[Any]]:
        return [self.workloads, self.seeds, self.loads, self.sites, self.keep_alives, self.knowledge]

    def cases(self) -> Iterator[Case]:
        for workload, seed, load, site, keep_alive, knowledge in product(*self.axes()):
            yield Case(workload, workload.first_seed + seed, load, site, keep_alive, knowledge)

    def batches(self) -> list[list[Case]]:
        """They depend on the plan alone, so a study can resume with any number of workers."""
        cases = list(self.cases())
        enough = min(_BATCH_TASKS, sum(case.workload.tasks for case in cases) * len(self.policies) // 32)
        batches: list[list[Case]] = []
        work = enough
        for case in cases:
            if work >= enough:
                batches.append([])
                work = 0
            batches[-1].append(case)
            work += case.workload.tasks * len(self.policies)
        return batches

    def label_schema(self) -> pa.Schema:
        """The columns that say which workload and site a row is of."""
        fields = [("workload", pa.string())]
        for labels in ([workload.swept for workload in self.workloads], [site.swept for site in self.sites]):
            for key in dict.fromkeys(key for swept in labels for key in swept):
                fields.append((key, pa.array([swept.get(key) for swept in labels]).type))
        return pa.schema([*fields, ("load", pa.float64()), ("keep_alive_setting", pa.int64())])

    def case_columns(self) -> list[str]:
        """Rows that agree on these and on the policy differ only by seed."""
        platform = ["platform"] if self.has_platforms() else []
        return list(dict.fromkeys([*self.label_schema().names, *platform, *SETTING_COLUMNS]))

    def has_platforms(self) -> bool:
        return not all(site.platform.is_plain() for site in self.sites)

    @cached_property
    def fingerprints(self) -> dict[str, list[str | None]]:
        """By policy and part. None stands for a rule that cannot be fingerprinted surely."""
        return {
            policy.name: [part if isinstance(part, str) else _fingerprint(part) for part in policy.parts.values()]
            for policy in self.policies
        }

    def unsure_policies(self) -> list[str]:
        unsure = [name for name, parts in self.fingerprints.items() if None in parts]
        return unsure + [name for name, metric in self.measures.metrics.items() if _metric_fingerprint(metric) is None]

    def describe(self) -> dict[str, Any]:
        """All that the results depend on. Paths are left out, so that a study's folder can move."""
        workloads = [
            {
                "name": workload.name,
                "recipe": workload.recipe and workload.recipe.model_dump(mode="json", exclude_none=True),
                "hashes": {role: digest for role, (_, digest) in workload.inputs.items()},
                "swept": workload.swept,
                "first_seed": workload.first_seed,
            }
            for workload in self.workloads
        ]
        axes = {name: getattr(self, name) for name in ("seeds", "loads", "keep_alives", "knowledge", "warmup", "slo")}
        axes["clusters"] = [(site.machines, site.capacity) for site in self.sites]
        if self.has_platforms():
            axes["platforms"] = [
                {"name": site.platform.name, "swept": site.swept, **site.platform.keys} for site in self.sites
            ]
        own = {name: _metric_fingerprint(metric) for name, metric in self.measures.metrics.items()}
        axes |= {name: value for name, value in (vars(self.measures) | {"metrics": own}).items() if value}
        versions = library_versions()
        return {
            "workloads": workloads,
            **axes,
            "policies": self.fingerprints,
            "versions": versions,
            "code": code_fingerprint(),
        }

    def hash(self) -> str:
        return hashlib.sha256(json.dumps(self.describe()).encode()).hexdigest()


def _fingerprint(rule: object) -> str | None:
    if not isinstance(rule, RuleFile):
        return rule_fingerprint(rule)
    loaded = rule_fingerprint(rule.load())
    return loaded and rule_fingerprint((rule.source, loaded, *rule.arguments))


def _metric_fingerprint(metric: OwnMetric) -> str | None:
    return rule_fingerprint((metric.source, metric.function()) if isinstance(metric, RuleFile) else metric)
