cimport cython
from libc.stdint cimport int64_t

from coldchain.simulator.overload.changes cimport Changes
from coldchain.simulator.overload.clients cimport Clients
from coldchain.simulator.overload.failures cimport Failures
from coldchain.simulator.overload.refusals cimport Refusals
from coldchain.simulator.cluster.cluster cimport SimulatedCluster
from coldchain.simulator.cluster.environments cimport Environments
from coldchain.simulator.kernel.tasks cimport Tasks
from coldchain.simulator.kernel.timers cimport Timers
from coldchain.simulator.schedulers.scheduler cimport Scheduler

cdef int64_t CORES_DUE, ERROR, JOB_ARRIVES, KIND_BITS, LATE, NEVER, OK, PATIENCE_ENDS, PLACED, PLATFORM_CHANGES, SUBJECT_BITS, TASK_ENDS, TASK_RUNS, TASK_STARTS, TASK_TIMES_OUT, TIMEOUT, WAIT_ENDS, _CACHED_EVENTS

cdef extern from *:
    """
    #ifdef __GNUC__
    #define COLDCHAIN_PREFETCH(field) __builtin_prefetch(&(field))
    #else
    #define COLDCHAIN_PREFETCH(field)
    #endif
    """
    void prefetch "COLDCHAIN_PREFETCH"(int64_t field) noexcept

@cython.final
cdef class Engine:
    cdef SimulatedCluster cluster
    cdef Tasks tasks
    cdef Environments environments
    cdef Scheduler scheduler
    cdef Timers timers
    cdef int64_t[::1] due
    cdef list initial
    cdef object report
    cdef readonly Clients clients
    cdef readonly Failures failures
    cdef Refusals refusals
    cdef Changes changes
    cdef bint follows_jobs, can_fail, refuses
    cdef int64_t reported, steps

    @cython.locals(pool=int, machine=int, permanent=bint)
    cpdef begin(self, Scheduler scheduler, int64_t first_arrival, report, bint records_placed)
    cpdef admit(self)
    cpdef finish(self)
    cdef inline int64_t _next_arrival(self) noexcept
    @cython.locals(is_instant=bint)
    cdef int _step(self, int64_t arrival) except -1
    cdef int64_t _last_hope(self) except -1
    @cython.locals(count=int)
    cdef inline int _gather(self, int64_t now) except -1
    cdef int _collect(self, int64_t clock, int subject) except -1
    cdef int _enlarge_due(self) except -1
    cdef inline int _prefetch_next_ends(self) except -1
    @cython.locals(is_news=bint)
    cdef inline bint _handle(self, int64_t event) except -1
    cdef inline int _end(self, int task) except -1
    cdef inline int _release(self, int task) except -1
    cdef inline int _act(self, int64_t now, int64_t arrival, bint is_instant) except -1
    cdef inline int _arrive(self, int job) except -1
    cdef int _follow(self, int job) except -1
    cdef inline bint _remind(self, int64_t event) except -1
    cdef inline int _dispatch(self) except -1
    cdef int _close_moment(self) except -1
