cimport cython
from libc.stdint cimport int64_t

from coldchain.simulator.cluster.machines cimport MemoryIndex
from coldchain.simulator.kernel.columns cimport Column
from coldchain.simulator.kernel.heaps cimport Heap
from coldchain.simulator.kernel.lists cimport Lines
from coldchain.simulator.schedulers.scheduler cimport Scheduler
from coldchain.simulator.schedulers.walks cimport Walks

cdef int64_t QUEUED
cdef int _NEAR, _FEW, _MANY, _THROTTLED, _HOMELESS

cdef class PaperOpenWhisk(Scheduler):
    cdef Heap newcomers, relieved, reopened
    cdef Lines backlogs, capped, held
    cdef Column fallback
    cdef Walks walks
    cdef bint reroutes
    cdef int64_t let_through
    cdef int[::1] home, step

    cdef int join(self, int task) except -1
    cdef int dequeue(self, int task) except -1
    cdef int vacated(self, int task, int state) except -1
    cdef int changed(self, int machine, int pool) except -1
    cdef int prewarmed(self, int slot) except -1
    cdef int prewarm(self, int pool) except -1
    cdef inline int _note_place(self, int machine, int pool) except -1
    cdef int dispatch(self) except -1
    cdef inline bint _is_call(self, int task) noexcept
    cdef inline int _send(self, int task) except -1
    cdef int _cap(self, int task) except -1
    @cython.locals(tries=int, machine=int)
    cdef int route(self, int task) except -1
    cdef bint is_open(self, int machine, int pool) except -1
    cdef bint follows_vacancies(self, int pool) noexcept
    cdef int evict(self, int machine, int pool) except -1
    cdef int charge(self, int task, int machine, int sign) except -1
    cdef int far_open(self, int pool, MemoryIndex space, int64_t need) except -3
    @cython.locals(first=int, slot=int)
    cdef int _first_of_few(self, int pool, MemoryIndex space, int64_t need) except -3
    cdef int _earlier(self, int pool, int first, int machine) except -3
    cdef int serve(self, int machine) except -1
    @cython.locals(has_room=bint)
    cdef int slot_on(self, int machine, int pool) except -2
    cdef int wait_anywhere(self, int task) except -2
    cdef bint can_host(self, int machine, int pool) except -1
    cdef inline bint _is_capped(self, int pool) noexcept
    cdef int _divert(self, int task) except -1

cdef class OpenWhisk(PaperOpenWhisk):
    cdef MemoryIndex ledger
    cdef int64_t[::1] dispatched
    cdef int[::1] idle

    cdef int prewarmed(self, int slot) except -1
    cdef int assign(self, int task, int slot) except -1
    cdef void _evict_by_dispatch(self, int machine, int64_t need) noexcept
    @cython.locals(tries=int, machine=int)
    cdef int route(self, int task) except -1
    cdef bint is_open(self, int machine, int pool) except -1
    cdef bint follows_vacancies(self, int pool) noexcept
    cdef int evict(self, int machine, int pool) except -1
    cdef int charge(self, int task, int machine, int sign) except -1
    cdef inline int64_t _memory_per_call(self, int pool) noexcept
