"""Descriptions of what coldchain wrote, as data for JSON and as text for people."""

from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import networkx as nx
import numpy as np
import pandas as pd

from coldchain.display import shortened
from coldchain.distributions import distributions, formatter_of, in_readable_units
from coldchain.errors import ColdchainError
from coldchain.instance.model import Instance
from coldchain.profile.doubts import doubts_in
from coldchain.profile.model import Profile
from coldchain.results.blame import checked_percentile
from coldchain.results.observed import observed_breakdown
from coldchain.results.schedule import Schedule
from coldchain.units import SECOND, format_counts, format_number
from generators.fidelity.fields import compare
from generators.fidelity.samples import Sample, open_either, sample_of_profile, samples
from pipeline.reports.readable import readable, shown_details
from pipeline.studies.findings import Findings
from pipeline.studies.study import Study
from pipeline.studies.tables import ranking_table

_TOP = 10


@dataclass(frozen=True)
class Table:
    heading: str
    data: pd.DataFrame
    shown: pd.DataFrame


@dataclass
class Description:
    subject: Instance | Profile | Schedule | Study
    title: str
    finding: str
    facts: dict[str, Any]
    lines: list[str] = field(default_factory=list)
    tables: dict[str, Table] = field(default_factory=dict)
    compared: tuple[Sample, Sample] | None = None
    timeline: pd.DataFrame | None = None


def describe_path(
    path: str, against: str | None, by: str | None = None, every: str | None = None, blame: str | None = None
) -> Description:
    is_schedule = against is None and Path(path, "schedule.json").is_file()
    if is_schedule and by is None and every is None:
        return _schedule(Schedule.load(path), path, 95 if blame is None else checked_percentile(blame))
    if (by, every, blame) != (None, None, None):
        if against is not None or not Path(path, "profile.json").is_file():
            raise ColdchainError(
                "Here --by, --every and --blame show what a log's profile observed, and --blame also suits a schedule. "
                "For a simulation, give them to simulate."
            )
        return _observed(Profile.load(path), path, by, every, blame)
    if against is not None:
        return _against(open_either(path), path, against)
    if Path(path, "study.json").is_file():
        return _study(Study.load(path), path)
    subject = open_either(path)
    return _profile(subject, path) if isinstance(subject, Profile) else _instance(subject, path)


def ledger_table(profile: Profile) -> pd.DataFrame:
    ledger = profile.metadata["ledger"]
    rows = [(f"{name}: {ledger['unit']}", ledger[name]) for name in ("read", "kept")]
    rows += [(f"{kind}: {reason}", count) for kind in ("dropped", "repaired") for reason, count in ledger[kind].items()]
    return pd.DataFrame([(what, f"{count:,}") for what, count in rows], columns=["what", "count"])


def _distributions(table: pd.DataFrame, *units: str) -> Table:
    return Table("Distributions", table, in_readable_units(table, *units))


def _instance(instance: Instance, path: str) -> Description:
    header = instance.header
    totals = instance.census.totals()
    finding = f"An instance: {format_counts(totals)}"
    description = Description(instance, path, finding, {"totals": totals, "hash": instance.hash, **instance.metadata})
    options = (header.recipe or {}).get("options") or {}
    for label, items in (("Recipe", options), ("Origins", header.origins)):
        if items:
            description.lines.append(
                f"{label}: "
                + ", ".join(
                    f"{k} {shortened(str(v), 80)}"
                    for k, v in items.items()
                    if k not in ("graphs", "workflow") and v is not False
                )
            )
    description.lines += [*header.credit, *header.doubts]
    description.tables["distributions"] = _distributions(instance.distributions(), header.time_unit, header.memory_unit)
    return description


def _profile(profile: Profile, path: str) -> Description:
    facts = profile.metadata
    description = Description(profile, path, profile.headline(), facts, [facts["credit"]])
    description.lines += [
        f"{name.replace('_', ' ').capitalize()}: {format_number(value)}" for name, value in facts["findings"].items()
    ]
    description.lines += doubts_in(facts["findings"])
    ledger, tables = ledger_table(profile), description.tables
    tables["ledger_lines"] = Table("Ledger", ledger, ledger)
    fields = dict(sample_of_profile(profile, False).values)
    gaps = fields.pop("gaps", np.zeros(0))
    if gaps.any():
        description.lines.append(f"Jobs arrive at {format_number(SECOND / gaps.mean())} a second")
    tables["distributions"] = _distributions(distributions(fields))
    tables["top_families"] = Table("Top families", *profile.top_families(_TOP))

    rows = [
        (
            w.graph["jobs"],
            len(w),
            w.number_of_edges(),
            nx.dag_longest_path_length(w) + 1,
            list(nx.get_node_attributes(w, "family").values()),
        )
        for w in profile.workflows()[:_TOP]
    ]
    workflows = pd.DataFrame(rows, columns=["jobs", "tasks", "edges", "depth", "families"])
    names = workflows["families"].map(
        lambda families: ", ".join(map(shortened, families[:2])) + (", …" if len(families) > 2 else "")
    )
    heading = f"Top workflows ({facts['origins'].get('parents')})"
    tables["top_workflows"] = Table(heading, workflows, workflows.assign(families=names))
    return description


def _against(subject: Instance | Profile, path: str, against: str) -> Description:
    profile = Profile.load(against)
    compared = samples(subject, profile)
    table = compare(subject, profile, *compared)
    far = table[table["verdict"] == "far"]
    invented = far["origin"] == "synthesized"
    finding = (
        f"Far from the trace in {', '.join(far['field'][~invented])}."
        if (~invented).any()
        else "No field taken from this trace is far from it."
    )
    noisy = ", ".join(table["field"][table["verdict"] == "noisy"])
    if noisy:
        finding += f" Too few to tell a difference from chance: {noisy}."
    if (~invented).any() and _bounds_stages(subject):
        finding += " --stage-width gives small jobs more weight than the trace does, which moves these."
    if invented.any():
        finding += f" Synthesized, and unlike the trace: {', '.join(far['field'][invented])}."
    shown = table.assign(ks=table["ks"].map(lambda ks: "–" if np.isnan(ks) else f"{ks:.3f}")).drop(columns="note")
    for column in ("value", "source", "wasserstein"):
        shown[column] = [formatter_of(name)(value) for name, value in zip(table["field"], table[column], strict=True)]
    description = Description(subject, f"{path} against {against}", finding, {"finding": finding}, compared=compared)
    description.lines += [note for note in table["note"].unique() if note]
    description.tables["fields"] = Table(
        "Distance from the trace (a distribution shows its median, with rescaling undone)", table, shown
    )
    return description


def _bounds_stages(subject: Instance | Profile) -> bool:
    return isinstance(subject, Instance) and "stage_width" in ((subject.header.recipe or {}).get("options") or {})


def _observed(profile: Profile, path: str, by: str | None, every: str | None, blame: str | None) -> Description:
    seen = observed_breakdown(profile, by, every, blame)
    description = Description(profile, path, profile.headline(), profile.metadata, timeline=seen.timeline)
    description.tables["results"] = Table("Observed", seen.results, readable(seen.results))
    for name, table in seen.tables().items():
        heading, shown = shown_details(name, table)
        description.tables[name] = Table(heading, table, shown)
    return description


def _schedule(schedule: Schedule, path: str, percentile: float) -> Description:
    facts = schedule.metadata
    description, blamed = Description(schedule, path, schedule.headline(), facts), schedule.blame(_TOP, percentile)
    description.tables["distributions"] = _distributions(schedule.distributions(), facts["time_unit"])
    shown = blamed.drop(columns="family").map(formatter_of("latency", facts["time_unit"]))
    heading = f"Families most to blame, in time per job at or above p{percentile:g}"
    description.tables["blame"] = Table(heading, blamed, pd.concat([blamed["family"].map(shortened), shown], axis=1))
    return description


def _study(study: Study, path: str) -> Description:
    if study.results["error"].notna().all():
        raise ColdchainError(f"Every run in {path} failed. The first: {study.results['error'].iloc[0]}")
    findings = Findings(study)
    description = Description(study, path, findings.headline(), study.metadata, study.metadata["credit"])
    description.tables["ranking"] = Table(f"Against {findings.baseline}", findings.ranking, ranking_table(findings))
    return description
