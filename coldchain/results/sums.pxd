cimport cython
from libc.stdint cimport int64_t

cdef double _rounded_away(double one, double other, double total) noexcept

@cython.final
cdef class Sum:
    cdef double high, low

    cdef void add(self, double value) noexcept
    cdef tuple terms(self)

@cython.locals(numbers=double[::1])
cpdef tuple sum_of(values)
cpdef add_by_group(const int[::1] groups, const int64_t[:] values, int64_t[::1] counts, double[::1] sums)
