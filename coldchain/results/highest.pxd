cimport cython

@cython.final
cdef class Highest:
    cdef Py_ssize_t count, filled
    cdef double floor
    cdef object values
    cdef double[::1] cells

    cdef int offer(self, double value) except -1
    cpdef offer_all(self, double[::1] values)
    cpdef merge(self, Highest other)
    @cython.locals(spare=Py_ssize_t, position=Py_ssize_t)
    cpdef double lowest(self) except -1
