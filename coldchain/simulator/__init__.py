"""The engine, its policies and its metrics."""

import coldchain.instance  # noqa: F401  (refuses stale binaries)
