cimport cython
from libc.stdint cimport int64_t

from coldchain.simulator.kernel.heaps cimport Forest, SizeIndex
from coldchain.simulator.schedulers.rules.rule cimport Rule

cdef int64_t NEVER

cdef class PlacementRule(Rule):
    cdef int choose(self, int pool) except -1

cdef class FirstFit(PlacementRule):
    cdef int choose(self, int pool) except -1

cdef class ScoredPlacement(PlacementRule):
    cdef Forest heaps
    cdef SizeIndex bests
    cdef int sizes
    cdef int64_t seen
    cdef int[::1] heap_of, node_of

    cdef int prepare(self) except -1
    cdef int reset(self) except -1
    cdef int64_t score(self, int machine) noexcept
    cdef int choose(self, int pool) except -1
    cdef void _refile(self, int machine) noexcept
    @cython.locals(low=int, high=int, middle=int)
    cdef int _largest_that_fits(self, int64_t unused) noexcept
    cdef void _index(self, int heap) noexcept

cdef class LeastLoaded(ScoredPlacement):
    cdef int64_t score(self, int machine) noexcept

cdef class BestFit(ScoredPlacement):
    cdef int64_t score(self, int machine) noexcept
