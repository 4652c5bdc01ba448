"""An instance → calls to a real endpoint → an observed profile."""

import asyncio
import gc
import sys
from collections.abc import Callable, Iterator, Mapping
from concurrent.futures import ThreadPoolExecutor, wait
from contextlib import contextmanager, suppress
from dataclasses import replace
from pathlib import Path

from coldchain import progress
from coldchain.errors import ColdchainError, warn
from coldchain.files.atomic import replacing_folder, require_replaceable
from coldchain.files.outputs import require_free
from coldchain.files.scratch import scratch_folder
from coldchain.instance.model import InstanceLike
from coldchain.profile.model import Profile
from coldchain.units import Amount, exact_time
from pipeline.replay.addresses import Addresses
from pipeline.replay.driver import INTERRUPTED, Driver, Measurements
from pipeline.replay.outcome import Replay, ReplayLog
from pipeline.replay.plan import IN_FLIGHT, ReplayPlan, plan_replay
from trace_adapters.profiles.writer import ProfileWriter

_SPARE_FILES = 256


class _NothingToKeepError(Exception):
    """Leaves the old output as it was."""


def replay(
    instance: InstanceLike,
    output: str | Path | None = None,
    *,
    url: str | None = None,
    urls: Addresses | None = None,
    headers: Mapping[str, str] | None = None,
    header_env: Mapping[str, str] | None = None,
    time_unit: Amount | None = None,
    memory_unit: str | None = None,
    timeout: Amount | None = None,
    max_in_flight: int = IN_FLIGHT,
    dry_run: bool = False,
    announce: Callable[[str], object] | None = None,
    users: int | None = None,
    think: Amount | None = None,
) -> Replay:
    """POST each task of the instance to an endpoint, and write what was observed to the profile `output`.

    `{family}` in `url` stands for the family's name, and `urls` gives families addresses of their own. `header_env`
    maps headers to the environment variables that hold them. `announce` is told the load before any is sent.
    With `users`, each sends its next job when its last has ended or failed, after a `think` such as `0s-1s`.
    Ctrl-C ends the run, and keeps what was measured.
    """
    plan = plan_replay(
        instance, url, urls, headers, header_env, time_unit, memory_unit, timeout, max_in_flight, users, think
    )
    if output is not None:
        require_free(output, "profile", [instance, urls])
        require_replaceable(Path(output))
    elif not dry_run:
        raise ColdchainError("Name a folder for what is measured: -o PROFILE.")
    if announce:
        announce(plan.describe())
    if dry_run or output is None:
        return Replay(plan.figures)
    _allow_connections(min(plan.max_in_flight, plan.figures["calls"]))
    result = _measured(plan, Path(output))
    if result.held_back:
        warn(
            f"The limit of {plan.max_in_flight:,} calls in flight was hit: {result.held_back:,} calls waited for it, "
            "and that wait is in their latency. Raise --max-in-flight."
        )
    if result.stopped:
        warn(f"Stopped early ({result.stopped}), after {result.calls:,} of {plan.figures['calls']:,} calls.")
    return result


def _measured(plan: ReplayPlan, output: Path) -> Replay:
    clients = {"users": plan.users, "think": "-".join(map(exact_time, plan.think))} if plan.users else {}
    description = {
        "adapter": "replay",
        "source": ", ".join(plan.figures["hosts"][:10]),
        "options": {"instance_hash": plan.instance.hash, "max_in_flight": plan.max_in_flight, **clients},
        "credit": "; ".join(["The user's own live replay", *plan.instance.header.credit]),
        "redistributable": plan.instance.header.is_redistributable,
    }
    # The draft comes first, so that a folder that cannot be written shows before the load is sent.
    try:
        with scratch_folder() as scratch, replacing_folder(output) as draft:
            outcome = ReplayLog(plan, _drive(plan))
            if outcome.figures.mean is None:
                raise _NothingToKeepError
            profile = ProfileWriter(draft, scratch)
            outcome.write(profile)
            profile.finish(description, default_memory=1)
    except _NothingToKeepError:
        warn("No job succeeded, so no profile was written.")
        return outcome.figures
    return replace(outcome.figures, profile=Profile(output))


def _drive(plan: ReplayPlan) -> Measurements:
    """The loop has a thread of its own, since a notebook already runs one, and so that Ctrl-C lands here."""
    driver, shown = Driver(plan), 0
    with _steady_collector(), progress.stage("Calling", len(plan.instance)) as advance, ThreadPoolExecutor(1) as thread:
        runner = asyncio.Runner(loop_factory=asyncio.new_event_loop)
        loop = runner.get_loop()
        running = thread.submit(_run_and_close, runner, driver)
        try:
            while wait([running], 0.25).not_done:
                settled = driver.settled
                advance(settled - shown)
                shown = settled
        except KeyboardInterrupt:
            pass
        finally:
            with suppress(RuntimeError):  # it has ended by itself
                loop.call_soon_threadsafe(driver.stop, INTERRUPTED)
        running.result()
    return driver.measured


def _run_and_close(runner: asyncio.Runner, driver: Driver) -> None:
    with runner:
        runner.run(driver.run())


@contextmanager
def _steady_collector() -> Iterator[None]:
    """A full collection of all that is imported would stall the loop for a tenth of a second."""
    gc.freeze()
    try:
        yield
    finally:
        gc.unfreeze()


def _allow_connections(count: int) -> None:
    """Each call in flight holds a socket, and running out of those would look like the server's fault."""
    if sys.platform == "win32":
        return
    import resource

    soft, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
    # Idle connections to other hosts count too, so take more than the least where it is allowed.
    for wanted in (4 * count + _SPARE_FILES, count + _SPARE_FILES):
        with suppress(ValueError, OSError):
            if soft != resource.RLIM_INFINITY and soft < wanted:
                resource.setrlimit(resource.RLIMIT_NOFILE, (wanted, hard))
            return
    raise ColdchainError(f"This system allows only {hard:,} open files. Lower --max-in-flight, or raise `ulimit -n`.")
