cimport cython
from libc.stdint cimport uint64_t

cdef uint64_t _ALL_BITS, _STEP, _FIRST_MIXER, _SECOND_MIXER

@cython.final
cdef class Draws:
    cdef uint64_t[::1] origin, state

    cdef void reset(self) noexcept
    @cython.locals(bits=uint64_t)
    cdef double uniform(self, int pool) noexcept
