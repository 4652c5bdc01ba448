cimport cython
from libc.stdint cimport int64_t

@cython.final
cdef class Column:
    cdef readonly int64_t[::1] of
    cdef bint by_job
    cdef object source, of_newcomers

@cython.final
cdef class FloatColumn:
    cdef double[::1] of
