cimport cython
from libc.stdint cimport int64_t

from coldchain.simulator.cluster.machines cimport MemoryIndex
from coldchain.simulator.kernel.heaps cimport Heap
from coldchain.simulator.kernel.lists cimport Lines
from coldchain.simulator.schedulers.ruled cimport RuledScheduler
from coldchain.simulator.schedulers.rules.eviction_plans cimport EvictionRule
from coldchain.simulator.schedulers.walks cimport Walks

cdef int _NEAR, _FEW, _MANY

cdef class PaperOpenWhisk(RuledScheduler):
    cdef EvictionRule eviction
    cdef bint evicts_by_rule
    cdef Heap newcomers, relieved, reopened
    cdef Lines backlogs, capped
    cdef object routes
    cdef Walks walks
    cdef set permanent_homes
    cdef int[::1] home, step, fallback
    cdef int64_t[::1] beside_permanent

    cpdef follow(self, dict rules, bint evicts_by_rule)
    cdef int note_permanent(self, int pool, int machine) except -1
    cdef int arrived(self, int job) except -1
    cdef int unblocked(self, int task) except -1
    cdef int ended(self, int task) except -1
    cdef int64_t idled(self, int slot, bint after_task) except -1
    cdef int prewarm(self, int pool) except -1
    cdef inline int _note_place(self, int machine, int pool) except -1
    cdef int dispatch(self) except -1
    cdef int carry_over(self, carry) except -1
    @cython.locals(tries=int, machine=int)
    cdef int route(self, int task) except -1
    cdef bint is_open(self, int machine, int pool) except -1
    cdef bint follows_vacancies(self, int pool) noexcept
    cdef int start(self, int task, int slot) except -1
    cdef void evict(self, int machine, int64_t need) noexcept
    cdef int charge(self, int task, int machine, int sign) except -1
    cdef int far_open(self, int pool, MemoryIndex space, int64_t need) except -3
    @cython.locals(first=int, slot=int)
    cdef int _first_of_few(self, int pool, MemoryIndex space, int64_t need) except -3
    cdef int _earlier(self, int pool, int first, int machine) except -3
    cdef int serve(self, int machine) except -1
    @cython.locals(has_room=bint)
    cdef int slot_on(self, int machine, int pool) except -2
    cdef int fallback_machine(self, int task) except -1
    cdef bint can_host(self, int machine, int pool) except -1
    cdef inline bint _may_grow(self, int pool) noexcept
    cdef inline bint _is_capped(self, int pool) noexcept
    cdef int _divert(self, int task) except -1

cdef class OpenWhisk(PaperOpenWhisk):
    cdef MemoryIndex ledger
    cdef int64_t[::1] dispatched
    cdef int[::1] idle

    cdef int64_t idled(self, int slot, bint after_task) except -1
    @cython.locals(tries=int, machine=int)
    cdef int route(self, int task) except -1
    cdef bint is_open(self, int machine, int pool) except -1
    cdef bint follows_vacancies(self, int pool) noexcept
    cdef int start(self, int task, int slot) except -1
    cdef void evict(self, int machine, int64_t need) noexcept
    cdef int charge(self, int task, int machine, int sign) except -1
    cdef inline int64_t _memory_per_call(self, int pool) noexcept
