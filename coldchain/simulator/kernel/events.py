"""What can be planned. An event is one number: its turn among those of its time, its kind, and its subject."""

SUBJECT_BITS, KIND_BITS = (1 << 28) - 1, 15 << 28
_EARLY, LATE = -1 << 32, (2**31 - 1) << 32

# First the clocks that find what is done. The subject is a processor.
CORES_DUE = _EARLY | 0 << 28

# Then what happens in environments. Its turn is the environment's number, so that they fall idle in the order of ties.
TASK_ENDS = 2 << 28
TASK_RUNS = 5 << 28  # it has fetched its inputs
SETUP_ENDS = 6 << 28  # of a slot

# Last, once jobs have arrived, what a scheduler has asked for.
TASK_JOINS = LATE | 9 << 28
PREWARM = LATE | 10 << 28  # a pool
WAKE = LATE | 12 << 28  # a user's rule
SCALER_DUE = LATE | 13 << 28

OF_TASKS = frozenset(kind & KIND_BITS for kind in (TASK_ENDS, TASK_RUNS, TASK_JOINS))
