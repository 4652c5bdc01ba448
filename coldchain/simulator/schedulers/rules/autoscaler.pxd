cimport cython
from libc.stdint cimport int64_t

from coldchain.simulator.schedulers.rules.autoscaler_lists cimport Emptiest, Rota
from coldchain.simulator.schedulers.rules.steering cimport ScalerRule

cdef int64_t IN_LINE, NEVER, QUEUED, SECOND, _BURST_CAPACITY, _GRACE, _MOST_GROWTH, _STEP, _UNLIMITED_PLACES
cdef double _PARTS

cdef struct RevisionRow:
    int64_t in_flight, counted_until, seen_since, stable_area, panic_until, panic_peak, quiet_since, proxied_since
    int64_t changed_at
    int ready_below, is_dozing

cdef class Autoscaler(ScalerRule):
    cdef Rota rota
    cdef Emptiest emptiest
    cdef RevisionRow[::1] by_pool
    cdef int64_t[::1] areas, stable_steps, panic_steps, first_cell
    cdef double[::1] capacity, target, panic_threshold
    cdef int64_t origin, stepped
    cdef bint is_over, has_stepped_any
    cdef list unserved

    cdef int prepare(self) except -1
    cdef int reset(self) except -1
    cdef int joined(self, int task) except -1
    cdef int dropped(self, int task, int state, int outcome) except -1
    cdef int ended(self, int task) except -1
    @cython.locals(pool=int)
    cdef int act(self) except -1
    @cython.locals(is_last=bint)
    cdef bint _is_stuck(self) noexcept
    cdef bint winds_down(self) except -1
    cdef int _start_from_zero(self, int pool) except -1
    cdef int _step_all(self) except -1
    cdef int _activate(self, int pool) except -1
    cdef inline int64_t _cell(self, int pool, int64_t step) noexcept
    cdef inline void _change(self, int pool, int64_t calls) noexcept
    cdef void _wake(self, int pool) noexcept
    cdef inline void _count(self, int pool) noexcept
    @cython.locals(ready=int64_t, kept=int64_t, wanted=int64_t, is_settled=bint, is_quiet=bint, is_proxied=bint, is_constant=bint, is_calming=bint)
    cdef int _step(self, int pool) except -1
    @cython.locals(count=int)
    cdef inline int _unready(self, int pool) noexcept
    @cython.locals(area=int64_t, back=int64_t)
    cdef inline int64_t _panic_area(self, int pool) noexcept
    cdef inline bint _can_absorb_a_burst(self, int pool, int64_t ready, int64_t panic_area) noexcept
    cdef inline int64_t _wanted(self, int pool, int64_t ready, int64_t panic_area) noexcept
    cdef inline int64_t _window(self, int pool, int64_t steps) noexcept
    cdef inline int64_t _needed(self, int pool, int64_t area, int64_t steps) noexcept
    cdef int _shrink(self, int pool, int count) except -1
