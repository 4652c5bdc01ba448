"""What released policies, adapters and recipes give, as hashes. `pins/` holds those of the releases.

A pin changes only when a wrong result is corrected, and then docs/upgrading.md says so. To write them again:

    COLDCHAIN_TRACES=FOLDER python -m tests.release.pinning
"""

import hashlib
import json
import os
import random
import tempfile
import warnings
from functools import cache
from itertools import product
from pathlib import Path

import networkx as nx
import numpy as np
import pandas as pd

import coldchain
from tests.support.instances import crowd
from tests.support.manual import ROOT
from tests.support.measurements import CALL_COLUMNS, LAMBDA_COLUMNS

PINS = Path(__file__).with_name("pins")
V1 = Path(__file__).with_name("v1")
ORDERS = ["fifo", "ef", "sjf", "sw", "rt", "critical-path", "learned", "payoff"]
OPENWHISK = ["ow", "openwhisk"]
OTHER_PARTS = [
    ["first-fit", "least-loaded", "best-fit"],
    ["lru", "min-time", "min-family", "greedy-dual"],
    ["fixed", "histogram"],
    ["nowait", "wait", "patient"],
    ["def", "start", "stbr", "jit", "ahead"],
]
# Not a divisor of any number of mixes, so that each instance meets every part.
INSTANCES = 47
SECOND = 1_000_000
cached_crowd = cache(crowd)


def add_columns(digest, table, names):
    for name in names.split():
        digest.update(table[name].to_numpy(np.dtype("<i8"), na_value=-1).tobytes())


def add_schedule(digest, run):
    add_columns(digest, run.tasks, "environment machine release start end cold critical")
    add_columns(digest, run.environments, "machine created ready removed")
    add_columns(digest, run.jobs, "latency queueing cold_start execution")


def plain_schedules(head, knowledge):
    """Of every mix of parts with that order, on the plain platform."""
    mixes = ["+".join([head, *rest]) for rest in product(*OTHER_PARTS)]
    digest = hashlib.sha256()
    for number, policy in enumerate([head] * INSTANCES if head in OPENWHISK else mixes):
        instance, cluster = cached_crowd(number % INSTANCES)
        add_schedule(digest, coldchain.schedule(instance, policy=policy, knowledge=knowledge, **cluster))
    return digest.hexdigest()[:16]


PRICES = {"machine_hour": 0.5, "gib_second": 2e-5, "minimum_gib_second": 5e-6, "call": 1e-6, "minimum_discount": 0.4}
PLATFORMS = {
    "plain": {"machines": [{"count": 3, "memory": "2GiB"}]},
    "shared cores": {
        "machines": [{"count": 4, "memory": "4GiB", "cores": 2}],
        "calls": {"overhead": "5ms", "bandwidth": "100MiB/s"},
        "environments": {"concurrency": 4, "cores": 1.5, "keep_alive": "20s-40s", "setup_spread": 0.4},
        "prices": PRICES,
    },
    "mixed machines": {
        "machines": [
            {"count": 2, "memory": "3GiB", "cores": 4, "speed": 0.5},
            {"count": 2, "memory": "2GiB", "cores": 2, "speed": 1.5},
        ],
        "environments": {"keep_alive": "45s", "max_age": "3min"},
    },
    "provisioned": {
        "machines": [{"count": 3, "memory": "4GiB"}],
        "environments": {"maximum": 4, "keep_alive": "30s"},
        "families": {"f0": {"minimum": 1, "warm": 1, "concurrency": 2}, "f1": {"warm": 2, "setup": "3s"}},
        "prices": PRICES,
    },
    "aws-lambda": "aws-lambda",
    "aws-step-functions": "aws-step-functions",
    "knative": "knative",
}
# A policy, and what it knows of durations.
POLICIES = [
    *product(["thrifty", "steady"], ["exact", "family-mean", "noisy:0.5", "column:guess"]),
    *product(
        [
            *OPENWHISK,
            *("knative", "knative+least-loaded", "fifo", "fifo+newest", "fifo+oldest", "fifo+spread", "edf+wait"),
            *("ef+wait+start", "rt+wait+stbr", "sjf+hedge", "fifo+histogram", "critical-path+sparing", "fifo+orion"),
            *("fifo+bounded-hash", "fifo+hermod", "fifo+near-inputs", "fifo+quickest", "fifo+activator"),
            *("autoscaler.py:Autoscaler", "dag_router.py:BesideInputs", "prewarmer.py:Prewarmer"),
        ],
        ["exact"],
    ),
]
RESULTS = (
    "jobs mean p50 p95 p99 max cold_starts cold_tasks cold_share slowdown idle_memory_time mean_bound p95_bound "
    "saturated effective_jobs offered_load slo_misses run_length "
    "mean_queueing mean_cold_start mean_execution mean_overhead mean_transfer mean_contention "
    "tail_queueing tail_cold_start tail_execution tail_overhead tail_transfer tail_contention"
)


@cache
def bursts(seed):
    """DAGs in bursts, with silences long enough for environments to expire."""
    rng, rows, arrival = random.Random(seed), [], 0
    families = [(f"f{i}", rng.choice([128, 256, 512, 1024]), rng.randint(1, 20) * SECOND // 10) for i in range(6)]
    for job in range(70):
        arrival += rng.randrange(200 * SECOND if rng.random() < 0.1 else SECOND)
        for task in range(rng.randint(1, 5)):
            name, memory, setup = rng.choice(families)
            duration = rng.randint(50_000, 4 * SECOND)
            rows.append(
                {
                    **{"job": job, "task": task, "family": name, "arrival": arrival, "duration": duration},
                    **{"memory": memory, "setup": setup, "parents": [p for p in range(task) if rng.random() < 0.5]},
                    **{"cpu": rng.choice([0, 0.5, 1, 2]), "output": rng.randrange(50 << 20), "guess": 2 * duration},
                }
            )
    return coldchain.Instance.from_frame(pd.DataFrame(rows), time_unit="us", memory_unit="MiB")


def figures_digest(results, names):
    """To seven digits, since the order of a sum is no promise."""
    figures = results[names.split()].astype(float).fillna(-1).to_numpy().ravel()
    return hashlib.sha256(" ".join(f"{round(figure, 12):.7g}" for figure in figures).encode()).hexdigest()[:8]


def runs_on(platform):
    """By policy: its schedules, its results and its costs."""
    has_machines, found = "machines" in coldchain.Platform.load(PLATFORMS[platform]).keys, {}
    for name, knowledge in POLICIES:
        needs_machines = name in OPENWHISK or name.endswith(("loaded", "hash", "hermod", "inputs", "Inputs"))
        ignores_limits = name.endswith(("Autoscaler", "BesideInputs"))
        if (needs_machines and not has_machines) or (ignores_limits and platform == "provisioned"):
            continue
        policy = str(ROOT / "examples" / name) if ".py" in name else name
        digest, rows = hashlib.sha256(), []
        for seed in range(2):
            setting = {"platform": PLATFORMS[platform], "knowledge": knowledge, "seed": seed, "warmup": 0.1 * seed}
            add_schedule(digest, coldchain.schedule(bursts(seed), policy=policy, **setting))
            rows.append(coldchain.simulate(bursts(seed), policies=policy, slo="8s", **setting))
        results = pd.concat(rows)
        found[f"{name}, {knowledge}"] = (
            f"schedule {digest.hexdigest()[:8]}, results {figures_digest(results, RESULTS)}, "
            f"cost {figures_digest(results, 'cost cost_per_30_days')}"
        )
    return found


def rows_digest(instance):
    """Of every column that a release wrote."""
    frame = instance.to_frame()
    names = ["job", "task", "family", "arrival", "duration", "memory", "setup", "parents", "app", "cpu", "output"]
    frame = frame[[name for name in names if name in frame]]
    return hashlib.sha256(frame.assign(parents=frame["parents"].map(list)).to_csv().encode()).hexdigest()[:12]


def task(function, **more):
    return {"Type": "Task", "Resource": f"arn:aws:lambda:us-east-1:1:function:{function}", **more}


WORKFLOW = {
    "StartAt": "First",
    "States": {
        "First": task("ping", Next="Each"),
        "Each": {
            "Type": "Map",
            "MaxConcurrency": 2,
            "ItemProcessor": {"StartAt": "Item", "States": {"Item": task("resize", End=True)}},
            "Next": "Again?",
        },
        "Again?": {"Type": "Choice", "Choices": [{"Next": "Pause"}], "Default": "Last"},
        "Pause": {"Type": "Wait", "Seconds": 3, "Next": "Each"},
        "Last": task("store", End=True),
    },
}
GOOGLE, AZURE = "bundled:google-2011", "bundled:azure-2019"
SHAPES = ["chain", "out-tree", "in-tree", "fork-join", "layered", "series-parallel", "trace", "chain:3,layered:1"]
RECIPES = {
    "paper": (None, {}),
    "paper, paced": (None, {"families": 10, "setup": "1-2", "length": "2-5", "rate": 0.5, "cpu": "0.5-2"}),
    **{shape: (GOOGLE, {"shape": shape, "tasks": 300}) for shape in SHAPES},
    "sized": (GOOGLE, {"shape": "layered", "length": "8-30", "depth": "3-5", "width": 9, "density": 0.5, "tasks": 300}),
    "graphs": (GOOGLE, {"graphs": [nx.DiGraph([(0, 1), (0, 2), (2, 3)])], "tasks": 50}),
    "few families": (GOOGLE, {"families": 500, "popularity": "jobs", "durations": "per-family", "tasks": 300}),
    "applications": (GOOGLE, {"applications": 9, "skew": 0.5, "shared": 0.4, "population_seed": 4, "tasks": 300}),
    "load": (GOOGLE, {"median_duration": "500ms", "load": 0.5, "machines": 4, "capacity": "64GiB", "tasks": 300}),
    "bursty": (GOOGLE, {"rate": "5/s", "span": "20s", "cv": 2, "output_size": "1KiB-1MiB", "seed": 7}),
    **{
        f"setup {setup}": (AZURE, {"setup": setup, "tasks": 100})
        for setup in ("100ms-2s", "2x", "huawei:java", "huawei:all", "aws-lambda", "aws-lambda:python")
    },
    "per-family": (AZURE, {"arrivals": "per-family", "span": "10s"}),
    "per-family copies": (AZURE, {"arrivals": "per-family", "families": 600, "tasks": 500, "shape": "fork-join"}),
    "per-family applications": (AZURE, {"arrivals": "per-family", "applications": 20, "length": 3, "span": "20min"}),
    "lent shapes": (AZURE, {"shapes_from": GOOGLE, "tasks": 300, "span": "1min"}),
    "replay": (V1 / "profile", {"replay": True}),
    "replay as runs": (V1 / "profile", {"replay": True, "replay_as": "runs", "families": 5}),
    "trace arrivals": (V1 / "profile", {"arrivals": "trace", "shape": "trace", "tasks": 40}),
    "workflow": (
        V1 / "profile",
        {"workflow": WORKFLOW, "branch": {"Again?:Pause": 0.3}, "map_width": {"Each": 3.5}, "rate": "2/s"}
        | {"tasks": 500},
    ),
}


def recipes():
    return {name: rows_digest(coldchain.generate(profile, **options)) for name, (profile, options) in RECIPES.items()}


SAMPLES = {
    "google-2011": ("google-2011", "google-2011", {"parts": "0", "link_parts": "0-9"}),
    "azure-2019": ("azure-2019", "azure-2019", {"minutes": "480-490"}),
    "azure-2021": ("azure-2021", "azure-2021", {}),
    "alibaba-2018": ("alibaba-2018", "alibaba-2018", {}),
    "wfformat": ("wfformat", "wfformat/1.5", {}),
    "dax": ("dax", "dax", {}),
    "lambda": ("lambda", "lambda-logs/aws_30.json.gz", {"function": "f"}),
    "lambda-2020": ("table", "lambda-2020/2020-06-18.csv.gz", {"function": "f", "columns": LAMBDA_COLUMNS}),
    "step-functions": ("table", "step-functions/App8_Lambda_Logs.csv.gz", {"columns": CALL_COLUMNS}),
    "jaeger": ("jaeger", "jaeger/hotel_load25.tar.gz", {}),
    "otlp": ("otlp", "otlp", {}),
    "zipkin": ("zipkin", "zipkin", {}),
}


def from_sample(name, traces, folder):
    """Instances from a real trace that is ingested again, and from its summary."""
    adapter, source, options = SAMPLES[name]
    profile = coldchain.ingest(adapter, traces / source, folder / name, workers=1, **options)
    made = {
        "replay": coldchain.generate(profile, replay=True, tasks=3000),
        "drawn": coldchain.generate(profile, tasks=500, rate="9/s"),
        "from its summary": coldchain.generate(profile.summarize(folder / f"{name}-summary"), tasks=500),
    }
    if profile.metadata["totals"]["workflows"]:
        made["its workflows"] = coldchain.generate(profile, shape="trace", tasks=500)
    if profile.metadata["origins"]["arrival"] != "synthesized":
        made["per-family"] = coldchain.generate(profile, arrivals="per-family", tasks=500)
    if name == "step-functions":
        made["App8"] = coldchain.generate(profile, workflow=traces / "step-functions/App8.json", tasks=900, rate="1/s")
    return {recipe: rows_digest(instance) for recipe, instance in made.items()}


def pinned(name):
    return json.loads((PINS / f"{name}.json").read_text())


def write_pins(traces, folder):
    pins = {
        "plain_schedules": {
            knowledge: {head: plain_schedules(head, knowledge) for head in ORDERS + OPENWHISK}
            for knowledge in ("exact", "family-mean")
        },
        "platforms": {platform: runs_on(platform) for platform in PLATFORMS},
        "recipes": recipes(),
        "samples": {name: from_sample(name, traces, folder) for name in SAMPLES},
    }
    for name, hashes in pins.items():
        (PINS / f"{name}.json").write_text(json.dumps(hashes, indent=1) + "\n")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch, warnings.catch_warnings(action="ignore"):
        write_pins(Path(os.environ["COLDCHAIN_TRACES"]), Path(scratch))
