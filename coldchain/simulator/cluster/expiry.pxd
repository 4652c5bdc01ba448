cimport cython
from libc.stdint cimport int64_t

from coldchain.simulator.cluster.environments cimport Environments
from coldchain.simulator.kernel.draws cimport Draws
from coldchain.simulator.kernel.heaps cimport Heap

cdef int64_t NEVER, AS_THE_PLATFORM

cdef struct LifetimeRow:
    int64_t shortest, longest, max_age, is_set

cdef struct ExpiryRow:
    int64_t expires, next_check

@cython.final
cdef class Expiry:
    cdef Environments environments
    cdef Heap checks
    cdef Draws draws
    cdef bint has_limits, is_set_by_platform
    cdef int64_t default
    cdef LifetimeRow[::1] by_pool
    cdef ExpiryRow[::1] by_slot

    cdef void reset(self, int64_t default) noexcept
    cdef int begin(self, int slot, int64_t lifetime) except -1
    cdef int remove_expired(self, int64_t now) except -1
    @cython.locals(drawn=int64_t)
    cdef inline int64_t _keep_alive(self, int pool) noexcept
    cdef inline int _plan_check(self, int slot) except -1
