"""A made-up Azure day of 50,000 functions, from trace to p95, and ten million tasks from a file.

The argument is the millions of calls in the day: 30 by default, and 900 for a real day's.
"""

import sys
import tempfile
from pathlib import Path

import numpy as np

import coldchain
from benchmarks.large_traces import write_azure
from benchmarks.measuring import best_of, in_new_process, peak_bytes, timed
from benchmarks.simulator import CALLS, CLUSTER, zipf_calls
from pipeline.end_to_end import Simulation, run_trace

FUNCTIONS = 50_000


def write_day(folder, calls):
    """As in Shahrad et al., rates span many orders of magnitude, and half the functions take under a second."""
    rng = np.random.default_rng(0)
    rates = np.minimum(rng.lognormal(0, 4, FUNCTIONS), 2e6)
    rates *= calls / 1440 / rates.sum()
    tide = 1 + 0.2 * np.sin(np.arange(1440) / 1440 * 2 * np.pi)
    medians = np.minimum(rng.lognormal(np.log(400), 1.5, FUNCTIONS), 60_000)
    percentiles = np.outer([0.2, 0.4, 0.8, 1, 1.3, 4, 9], medians).round().astype(int)
    write_azure(folder, [rng.poisson(rates * height).astype(np.int32) for height in tide], percentiles, rng)


def usual_speed():
    instance = zipf_calls()[1]
    return CALLS / best_of(5, run=lambda: coldchain.simulate(instance, policies="fifo", **CLUSTER))["run"][0]


def replay_day(folder):
    """What `coldchain run azure-2019 FOLDER --replay` does, under the 200,000-call benchmark's policy."""
    options = {"platform": {}, "policies": "fifo", "keep_alive": CLUSTER["keep_alive"]}
    outcomes, simulation = [], Simulation(None, None, 0, options)
    cpu, wall = timed(lambda: outcomes.append(run_trace("azure-2019", folder, {}, {"replay": True}, simulation, None)))
    return len(outcomes[0].instance), cpu, wall, peak_bytes() / 2**20, int(outcomes[0].found.results["p95"][0])


def simulate_file(path):
    simulate = coldchain.simulate  # imported before the clock starts
    cpu = timed(lambda: simulate(path, machines=64, capacity="64GiB", keep_alive="10min", policies="fifo"))[0]
    return cpu, peak_bytes() / 2**20


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        write_day(Path(scratch), float(sys.argv[1] if sys.argv[1:] else 30) * 1e6)
        before = usual_speed()
        calls, cpu, wall, memory, p95 = in_new_process("whole_day", "replay_day", scratch)
        usual = (before + usual_speed()) / 2
        print(
            f"A day of {calls:,} calls: {calls / cpu / usual:.2f}× the calls per CPU-second of the {CALLS:,}-call "
            f"benchmark ({calls / cpu / 1e6:.2f} million), {memory:,.0f} MiB, {wall:.0f} s; p95 {p95 / 1e6:.2f} s"
        )
        path = Path(scratch, "calls.parquet")
        coldchain.stream("bundled:azure-2019", arrivals="per-family", tasks=10_000_000).save(path)
        cpu, memory = in_new_process("whole_day", "simulate_file", str(path))
        print(f"Ten million tasks from a file: {1e7 / cpu / usual:.2f}× that speed, {memory:,.0f} MiB")
