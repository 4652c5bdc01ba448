cimport cython
from libc.stdint cimport int64_t

from coldchain.simulator.kernel.columns cimport Column
from coldchain.simulator.schedulers.rules.steering cimport ActingRule

cdef double _FIRST_GAP, _WEIGHT

cdef class JoiningRule(ActingRule):
    cdef bint looks_ahead, restarts_pass

    cdef int prepare(self) except -1
    cdef int64_t time_to_join(self, int task) noexcept
    cdef bint defers(self, int task) noexcept

cdef class Start(JoiningRule):
    pass

cdef class StartAndBreak(Start):
    cdef int prepare(self) except -1

cdef class JustInTime(Start):
    cdef int prepare(self) except -1
    cdef int64_t time_to_join(self, int task) noexcept

cdef class Ahead(JustInTime):
    cdef Column lead

    cdef int prepare(self) except -1
    cdef int64_t time_to_join(self, int task) noexcept
    @cython.locals(leads=int64_t[::1])
    cpdef find_leads(self)

cdef class Sparing(Ahead):
    cdef int64_t[::1] last_end
    cdef double[::1] mean_gap

    cdef int reset(self) except -1
    cdef int ended(self, int task) except -1
    cdef bint defers(self, int task) noexcept
