cimport cython
from libc.stdint cimport int64_t

from coldchain.simulator.kernel.columns cimport Column
from coldchain.simulator.kernel.tasks cimport Tasks

cdef int64_t NEVER

@cython.final
cdef class Knowledge:
    cdef Tasks tasks
    cdef readonly bint exact
    cdef int64_t[::1] mean_duration
    cdef Column told, expected_end
    cdef readonly object foresight

    cdef int64_t duration(self, int task) noexcept
    cdef int64_t release(self, int task) noexcept
