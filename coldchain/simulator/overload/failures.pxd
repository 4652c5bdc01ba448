cimport cython
from libc.stdint cimport int64_t

from coldchain.simulator.cluster.cluster cimport SimulatedCluster
from coldchain.simulator.kernel.columns cimport Column
from coldchain.simulator.kernel.draws cimport Luck
from coldchain.simulator.kernel.heaps cimport Heap
from coldchain.simulator.kernel.tasks cimport Tasks
from coldchain.simulator.overload.clients cimport Clients
from coldchain.simulator.schedulers.scheduler cimport Scheduler

cdef int64_t BACKING_OFF, BLOCKED, IN_LINE, NEVER, OK, PLACED, QUEUED, SKIPPED, TASK_JOINS, WITHDRAWN, _HORIZON

cdef struct AttemptRow:
    int64_t release, placed, start, end
    int task, number, environment, state

@cython.final
cdef class Failures:
    cdef SimulatedCluster cluster
    cdef Scheduler scheduler
    cdef Clients clients
    cdef Tasks tasks
    cdef int64_t[::1] retries, backoff, max_backoff
    cdef double[::1] jitter, error_rate
    cdef bint has_errors, refuses
    cdef readonly Column number, attempt, retrying
    cdef Luck errors, jitters
    cdef readonly Heap releases
    cdef readonly object table
    cdef readonly int size
    cdef AttemptRow[::1] rows

    cdef int note_release(self, int task) except -1
    cdef bint errs(self, int task) noexcept
    @cython.locals(is_last=bint)
    cdef int fail(self, int task, int outcome) except -1
    cdef int withdraw(self, int task) except -1
    cdef int _withdraw_descendants(self, int task) except -1
    cdef list _unassign(self, int task)
    cdef int _withdraw(self, int task) except -1
    cdef int _retry(self, int task) except -1
    @cython.locals(doublings=int64_t)
    cdef int64_t _back_off(self, int task) noexcept
    cdef int _give_up(self, int task) except -1
    cdef int _skip_descendants(self, int task) except -1
    cdef int _count(self, int task) except -1
    cdef int _record(self, int task, int outcome) except -1
    cdef int _grow(self) except -1
