cimport cython
from libc.stdint cimport int64_t

from coldchain.results.records cimport Records
from coldchain.results.sums cimport Sum

cdef int64_t NEVER

cdef double _added(Sum total, double exact, double area) noexcept

@cython.locals(start=int64_t, end=int64_t, first=int64_t, last=int64_t, weight=double)
cpdef spread_spans(const int64_t[:] starts, const int64_t[:] ends, const int64_t[:] weights, int64_t since,
                   int64_t until, int64_t origin, int64_t length, double[::1] within, double[::1] steps)

@cython.final
cdef class Occupancy:
    cdef int64_t[::1] memory
    cdef bint overlapping

    cpdef tuple held(self, Records records, int64_t since, int64_t until)
    cpdef tuple setting_up(self, Records records, int64_t since, int64_t until)
    @cython.locals(release=int64_t[:], start=int64_t[:], end=int64_t[:], environment=cython.int[:], order=int64_t[::1],
                   covered=int64_t[::1], first=int64_t, last=int64_t, row=Py_ssize_t)
    cpdef tuple busy(self, Records records, attempts, int64_t since, int64_t until, bint only_permanent)
    cdef tuple _between(self, Records records, int64_t[:] starts, int64_t[:] ends, int64_t since, int64_t until)
    @cython.locals(latest=int64_t[::1])
    cdef _by_start(self, Records records, int64_t[:] start, int[:] environment)
