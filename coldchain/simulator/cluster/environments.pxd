cimport cython
from libc.stdint cimport int64_t

from coldchain.simulator.cluster.log cimport Log
from coldchain.simulator.cluster.machines cimport Machines
from coldchain.simulator.cluster.vacancies cimport Preference, Vacancies
from coldchain.simulator.kernel.draws cimport Draws
from coldchain.simulator.kernel.lists cimport Rings
from coldchain.simulator.kernel.tasks cimport Tasks

cdef int64_t NEVER, _MOST, _PERMANENT_BONUS

cdef struct SlotRow:
    int64_t ready, last_use, use_order
    int pool, machine, number, entry, taken, is_idle, is_in_line, is_permanent, is_retired

cdef struct PoolRow:
    int64_t memory, setup, concurrency, minimum, maximum, on_demand_limit, vacancy_changes
    double setup_spread
    int alive, retired, is_ranked, is_watched, is_changed, is_resized

@cython.final
cdef class Environments:
    cdef readonly Tasks tasks
    cdef readonly Machines machines
    cdef Vacancies vacancies
    cdef Preference preference
    cdef Draws draws
    cdef readonly object seed
    cdef bint offers_unready
    cdef Rings alive_of, idle_of, idle_on, eviction_line
    cdef readonly int slots, created, cold_starts
    cdef int used_slots, free_count, changes, resized_count, waiting_pool
    cdef int64_t uses
    cdef PoolRow[::1] by_pool
    cdef SlotRow[::1] by_slot
    cdef int[::1] changed, resized, free_slots
    cdef readonly Log log

    @cython.locals(ranked=bint)
    cdef int reset(self, Preference preference, bint watch_all, bint on_demand, bint offers_unready) except -1
    cdef int vacancy(self, int pool) noexcept
    cdef int other_vacancy(self, int pool, int slot) noexcept
    cdef int next_alive(self, int pool, int slot) noexcept
    cdef int next_resized(self) noexcept
    cdef bint has_place(self, int slot) noexcept
    cdef bint is_full(self, int slot) noexcept
    cdef bint may_grow(self, int pool) noexcept
    cdef bint may_grow_on_demand(self, int pool) noexcept
    cdef int vacancy_on(self, int machine, int pool) noexcept
    cdef int list_idle(self, int machine, int[::1] into) noexcept
    @cython.locals(setup=int64_t)
    cdef int create(self, int pool, int machine) except -1
    cdef int provision(self, int pool, int machine, bint permanent) except -1
    cdef void take_place(self, int slot) noexcept
    cdef void free_place(self, int slot) noexcept
    cdef void note_use(self, int slot) noexcept
    cdef void make_idle(self, int slot) noexcept
    cdef void remove(self, int slot, int64_t time) noexcept
    cdef void retire(self, int slot) noexcept
    cdef void remove_oldest(self, int machine, int64_t need) noexcept
    @cython.locals(new_entry=cython.int[::1])
    cpdef move_on(self, carry)
    cdef inline int _add(self, int pool, int machine, int64_t ready, bint permanent) except -1
    cdef inline void _resize(self, int pool, int change) noexcept
    cdef int _check_limits_and_grow_log(self) except -1
    cdef inline int _last_idle(self, int pool) noexcept
    cdef inline void _unlist(self, int slot) noexcept
    @cython.locals(had_none=bint, was_offered=bint, is_open=bint)
    cdef void _rerank(self, int slot, bint is_alive) noexcept
    cdef inline void _note_change(self, int pool) noexcept
