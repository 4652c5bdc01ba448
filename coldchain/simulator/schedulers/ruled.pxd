cimport cython
from libc.stdint cimport int64_t

from coldchain.simulator.kernel.heaps cimport Heap
from coldchain.simulator.schedulers.knowledge cimport Knowledge
from coldchain.simulator.schedulers.rules.keep_alives cimport KeepAliveRule
from coldchain.simulator.schedulers.rules.rule cimport Rule
from coldchain.simulator.schedulers.scheduler cimport Scheduler

cdef int64_t AS_THE_PLATFORM, NEVER

cdef class RuledScheduler(Scheduler):
    cdef Knowledge knowledge
    cdef KeepAliveRule keep_alive
    cdef list rules, listeners
    cdef bint has_listeners
    cdef Heap prewarms
    cdef int64_t[::1] prewarm_at

    @cython.locals(rule=Rule)
    cdef int begin(self) except -1
    @cython.locals(rule=Rule)
    cdef int tell_arrived(self, int job) except -1
    @cython.locals(rule=Rule)
    cdef int tell_assigned(self, int task) except -1
    @cython.locals(rule=Rule)
    cdef int tell_ended(self, int task) except -1
    @cython.locals(rule=Rule)
    cdef int tell_prewarmed(self, int slot) except -1
    cdef int64_t idled(self, int slot, bint after_task) except -1
    cdef int prewarm_due(self) except -1
    cdef int prewarm(self, int pool) except -1
    @cython.locals(rule=Rule)
    cdef int carry_over(self, carry) except -1
