from libc.stdint cimport int64_t

from coldchain.simulator.kernel.lists cimport Lines
from coldchain.simulator.schedulers.rules.steering cimport ActingRule, RouterRule

cdef int64_t IN_LINE, OK

cdef class WaitingRule(ActingRule):
    cdef bint waits

    cdef int prepare(self) except -1
    cdef int reset(self) except -1
    cdef int64_t longest_wait(self, int64_t setup) noexcept
    cdef bint keeps(self, int task, RouterRule router) except -1
    cdef int taker_of(self, int slot) noexcept
    cdef int loser_of(self, int slot) except -2

cdef class Wait(WaitingRule):
    pass

cdef class Patient(Wait):
    cdef int64_t longest_wait(self, int64_t setup) noexcept

cdef class Hedge(Patient):
    cdef double unplaced
    cdef Lines lines
    cdef int[::1] starting
    cdef unsigned char[::1] is_starting

    cdef int prepare(self) except -1
    cdef int reset(self) except -1
    cdef int arrived(self, int job) except -1
    cdef int revealed(self, int task, int first) except -1
    cdef int dropped(self, int task, int state, int outcome) except -1
    cdef int assigned(self, int task) except -1
    cdef int prewarmed(self, int slot) except -1
    cdef bint keeps(self, int task, RouterRule router) except -1
    cdef int taker_of(self, int slot) noexcept
    cdef int loser_of(self, int slot) except -2
    cdef int64_t _memory_of(self, int task) noexcept
    cdef bint _can_afford(self, int task, int pool) noexcept
