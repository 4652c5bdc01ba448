cimport cython
from libc.stdint cimport int64_t

@cython.final
cdef class Records:
    cdef readonly int64_t[:] release, placed, start, end, created, ready, removed
    cdef readonly int[:] state, environment, pool, machine, permanent, origin
    cdef readonly int64_t[::1] transfer, contention, attempt, retrying, arrival, job_end, job_outcome, tasks_left
    cdef public object earlier
    cdef public int environments, cold_starts, conversions, peak_in_flight, initial
    cdef public bint has_own_setups
