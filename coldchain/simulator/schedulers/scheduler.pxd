cimport cython
from libc.stdint cimport int64_t

from coldchain.simulator.cluster.cluster cimport SimulatedCluster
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

cdef int64_t AS_THE_PLATFORM, BACKING_OFF, BLOCKED, IN_LINE, NEVER, PLACED, PREWARM, QUEUED, TASK_JOINS, TOKEN_DUE, WAKE

cdef class Scheduler:
    cdef SimulatedCluster cluster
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
    cdef bint has_listeners, tells_of_joins, looks_ahead, tells_of_prewarms, is_woken, is_over
    cdef int64_t default_keep_alive
    cdef int64_t[::1] prewarm_at

    @cython.locals(rule=Rule)
    cdef int begin(self) except -1
    @cython.locals(rule=Rule)
    cdef inline int arrived(self, int job) except -1
    @cython.locals(rule=Rule, seen=int)
    cdef inline int unblocked(self, int task) except -1
    @cython.locals(rule=Rule)
    cdef inline int ended(self, int task) except -1
    @cython.locals(rule=Rule)
    cdef int drop(self, int task, int state, int outcome) except -1
    @cython.locals(rule=Rule)
    cdef int started(self, int task) except -1
    @cython.locals(rule=Rule)
    cdef int set_up(self, int slot) except -1
    @cython.locals(is_held=bint)
    cdef inline int settle(self, int slot, bint after_task) except -1
    cdef inline int remind(self, int64_t kind, int subject) except -1
    cdef int dispatch(self) except -1
    cdef bint winds_down(self) except -1
    cdef object stall(self)
    cdef int join(self, int task) except -1
    cdef int dequeue(self, int task) except -1
    cdef int vacated(self, int task, int state) except -1
    cdef int lose(self, int slot) except -2
    cdef int changed(self, int machine, int pool) except -1
    cdef int prewarmed(self, int slot) except -1
    cdef int prewarm(self, int pool) except -1
    cdef inline int admit(self, int task) except -1
    @cython.locals(rule=Rule)
    cdef inline int tell_joined(self, int task) except -1
    @cython.locals(rule=Rule)
    cdef int assign(self, int task, int slot) except -1
    @cython.locals(pool=int)
    cdef int prewarm_due(self) except -1
    cdef inline bint _may_join(self, int task) noexcept
    @cython.locals(rule=Rule)
    cdef inline int _idled(self, int slot, bint after_task) except -1
    cdef int64_t _lifetime(self, int slot, bint after_task) except -1
