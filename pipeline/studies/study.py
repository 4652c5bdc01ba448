"""A study as its user holds it: the results, which a notebook shows with their finding."""

from coldchain.display import as_html
from pipeline.studies.findings import Findings
from pipeline.studies.stored import StoredStudy
from pipeline.studies.tables import latency_table


class Study(StoredStudy):
    """A finished study. `results` has a row per run. Get one from `study` or `Study.load`."""

    def _repr_html_(self) -> str | None:
        if self.results["error"].notna().all():
            return None
        findings = Findings(self)
        return as_html(f"{self.metadata['name']}\n{findings.headline()}", {"": latency_table(findings)}, self.method)
