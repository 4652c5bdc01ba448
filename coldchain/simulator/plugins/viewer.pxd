cimport cython
from libc.stdint cimport int64_t

from coldchain.simulator.kernel.columns cimport Column
from coldchain.simulator.schedulers.rules.orders cimport SmallestWork

cdef int64_t CORE, NEVER
cdef object _new, _set

cdef object _made(kind, dict fields)

cdef class Viewer(SmallestWork):
    cdef list family_views
    cdef dict family_numbers
    cdef int64_t[::1] shown_alive, in_flight
    cdef int64_t task_events, in_environments
    cdef Column ahead, task_numbers, job_numbers

    cdef int prepare(self) except -1
    cdef int joined(self, int task) except -1
    cdef int assigned(self, int task) except -1
    cdef int ended(self, int task) except -1
    cdef object family(self, int family)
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
