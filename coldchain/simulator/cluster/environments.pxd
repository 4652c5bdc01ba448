cimport cython
from libc.stdint cimport int64_t

from coldchain.simulator.cluster.log cimport Log
from coldchain.simulator.cluster.machines cimport Machines
from coldchain.simulator.cluster.vacancies cimport Preference, Vacancies
from coldchain.simulator.kernel.lists cimport Rings
from coldchain.simulator.kernel.tasks cimport Tasks

cdef int64_t NEVER, _MOST, _PERMANENT_BONUS

cdef struct SlotRow:
    int64_t ready, last_use, use_order, expected_ready
    int pool, machine, number, entry, taken
    signed char is_idle, is_in_line, is_permanent, is_retired, is_setting_up, is_bespoke

cdef struct PoolRow:
    int64_t memory, setup, concurrency, on_demand_limit, token_at, scale_every
    int alive, retired
    signed char is_ranked, is_watched, is_changed, is_resized
    int permanent
    int64_t minimum, maximum, refill, vacancy_changes

@cython.final
cdef class Environments:
    cdef readonly Tasks tasks
    cdef readonly Machines machines
    cdef Vacancies vacancies
    cdef Preference preference
    cdef dict permanent_homes
    cdef int64_t[::1] eviction_time, home, usual_minimum
    cdef unsigned char[::1] has_scheduled_minimum
    cdef readonly object seed
    cdef bint offers_unready
    cdef Rings alive_of, idle_of, idle_on, eviction_line, on_machine
    cdef readonly int slots, created
    cdef int used_slots, free_count, changes, resized_count, waiting_pool
    cdef int64_t uses
    cdef PoolRow[::1] by_pool
    cdef SlotRow[::1] by_slot
    cdef int[::1] changed, resized, free_slots
    cdef readonly Log log

    @cython.locals(ranked=bint, is_limited=bint)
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
    cdef bint has_shared_vacancy(self, int machine) noexcept
    cdef list alive_on(self, int machine)
    cdef list alive_in(self, int pool)
    cdef int next_changed(self) noexcept
    cdef void take_token(self, int pool) noexcept
    cdef int demote(self, int slot) except -1
    cdef int _count_permanent(self, int slot, int change) except -1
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
    cdef int add(self, int pool, int machine, int64_t ready, bint permanent) except -1
    cdef inline void _resize(self, int pool, int change) noexcept
    cdef int _check_limits_and_grow_log(self) except -1
    cdef int last_idle(self, int pool) noexcept
    cdef inline void _unlist(self, int slot) noexcept
    @cython.locals(had_none=bint, was_offered=bint, is_open=bint)
    cdef void _rerank(self, int slot, bint is_alive) noexcept
    cdef inline void _note_change(self, int pool) noexcept
