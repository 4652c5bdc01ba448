cimport cython
from libc.stdint cimport int64_t

from coldchain.simulator.schedulers.rules.rule cimport Rule

cdef double _NO_PLAN

cdef struct RankRow:
    double rank
    int64_t use_order

cdef class EvictionRule(Rule):
    cdef int make_room(self, int pool) except -1
    cdef int make_room_on(self, int machine, int pool) except -1

cdef class PlannedEviction(EvictionRule):
    cdef int planned, victims, best
    cdef int64_t need
    cdef double lowest, least_cost
    cdef int[::1] idle, chosen, taken

    cdef int prepare(self) except -1
    cdef double rank(self, int slot) except? -1e300
    cdef double cost(self, int slot) except? -1
    cdef void evicted(self, int slot) noexcept
    cdef int make_room(self, int pool) except -1
    cdef int make_room_on(self, int machine, int pool) except -1
    cdef int _carry_out(self) except -1
    cdef int search(self, int pool) except -1
    cdef double consider(self, int machine) except? -1
    cdef double plan(self, int machine) except? -1
    cdef int _lowest_rank(self, int first, int count) except -1

cdef class IndexedEviction(PlannedEviction):
    cdef bint is_indexed
    cdef int leaves
    cdef Py_ssize_t base
    cdef double clock
    cdef int[::1] tree_of
    cdef double[::1] bounds
    cdef int64_t[::1] serves, seen

    cdef int prepare(self) except -1
    cdef int reset(self) except -1
    cdef double first_bound(self, int machine) except? -1
    cdef double bound_after(self, double cost) noexcept
    cdef int search(self, int pool) except -1
    cdef int _search_tree(self, int pool) except -1
    @cython.locals(node=Py_ssize_t)
    cdef int _loosen(self, int machine) except -1
    @cython.locals(side=int, half=int, left=Py_ssize_t)
    cdef int _visit(self, int node, int first, int span) except -1
    cdef double _cost_at_least(self, int node) noexcept

cdef class RankedEviction(IndexedEviction):
    cdef int64_t lined_up
    cdef RankRow[::1] by_slot

    cdef int prepare(self) except -1
    cdef int reset(self) except -1
    cdef double first_bound(self, int machine) except? -1
    cdef double plan(self, int machine) except? -1
    cdef int make_room_on(self, int machine, int pool) except -1
    cdef int _line_up(self, int machine) except -1
    cdef int _insert(self, int slot, int machine) except -1
