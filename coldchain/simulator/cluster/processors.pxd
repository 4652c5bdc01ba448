cimport cython
from libc.stdint cimport int64_t

from coldchain.simulator.cluster.environments cimport Environments
from coldchain.simulator.kernel.columns cimport Column
from coldchain.simulator.kernel.heaps cimport Forest
from coldchain.simulator.kernel.tasks cimport Tasks
from coldchain.simulator.kernel.timers cimport Timers

cdef int64_t CORES_DUE, LOW_HALF, NEVER
cdef double WORK_TOLERANCE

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
    cdef Forest task_goals, environment_goals, deadlines
    cdef bint models_cpu, has_events, can_fail
    cdef unsigned char[::1] changes_speed
    cdef Column cpu, node
    cdef int64_t[::1] environment_cores, cores
    cdef double[::1] speed, usual_speed
    cdef ProcessorRow[::1] by_processor
    cdef SharingRow[::1] by_slot

    cdef void reset(self) noexcept
    cdef void set_speed(self, int machine, double speed) noexcept
    cdef void remove(self, int task) noexcept
    cdef inline void _take_off(self, int task, int slot, int node, int processor) noexcept
    @cython.locals(has_limit=bint)
    cdef bint is_shared(self, int task) noexcept
    cdef int64_t time_alone(self, int task, int slot, int64_t work) noexcept
    @cython.locals(due=int64_t)
    cdef void add(self, int task, int64_t deadline) noexcept
    cdef int take_done(self, int processor) noexcept
    @cython.locals(task=int)
    cdef int take_overdue(self, int processor) noexcept
    @cython.locals(has_any=bint)
    cdef inline int64_t _next_deadline(self, int processor) noexcept
    cdef inline int _processor(self, int slot) noexcept
    cdef inline void _advance(self, int processor) noexcept
    cdef inline void _detach(self, int slot, int processor) noexcept
    @cython.locals(is_limited=bint)
    cdef inline void _attach(self, int slot, int processor) noexcept
    @cython.locals(machine=int)
    cdef inline void _plan(self, int processor) noexcept
