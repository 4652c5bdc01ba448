cimport cython
from libc.stdint cimport int64_t

from coldchain.simulator.cluster.environments cimport Environments
from coldchain.simulator.cluster.processors cimport Processors

cdef int64_t CORE, NEVER

@cython.final
cdef class Loads:
    cdef Environments environments
    cdef Processors processors
    cdef bint is_counted
    cdef int64_t[::1] by_pool, tasks, cpu

    cdef void count(self, int task, int sign) noexcept
    cdef int64_t cpu_of(self, int task) noexcept
    cdef double core_load(self, int machine, int64_t more) noexcept
