"""Long work reports its progress here. Nothing is shown unless the command line listens."""

from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager
from contextvars import ContextVar

Advance = Callable[[int], None]
Listener = Callable[[str, int], AbstractContextManager[Advance]]


@contextmanager
def _unheard(description: str, total: int) -> Iterator[Advance]:
    yield lambda amount: None


LISTENER: ContextVar[Listener] = ContextVar("progress listener", default=_unheard)


def stage(description: str, total: int) -> AbstractContextManager[Advance]:
    return LISTENER.get()(description, total)
