"""Which warm environment a platform prefers, from the calls that had a choice."""

import heapq
from collections import Counter
from dataclasses import dataclass, field

import pandas as pd

from coldchain.simulator.cluster.vacancies import Preference
from coldchain.simulator.policy import PARTS

_MOST_CALLS, _MOST_COMPARED = 100_000, 1_000_000
_RULES: dict[str, Preference] = {name: rule() for name, rule in PARTS["reuse"].items()}


@dataclass
class _Environment:
    number: int
    set_up: float
    last_use: float
    ends: list[float] = field(default_factory=list)  # a heap, of the calls that it has


def count_agreement(calls: pd.DataFrame, concurrency: dict[str, int]) -> Counter[str]:
    """From a timeline: the `choices` on which the reuse parts differ, how many each got right, and chance would.

    Only environments that are used again count as there, since others may have expired.
    """
    counts, compared = Counter[str](), 0
    final = calls.groupby("environment")["release"].transform("max") == calls["release"]
    there: dict[str, dict[float, _Environment]] = {}
    rows = calls.assign(final=final)[["family", "environment", "release", "end", "duration", "final"]].head(_MOST_CALLS)
    for number, (family, chosen, release, end, duration, is_final) in enumerate(rows.itertuples(index=False)):
        own = there.setdefault(family, {})
        for environment in own.values():
            while environment.ends and environment.ends[0] <= release:
                environment.last_use = heapq.heappop(environment.ends)
        free = [e for e in own.values() if len(e.ends) < concurrency[family] and e.set_up <= release]
        if len(free) > 1 and own.get(chosen) in free:
            picks = {name: _preferred(rule, free) for name, rule in _RULES.items()}
            if len({pick.number for pick in picks.values()}) > 1:
                counts.update(["choices", *(name for name, pick in picks.items() if pick is own[chosen])])
                counts["by chance, in thousandths"] += 1000 // len(free)
        heapq.heappush(own.setdefault(chosen, _Environment(number, end - duration, end - duration)).ends, end)
        if is_final:
            del own[chosen]
        compared = compared + len(own)
        if compared > _MOST_COMPARED:
            break
    return counts


def _preferred(rule: Preference, free: list[_Environment]) -> _Environment:
    by_use = enumerate(sorted(free, key=lambda environment: environment.last_use))
    return max(by_use, key=lambda pair: rule.rank(len(pair[1].ends), pair[0], pair[1].number))[1]
