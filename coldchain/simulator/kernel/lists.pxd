cimport cython

cdef struct LineRow:
    int line, ahead, behind

@cython.final
cdef class Lines:
    cdef int size
    cdef int[::1] length, front, back
    cdef LineRow[::1] by_task

    cdef void join(self, int owner, int task) noexcept
    cdef int first_of(self, int owner) noexcept
    cdef int leave(self, int owner) noexcept
    @cython.locals(owner=int)
    cdef int remove(self, int task) noexcept
    @cython.locals(new_row=cython.int[::1], old=LineRow[::1])
    cpdef move_on(self, carry)
    @cython.locals(owner=int)
    cdef inline void _link(self, int task) noexcept

cdef struct LinkRow:
    int newer, older

@cython.final
cdef class Rings:
    cdef int slots
    cdef LinkRow[::1] link

    cdef void clear(self) noexcept
    cdef list listed(self, int owner)
    cdef void append(self, int owner, int slot) noexcept
    cdef void insert(self, int slot, int after) noexcept
    cdef void unlink(self, int slot) noexcept
