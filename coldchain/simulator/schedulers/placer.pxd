cimport cython
from libc.stdint cimport int64_t

from coldchain.simulator.cluster.cluster cimport SimulatedCluster
from coldchain.simulator.cluster.environments cimport Environments
from coldchain.simulator.cluster.machines cimport Machines, MemoryIndex
from coldchain.simulator.schedulers.forecast cimport Forecast
from coldchain.simulator.schedulers.rules.eviction_plans cimport EvictionRule
from coldchain.simulator.schedulers.rules.placements cimport PlacementRule
from coldchain.simulator.schedulers.task_queue cimport TaskQueue

@cython.final
cdef class Placer:
    cdef SimulatedCluster cluster
    cdef Environments environments
    cdef Machines machines
    cdef Forecast forecast
    cdef TaskQueue queue
    cdef PlacementRule placement
    cdef EvictionRule eviction
    cdef bint waits
    cdef int64_t started

    cdef int reset(self, TaskQueue queue, PlacementRule placement, EvictionRule eviction, bint waits) except -1
    cdef int find_or_create(self, int pool) except -2
    @cython.locals(is_soon=bint)
    cdef int worth_waiting_for(self, int pool) noexcept
    @cython.locals(need=int64_t)
    cdef bint may_create(self, int pool) noexcept
    cdef int machine_for(self, int pool) except -1
    cdef bint clear_on(self, int machine, int pool) except -1
    cdef int on_machine(self, int machine, int pool) except -2
    cdef int start(self, int pool, int machine, bint evicts) except -2
    @cython.locals(space=MemoryIndex)
    cdef int start_with(self, int pool, int machine, bint evicts, int64_t setup) except -2
    @cython.locals(has_most=bint)
    cdef int convert(self, int slot, int pool, bint evicts, int64_t setup) except -2
    cdef int _note_start(self, int slot, int pool) except -1
    cdef void retire(self, int slot) noexcept
