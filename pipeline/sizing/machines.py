"""How many machines meet a target."""

from dataclasses import replace

import pandas as pd

from coldchain.errors import NoRoomError
from coldchain.instance.stream import Workload
from coldchain.results.caveats import warn_of_caveats
from coldchain.results.metrics import SCHEMA, Row, to_table
from coldchain.simulator.policy import Policy
from coldchain.simulator.runs.run import Simulator
from coldchain.simulator.setting import Setting
from pipeline.sizing.target import SlowJobs, Target

_REPORTED = ["p95", "p99", "slo_misses", "cost", "failed"]


def machines_needed(
    instance: Workload, setting: Setting, policies: list[Policy], target: Target, most: int
) -> pd.DataFrame:
    runs = _at_every_size(instance, setting, policies, target, most)
    table = pd.DataFrame(runs, columns=[*SCHEMA.names, "enough"]).astype({"slo_misses": float, "cost": float})
    answers, decisive = [], []
    for policy, tried in table.groupby("policy", sort=False):
        enough, short = tried[tried["enough"]], tried.loc[~tried["enough"], "machines"]
        safe = int(short.max()) + 1 if len(short) else int(tried["machines"].min())
        decisive.append(runs[(enough if len(enough) else tried[::-1]).index[0]])
        least_failed = tried[tried["failed"] == tried["failed"].min()]
        figures = {name: enough[name].iloc[0] if len(enough) else least_failed[name].min() for name in _REPORTED}
        answers.append(
            {
                "policy": policy,
                "machines": enough["machines"].iloc[0] if len(enough) else None,
                "safe_machines": safe if safe <= most else None,
                "p95": figures.pop("p95"),
                "p95_bound": tried["p95_bound"].iloc[-1],
                "time_unit": instance.time_unit,
                **figures,
                "cost": figures["cost"] if len(enough) else float("nan"),
                "currency": tried["currency"].iloc[0],
            }
        )
    warn_of_caveats(to_table(decisive))
    return pd.DataFrame(answers).astype({"machines": "Int64", "safe_machines": "Int64"})


def _at_every_size(
    instance: Workload, setting: Setting, policies: list[Policy], target: Target, most: int
) -> list[Row]:
    """From the fewest machines on which the instance and the platform's own environments fit."""
    runs = []
    for machines in range(1, most + 1):
        try:
            runs += _runs_on(
                Simulator(instance, replace(setting, platform=setting.platform.replacing(machines))), policies, target
            )
        except NoRoomError:
            if machines == most:
                raise
    return runs


def _runs_on(simulator: Simulator, policies: list[Policy], target: Target) -> list[Row]:
    rows = []
    for policy in policies:
        slow = SlowJobs(target.times)
        row = simulator.row(policy, [slow] if simulator.platform.follows_jobs else [])
        is_met = target.is_met(slow.counts, row["jobs"]) if row["failed"] else target.is_met_by(row)
        rows.append(row | {"enough": is_met and not row.get("saturated")})
    return rows
