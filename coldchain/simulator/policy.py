"""A policy: one choice for each decision, named by joining its parts with `+`."""

import os
import re
from dataclasses import dataclass, field
from functools import cache, cached_property
from itertools import product
from pathlib import Path
from typing import Any, Self

from coldchain.errors import ColdchainError, blaming, unknown
from coldchain.platform.model import Platform
from coldchain.simulator.plugins import bridges
from coldchain.simulator.plugins.bases import CustomRule, Eviction, KeepAlive, Order, Placement, Router, Scaler
from coldchain.simulator.plugins.rule_files import RuleFile
from coldchain.simulator.schedulers import openwhisk
from coldchain.simulator.schedulers.rules import (
    activator,
    autoscaler,
    evictions,
    joining,
    keep_alives,
    orders,
    orion,
    placements,
    reuse,
    routers,
    steering,
    waiting,
)
from coldchain.simulator.schedulers.traits import Traits
from coldchain.units import ABSTRACT

# The first part of each decision is its default.
PARTS: dict[str, dict[str, Any]] = {
    "order": {
        "fifo": orders.Fifo,
        "ef": orders.ExistingFirst,
        "sjf": orders.ShortestFirst,
        "sw": orders.SmallestWork,
        "rt": orders.EarliestRelease,
        "critical-path": orders.CriticalPath,
        "learned": orders.LearnedShortest,
        "payoff": orders.Payoff,
        "edf": orders.EarliestDeadline,
    },
    "placement": {
        "first-fit": placements.FirstFit,
        "least-loaded": placements.LeastLoaded,
        "best-fit": placements.BestFit,
    },
    "eviction": {
        "lru": evictions.LeastRecentlyUsed,
        "min-time": evictions.MinTime,
        "min-family": evictions.MinFamily,
        "greedy-dual": evictions.GreedyDual,
    },
    "keep-alive": {"fixed": keep_alives.FixedKeepAlive, "histogram": keep_alives.HistogramKeepAlive},
    "waiting": {
        "nowait": waiting.WaitingRule,
        "wait": waiting.Wait,
        "patient": waiting.Patient,
        "hedge": waiting.Hedge,
    },
    "dependencies": {
        "def": joining.JoiningRule,
        "start": joining.Start,
        "stbr": joining.StartAndBreak,
        "jit": joining.JustInTime,
        "ahead": joining.Ahead,
        "sparing": joining.Sparing,
    },
    "reuse": {"packed": reuse.Packed, "spread": reuse.Spread, "newest": reuse.Newest, "oldest": reuse.Oldest},
    "routing": {
        "usual": steering.Usual,
        "bounded-hash": routers.BoundedHashing,
        "hermod": routers.Hermod,
        "near-inputs": routers.NearInputs,
        "quickest": routers.Quickest,
        "round-robin": routers.RoundRobin,
        "activator": activator.Activator,
    },
    "scaling": {"on-demand": steering.OnDemand, "orion": orion.Orion, "kpa": autoscaler.Autoscaler},
}
# What users extend, and the rule that asks theirs.
CUSTOM: dict[str, tuple[type, Any]] = {
    "order": (Order, bridges.CustomOrder),
    "placement": (Placement, bridges.CustomPlacement),
    "eviction": (Eviction, bridges.CustomEviction),
    "keep-alive": (KeepAlive, bridges.CustomKeepAlive),
    "routing": (Router, bridges.CustomRouter),
    "scaling": (Scaler, bridges.CustomScaler),
}
OPENWHISK_POLICIES: dict[str, Any] = {"ow": openwhisk.PaperOpenWhisk, "openwhisk": openwhisk.OpenWhisk}
_ALIASES = {
    "thrifty": "payoff+greedy-dual+patient+ahead",
    "steady": "payoff+greedy-dual+hedge+sparing+quickest",
    "knative": "fifo+oldest+activator+kpa",
}
_WITH_OPENWHISK = ("scheduler", "eviction", "keep-alive")
_RULE_FILE = re.compile(r"\.py\b", re.IGNORECASE)
_DECISION_OF = {name: decision for decision, parts in PARTS.items() for name in parts}
DEFAULTS = {decision: next(iter(parts)) for decision, parts in PARTS.items()}


_TRAITS = {
    name: getattr(rule, "traits", Traits())
    for parts in (*PARTS.values(), OPENWHISK_POLICIES)
    for name, rule in parts.items()
}


class _DefaultName(str):
    """A default that a platform's own policy replaces. The same name, typed by the user, is not replaced."""


class _DefaultNames(tuple[str, ...]):
    """The same for several."""


DEFAULT_POLICY = _DefaultName("thrifty")
DEFAULT_POLICIES = _DefaultNames(("ow", "ef+wait", "ef+wait+start", "rt+wait+stbr", "thrifty"))

Part = str | CustomRule | type[CustomRule] | RuleFile


@dataclass(frozen=True, init=False)
class Policy:
    """`Policy("ef+wait")`, or with your own rules: `Policy(MyOrder, "wait+jit")`. A rule is a class or an object."""

    name: str
    parts: dict[str, Part] = field(repr=False, compare=False)

    def __init__(self, *parts: Part, name: str | None = None) -> None:
        chosen: dict[str, Part] = {}
        for part in (piece for given in parts for piece in split_parts(given)):
            for decision in _decisions(part):
                if decision in chosen:
                    raise ColdchainError(
                        f"{_label(chosen[decision])} and {_label(part)} both set the {decision}. Keep one."
                    )
                chosen[decision] = part
        if "scheduler" in chosen and chosen.keys() - set(_WITH_OPENWHISK):
            raise ColdchainError(
                f"{chosen['scheduler']} is a whole policy, and takes only an eviction and a keep-alive."
            )
        preset = _ALIASES[str(chosen.pop("preset"))].split("+") if "preset" in chosen else []
        object.__setattr__(self, "parts", DEFAULTS | {_DECISION_OF[part]: part for part in preset} | chosen)
        if self.traits_of("scaling").autoscales and self.traits_of("keep-alive").sets_lifetimes:
            raise ColdchainError(
                f"Knative's autoscaler alone removes environments, so it takes no {_label(self.parts['keep-alive'])}."
            )
        if self.traits.autoscales and self.traits.binds:
            raise ColdchainError(
                f"{self.parts['routing']} makes a task wait for one machine, where Knative's autoscaler may never "
                "start an environment. Keep one."
            )
        object.__setattr__(self, "name", name or _canonical_name(self.parts))

    @cached_property
    def traits(self) -> Traits:
        """Of each kind, the first that any of its parts has."""
        return _combined(tuple(map(self.traits_of, self.parts)))

    def traits_of(self, decision: str) -> Traits:
        """What the part that makes this decision needs."""
        part = self.parts[decision]
        traits: Traits = _TRAITS[part] if isinstance(part, str) else CUSTOM[decision][1].traits
        return traits

    @property
    def is_steered(self) -> bool:
        """Whether it may leave a task waiting that could be placed, or start environments for none."""
        return self.traits.steers

    def chosen_parts(self) -> list[Part]:
        """Those that are no defaults, or else the default order. A rule that makes several decisions comes once."""
        chosen = {id(part): part for decision, part in self.parts.items() if part != DEFAULTS.get(decision)}
        return list(chosen.values()) or [DEFAULTS["order"]]

    @property
    def has_own_rules(self) -> bool:
        return not all(isinstance(part, str) for part in self.parts.values())

    @property
    def is_autoscaled(self) -> bool:
        return self.traits.autoscales

    @classmethod
    def paper(cls) -> list[Self]:
        """The paper's 90 policies, and `ow`."""
        choices = ("fifo ef sjf sw rt", "lru min-time min-family", "nowait wait", "def start stbr")
        return [cls(*parts) for parts in product(*(names.split() for names in choices))] + [cls("ow")]


@cache
def _combined(traits: tuple[Traits, ...]) -> Traits:
    by_kind = zip(zip(*traits, strict=True), Traits(), strict=True)
    return Traits._make(next((one for one in own if one != usual), usual) for own, usual in by_kind)


def as_policies(policies: Any, folder: Path = Path()) -> list[Policy]:
    """One policy or several, each a name, a rule or a Policy. `paper` stands for the paper's 91."""
    single = isinstance(policies, str | type) or not hasattr(policies, "__iter__")
    found: dict[str, Policy] = {}
    for item in [policies] if single else policies:
        is_paper = isinstance(item, str) and item.strip().lower() == "paper"
        for policy in (
            Policy.paper() if is_paper else [item if isinstance(item, Policy) else Policy(*split_parts(item, folder))]
        ):
            if found.setdefault(policy.name, policy).parts != policy.parts:
                raise ColdchainError(f"Two different policies are called {policy.name}. Name them: Policy(…, name=…).")
    if not found:
        raise ColdchainError("Give at least one policy.")
    return list(found.values())


def is_unnamed(policies: object) -> bool:
    """Whether the user left the choice to us."""
    return isinstance(policies, _DefaultName | _DefaultNames)


def policies_for(platform: Platform, policies: Any) -> list[Policy]:
    """Those that the user named. If none: the platform's own, or else the defaults that have a meaning on it."""
    if not is_unnamed(policies):
        return as_policies(policies)
    if "policy" in platform.keys:
        with blaming(f"The policy of {platform.name}"):
            return as_policies(platform.keys["policy"], platform.folder)
    return [
        policy for policy in as_policies(policies) if platform.keys.get("machines") or not policy.traits.needs_machines
    ]


def spreads(name: str) -> bool:
    """Whether a built-in part of the policy of that name does."""
    return any(_TRAITS[part].spreads for part in _ALIASES.get(name, name).split("+") if part in _TRAITS)


def require_applicable(policy: Policy, has_machines: bool, time_unit: str) -> None:
    if policy.traits.needs_real_time and time_unit == ABSTRACT:
        raise ColdchainError(f"{policy.traits.needs_real_time}, so it needs an instance in real time units.")
    if policy.traits.needs_machines and not has_machines:
        choosers = [part for decision, part in policy.parts.items() if policy.traits_of(decision).needs_machines]
        raise ColdchainError(
            f"{_label(choosers[-1])} chooses among machines, and this platform has none. "
            "Give it some with --machines and --capacity, or choose another policy."
        )


def split_parts(part: Part, folder: Path = Path()) -> list[Part]:
    """The parts that a name joins with `+`. A rule's file is looked for from `folder`."""
    if not isinstance(part, str):
        return [part]
    pieces: list[Part] = []
    words = part.split("+")
    while words:
        first = _start_of_last_part(words, folder)
        pieces.insert(0, _named_part("+".join(words[first:]).strip(), folder))
        del words[first:]
    return pieces


def _start_of_last_part(words: list[str], folder: Path) -> int:
    """A path may have a + of its own, so a rule's is the longest that names a file."""
    if _RULE_FILE.search(words[-1]):
        for first in range(len(words)):
            if os.path.isfile(folder / "+".join(words[first:]).strip().rpartition(":")[0]):  # noqa: PTH113  (never raises)
                return first
    return len(words) - 1


def _named_part(text: str, folder: Path) -> Part:
    name = text.lower().replace("_", "-")
    if _RULE_FILE.search(name):
        return RuleFile.named(text, folder)
    if name in _DECISION_OF or name in OPENWHISK_POLICIES or name in _ALIASES:
        return name
    if "," in name:
        raise ColdchainError(f"{text!r} is not one policy. Repeat --policy for each, or give a list.")
    raise unknown("policy part", text, [*_DECISION_OF, *OPENWHISK_POLICIES, *_ALIASES])


def _rule_class(part: Part) -> type:
    return part.load() if isinstance(part, RuleFile) else part if isinstance(part, type) else type(part)


def _decisions(part: Part) -> list[str]:
    if isinstance(part, str):
        return [_DECISION_OF.get(part, "preset" if part in _ALIASES else "scheduler")]
    rule = _rule_class(part)
    decisions = [decision for decision, (base, _) in CUSTOM.items() if issubclass(rule, base)]
    if not decisions:
        raise ColdchainError(
            f"{rule.__name__} must extend coldchain.Order, Placement, Eviction, KeepAlive, Router or Scaler."
        )
    return decisions


def _label(part: Part) -> str:
    return part if isinstance(part, str) else part.label if isinstance(part, RuleFile) else _rule_class(part).__name__


def _canonical_name(parts: dict[str, Part]) -> str:
    first = parts.get("scheduler", parts["order"])
    others = (part for decision, part in parts.items() if part != DEFAULTS.get(decision))
    # A rule that makes several decisions is named once.
    names = [_label(part) for part in {id(part): part for part in (first, *others)}.values()]
    for alias, spelling in _ALIASES.items():
        members = spelling.split("+")
        if set(members) <= set(names):
            names = [alias, *(name for name in names if name not in members)]
    return "+".join(names)
