"""What to set for a latency target."""

from collections.abc import Sequence
from pathlib import Path

import pandas as pd

from coldchain import limits
from coldchain.errors import ColdchainError
from coldchain.files.outputs import require_free
from coldchain.instance.model import InstanceLike
from coldchain.instance.stream import Stream
from coldchain.platform.model import Platform, PlatformLike
from coldchain.platform.resolved import ResolvedPlatform
from coldchain.platform.writing import write_platform
from coldchain.profile.model import ProfileLike, as_profile
from coldchain.results.caveats import warn_of_unmeasured_load
from coldchain.results.warm_up import warn_of_hidden_burst
from coldchain.simulator.policy import DEFAULT_POLICIES, DEFAULT_POLICY, is_unnamed, policies_for
from coldchain.simulator.setting import Setting, chosen_platform
from coldchain.simulator.simulation import Policies, open_workload
from coldchain.units import Amount
from generators.similar import SimilarWorkloads
from pipeline.sizing.cheapest import Question
from pipeline.sizing.machines import machines_needed
from pipeline.sizing.search import cheapest_of
from pipeline.sizing.target import Target

_USUAL_SEEDS, _MOST_SEEDS = 5, 100


def size(
    instance: InstanceLike | Stream,
    *,
    p95: Amount | None = None,
    p99: Amount | None = None,
    slo: Amount | None = None,
    misses: str | float | None = None,
    platform: PlatformLike | None = None,
    capacity: Amount | None = None,
    max_machines: int = 64,
    policies: Policies = DEFAULT_POLICIES,
    keep_alive: Amount | None = None,
    seed: int = 0,
    knowledge: str = "exact",
    warmup: float = 0.0,
    cheapest: bool = False,
    keep_alives: Sequence[Amount] | None = None,
    seeds: int | None = None,
    profiles: Sequence[ProfileLike] = (),
    output: str | Path | None = None,
) -> pd.DataFrame:
    """What each policy needs to meet a target without saturating: `p95`, `p99`, or a share of `misses` of the `slo`.

    A job that fails counts as too slow.

    More machines can be slower, so every count up to `max_machines` is tried. `machines` is the least that is
    enough, and `safe_machines` the least from which every larger count is too. Either is missing if there is none.
    The figures are those at `machines`, or else the lowest seen. A platform's machines are taken from its groups in
    order, and the last group supplies any more.

    With `cheapest`, or on a platform without machines, it also chooses among `keep_alives` and minimums, for each
    family. The answer meets the target on `seeds` workloads, and is checked on others. Those follow the instance's
    recipe, for which it needs the `profiles` that are not bundled, or else are resampled from it. The column
    `platform` holds the answer, and `output` names a platform file for the best.

    Figures such as `cost` are then of the instance with that setting. `base_cost` and the like are on the platform as
    given, and `fresh_cost` and the like are means over the other workloads. `already_met` says that the platform as
    given meets the target, `found` that some setting does, and `confirmed` that it does on the other workloads too.
    """
    workload = open_workload(instance)
    keep_alives = None if keep_alives is None else [keep_alives] if isinstance(keep_alives, Amount) else [*keep_alives]
    target = Target.checked(p95, p99, slo, misses, workload.time_unit)
    if capacity is None and platform is None:
        raise ColdchainError("Say what to run on: a machine's --capacity, or a --platform.")
    given = Platform.load(platform or {})
    if given.fitted_rate:  # the machines that are added here only hold environments, and slow none
        warn_of_unmeasured_load(workload.census, ResolvedPlatform.of(given, workload))
    groups = given.keys.get("machines", [])
    most = max_machines if groups or capacity is not None else None
    base = chosen_platform(workload.header, platform, most, capacity, keep_alive)
    setting = Setting.checked(base, seed, knowledge, warmup, target.slo)
    if not base.users:
        warn_of_hidden_burst(workload, setting.warmup)
    if most is not None and not cheapest:
        for name, value in (
            ("keep-alives", keep_alives),
            ("seeds", seeds),
            ("profile", profiles or None),
            ("output", output),
        ):
            if value is not None:
                raise ColdchainError(f"--{name} serves the search for the cheapest setting. Add --cheapest.")
        return machines_needed(workload, setting, policies_for(base, policies), target, max_machines)

    sources = list(map(as_profile, [profiles] if isinstance(profiles, ProfileLike) else profiles))
    if output is not None:
        require_free(output, "platform", [instance, *base.files, *(source.path for source in sources)])
    if keep_alives is not None and (keep_alive is not None or not keep_alives):
        raise ColdchainError("Give either one keep-alive, which then stays, or a list of keep-alives to choose from.")
    question = Question(
        SimilarWorkloads.of(workload, sources),
        setting,
        target,
        most,
        sum(int(group.get("count", 1)) for group in groups) or None,
        keep_alives if keep_alive is None else [keep_alive],
        limits.require_count("seeds", _USUAL_SEEDS if seeds is None else seeds, _MOST_SEEDS),
    )
    answers = question.answers(policies_for(base, DEFAULT_POLICY if is_unnamed(policies) else policies))
    if output is not None:
        _write_best(answers, Path(output))
    return answers


def _write_best(answers: pd.DataFrame, path: Path) -> None:
    """Nothing, if nothing met the target."""
    good = answers[answers["confirmed" if answers["confirmed"].any() else "found"]]
    if good.empty:
        return
    figures = good[["cost", "machines", "idle_memory_time"]].fillna(0).itertuples(index=False, name=None)
    best = good.iloc[cheapest_of(list(figures))]
    head = [
        f"A platform chosen by coldchain size, for the policy {best['policy']}.",
        f"It is {'' if best['confirmed'] else 'NOT '}confirmed, and met the target on {best['fresh_seeds_met']} of "
        f"{best['fresh_seeds']} workloads that were not searched.",
    ]
    write_platform(path, Platform(keys=best["platform"]), head, lambda key_path: "")
