cimport cython
from libc.stdint cimport uint64_t

cdef uint64_t _ALL_BITS, _INCREMENT, _FIRST_MIXER, _SECOND_MIXER

cdef uint64_t _mixed(uint64_t bits) noexcept
cdef double _as_share(uint64_t bits) noexcept

@cython.final
cdef class Draws:
    cdef uint64_t[::1] origin, state

    cdef void reset(self) noexcept
    @cython.locals(bits=uint64_t)
    cdef double uniform(self, int pool) noexcept

@cython.final
cdef class Luck:
    cdef uint64_t origin

    cdef double of(self, uint64_t number, uint64_t attempt) noexcept
