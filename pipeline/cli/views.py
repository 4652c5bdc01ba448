"""How profiles, instances, runs and studies are printed."""

from pathlib import Path
from typing import TYPE_CHECKING, Any

from coldchain.instance.stream import Workload
from coldchain.units import ABSTRACT, format_counts, format_time
from pipeline.cli.result_views import show_results
from pipeline.cli.terminal import records, say, show_json, show_table

if TYPE_CHECKING:
    from coldchain.profile.model import Profile
    from pipeline.end_to_end import FinishedRun
    from pipeline.inspection import Description
    from pipeline.studies.study import Study

_MOST_ROWS, _MOST_POLICIES = 60, 10
_PLAIN = {"setup": "setup (how long a cold start takes)", "parents": "parents (the DAGs' edges)"}


def show_ingested(profile: "Profile", as_json: bool) -> None:
    from pipeline.inspection import ledger_table

    if as_json:
        show_json({"output": str(profile.path), **profile.metadata})
        return
    say(f"Wrote {profile.path}: {format_counts(profile.metadata['totals'])}")
    show_table(ledger_table(profile))


def show_generated(instance: Workload, output: Path, as_json: bool) -> None:
    if as_json:
        show_json(
            {"output": str(output), "totals": instance.census.totals(), "hash": instance.hash, **instance.metadata}
        )
    else:
        span = format_time(instance.census.last_arrival, instance.time_unit)
        say(
            f"Wrote {output}: {format_counts(instance.census.totals())}"
            + (f", arriving over {span}" if instance.census.last_arrival else "")
        )
        _show_origins(instance)
        _show_workflow(instance)


def _show_origins(instance: Workload) -> None:
    origins, options = instance.header.origins, (instance.header.recipe or {}).get("options", {})
    made_up = [name for name, origin in origins.items() if origin == "synthesized"]
    made_up = [name for name in made_up if name != "parents" or instance.census.edges]
    if made_up and instance.time_unit != ABSTRACT:
        say(f"Made up, not taken from the trace: {', '.join(_PLAIN.get(name, name) for name in made_up)}.")
        if "setup" in made_up and "setup" not in options:
            provider = "AWS Lambda" if options.get("workflow") else "Huawei"
            say(f"Cold starts take as long as {provider}'s, unless you give --setup or a platform sets its own.")
    notice = "" if instance.time_unit == ABSTRACT else _how_drawn(options, "parents" in made_up, instance)
    if notice:
        say(notice)


def _how_drawn(options: dict[str, Any], is_made_up: bool, instance: Workload) -> str:
    if options.get("replay") or options.get("workflow"):
        return ""
    if options.get("draw") == "jobs":
        notice = "The jobs' structure is made up. For jobs like the trace's own, give no shape and no stage-width."
        if options.get("stage_width"):
            notice += "\nBounded stages can move durations and memory far from the trace's: see inspect --against."
        return notice if is_made_up else ""
    if len(instance) == instance.jobs:
        return ""
    if is_made_up:
        return "The jobs' structure is made up, and each task is drawn alone. --draw jobs gives jobs like the trace's."
    return "Each task is drawn alone, so the jobs are unlike the trace's. --draw jobs keeps their tasks together."


def _show_workflow(instance: Workload) -> None:
    workflow = (instance.header.recipe or {}).get("workflow", {})
    for state, chances in workflow.get("chances", {}).items():
        say(f"{state} leads to " + ", ".join(f"{name} {chance:.1%}" for name, chance in chances.items()))
    for state, width in workflow.get("widths", {}).items():
        say(f"{state} has {width:.3g} items on average")


def show_run(outcome: "FinishedRun", as_json: bool, require: list[str] | None = None) -> None:
    counts, output = outcome.instance.census.totals(), outcome.output
    if not as_json:
        say(f"{outcome.title}: {format_counts(counts)}")
        _show_workflow(outcome.instance)
    ending = f"Report, with intervals over seeds: {output / 'report.html'}" if output else ""
    show_results(outcome.found, as_json, {"totals": counts, "output": output and str(output)}, require, ending)


def show_description(description: "Description", output: Path | None, as_json: bool) -> None:
    if as_json:
        show_json(description.facts | {name: records(table.data) for name, table in description.tables.items()})
        return
    say("\n".join([description.finding, *description.lines]))
    for table in description.tables.values():
        if len(table.shown):
            show_table(table.shown, table.heading)
    if output:
        say(f"\nReport: {output / 'report.html'}")


def show_study(study: "Study", output: Path, is_paper: bool, as_json: bool) -> None:
    from pipeline.studies.findings import Findings
    from pipeline.studies.paper import claims, in_words
    from pipeline.studies.tables import latency_table, ranking_table

    failed = int(study.results["error"].notna().sum())
    document = {
        "output": str(output),
        "time_unit": study.metadata["time_unit"],
        "runs": len(study.results),
        "failed": failed,
    }
    if failed == len(study.results):
        return show_json(document) if as_json else None
    findings = Findings(study)
    verdicts = claims(study.results) if is_paper else None
    if as_json:
        tables = {
            "ranking": findings.ranking,
            **({"summary": findings.summary} if verdicts is None else {"claims": verdicts}),
        }
        return show_json(
            {**document, "finding": findings.headline(), **{name: records(t) for name, t in tables.items()}}
        )
    say(findings.headline())
    if verdicts is not None:
        show_table(in_words(verdicts))
    elif len(findings.summary) <= _MOST_ROWS:
        show_table(latency_table(findings))
    else:
        show_table(ranking_table(findings).head(_MOST_POLICIES))
    return say(f"\nReport: {output / 'report.html'}\nResults: {output / 'results.parquet'}")
