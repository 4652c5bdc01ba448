"""Pegasus DAX: the XML workflows that scheduling papers and WorkflowSim use."""

from xml.etree import ElementTree

import pyarrow as pa
import pyarrow.compute as pc

from coldchain.errors import ColdchainError, warn
from trace_adapters.adapter import Adapter, Ingestion
from trace_adapters.options import Options
from trace_adapters.sources.base import SourceFile
from trace_adapters.workflows.recorded import RecordedTask, add_jobs, as_job, read_jobs


def read(ingestion: Ingestion, options: Options) -> None:
    runs = read_jobs(ingestion, (".xml", ".dax"), _read_workflow, "XML files with an `adag`")
    # Pegasus's generator draws run times from normal distributions, and leaves the negative ones in.
    negative = pc.sum(pc.less(runs["duration"], 0)).as_py()
    if negative:
        ingestion.profile.ledger.repair("tasks with a negative run time, taken as length 0", negative)
        warn(f"{negative:,} tasks have a negative run time, and are taken as length 0.")
        lengths = pc.max_element_wise(runs["duration"], 0, skip_nulls=False)
        runs = runs.set_column(runs.column_names.index("duration"), "duration", lengths)
    add_jobs(ingestion, runs)


def _read_workflow(file: SourceFile) -> pa.Table | None:
    with file.local() as path, pa.input_stream(path) as stream:
        root = ElementTree.parse(stream, ElementTree.XMLParser(encoding=file.encoding and "utf-8")).getroot()
        if root.tag.rpartition("}")[2] != "adag":
            return None
        jobs = root.findall("{*}job")
        parents: dict[str, dict[str, None]] = {job.get("id", ""): {} for job in jobs}
        for child in root.findall("{*}child"):
            name = child.get("ref", "")
            if name not in parents:
                raise ColdchainError(f"The child {name!r} is not one of its jobs.")
            parents[name] |= dict.fromkeys(parent.get("ref", "") for parent in child.findall("{*}parent"))
        return as_job(file, [_task(job, list(parents[job.get("id", "")])) for job in jobs])


def _task(job: ElementTree.Element, parents: list[str]) -> RecordedTask:
    if not (job.get("id") and job.get("name")):
        raise ColdchainError("Every job needs an `id` and a `name`.")
    # From DAX 3 on, the run time is a profile.
    runtime = job.get("runtime") or job.findtext("{*}profile[@key='runtime']")
    sizes = [max(float(file.attrib["size"]), 0) for file in job.findall("{*}uses[@link='output'][@size]")]
    output = sum(sizes) if job.find("{*}uses[@size]") is not None else None
    return RecordedTask(
        job.attrib["id"], job.attrib["name"], parents, float(runtime) if runtime else None, output_bytes=output
    )


ADAPTER = Adapter(read, Options, "Pegasus workflows (DAX), under their source's licence")
