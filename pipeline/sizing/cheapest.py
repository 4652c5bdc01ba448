"""The cheapest keep-alives and minimums for a target, confirmed on workloads that were not searched."""

import warnings
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import pandas as pd

from coldchain import progress
from coldchain.errors import ColdchainError, warn
from coldchain.files.atomic import real_path
from coldchain.instance.stream import Workload
from coldchain.platform.keys import TABLES, Units
from coldchain.platform.model import Platform
from coldchain.results.caveats import warn_of_caveats
from coldchain.results.metrics import to_table
from coldchain.results.warm_up import warm_up_has_burst
from coldchain.simulator.plugins.rule_files import RuleFile
from coldchain.simulator.policy import Policy
from coldchain.simulator.runs.run import Simulator
from coldchain.simulator.setting import Setting
from coldchain.units import ABSTRACT, TIME, Amount, as_text
from generators.similar import SimilarWorkloads
from pipeline.sizing.search import Search
from pipeline.sizing.target import Target
from pipeline.sizing.trials import Choice, TrialResult, Trials

_REAL_KEEP_ALIVES = ("0s", "1s", "10s", "30s", "1min", "2min", "5min", "10min", "20min", "1h")
_LEAST_FRESH = 5
_FIGURES = ("cost", "idle_memory_time", "p95", "p99", "slo_misses", "cost_per_30_days", "mean", "cold_starts", "failed")
_TELLING_WARMUP, _SLOWER = 0.2, 1.1


@dataclass(frozen=True)
class Question:
    similar: SimilarWorkloads
    setting: Setting  # with the most machines that may be used, if it has any
    target: Target
    most_machines: int | None
    own_machines: int | None  # how many the user's platform lists
    keep_alives: Sequence[Amount] | None
    seeds: int

    def answers(self, policies: list[Policy]) -> pd.DataFrame:
        Simulator(self.similar.instance, self.setting)  # whatever is wrong with the platform is said once, here
        return pd.DataFrame([self._answer(policy) for policy in policies]).astype({"machines": "Int64"})

    @cached_property
    def _searched(self) -> list[Workload]:
        return [self.similar.instance, *map(self.similar.draw, range(1, self.seeds))]

    @cached_property
    def _fresh(self) -> list[Workload]:
        return list(map(self.similar.draw, range(self.seeds, self.seeds + max(self.seeds, _LEAST_FRESH))))

    def _answer(self, policy: Policy) -> dict[str, Any]:
        setting, target, instance = self.setting, self.target, self.similar.instance
        search = Search(Trials(self._searched, setting, policy, target), self._keep_alives_for(policy))
        with progress.stage(f"Searching for {policy.name}", 1), warnings.catch_warnings(action="ignore"):
            found = search.cheapest(self.most_machines)
        choice = found or search.closest() or Choice(self.most_machines, None)
        platform = _with_policy(choice.applied_to(setting.platform), policy)
        as_given = setting.platform.replacing(self.own_machines or choice.machines)
        after, before = map(Trials([instance], setting, policy, target).run, (platform, as_given))
        later_seeds = replace(setting, seed=(setting.seed + self.seeds) % 2**63)
        fresh = Trials(self._fresh, later_seeds, policy, target).run(platform)
        is_confirmed = found is not None and _holds_overall(fresh, target)

        warn_of_caveats(to_table(after.rows))
        if found is None:
            advice = ""
            if after.mean("failed"):
                advice = " A job that fails counts as too slow, and this search leaves limits and timeouts as they are."
            elif search.is_slow_even_when_warm():
                advice = " Too many jobs are slow even with no cold start."
            warn(f"Under {policy.name} nothing meets the target on every seed. The closest is shown.{advice}")
        elif not is_confirmed:
            warn(f"Under {policy.name} it misses the target on fresh seeds. Search more --seeds, or a longer run.")
        if not before.meets.all() and self._misses_only_at_the_start(as_given, policy):
            warn(
                "As given, the platform misses the target only while the run begins, with nothing warm. "
                f"For a system that is already running, pass --warmup {_TELLING_WARMUP}."
            )
        if found is not None and before.meets.all() and after.mean("mean") > _SLOWER * before.mean("mean"):
            warn(
                f"As given, the platform already meets the target. The cheapest setting does too, but its mean latency "
                f"is {after.mean('mean') / before.mean('mean'):.2g}× as long, with {after.mean('cold_starts'):,.0f} "
                f"cold starts for {before.mean('cold_starts'):,.0f}."
            )
        return {
            "policy": policy.name,
            "found": found is not None,
            "confirmed": is_confirmed,
            "machines": choice.machines,
            "keep_alive": choice.keep_alive,
            "families": choice.by_family(),
            **{
                prefix + name: result.mean(name)
                for prefix, result in (("", after), ("base_", before), ("fresh_", fresh))
                for name in _FIGURES
            },
            "already_met": bool(before.meets.all()),
            "searched_seeds": self.seeds,
            "fresh_seeds": len(self._fresh),
            "fresh_seeds_met": int(fresh.meets.sum()),
            "fresh_workloads": self.similar.kind,
            "platform": platform.to_dict(),
            "time_unit": instance.time_unit,
            "memory_unit": instance.memory_unit,
            "currency": after.rows[0]["currency"],
        }

    def _misses_only_at_the_start(self, platform: Platform, policy: Policy) -> bool:
        if self.setting.warmup or warm_up_has_burst(self.similar.instance, _TELLING_WARMUP):
            return False
        warmed = replace(self.setting, warmup=_TELLING_WARMUP)
        return bool(Trials([self.similar.instance], warmed, policy, self.target).run(platform).meets.all())

    def _keep_alives_for(self, policy: Policy) -> list[str | None]:
        """Those to try, ascending. None leaves the platform's own."""
        instance, keys = self.similar.instance, self.setting.platform.keys
        if policy.traits.sets_lifetimes or policy.traits.autoscales:
            if len(self.keep_alives or ()) > 1:
                raise ColdchainError(f"{policy.name} decides how long environments stay, so it takes no keep-alives.")
            return [None]
        if self.keep_alives is not None:
            read, units = TABLES["environments"]["keep_alive"].read, Units(instance.time_unit, instance.memory_unit)
            given = dict.fromkeys(map(as_text, self.keep_alives))
            return [*sorted(given, key=lambda time: read(time, units, "keep-alives"))]
        # A provider that bills by use, and not for idle time, sets the keep-alive itself.
        if "prices" in keys and "machines" not in keys and "keep_alive" in keys.get("environments", {}):
            return [None]
        longest = instance.census.span or instance.census.total_duration.sum()
        if instance.time_unit == ABSTRACT:
            times = [step * 10**power for power in range(16) for step in (1, 3) if step * 10**power < longest]
            return ["0", *map(str, times[-9:]), "forever"]
        return [*(time for time in _REAL_KEEP_ALIVES if TIME.parse(time, TIME.real_unit, "") < longest), "forever"]


def _holds_overall(result: TrialResult, target: Target) -> bool:
    """Over the jobs of all the workloads together, of which most must not saturate."""
    jobs, saturated = (sum(row.get(name) or 0 for row in result.rows) for name in ("jobs", "saturated"))
    return bool((result.slow_jobs.sum(axis=0) <= target.allowed(jobs)).all()) and 2 * saturated < len(result.rows)


def _with_policy(platform: Platform, policy: Policy) -> Platform:
    keys = {key: value for key, value in platform.keys.items() if key != "policy"}
    parts = policy.chosen_parts()
    if all(isinstance(part, str | RuleFile) for part in parts):
        built_in = [part for part in parts if isinstance(part, str)]
        files = [f"{real_path(part.path)}:{part.label}" for part in parts if isinstance(part, RuleFile)]
        keys["policy"] = "+".join([*built_in, *files]) if files else Policy(*built_in).name
    else:
        warn(f"A platform cannot name the class in {policy.name}, so pass that policy beside the answer's platform.")
    return replace(platform, keys=keys)
