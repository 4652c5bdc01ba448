"""Call trees → a DAG of tasks. A span's parent contains it and does not precede it, so each call is cut into pieces.

Every task is made to end when the span that it stands for did. With no setups and ample room, a job then takes as long
as its trace.
"""

import heapq
from collections.abc import Generator
from dataclasses import dataclass
from typing import NamedTuple

from coldchain.instance.columns import WAITING
from trace_adapters.spans.span import Span

# Tasks, by position, that something follows.
Frontier = list[int]
_MOST_JOINED = 4


class Piece(NamedTuple):
    family: str
    start: int
    end: int
    parents: Frontier
    cold: bool | None
    environment: str | None
    memory: int | None


@dataclass(frozen=True)
class Call:
    span: Span
    family: str
    is_awaited: bool = False


class TraceGraph:
    def __init__(self, roots: list[Span]) -> None:
        self.pieces: list[Piece] = []
        self.calls = self.asynchronous = 0
        self._origin = min(span.start for span in _descendants(roots))
        for root in roots:
            self.calls += 1
            self._add_tree(Call(root, _family(root)), self._wait([], root.start))

    def _add_tree(self, root: Call, after: Frontier) -> None:
        """Each call's generator asks for its callees in turn. Recursion would fail on a deep trace."""
        stack = [self._add_call(root, after)]
        ended: Frontier | None = None
        while stack:
            try:
                stack.append(self._add_call(*stack[-1].send(ended)))  # type: ignore[arg-type]
                ended = None
            except StopIteration as stop:
                stack.pop()
                ended = stop.value

    def _add_call(self, call: Call, after: Frontier) -> Generator[tuple[Call, Frontier], Frontier, Frontier]:
        span, callees = call.span, self._callees(call)
        own: list[int] = []
        awaited: list[tuple[int, Frontier]] = []  # a heap, by end

        def work_until(time: int, is_last: bool) -> Frontier:
            parents = list(after)
            while awaited and (is_last or awaited[0][0] <= time):
                parents += heapq.heappop(awaited)[1]
            parents = list(dict.fromkeys(parents))
            # A piece of no length is left out, unless it is the call's only one or saves many edges.
            if time <= self._ready(parents) and len(parents) <= _MOST_JOINED and (own or not is_last):
                return parents
            own.append(self._add(call.family, parents, time, span.cold and not own, span))
            return own[-1:]

        for callee in [callee for callee in callees if callee.span.start <= span.end]:
            if callee.span.start < span.start:  # the clocks disagree, and nothing says by how much
                before = self._wait([], callee.span.start)
            else:
                before = after = work_until(callee.span.start, False)
            ended = yield callee, before
            if callee.is_awaited:
                heapq.heappush(awaited, (callee.span.end, ended))
        after = work_until(span.end, True)
        for callee in [callee for callee in callees if callee.span.start > span.end]:
            yield callee, self._wait(after, callee.span.start)
        return after

    def _callees(self, call: Call) -> list[Call]:
        """The calls that it makes, earliest first, and any of its own work that outlasts it."""
        callees, stack = [], [(call.span, call.span.end)]
        while stack:
            parent, awaited_until = stack.pop()
            for child in parent.children:
                is_awaited = child.end <= awaited_until and not child.follows
                if _begins_a_call(child, parent):
                    callees.append(Call(child, _family(child), is_awaited))
                    self.calls += 1
                    self.asynchronous += not is_awaited
                elif child.end > call.span.end or child.start < call.span.start:
                    callees.append(Call(child, call.family, is_awaited))
                    self.asynchronous += not is_awaited
                else:
                    stack.append((child, child.end if is_awaited else self._origin - 1))
        return sorted(callees, key=lambda callee: (callee.span.start, callee.span.id))

    def _wait(self, after: Frontier, until: int) -> Frontier:
        return [self._add(WAITING, after, until, None, None)] if until > self._ready(after) else after

    def _ready(self, parents: Frontier) -> int:
        return max([self.pieces[parent].end for parent in parents], default=self._origin)

    def _add(self, family: str, parents: Frontier, end: int, cold: bool | None, span: Span | None) -> int:
        start = self._ready(parents)
        where = (span.environment, span.memory) if span else (None, None)
        self.pieces.append(Piece(family, start, max(end, start + 1), parents, cold, *where))
        return len(self.pieces) - 1


def _family(span: Span) -> str:
    """On a FaaS platform, all of a function's routes share its environments."""
    return span.function or (f"{span.service}:{span.operation}" if span.operation else span.service)


def _begins_a_call(span: Span, parent: Span) -> bool:
    """Within one call, a function may open server spans for its routes, and consumer spans for its messages."""
    is_same_place = (span.function, span.environment) == (parent.function, parent.environment)
    was_sent = parent.kind in ("client", "producer")
    if (span.function or span.environment) and is_same_place and not was_sent and span.end <= parent.end:
        return False
    is_other_function = bool(span.function and parent.function) and span.function != parent.function
    return span.kind in ("server", "consumer") or span.service != parent.service or is_other_function


def _descendants(roots: list[Span]) -> list[Span]:
    spans = list(roots)
    for span in spans:
        spans.extend(span.children)
    return spans
