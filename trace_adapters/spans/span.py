"""A span, whatever format it came in."""

from dataclasses import dataclass, field

import pyarrow as pa

SCHEMA = pa.schema(
    {
        **dict.fromkeys(("trace", "id", "parent", "service", "operation", "kind"), pa.string()),
        **dict.fromkeys(("start", "duration"), pa.int64()),
        "follows": pa.bool_(),
        "cold": pa.bool_(),
        "environment": pa.string(),
        "function": pa.string(),
        "memory": pa.int64(),
        "links": pa.int64(),
        "outcome": pa.string(),
    }
)


@dataclass(slots=True, eq=False)
class Span:
    """Its first fields are those of SCHEMA. Times are microseconds."""

    trace: str
    id: str
    parent: str | None
    service: str
    operation: str
    kind: str  # server, client, producer, consumer or internal
    start: int
    duration: int
    follows: bool  # it says that its parent does not wait for it
    cold: bool | None
    environment: str | None
    function: str | None  # its name, if it runs on a FaaS platform
    memory: int | None  # MiB
    links: int  # to spans other than its parent
    outcome: str | None = None  # if it failed: error, timeout or refused
    children: "list[Span]" = field(default_factory=list)

    @property
    def end(self) -> int:
        return self.start + self.duration
