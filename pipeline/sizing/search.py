"""The cheapest choice that meets a target on every workload. Estimates only propose; simulation decides.

1. Each keep-alive is tried on all families together. Minimums then rise while slow jobs wait for a family's setups.
2. Each slow job is blamed on the families that it waited for. Those with most at stake get settings of their own.
3. A few mixes are all simulated. Of many, an integer program picks the cheapest whose blame is within the target. That
   is simulated, corrected by its error, and trimmed one family at a time.

Where families share neither jobs nor machines, blame adds up exactly, and this finds the cheapest mix.
"""

from collections.abc import Iterator, Sequence
from itertools import product
from math import prod

import numpy as np

from coldchain.errors import NoRoomError
from coldchain.results.cost import SAME_COST
from pipeline.sizing.offers import Offers, Prober
from pipeline.sizing.trials import Choice, TrialResult, Trials

_ENUMERATED, _CORRECTIONS, _MOVES = 300, 6, 60


class Search:
    def __init__(self, trials: Trials, keep_alives: list[str | None]) -> None:
        """`keep_alives` ascend."""
        self._trials, self._keep_alives = trials, keep_alives
        self._tried: dict[Choice, TrialResult | None] = {}

    def cheapest(self, most_machines: int | None) -> Choice | None:
        """With machines: the warmths that suit the most, the fewest that then do, and the warmths that suit those."""
        self._search_at(most_machines)
        best = self._best()
        if best and most_machines is not None:
            generous = [Choice(None, self._keep_alives[-1]), best, _longest_kept(best, self._keep_alives[-1])]
            for machines in range(1, most_machines):
                if any(self._meets(Choice(machines, one.keep_alive, one.families)) for one in generous):
                    self._search_at(machines)
                    break
        return self._best()

    def closest(self) -> Choice | None:
        """The choice that came nearest to the target, if any fitted the machines."""
        distances = {
            choice: (
                np.maximum(tried.slow_jobs - tried.allowed, 0).sum(),
                tried.mean("failed"),
                tried.mean("p99"),
                tried.mean("p95"),
            )
            for choice, tried in self._tried.items()
            if tried
        }
        return min(distances, key=distances.__getitem__, default=None)

    def is_slow_even_when_warm(self) -> bool:
        """Whether under some choice no slow job waited for a setup."""
        return any(tried and not tried.waited_for_setup.any() for tried in self._tried.values())

    def _search_at(self, machines: int | None) -> None:
        offers = Prober(self._trials, self._attempt, machines).offers(self._keep_alives)
        if not offers:
            return
        counts = list(map(len, offers.by_group))
        if prod(counts) <= _ENUMERATED:
            for picks in product(*map(range, counts)):
                self._attempt(offers.choice(picks))
        elif proposed := [picks for picks in self._proposals(offers) if self._meets(offers.choice(picks))]:
            self._trim(offers, min(proposed, key=lambda picks: _expense(offers, picks)))

    def _proposals(self, offers: Offers) -> list[tuple[int, ...]]:
        """Where families affect one another, the estimates err, so the budget is corrected by each error in turn."""
        proposals = [offers.safest()]
        budget = next(tried for tried in self._tried.values() if tried).allowed.astype(float)
        least = sum(group[pick].blame for group, pick in zip(offers.by_group, proposals[0], strict=True))
        for _ in range(_CORRECTIONS):
            picks = offers.cheapest_within(budget)
            picks = offers.cheapest_within(np.maximum(budget, least)) if picks is None else picks
            tried = None if picks is None or picks in proposals else self._attempt(offers.choice(picks))
            if picks is None or not tried:
                break
            proposals.append(picks)
            expected = sum(group[pick].blame for group, pick in zip(offers.by_group, picks, strict=True))
            budget = tried.allowed + (expected - tried.slow_jobs)
        return proposals

    def _trim(self, offers: Offers, picks: tuple[int, ...]) -> None:
        """Give one group at a time a cheaper offer, those that save most for their blame first."""
        refused = set[tuple[int, int]]()
        for _ in range(_MOVES):
            moves = {move: gain for move, gain in _savings(offers, picks) if move not in refused}
            if not moves:
                return
            group, pick = max(moves, key=moves.__getitem__)
            moved = (*picks[:group], pick, *picks[group + 1 :])
            if self._meets(offers.choice(moved)):
                picks = moved
            else:
                refused.add((group, pick))

    def _attempt(self, choice: Choice) -> TrialResult | None:
        if choice not in self._tried:
            try:
                self._tried[choice] = self._trials.run(choice.applied_to(self._trials.setting.platform))
            except NoRoomError:
                self._tried[choice] = None
        return self._tried[choice]

    def _meets(self, choice: Choice) -> bool:
        tried = self._attempt(choice)
        return bool(tried and tried.meets.all())

    def _best(self) -> Choice | None:
        enough = [(choice, tried) for choice, tried in self._tried.items() if tried and tried.meets.all()]
        enough.sort(key=lambda pair: len(pair[0].by_family()))
        figures = [(tried.mean("cost"), choice.machines, tried.mean("idle_memory_time")) for choice, tried in enough]
        return enough[cheapest_of(figures)][0] if enough else None


def cheapest_of(figures: Sequence[tuple[float, int | None, float]]) -> int:
    """The first of the best, from each one's cost, machines and idle memory, which count in that order."""
    costs = np.nan_to_num([cost for cost, _, _ in figures])
    near = np.flatnonzero(costs <= costs.min() * (1 + SAME_COST)).tolist()
    return int(min(near, key=lambda position: (figures[position][1] or 0, figures[position][2])))


def _savings(offers: Offers, picks: tuple[int, ...]) -> Iterator[tuple[tuple[int, int], float]]:
    """For each group and cheaper offer, what it would save for the blame that it adds."""
    for group, listed in enumerate(offers.by_group):
        held = listed[picks[group]]
        for pick, offer in enumerate(listed):
            if offer.expense < held.expense:
                yield (group, pick), (held.expense - offer.expense) / (max((offer.blame - held.blame).sum(), 0) + 0.5)


def _longest_kept(choice: Choice, keep_alive: str | None) -> Choice:
    families = tuple((name, warmth._replace(keep_alive=keep_alive)) for name, warmth in choice.families)
    return Choice(choice.machines, keep_alive, families)


def _expense(offers: Offers, picks: tuple[int, ...]) -> float:
    return sum(group[pick].expense for group, pick in zip(offers.by_group, picks, strict=True))
