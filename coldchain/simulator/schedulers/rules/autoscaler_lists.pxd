cimport cython
from libc.stdint cimport int64_t

from coldchain.simulator.cluster.environments cimport Environments
from coldchain.simulator.cluster.machines cimport MemoryIndex
from coldchain.simulator.kernel.heaps cimport Forest

cdef int64_t LOW_HALF

@cython.final
cdef class Rota:
    cdef int64_t always
    cdef int size, last
    cdef MemoryIndex urgency
    cdef int[::1] pool_at, position

    cdef int join(self, int pool) except -1
    cdef void leave(self, int pool) noexcept
    cdef void await_memory(self, int pool, int64_t memory) noexcept
    cdef void pass_by(self, int pool) noexcept
    cdef int next_due(self, int position, int64_t unused) noexcept
    @cython.locals(urgencies=int64_t[::1], kept=int, position=int)
    cdef int _close_gaps(self) except -1

@cython.final
cdef class Emptiest:
    cdef Environments environments
    cdef Forest ranks
    cdef int[::1] node, pool
    cdef int64_t[::1] ranked_below

    cdef int note_end(self, int slot) except -1
    @cython.locals(slot=int, is_gone=bint)
    cdef int take(self, int pool) except -2
    @cython.locals(newness=int64_t)
    cdef int _rank(self, int slot) except -1
    cdef void _drop(self, int slot) noexcept
