"""What of a definition the executions that are drawn from it leave out."""

from collections.abc import Iterator

from generators.workflows.definition import Integration, State, StateMachine
from generators.workflows.flow import ITEMS
from generators.workflows.plan import WorkflowPlan

_MOST_NAMED, _MOST_STATES = 3, 50


def workflow_doubts(plan: WorkflowPlan) -> Iterator[str]:
    machines = [plan.machine, *(nested for state in plan.states for nested in state.machines)]
    if plan.ignored:
        yield _ignored(plan)
    strange = [f"{field} in {state.name!r}" for state in plan.states for field in state.strange_fields]
    strange += [f"{field} beside StartAt" for machine in machines for field in machine.strange_fields]
    if strange:
        yield f"The workflow has fields that coldchain does not know, and ignores: {_some(strange)}."
    if any(machine.is_express for machine in machines):
        yield (
            "This is an Express workflow, or has such children. The prices and the overhead in aws-step-functions are "
            "those of Standard workflows, and do not apply."
        )
    queued = [repr(state.name) for state in plan.states if state.integration is Integration.ACCEPTANCE]
    if queued:
        yield (
            f"The workflow does not wait for the asynchronous calls of {_some(queued)}, so they are left out, and "
            "their load and cost with them. Simulate those functions with `generate --replay`."
        )
    untimed = [repr(name) for name in plan.untimed if plan.reached[name].integration is Integration.NO_CALL]
    if untimed:
        yield (
            f"No function runs within {_some(untimed)}, so only the platform's overhead is counted there. "
            "Give the time that Lambda takes to answer with --wait STATE=20ms."
        )
    outlasted = [repr(state.name) for state in plan.states if _works_beside_a_fail(state, plan)]
    if outlasted:
        yield (
            f"After a Fail within {_some(outlasted)}, what has begun beside it runs to its end. AWS stops that at "
            "once, so executions that fail come out too long."
        )
    yield from plan.misfits


def _ignored(plan: WorkflowPlan) -> str:
    phrases = []
    for what in plan.ignored:
        states = [repr(state.name) for state in plan.machine.all_states() if what in state.ignored]
        whole = ["the whole workflow"] if what in plan.machine.ignored else []
        phrases.append(f"{what} in {_some([*whole, *states], _MOST_STATES)}")
    text = f"No input is read and no task holds a failure, so the workflow's {' and '.join(plan.ignored)} are ignored"
    advice = " A platform can give each function its `timeout`, `retries` and `backoff`, under [families.NAME]."
    return f"{text}: {'; '.join(phrases)}.{advice if {'retries', 'timeouts'} & set(plan.ignored) else ''}"


def _works_beside_a_fail(state: State, plan: WorkflowPlan) -> bool:
    at_once = min(state.at_once, plan.ratios[state.name, ITEMS]) if state.kind == "Map" else len(state.machines)
    return at_once > 1 and any(_reaches_a_fail(nested, plan) for nested in state.machines)


def _reaches_a_fail(machine: StateMachine, plan: WorkflowPlan) -> bool:
    return any(state.kind == "Fail" and state.name in plan.reached for state in machine.all_states())


def _some(names: list[str], most: int = _MOST_NAMED) -> str:
    more = f" and {len(names) - most:,} more" if len(names) > most else ""
    return ", ".join(names[:most]) + more
