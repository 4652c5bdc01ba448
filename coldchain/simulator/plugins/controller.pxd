cimport cython
from libc.stdint cimport int64_t

from coldchain.simulator.plugins.viewer cimport Viewer
from coldchain.simulator.schedulers.central cimport CentralScheduler

cdef int64_t LOW_HALF, WAKE

@cython.final
cdef class Controller:
    cdef Viewer viewer
    cdef CentralScheduler scheduler
    cdef bint is_scaling
    cdef int64_t idle_wakes, progress

    @cython.locals(pool=int, ticket=int64_t)
    cpdef list queued(self, shown)
    cpdef int64_t time(self, amount) except -1
    cdef int require_progress(self) except -1
