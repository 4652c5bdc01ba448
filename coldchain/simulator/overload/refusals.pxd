cimport cython
from libc.stdint cimport int64_t

from coldchain.simulator.cluster.cluster cimport SimulatedCluster
from coldchain.simulator.kernel.heaps cimport Heap
from coldchain.simulator.kernel.lists cimport Lines
from coldchain.simulator.overload.failures cimport Failures

cdef int64_t NEVER, QUEUED, REFUSED, WAIT_ENDS

@cython.final
cdef class Refusals:
    cdef SimulatedCluster cluster
    cdef Failures failures
    cdef Lines queued
    cdef Heap to_check
    cdef int64_t[::1] max_wait, max_queue

    cdef bint remind(self, int family) except -1
    @cython.locals(has_refused=bint, is_overdue=bint)
    cdef bint refuse(self) except -1
    cdef inline int64_t _deadline(self, int family) noexcept
