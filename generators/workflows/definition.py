"""A Step Functions definition, reduced to what decides which calls an execution makes."""

import json
import re
from collections.abc import Iterator
from dataclasses import dataclass
from enum import Enum, auto
from functools import cached_property
from typing import Any

from coldchain import limits
from coldchain.errors import ColdchainError, blaming, unknown
from coldchain.units import SECOND

WORKFLOW_TYPE = "type"  # AWS keeps it beside the definition, and a recipe within it
_KINDS = ("Task", "Parallel", "Map", "Choice", "Wait", "Pass", "Succeed", "Fail")
_ITEMS_AT_ONCE = {"INLINE": 40, "DISTRIBUTED": 10_000}  # the most that AWS runs, by a Map's mode
_LONGEST_WAIT = 99_999_999  # seconds, as AWS allows
# Every field is read, or bears only on the data that states pass on, or is said to be ignored.
_READ = (
    "Type Next End Choices Default Resource Parameters Arguments Branches ItemProcessor Iterator MaxConcurrency "
    "Seconds SecondsPath Timestamp TimestampPath"
)
_ONLY_DATA = (
    "Comment Version QueryLanguage InputPath OutputPath Output Assign Result ResultPath ResultSelector Items ItemsPath "
    "ItemSelector Label Credentials Error ErrorPath Cause CausePath"
)
_IGNORED = {
    "Retry": "retries",
    "Catch": "error handlers",
    **dict.fromkeys(("TimeoutSeconds", "TimeoutSecondsPath", "HeartbeatSeconds", "HeartbeatSecondsPath"), "timeouts"),
    "ItemBatcher": "batches of items",
    "MaxConcurrencyPath": "limits on concurrency that the input sets",
    **dict.fromkeys(("ItemReader", "ResultWriter"), "times to read and write items"),
    **{
        f"ToleratedFailure{end}": "tolerated failures" for end in ("Count", "CountPath", "Percentage", "PercentagePath")
    },
}
_STATE_FIELDS = {*_READ.split(), *_ONLY_DATA.split(), *_IGNORED}
_MACHINE_FIELDS = {"StartAt", "States", "ProcessorConfig", WORKFLOW_TYPE, *_ONLY_DATA.split(), "TimeoutSeconds"}


class Integration(Enum):
    """What a Task waits for."""

    RESULT = auto()  # of its function, or of another service
    TOKEN = auto()  # a callback, which comes some time after its function was called
    ACCEPTANCE = auto()  # only that Lambda has queued the call
    NO_CALL = auto()  # Lambda's answer to a request that runs no function


@dataclass(frozen=True)
class State:
    name: str
    kind: str
    successors: tuple[str, ...]  # none if it ends its machine; several only for a Choice
    machines: "tuple[StateMachine, ...]"  # a Parallel's branches, or a Map's one
    function: str | None
    integration: Integration
    wait: int | None  # in microseconds, where the definition says
    at_once: int  # a Map's limit on items in progress
    ignored: tuple[str, ...]
    strange_fields: tuple[str, ...]

    @cached_property
    def can_fail(self) -> bool:
        return self.kind == "Fail" or any(machine.can_fail for machine in self.machines)


@dataclass(frozen=True)
class StateMachine:
    start: str
    states: dict[str, State]
    is_express: bool
    ignored: tuple[str, ...]
    strange_fields: tuple[str, ...]

    @cached_property
    def can_fail(self) -> bool:
        return any(state.can_fail for state in self.states.values())

    def all_states(self) -> Iterator[State]:
        """Nested ones too."""
        for state in self.states.values():
            yield state
            for machine in state.machines:
                yield from machine.all_states()


def read_definition(text: str) -> StateMachine:
    with blaming("The workflow"):
        try:
            machine = _machine(json.loads(text))
        except (AttributeError, KeyError, TypeError) as error:
            raise ColdchainError(f"A field is missing or wrong ({error}).") from error
    names = set[str]()
    for state in machine.all_states():
        if state.name in names:
            raise ColdchainError(f"Two states are called {state.name!r}. Step Functions refuses that too.")
        names.add(state.name)
    return machine


def _machine(document: Any) -> StateMachine:
    if not (isinstance(document, dict) and "StartAt" in document and isinstance(document.get("States"), dict)):
        raise ColdchainError(
            "It is not in the Amazon States Language: a machine needs StartAt and States. "
            "Of a template, save the state machine's Definition alone."
        )
    states = {name: _state(name, fields) for name, fields in document["States"].items()}
    # States that only an error handler leads to are left out.
    queue = [str(document["StartAt"])]
    reached: dict[str, State] = {}
    for name in queue:
        if name not in states:
            raise unknown("state", name, states)
        if name not in reached:
            reached[name] = states[name]
            queue += states[name].successors
    limits.require_within("States and branches in a workflow", len(reached), limits.WORKFLOW_PARTS)
    execution_type = document.get(WORKFLOW_TYPE) or document.get("ProcessorConfig", {}).get("ExecutionType")
    strange = tuple(key for key in document if key not in _MACHINE_FIELDS)
    return StateMachine(queue[0], reached, execution_type == "EXPRESS", _ignored(document), strange)


def _state(name: str, fields: dict[str, Any]) -> State:
    kind = fields.get("Type")
    if kind not in _KINDS:
        raise ColdchainError(f"The state {name!r} has the Type {kind!r}, which is not one of {', '.join(_KINDS)}.")
    targets = [*(rule["Next"] for rule in fields.get("Choices", ())), fields.get("Default"), fields.get("Next")]
    successors = tuple(dict.fromkeys(str(target) for target in targets if target is not None))
    if not (successors or fields.get("End") or kind in ("Succeed", "Fail")):
        raise ColdchainError(f"The state {name!r} has neither Next nor End.")
    if len(successors) > 1 and kind != "Choice":
        raise ColdchainError(f"The state {name!r} leads to several others, which only a Choice may.")
    nested = [fields.get("ItemProcessor") or fields.get("Iterator")] if kind == "Map" else fields.get("Branches", [])
    machines = tuple(map(_machine, nested))
    return State(
        name,
        kind,
        successors,
        machines,
        *_lambda_request(fields),
        _wait(name, fields.get("Seconds")),
        _items_at_once(name, fields.get("MaxConcurrency"), nested[0]) if kind == "Map" else 0,
        _ignored(fields),
        tuple(key for key in fields if key not in _STATE_FIELDS),
    )


def _ignored(fields: dict[str, Any]) -> tuple[str, ...]:
    ignored = [what for key, what in _IGNORED.items() if fields.get(key)]
    if not isinstance(fields.get("MaxConcurrency", 0), int | float):
        ignored.append(_IGNORED["MaxConcurrencyPath"])
    arguments = _arguments(fields)
    if "InvocationType.$" in arguments or "{" in str(arguments.get("InvocationType")):
        ignored.append("invocation types that the input sets")
    return tuple(ignored)


def _wait(name: str, seconds: Any) -> int | None:
    if not isinstance(seconds, int | float):
        return None
    if not 0 <= seconds <= _LONGEST_WAIT:
        raise ColdchainError(f"The Seconds of {name!r} must be from 0 to {_LONGEST_WAIT:,}.")
    return round(seconds * SECOND)


def _items_at_once(name: str, limit: Any, processor: Any) -> int:
    mode = processor.get("ProcessorConfig", {}).get("Mode", "INLINE")
    if mode not in _ITEMS_AT_ONCE:
        raise ColdchainError(f"The Mode of {name!r} is {mode!r:.40}. It must be INLINE or DISTRIBUTED.")
    if not isinstance(limit, int | float) or limit == 0:
        return _ITEMS_AT_ONCE[mode]
    if limit < 0 or limit % 1 != 0:
        raise ColdchainError(f"The MaxConcurrency of {name!r} must be a whole number, from 0.")
    return min(int(limit), _ITEMS_AT_ONCE[mode])


def _arguments(fields: dict[str, Any]) -> dict[str, Any]:
    arguments = fields.get("Parameters") or fields.get("Arguments")
    return arguments if isinstance(arguments, dict) else {}


def _lambda_request(fields: dict[str, Any]) -> tuple[str | None, Integration]:
    """The function that it names, if any, and what it waits for."""
    resource, arguments = str(fields.get("Resource")), _arguments(fields)
    api = re.search(r":states:::(?:aws-sdk:)?([\w-]+):(\w+)", resource)
    if api and api[1] != "lambda":
        return None, Integration.RESULT
    function = _function_in(arguments.get("FunctionName") or fields.get("Resource"))
    if resource.endswith(".waitForTaskToken"):
        return function, Integration.TOKEN
    if (api and not api[2].startswith("invoke")) or arguments.get("InvocationType") == "DryRun":
        return None, Integration.NO_CALL
    if (api and api[2] == "invokeAsync") or arguments.get("InvocationType") == "Event":
        return function, Integration.ACCEPTANCE
    return function, Integration.RESULT


def _function_in(address: Any) -> str | None:
    """Of an ARN or a name. What a template or the input fills in is no name."""
    in_arn = re.search(r":function:([\w.-]+)(?:[:'\"]|$)", str(address))
    if in_arn:
        return in_arn[1]
    is_name = isinstance(address, str) and not re.match(r"arn:|[$]?\{", address)
    return address.partition(":")[0] if is_name else None
