cimport cython
from libc.stdint cimport int64_t

from coldchain.simulator.cluster.environments cimport Environments

cdef double _FIRST_GAP, _WEIGHT

@cython.final
cdef class Turnover:
    cdef Environments environments
    cdef int64_t[::1] last_end
    cdef double[::1] mean_gap

    cdef void note_end(self, int pool) noexcept
    cdef bint expects_several_ends(self, int pool, int64_t time) noexcept
