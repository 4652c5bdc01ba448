"""Judges a schedule from its tables alone. It imports nothing of coldchain."""

from collections import defaultdict
from itertools import pairwise

import pandas as pd


def violations(instance, tasks, environments, machines, capacity):
    """The kinds of rule that the schedule breaks."""
    if [list(tasks[name]) for name in ("job", "task")] != [list(instance[name]) for name in ("job", "task")]:
        return {"coverage"}
    broken = set()
    ends = {(run.job, run.task): run.end for run in tasks.itertuples()}
    homes = {environment.environment: environment for environment in environments.itertuples()}
    spans = defaultdict(list)
    for task, run in zip(instance.itertuples(), tasks.itertuples(), strict=True):
        home = homes[run.environment]
        release = max([task.arrival, *(ends[task.job, parent] for parent in task.parents)])
        rules = {
            "precedence": run.start >= release,
            "duration": run.end - run.start == task.duration,
            "family": home.family == task.family,
            "machine": home.machine == run.machine and 0 <= run.machine < machines,
            "setup": home.ready == home.created + task.setup and run.start >= home.ready,
            "removal": pd.isna(home.removed) or run.end <= home.removed,
            "cold": run.cold == (task.setup > 0 and home.ready > release),
        }
        broken |= {name for name, holds in rules.items() if not holds}
        spans[run.environment].append((run.start, run.end))
    if any(later[0] < earlier[1] for runs in spans.values() for earlier, later in pairwise(sorted(runs))):
        broken.add("overlap")

    memory = dict(zip(instance["family"], instance["memory"], strict=True))
    changes = [(home.created, memory[home.family], home.machine) for home in homes.values()]
    changes += [(h.removed, -memory[h.family], h.machine) for h in homes.values() if not pd.isna(h.removed)]
    held = defaultdict(int)
    for _, change, machine in sorted(changes):
        held[machine] += change
        if held[machine] > capacity:
            broken.add("memory")
    return broken
