cimport cython
from libc.stdint cimport int64_t

from coldchain.instance.graph cimport Graph

cdef int64_t BLOCKED, NEVER, OK

cdef struct TaskRow:
    int64_t duration, release, start, end
    int state, pool, job, unended_parents, unassigned_parents, first_child, slot, environment

@cython.final
cdef class Tasks:
    cdef readonly object window, columns, platform, table
    cdef readonly list companions
    cdef readonly bint moves_on, is_closed
    cdef readonly int64_t now
    cdef readonly int count, jobs, families, pools, arrived, ended
    cdef int64_t overhead
    cdef Graph graph
    cdef TaskRow[::1] row
    cdef int[::1] family, pool, job, children, by_arrival, job_start, job_tasks
    cdef int64_t[::1] duration
    cdef readonly int64_t[::1] arrival

    cdef void reset(self, int64_t now) noexcept
    @cython.locals(kept=int64_t[::1], old=TaskRow[::1])
    cpdef move_on(self, carry, platform)
    cdef void set_arrival(self, int job, int64_t time) noexcept
    cdef int _take(self, window, platform) except -1
    cdef void _clear_from(self, int first) noexcept
