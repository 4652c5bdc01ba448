cimport cython
from libc.stdint cimport int64_t

from coldchain.simulator.kernel.columns cimport Column
from coldchain.simulator.kernel.draws cimport Luck
from coldchain.simulator.kernel.lists cimport Lines
from coldchain.simulator.kernel.tasks cimport Tasks
from coldchain.simulator.kernel.timers cimport Timers

cdef int64_t ABANDONED, JOB_ARRIVES, NEVER, OK, PATIENCE_ENDS

@cython.final
cdef class Clients:
    cdef Tasks tasks
    cdef Timers timers
    cdef Luck luck
    cdef Lines awaited
    cdef readonly Column end, outcome, tasks_left
    cdef Column number
    cdef bint is_closed, is_patience_due
    cdef int64_t patience, least_think, most_think, free_users

    cdef void arrived(self, int job) noexcept
    cdef int note(self, int task, int outcome) except -1
    cdef int64_t next_deadline(self) noexcept
    cdef void forget_concluded(self) noexcept
    cdef int abandon_overdue(self) except -1
    cdef int send_next(self) except -1
    @cython.locals(drawn=int64_t)
    cdef int64_t _think(self, int job) noexcept
    cdef int _send(self, int64_t time) except -1
    cdef int _conclude(self, int job, int outcome) except -1
    cdef inline int _first_task(self, int job) noexcept
