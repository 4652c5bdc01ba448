"""What can be planned. An event is one number: its turn among those of its time, its kind, and its subject."""

SUBJECT_BITS, KIND_BITS = (1 << 28) - 1, 15 << 28
_EARLY, LATE = -1 << 32, (2**31 - 1) << 32

# First the clocks that find what is done.
CORES_DUE = _EARLY | 0 << 28  # of a processor
SETUPS_DUE = _EARLY | 1 << 28  # of a machine

# Then what happens in environments. Its turn is the environment's number, so that they fall idle in the order of ties.
TASK_ENDS = 2 << 28
TASK_TIMES_OUT = 3 << 28
TASK_STARTS = 4 << 28
TASK_RUNS = 5 << 28  # it has fetched its inputs
SETUP_ENDS = 6 << 28  # of a slot

# Last, in this order
PLATFORM_CHANGES = LATE | 7 << 28
JOB_ARRIVES = LATE | 8 << 28  # a user's, by its first task
TASK_JOINS = LATE | 9 << 28
PREWARM = LATE | 10 << 28  # a pool
TOKEN_DUE = LATE | 11 << 28  # of a pool
WAKE = LATE | 12 << 28  # a user's rule
SCALER_DUE = LATE | 13 << 28
WAIT_ENDS = LATE | 14 << 28  # of the first in a family's queue
PATIENCE_ENDS = LATE | 15 << 28

# A task that holds a place has one of these ahead of it, at most.
OF_PLACED_TASKS = (TASK_ENDS, TASK_TIMES_OUT, TASK_STARTS, TASK_RUNS)
OF_TASKS = frozenset(kind & KIND_BITS for kind in (*OF_PLACED_TASKS, JOB_ARRIVES, TASK_JOINS))
