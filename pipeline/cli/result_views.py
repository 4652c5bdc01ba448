"""How platforms and simulation results are printed."""

import re
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from typing import Any

import pandas as pd

from coldchain.errors import ColdchainError, RareTailWarning
from coldchain.platform.model import PRESETS, Platform, describe_cluster, file_of
from coldchain.results.breakdown import Breakdown
from coldchain.results.caveats import too_few_jobs
from coldchain.results.metrics import ATTEMPT_COUNTS
from coldchain.results.requirements import Requirement, unmet
from coldchain.simulator.policy import DEFAULT_POLICIES, policies_for, spreads
from coldchain.simulator.runs.assembly import COMPILED
from coldchain.units import ABSTRACT, format_counts, format_memory, format_time
from pipeline.cli.terminal import fail_if_any, records, say, show_json, show_table
from pipeline.reports.readable import MONTHLY, readable, shown_details
from pipeline.studies.statistics import TAIL_FIGURES

_ENGINE = "compiled" if COMPILED else "interpreted"


def check_requirements(require: list[str] | None, simulation: dict[str, Any]) -> None:
    """So that a mistake in one shows before the run."""
    for requirement in map(Requirement.parse, require or ()):
        if requirement.metric == "slo_misses" and "slo" not in simulation:
            raise ColdchainError("A requirement on slo_misses needs an --slo, like 2s.")


@contextmanager
def showing_what_is_firm(as_json: bool) -> Iterator[None]:
    """As text, the rarest percentiles are shown only if they have enough jobs, and so need no warning."""
    with warnings.catch_warnings():
        if not as_json:
            warnings.simplefilter("ignore", RareTailWarning)
        yield


def show_results(
    found: Breakdown,
    as_json: bool,
    more: dict[str, Any] | None = None,
    require: list[str] | None = None,
    ending: str = "",
) -> None:
    """It then exits, if a requirement is not met."""
    results, failures = found.results, unmet(found.results, require or ())
    if as_json:
        units = {name: results[name].iloc[0] for name in ("time_unit", "memory_unit")}
        document = {**units, "engine": _ENGINE, **(more or {}), "results": records(results)}
        document |= {name: records(table) for name, table in found.tables().items()}
        show_json(document | ({"unmet": failures} if require else {}))
    else:
        _show_main_results(results)
        show_details(found.tables())
        if ending:
            say(ending)
    fail_if_any(failures)


def show_details(tables: dict[str, pd.DataFrame]) -> None:
    for name, table in tables.items():
        heading, shown = shown_details(name, table)
        show_table(shown, heading)


def _show_main_results(results: pd.DataFrame) -> None:
    first = results.iloc[0]
    time = partial(format_time, unit=first["time_unit"], like=results["mean"].min())
    load = ", all arriving at once" if pd.isna(first["effective_jobs"]) else ""
    load += "" if pd.isna(first["offered_load"]) else f", load {first['offered_load']:.2g} on memory"
    load += "" if pd.isna(first["users"]) else f", from {int(first['users']):,} users"
    warmup = f" after a {100 * first['warmup']:g}% warm-up" if first["warmup"] else ""
    cluster = describe_cluster(None if pd.isna(first["machines"]) else first["machines"], first["platform"])
    if pd.notna(first["capacity"]):
        cluster = re.sub("machines?", f"× {format_memory(first['capacity'], first['memory_unit'])}", cluster, count=1)
    jobs = format_counts({"jobs": first["jobs"]})
    say(f"{jobs}{warmup}{load}, on {cluster}; {first['knowledge']} knowledge, {_ENGINE} engine")
    show_table(readable(results))
    firm = [name for name in TAIL_FIGURES if not too_few_jobs(results["ok_jobs"].min(), [name])]
    if firm:
        show_table(readable(results, ["policy", *firm]))
    if results[ATTEMPT_COUNTS[1:]].any(axis=None) or results["failed"].any():
        _show_outcomes(results)
    if results["mean_bound"].notna().all():
        say(f"\nNo scheduler can beat a mean of {time(first['mean_bound'])} or a p95 of {time(first['p95_bound'])}.")
    for line in _advice(results):
        say(line)


def _show_outcomes(results: pd.DataFrame) -> None:
    counts = [name for name in (*ATTEMPT_COUNTS, "abandoned_jobs") if results[name].any()]
    table = readable(results, ["policy", *counts, "goodput"])
    rate = "unit" if results["time_unit"].iloc[0] == ABSTRACT else "s"
    table = table.rename(columns=lambda title: title.removeprefix("attempts ").replace("goodput", f"ok jobs / {rate}"))
    show_table(table, "Attempts, by outcome")


def show_sizes(answers: pd.DataFrame, most: int, output: Path | None, as_json: bool) -> None:
    unit = answers["time_unit"].iloc[0]
    if as_json:
        show_json({"time_unit": unit, "results": records(answers)})
    elif "confirmed" in answers:
        for number in range(len(answers)):
            _show_cheapest(answers.iloc[[number]])
        if output and answers["found"].any():
            say(f"Wrote {output}. Pass it as --platform.")
    else:
        counts = {name: answers[name].astype("string").fillna(f"over {most}") for name in ("machines", "safe_machines")}
        show_table(readable(answers.assign(**counts)))
        say(f"\nmachines is the fewest that are enough; from safe machines on, every count up to {most} is.")
        if answers["machines"].isna().any():
            bound = answers["p95_bound"].min()
            floor = "" if pd.isna(bound) else f" No scheduler gets p95 below {format_time(bound, unit)}."
            say(f"Where none is enough, the figures are the lowest seen.{floor}")
        for line in _recommendation(answers):
            say(line)
        if answers["failed"].any():
            say("Latencies are of the jobs that ended well. Against the target, each that failed counts as too slow.")


def _show_cheapest(answer: pd.DataFrame) -> None:
    """`answer` has one row."""
    row = answer.iloc[0]
    if row["already_met"]:
        say(f"As given, the platform already meets the target under {row['policy']}. A change could only save.")
    parts = [] if pd.isna(row["machines"]) else [describe_cluster(row["machines"], None)]
    parts.append("the keep-alive as it is" if pd.isna(row["keep_alive"]) else f"a keep-alive of {row['keep_alive']}")
    parts.append("and these:" if row["families"] else "and no minimum.")
    say(f"The {'cheapest' if row['found'] else 'closest'} setting under {row['policy']} has {', '.join(parts)}")
    if row["families"]:
        own = [(name, keys.get("keep_alive", ""), keys.get("minimum", "")) for name, keys in row["families"].items()]
        table = pd.DataFrame(own, columns=["family", "keep-alive", "minimum"])
        show_table(table.loc[:, (table != "").any()])
    names = [name.removeprefix("base_") for name in answer.columns if name.startswith("base_")]
    sides = {"as given": "base_", "with this setting": "", f"on {row['fresh_seeds']} fresh workloads": "fresh_"}
    rows = [answer.assign(what=what, **{name: answer[start + name] for name in names}) for what, start in sides.items()]
    misses = ["slo_misses"] if pd.notna(row["slo_misses"]) else []
    shown = ["mean", "p95", "p99", *misses, "cold_starts", "idle_memory_time"]
    show_table(readable(pd.concat(rows), ["what", *shown, *(name for name in ("cost", MONTHLY) if row[name] > 0)]))
    if (row["cost"] - row["base_cost"]) * (row[MONTHLY] - row[f"base_{MONTHLY}"]) < 0:
        say(
            "\nThe two costs move in opposite ways, because the run is so short that the time after its last arrival "
            "counts. Go by the 30 days, or size a longer run."
        )
    if row["cost"] < row["base_cost"] and any(keys.get("minimum") for keys in row["families"].values()):
        say("\nA minimum is paid for while idle too, so this saving lasts only while the load stays as in this run.")
    source = "drawn by its recipe" if row["fresh_workloads"] == "generated" else "resampled from this one"
    verdict = "Confirmed: the target holds over all their jobs together" if row["confirmed"] else "Not confirmed"
    say(f"\nThose were {source}, and {row['fresh_seeds_met']} of them meet the target alone. {verdict}.\n")


def _advice(results: pd.DataFrame) -> list[str]:
    first, lines = results.iloc[0], []
    if first["warmup"]:
        lines.append("Cold starts and attempts are counted over the whole run, its warm-up too.")
    if (results["cost"] > 0).any():
        length = format_time(first["run_length"], first["time_unit"])
        unnamed = ", in the currency of the platform's prices" if pd.isna(first["currency"]) else ""
        lines.append(f"Cost is for the run's {length}{unnamed}.")
        if results["cost_per_30_days"].notna().any():
            lines.append("Per 30 days is for these arrivals, repeated without a break.")
    lines += _recommendation(results)
    is_crowded = (results["mean_contention"] > results["mean"] / 3) & (results["machines"].fillna(0) > 1)
    packing = [name for name in results["policy"][is_crowded] if not spreads(name)]
    if packing:
        lines.append(
            f"Under {packing[0]}, over a third of the latency is a wait for cores. It fills machines by memory alone, "
            f"so more may not help: try {packing[0]}+least-loaded, or steady."
        )
    return lines


def _recommendation(results: pd.DataFrame) -> list[str]:
    """`thrifty` is what runs when no policy is named, so that earlier commands keep their numbers."""
    names = set(results["policy"])
    if "thrifty" in names and "steady" not in names:
        return ["We recommend steady over thrifty, unless all jobs arrive at once: add --policy steady."]
    return []


def show_platform(name: str | None, as_json: bool) -> None:
    if name is None:
        show_json({"presets": list(PRESETS)}) if as_json else say("\n".join(PRESETS))
        return
    platform = Platform.load(name)
    policies_for(platform, DEFAULT_POLICIES)
    if as_json:
        show_json(platform.to_dict())
    else:
        say(file_of(name).read_text(encoding="utf-8-sig").expandtabs().rstrip())
