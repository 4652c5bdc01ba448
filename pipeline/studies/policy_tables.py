"""A study's `policies`. A table among them sets, or sweeps, the parameters of a user's rule."""

from collections.abc import Mapping
from dataclasses import replace
from itertools import product
from math import prod
from pathlib import Path
from typing import Any

from coldchain import limits
from coldchain.errors import ColdchainError
from coldchain.simulator.plugins.rule_files import RuleFile, configured, with_arguments
from coldchain.simulator.policy import Part, Policy, as_policies, split_parts
from pipeline.studies.lists import MOST_VARIANTS, distinct

# By policy's name: its `rule`, which is that name with no parameters, and the `values` of those that are swept.
Parameters = dict[str, dict[str, Any]]


def read_policies(entries: list[Any], folder: Path) -> tuple[list[Policy], Parameters]:
    found, parameters = [], Parameters()
    for entry in entries:
        if isinstance(entry, Mapping):
            variants = _variants(dict(entry), folder)
            found += [policy for policy, _ in variants]
            parameters |= {policy.name: own for policy, own in variants if own["values"]}
        else:
            found.append(entry)
    return as_policies(found, folder), parameters


def _variants(table: dict[str, Any], folder: Path) -> list[tuple[Policy, dict[str, Any]]]:
    if "policy" not in table:
        raise ColdchainError(
            'A table among the policies needs a `policy`, as in { policy = "mine.py:Mine", depth = 2 }.'
        )
    name, parts = table.pop("name", None), split_parts(table.pop("policy"), folder)
    plain, own = Policy(*parts, name=name), [part for part in parts if not isinstance(part, str)]
    if not table:
        return [(plain, {"values": {}})]
    if len(own) != 1:
        raise ColdchainError(
            f"{next(iter(table))} would be a parameter of one rule of your own, but {plain.name} has {len(own)}. "
            "Built-in policies take their settings from the platform."
        )
    lists = {key: distinct(list(value)) for key, value in table.items() if isinstance(value, list | tuple | range)}
    limits.require_count(f"Combinations of {plain.name}'s lists", prod(map(len, lists.values())), MOST_VARIANTS)
    variants = []
    for values in product(*lists.values()):
        swept = dict(zip(lists, values, strict=True))
        rule = _set(own[0], table | swept)
        label = with_arguments(plain.name, swept) if name else None
        if label is None and not isinstance(rule, RuleFile):
            label = with_arguments(plain.name, table | swept)
        policy = Policy(*(rule if part is own[0] else part for part in parts), name=label)
        variants.append((policy, {"rule": plain.name, "values": swept}))
    return variants


def _set(rule: Any, arguments: dict[str, Any]) -> Part:
    if isinstance(rule, RuleFile):
        changed = replace(rule, arguments=tuple((dict(rule.arguments) | arguments).items()))
        changed.made()
        return changed
    if not isinstance(rule, type):
        raise ColdchainError("Parameters are set on a rule's class, not on an object that is already made.")
    made: Part = configured(rule, arguments)
    return made
