"""The log that a known platform would write of single calls."""

import numpy as np
import pandas as pd

from coldchain import Instance, ingest, schedule
from coldchain.units import SECOND

COLUMNS = {"observed-latency": "latency:us", "cold": "cold", "environment": "environment"}


def poisson_calls(rate, count, seed=0, families=1, duration=SECOND, memory=128):
    rng = np.random.default_rng(seed)
    frame = pd.DataFrame(
        {
            "job": np.arange(count),
            "task": 0,
            "family": [f"f{number}" for number in rng.integers(families, size=count)],
            "arrival": rng.exponential(SECOND / rate, count).cumsum().round(),
            "duration": np.ceil(rng.gamma(3, duration / 3, count)),
        }
    )
    return Instance.from_frame(frame.assign(memory=memory, setup=0), time_unit="us", memory_unit="MiB")


def log_of(instance, platform, seed=0):
    run = schedule(instance, platform=platform, seed=seed)
    tasks, environments = run.tasks, run.environments
    setups = (environments["ready"] - environments["created"]).reindex(tasks["environment"]).set_axis(tasks.index)
    return pd.DataFrame(
        {
            "function": tasks["function"],
            "time_us": run.jobs["arrival"],
            "duration_us": tasks["end"] - tasks["start"],
            "memory_mib": instance.to_frame()["memory"],
            "latency": run.jobs["latency"],
            "setup_us": setups.where(tasks["cold"]),
            **{name: tasks[name] for name in ("cold", "environment", "machine")},
            "outcome": run.jobs["outcome"],
        }
    )


def profile_of(log, folder, **more_columns):
    columns = COLUMNS | {"machine": "machine", "failed": "outcome", "cold-start": "setup_us"} | more_columns
    return ingest("table", log, folder, columns=columns)
