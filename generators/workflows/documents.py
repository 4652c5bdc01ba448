"""A definition's file or dict → the JSON text that a recipe stores, so that the instance remakes without it."""

import json
from collections import Counter
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any

import yaml

from coldchain import limits
from coldchain.errors import ColdchainError, blaming
from generators.workflows.definition import WORKFLOW_TYPE, read_definition

_MOST_YAML_BYTES = 1 << 20  # as AWS allows. The parser takes seconds for each MiB.
_MOST_CHARACTERS = 1 << 25  # with every alias written out


class _Loader(yaml.SafeLoader):
    """Reads as JSON would: a state called `No` or `2024-03-01` keeps its name."""

    def construct_mapping(self, node: yaml.MappingNode, deep: bool = False) -> dict[Any, Any]:
        _refuse_repeats(key.value for key, _ in node.value if isinstance(key, yaml.ScalarNode))
        return super().construct_mapping(node, deep)


def _flag_or_text(loader: _Loader, node: yaml.ScalarNode) -> bool | str:
    return {"true": True, "false": False}.get(node.value.lower(), str(node.value))


def _template_function(loader: _Loader, name: str, node: yaml.Node) -> dict[str, Any]:
    """CloudFormation's `!GetAtt Price.Arn`, as its JSON has it."""
    return {f"Fn::{name}": node.value if isinstance(node, yaml.ScalarNode) else None}


_Loader.add_constructor("tag:yaml.org,2002:bool", _flag_or_text)
_Loader.add_constructor("tag:yaml.org,2002:timestamp", _flag_or_text)
_Loader.add_multi_constructor("!", _template_function)


def definition_text(source: object, folder: Path = Path()) -> str:
    if isinstance(source, Mapping):
        return _checked_text(source)
    path = folder / str(source)
    with blaming(path):
        return _checked_text(_read_yaml(path) if path.suffix.lower() in (".yaml", ".yml") else _read_json(path))


def _read_json(path: Path) -> Any:
    try:
        return json.loads(path.read_bytes(), object_pairs_hook=_object_of)
    except json.JSONDecodeError as error:
        raise ColdchainError(
            f"Line {error.lineno} is not valid JSON: {error.msg}. If this is YAML, end its name in .yaml."
        ) from error


def _read_yaml(path: Path) -> Any:
    limits.require_within("Bytes in a YAML definition", path.stat().st_size, _MOST_YAML_BYTES)
    try:
        return yaml.load(path.read_bytes(), _Loader)
    except yaml.YAMLError as error:
        mark = getattr(error, "problem_mark", None)
        where = f"Line {mark.line + 1}" if mark else "This"
        raise ColdchainError(f"{where} is not valid YAML: {getattr(error, 'problem', error)!s:.200}.") from error


def _object_of(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    fields = dict(pairs)
    if len(fields) < len(pairs):
        _refuse_repeats(key for key, _ in pairs)
    return fields


def _refuse_repeats(keys: Iterable[str]) -> None:
    for key, count in Counter(keys).items():
        if count > 1 and key != "Comment":
            raise ColdchainError(f"{key!r} is given twice in one place. Keep one.")


def _checked_text(document: Any) -> str:
    if isinstance(document, Mapping) and isinstance(document.get("definition"), str):  # from describe-state-machine
        described, document = document, json.loads(document["definition"], object_pairs_hook=_object_of)
        if isinstance(document, dict) and str(described.get("type")).upper() == "EXPRESS":
            document[WORKFLOW_TYPE] = "EXPRESS"
    pieces, length = [], 0
    for piece in json.JSONEncoder(ensure_ascii=False, skipkeys=True, default=str).iterencode(document):
        pieces.append(piece)
        length += len(piece)
        limits.require_within("Characters in a definition", length, _MOST_CHARACTERS)
    text = "".join(pieces)
    read_definition(text)
    return text
