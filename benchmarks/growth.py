"""Cases that could take quadratic time, each at one size and at ten times that."""

import tempfile
from functools import partial

import numpy as np
import pandas as pd

import coldchain
from benchmarks.measuring import best_of
from tests.support.workflows import choice, machine, task

SECOND = 1_000_000


def calls(count, families, rate, memory=256):
    rng = np.random.default_rng(0)
    frame = pd.DataFrame({"job": np.arange(count), "task": 0, "memory": memory, "setup": SECOND // 2})
    frame["family"] = rng.integers(families, size=count)
    frame["arrival"] = rng.exponential(SECOND / rate, count).cumsum().round()
    frame["duration"] = np.ceil(rng.exponential(SECOND, count))
    return coldchain.Instance.from_frame(frame, time_unit="us", memory_unit="MiB")


def many_families(policy, scale):
    instance = calls(20_000 * scale, 4000 * scale, 100)
    return partial(coldchain.simulate, instance, machines=8, capacity="4GiB", policies=policy)


def backlog_on_cores(policy, concurrency, scale):
    platform = {"machines": [{"count": 4, "memory": "1TiB", "cores": 4}], "environments": {"concurrency": concurrency}}
    return partial(coldchain.simulate, calls(20_000 * scale, 5, 200, 1), platform=platform, policies=policy)


def many_machines(policy, families, load, scale):
    machines = 3000 * scale
    instance = calls(20 * machines, families, 4 * load * machines)
    return partial(coldchain.simulate, instance, machines=machines, capacity="1GiB", policies=policy)


def long_definition(folder, has_choices, scale):
    """Of 299 states and branches for each step of the scale."""
    states, count = {}, (59 if has_choices else 299) * scale
    for i in range(count):
        following = f"s{i + 1}" if i + 1 < count else None
        if has_choices:
            states |= {f"s{i}": choice(f"a{i}", f"b{i}"), f"a{i}": task(following), f"b{i}": task(following)}
        else:
            states[f"s{i}"] = task(following)
    log = pd.DataFrame({"function": list(states), "duration_ms": 10})
    profile = coldchain.ingest("table", log, f"{folder}/{has_choices}-{scale}")
    return partial(coldchain.generate, profile, workflow=machine(**states))


def main(folder):
    cases = {}
    for policy in ("knative", "ow", "openwhisk"):
        cases[f"{policy}, overload with 4,000 families"] = partial(many_families, policy)
        for concurrency in (1, 10, "unlimited"):
            cases[f"{policy}, backlog on cores, concurrency {concurrency}"] = partial(
                backlog_on_cores, policy, concurrency
            )
        for families, load in ((1, 0.9), (200, 0.9), (200, 1.5)):
            name = f"{policy}, 3,000 machines, {families} families, load {load}"
            cases[name] = partial(many_machines, policy, families, load)
    cases["a definition of 299 tasks"] = partial(long_definition, folder, False)
    cases["a definition of 59 choices"] = partial(long_definition, folder, True)
    for name, case in cases.items():
        times = best_of(2, small=case(1), large=case(10))
        small, large = times["small"][0], times["large"][0]
        print(f"{name}: {small:.2f} s, and {large / small:.1f}× that at ten times the size", flush=True)


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        main(scratch)
