cimport cython
from libc.stdint cimport int64_t

cdef int64_t NEVER, UNUSED, _MOST_SORTED
cdef double _FRACTION, _FRACTIONS

cdef struct PairRow:
    int64_t key, tie

cdef struct ForestNode:
    int64_t key, tie
    int child, sibling, before

cdef struct IndexNode:
    int64_t key, tie, need

cdef bint precedes(int64_t key, int64_t tie, int64_t other_key, int64_t other_tie) noexcept

@cython.final
cdef class Heap:
    cdef int size
    cdef bint is_sorted
    cdef int64_t least, first
    cdef object table
    cdef PairRow[::1] pairs

    cdef void clear(self) noexcept
    cdef int push(self, int64_t key, int64_t tie) except -1
    @cython.locals(size=Py_ssize_t, hole=Py_ssize_t, child=Py_ssize_t)
    cdef int64_t pop(self) noexcept
    cdef void _reverse(self) noexcept
    cdef void reorder(self) noexcept
    cdef inline void _note_least(self, Py_ssize_t position) noexcept
    cdef inline void _insert(self, Py_ssize_t hole, int64_t key, int64_t tie) noexcept
    @cython.locals(parent=Py_ssize_t)
    cdef inline void _rise(self, Py_ssize_t hole, int64_t key, int64_t tie) noexcept
    @cython.locals(wins=Py_ssize_t)
    cdef inline Py_ssize_t _lesser(self, Py_ssize_t one, Py_ssize_t other) noexcept
    cdef int _grow(self, int size) except -1

@cython.final
cdef class Forest:
    cdef int used, spare
    cdef object table
    cdef ForestNode[::1] nodes
    cdef int[::1] root, newest

    cdef void clear(self) noexcept
    cdef int reserve(self, int capacity) except -1
    cdef list add_owners(self)
    cdef int push(self, int owner, int64_t key, int64_t tie) noexcept
    @cython.locals(whole=int64_t, fraction=int64_t)
    cdef int push_goal(self, int owner, double goal, int subject) noexcept
    cdef double goal_of(self, int node) noexcept
    cdef void remove(self, int owner, int node) noexcept
    @cython.locals(node=int)
    cdef list ties_of(self, int owner)
    cdef inline void _adopt(self, int parent, int node) noexcept
    cdef inline int _meld(self, int one, int other) noexcept
    cdef int _meld_siblings(self, int node) noexcept

@cython.final
cdef class SizeIndex:
    cdef int leaves
    cdef int64_t too_little
    cdef int64_t[::1] size
    cdef IndexNode[::1] nodes

    cdef void clear(self) noexcept
    @cython.locals(node=Py_ssize_t, sibling=Py_ssize_t, loses=int64_t)
    cdef void put(self, int leaf, int64_t key, int64_t tie) noexcept
    @cython.locals(best=Py_ssize_t, node=Py_ssize_t, first=Py_ssize_t, span=Py_ssize_t, left_fits=Py_ssize_t,
                   better=Py_ssize_t)
    cdef int least(self, int64_t room) noexcept
