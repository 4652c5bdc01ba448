cimport cython
from libc.stdint cimport int64_t

from coldchain.simulator.kernel.columns cimport Column
from coldchain.simulator.cluster.machines cimport MemoryIndex
from coldchain.simulator.kernel.draws cimport Draws
from coldchain.simulator.schedulers.rules.steering cimport RouterRule

cdef int _MOST_LOOKED_AT
cdef int64_t IN_LINE, _UNLOADED
cdef double _MILLION, _LOAD_BOUND

cdef class LoadAwareRouter(RouterRule):
    cdef MemoryIndex standings, searched, space
    cdef int found, best, start, stop
    cdef int64_t found_standing
    cdef double best_merit

    cdef int prepare(self) except -1
    cdef int reset(self) except -1
    @cython.locals(change=int64_t)
    cdef int assigned(self, int task) except -1
    cdef int dropped(self, int task, int state, int outcome) except -1
    cdef int ended(self, int task) except -1
    cdef int64_t standing(self, int machine) noexcept
    @cython.locals(millionths=int64_t)
    cdef int64_t standing_at(self, double share) noexcept
    cdef double merit(self, int task, int machine, bint is_warm) noexcept
    cdef int site_for(self, int task) except -2
    cdef int best_with(self, MemoryIndex space, int64_t need) except -1
    cdef int best_among(self, int start, int stop, MemoryIndex space, int64_t need) except -2
    cdef int route(self, int task) except -2
    cdef void weigh(self, int task, int machine, bint is_warm) noexcept
    @cython.locals(may_win=bint, half=int, side=int)
    cdef void _search(self, int node, int first, int span, int64_t need) noexcept

cdef class Hermod(LoadAwareRouter):
    cdef int64_t standing(self, int machine) noexcept

cdef class BoundedHashing(LoadAwareRouter):
    cdef int64_t within_bound
    cdef int64_t[::1] home

    @cython.locals(hashes=Draws, points=double[::1])
    cdef int prepare(self) except -1
    cdef double merit(self, int task, int machine, bint is_warm) noexcept
    cdef int site_for(self, int task) except -2
    cdef int _first_within(self, int machine, int64_t need) noexcept

cdef class Quickest(LoadAwareRouter):
    cdef bint has_choice
    cdef int[::1] group_start, group_stop

    cdef int _better(self, int task, int best, int machine) noexcept
    cdef int _quickest_setup(self, MemoryIndex space, int64_t need) except -1
    cdef int prepare(self) except -1
    cdef void weigh(self, int task, int machine, bint is_warm) noexcept
    cdef int reset(self) except -1
    cdef double merit(self, int task, int machine, bint is_warm) noexcept
    cdef int site_for(self, int task) except -2
    cdef int route(self, int task) except -2

cdef class RoundRobin(RouterRule):
    cdef int last
    cdef Column machine_of

    cdef int reset(self) except -1
    @cython.locals(machine=int)
    cdef int bind(self, int task) except -1
    cdef int route(self, int task) except -2

cdef class NearInputs(RouterRule):
    cdef int64_t[::1] held

    cdef int prepare(self) except -1
    @cython.locals(best=int, most=int64_t)
    cdef int route(self, int task) except -2
    @cython.locals(has_room=bint)
    cdef bint _can_take(self, int machine, int pool) noexcept
