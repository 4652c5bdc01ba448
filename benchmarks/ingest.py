"""Ingest beside a bare PyArrow parse, pandas and DuckDB, on Google 2011 parts 0-9."""

import tempfile
from pathlib import Path

import duckdb
import pandas as pd
import pyarrow as pa
from pyarrow import csv

import coldchain
from benchmarks.measuring import best_of, traces

TASKS = {0: "time", 1: "missing", 2: "job", 3: "task", 5: "event", 10: "memory"}
JOBS = {0: "time", 1: "missing", 2: "job", 3: "event", 4: "user", 7: "family"}
AFTER = 2**63 - 1


def parts(table):
    return sorted((traces() / "google-2011" / table).iterdir())[:10]


def bare_parse():
    for table, columns in (("task_events", TASKS), ("job_events", JOBS)):
        kinds = {"memory": pa.float64(), "user": pa.string(), "family": pa.string()}
        types = {f"f{i}": kinds.get(name, pa.int64()) for i, name in columns.items()}
        for path in parts(table):
            options = csv.ReadOptions(autogenerate_column_names=True, use_threads=False)
            csv.read_csv(
                path, options, convert_options=csv.ConvertOptions(column_types=types, include_columns=list(types))
            )


def with_pandas():
    tasks, jobs = (
        pd.concat(
            [pd.read_csv(path, header=None, usecols=list(columns)) for path in parts(table)], ignore_index=True
        ).rename(columns=columns)
        for table, columns in (("task_events", TASKS), ("job_events", JOBS))
    )
    tasks = tasks[tasks["event"].between(1, 6)].sort_values(["job", "task"], kind="stable")
    after = tasks.shift(-1, fill_value=0)
    paired = (
        (tasks["event"] == 1)
        & (after["event"] == 4)
        & (tasks["job"] == after["job"])
        & (tasks["task"] == after["task"])
    )
    sound = tasks["missing"].isna() & after["missing"].isna() & (tasks["time"] > 0) & (after["time"] < AFTER)
    runs = tasks.assign(duration=after["time"] - tasks["time"])[paired & sound]
    families = runs.groupby(runs["job"].map(jobs.groupby("job")["family"].first())).agg(
        {"duration": ["sum", "median"], "memory": "max"}
    )
    return len(families), int(families["duration", "sum"].sum())


def with_duckdb():
    query = f"""
        with events as (
            select column00::bigint as t, column01 as missing, column02::bigint as job, column03::int as task,
                   column05::int as event, column10::double as memory, row_number() over () as line
            from read_csv($tasks, header = false, all_varchar = true)),
        pairs as (
            select *, lead(event) over w as next, lead(t) over w as next_t, lead(missing) over w as next_missing
            from events where event between 1 and 6 window w as (partition by job, task order by line)),
        names as (
            select column2::bigint as job, any_value(column7) as family
            from read_csv($jobs, header = false, all_varchar = true) group by 1)
        select sum(next_t - t), median(next_t - t), max(memory) from pairs join names using (job)
        where event = 1 and next = 4 and missing is null and next_missing is null and t > 0 and next_t < {AFTER}
        group by family"""
    files = {"tasks": list(map(str, parts("task_events"))), "jobs": list(map(str, parts("job_events")))}
    rows = duckdb.connect().execute(query, files).fetchall()
    return len(rows), sum(row[0] for row in rows)


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:

        def ours(**mining):
            options = mining or {"links": False}
            return coldchain.ingest("google-2011", traces() / "google-2011", Path(folder, "p"), parts="0-9", **options)

        profile = ours()
        assert with_pandas() == with_duckdb() == (len(profile.families()), profile.runs()["duration"].sum())
        times = best_of(
            5,
            ours=ours,
            mining=lambda: ours(link_parts="0-99"),
            parse=bare_parse,
            pandas=with_pandas,
            duckdb=with_duckdb,
        )
    (cpu, wall), mining = times["ours"], times["mining"][0] - times["ours"][0]
    print(
        f"CPU time: {cpu / times['parse'][0]:.2f}× a bare parse ({cpu:.2f} s); mining 100 parts adds "
        f"{mining / times['parse'][0]:.2f}×"
    )
    print(f"Wall time: {wall / times['pandas'][1]:.2f}× pandas, {wall / times['duckdb'][1]:.2f}× DuckDB ({wall:.2f} s)")
