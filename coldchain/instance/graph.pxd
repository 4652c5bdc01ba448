cimport cython
from libc.stdint cimport int64_t

@cython.final
cdef class Graph:
    cdef readonly int size, ordered
    cdef readonly int[::1] parent_start, parents, child_start, children, order

    cdef void _invert(self) noexcept
    @cython.locals(waiting=cython.int[::1])
    cdef int _sort(self) except -1
    @cython.locals(ends=int64_t[::1], length=int64_t[::1])
    cpdef earliest_ends(self, earliest_starts, lengths)
    @cython.locals(tails=int64_t[::1], length=int64_t[::1])
    cpdef longest_tails(self, lengths)
