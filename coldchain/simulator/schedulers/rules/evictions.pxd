from libc.stdint cimport int64_t

from coldchain.simulator.schedulers.rules.eviction_plans cimport EvictionRule, IndexedEviction, RankedEviction

cdef class LeastRecentlyUsed(EvictionRule):
    cdef int make_room(self, int pool) except -1
    cdef int make_room_on(self, int machine, int pool) except -1

cdef class MinTime(RankedEviction):
    cdef int prepare(self) except -1
    cdef double rank(self, int slot) except? -1e300
    cdef double cost(self, int slot) except? -1

cdef class MinFamily(IndexedEviction):
    cdef double rank(self, int slot) except? -1e300
    cdef double cost(self, int slot) except? -1

cdef class GreedyDual(RankedEviction):
    cdef int environments_seen
    cdef int64_t[::1] calls
    cdef double[::1] clock_at_use

    cdef int reset(self) except -1
    cdef int assigned(self, int task) except -1
    cdef int prewarmed(self, int slot) except -1
    cdef double rank(self, int slot) except? -1e300
    cdef double cost(self, int slot) except? -1
    cdef double bound_after(self, double cost) noexcept
    cdef void evicted(self, int slot) noexcept
