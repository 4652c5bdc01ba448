"""Whether workloads of whole jobs give their traces' results, over ten seeds; and what drawing them costs."""

import sys
import tempfile
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd

import coldchain
from benchmarks.measuring import in_new_process, peak_bytes, timed, traces
from coldchain.profile.call_times import job_arrivals

SEEDS = range(10)
FIGURES = ["mean", "p50", "p95", "cold_starts"]
POLICIES = ["fifo", "openwhisk", "ef+wait", "thrifty", "steady"]
# The adapter, its source, and a cluster to load.
TRACES = {
    "Google": ("google-2011", "google-2011", {"machines": 400, "capacity": "64GiB"}),
    "Alibaba": ("alibaba-2018", "alibaba-2018", {"machines": 4, "capacity": "16GiB"}),
    "Hotel": ("jaeger", "jaeger/hotel_load25.tar.gz", {"machines": 4, "capacity": "2GiB"}),
    "Media": ("jaeger", "jaeger/media_load25.tar.gz", {"machines": 4, "capacity": "4GiB"}),
}
OWN_TIMES = {"draw": "jobs", "arrivals": "per-family"}


def with_ample_room(profile, **recipe):
    """The FIGURES, as means over the seeds. Setups are the default ones, and the keep-alive is ten minutes."""
    instances = (coldchain.generate(profile, seed=seed, **recipe) for seed in SEEDS)
    runs = [coldchain.simulate(one, platform={}, policies="fifo", keep_alive="10min") for one in instances]
    return pd.concat(runs)[FIGURES].mean()


def show(label, ratios):
    print(f"| {label} | " + " | ".join(f"{ratio:.2f}" for ratio in ratios) + " |", flush=True)


def against_the_replay(name, profile, summary):
    real, replay = with_ample_room(profile, replay=True), coldchain.generate(profile, replay=True)
    poisson = {"draw": "jobs", "tasks": len(replay), "span": f"{replay.census.span}us"}
    for kind, source in (("full", profile), ("summary", summary)):
        show(f"{name}, {kind}, own times", with_ample_room(source, **OWN_TIMES) / real)
        show(f"{name}, {kind}, Poisson", with_ample_room(source, **poisson) / real)
    if profile.has_graphs:
        show(
            f"{name}, `--draw tasks --shape trace`",
            with_ample_room(profile, shape="trace", arrivals="per-family") / real,
        )


def under_load(name, profile, summary, cluster):
    """All arrivals are scaled by the factor that gives the replay a load of 0.6. A setup is as long as a mean run."""
    scale = coldchain.generate(profile, replay=True, load=0.6, **cluster).header.arrival_scale

    def results(source, **recipe):
        runs = []
        for seed in SEEDS:
            made = coldchain.generate(source, seed=seed, setup="1x", **recipe)
            columns = replace(made.columns, arrival=np.rint(made.columns.arrival * scale).astype(np.int64))
            runs.append(coldchain.simulate(coldchain.Instance(columns, made.header), policies=POLICIES, **cluster))
        return pd.concat(runs).groupby("policy")[FIGURES].mean()

    real = results(profile, replay=True)
    for kind, table in (
        ("replay", real),
        ("full", results(profile, **OWN_TIMES)),
        ("summary", results(summary, **OWN_TIMES)),
    ):
        ratios, means = table / real, table["mean"].sort_values()
        cells = [f"{ratios[figure].min():.2f}–{ratios[figure].max():.2f}" for figure in FIGURES]
        order = ", ".join(f"{policy} {mean / means.min():.2f}" for policy, mean in means.items())
        print(f"| {name}, {kind} | {' | '.join(cells)} | {order} |", flush=True)


def halves(profile, folder):
    """A profile of the jobs that arrived first, and one of the rest."""
    table, runs = profile.read_runs(), profile.runs()
    job = pd.factorize(runs["job"])[0]
    arrivals = job_arrivals(table, job, profile)
    log = pd.DataFrame(
        {
            "function": runs["family"].astype(str),
            "request_id": job,
            "task_id": runs["task"].astype(str) + runs["attempt"].map(lambda attempt: f"#{attempt}" * bool(attempt)),
            "parents": runs["parents"].map(lambda parents: " ".join(map(str, parents))),
            "time_us": arrivals[job] - arrivals.min(),
            "duration_us": runs["duration"],
            "memory_mib": runs["memory"],
        }
    )
    for half, rows in log.groupby(arrivals[job] > np.median(arrivals)):
        rows.to_parquet(path := folder / f"half-{half}.parquet")
        yield coldchain.ingest("table", path, path.with_suffix(""))


def against_the_other_half(name, profile, folder):
    first, second = halves(profile, folder)
    held_out = with_ample_room(second, replay=True)
    show(f"{name}, the first half itself", with_ample_room(first, replay=True) / held_out)
    show(f"{name}, drawn from it", with_ample_room(first, **OWN_TIMES) / held_out)
    show(f"{name}, from its summary", with_ample_room(first.summarize(folder / "half"), **OWN_TIMES) / held_out)


def cost_of(draw):
    """A million tasks, generated and saved: the least CPU seconds of three, and the process's peak MiB."""
    recipe = {"draw": draw, "shape": "chain,fork-join,layered", "rate": "10/s"}
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "w.parquet")
        times = [
            timed(lambda: coldchain.generate("bundled:google-2011", tasks=10**6, **recipe).save(path)) for _ in range(3)
        ]
    return min(times)[0], peak_bytes() / 2**20


if __name__ == "__main__":
    for name in sys.argv[1:] or TRACES:
        adapter, source, cluster = TRACES[name]
        with tempfile.TemporaryDirectory() as scratch:
            options = {"parts": "0-9"} if name == "Google" else {}
            profile = coldchain.ingest(adapter, traces() / source, Path(scratch, "full"), **options)
            summary = profile.summarize(Path(scratch, "summary"))
            print("Generated ÷ replay: mean, median, p95, cold starts")
            against_the_replay(name, profile, summary)
            print("The same at a load of 0.6, from the least to the greatest of five policies; and their means")
            under_load(name, profile, summary, cluster)
            print("÷ the second half's replay")
            against_the_other_half(name, profile, Path(scratch))
    (time, memory), (time_alone, memory_alone) = (in_new_process("jobs", "cost_of", draw) for draw in ("jobs", "tasks"))
    print(f"A million tasks in stages: {time / time_alone:.2f}× the time, and {memory / memory_alone:.2f}× the memory")
