cimport cython
from libc.stdint cimport int64_t

from coldchain.simulator.kernel.draws cimport Draws
from coldchain.simulator.schedulers.rules.steering cimport RouterRule

cdef int64_t NEVER

cdef class Activator(RouterRule):
    cdef Draws draws
    cdef dict listed
    cdef int64_t[::1] next_number, listed_at
    cdef int[::1] last_slot

    cdef int prepare(self) except -1
    cdef int reset(self) except -1
    @cython.locals(slot=int)
    cdef int route(self, int task) except -2
    @cython.locals(slot=int, soonest=int, vacancy=int)
    cdef int _next_in_turn(self, int pool) noexcept
    @cython.locals(number=int64_t, has_had_turn=bint)
    cdef inline int64_t _turn_of(self, int slot) noexcept
    @cython.locals(slots=list, first=int, second=int, one=int, other=int)
    cdef int _emptier_of_two(self, int pool) except -1
    cdef int _list(self, int pool) except -1
