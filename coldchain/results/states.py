"""Where a task stands, and how an attempt or a job ends."""

BLOCKED = 0  # its job has not arrived, its parents keep it back, or its time to join has not come
BACKING_OFF = 1  # an attempt has failed, and the next is not released
QUEUED = 2
PROMISED = 3  # out of the queue, for whichever of its pool's environments is free first
IN_LINE = 4  # assigned to a full environment
PLACED = 5  # it holds a place

# Outcomes. Of a job's failures at one moment, the first here is the job's.
OK, ERROR, TIMEOUT, LOST, REFUSED = 6, 7, 8, 9, 10
ABANDONED = 11  # only a job
SKIPPED = 12  # only a task: one of its ancestors failed, so it had no attempt
WITHDRAWN = 13  # no attempt: an assignment that was made ahead of the release, and taken back

OUTCOMES = ("ok", "error", "timeout", "lost", "refused", "abandoned", "skipped")  # from OK on
ATTEMPT_OUTCOMES = OUTCOMES[:5]
