cimport cython
from libc.stdint cimport int64_t

from coldchain.simulator.cluster.machines cimport Machines
from coldchain.simulator.kernel.columns cimport Column
from coldchain.simulator.schedulers.rules.orders cimport OrderRule
from coldchain.simulator.schedulers.task_queue cimport TaskQueue

cdef int64_t LOW_HALF, NEVER

cdef class MachineQueue(TaskQueue):
    cdef Machines machines
    cdef Column machine_of
    cdef int64_t smallest, seen
    cdef dict line_of, head_of, stunted
    cdef list spare_lines, heads_on

    cdef int reset(self, OrderRule order, bint waits) except -1
    cdef int begin_pass(self) except -1
    @cython.locals(line=int)
    cdef int push(self, int64_t key, int64_t ticket) except -1
    @cython.locals(line=int, node=int, was_head=bint)
    cdef int remove(self, int task) except -1
    cdef int refresh(self, int pool) except -1
    cdef int first(self) except -2
    cdef int first_of(self, int pool) except -2
    cdef list tickets_of(self, int pool)
    @cython.locals(heads=list)
    cdef int _list_head(self, int machine, int pool, int line) except -1
    cdef int _look_at(self, int machine) except -1
    @cython.locals(has_room=bint)
    cdef bint _can_place(self, int machine, int pool) except -1
