cimport cython
from libc.stdint cimport int64_t

from coldchain.simulator.cluster.environments cimport Environments
from coldchain.simulator.cluster.expiry cimport Expiry
from coldchain.simulator.cluster.loads cimport Loads
from coldchain.simulator.cluster.machines cimport Machines
from coldchain.simulator.cluster.processors cimport Processors
from coldchain.simulator.cluster.runner cimport Runner
from coldchain.simulator.cluster.setups cimport Setups
from coldchain.simulator.kernel.columns cimport Column
from coldchain.simulator.kernel.lists cimport Lines
from coldchain.simulator.kernel.tasks cimport Tasks
from coldchain.simulator.kernel.timers cimport Timers

cdef int64_t IN_LINE, NEVER, PLACED, PROMISED, SETUP_ENDS, TOKEN_DUE

@cython.final
cdef class SimulatedCluster:
    cdef readonly Tasks tasks
    cdef readonly Timers timers
    cdef readonly Environments environments
    cdef readonly Runner runner
    cdef readonly Column placed
    cdef Machines machines
    cdef Expiry expiry
    cdef Setups setups
    cdef Processors processors
    cdef Loads loads
    cdef Lines lines, occupants, queued
    cdef int last_from_line, in_flight, placeless
    cdef int64_t limit
    cdef bint can_fail, has_events, lists_occupants, announces_setups, may_withdraw, has_evicted
    cdef readonly bint is_predictable, records_placed, has_own_setups
    cdef readonly int peak_in_flight, cold_starts, conversions

    cdef int reset(self, int64_t first_arrival, bint records_placed) except -1
    @cython.locals(is_single=bint, may_matter=bint)
    cdef int create(self, int pool, int machine) except -1
    cdef int prewarm(self, int pool, int machine, int64_t setup) except -1
    cdef int convert(self, int number, int pool, int machine, int64_t setup) except -1
    cdef int add_permanent(self, int pool, int machine) except -1
    cdef int demolish(self, int slot) except -1
    cdef void await_token(self, int pool) noexcept
    cdef int collect_set_up(self, int machine) except -1
    @cython.locals(task=int)
    cdef int end_setup(self, int slot) except -1
    @cython.locals(is_shared=bint)
    cdef inline int _add(self, int pool, int machine, int64_t setup, bint permanent) except -1
    @cython.locals(number=int64_t)
    cdef int _plan_end_of_setup(self, int slot) except -1
    cdef void promise(self, int task) noexcept
    cdef int assign(self, int task, int slot) except -1
    cdef int free_place(self, int task) except -1
    cdef int take_back(self, int task, int state) except -1
    cdef inline bint _is_call(self, int task) noexcept
    cdef inline int _give_place(self, int task, int slot) except -1
