cimport cython

from coldchain.simulator.cluster.environments cimport Environments
from coldchain.simulator.kernel.lists cimport Lines
from coldchain.simulator.schedulers.placer cimport Placer
from coldchain.simulator.schedulers.rules.steering cimport RouterRule

@cython.final
cdef class Hedges:
    cdef Placer placer
    cdef Environments environments
    cdef double unplaced
    cdef Lines lines
    cdef int[::1] starting
    cdef unsigned char[::1] is_starting

    cdef void count(self, int task, int sign) noexcept
    cdef bint take(self, int task, RouterRule router) except -1
    cdef bint _can_afford(self, int task, int pool) noexcept
    cdef void note_taken(self, int slot) noexcept
    cdef int taker_of(self, int slot) noexcept
