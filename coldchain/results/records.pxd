cimport cython
from libc.stdint cimport int64_t

@cython.final
cdef class Records:
    cdef readonly int64_t[:] release, placed, start, end, created, ready, removed
    cdef readonly int[:] environment, pool, machine, permanent
    cdef readonly int64_t[::1] transfer, contention
    cdef public int environments, cold_starts, peak_in_flight, initial
