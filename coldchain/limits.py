"""The sizes past which input is refused."""

from coldchain.errors import ColdchainError

# The engine numbers tasks, edges and environments in 32 bits.
TASKS = 100_000_000
# A workload that is taken in chunks may be longer, so long as no more than this is in flight.
STREAMED_TASKS = 20_000_000_000
EXACT_JOBS = TASKS  # past this, percentiles come from a histogram
TASKS_IN_FLIGHT = 20_000_000
LIVE_ENVIRONMENTS = 10_000_000
SPARE_ENVIRONMENTS = 50_000  # that a scaler may have alive, beyond two for each task
ENVIRONMENTS = 2**31 - 1
EDGES = 500_000_000
MACHINES = 1_000_000
# One value stays exact as a float; a whole schedule stays within int64.
TIME = 2**53
HORIZON = 2**62
MEMORY = 2**40
CORES = 100_000
OUTPUT = 2**50
INITIAL_ENVIRONMENTS = 10_000_000
EVENTS = 1_000_000
RETRIES = 1_000_000
FAILED_ATTEMPTS = 50_000_000  # in memory at once
JOB_SIZE = 100_000
JOB_EDGES = 5_000_000
WORKFLOW_PARTS = 3000  # its states and branches
FAMILIES = 10_000_000
LIVE_TASKS = 10_000_000
STUDY_RUNS = 20_000_000


def require_within(what: str, value: float, limit: int) -> None:
    if value > limit:
        raise ColdchainError(f"{what}: {int(value):,} is past the limit of {limit:,}.")


def require_count(what: str, value: object, limit: int, least: int = 1) -> int:
    if isinstance(value, bool) or not hasattr(value, "__index__") or (count := int(value.__index__())) < least:
        raise ColdchainError(f"{what} must be a whole number of at least {least}, not {value!r}.")
    require_within(what, count, limit)
    return count
