"""A study file → a plan. Everything that can be checked is checked here, before anything runs."""

from collections.abc import Mapping
from dataclasses import replace
from math import prod
from pathlib import Path
from typing import Annotated, Any, TypeVar

from pydantic import Field

from coldchain import limits
from coldchain.errors import ColdchainError, blaming, unknown
from coldchain.files.toml import read_toml
from coldchain.platform.keys import Units
from coldchain.platform.resolved import require_units
from coldchain.results.blame import checked_percentile
from coldchain.results.groups import column_named
from coldchain.results.metrics import SCHEMA
from coldchain.simulator.policy import DEFAULT_POLICIES, Policy, as_policies, policies_for, require_applicable
from coldchain.simulator.schedulers.knowledge_setting import knowledge_named
from coldchain.strict import Strict
from coldchain.units import TIME
from generators.recipe import Recipe
from pipeline.studies.lists import MOST_CASES, OneOrMore, distinct, uniform_labels
from pipeline.studies.measures import Measures, read_metrics
from pipeline.studies.plan import Plan, PlannedWorkload
from pipeline.studies.policy_tables import Parameters, read_policies
from pipeline.studies.sites import Site, read_sites
from pipeline.studies.statistics import HIGHER_IS_BETTER, metric_named
from pipeline.studies.workloads import read_workloads

_OWN = "own"
Variant = TypeVar("Variant", PlannedWorkload, Site)


class Definition(Strict):
    name: str = "Study"
    workloads: OneOrMore[Any]
    clusters: OneOrMore[dict[str, Any]] | None = None
    platforms: OneOrMore[Any] | None = None
    policies: OneOrMore[Any] | None = None
    baseline: str | None = None
    seeds: (
        Annotated[int, Field(ge=1, le=100_000)]
        | Annotated[list[Annotated[int, Field(ge=0, lt=2**48)]], Field(min_length=1)]
    ) = 10
    independent: bool = False
    loads: OneOrMore[Annotated[float, Field(gt=0)]] | None = None
    keep_alive: OneOrMore[str] | None = None
    knowledge: OneOrMore[str] = ["exact"]  # noqa: RUF012  (pydantic copies defaults)
    warmup: float = Field(0.0, ge=0, lt=1)
    slo: str | None = None
    metric: str = "p95"
    maximize: bool | None = None
    metrics: dict[str, Any] = {}  # noqa: RUF012
    by: str | None = None
    every: str | None = None
    blame: str | None = None
    keep_schedules: bool = False


def read_plan(path: Path) -> tuple[dict[str, Any], Plan]:
    """With the keys of its file."""
    with blaming(path):
        fields = {"name": path.stem} | read_toml(path)
        return fields, make_plan(fields, path.parent)


def make_plan(fields: Mapping[str, Any], folder: Path) -> Plan:
    """Paths in `fields` are relative to `folder`."""
    definition = Definition.checked(fields)
    seeds = list(range(definition.seeds)) if isinstance(definition.seeds, int) else distinct(definition.seeds)
    workloads, can_stream = [], not (definition.loads or definition.keep_schedules or definition.metrics)
    for number, entry in enumerate(definition.workloads, start=1):
        with blaming(f"Workload {number}"):
            workloads += read_workloads(
                entry, number, folder, bool(definition.loads), can_stream, Definition.model_fields
            )
    headers = [workload.header for workload in workloads]
    if len({(workload.name, repr(workload.swept)) for workload in workloads}) < len(workloads):
        raise ColdchainError("Two workloads have the same name. Give each its own.")
    units = {(header.time_unit, header.memory_unit) for header in headers}
    if len(units) > 1:
        raise ColdchainError("Some workloads are in real units and some in abstract ones. Study them apart.")
    time_unit, memory_unit = units.pop()
    if definition.independent:
        workloads = [replace(workload, first_seed=i * (max(seeds) + 1)) for i, workload in enumerate(workloads)]

    sites = read_sites(definition.platforms, definition.clusters, folder, Units(time_unit, memory_unit))
    _require_units(sites, Units(time_unit, memory_unit))
    if definition.loads and not all(site.machines for site in sites):
        raise ColdchainError("A load is a share of the machines, and a platform here has none. Give workloads a rate.")
    if definition.keep_alive and any("keep_alive" in key for site in sites for key in site.swept):
        raise ColdchainError("keep_alive replaces that of the platforms, so they cannot sweep their own. Keep one.")
    if definition.platforms and "none" in map(str.lower, definition.keep_alive or ()):
        sites = [replace(site, platform=site.platform.replacing(keep_alive="none")) for site in sites]
    keep_alives = [
        None if time.lower() == "none" else TIME.parse(time, time_unit, "keep_alive")
        for time in definition.keep_alive or ["none"]
    ]
    sites = _with_own_policies(sites, time_unit) if definition.policies is None else sites
    policies, parameters = (
        ([sites[0].policy], {}) if sites[0].policy else _policies(definition, sites, folder, time_unit)
    )
    measures = _measures(definition, workloads, folder, time_unit)
    metric = metric_named(definition.metric, measures.metrics)
    _require_figure(metric, definition, sites)
    plan = Plan(
        definition.name,
        _with_uniform_labels(workloads),
        seeds,
        [*distinct(definition.loads)] if definition.loads else [None],
        _with_uniform_labels(sites),
        distinct(keep_alives),
        distinct([knowledge_named(name) for name in definition.knowledge]),
        policies,
        _baseline(definition.baseline, policies, folder),
        definition.warmup,
        None if definition.slo is None else TIME.parse(definition.slo, time_unit, "slo"),
        time_unit,
        memory_unit,
        distinct([credit for header in headers for credit in header.credit]),
        measures,
        metric,
        metric in HIGHER_IS_BETTER if definition.maximize is None else definition.maximize,
        parameters,
    )
    cases = prod(map(len, plan.axes()))
    limits.require_within("Cases in one study", cases, MOST_CASES)
    limits.require_within("Runs in one study", cases * len(policies), limits.STUDY_RUNS)
    return plan


def _with_own_policies(sites: list[Site], time_unit: str) -> list[Site]:
    """Platforms that name different built-in policies are compared as they are, each under its own."""
    named = {site.platform.keys.get("policy") for site in sites}
    if len(named) == 1 or any(name is None or ".py" in name.lower() for name in named):
        return sites
    for site in sites:
        require_applicable(Policy(site.platform.keys["policy"]), bool(site.machines), time_unit)
    return [replace(site, policy=Policy(site.platform.keys["policy"], name=_OWN)) for site in sites]


def _policies(
    definition: Definition, sites: list[Site], folder: Path, time_unit: str
) -> tuple[list[Policy], Parameters]:
    """If the study names none: its platforms' own, or else the defaults that have a meaning on them all."""
    platforms = list({(site.platform.name, bool(site.machines)): site.platform for site in sites}.values())
    parameters = Parameters()
    if definition.policies is not None:
        policies, parameters = read_policies(definition.policies, folder)
    else:
        asking = [platform for platform in platforms if "policy" in platform.keys]
        asking = asking or [min(platforms, key=lambda platform: bool(platform.keys.get("machines")))]
        policies = as_policies([policy for platform in asking for policy in policies_for(platform, DEFAULT_POLICIES)])
    for policy in policies:
        require_applicable(policy, all(site.machines for site in sites), time_unit)
    return policies, parameters


def _measures(definition: Definition, workloads: list[PlannedWorkload], folder: Path, time_unit: str) -> Measures:
    if definition.every is not None and TIME.parse(definition.every, time_unit, "every") == 0:
        raise ColdchainError("every is the length of an interval, and must be above zero.")
    by = definition.by
    for workload in workloads if by is not None else ():
        with blaming(f"by, in the workload {workload.name}"):
            by = column_named(str(definition.by), workload.extras)
    taken = {*SCHEMA.names, *Recipe.model_fields, "workload", "error", "seeds", "saturated_seeds", "keep_alive_setting"}
    return Measures(
        by,
        definition.every,
        None if definition.blame is None else checked_percentile(definition.blame),
        read_metrics(definition.metrics, folder, taken),
        definition.keep_schedules,
    )


def _require_figure(metric: str, definition: Definition, sites: list[Site]) -> None:
    prices = [site.platform.keys.get("prices", {}) for site in sites]
    if metric == "slo_misses" and definition.slo is None:
        raise ColdchainError("The metric slo_misses needs an `slo`.")
    rents = [any("machine_hour" in group for group in site.platform.keys.get("machines", [])) for site in sites]
    if metric.startswith("cost") and not all(own or has_rent for own, has_rent in zip(prices, rents, strict=True)):
        raise ColdchainError(f"The metric {metric} needs platforms with [prices].")
    currencies = {own["currency"] for own in prices if own.get("currency")}
    if len(currencies) > 1:
        raise ColdchainError(f"These platforms' prices are in {' and '.join(sorted(currencies))}. Use one currency.")


def _require_units(sites: list[Site], units: Units) -> None:
    """A platform in other units than the workloads would fail in every run."""
    for platform in {repr(site.swept) + site.platform.name: site.platform for site in sites}.values():
        with blaming(f"The platform {platform.name}"):
            require_units(platform, units)


def _baseline(name: str | None, policies: list[Policy], folder: Path) -> str:
    names = [policy.name for policy in policies]
    if name is None:
        return "ow" if "ow" in names else names[0]
    if name not in names:
        name = as_policies(name, folder)[0].name
    if name not in names:
        raise unknown("baseline (it must be one of the policies)", name, names)
    return name


def _with_uniform_labels(variants: list[Variant]) -> list[Variant]:
    labels = uniform_labels([variant.swept for variant in variants])
    return [replace(variant, swept=swept) for variant, swept in zip(variants, labels, strict=True)]
