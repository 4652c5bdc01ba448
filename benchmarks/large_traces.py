"""Ingest's time and memory as traces grow. The large inputs are made on the fly. Name adapters to run only those."""

import sys
import tempfile
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from pyarrow import csv

import coldchain
from benchmarks.measuring import in_new_process, peak_bytes, timed, traces
from tests.support.logs import poisson_calls
from tests.support.made_up_traces import call_graphs, huawei_tables

BARE = csv.WriteOptions(include_header=False, quoting_style="none")


def measure(adapter, source):
    ingest = coldchain.ingest  # imported before the clock starts
    with tempfile.TemporaryDirectory() as folder:
        wall = timed(lambda: ingest(adapter, source, Path(folder, "p")))[1]
        return wall, peak_bytes() / 2**20, coldchain.Profile.load(Path(folder, "p")).metadata["totals"]["runs"]


def google(folder, copies):
    """Parts 0-9 again and again, with times and job ids moved on."""
    for table in ("task_events", "job_events"):
        (folder / table).mkdir()
        for part, path in enumerate(sorted((traces() / "google-2011" / table).iterdir())[:10]):
            rows = csv.read_csv(path, csv.ReadOptions(autogenerate_column_names=True))
            for copy in range(copies):
                time = pc.if_else(pc.equal(rows["f0"], 0), 0, pc.add(rows["f0"], copy * 50_112_000_000))
                moved = rows.set_column(0, "f0", time).set_column(2, "f2", pc.add(rows["f2"], copy * 10**10))
                with pa.output_stream(folder / table / f"part-{10 * copy + part:05}-of-00500.csv.gz") as file:
                    csv.write_csv(moved, file, BARE)


def alibaba(folder, millions):
    """Jobs of one to seven tasks, each after the one before."""
    rng, names = np.random.default_rng(0), np.array(["M1", "R2_1", "J3_1_2", "R4_3", "R5_4", "M6", "J7_5_6"])
    with (folder / "batch_task.csv").open("wb") as file:
        for block in range(millions):
            job = np.repeat(np.arange(300_000), rng.integers(1, 8, 300_000))[:1_000_000]
            task, start = np.arange(len(job)) - np.searchsorted(job, job), 1000 + job + block * 1000
            job_names = pc.binary_join_element_wise("j", pa.array(job + block * 10**6).cast(pa.string()), "_")
            columns = [
                names[task],
                rng.integers(1, 999, len(job)),
                job_names,
                task * 0 + 1,
                np.full(len(job), "Terminated"),
            ]
            columns += [
                start,
                start + 60 * task + rng.integers(60, size=len(job)),
                task * 0 + 100,
                rng.integers(1, 99, len(job)) / 100,
            ]
            csv.write_csv(pa.table(columns, list("abcdefghi")), file, BARE)


def alibaba_calls(folder, millions):
    for block in range(millions):
        _write(call_graphs(100_000, first=100_000 * block), folder / f"CallGraph_{block}.csv")


def huawei(folder, millions):
    """A million requests, again and again, later and in other pods."""
    calls = poisson_calls(1000, 1_000_000, families=500, duration=100_000)
    run = coldchain.schedule(calls, platform={"environments": {"concurrency": 4, "keep_alive": "5s"}}, policy="fifo")
    for block in range(millions):
        requests, cold_starts = huawei_tables(run, first=1_000_000 * block)
        requests[["time_worker", "time_frontend"]] += 1000 * block
        _write(requests, folder / f"requests_{block}.csv")
        _write(cold_starts.assign(time=cold_starts["time"] + 1000 * block), folder / f"cold_starts_{block}.csv")


def _write(frame, path):
    csv.write_csv(pa.Table.from_pandas(frame, preserve_index=False), path, csv.WriteOptions(quoting_style="none"))


def dense_azure(folder, functions):
    """A day in which every function is called in most minutes, which is denser than the real trace."""
    rng = np.random.default_rng(0)
    percentiles = np.sort(rng.integers(0, 9999, (7, functions)), axis=0)
    write_azure(folder, [rng.integers(0, 20, functions, np.int8) for _ in range(1440)], percentiles, rng)


def write_azure(folder, calls_by_minute, percentiles, rng):
    functions = percentiles.shape[1]
    keys = {
        name: [f"{i // size:064x}" for i in range(functions)]
        for name, size in (("HashOwner", 9), ("HashApp", 3), ("HashFunction", 1))
    }
    tables = {
        "invocations_per_function_md": {str(minute): calls for minute, calls in enumerate(calls_by_minute, 1)},
        "function_durations_percentiles": {"Count": np.ones(functions)}
        | {f"percentile_Average_{p}": row for p, row in zip((0, 1, 25, 50, 75, 99, 100), percentiles, strict=True)},
        "app_memory_percentiles": {"AverageAllocatedMb": rng.integers(50, 500, functions)},
    }
    for name, columns in tables.items():
        table = pa.table(keys | columns)
        csv.write_csv(
            table.drop_columns("HashFunction") if "memory" in name else table, folder / f"{name}.anon.d01.csv"
        )


if __name__ == "__main__":
    for adapter, write, sizes in (
        ("google-2011", google, (1, 10)),
        ("alibaba-2018", alibaba, (2, 14)),
        ("azure-2019", dense_azure, (5000, 50_000)),
        ("alibaba-calls", alibaba_calls, (2, 20)),
        ("huawei-2025", huawei, (2, 20)),
    ):
        if sys.argv[1:] and adapter not in sys.argv[1:]:
            continue
        results = []
        for size in sizes:
            with tempfile.TemporaryDirectory() as source:
                write(Path(source), size)
                results.append(in_new_process("large_traces", "measure", adapter, source))
        (time, memory, _), (large_time, large_memory, runs) = results
        print(
            f"{adapter}, {sizes[1] // sizes[0]}× the input ({runs:,} runs): {large_time / time:.1f}× the "
            f"time ({large_time:.0f} s),",
            end=" ",
        )
        print(f"{large_memory / memory:.2f}× the peak memory ({large_memory:.0f} MiB)")
