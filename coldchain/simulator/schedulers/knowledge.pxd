cimport cython
from libc.stdint cimport int64_t

from coldchain.simulator.kernel.columns cimport Column
from coldchain.simulator.kernel.tasks cimport Tasks

cdef int64_t NEVER

@cython.final
cdef class Knowledge:
    cdef Tasks tasks
    cdef readonly bint exact, hides
    cdef int64_t[::1] mean_duration
    cdef Column told, expected_end, is_chosen, veils
    cdef readonly object setting

    cdef bint is_seen(self, int task) noexcept
    cdef bint is_behind_choice(self, int task) noexcept
    cdef int veil(self, int job) except -1
    cdef list unveil(self, int task)
    cdef int64_t duration(self, int task) noexcept
    cdef int64_t release(self, int task) noexcept
