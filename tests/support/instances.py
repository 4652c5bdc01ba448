"""Small instances for tests."""

import random

import numpy as np
import pandas as pd

from coldchain import Instance

COLUMNS = ["job", "task", "family", "arrival", "duration", "memory", "setup", "parents"]


def instance_of(rows, **units):
    return Instance.from_frame(pd.DataFrame(rows, columns=COLUMNS), **units)


def calls(arrivals, duration, setup, **units):
    """One-task jobs of one family."""
    return instance_of([(job, 0, "f", at, duration, 1, setup, []) for job, at in enumerate(arrivals)], **units)


def tangle(seed, tick=1, **units):
    """Random DAGs with tiny numbers, so that ties abound, in shuffled rows. Returns the instance and a cluster."""
    rng = random.Random(seed)
    capacity = rng.randint(3, 9)
    families = [(f"f{i}", rng.randint(1, 3), rng.choice([0, 1, 2, 2, 5]) * tick) for i in range(rng.randint(1, 7))]
    last_arrival, rows = rng.choice([0, 3, 20]), []
    for job in range(rng.randint(1, 9)):
        arrival = rng.randint(0, last_arrival) * tick
        for task in range(rng.randint(1, 6)):
            name, memory, setup = rng.choice(families)
            parents = [parent for parent in range(task) if rng.random() < 0.45]
            rows.append((job, task, name, arrival, rng.randint(1, 4) * tick, memory, setup, parents))
    rng.shuffle(rows)
    cluster = {"machines": rng.randint(1, 4), "capacity": capacity, "keep_alive": rng.choice([None, None, 0, 1, 4])}
    return instance_of(rows, **units), cluster


def markovian(jobs, offered, mean, seed):
    """Poisson arrivals and exponential durations that keep `offered` environments busy on average."""
    rng = np.random.default_rng(seed)
    times = {
        "arrival": rng.exponential(mean / offered, jobs).cumsum().round(),
        "duration": np.ceil(rng.exponential(mean, jobs)),
    }
    return Instance.from_frame(
        pd.DataFrame({"job": np.arange(jobs), "task": 0, "family": 0, "memory": 1, "setup": 0, **times})
    )
