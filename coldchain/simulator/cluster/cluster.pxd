cimport cython
from libc.stdint cimport int64_t

from coldchain.simulator.cluster.environments cimport Environments
from coldchain.simulator.cluster.expiry cimport Expiry
from coldchain.simulator.cluster.loads cimport Loads
from coldchain.simulator.cluster.processors cimport Processors
from coldchain.simulator.kernel.columns cimport Column
from coldchain.simulator.kernel.lists cimport Lines
from coldchain.simulator.kernel.tasks cimport Tasks
from coldchain.simulator.kernel.timers cimport Timers

cdef int64_t IN_LINE, NEVER, PLACED, SETUP_ENDS, TASK_ENDS, TASK_RUNS

@cython.final
cdef class Cluster:
    cdef readonly Tasks tasks
    cdef readonly Environments environments
    cdef Expiry expiry
    cdef Processors processors
    cdef Loads loads
    cdef readonly Timers timers
    cdef Lines lines
    cdef int last_seated
    cdef bint transfers
    cdef readonly bint is_predictable
    cdef int64_t bandwidth_size, bandwidth_time
    cdef readonly Column output, placed, transfer, contention
    cdef bint notes_places
    cdef int in_flight
    cdef readonly int peak_in_flight

    cdef int reset(self, int64_t first_arrival, bint notes_places) except -1
    cdef int create(self, int pool, int machine) except -1
    cdef int prewarm(self, int pool, int machine) except -1
    cdef int assign(self, int task, int slot) except -1
    cdef int free_place(self, int task) except -1
    cdef int launch(self, int task) except -1
    cdef int collect_done(self, int processor) except -1
    cdef inline int _give_place(self, int task, int slot) except -1
    @cython.locals(total=int64_t)
    cdef int64_t fetch_time(self, int task, int machine) noexcept
    @cython.locals(number=int64_t)
    cdef inline int _plan(self, int64_t time, int slot, int64_t event) except -1
