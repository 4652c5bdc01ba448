cimport cython
from libc.stdint cimport int64_t

from coldchain.simulator.kernel.columns cimport Column
from coldchain.simulator.kernel.heaps cimport Heap
from coldchain.simulator.schedulers.rules.steering cimport ScalerRule

cdef int64_t NEVER, OK, QUEUED

cdef class Orion(ScalerRule):
    cdef Heap due
    cdef int64_t[::1] expected
    cdef Column offset, is_expected

    cdef int prepare(self) except -1
    cdef int reset(self) except -1
    @cython.locals(delay=int64_t)
    cdef int arrived(self, int job) except -1
    cdef int revealed(self, int task, int first) except -1
    cdef int dropped(self, int task, int state, int outcome) except -1
    cdef int assigned(self, int task) except -1
    cdef int act(self) except -1
    cdef int _expect(self, int task, int pool) except -1
