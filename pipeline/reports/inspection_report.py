"""The report of `inspect`."""

from pathlib import Path

from coldchain.files.atomic import replacing_folder
from coldchain.instance.model import Instance
from coldchain.results.schedule import Schedule
from pipeline.inspection import Description
from pipeline.reports import fidelity_report, gantt, page
from pipeline.reports.axes import looks_of
from pipeline.reports.detail_figures import add_timeline


def write_inspection_report(description: Description, output: Path) -> None:
    report = page.Page(description.title, description.finding, credit=[line.rstrip(".") for line in description.lines])
    for name, table in description.tables.items():
        if len(table.shown):
            report.add_table(name, table.heading, "", table.shown)
    if description.compared:
        fidelity_report.add_distributions(report, *description.compared)
    if isinstance(description.subject, Instance):
        fidelity_report.add_graphs(report, description.subject)
    if isinstance(description.subject, Schedule):
        gantt.add_gantt(report, description.subject)
    if description.timeline is not None:
        add_timeline(report, description.timeline, looks_of(["observed"]))
    with replacing_folder(output) as draft:
        report.write(draft)
