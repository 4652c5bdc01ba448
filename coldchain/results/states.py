"""Where a task stands. It passes through these in order, and the last is its outcome."""

BLOCKED = 0  # its job has not arrived, its parents keep it back, or its time to join has not come
QUEUED = 1
IN_LINE = 2  # assigned to a full environment
PLACED = 3  # it holds a place
OK = 4
