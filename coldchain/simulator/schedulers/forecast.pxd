cimport cython
from libc.stdint cimport int64_t

from coldchain.simulator.cluster.cluster cimport SimulatedCluster
from coldchain.simulator.cluster.environments cimport Environments
from coldchain.simulator.kernel.heaps cimport Forest
from coldchain.simulator.kernel.tasks cimport Tasks
from coldchain.simulator.schedulers.knowledge cimport Knowledge

cdef int64_t IN_LINE, LOW_HALF, NEVER

cdef struct ForecastRow:
    int64_t free_at, line_work, not_before
    int node

@cython.final
cdef class Forecast:
    cdef SimulatedCluster cluster
    cdef Tasks tasks
    cdef Environments environments
    cdef Knowledge knowledge
    cdef Forest full
    cdef bint can_err
    cdef int64_t time_run, time_missed
    cdef int64_t[::1] longest_wait
    cdef ForecastRow[::1] by_slot

    cdef int reset(self) except -1
    cdef bint is_reliable(self) noexcept
    cdef int64_t soonest(self, int pool) noexcept
    cdef int soonest_slot(self, int pool) noexcept
    cdef void forget(self, int slot) noexcept
    cdef void offer(self, int slot) noexcept
    @cython.locals(number=int64_t)
    cdef inline void _list(self, int slot, int pool) noexcept
    cdef void expect(self, int task, int slot) noexcept
    @cython.locals(is_news=bint)
    cdef bint correct(self, int task) noexcept
    cdef void drop(self, int task, int state) noexcept
    cdef inline int64_t _turn(self, int task, int slot) noexcept
    cdef inline int64_t _length(self, int task, int slot) noexcept
    @cython.locals(is_set_up=bint)
    cdef inline int64_t _set_up_by(self, int slot) noexcept
