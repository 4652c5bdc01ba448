cimport cython
from libc.stdint cimport int64_t

from coldchain.simulator.cluster.environments cimport Environments
from coldchain.simulator.cluster.machines cimport MemoryIndex
from coldchain.simulator.kernel.draws cimport Draws
from coldchain.simulator.kernel.heaps cimport Forest
from coldchain.simulator.kernel.tasks cimport Tasks
from coldchain.simulator.kernel.timers cimport Timers

cdef int64_t LOW_HALF, NEVER, SETUPS_DUE
cdef double WORK_TOLERANCE

cdef struct LaneRow:
    int64_t under_way, updated
    double clock, lanes

@cython.final
cdef class Setups:
    cdef Tasks tasks
    cdef Timers timers
    cdef Environments environments
    cdef Draws draws
    cdef Forest goals
    cdef MemoryIndex paces
    cdef bint spreads, has_lanes, indexes_paces
    cdef int size
    cdef double[::1] spread
    cdef int[::1] node
    cdef LaneRow[::1] by_machine

    cdef void reset(self) noexcept
    cdef void index_paces(self) noexcept
    @cython.locals(setup=int64_t)
    cdef int64_t drawn(self, int pool) except -1
    cdef bint are_shared_on(self, int machine) noexcept
    cdef double pace(self, int machine, int more) noexcept
    cdef void add(self, int slot, int machine, int64_t setup) noexcept
    cdef void remove(self, int slot, int machine) noexcept
    cdef int take_done(self, int machine) noexcept
    @cython.locals(is_running=bint)
    cdef inline void _change(self, int machine, int setups) noexcept
    cdef inline void _plan(self, int machine) noexcept
