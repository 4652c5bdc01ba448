"""DAG generation beside wfcommons, and from 100,000 tasks to ten million."""

import tempfile
from functools import partial
from pathlib import Path

import coldchain
from benchmarks.measuring import best_of, in_new_process, peak_bytes, timed

SHAPES = ("out-tree", "in-tree", "fork-join", "layered", "series-parallel")


def make(tasks, shape):
    return coldchain.generate("bundled:google-2011", tasks=tasks, shape=shape, length="10-50", rate="10/s")


def measure(tasks):
    """Generating and saving: CPU nanoseconds per task, and the process's peak MiB."""
    make(100, "layered")
    with tempfile.TemporaryDirectory() as folder:
        cpu = timed(lambda: make(tasks, "layered").save(Path(folder, "w.parquet")))[0]
    return cpu / tasks * 1e9, peak_bytes() / 2**20


def beside_wfcommons():
    from wfcommons import BlastRecipe, MontageRecipe, WorkflowGenerator

    speeds = []
    for recipe in (BlastRecipe, MontageRecipe):
        generator, built = WorkflowGenerator(recipe.from_num_tasks(5000)), []
        cpu = timed(lambda: built.append(generator.build_workflow()))[0]  # noqa: B023  (called at once)
        speeds.append(len(built[0]) / cpu)
    times = best_of(3, **{shape: partial(make, 100_000, shape) for shape in SHAPES})
    ratios = ", ".join(f"{shape} {100_000 / cpu / max(speeds):.0f}×" for shape, (cpu, _) in times.items())
    print(f"At 100,000 tasks, against wfcommons at its best ({max(speeds):,.0f} tasks per CPU-second): {ratios}")


if __name__ == "__main__":
    beside_wfcommons()
    for tasks in (10**5, 10**6, 10**7):
        print("{:,} tasks: {:.0f} ns per task, {:.0f} MiB".format(tasks, *in_new_process("generate", "measure", tasks)))
