"""A user's rule named as `file.py:Class`. It carries its source, so a Dask worker needs no copy of the file."""

import ast
import inspect
import re
import sys
import types
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Self

from coldchain.errors import ColdchainError, unknown
from coldchain.simulator.plugins.guarded import failure

_NAMED = re.compile(r"(.*\.py):(\w+)\s*(\(.*\))?", re.IGNORECASE | re.DOTALL)


@dataclass(frozen=True)
class RuleFile:
    path: str
    name: str
    source: bytes
    arguments: tuple[tuple[str, Any], ...] = ()

    @classmethod
    def named(cls, text: str, folder: Path, form: str = "rule as FILE.py:CLASS") -> Self:
        """Its parameters may follow, as in `mine.py:Mine(depth=2)`."""
        found = _NAMED.fullmatch(text)
        if not (found and found[2].isidentifier()):
            raise ColdchainError(f"Name your own {form}, not {text!r}.")
        path = str(folder / found[1])
        if not Path(path).is_file():
            raise ColdchainError(f"The {'policy ' if form.startswith('rule') else ''}file {path} does not exist.")
        return cls(path, found[2], Path(path).read_bytes(), _arguments(found[3] or "()"))

    @property
    def label(self) -> str:
        return with_arguments(self.name, dict(self.arguments))

    def load(self) -> type[Any]:
        classes = {name: value for name, value in _members(self.path, self.source).items() if isinstance(value, type)}
        if self.name not in classes:
            raise unknown(f"class in {self.path}:", self.name, classes)
        return classes[self.name]

    def made(self) -> Any:
        """The class or, if it has parameters, an object of it."""
        return configured(self.load(), dict(self.arguments)) if self.arguments else self.load()

    def function(self) -> Callable[..., Any]:
        functions = {
            name: value for name, value in _members(self.path, self.source).items() if inspect.isfunction(value)
        }
        if self.name not in functions or self.arguments:
            raise unknown(f"function in {self.path}:", self.label, functions)
        return functions[self.name]


def with_arguments(name: str, arguments: Mapping[str, Any]) -> str:
    return f"{name}({', '.join(f'{key}={value!r}' for key, value in arguments.items())})" if arguments else name


def configured(rule: type[Any], arguments: Mapping[str, Any]) -> Any:
    """Each argument goes to the constructor or, if that does not take it, replaces an attribute of the class."""
    parameters = inspect.signature(rule).parameters
    takes_any = any(one.kind is one.VAR_KEYWORD for one in parameters.values())
    attributes = [name for name in dir(rule) if not name.startswith("_") and not callable(getattr(rule, name))]
    given = {key: value for key, value in arguments.items() if takes_any or key in parameters}
    strangers = [key for key in arguments if key not in given and key not in attributes]
    if strangers:
        if not (parameters or attributes):
            raise ColdchainError(f"{rule.__name__} has no parameter {strangers[0]!r}, nor any other.")
        raise unknown(f"parameter of {rule.__name__}:", strangers[0], [*parameters, *attributes])
    try:
        made = rule(**given)
        for key in arguments.keys() - given.keys():
            setattr(made, key, arguments[key])
    except (Exception, SystemExit) as error:
        raise failure(f"Making {rule.__name__}", error) from error
    return made


def _arguments(text: str) -> tuple[tuple[str, Any], ...]:
    try:
        call = ast.parse(f"rule{text}", mode="eval").body
        if isinstance(call, ast.Call) and isinstance(call.func, ast.Name) and not call.args:
            return tuple((str(keyword.arg), ast.literal_eval(keyword.value)) for keyword in call.keywords)
    except (SyntaxError, ValueError, TypeError):
        pass
    raise ColdchainError(f"Write a rule's parameters like (depth=2, window='5s'), not {text}.")


def _members(path: str, source: bytes) -> dict[str, Any]:
    """Run afresh each time, so that nothing a rule keeps in its module outlives a run."""
    module = types.ModuleType(f"_coldchain_policy_{abs(hash(source))}")
    module.__file__ = path
    sys.modules[module.__name__] = module  # dataclasses look their module up
    try:
        exec(compile(source, path, "exec"), module.__dict__)
    except (Exception, SystemExit) as error:
        raise failure(f"Loading {path}", error) from error
    return vars(module)
