"""`steady` beside five other policies, on a fixed suite. Give `develop` for the seeds and functions it was made on.

A scenario's figure is a geometric mean over its seeds, and the paper's whole grid is one scenario. Give `overloaded`
to run only the scenarios that are judged by misses.
"""

import sys
import tempfile
from itertools import product
from pathlib import Path

import numpy as np
import pandas as pd

import coldchain
from benchmarks.measuring import traces
from coldchain.parallel import start_workers
from tests.support.baseline import CLUSTERS
from tests.support.measurements import fitted_openwhisk

RIVALS = ["fifo", "ow", "ef+wait", "rt+wait+stbr", "thrifty"]
POLICIES = [*RIVALS, "steady"]
SEEDS = {"develop": range(6), "report": range(2000, 2005)}
SPANS = {"develop": ("jaeger", "jaeger/media_load25.tar.gz"), "report": ("otlp", "otlp")}
KNOWLEDGE = ["exact", "family-mean", "noisy:0.5"]
# The load on memory, and on the cores of the platform that has any.
LOADS = {"light": (0.1, 0.3), "heavy": (0.5, 0.7)}
DEMANDS = {"cpu": "1", "output_size": "100KiB-20MiB"}
JOBS = {"draw": "jobs", "tasks": 40_000}
GOOGLE = JOBS | {"median_duration": "500ms", "rate": "8/s"}
WORKLOADS = {
    "Google's jobs": ("bundled:google-2011", GOOGLE | {"tasks": 100_000}),
    "Google's jobs as stages": (
        "bundled:google-2011",
        GOOGLE | {"shape": "chain,fork-join,layered", "stage_width": "1-20"},
    ),
    "Azure 2019 replay": ("azure-2019", {"replay": True, "families": 100, "tasks": 100_000}),
    "Azure 2021 replay": ("azure-2021", {"replay": True}),
    "Azure on Alibaba DAGs": ("azure-2019", JOBS | {"shapes_from": "alibaba-2018", "applications": 100, "rate": "2/s"}),
    "Span DAGs": ("spans", JOBS | {"rate": "100/s", "setup": "aws-lambda"}),
}


def platform_for(instance, load, has_cores):
    """Machines are sized from the workload, since a replay keeps its own pace."""
    frame, (memory_load, cpu_load) = instance.to_frame(), LOADS[load]
    span = np.ptp(frame["arrival"])
    memory = (frame["duration"] * 1.0 * frame["memory"]).sum() / span / memory_load
    # A light load has ample memory: room for every family to be warm, too.
    memory += frame.drop_duplicates("family")["memory"].sum() * (1 if load == "light" else 0.1)
    count = int(np.clip(memory // (2 * frame["memory"].max()), 2, 16))
    machines = {"count": count, "memory": f"{max(round(memory / count), frame['memory'].max())}MiB"}
    platform = {"machines": [machines], "environments": {"keep_alive": "10min"}}
    if has_cores:
        machines["cores"] = max(round(frame["duration"].sum() / span / cpu_load / count, 2), 1)
        platform["calls"] = {"bandwidth": "1Gbps", "overhead": "1ms"}
    return platform


def instance_of(folder, name, seed, **changes):
    profile, options = WORKLOADS[name]
    located = {key: folder / value for key, value in options.items() if key == "shapes_from"}
    source = profile if profile.startswith("bundled:") else folder / profile
    return coldchain.generate(source, seed=seed, population_seed=seed, **(options | located | DEMANDS | changes))


def run_workload(job):
    folder, name, seed = job
    instance = instance_of(folder, name, seed)
    tables = []
    for load, has_cores, knowledge in product(LOADS, (False, True), KNOWLEDGE):
        platform = platform_for(instance, load, has_cores)
        results = coldchain.simulate(
            instance, platform=platform, policies=POLICIES, knowledge=knowledge, warmup=0.1, seed=seed
        )
        tables.append(results.assign(workload=name, load=load, platform="CPU" if has_cores else "plain"))
    return pd.concat(tables)


def limits_for(instance):
    """Platforms that are too small for the workload, each in its own way; and the time that makes a job a miss."""
    frame, roomy = instance.to_frame(), platform_for(instance, "light", has_cores=False)
    unhindered = coldchain.simulate(instance, platform=roomy, policies="fifo").iloc[0]
    tight, span = platform_for(instance, "heavy", has_cores=False), np.ptp(frame["arrival"])
    slo, running = f"{2 * unhindered['p95']}us", frame["duration"][frame["family"] != "(waiting)"].sum() / span
    half = list(range(tight["machines"][0]["count"] // 2))
    outage = {"from": f"{span // 3}us", "until": f"{span // 2}us", "machines": half, "down": True}
    return slo, {
        "throttled": roomy | {"calls": {"limit": int(1.2 * running) + 1, "max_wait": 0, "retries": 2, "backoff": "1s"}},
        "queued": roomy | {"calls": {"limit": int(1.2 * running) + 1}, "clients": {"patience": slo}},
        "shared setups": tight | {"machines": [tight["machines"][0] | {"setup_lanes": 2}]},
        "outage": tight | {"events": [outage], "calls": {"retries": 1}},
    }


def run_overloaded(job):
    folder, name, seed = job
    if name in WORKLOADS:
        instance = instance_of(folder, name, seed, tasks=20_000)
        slo, platforms = limits_for(instance)
    else:
        instance, slo = coldchain.generate(folder / "60-sharding", length="1", tasks=4000, seed=seed), "30s"
        fitted = {"extends": str(folder / "openwhisk.toml")}
        platforms = {f"{users} users": fitted | {"clients": {"users": users, "think": "0s-1s"}} for users in (60, 90)}
    options = {"policies": [*POLICIES, "openwhisk", "round-robin"], "slo": slo, "seed": seed, "warmup": 0.1}
    return pd.concat(
        coldchain.simulate(instance, platform=platform, **options).assign(workload=name, platform=kind)
        for kind, platform in platforms.items()
    )


def show_overloaded(folder, stage):
    """By misses, since a latency would reward a policy that sheds its slow jobs."""
    coldchain.ingest(SPANS[stage][0], traces() / SPANS[stage][1], folder / "spans")
    fitted_openwhisk(traces(), folder, folder / "openwhisk.toml")
    names = ["Google's jobs as stages", "Span DAGs", "The fitted OpenWhisk"]
    results = pd.concat(map(run_overloaded, product([folder], names, SEEDS[stage])))
    misses = results.pivot_table("slo_misses", ["workload", "platform"], "policy", sort=False)
    print("Misses under overload, in percent:")
    print((100 * misses).round(1).to_string())


def run_paper(job):
    (families, setup, length), seed = job
    instance = coldchain.generate(families=families, setup=setup, length=length, seed=seed)
    runs = (coldchain.simulate(instance, machines=m, capacity=q, policies=POLICIES, seed=seed) for m, q in CLUSTERS)
    return pd.concat(runs).assign(workload="The paper's grid", load="all at once")


def run_suite(folder, stage):
    seeds = SEEDS[stage]
    sources = {name: (name, name) for name in ("azure-2019", "azure-2021", "alibaba-2018")} | {"spans": SPANS[stage]}
    for name, (adapter, source) in sources.items():
        coldchain.ingest(adapter, traces() / source, folder / name)
    kinds = product((10, 20, 50, 100, 200, 500), ("0", "10-20", "100-200", "1000-2000"), ("2-10", "10-20", "50-100"))
    grid = [(kind, 100 * seed + number) for number, kind in enumerate(kinds) for seed in seeds]
    with start_workers(None, None, processes=True) as workers:
        tables = [*workers.map(run_workload, product([folder], WORKLOADS, seeds)), *workers.map(run_paper, grid, 8)]
    return pd.concat(tables)


def show(results):
    logs = results.assign(**{metric: np.log(results[metric]) for metric in ("mean", "p99")})
    means = np.exp(
        logs.groupby(["workload", "load", "platform", "knowledge", "policy"], sort=False)[["mean", "p99"]].mean()
    )
    mean, p99 = (means[metric].unstack(sort=False) for metric in ("mean", "p99"))
    for policy in ("steady", "thrifty"):
        ratios = [table[policy] / table[RIVALS].min(axis=1) for table in (mean, p99)]
        lost = (ratios[0] > 1.03) | (ratios[1] > 1.1)
        print(f"{policy} ÷ the best rival, mean / p99. It loses {lost.sum()} of {len(lost)} scenarios, marked *.")
        cells = (
            ratios[0].map("{:.2f}".format) + " / " + ratios[1].map("{:.2f}".format) + lost.map({True: "*", False: ""})
        )
        if policy == "steady":
            print(cells.unstack(sort=False).fillna("").to_string())
        print(f"  Its worst: {ratios[0].max():.2f}× on the mean, and {ratios[1].max():.2f}× on p99")
    paper = mean.loc["The paper's grid"].iloc[0]
    print(f"On the paper's grid, steady's mean is {paper['steady'] / paper['rt+wait+stbr']:.3f}× that of rt+wait+stbr")


if __name__ == "__main__":
    from benchmarks import suite  # workers find its functions under that name

    stage = "develop" if "develop" in sys.argv else "report"
    with tempfile.TemporaryDirectory() as scratch:
        show_overloaded(Path(scratch), stage)
        if "overloaded" not in sys.argv:
            show(suite.run_suite(Path(scratch), stage))
