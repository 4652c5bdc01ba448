from trace_adapters.ingestion import ingest
from trace_adapters.profiles.profile import Profile

__all__ = ["Profile", "ingest"]
