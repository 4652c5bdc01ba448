from libc.stdint cimport int64_t

from coldchain.simulator.kernel.columns cimport Column, FloatColumn
from coldchain.simulator.schedulers.rules.rule cimport Rule

cdef int64_t IN_LINE, PROMISED, QUEUED

cdef class OrderRule(Rule):
    cdef bint ranks_pools

    cdef int64_t key(self, int task) except? -1
    cdef int64_t standing(self, int pool, int64_t head_key, bint warm) noexcept

cdef class Fifo(OrderRule):
    pass

cdef class ExistingFirst(OrderRule):
    cdef int prepare(self) except -1
    cdef int64_t standing(self, int pool, int64_t head_key, bint warm) noexcept

cdef class ShortestFirst(OrderRule):
    cdef int64_t key(self, int task) except? -1

cdef class EarliestRelease(OrderRule):
    cdef int prepare(self) except -1
    cdef int64_t key(self, int task) except? -1

cdef class SmallestWork(OrderRule):
    cdef Column work

    cdef int64_t work_of(self, int task) noexcept
    cdef int prepare(self) except -1
    cdef int revealed(self, int task, int first) except -1
    cdef int dropped(self, int task, int state, int outcome) except -1
    cdef int arrived(self, int job) except -1
    cdef int assigned(self, int task) except -1
    cdef int64_t key(self, int task) except? -1

cdef class CriticalPath(OrderRule):
    cdef Column ahead

    cdef int prepare(self) except -1
    cdef int64_t key(self, int task) except? -1

cdef class EarliestDeadline(OrderRule):
    cdef Column allowed

    cdef int prepare(self) except -1
    cdef int64_t key(self, int task) except? -1

cdef class LearnedShortest(OrderRule):
    cdef int64_t[::1] calls, total

    cdef int reset(self) except -1
    cdef int ended(self, int task) except -1
    cdef int64_t key(self, int task) except? -1

cdef class Payoff(SmallestWork):
    cdef double tasks_seen, duration_seen
    cdef FloatColumn urgency
    cdef double[::1] demand, root
    cdef int64_t[::1] rooted

    cdef int prepare(self) except -1
    cdef int reset(self) except -1
    cdef int64_t work_of(self, int task) noexcept
    cdef int revealed(self, int task, int first) except -1
    cdef int dropped(self, int task, int state, int outcome) except -1
    cdef int assigned(self, int task) except -1
    cdef int64_t key(self, int task) except? -1
    cdef int64_t standing(self, int pool, int64_t head_key, bint warm) noexcept
