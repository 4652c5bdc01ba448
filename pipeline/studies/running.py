"""Runs a study to its end, and reports it."""

import re
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import pyarrow as pa

from coldchain import progress
from coldchain.errors import ColdchainError, warn
from coldchain.files.outputs import require_free
from coldchain.files.spreadsheet import write_csv
from coldchain.parallel import start_workers
from coldchain.platform.model import describe_cluster
from coldchain.results.caveats import caveats
from coldchain.results.metrics import to_frame
from pipeline.studies.cases import CaseRunner
from pipeline.studies.definition import make_plan, read_plan
from pipeline.studies.folder import StudyFolder, describe
from pipeline.studies.paper import paper_definition
from pipeline.studies.plan import Plan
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
    fields = paper_definition(quick) if is_paper else definition
    plan = make_plan(fields, Path()) if isinstance(fields, Mapping) else read_plan(Path(fields))
    inputs = [path for workload in plan.workloads for path, _ in workload.inputs.values()]
    require_free(output, "study", [None if is_paper else definition, *inputs])
    if (unsure := plan.unsure_policies()) and Path(output, "study.json").exists() and not restart:
        warn(f"{unsure[0]} may read files or other code as it runs, so nothing stored is reused.")
    metadata = describe(plan)
    folder = StudyFolder(Path(output), metadata)
    with folder.claimed(restart, reuse=not unsure):
        table = folder.finished()
        if table is None:
            table = run_plan(plan, scheduler, workers, folder)
            folder.save(table)
        else:
            warn(f"{output} already holds this study's results, and they are reused. Pass --restart to run it again.")
        if table["error"].null_count == table.num_rows:
            folder.discard_batches()
        if csv:
            write_csv(folder.path / "results.csv", [table])
        notes = study_caveats(plan, table)
        for note in notes:
            warn(note)
        finished = Study(to_frame(table), metadata)
        if report and table["error"].null_count:
            from pipeline.reports.study_report import write_study_report  # matplotlib is slow to import

            finished = write_study_report(folder.path, plan, finished, notes, is_paper=is_paper)
    return finished


def run_plan(plan: Plan, scheduler: str | None, workers: int | None, folder: StudyFolder | None) -> pa.Table:
    runner, batches = CaseRunner.of(plan), plan.batches()
    tables = [folder and folder.finished(number) for number in range(len(batches))]
    left = {n: sum(case.workload.tasks for case in batches[n]) for n, table in enumerate(tables) if table is None}
    if workers is None and sum(left.values()) * len(plan.policies) < _WORTH_PROCESSES:
        workers = 1
    runs, noted = sum(len(batches[number]) for number in left) * len(plan.policies), set[str]()
    with (
        start_workers(scheduler, workers, processes=True) as pool,
        progress.stage(
            f"Simulating {runs:,} runs" + " that are left" * (len(left) < len(batches)), sum(left.values())
        ) as advance,
    ):
        outcomes = pool.map(runner.run, (batches[number] for number in left), ahead=6, if_killed=runner.fail)
        for number, (table, notes) in zip(left, outcomes, strict=True):
            tables[number] = table
            if folder:
                folder.save(table, number)
            for note in notes:
                kind = re.sub(r"[\d.,]+", "", note)[:16]  # the same warning, with each instance's own figures
                if kind not in noted:
                    noted.add(kind)
                    warn(note)
            advance(left[number])
    return pa.concat_tables(tables).combine_chunks()


def study_caveats(plan: Plan, table: pa.Table) -> list[str]:
    notes = list(map(str, caveats(table, (*plan.case_columns(), "policy"))))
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
