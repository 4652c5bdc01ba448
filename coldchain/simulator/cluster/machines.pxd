cimport cython
from libc.stdint cimport int64_t

from coldchain.simulator.kernel.lists cimport Rings

@cython.final
cdef class MemoryIndex:
    cdef int leaves
    cdef int64_t largest, total
    cdef int64_t[::1] tree

    cdef void fill(self, int64_t[::1] amounts) noexcept
    cdef int64_t of(self, int machine) noexcept
    @cython.locals(node=Py_ssize_t)
    cdef void add(self, int machine, int64_t change) noexcept
    cdef int first_with(self, int64_t need) noexcept
    cdef int next_with(self, int64_t need, int machine) noexcept
    cdef inline int _descend(self, int node, int64_t need) noexcept

@cython.final
cdef class Machines:
    cdef int count
    cdef readonly bint boundless
    cdef int64_t[::1] capacity, changed_at, permanent
    cdef unsigned char[::1] may_go_down
    cdef bint can_go_down
    cdef int64_t changes
    cdef Rings by_change
    cdef MemoryIndex unused, room, up

    cdef void reset(self) noexcept
    cdef bint is_down(self, int machine) noexcept
    cdef void set_down(self, int machine, bint is_down) noexcept
    cdef void note_change(self, int machine) noexcept
    cdef int last_changed(self, int64_t since) noexcept
    cdef int changed_before(self, int machine, int64_t since) noexcept
