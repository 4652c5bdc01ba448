"""A rule hears of events only if it says that it listens, so one that forgot to would silently do nothing."""

import ast
from pathlib import Path

import coldchain

SIMULATOR = Path(coldchain.__file__).parent / "simulator"
HOOKS = {"arrived", "revealed", "joined", "assigned", "ended", "dropped", "started", "set_up", "prewarmed"}


def deaf_rules(sources):
    """By their source, since compiled methods cannot be seen from Python."""
    classes = {node.name: node for text in sources for node in ast.parse(text).body if isinstance(node, ast.ClassDef)}

    def lineage(node):
        parents = [classes[base.id] for base in node.bases if getattr(base, "id", "") in classes]
        return [node, *(ancestor for parent in parents for ancestor in lineage(parent))]

    deaf = []
    for name, node in classes.items():
        *own, root = lineage(node)
        if root.name != "Rule" or not own:
            continue
        hooks = HOOKS & {method.name for method in node.body if isinstance(method, ast.FunctionDef)}
        needed = {"listens", "hears_joins"} if "joined" in hooks else {"listens"}
        parts = (part for ancestor in own for part in ast.walk(ancestor))
        flags = {part.attr for part in parts if isinstance(part, ast.Attribute) and isinstance(part.ctx, ast.Store)}
        if hooks and not needed <= flags:
            deaf.append(name)
    return deaf


def test_each_rule_with_a_hook_listens():
    sources = [path.read_text() for path in SIMULATOR.rglob("*.py")]
    forgetful = "class Forgetful(OrderRule):\n    def ended(self, task): pass"
    assert deaf_rules([*sources, forgetful]) == ["Forgetful"]
