"""What an adapter is given, and what it must provide."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, TypeVar

from coldchain import progress
from coldchain.errors import ColdchainError
from coldchain.parallel import Workers
from trace_adapters.options import Options
from trace_adapters.profiles.writer import ProfileWriter
from trace_adapters.registry import likely_adapter
from trace_adapters.sources.base import Source, SourceFile
from trace_adapters.sources.streams import plain_name, unpacked

Result = TypeVar("Result")


@dataclass(frozen=True)
class Ingestion:
    name: str
    source: Source
    workers: Workers
    scratch: Path
    profile: ProfileWriter

    def read(self, what: str, parse: Callable[[SourceFile], Result], files: Sequence[SourceFile]) -> Iterator[Result]:
        """Parse files on the workers, in order, with progress."""
        total, fetched = sum(file.size for file in files), sum(file.bytes_to_fetch for file in files)
        sizes = f"{total / 1e6:,.1f} MB" + (f", {fetched / 1e6:,.1f} MB to fetch" if fetched else "")
        with progress.stage(f"Reading {what} ({sizes})", total) as advance:
            for file, result in zip(files, self.workers.map(parse, files), strict=True):
                advance(file.size)
                yield result

    def files_ending(self, *suffixes: str) -> list[SourceFile]:
        """Those so named, in archives too. If there are none, a source of one file gives that, whatever its name."""
        files = self.source.files()
        found = unpacked(files, lambda name: plain_name(name).endswith(suffixes), self.scratch)
        return found or (files if len(files) == 1 else [])

    def wrong_source(self, expected: str) -> ColdchainError:
        guess = likely_adapter(" ".join(file.name for file in self.source.files())) or self.name
        if guess in ("table", "wfformat") and self.name in ("otlp", "jaeger", "zipkin", "lambda"):
            guess = self.name  # these are JSON too
        advice = (
            f"It looks like {guess}: use that adapter." if guess != self.name else "Check the path and the adapter."
        )
        return ColdchainError(
            f"{self.source.address} is not a source for {self.name}, which needs {expected}. {advice}"
        )


@dataclass(frozen=True)
class Adapter:
    read: Callable[[Ingestion, Any], None]
    options: type[Options]
    credit: str
    public_source: Callable[[Any], str] | None = None
    redistributable: bool = True
