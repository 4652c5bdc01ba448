cimport cython
from libc.stdint cimport int64_t

from coldchain.simulator.kernel.heaps cimport Heap
from coldchain.simulator.schedulers.forecast cimport Forecast
from coldchain.simulator.schedulers.placer cimport Placer
from coldchain.simulator.schedulers.ruled cimport RuledScheduler
from coldchain.simulator.schedulers.rules.eviction_plans cimport EvictionRule
from coldchain.simulator.schedulers.rules.orders cimport OrderRule
from coldchain.simulator.schedulers.rules.placements cimport PlacementRule
from coldchain.simulator.schedulers.rules.rule cimport Rule
from coldchain.simulator.schedulers.task_queue cimport TaskQueue

cdef int64_t JOINED, LOW_HALF, NEVER

cdef class CentralScheduler(RuledScheduler):
    cdef Forecast forecast
    cdef TaskQueue queue
    cdef readonly Placer placer
    cdef Heap held
    cdef OrderRule order
    cdef PlacementRule placement
    cdef EvictionRule eviction
    cdef bint is_steered, forecasts
    cdef bint waits, is_patient, looks_ahead, restarts_pass, joins_in_time, prepares_descendants
    cdef int joiners
    cdef int64_t batch
    cdef int64_t[::1] lead, joiner_key, joiner_ticket

    cpdef follow(self, dict rules, str waiting, str dependencies)
    @cython.locals(rule=Rule)
    cdef int begin(self) except -1
    cdef int arrived(self, int job) except -1
    cdef int unblocked(self, int task) except -1
    @cython.locals(is_news=bint)
    cdef int ended(self, int task) except -1
    cdef int64_t idled(self, int slot, bint after_task) except -1
    cdef int dispatch(self) except -1
    cdef int place_all(self) except -1
    @cython.locals(new_row=cython.int[::1])
    cdef int carry_over(self, carry) except -1
    cdef inline int _admit(self, int task) except -1
    cdef inline int64_t _time_to_join(self, int task) noexcept
    cdef int _find_leads(self) except -1
    cdef int join(self, int task) except -1
    cdef int run_pass(self) except -1
    cdef int place(self, int task, int slot) except -1
    cdef int prewarm(self, int pool) except -1
