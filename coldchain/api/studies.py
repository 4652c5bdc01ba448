from pipeline.studies.running import study
from pipeline.studies.store import Study

__all__ = ["Study", "study"]
