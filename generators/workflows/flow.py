"""The chance of each branch and the width of each Map, from how often each function was called.

Flow is conserved: a state is left as often as it is entered. With the counts, that is a system of linear equations.
"""

from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass

import numpy as np
from scipy import sparse
from scipy.linalg import lstsq, null_space
from scipy.optimize import nnls
from scipy.sparse.linalg import splu

from coldchain import limits
from coldchain.arrays import Floats
from coldchain.errors import ColdchainError
from generators.workflows.definition import State, StateMachine

# A state's visits, the flow along a Choice's branch (state, successor), a Map's items (state, ITEMS), or the visits
# that end in a Fail (state, ITEMS, "failed").
Unknown = tuple[str, ...]
Terms = list[tuple[Unknown, float]]
ITEMS = ""
EXECUTIONS: Unknown = ()
_STRICT = 1e5  # the weight of conservation, beside that of the counts, which a log's ragged ends can upset
# Up to here the system is solved as it stands. Reducing it would move the last digits of released recipes' arrivals.
_FEW_UNKNOWNS = 250


@dataclass(frozen=True)
class Flow:
    executions: float | None  # if the counts settle them
    ratios: dict[Unknown, float]  # to its state's visits, for each branch or Map that the counts settle
    expected_calls: dict[str, float]  # by family


def solve_flow(
    machine: StateMachine, families: Mapping[str, str], calls: Mapping[str, int], given: Mapping[Unknown, float]
) -> Flow:
    """`families` is by state, `calls` by family, and `given` holds the ratios that are already fixed."""
    states = {state.name: state for state in machine.all_states()}
    open_ratios = [unknown for state in states.values() for unknown in ratios_of(state)]
    unknowns = [EXECUTIONS, *((name,) for name in states), *open_ratios]
    limits.require_within("States and branches in a workflow", len(unknowns), limits.WORKFLOW_PARTS)
    unknowns += [(name, ITEMS, "failed") for name, state in states.items() if _can_fail_twice(state)]
    column = {unknown: number for number, unknown in enumerate(unknowns)}

    laws = list(_conservation(machine, EXECUTIONS))
    is_inflow = np.array([is_inflow for is_inflow, _ in laws])
    rows = [terms for _, terms in laws]
    for unknown, ratio in given.items():
        if _all_items_begin(states[unknown[0]], ratio):
            rows.append([(unknown, 1), (unknown[:1], -ratio)])
    counted: dict[str, Terms] = {family: [] for family in calls}
    for state, family in families.items():
        counted[family].append(((state,), 1))
    system, scale = _matrix([*rows, *counted.values()], column), max(calls.values(), default=1)
    weights = np.array([_STRICT] * len(rows) + [1] * len(counted))
    wanted = np.array([0] * len(rows) + [calls[family] / scale for family in counted])
    if len(unknowns) <= _FEW_UNKNOWNS:
        flow = nnls(system * weights[:, None], wanted, maxiter=50 * len(unknowns))[0]
        freedom = null_space(system)
    else:
        flow, freedom = _solve_reduced(system, weights, wanted, np.flatnonzero(is_inflow))

    ratios = {}
    for unknown in open_ratios:
        part, whole = column[unknown], column[unknown[:1]]
        ratio = flow[part] / flow[whole] if flow[whole] > 1e-9 else 0.0
        misfits = np.append(freedom[part] - ratio * freedom[whole], flow[part] - ratio * flow[whole])
        if np.abs(misfits).max() < 1e-6 and _all_items_begin(states[unknown[0]], ratio + 1e-3):
            ratios[unknown] = float(ratio)
    executions = float(flow[0] * scale) if np.abs(freedom[0]).max(initial=0) < 1e-6 else None
    return Flow(executions, ratios, dict(zip(counted, (system[len(rows) :] @ flow * scale).tolist(), strict=True)))


def ratios_of(state: State) -> list[Unknown]:
    if state.kind == "Choice":
        return [(state.name, successor) for successor in state.successors]
    return [(state.name, ITEMS)] if state.kind == "Map" else []


def _all_items_begin(state: State, width: float) -> bool:
    """Otherwise a Fail stops those that have not, and the calls no longer grow with the width."""
    return not (state.kind == "Map" and state.can_fail and width > state.at_once)


def _can_fail_twice(state: State) -> bool:
    """In one visit. Then its Fails do not count the visits that fail."""
    return (state.kind == "Map" and state.can_fail) or sum(branch.can_fail for branch in state.machines) > 1


def _failed_visits(state: State) -> list[Unknown]:
    """What adds up to them."""
    if state.kind == "Fail":
        return [(state.name,)]
    if _can_fail_twice(state):
        return [(state.name, ITEMS, "failed")]
    return [part for branch in state.machines for inner in branch.states.values() for part in _failed_visits(inner)]


def _conservation(machine: StateMachine, entries: Unknown) -> Iterator[tuple[bool, Terms]]:
    """Sums that must be 0, and whether each is the one that gives a state's visits."""
    inflow: dict[str, Terms] = {name: [((name,), -1)] for name in machine.states}
    inflow[machine.start].append((entries, 1))
    for state in machine.states.values():
        if state.kind == "Choice":
            yield False, [((state.name,), -1), *((branch, 1) for branch in ratios_of(state))]
            for branch in ratios_of(state):
                inflow[branch[1]].append((branch, 1))
        elif state.successors:
            inflow[state.successors[0]] += [((state.name,), 1), *((part, -1) for part in _failed_visits(state))]
        for nested in state.machines:
            yield from _conservation(nested, (state.name, ITEMS) if state.kind == "Map" else (state.name,))
    yield from ((True, terms) for terms in inflow.values())


def _matrix(rows: list[Terms], column: Mapping[Unknown, int]) -> Floats:
    matrix = np.zeros((len(rows), len(column)))
    for row, terms in zip(matrix, rows, strict=True):
        for unknown, coefficient in terms:
            row[column[unknown]] += coefficient
    return matrix


def _solve_reduced(system: Floats, weights: Floats, wanted: Floats, inflows: Iterable[int]) -> tuple[Floats, Floats]:
    """The flow, and a change of it that the system leaves free. Visits are first put in terms of the rest."""
    inflow_rows = list(inflows)
    visits = np.arange(1, len(inflow_rows) + 1)
    rest, other_rows = np.delete(np.arange(system.shape[1]), visits), np.delete(np.arange(len(system)), inflow_rows)
    whole = sparse.csr_array(system)
    basis = np.zeros((system.shape[1], len(rest)))
    basis[rest] = np.eye(len(rest))
    try:
        basis[visits] = -splu(whole[inflow_rows][:, visits].tocsc()).solve(whole[inflow_rows][:, rest].toarray())
    except RuntimeError as error:
        raise ColdchainError("The workflow has a loop with no Choice in it, which cannot end.") from error
    reduced = whole[other_rows] @ basis
    weighted: Floats = np.asarray(reduced) * weights[other_rows, None]
    # What is left of a random change, less all that the system would notice, is free. It stands for all such changes.
    change = np.random.default_rng(0).standard_normal(len(rest))
    sides = np.column_stack([wanted[other_rows], weighted @ change])
    flow, noticed = lstsq(weighted, sides, cond=1e-13, lapack_driver="gelsy")[0].T
    if flow.min() < -1e-9:
        flow = nnls(weighted, wanted[other_rows], maxiter=50 * len(rest))[0]
    return basis @ flow.clip(0), (basis @ (change - noticed))[:, None]
