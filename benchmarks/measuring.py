"""Timing, and where the trace samples are."""

import json
import os
import resource
import subprocess
import sys
import time
import warnings
from pathlib import Path

import coldchain

warnings.simplefilter("ignore", coldchain.ColdchainWarning)


def traces():
    folder = Path(os.environ.get("COLDCHAIN_TRACES", "no-such-folder"))
    if not folder.is_dir():
        sys.exit("Set COLDCHAIN_TRACES to the folder of trace samples.")
    return folder


def timed(work):
    """CPU seconds and wall seconds."""
    cpu, wall = time.process_time(), time.perf_counter()
    work()
    return time.process_time() - cpu, time.perf_counter() - wall


def best_of(rounds, **contenders):
    """Each contender's best (CPU, wall). Taking turns spreads the machine's noise evenly."""
    times = [{name: timed(work) for name, work in contenders.items()} for _ in range(rounds)]
    return {name: tuple(min(turn[name][i] for turn in times) for i in (0, 1)) for name in contenders}


def peak_bytes():
    """Linux's own figure starts afresh in a new program; getrusage would inherit the parent's."""
    status = Path("/proc/self/status")
    if status.exists():
        return 1024 * int(status.read_text().partition("VmHWM:")[2].split()[0])
    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss


def in_new_process(module, function, *arguments):
    """Call a function of a benchmark in a process of its own, so that its peak memory is its own."""
    call = f"import json, benchmarks.{module} as m; print(json.dumps(m.{function}(*{arguments!r})))"
    return json.loads(subprocess.run([sys.executable, "-c", call], check=True, stdout=subprocess.PIPE).stdout)
