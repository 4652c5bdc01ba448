"""Values by task or by job, which move themselves from one window to the next. Compiled."""

from collections.abc import Callable
from typing import Any

import numpy as np

from coldchain.arrays import blank, view
from coldchain.simulator.kernel.carry import Carry
from coldchain.simulator.kernel.tasks import Tasks


class Column:
    """Whole numbers, 0 at first: `column.of[task]`.

    Or else `source` gives all of a window's, or `of_newcomers` those of that many new tasks.
    """

    def __init__(
        self,
        tasks: Tasks,
        by_job: bool = False,
        source: Callable[[], Any] | None = None,
        of_newcomers: Callable[[int], Any] | None = None,
    ) -> None:
        size = tasks.jobs if by_job else tasks.count
        values = source() if source else of_newcomers(size) if of_newcomers else np.zeros(size, np.int64)
        self.of: memoryview = view(values, np.int64)
        self.by_job, self.of_newcomers = by_job, of_newcomers
        self.source = source if tasks.moves_on else None  # or it would keep its owner alive
        tasks.take_along(self)

    def move_on(self, carry: Carry) -> None:
        if self.source:
            self.of = view(self.source(), np.int64)
            return
        self.of = carry.by_job(self.of) if self.by_job else carry.by_task(self.of)
        if self.of_newcomers:
            np.asarray(self.of)[len(carry.tasks) :] = self.of_newcomers(len(self.of) - len(carry.tasks))


class FloatColumn:
    def __init__(self, tasks: Tasks) -> None:
        self.of: memoryview[float] = blank(tasks.count, np.float64)
        tasks.take_along(self)

    def move_on(self, carry: Carry) -> None:
        self.of = carry.by_task(self.of)
