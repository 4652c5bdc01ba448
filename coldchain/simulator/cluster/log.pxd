cimport cython
from libc.stdint cimport int64_t

from coldchain.simulator.kernel.tasks cimport Tasks

cdef int64_t NEVER

cdef struct LogRow:
    int64_t created, ready, removed
    int pool, machine, permanent, origin

@cython.final
cdef class Log:
    cdef Tasks tasks
    cdef readonly int size
    cdef readonly object table
    cdef LogRow[::1] row

    cdef int grow(self) except -1
    cdef int machine_of(self, int task) noexcept
    @cython.locals(new_entry=cython.int[::1], kept=int)
    cdef int[::1] prune(self)
