"""A definition, a profile and the user's settings → all that drawing an execution needs."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import networkx as nx

from coldchain import limits
from coldchain.errors import ColdchainError, unknown
from coldchain.profile.model import Profile
from coldchain.units import MICROSECONDS, TIME, Amount
from generators.recipe import Recipe
from generators.workflows.definition import Integration, State, StateMachine, read_definition
from generators.workflows.flow import ITEMS, Flow, Unknown, ratios_of, solve_flow

_COUNT_TOLERANCE = 0.05
_MOST_LISTED = 20
# These states end when Lambda answers. They are tasks all the same, so that the platform's overhead counts.
_UNAWAITED, _AT_ONCE = (Integration.ACCEPTANCE, Integration.NO_CALL), 1


@dataclass(frozen=True)
class WorkflowPlan:
    machine: StateMachine
    reached: dict[str, State]  # the states that an execution can reach
    families: dict[str, str]  # by each state that calls one
    waits: dict[str, int]  # by state
    untimed: list[str]  # the states whose wait nothing gives
    ratios: dict[Unknown, float]  # each branch's chance, and each Map's mean width
    executions: float | None  # that the profile's counts imply
    misfits: list[str]  # what to say of counts that do not fit

    @property
    def states(self) -> list[State]:
        return list(self.reached.values())

    @property
    def ignored(self) -> list[str]:
        return sorted({*self.machine.ignored, *(what for state in self.machine.all_states() for what in state.ignored)})

    def describe(self) -> dict[str, Any]:
        chances: dict[str, dict[str, float]] = {}
        for (state, successor), ratio in self.ratios.items():
            if successor != ITEMS:
                chances.setdefault(state, {})[successor] = round(ratio, 6)
        return {
            "chances": chances,
            "widths": {state: round(ratio, 6) for (state, part), ratio in self.ratios.items() if part == ITEMS},
            "ignored": self.ignored,
        }


def plan_workflow(recipe: Recipe, profile: Profile) -> WorkflowPlan:
    machine = read_definition(recipe.workflow or "")
    states = {state.name: state for state in machine.all_states()}
    table = profile.family_table
    all_calls = dict(zip(table["family"], table["runs"].tolist(), strict=True))
    waits = _waits(states, recipe.wait or {})
    callers = _callers(states, waits, recipe.call or {}, all_calls)
    calls = {family: all_calls[family] for family in callers.values()}
    given = _given_ratios(states, recipe)
    # The counts are asked alone first, so that a chance that the user changes does not distort the others.
    measured = solve_flow(machine, callers, calls, {})
    assumed = solve_flow(machine, callers, calls, given) if given else measured
    ratios: dict[Unknown, float] = {}
    reached = _reached(machine, states, given, assumed.ratios | measured.ratios, ratios)
    untimed = [name for name, state in reached.items() if state.integration in _UNAWAITED and name not in waits]
    waits |= dict.fromkeys(untimed, _AT_ONCE)
    for state in reached.values():
        if state.kind == "Task" and state.name not in waits:
            _require_call(state, callers, list(all_calls))
    _require_ends(machine, ratios)
    families = {name: family for name, family in callers.items() if states[name].integration not in _UNAWAITED}
    executions = assumed.executions if measured.executions is None else measured.executions
    return WorkflowPlan(machine, reached, families, waits, untimed, ratios, executions, _misfits(measured, calls))


def _callers(
    states: dict[str, State], waits: dict[str, int], named: dict[str, str], calls: Mapping[str, int]
) -> dict[str, str]:
    """By state: the family whose calls it makes, if the profile has that."""
    for name, family in named.items():
        _require_state(name, states, "Task")
        if family not in calls:
            raise unknown("family", family, calls)
        if states[name].integration is Integration.NO_CALL:
            raise ColdchainError(f"The state {name!r} asks Lambda to run no function, so it takes no --call.")
        if states[name].integration is Integration.RESULT and name in waits:
            raise ColdchainError(f"The state {name!r} has both a --call and a --wait. Keep one.")
    callers = {}
    for name, state in states.items():
        only_waits = state.integration is Integration.RESULT and name in waits
        if state.kind == "Task" and state.integration is not Integration.NO_CALL and not only_waits:
            known = [family for family in (named.get(name), state.function, name) if family in calls]
            if known:
                callers[name] = str(known[0])
    return callers


def _require_call(state: State, callers: dict[str, str], families: list[str]) -> None:
    if state.integration is Integration.TOKEN:
        raise ColdchainError(
            f"The state {state.name!r} waits for a task token, which can come long after its function has ended. "
            f"Give how long the whole state lasts: --wait '{state.name}=1h'."
        )
    if state.name not in callers:
        names = " or ".join(map(repr, filter(None, (state.function, state.name))))
        listed = ", ".join(families[:_MOST_LISTED]) + (", …" if len(families) > _MOST_LISTED else "")
        raise ColdchainError(
            f"The state {state.name!r} has no calls in the profile, which has no family {names}. "
            f"Name its family with --call '{state.name}=FAMILY' or, if it calls no function, give its time with "
            f"--wait '{state.name}=20ms'. The families are: {listed}."
        )


def _misfits(flow: Flow, calls: Mapping[str, int]) -> list[str]:
    """The first, if there is any."""
    for family, expected in flow.expected_calls.items():
        if abs(expected - calls[family]) > _COUNT_TOLERANCE * calls[family] + 2:
            return [
                f"The counts do not fit the definition: {family!r} has {calls[family]:,} calls where the others imply "
                f"{expected:,.0f}. Retries or other callers may be among them, so check the chances."
            ]
    return []


def _waits(states: dict[str, State], given: dict[str, Amount]) -> dict[str, int]:
    waits = {state.name: state.wait for state in states.values() if state.kind == "Wait" and state.wait is not None}
    for name, time in given.items():
        _require_state(name, states, "Wait", "Task")
        waits[name] = TIME.parse(time, MICROSECONDS, f"wait {name}")
    open_ended = [state.name for state in states.values() if state.kind == "Wait" and state.name not in waits]
    if open_ended:
        raise ColdchainError(
            f"The state {open_ended[0]!r} waits for a time that its input sets. Give it: --wait '{open_ended[0]}=5s'."
        )
    return waits


def _given_ratios(states: dict[str, State], recipe: Recipe) -> dict[Unknown, float]:
    given: dict[Unknown, float] = {}
    branches = {
        ":".join(branch): branch for state in states.values() if state.kind == "Choice" for branch in ratios_of(state)
    }
    for name, chance in (recipe.branch or {}).items():
        if name not in branches:
            raise unknown("branch (write STATE:NEXT)", name, branches)
        if not 0 <= chance <= 1:
            raise ColdchainError(f"The chance of {name!r} must be from 0 to 1, not {chance:g}.")
        given[branches[name]] = chance
    for name, width in (recipe.map_width or {}).items():
        _require_state(name, states, "Map")
        if not 0 <= width <= limits.JOB_SIZE:
            raise ColdchainError(f"The width of {name!r} must be from 0 to {limits.JOB_SIZE:,}, not {width:g}.")
        given[name, ITEMS] = width
    return given


def _require_state(name: str, states: dict[str, State], *kinds: str) -> None:
    if name not in states or states[name].kind not in kinds:
        fitting = [state.name for state in states.values() if state.kind in kinds]
        raise unknown(f"{' or '.join(kinds)} state", name, fitting)


def _reached(
    machine: StateMachine,
    states: dict[str, State],
    given: dict[Unknown, float],
    solved: dict[Unknown, float],
    ratios: dict[Unknown, float],
) -> dict[str, State]:
    """The states that an execution can reach. Their `ratios` are filled in on the way."""
    queue = [machine.start]
    reached: dict[str, State] = {}
    for name in queue:
        if name in reached:
            continue
        state = reached[name] = states[name]
        ratios |= _settled(state, given, solved)
        queue += [successor for successor in state.successors if ratios.get((name, successor), 1) > 0]
        queue += [nested.start for nested in state.machines if ratios.get((name, ITEMS), 1) > 0]
    return reached


def _settled(state: State, given: dict[Unknown, float], solved: dict[Unknown, float]) -> dict[Unknown, float]:
    """The user's, and the rest of a Choice's chance shared as the counts say."""
    own = {unknown: given[unknown] for unknown in ratios_of(state) if unknown in given}
    rest = [unknown for unknown in ratios_of(state) if unknown not in given]
    if state.kind == "Map" and rest:
        if rest[0] not in solved:
            raise ColdchainError(
                f"The call counts do not settle the width of {state.name!r}. Give it: --map-width '{state.name}=10'."
            )
        return {rest[0]: solved[rest[0]]}
    if state.kind != "Choice":
        return own
    left = 1 - sum(own.values())
    if left < -1e-6 or (left > 1e-6 and not rest):
        raise ColdchainError(f"The chances of {state.name!r} add up to {1 - left:g}, not 1.")
    if left <= 1e-6 or len(rest) == 1:
        return own | dict.fromkeys(rest, max(left, 0) * (left > 1e-6))
    total = sum(solved.get(branch, 0) for branch in rest)
    if total == 0 or not all(branch in solved for branch in rest):
        open_branch = next((branch for branch in rest if branch not in solved), rest[0])
        raise ColdchainError(
            f"The call counts do not settle the chances of {state.name!r}, which leads to "
            f"{', '.join(state.successors)}. Give them, as in --branch '{':'.join(open_branch)}=0.5'."
        )
    return own | {branch: left * solved[branch] / total * (solved[branch] > 1e-7) for branch in rest}


def _require_ends(machine: StateMachine, ratios: dict[Unknown, float]) -> None:
    graph = nx.DiGraph(
        (state.name, name)
        for state in machine.states.values()
        for name in state.successors
        if ratios.get((state.name, name), 1) > 0
    )
    graph.add_node(machine.start)
    reached = graph.subgraph({machine.start, *nx.descendants(graph, machine.start)})
    for loop in nx.attracting_components(reached):
        stuck = sorted(
            (name for name in loop if machine.states[name].successors),
            key=lambda name: (machine.states[name].kind != "Choice", name),
        )
        if stuck:
            raise ColdchainError(
                f"The loop through the state {stuck[0]!r} cannot end. Give a way out of it some chance."
            )
    for name in reached:
        for nested in machine.states[name].machines if ratios.get((name, ITEMS), 1) > 0 else ():
            _require_ends(nested, ratios)
