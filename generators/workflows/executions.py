"""Draws executions of a workflow, each as a job's template."""

import random
from bisect import bisect
from collections import Counter, defaultdict
from collections.abc import Callable, Iterator
from itertools import accumulate

import numpy as np

from coldchain import limits
from coldchain.arrays import Ints
from coldchain.errors import ColdchainError
from coldchain.instance.columns import WAITING
from generators.catalogue import Catalogue
from generators.recipe import Recipe
from generators.structure.job_sources import Listed, draw_jobs
from generators.structure.templates import Template
from generators.workflows.definition import State, StateMachine
from generators.workflows.flow import ITEMS, Unknown, ratios_of
from generators.workflows.plan import WorkflowPlan

# Jobs are picked among this many executions, or as many as make this many steps.
_POOL, _POOL_STEPS = 40_000, 1_000_000
# A pool that took a branch fewer times than this may be a tenth off in its chance.
_WELL_SAMPLED = 100
_STRATA = 1000
_MOST_STEPS = 10 * limits.JOB_SIZE
_USUAL_JOBS, _USUAL_TASKS = 20_000, 1_000_000
Frontier = tuple[int, ...]
Tasks = tuple[tuple[int, int, Frontier], ...]  # each one's family, fixed duration or 0, and parents
Luck = Callable[[str], float]  # a number from 0 to 1, for a state's next draw


class _Execution:
    """A Fail ends it once the branches and items that have begun beside it have ended."""

    def __init__(self, plan: WorkflowPlan, numbers: dict[str, int], luck: Luck, taken: Counter[Unknown]) -> None:
        self._plan, self._numbers, self._luck, self._taken = plan, numbers, luck, taken
        self.tasks: list[tuple[int, int, Frontier]] = []
        self.steps = self.calls = self._edges = 0
        self._has_failed = False
        self._walk(plan.machine, ())

    def _walk(self, machine: StateMachine, after: Frontier) -> Frontier:
        failed_beside, self._has_failed = self._has_failed, False
        state = machine.states[machine.start]
        while True:
            after = self._enter(state, after)
            if self._has_failed or not state.successors:
                self._has_failed |= failed_beside
                return after
            state = machine.states[self._successor(state)]

    def _enter(self, state: State, after: Frontier) -> Frontier:
        self.steps += 1
        if self.steps > _MOST_STEPS or len(self.tasks) > limits.JOB_SIZE or self._edges > limits.JOB_EDGES:
            raise ColdchainError(
                f"An execution passes the limit of {limits.JOB_SIZE:,} tasks or {limits.JOB_EDGES:,} edges "
                f"at the state {state.name!r}. Lower the chance of its loop, or the width of its Map."
            )
        self._has_failed = state.kind == "Fail"
        if state.kind == "Parallel":
            return _joined([self._walk(branch, after) for branch in state.machines] or [after])
        if state.kind == "Map":
            return self._map(state, after)
        # A callback has both: its function runs while the state waits.
        own: Frontier = ()
        if state.name in self._plan.families:
            own += self._add(self._plan.families[state.name], 0, after)
            self.calls += 1
        if self._plan.waits.get(state.name):
            own += self._add(WAITING, self._plan.waits[state.name], after)
        return own or after

    def _map(self, state: State, after: Frontier) -> Frontier:
        """A mean width of 2.3 is 2 or 3. The items take turns in as many lanes as may run at once."""
        width = int(self._plan.ratios[state.name, ITEMS] + self._luck(state.name) * (1 - 2e-6) + 1e-6)
        lanes = [after] * max(min(state.at_once, width), 1)
        for item in range(width):
            lane = item % len(lanes)
            if self._has_failed and lane == 0:
                break
            lanes[lane] = self._walk(state.machines[0], lanes[lane])
        return _joined(lanes)

    def _successor(self, state: State) -> str:
        if state.kind != "Choice":
            return state.successors[0]
        branches = ratios_of(state)
        bounds = list(accumulate(self._plan.ratios[branch] for branch in branches))
        branch = branches[bisect(bounds, self._luck(state.name) * bounds[-1], 0, len(bounds) - 1)]
        self._taken[branch] += 1
        return branch[1]

    def _add(self, family: str, duration: int, after: Frontier) -> Frontier:
        self.tasks.append((self._numbers[family], duration, after))
        self._edges += len(after)
        return (len(self.tasks) - 1,)


def _joined(frontiers: list[Frontier]) -> Frontier:
    return tuple(sorted({task for frontier in frontiers for task in frontier}))


class _Distinct:
    """Executions, of which those with the same tasks share a template. Those with none are only counted."""

    def __init__(self) -> None:
        self._numbers: dict[Tasks, int] = {}
        self._states = Counter[int]()
        self.picks: list[int] = []
        self.tasks = self.empty = 0

    def add(self, execution: _Execution) -> None:
        if not execution.tasks:
            self.empty += 1
            return
        number = self._numbers.setdefault(tuple(execution.tasks), len(self._numbers))
        self.picks.append(number)
        self._states[number] += execution.steps - execution.calls
        self.tasks += len(execution.tasks)

    def templates(self) -> list[Template]:
        templates, counts = [], Counter(self.picks)
        for tasks, number in self._numbers.items():
            families, durations, parents = map(list, zip(*tasks, strict=True))
            states = self._states[number] / counts[number]
            templates.append(Template(list(map(list, parents)), families, durations=durations, states=states))
        return templates


class Executions:
    def __init__(self, plan: WorkflowPlan, recipe: Recipe, catalogue: Catalogue) -> None:
        """The catalogue must have the family that waits."""
        self._plan, self._recipe = plan, recipe
        self._numbers = {name: number for number, name in enumerate(catalogue.names)}
        self._rng = random.Random(int(recipe.stream("executions").integers(2**63)))
        self._pool, self._taken, steps = _Distinct(), Counter[Unknown](), 0
        for _ in range(_POOL):
            execution = _Execution(plan, self._numbers, lambda state: self._rng.random(), self._taken)
            self._pool.add(execution)
            steps += execution.steps
            if steps > _POOL_STEPS:
                break
        if not self._pool.picks:
            raise ColdchainError("No execution of this workflow makes a call.")

    @property
    def share_with_no_task(self) -> float:
        return self._pool.empty / (self._pool.empty + len(self._pool.picks))

    def draw(self, jobs: int | None) -> tuple[list[Template], Ints]:
        """As `draw_jobs` gives them: that many jobs, or else the recipe's tasks."""
        source = Listed(self._pool.templates(), np.bincount(self._pool.picks).tolist())
        mean_size, tasks = float(source.sizes @ source.weights), None if jobs else self._recipe.tasks
        if not (jobs or tasks):
            jobs = max(min(_USUAL_JOBS, int(_USUAL_TASKS / mean_size)), 1)
        expected_tasks = tasks or (jobs or 0) * mean_size
        limits.require_within("Tasks", expected_tasks, limits.TASKS)
        if expected_tasks > 2 * self._pool.tasks and self._has_rare_branch():
            return self._each_afresh(jobs, tasks)
        return draw_jobs(source, self._recipe.stream("jobs"), tasks, jobs or 0)

    def _has_rare_branch(self) -> bool:
        chances = {branch: chance for branch, chance in self._plan.ratios.items() if branch[1] != ITEMS}
        return any(0 < chance < 1 and self._taken[branch] < _WELL_SAMPLED for branch, chance in chances.items())

    def _each_afresh(self, jobs: int | None, tasks: int | None) -> tuple[list[Template], Ints]:
        luck: dict[str, Iterator[float]] = defaultdict(self._stratified)
        drawn = _Distinct()
        while drawn.tasks < tasks if tasks else len(drawn.picks) != jobs:
            drawn.add(_Execution(self._plan, self._numbers, lambda state: next(luck[state]), Counter()))
            limits.require_within("Tasks", drawn.tasks, limits.TASKS + limits.JOB_SIZE)
        templates, picks = drawn.templates(), drawn.picks
        if tasks and drawn.tasks > tasks:
            last = templates[picks[-1]]
            templates.append(last.cut(len(last.parents) - (drawn.tasks - tasks)))
            picks[-1] = len(templates) - 1
        return templates, np.array(picks)

    def _stratified(self) -> Iterator[float]:
        """Each thousand draws have one in each thousandth, so that a rare branch gets its share."""
        while True:
            for stratum in self._rng.sample(range(_STRATA), _STRATA):
                yield (stratum + self._rng.random()) / _STRATA
