cimport cython
from libc.stdint cimport int64_t

from coldchain.simulator.kernel.heaps cimport Heap

cdef int64_t KIND_BITS, LATE, NEVER, SUBJECT_BITS

cdef struct TimerRow:
    int64_t time, event

@cython.final
cdef class Timers:
    cdef int64_t earliest, first
    cdef Heap sure, late
    cdef int size, count, tasks
    cdef int64_t[::1] base
    cdef int[::1] position
    cdef TimerRow[::1] rows

    cdef int allow(self, int64_t kind, int subjects) except -1
    cdef void allow_for_tasks(self, int tasks) noexcept
    cdef int clear(self) except -1
    @cython.locals(whole=int64_t)
    cdef int64_t rounded_up(self, double time) noexcept
    cdef int plan(self, int64_t time, int64_t event) except -1
    cdef void set(self, int64_t time, int64_t event) noexcept
    cdef int64_t pop(self) noexcept
    @cython.locals(new_row=cython.int[::1])
    cpdef move_on(self, carry)
    cdef int _renumber(self, Heap heap, int[::1] new_row) except -1
    cdef int64_t _renumbered(self, int64_t event, int[::1] new_row) except? -1
    @cython.locals(old=TimerRow[::1])
    cdef int _renumber_set(self, int[::1] new_row) except -1
    cdef int _allocate(self) except -1
    cdef inline int64_t _timer(self, int64_t event) noexcept
    cdef inline void _find_first(self) noexcept
    cdef inline bint _precedes(self, int hole, int64_t time, int64_t event) noexcept
    @cython.locals(child=int)
    cdef inline void _settle(self, int hole, int64_t time, int64_t event) noexcept
    cdef inline void _put(self, int hole, int64_t time, int64_t event) noexcept
