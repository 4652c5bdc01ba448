cimport cython
from libc.stdint cimport int64_t

from coldchain.simulator.cluster.cluster cimport Cluster
from coldchain.simulator.cluster.environments cimport Environments
from coldchain.simulator.cluster.machines cimport Machines
from coldchain.simulator.cluster.vacancies cimport Preference
from coldchain.simulator.kernel.tasks cimport Tasks
from coldchain.simulator.kernel.timers cimport Timers
from coldchain.simulator.schedulers.knowledge cimport Knowledge
from coldchain.simulator.schedulers.rules.eviction_plans cimport EvictionRule
from coldchain.simulator.schedulers.rules.joining cimport JoiningRule
from coldchain.simulator.schedulers.rules.keep_alives cimport KeepAliveRule
from coldchain.simulator.schedulers.rules.orders cimport OrderRule
from coldchain.simulator.schedulers.rules.rule cimport Rule
from coldchain.simulator.schedulers.rules.steering cimport RouterRule, ScalerRule

cdef int64_t AS_THE_PLATFORM, BLOCKED, NEVER, PREWARM, TASK_JOINS, WAKE

cdef class Scheduler:
    cdef Cluster cluster
    cdef Tasks tasks
    cdef Timers timers
    cdef Environments environments
    cdef Machines machines
    cdef Knowledge knowledge
    cdef Preference preference
    cdef OrderRule order
    cdef EvictionRule eviction
    cdef KeepAliveRule keep_alive
    cdef JoiningRule joining
    cdef RouterRule router
    cdef ScalerRule scaler
    cdef list rules, listeners, to_prewarm
    cdef bint has_listeners, looks_ahead, tells_of_prewarms, is_woken
    cdef int64_t default_keep_alive
    cdef int64_t[::1] prewarm_at

    @cython.locals(rule=Rule)
    cdef int begin(self) except -1
    @cython.locals(rule=Rule)
    cdef int arrived(self, int job) except -1
    cdef int unblocked(self, int task) except -1
    @cython.locals(rule=Rule)
    cdef int ended(self, int task) except -1
    @cython.locals(rule=Rule)
    cdef int64_t idled(self, int slot, bint after_task) except -1
    cdef int remind(self, int64_t kind, int subject) except -1
    cdef int dispatch(self) except -1
    cdef bint winds_down(self) except -1
    cdef object stall(self)
    cdef int join(self, int task) except -1
    cdef int vacated(self, int task) except -1
    cdef int prewarmed(self, int slot) except -1
    cdef int prewarm(self, int pool) except -1
    cdef int admit(self, int task) except -1
    @cython.locals(rule=Rule)
    cdef int tell_joined(self, int task) except -1
    @cython.locals(rule=Rule)
    cdef int assign(self, int task, int slot) except -1
    @cython.locals(pool=int)
    cdef int prewarm_due(self) except -1
    cdef int64_t _lifetime(self, int slot, bint after_task) except -1
