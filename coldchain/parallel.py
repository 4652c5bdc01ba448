"""Work spread with Dask. Results come back to the caller, who alone writes, so workers need no shared output."""

import logging
import signal
import time
import uuid
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor, wait
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from functools import partial
from itertools import islice
from typing import Any, TypeVar

import dask.config
import dask.threaded
from dask.system import CPU_COUNT

from coldchain import limits
from coldchain.errors import ColdchainError
from coldchain.main_guard import require_main_guard
from coldchain.progress import Advance

Item = TypeVar("Item")
Result = TypeVar("Result")
_MOST_WORKERS = 1024


@dataclass(frozen=True)
class Workers:
    count: int
    client: Any = None

    def map(
        self,
        work: Callable[[Item], Result],
        items: Iterable[Item],
        ahead: int = 2,
        if_killed: Callable[[Item, str], Result] | None = None,
    ) -> Iterator[Result]:
        """Results in order. Only `ahead` per worker are in flight, which keeps memory flat.

        `if_killed` stands in for an item that takes down every worker that tries it.
        """
        calls = (partial(work, item) for item in items)
        if self.client is not None:
            yield from self._on_cluster(calls, ahead, if_killed)
        elif self.count == 1:
            yield from (call() for call in calls)
        else:
            while graph := {f"call-{i}": (call,) for i, call in enumerate(islice(calls, ahead * self.count))}:
                yield from dask.threaded.get(graph, list(graph), num_workers=self.count)

    def map_long(self, work: Callable[[Item, Advance], Result], items: Iterable[Item], report: Advance) -> list[Result]:
        """For work on a cluster that reports its progress, which is also when it can be told to stop."""
        from distributed import Event, Queue

        name = f"coldchain-{uuid.uuid4().hex}"
        news, stop = Queue(name, self.client), Event(name, self.client)
        with ThreadPoolExecutor(1) as beside:
            results = beside.submit(list, self.map(partial(_reporting, work, name), items))
            try:
                while wait([results], 0.25).not_done:
                    report(sum(news.get(batch=True)))
            finally:
                if not results.done() or results.exception():
                    stop.set()
            return results.result()

    def _on_cluster(
        self, calls: "Iterator[partial[Result]]", ahead: int, if_killed: Callable[[Any, str], Result] | None
    ) -> Iterator[Result]:
        from concurrent.futures import CancelledError

        from distributed import KilledWorker

        flying: deque[tuple[Any, Any]] = deque()
        while True:
            for call in islice(calls, ahead * self.count - len(flying)):
                flying.append((call.args[0], self.client.submit(call, key=f"coldchain-{uuid.uuid4().hex}")))
            if not flying:
                return
            item, future = flying.popleft()
            try:
                yield future.result()
            except KilledWorker as error:
                message = "Dask workers keep dying on this task. They may be short of memory."
                if if_killed is None:
                    raise ColdchainError(message) from error
                yield if_killed(item, message)
            except CancelledError as error:
                raise ColdchainError("The connection to the Dask scheduler was lost.") from error


@contextmanager
def start_workers(scheduler: str | None, count: int | None, processes: bool = False) -> Iterator[Workers]:
    """The cluster at `scheduler`, or else local threads or processes, one per core by default."""
    count = limits.require_count("workers", CPU_COUNT if count is None else count, _MOST_WORKERS)
    if scheduler is None and (count == 1 or not processes):
        yield Workers(count)
        return
    from distributed import Client, LocalCluster

    with ExitStack() as stack:
        if scheduler is None:
            require_main_guard()
            # The engine holds the GIL for long, which Dask's profiler and monitors would only slow and complain of.
            quiet = {"distributed.worker.profile.enabled": False, "distributed.admin.tick.limit": "1h"}
            stack.enter_context(dask.config.set(quiet))
            cluster = LocalCluster(
                n_workers=count,
                threads_per_worker=1,
                host="127.0.0.1",
                dashboard_address="127.0.0.1:0",
                scheduler_kwargs={"dashboard": False},
                memory_limit=0,
                silence_logs=logging.CRITICAL,
            )
            scheduler = stack.enter_context(cluster).scheduler_address
            with Client(scheduler, set_as_default=False) as local:  # Ctrl-C reaches them too, but we shut them down
                local.run(_ignore_interrupts)
        try:
            client = stack.enter_context(Client(scheduler, timeout="5s", set_as_default=False))
            client.wait_for_workers(1, timeout=60)
        except (OSError, ValueError) as error:
            raise ColdchainError(f"No Dask scheduler with workers answers at {scheduler}: {error}") from error
        yield Workers(max(sum(client.nthreads().values()), 1), client)


def _reporting(work: Callable[[Item, Advance], Result], name: str, item: Item) -> Result:
    """On a worker."""
    from distributed import Event, Queue

    news, stop = Queue(name), Event(name)
    untold, told_at = 0, time.monotonic()

    def report(amount: int) -> None:
        nonlocal untold, told_at
        untold += amount
        if time.monotonic() > told_at + 0.5:
            if stop.is_set():
                raise ColdchainError("The run was stopped.")
            news.put(untold)
            untold, told_at = 0, time.monotonic()

    return work(item, report)


def _ignore_interrupts() -> None:
    signal.signal(signal.SIGINT, signal.SIG_IGN)
