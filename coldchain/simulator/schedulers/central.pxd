cimport cython
from libc.stdint cimport int64_t

from coldchain.simulator.schedulers.machine_queue cimport MachineQueue
from coldchain.simulator.kernel.heaps cimport Heap
from coldchain.simulator.schedulers.forecast cimport Forecast
from coldchain.simulator.schedulers.placer cimport Placer
from coldchain.simulator.schedulers.rules.rule cimport Rule
from coldchain.simulator.schedulers.rules.waiting cimport WaitingRule
from coldchain.simulator.schedulers.scheduler cimport Scheduler
from coldchain.simulator.schedulers.task_queue cimport TaskQueue

cdef int64_t LOW_HALF, NEVER, OK, QUEUED, SCALER_DUE, TASK_JOINS

cdef class CentralScheduler(Scheduler):
    cdef Forecast forecast
    cdef TaskQueue queue, common_queue
    cdef MachineQueue machine_queue
    cdef Placer placer
    cdef WaitingRule waiting
    cdef Heap declined, unasked, unbound
    cdef bint is_steered, has_machine_queue, forecasts, waits
    cdef int joiners
    cdef int64_t[::1] joiner_key, joiner_ticket

    @cython.locals(rule=Rule)
    cdef int begin(self) except -1
    cdef int join(self, int task) except -1
    @cython.locals(is_news=bint)
    cdef int vacated(self, int task, int state) except -1
    cdef int dequeue(self, int task) except -1
    cdef int lose(self, int slot) except -2
    cdef int retire(self, int slot) except -1
    cdef int changed(self, int machine, int pool) except -1
    cdef int prewarmed(self, int slot) except -1
    cdef int prewarm(self, int pool) except -1
    cdef int dispatch(self) except -1
    cdef bint winds_down(self) except -1
    cdef object stall(self)
    cdef int _allocate_joiners(self) except -1
    cdef int _steer(self) except -1
    cdef inline int _place_all(self) except -1
    @cython.locals(is_barred=bint, slot=int)
    cdef inline int _place_newcomer(self) except -1
    @cython.locals(task=int)
    cdef inline int _next_to_try(self) except -2
    cdef inline bint _is_at_limit(self) noexcept
    cdef int _bind_joiners(self) except -1
    cdef int _run_pass(self) except -1
    cdef inline int _enqueue_joiners(self) except -1
    @cython.locals(slot=int, may_wait=bint)
    cdef int _offer(self, int task, int pool) except -1
    cdef int _serve(self, int slot) except -1
    cdef inline int _place(self, int task, int slot) except -1
