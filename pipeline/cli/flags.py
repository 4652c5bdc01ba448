"""Turns declared options into Typer's flags, and what was typed back into keywords."""

import inspect
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import wraps
from typing import Annotated, Any, get_args, get_origin

import typer
from pydantic.fields import FieldInfo

from coldchain.errors import ColdchainError
from coldchain.keywords import Help, help_of
from coldchain.strict import Strict


def flag(text: str, *names: str, panel: str | None = None, metavar: str | None = None) -> Any:
    return typer.Option(*names, help=text, rich_help_panel=panel, metavar=metavar, show_default=False)


@dataclass(frozen=True)
class Flags:
    """Marks a command's parameter that stands for a model's options. It gets those that were typed, as a dict."""

    model: type[Strict]
    but: tuple[str, ...] = ()

    def parameters(self) -> Iterator[inspect.Parameter]:
        for name, field, note in self._options():
            kind, typed = _kind_of(field), _flag_of(name, note)
            if kind is bool and field.default:
                typed += f"/--no-{typed[2:]}"
            option = flag(note.text, typed, panel=note.group, metavar=note.metavar)
            yield inspect.Parameter(
                name, inspect.Parameter.KEYWORD_ONLY, default=None, annotation=Annotated[kind | None, option]
            )

    def take(self, typed: dict[str, Any]) -> dict[str, Any]:
        given = {}
        for name, _, note in self._options():
            value = typed.pop(name)
            if value not in (None, []):
                given[name] = _pairs(_flag_of(name, note), value, note) if note.example else value
        return given

    def _options(self) -> list[tuple[str, FieldInfo, Help]]:
        fields = self.model.model_fields.items()
        return [(name, field, note) for name, field in fields if (note := help_of(field)) and name not in self.but]


def with_flags(command: Callable[..., None]) -> Callable[..., None]:
    """Show Typer each option of a `Flags` parameter as a flag of its own, and gather them again for the command."""
    parameters: list[inspect.Parameter] = []
    groups = {}
    for name, parameter in inspect.signature(command).parameters.items():
        mark = get_args(parameter.annotation)[-1]
        if isinstance(mark, Flags):
            groups[name] = mark
            parameters += mark.parameters()
        else:
            parameters.append(parameter.replace(kind=parameter.KEYWORD_ONLY))

    @wraps(command)
    def gathered(**typed: Any) -> None:
        filled = {name: group.take(typed) for name, group in groups.items()}
        command(**typed, **filled)

    gathered.__dict__["__signature__"] = inspect.Signature(parameters)
    gathered.__annotations__ = {parameter.name: parameter.annotation for parameter in parameters}
    return gathered


def _flag_of(name: str, note: Help) -> str:
    return note.flag or f"--{name.replace('_', '-')}"


def _kind_of(field: FieldInfo) -> Any:
    """What is typed is text, unless the option takes only a switch or a number. A dict or a tuple is repeated."""
    kinds = {get_origin(field.annotation) or field.annotation, *get_args(field.annotation)}
    if {dict, tuple} & {get_origin(kind) or kind for kind in kinds}:
        return list[str]
    return next((kind for kind in (str, bool, float, int) if kind in kinds), str)


def _pairs(name: str, typed: list[str], note: Help) -> dict[str, str]:
    pairs: dict[str, str] = {}
    for pair in typed:
        left, equals, right = pair.partition("=")
        if not equals or left in pairs:
            key = str(note.metavar).partition("=")[0].partition(":")[0].lower()
            raise ColdchainError(f"{name} {pair}: give each {key} once, like {name} {note.example}.")
        pairs[left] = right
    return pairs
