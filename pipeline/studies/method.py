"""A paragraph on how a study was made: what was measured, and what was made up."""

from collections.abc import Iterable, Iterator
from importlib.metadata import version
from itertools import groupby
from typing import Any

from coldchain.platform.model import PLAIN
from coldchain.simulator.schedulers.knowledge_setting import hides_branches, without_branches
from coldchain.units import exact_time, format_memory
from generators.per_family import SHAPING
from pipeline.studies.plan import Plan, PlannedWorkload
from pipeline.studies.sites import Site

_FIELDS = {
    "family": "functions",
    "duration": "durations",
    "memory": "memory sizes",
    "parents": "job graphs",
    "setup": "setup times",
    "arrival": "arrivals",
    "cpu": "CPU demands",
    "output": "output sizes",
}
_ORIGINS = {"measured": "measured", "inferred": "inferred from the source's data", "synthesized": "made up by a model"}
_KNOWLEDGE = {
    "exact": "each task's exact duration",
    "family-mean": "only each function's mean duration",
    "noisy": "durations with a lognormal error of sigma {}",
    "column": "the predictions in the column {}",
}
_UNSAID = ("seed", "graphs", "workflow", "median_duration", "population_seed", "draw")
_MOST_LISTED = 8


def method_of(plan: Plan) -> str:
    workloads = [
        sentence
        for _, variants in groupby(plan.workloads, lambda workload: workload.name)
        for sentence in _workload(list(variants), plan)
    ]
    sources = [f"Sources: {'; '.join(credit.rstrip('.') for credit in plan.credit)}."] if plan.credit else []
    return " ".join([*workloads, *_simulation(plan), *_statistics(plan), *sources])


def _workload(variants: list[PlannedWorkload], plan: Plan) -> Iterator[str]:
    first, is_paced = variants[0], plan.loads != [None]
    # The header of a recipe is of a sample, with few tasks.
    recipes = [v.recipe.model_dump() if v.recipe else (v.header.recipe or {}).get("options", {}) for v in variants]
    name = f"The workload “{first.name}”" if len(variants) < len(plan.workloads) else "The workload"
    source = f"was generated from {first.source}" if first.recipe else f"is one given instance of {first.tasks:,} tasks"
    unsaid = (*_UNSAID, "load", "machines", "capacity") if is_paced else _UNSAID
    yield f"{name} {source}{_in_brackets(_options(recipes, unsaid))}."

    by_origin: dict[str, list[str]] = {}
    for field, words in _FIELDS.items():
        origins = [_ORIGINS[v.header.origins[field]] for v in variants if field in v.header.origins]
        if origins and not (field == "parents" and all(map(_has_single_calls, recipes))):
            by_origin.setdefault(_listed(origins, "or"), []).append(words)
    told = "; its ".join(f"{_listed(fields)} were {origin}" for origin, fields in by_origin.items())
    yield f"Its {told}." if told else "It does not say which of its fields were measured."
    if first.recipe and "duration" in first.header.origins and first.header.origins["duration"] != "synthesized":
        yield from dict.fromkeys(filter(None, map(_how_drawn, recipes)))
    if any(
        recipe.get("families") and (recipe.get("replay") or recipe.get("arrivals") == "per-family")
        for recipe in recipes
    ):
        yield "It has a sample of the source's functions, so its mix of calls can differ from the source's."
    if any(recipe.get("stage_width") for recipe in recipes):
        yield (
            "Its stages were bounded in width, which gives the source's small jobs more weight, so its durations and "
            "memory sizes can be far from the source's."
        )
    if any(recipe.get("population_seed") is not None for recipe in recipes):
        yield "The functions were the same under every seed, so intervals hold for those functions alone."
    medians = [recipe["median_duration"] for recipe in recipes if recipe.get("median_duration")]
    if medians:
        yield f"Durations were rescaled to a median of {_listed(medians, 'or')}, keeping only their shape."
    if is_paced:
        yield f"Arrivals were paced to a load of {_listed((f'{load:g}' for load in plan.loads), 'or')} on memory."


def _options(recipes: list[dict[str, Any]], unsaid: tuple[str, ...]) -> list[str]:
    said = []
    for key in [key for key in recipes[0] if key not in unsaid]:
        values = [recipe[key] for recipe in recipes]
        if all(value is True for value in values):
            said.append(key)
        elif not all(value is None or value is False for value in values):
            shown = (
                "the default" if value is None else _curve(value) if key == "rate_curve" else value for value in values
            )
            said.append(f"{key.replace('_', ' ')} {_listed(shown, 'or')}")
    return said


def _curve(points: str) -> str:
    count = points.count("=")
    return points if count <= _MOST_LISTED else f"of {count:,} points"


def _how_drawn(recipe: dict[str, Any]) -> str:
    if recipe.get("draw") == "jobs":
        return "Its jobs were drawn whole, with durations that go together as the source's do."
    return "" if recipe.get("replay") or _has_single_calls(recipe) else "Each task's duration was drawn alone."


def _has_single_calls(recipe: dict[str, Any]) -> bool:
    is_unshaped = recipe.get("arrivals") == "per-family" and not any(map(recipe.get, (*SHAPING, "draw")))
    return is_unshaped or recipe.get("replay_as") == "runs" or recipe.get("length") == "1"


def _simulation(plan: Plan) -> Iterator[str]:
    sites, details = plan.sites, []
    counts = [f"{site.machines:,}" for site in sites if site.machines]
    if counts:
        sizes = [format_memory(site.capacity, plan.memory_unit) for site in sites if site.capacity]
        details.append(f"{_listed(counts, 'or')} machines" + (f" of {_listed(sizes, 'or')}" if sizes else ""))
    for key in dict.fromkeys(key for site in sites for key in site.swept):
        details.append(f"{key} {_listed((site.swept[key] for site in sites if key in site.swept), 'or')}")
    if plan.keep_alives != [None]:
        times = ("no limit" if time is None else exact_time(time, plan.time_unit) for time in plan.keep_alives)
        details.append(f"a keep-alive of {_listed(times, 'or')}, for the policies that take one")
    names = [_platform(site, plan) for site in {site.platform.name: site for site in sites}.values()]
    ending = f", with {'; '.join(details)}." if details else "."
    yield f"All latencies were simulated, by coldchain {version('coldchain')}, on {_listed(names)}{ending}"
    told = map(_told, plan.knowledge)
    names = [policy.name for policy in plan.policies]
    who = f"The policy {names[0]} was" if len(names) == 1 else f"The policies {_listed(names)} were"
    who = "Each platform ran its own policy, which was" if sites[0].policy else who
    yield f"{who} told {_listed(told, 'or')}."
    recipes = [workload.recipe.model_dump() if workload.recipe else {} for workload in plan.workloads]
    if not all(map(_has_single_calls, recipes)) and not all(map(hides_branches, plan.knowledge)):
        unless = ", unless branches were hidden" if any(map(hides_branches, plan.knowledge)) else ""
        yield f"A job's whole graph was known from its arrival, and so was any branch that it would take{unless}."
    if any(site.platform.users for site in sites):
        yield "With users, each job arrived when a user was free for it, and not when the workload says."
    if any(site.platform.has_ways_to_fail for site in sites):
        yield "Latencies are of the jobs that ended well. A job that failed or was abandoned counts as a miss."


def _told(knowledge: str) -> str:
    kind, _, detail = without_branches(knowledge).partition(":")
    return _KNOWLEDGE[kind].format(detail) + (
        " (but no branch until it was taken)" if hides_branches(knowledge) else ""
    )


def _platform(site: Site, plan: Plan) -> str:
    """With those of its keys that bear on latency and are said nowhere else."""
    platform = site.platform
    if platform.name == PLAIN:
        return "the plain platform, which memory alone limits"
    said = {"machines.count", "machines.memory", *site.swept}
    said |= set() if site.policy else {"policy"}
    said |= set() if plan.keep_alives == [None] else {"environments.keep_alive"}
    facts = [] if site.machines else ["no limit on machines"]
    for key, value in platform.dotted_keys().items():
        if key not in said and not key.startswith(("prices.", "families.")):
            facts.append(f"{key.removeprefix('environments.').removeprefix('calls.').replace('_', ' ')} {value}")
    own = platform.keys.get("families")
    if own:
        facts.append(f"keys of their own for {len(own):,} of the functions")
    return f"the platform “{platform.name}”{_in_brackets(facts)}"


def _in_brackets(facts: list[str]) -> str:
    return f" ({'; '.join(facts)})" if facts else ""


def _statistics(plan: Plan) -> Iterator[str]:
    if plan.warmup:
        yield f"Where jobs arrive over time, the first {plan.warmup * 100:g}% were left out as warm-up."
    if plan.slo is not None:
        yield f"A job misses if it takes longer than {exact_time(plan.slo, plan.time_unit)}."
    if plan.metric == "fairness":
        yield "Fairness is Jain's index, over the functions, of their calls' total duration ÷ their total latency."
    if len(plan.seeds) == 1:
        yield "Each case ran once, and percentiles are by nearest rank."
        return
    yield (
        f"Each case ran with {len(plan.seeds)} seeds. Percentiles are by nearest rank within a run, and are averaged "
        "over the seeds, with Student's t intervals at 95%."
    )
    if len(plan.policies) > 1:
        yield f"Ratios to {plan.baseline} are geometric means of pairs on the same instance."


def _listed(items: Iterable[object], last: str = "and") -> str:
    words = list(dict.fromkeys(map(str, items)))
    if len(words) > _MOST_LISTED:
        words = [*words[:3], f"{len(words) - 3:,} others"]
    return f" {last} ".join(filter(None, [", ".join(words[:-1]), *words[-1:]]))
