cimport cython
from libc.stdint cimport int64_t

from coldchain.simulator.cluster.environments cimport Environments
from coldchain.simulator.cluster.processors cimport Processors
from coldchain.simulator.kernel.columns cimport Column
from coldchain.simulator.kernel.tasks cimport Tasks
from coldchain.simulator.kernel.timers cimport Timers

cdef int64_t NEVER, TASK_ENDS, TASK_RUNS, TASK_STARTS, TASK_TIMES_OUT

@cython.final
cdef class Runner:
    cdef Tasks tasks
    cdef Timers timers
    cdef Environments environments
    cdef Processors processors
    cdef readonly Column output, transfer, contention
    cdef bint is_plain, announces_starts, transfers, has_timeouts, can_lose
    cdef int64_t bandwidth_size, bandwidth_time
    cdef int64_t[::1] timeout

    cdef int launch(self, int task) except -1
    cdef int fetch(self, int task) except -1
    cdef int run(self, int task) except -1
    cdef int collect_done(self, int processor) except -1
    cdef void stop(self, int task) noexcept
    @cython.locals(total=int64_t)
    cdef int64_t fetch_time(self, int task, int machine) noexcept
    cdef inline int64_t _time_alone(self, int task) noexcept
    cdef inline int64_t _deadline(self, int task) noexcept
    cdef inline int _plan_in_time(self, int64_t time, int64_t kind, int task) except -1
    cdef inline int _plan(self, int64_t time, int64_t kind, int task) except -1
    @cython.locals(number=int64_t)
    cdef inline int64_t _event(self, int64_t kind, int task) noexcept
