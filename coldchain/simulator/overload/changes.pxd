cimport cython
from libc.stdint cimport int64_t

from coldchain.simulator.cluster.cluster cimport SimulatedCluster
from coldchain.simulator.cluster.environments cimport Environments
from coldchain.simulator.cluster.machines cimport Machines
from coldchain.simulator.overload.failures cimport Failures
from coldchain.simulator.schedulers.scheduler cimport Scheduler

cdef int64_t LOST, NEVER, PLATFORM_CHANGES

@cython.final
cdef class Changes:
    cdef SimulatedCluster cluster
    cdef Scheduler scheduler
    cdef Failures failures
    cdef Environments environments
    cdef Machines machines
    cdef int64_t origin, made
    cdef list coming
    cdef set lacking

    @cython.locals(is_instant=bint)
    cdef bint make_due(self) except -1
    cdef int stop(self) except -1
    @cython.locals(pool=int)
    cdef int restore_minimums(self) except -1
    cdef int _plan(self) except -1
    cdef int64_t _next_time(self) except -1
    @cython.locals(slot=int)
    cdef int _switch(self, int machine, bint is_down) except -1
    cdef int _lose_tasks(self, int slot) except -1
    cdef int _lose(self, int task) except -1
    @cython.locals(slot=int)
    cdef int _set_minimum(self, int pool, int64_t minimum) except -1
    cdef int _retire(self, int slot) except -1
    cdef int _remove_if_empty(self, int slot) except -1
    cdef bint _lacks_permanent(self, int pool) noexcept
    cdef int _clear_for(self, int pool) except -2
