"""Writes made-up events in the layouts of both Google traces."""

import gzip
import json
import random

import pyarrow as pa
import pyarrow.parquet as pq

SUBMIT, SCHEDULE, EVICT, FAIL, FINISH, KILL, LOST, UPDATE = range(8)
SECOND, PART = 1_000_000, 5_011_200_000
IN_2019 = {SUBMIT: 0, SCHEDULE: 3, EVICT: 4, FAIL: 5, FINISH: 6, KILL: 7, LOST: 8, UPDATE: 9, 8: 10}


def task_event(seconds, job, task, event, memory=0.01, missing=""):
    return {
        "time": round(seconds * SECOND),
        "job": job,
        "task": task,
        "event": event,
        "memory": memory,
        "missing": missing,
    }


def job_event(seconds, job, event, family, user="u"):
    return {"time": round(seconds * SECOND), "job": job, "event": event, "family": family, "user": user}


def run_events(job, task, start, end, memory=0.01):
    return [task_event(start, job, task, SCHEDULE, memory), task_event(end, job, task, FINISH, memory)]


def random_trace(seed, parts=3, jobs=40):
    """Tasks that are evicted, fail and run again, across the parts' boundaries."""
    rng, tasks, job_events = random.Random(seed), [], []
    for job in range(1, jobs + 1):
        submit = rng.uniform(601, parts * 4000)
        job_events.append(job_event(submit, job, SUBMIT, f"family-{job % 7}"))
        for task in range(rng.randint(1, 5)):
            time = submit
            for _ in range(rng.randint(1, 3)):
                time += rng.uniform(1, 100)
                tasks += [
                    task_event(time, job, task, SUBMIT),
                    task_event(time + 1, job, task, SCHEDULE, rng.choice([0.01, 0.02])),
                ]
                time += rng.uniform(2, 4000)
                tasks.append(task_event(time, job, task, rng.choice([FINISH, FINISH, FINISH, EVICT, KILL])))
    return [event for event in tasks if event["time"] < 600 * SECOND + parts * PART], job_events


def write_2011(folder, tasks, jobs, parts=1):
    """Each part also gets one harmless update, so that none is empty."""
    lines = {
        "task_events": (tasks, "{time},{missing},{job},{task},7,{event},u,0,2,0.1,{memory},0.1,0\n", task_event),
        "job_events": (jobs, "{time},,{job},{event},{user},0,name,{family}\n", job_event),
    }
    for table, (events, line, make) in lines.items():
        (folder / table).mkdir(parents=True)
        by_part = [[] for _ in range(parts)]
        for event in sorted(events, key=lambda event: event["time"]):
            by_part[min(max(event["time"] - 600 * SECOND, 0) // PART, parts - 1)].append(event)
        for part, rows in enumerate(by_part):
            filler = make(600 + part * PART / SECOND, 10**9, *((0, UPDATE) if make is task_event else (UPDATE, "")))
            text = "".join(line.format(**row) for row in [filler, *rows])
            (folder / table / f"part-{part:05}-of-00500.csv.gz").write_bytes(gzip.compress(text.encode()))
    return folder


def write_2019(folder, tasks, jobs, form, shards=3):
    instances = [
        {
            "time": e["time"],
            "type": IN_2019[e["event"]],
            "collection_id": e["job"],
            "instance_index": e["task"],
            "collection_type": e.get("collection_type", 0),
            "missing_type": None if e["missing"] == "" else 1,
            "resource_request": {"cpus": 0.1, "memory": None if e["memory"] == "" else e["memory"]},
        }
        for e in tasks
    ]
    collections = [
        {
            "time": e["time"],
            "type": IN_2019[e["event"]],
            "collection_id": e["job"],
            "collection_type": 0,
            "collection_logical_name": e["family"],
            "start_after_collection_ids": e.get("after", []),
            "parent_collection_id": e.get("parent"),
        }
        for e in jobs
    ]
    for table, rows in (("instance_events", instances), ("collection_events", collections)):
        write_shards(folder, table, rows, form, shards)
    return folder


def write_shards(folder, table, rows, form, shards):
    folder.mkdir(parents=True, exist_ok=True)
    random.Random(0).shuffle(rows)
    for shard in range(shards):
        path = folder / f"{table}-{shard:012}.{form}.gz"
        if form == "parquet":
            pq.write_table(pa.Table.from_pylist(rows[shard::shards]), path)
        else:
            text = "".join(json.dumps(as_published(row)) + "\n" for row in rows[shard::shards])
            path.write_bytes(gzip.compress(text.encode(), 1))


def as_published(value):
    """Integers are quoted, and nulls left out."""
    if isinstance(value, dict):
        return {key: as_published(item) for key, item in value.items() if item is not None}
    if isinstance(value, list):
        return [as_published(item) for item in value]
    return str(value) if isinstance(value, int) else value
