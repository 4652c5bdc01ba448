cimport cython
from libc.stdint cimport int64_t

from coldchain.simulator.kernel.heaps cimport Forest

cdef int64_t _MARKS_PER_MACHINE

@cython.final
cdef class Walks:
    cdef int64_t count, first_position, marks, most_marks
    cdef int64_t[::1] home, step, inverse_step
    cdef int[::1] pool_of, position_of, next_mark, passed, first_mark
    cdef Forest returned

    cdef int64_t position(self, int pool, int machine) except -1
    cdef int candidate(self, int pool) noexcept
    cdef int pass_over(self, int pool) except -1
    @cython.locals(mark=int)
    cdef int _mark(self, int pool) except -1
    cdef int reopen(self, int machine) except -1
    cdef inline int64_t _first_unmarked(self, int pool) noexcept
    cdef int _forget(self) except -1
