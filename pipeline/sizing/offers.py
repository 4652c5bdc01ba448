"""What each family could be given, and what that is expected to cost and to miss.

Every probe gives all families one warmth, and is then read family by family. Where families share neither jobs nor
machines, those readings hold for any mix.
"""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np
from scipy.optimize import Bounds, LinearConstraint, milp

from coldchain.arrays import Floats, Ints
from coldchain.platform.keys import REAL_UNITS, read_values
from coldchain.platform.resolved import ResolvedPlatform
from coldchain.platform.what_if import with_changed_families
from pipeline.sizing.trials import Choice, TrialResult, Trials, Warmth

_MOST_FAMILIES = 50
# Where minimums have a price, memory only settles ties.
_TIE = 1e-4


class Measured(NamedTuple):
    cost: float
    memory_time: float
    blame: Floats


class Offer(NamedTuple):
    warmth: Warmth
    expense: float
    blame: Floats  # by workload and time of the target


@dataclass(frozen=True)
class Offers:
    machines: int | None
    families: list[str]  # that may get a warmth of their own
    by_group: list[list[Offer]]  # for each of those, and last for all others together, if there are any

    def choice(self, picks: tuple[int, ...]) -> Choice:
        warmths = [offers[pick].warmth for offers, pick in zip(self.by_group, picks, strict=True)]
        keep_alives = [warmth.keep_alive for warmth in warmths]
        common = keep_alives[-1] if len(warmths) > len(self.families) else max(keep_alives, key=keep_alives.count)
        return Choice(self.machines, common, tuple(zip(self.families, warmths, strict=False)))

    def safest(self) -> tuple[int, ...]:
        return tuple(
            min(range(len(offers)), key=[(round(o.blame.sum(), 6), o.expense) for o in offers].__getitem__)
            for offers in self.by_group
        )

    def cheapest_within(self, budget: Floats) -> tuple[int, ...] | None:
        """One offer from each group, with no more blame in all than the budget: a knapsack with several bounds."""
        kept = [(group, pick) for group, offers in enumerate(self.by_group) for pick in _undominated(offers)]
        offers = [self.by_group[group][pick] for group, pick in kept]
        one_each = np.equal.outer(np.arange(len(self.by_group)), [group for group, _ in kept]).astype(float)
        blame = np.array([offer.blame.ravel() for offer in offers]).T
        scale = 1e9 / (max(abs(offer.expense) for offer in offers) or 1)  # so that ties outweigh its tolerances
        solution = milp(
            [offer.expense * scale for offer in offers],
            constraints=[LinearConstraint(one_each, 1, 1), LinearConstraint(blame, ub=budget.ravel() + 1e-4)],
            integrality=np.ones(len(offers), int),
            bounds=Bounds(0, 1),
            options={"mip_rel_gap": 1e-6, "node_limit": 500},  # not a time limit, so that answers repeat
        )
        return None if solution.x is None else tuple(kept[taken][1] for taken in np.flatnonzero(solution.x > 0.5))


class Prober:
    """`attempt` gives None where a choice does not fit the machines."""

    def __init__(self, trials: Trials, attempt: Callable[[Choice], TrialResult | None], machines: int | None) -> None:
        self._trials, self._attempt, self._machines = trials, attempt, machines
        self._memory = trials.memory.to_numpy()
        prices = read_values("prices", trials.setting.platform.keys.get("prices", {}), REAL_UNITS, "prices")
        self._minimum_price = prices["minimum_gib_second"]
        self._saving = prices["gib_second"] * prices["minimum_discount"]
        self._setup_price = prices["gib_second"] * prices["bill_setup"]

    def offers(self, keep_alives: list[str | None]) -> Offers | None:
        plain = {time: result for time in keep_alives if (result := self._attempt(Choice(self._machines, time)))}
        if not plain:
            return None
        own, names = _most_at_stake(list(plain.values())), self._trials.memory.index
        readings: list[dict[Warmth, Measured]] = [{} for _ in own]
        for time, first in plain.items():
            for minimums, result in self._with_minimums(time, first, own):
                costs = self._costs(own, minimums, result)
                for group, family in enumerate(own):
                    reading = Measured(costs[group], result.memory_time[family], result.blame[family])
                    readings[group].setdefault(Warmth(time, int(minimums[group])), reading)
        others = np.setdiff1d(np.arange(len(names)), own)
        if len(others):
            readings.append(
                {
                    Warmth(time): Measured(0, result.memory_time[others].sum(), result.blame[others].sum(axis=0))
                    for time, result in plain.items()
                }
            )
        return Offers(self._machines, list(names[own]), _priced(readings))

    def _costs(self, own: Ints, minimums: Ints, result: TrialResult) -> Floats:
        """The part of the cost that a warmth changes, in any one unit."""
        held = minimums * self._memory[own] * result.mean("run_length")
        setups = self._setup_price * result.setup_time[own]
        return np.asarray(self._minimum_price * held - self._saving * result.permanent_work[own] + setups)

    def _with_minimums(self, time: str | None, result: TrialResult, own: Ints) -> Iterator[tuple[Ints, TrialResult]]:
        """From none, a family's minimum rises while slow jobs wait for its setups, or a discount might pay for it."""
        minimums, (most, room) = np.zeros(len(own), np.int64), self._limits
        while True:
            yield minimums, result
            price_of_one = self._minimum_price * self._memory[own] * result.mean("run_length")
            most_saved = self._saving * result.other_work[own] + self._setup_price * result.setup_time[own]
            may_help = result.waited_for_setup[own] | (most_saved > price_of_one)
            steps = np.minimum(np.maximum(minimums // 6, 1), most[own] - minimums) * may_help
            while steps.any():
                raised = minimums + steps
                warmths = (Warmth(time, minimum) for minimum in raised.tolist())
                choice = Choice(self._machines, time, tuple(zip(self._trials.memory.index[own], warmths, strict=True)))
                fitting = self._attempt(choice) if raised @ self._memory[own] <= room else None
                if fitting:
                    minimums, result = raised, fitting
                    break
                steps[np.flatnonzero(steps)[-1]] = 0  # the family least to blame gives way
            else:
                return

    @cached_property
    def _limits(self) -> tuple[Ints, float]:
        """The greatest minimum that each family may have, and the memory of the machines."""
        trials, most = self._trials, np.zeros(len(self._memory), np.int64)
        chosen = Choice(self._machines, None).applied_to(trials.setting.platform)
        for workload, numbers in zip(trials.workloads, trials.numbers, strict=True):
            platform = ResolvedPlatform.of(chosen, with_changed_families(workload, chosen))
            own = np.minimum(platform.maximum - platform.warm, platform.pools.summed(workload.census.family_sizes))
            most[numbers] = np.maximum(most[numbers], own)
        return most, platform.total_memory or np.inf


def _priced(readings: list[dict[Warmth, Measured]]) -> list[list[Offer]]:
    """An expense is mostly cost, where that differs, and else memory."""
    every = [reading for group in readings for reading in group.values()]
    least_cost = min((abs(reading.cost) for reading in every if reading.cost), default=0)
    all_memory = sum(max(reading.memory_time for reading in group.values()) for group in readings) or 1

    def expense(reading: Measured) -> float:
        share = reading.memory_time / all_memory
        return reading.cost / least_cost + _TIE * share if least_cost else share

    return [[Offer(warmth, expense(one), one.blame) for warmth, one in group.items()] for group in readings]


def _most_at_stake(probes: list[TrialResult]) -> Ints:
    """The families with the greatest shares of the blame and of the memory, the most to blame first."""
    blame = np.max([tried.blame.sum(axis=(1, 2)) for tried in probes], axis=0)
    held = np.ptp([tried.memory_time for tried in probes], axis=0)
    stakes = blame / (blame.sum() or 1) + held / (held.sum() or 1)
    chosen = np.argsort(-stakes, kind="stable")[:_MOST_FAMILIES]
    return np.asarray(chosen[np.argsort(-blame[chosen], kind="stable")])


def _undominated(offers: list[Offer]) -> list[int]:
    kept: list[int] = []
    for pick in sorted(range(len(offers)), key=lambda pick: offers[pick].expense):
        if not any((offers[cheaper].blame <= offers[pick].blame + 1e-9).all() for cheaper in kept):
            kept.append(pick)
    return kept
