"""A schedule as a Chrome trace, for Perfetto: a process per machine and a thread per environment."""

import json
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from coldchain.files.atomic import replacing_file
from coldchain.results.schedule import Schedule, lanes, runs_of


def write_trace(schedule: Schedule, path: Path, tick: int) -> None:
    with replacing_file(path) as draft, draft.open("w", encoding="utf-8") as file:
        file.write(f'{{"otherData": {json.dumps(schedule.metadata)}, "traceEvents": [\n')
        for number, event in enumerate(_events(schedule, tick)):
            file.write(f",\n{json.dumps(event)}" if number else json.dumps(event))
        file.write("\n]}\n")


def _events(schedule: Schedule, tick: int) -> Iterator[dict[str, Any]]:
    # Perfetto keeps process 0 and thread 0 for the kernel.
    def span(name: str, category: str, row: dict[Any, Any], start: int, end: int) -> dict[str, Any]:
        thread = {"pid": row["machine"] + 1, "tid": row["environment"] + 1}
        return {"ph": "X", "name": name, "cat": category, **thread, "ts": start * tick, "dur": (end - start) * tick}

    for machine in sorted(set(schedule.environments["machine"].tolist())):
        yield {"ph": "M", "name": "process_name", "pid": machine + 1, "args": {"name": f"machine {machine}"}}
    environments = schedule.environments.fillna({"ready": schedule.environments["removed"]}).to_dict("records")
    for row in environments:
        setup = span("setup", "setup", row, row["created"], row["ready"])
        label = {"name": f"environment {row['environment']}: {row['family']}"}
        yield {"ph": "M", "name": "thread_name", "pid": setup["pid"], "tid": setup["tid"], "args": label}
        if setup["dur"]:
            yield setup
    # The spans of one thread must not overlap, so each further place in an environment gets a thread of its own.
    extra_threads: dict[tuple[int, int], int] = {}
    runs = runs_of(schedule)
    for row, lane in zip(runs.to_dict("records"), lanes(runs).tolist(), strict=True):
        number = row["environment"]
        event = span(row["family"], "task", row, row["start"], row["end"])
        if lane:
            is_new = (number, lane) not in extra_threads
            event["tid"] = extra_threads.setdefault((number, lane), len(environments) + len(extra_threads) + 1)
            if is_new:
                label = {"name": f"environment {number}: {event['name']}, place {lane + 1}"}
                yield {"ph": "M", "name": "thread_name", "pid": event["pid"], "tid": event["tid"], "args": label}
        shown = ("job", "task", "cold") if row["outcome"] == "ok" else ("job", "task", "cold", "outcome")
        yield event | {"args": {name: row[name] for name in shown}}
