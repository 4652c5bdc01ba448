"""Trace → profile."""

from pathlib import Path
from pkgutil import resolve_name

import pandas as pd
from pydantic import Field

from coldchain.errors import ColdchainError, choose
from coldchain.files.atomic import real_path, replacing_folder, require_replaceable
from coldchain.files.outputs import require_free
from coldchain.files.scratch import scratch_folder
from coldchain.keywords import with_keywords
from coldchain.parallel import start_workers
from coldchain.profile.model import Profile
from trace_adapters.adapter import Adapter, Ingestion
from trace_adapters.options import ReadingOptions, TraceOptions
from trace_adapters.profiles.writer import ProfileWriter
from trace_adapters.registry import REGISTRY
from trace_adapters.sources.base import Source, in_encoding
from trace_adapters.sources.folder import Folder, local_files
from trace_adapters.sources.frame import FrameSource

ADAPTERS: dict[str, Adapter] = {
    name: resolve_name(f"trace_adapters.{location}") for name, (location, _) in REGISTRY.items()
}


class IngestArguments(TraceOptions):
    adapter: str = Field(kw_only=False)
    source: str | Path | pd.DataFrame | None = Field(kw_only=False)
    output: str | Path = Field(kw_only=False)
    summary: bool = False


@with_keywords(IngestArguments)
def ingest(given: IngestArguments) -> Profile:
    """Read a trace, and write its profile to the folder `output`.

    `source` is a folder, a file, a `gs://` address or, for `table`, a DataFrame. None means the trace's public bucket.
    `summary` keeps only figures per family. `cache` can also be True for the default folder, or False for none.
    """
    chosen = choose("adapter", given.adapter, ADAPTERS)
    name = next(name for name, candidate in ADAPTERS.items() if candidate is chosen)
    own = given.given(but={"adapter", "source", "output", "summary", *ReadingOptions.model_fields})
    settings, source, output = chosen.options.checked(own, f"{name} option"), given.source, Path(given.output)
    default_memory = settings.mebibytes("default_memory")
    if source is None:
        if chosen.public_source is None:
            raise ColdchainError(f"{name} has no public bucket. Give the folder or file that holds it.")
        source = chosen.public_source(settings)
    if isinstance(source, pd.DataFrame) and name != "table":
        raise ColdchainError(f"{name} reads files. A DataFrame with a row per call goes to the adapter `table`.")
    require_free(output, "profile", [*local_files(source), *local_files(given.usage)])
    require_replaceable(output)
    with scratch_folder() as scratch:
        opened = FrameSource(source, scratch) if isinstance(source, pd.DataFrame) else _open(str(source), given)
        description = {
            "adapter": name,
            "source": opened.address if isinstance(source, pd.DataFrame) else str(source),
            "options": settings.model_dump(mode="json", exclude_none=True),
            "credit": chosen.credit,
            "redistributable": chosen.redistributable,
        }
        full = scratch / "full" if given.summary else output
        with replacing_folder(full) as draft, start_workers(given.scheduler, given.workers) as pool:
            profile = ProfileWriter(draft, scratch)
            chosen.read(Ingestion(name, in_encoding(opened, settings.encoding), pool, scratch, profile), settings)
            profile.finish(description, default_memory)
        return Profile(full).summarize(output) if given.summary else Profile(output)


def _open(address: str, reading: ReadingOptions) -> Source:
    if address.startswith("gs://"):
        from trace_adapters.sources.bucket import Bucket  # slow to import

        cache = reading.cache if isinstance(reading.cache, bool) else real_path(reading.cache)
        return Bucket(address, reading.credentials, reading.billing_project, cache)
    if "://" in address:
        raise ColdchainError(f"{address}: a source is a folder, a file or a gs:// address. Download it first.")
    return Folder(Path(address))
