cimport cython
from libc.stdint cimport int64_t

from coldchain.simulator.cluster.environments cimport Environments
from coldchain.simulator.kernel.columns cimport Column
from coldchain.simulator.kernel.heaps cimport Forest
from coldchain.simulator.kernel.tasks cimport Tasks
from coldchain.simulator.kernel.timers cimport Timers

cdef int64_t CORES_DUE, LOW_HALF, NEVER, UNUSED
cdef double WORK_TOLERANCE, _FRACTION, _FRACTIONS

@cython.locals(whole=int64_t)
cdef int64_t _rounded_up(double time) noexcept
@cython.locals(whole=int64_t, fraction=int64_t)
cdef int _push(Forest goals, int owner, double goal, int subject) noexcept
cdef double _goal(Forest goals, int node) noexcept

cdef struct ProcessorRow:
    int64_t load, updated
    double clock, rate

cdef struct SharingRow:
    int64_t demand
    double progress, mark, share
    int node

@cython.final
cdef class Processors:
    cdef Tasks tasks
    cdef Environments environments
    cdef Timers timers
    cdef Forest task_goals, environment_goals
    cdef bint models_cpu
    cdef Column cpu
    cdef int64_t[::1] environment_cores, cores
    cdef double[::1] speed
    cdef ProcessorRow[::1] by_processor
    cdef SharingRow[::1] by_slot

    cdef bint is_shared(self, int task) noexcept
    cdef int64_t time_alone(self, int task, int slot, int64_t work) noexcept
    cdef void add(self, int task) noexcept
    cdef int take_done(self, int processor) noexcept
    @cython.locals(new_row=cython.int[::1])
    cpdef move_on(self, carry)
    cdef inline int _processor(self, int slot) noexcept
    cdef inline void _advance(self, int processor) noexcept
    cdef inline void _detach(self, int slot, int processor) noexcept
    @cython.locals(is_limited=bint)
    cdef inline void _attach(self, int slot, int processor) noexcept
    @cython.locals(machine=int)
    cdef inline void _plan(self, int processor) noexcept
