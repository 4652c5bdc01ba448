"""One trace's spans → trees of spans, with duplicates dropped and clocks repaired."""

from trace_adapters.profiles.ledger import Ledger
from trace_adapters.spans.span import Span


def build_trees(spans: list[Span], ledger: Ledger) -> list[Span]:
    """Returns the roots, earliest first. A span whose parent is not in the trace is a root too."""
    timed = _sound_spans(spans, ledger)
    holders: dict[str, list[Span]] = {}
    for span in timed:
        holders.setdefault(span.id, []).append(span)
    # The children of a span that was dropped go to its parent.
    bypass = {span.id: span.parent for span in spans if span.id not in holders}
    parents = {span: _parent_of(span, holders, bypass) for span in timed}
    roots: list[Span] = []
    for span, parent in parents.items():
        (parent.children if parent else roots).append(span)
    reached = {span for root in roots for span in _repair_clocks(root, ledger)}
    for span in timed:
        parent = parents[span]
        if parent and span not in reached:  # its parents lead round in a circle
            parent.children.remove(span)
            roots.append(span)
            reached.update(_repair_clocks(span, ledger))
    ledger.repair("orphans, whose parent is not in their trace", sum(root.parent is not None for root in roots))
    return sorted(roots, key=lambda root: root.start)


def _sound_spans(spans: list[Span], ledger: Ledger) -> list[Span]:
    timed = [span for span in spans if span.start is not None]
    # Of two reports of one span, the one with a duration is kept.
    timed.sort(key=lambda span: (span.start, -(span.duration or 0), span.id))
    distinct: dict[tuple[object, ...], Span] = {}
    for span in timed:
        distinct.setdefault((span.id, span.kind, span.service, span.start), span)
    ledger.read += len(spans)
    ledger.kept += len(distinct)
    ledger.drop("spans with no time", len(spans) - len(timed))
    ledger.drop("duplicate spans", len(timed) - len(distinct))
    for span in distinct.values():
        if span.duration is None or span.duration < 0:
            ledger.repair("spans with no duration, taken as length 0", 1)
            span.duration = 0
    return list(distinct.values())


def _parent_of(span: Span, holders: dict[str, list[Span]], bypass: dict[str, str | None]) -> Span | None:
    """In Zipkin a client and its server may share one id, and so may several servers if it was tried again."""
    clients = [other for other in holders[span.id] if other.kind == "client"] if span.kind == "server" else []
    if clients:
        return min(clients, key=lambda client: abs(client.start - span.start))
    parent = span.parent
    for _ in bypass:
        if parent not in bypass:
            break
        parent = bypass[parent]
    candidates = [other for other in holders.get(parent or "", ()) if other is not span]
    if len(candidates) < 2:
        return candidates[0] if candidates else None
    return min(
        candidates,
        key=lambda other: (
            other.service != span.service,
            other.kind != "server",
            other.start > span.start,
            abs(other.start - span.start),
        ),
    )


def _repair_clocks(root: Span, ledger: Ledger) -> list[Span]:
    """A server span outside a client span that could hold it is centred there. Returns the tree's spans."""
    tree, stack = [], [(root, 0)]
    while stack:
        parent, shift = stack.pop()
        tree.append(parent)
        for child in parent.children:
            child.start += shift
            move = 0
            is_outside = child.start < parent.start or child.end > parent.end
            if is_outside and (parent.kind, child.kind) == ("client", "server") and child.duration <= parent.duration:
                move = parent.start + (parent.duration - child.duration) // 2 - child.start
                child.start += move
                ledger.repair("server spans moved into their client's, for clock skew", 1)
            stack.append((child, shift + move))
    return tree
