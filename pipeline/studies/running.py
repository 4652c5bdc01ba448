"""Runs a study to its end, and reports it."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa

from coldchain import limits, progress
from coldchain.arrays import offsets_of
from coldchain.errors import ColdchainError, warn
from coldchain.files.outputs import require_free
from coldchain.files.spreadsheet import write_csv
from coldchain.parallel import start_workers
from coldchain.platform.model import describe_cluster
from coldchain.results.breakdown import TABLES
from coldchain.results.caveats import caveats, warn_of_rare_tail
from pipeline.studies.cases import CaseRunner
from pipeline.studies.definition import make_plan, read_plan
from pipeline.studies.folder import StudyFolder, describe
from pipeline.studies.paper import paper_definition
from pipeline.studies.plan import Plan
from pipeline.studies.portable import write_definition
from pipeline.studies.study import Study

# Below this many simulated tasks, starting worker processes would take longer than the study.
_WORTH_PROCESSES = 10_000_000


def study(
    definition: str | Path | Mapping[str, Any],
    output: str | Path,
    *,
    quick: bool = False,
    scheduler: str | None = None,
    workers: int | None = None,
    restart: bool = False,
    csv: bool = False,
    report: bool = True,
) -> Study:
    """Run a study into the folder `output`, or resume it there.

    `definition` is a TOML file, a dict with the same keys, or `"paper"`, of which `quick` runs a slice.
    `report=False` saves the seconds that the report, its tables and its tail curves take.
    Workers are processes, so a script must call this under `if __name__ == "__main__":`.
    """
    is_paper = definition == "paper"
    if quick and not is_paper:
        raise ColdchainError("quick is only for the study `paper`.")
    fields, base = paper_definition(quick) if is_paper else definition, Path()
    if isinstance(fields, Mapping):
        plan = make_plan(fields, base)
    else:
        base = Path(fields).parent
        fields, plan = read_plan(Path(fields))
    inputs = [path for workload in plan.workloads for path, _ in workload.inputs.values()]
    require_free(output, "study", [None if is_paper else definition, *inputs])
    unsure = plan.unsure_policies()
    if unsure and Path(output, "study.json").exists() and not restart:
        warn(f"{unsure[0]} may read files or other code as it runs, so nothing stored is reused.")
    metadata = describe(plan)
    folder = StudyFolder(Path(output), metadata)
    with folder.claimed(restart, reuse=not unsure):
        write_definition(folder.path / "definition", fields, base, plan)
        tables = folder.finished()
        if tables is None:
            tables = run_plan(plan, scheduler, workers, folder)
            folder.save(tables)
        else:
            warn(f"{output} already holds this study's results, and they are reused. Pass --restart to run it again.")
        table = tables["results"]
        if table["error"].null_count == table.num_rows:
            folder.discard_batches()
        for name in tables if csv else ():
            write_csv(folder.path / f"{name}.csv", [tables[name]])
        notes = study_caveats(plan, table)
        for note in notes:
            warn(note)
        warn_of_rare_tail(table, is_wanted=False)  # as the study's metric, it is among the notes
        finished = Study.of(tables, metadata, path=folder.path)
        if report and table["error"].null_count:
            from pipeline.reports.study_report import write_study_report  # matplotlib is slow to import

            finished = write_study_report(
                folder.path,
                plan,
                finished,
                notes,
                is_paper,
                can_rerun=table["jobs"].to_pandas().max() <= limits.EXACT_JOBS,
            )
    return finished


def run_plan(plan: Plan, scheduler: str | None, workers: int | None, folder: StudyFolder | None) -> dict[str, pa.Table]:
    """Its `results`, and any details."""
    runner, batches = CaseRunner.of(plan), plan.batches()
    tables = [folder.finished(number) if folder else None for number in range(len(batches))]
    first_runs = offsets_of(np.array([len(batch) * len(plan.policies) for batch in batches])).tolist()
    left = {n: sum(case.workload.tasks for case in batches[n]) for n, table in enumerate(tables) if table is None}
    if workers is None and sum(left.values()) * len(plan.policies) < _WORTH_PROCESSES:
        workers = 1
    runs, noted = sum(len(batches[number]) for number in left) * len(plan.policies), set[str]()
    with (
        start_workers(scheduler, workers, processes=True) as pool,
        progress.stage(
            f"Simulating {runs:,} runs" + (" that are left" if len(left) < len(batches) else ""), sum(left.values())
        ) as advance,
    ):
        outcomes = pool.map(runner.run, (batches[number] for number in left), ahead=6, if_killed=runner.fail)
        for number, (own, notes, schedules) in zip(left, outcomes, strict=True):
            tables[number] = own
            if folder:
                for run, schedule in schedules.items():
                    folder.save_schedule(first_runs[number] + run, schedule)
                folder.save(own, number)
            for topic, note in notes.items():
                if topic not in noted:
                    noted.add(topic)
                    warn(note)
            advance(left[number])
    return _joined(plan, [own or {} for own in tables], first_runs)


def _joined(plan: Plan, batches: list[dict[str, pa.Table]], first_runs: list[int]) -> dict[str, pa.Table]:
    """Each row of the details gets the columns that tell its run from others."""
    results = pa.concat_tables((batch["results"] for batch in batches), promote_options="default").combine_chunks()
    joined = {"results": results}
    for name in TABLES:
        parts = [(batch[name], first) for batch, first in zip(batches, first_runs, strict=False) if name in batch]
        if parts:
            runs = np.concatenate([part["run"].to_numpy() + first for part, first in parts])
            details = pa.concat_tables((part.drop_columns("run") for part, _ in parts), promote_options="permissive")
            # A swept option gives way to a figure of its name, such as a timeline's `memory`.
            labels = [
                column for column in (*plan.case_columns(), "policy", "seed") if column not in details.column_names
            ]
            labelled = results.select([*labels, "time_unit", "memory_unit"]).take(runs)
            columns = {column: table[column] for table in (labelled, details) for column in table.column_names}
            joined[name] = pa.table(columns | {"run": runs})
    return joined


def study_caveats(plan: Plan, table: pa.Table) -> list[str]:
    notes = list(map(str, caveats(table, (*plan.case_columns(), "policy"), [plan.metric])))
    notes += dict.fromkeys(doubt for workload in plan.workloads for doubt in workload.header.doubts)
    if len(plan.seeds) < 2:
        notes.append("One seed gives no intervals.")
    elif any(workload.recipe is None or workload.recipe.replay for workload in plan.workloads):
        notes.append(
            "A file or a replay has the same jobs under every seed, so any interval leaves sampling error out."
        )
    failed = table.filter(table["error"].is_valid())
    if failed.num_rows:
        first = failed.slice(0, 1).to_pylist()[0]
        notes.append(
            f"{failed.num_rows:,} of {table.num_rows:,} runs failed; see the column `error`. The first is "
            f"{first['policy']} on {first['workload']}, seed {first['seed']}, "
            f"{describe_cluster(first['machines'], first['platform'])}: {first['error']}"
        )
    return notes
