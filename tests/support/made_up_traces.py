"""Rows in the published layouts of Alibaba's call graphs and of Huawei's trace. The benchmarks use them too."""

import numpy as np
import pandas as pd

from coldchain.units import SECOND

DAY_30 = 30 * 86_400
# An id, a kind, the callee, and the start and length in ms. Each remote call gets a second row.
_TREE = [("0", "http", 0, 0, 40), ("0.1", "rpc", 1, 2, 20), ("0.1.1", "mc", 2, 5, 1), ("0.1.2", "db", 3, 8, 6)]
_TREE += [("0.2", "rpc", 4, 24, 10), ("0.2.1", "mc", 2, 27, 0), ("0.3", "mq", 5, 36, 9)]


def call_graphs(traces, first=0):
    """Ten rows a trace, in 2022's layout, shuffled."""
    tree = pd.DataFrame(_TREE, columns=["rpc_id", "rpctype", "callee", "start", "rt"])
    remote = tree[tree["rpctype"].isin(["http", "rpc"])]
    tree = pd.concat([tree, remote.assign(start=remote["start"] + 1, rt=remote["rt"] - 2)])
    rng, number = np.random.default_rng(first), first + np.arange(traces).repeat(len(tree))
    rows = tree.iloc[np.tile(np.arange(len(tree)), traces)].reset_index(drop=True)
    callee = "MS_" + (rows["callee"] + 10 * (number % 500)).astype(str)
    columns = {"timestamp": 10 * number + rows["start"], "traceid": "T_" + pd.Series(number).astype(str)}
    columns |= {"service": "S_1", "rpc_id": rows["rpc_id"], "rpctype": rows["rpctype"], "um": "UNKNOWN"}
    columns |= {"uminstanceid": "UNKNOWN", "interface": "i", "dm": callee, "dminstanceid": callee + "_POD_0"}
    return pd.DataFrame(columns | {"rt": rows["rt"].astype(float)}).iloc[rng.permutation(len(rows))]


def huawei_tables(run, first=0):
    """The requests and the cold starts of a schedule of single calls, whose families are `f0`, `f1` and so on."""
    tasks, environments = run.tasks, run.environments
    pods = "pool22-300-128-" + (environments["environment"] + first).astype(str).str.zfill(10)
    requests = pd.DataFrame(
        {
            "time_worker": (DAY_30 + tasks["end"] / SECOND).round(3),
            "time_frontend": (DAY_30 + tasks["end"] / SECOND).round(3),
            "requestID": "r" + (tasks["job"] + first).astype(str).str.zfill(63),
            "clusterName": 1,
            "funcName": tasks["function"].str[1:],
            "podID": pods.to_numpy()[tasks["environment"]],
            "userID": 7,
            "totalCost_worker": (tasks["end"] - tasks["start"]) / SECOND,
            "totalCost_frontend": run.jobs["latency"] / SECOND,
            "cpu_usage": 0.1,
            "memory_usage": 30.5,
        }
    )
    causes = requests.loc[tasks["release"].sort_values().index].drop_duplicates("podID").set_index("podID")
    cold_starts = pd.DataFrame(
        {
            "day": 30,
            "time": (DAY_30 + environments["ready"] / SECOND).round(3),
            "clusterName": 1,
            **{name: causes[name].reindex(pods).to_numpy() for name in ("funcName", "userID", "requestID")},
            "totalCost_cold_start": (environments["ready"] - environments["created"]) / SECOND,
            "podID": pods,
        }
    )
    return requests, cold_starts
