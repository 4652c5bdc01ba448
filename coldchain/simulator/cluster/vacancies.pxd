cimport cython
from libc.stdint cimport int64_t

from coldchain.simulator.kernel.heaps cimport Forest
from coldchain.simulator.kernel.lists cimport Rings

cdef class Preference:
    cdef bint follows_last_use

    cdef int64_t score(self, int64_t taken, int64_t use_order, int64_t number) noexcept

@cython.final
cdef class Vacancies:
    cdef Forest by_pool
    cdef Rings by_machine, of_pool
    cdef int[::1] node, pool

    cdef void clear(self) noexcept
    cdef void offer(self, int slot, int pool, int machine, int64_t rank) noexcept
    cdef void withdraw(self, int slot) noexcept
    cdef int best(self, int pool) noexcept
    cdef int best_on(self, int machine, int pool) noexcept
