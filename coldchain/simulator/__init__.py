"""The engine, its policies and its metrics."""

import coldchain.instance  # noqa: F401  (refuses stale binaries)
from coldchain.binaries import use_joined_modules

use_joined_modules()
