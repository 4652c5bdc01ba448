cimport cython
from libc.stdint cimport int64_t

from coldchain.simulator.cluster.cluster cimport SimulatedCluster
from coldchain.simulator.cluster.environments cimport Environments
from coldchain.simulator.kernel.heaps cimport Forest, Heap, SizeIndex
from coldchain.simulator.kernel.tasks cimport Tasks
from coldchain.simulator.schedulers.forecast cimport Forecast
from coldchain.simulator.schedulers.rules.orders cimport OrderRule

cdef int64_t LOW_HALF, NEVER, QUEUED, UNUSED

cdef class TaskQueue:
    cdef SimulatedCluster cluster
    cdef Tasks tasks
    cdef Environments environments
    cdef Forecast forecast
    cdef OrderRule order
    cdef bint waits
    cdef int size
    cdef Forest lines
    cdef SizeIndex heads
    cdef Heap needing_no_room, worth_waiting
    cdef int64_t batch
    cdef int[::1] leaf, warm
    cdef int64_t[::1] offered, offered_key, armed

    cdef int reset(self, OrderRule order, bint waits) except -1
    cdef int begin_pass(self) except -1
    cdef int push(self, int64_t key, int64_t ticket) except -1
    cdef int first(self) except -2
    cdef bint holds(self, int task) noexcept
    @cython.locals(node=int)
    cdef int remove(self, int task) except -1
    @cython.locals(has_room=bint, can_place=bint)
    cdef int first_of(self, int pool) except -2
    cdef list tickets_of(self, int pool)
    cdef int refresh(self, int pool) except -1
    @cython.locals(ticket_of=int64_t[::1])
    cdef int64_t[::1] reissue(self, carry)
    cdef inline int _offer(self, int pool, int64_t key, int64_t ticket) except -1
    cdef inline int64_t _needs_no_room_from(self, int pool) noexcept
