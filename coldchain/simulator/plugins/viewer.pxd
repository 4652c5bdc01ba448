cimport cython
from libc.stdint cimport int64_t

from coldchain.simulator.kernel.columns cimport Column
from coldchain.simulator.schedulers.rules.orders cimport SmallestWork

cdef int64_t BACKING_OFF, CORE, IN_LINE, NEVER, OK, PLACED, QUEUED
cdef object _new, _set

cdef object _made(kind, dict fields)

cdef class Viewer(SmallestWork):
    cdef list views, names
    cdef int first_family
    cdef dict numbers
    cdef int64_t[::1] shown_alive, in_flight, pool_of
    cdef int64_t task_events, in_environments
    cdef Column ahead, attempts, task_numbers, job_numbers

    cdef int prepare(self) except -1
    cdef int joined(self, int task) except -1
    cdef int assigned(self, int task) except -1
    cdef int ended(self, int task) except -1
    cdef int dropped(self, int task, int state, int outcome) except -1
    cdef object family_of(self, int task)
    cdef object pool(self, int number)
    cdef int64_t _mean_duration(self, int number) except -1
    cdef list _members(self, int pool)
    cdef bint _has_ended(self, int task) noexcept
    cdef list _those_seen(self, int[::1] tasks, int first, int stop)
    cdef list families_of(self, family)
    cdef int _find(self, family) except -1
    @cython.locals(has_ended=bint)
    cdef object task(self, int task)
    cdef object machine(self, int machine)
    @cython.locals(is_ready=bint)
    cdef object environment(self, int slot)
    cdef object _release(self, int task)
    @cython.locals(row=int)
    cdef int row_of(self, shown) except -1
    cdef int number_of(self, family) except -1
    @cython.locals(slot=int)
    cdef int slot_of(self, shown) except -1
    cdef int index_of(self, shown) except -1
    @cython.locals(is_alive=bint)
    cdef bint is_there(self, int slot, int64_t number) noexcept
