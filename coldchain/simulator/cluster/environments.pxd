cimport cython
from libc.stdint cimport int64_t

from coldchain.simulator.cluster.environment_rows cimport PoolRow, SlotRow
from coldchain.simulator.cluster.log cimport Log
from coldchain.simulator.cluster.machines cimport Machines
from coldchain.simulator.cluster.vacancies cimport Preference, Vacancies
from coldchain.simulator.kernel.lists cimport Rings
from coldchain.simulator.kernel.tasks cimport Tasks

cdef int64_t NEVER, _MOST, _PERMANENT_BONUS

@cython.final
cdef class Environments:
    cdef readonly Tasks tasks
    cdef readonly Machines machines
    cdef Vacancies vacancies
    cdef dict permanent_homes
    cdef int64_t[::1] eviction_time, home, usual_minimum
    cdef unsigned char[::1] has_scheduled_minimum
    cdef readonly object seed
    cdef Rings alive_of, idle_of, idle_on, eviction_line, on_machine
    cdef readonly int slots
    cdef int waiting_pool
    cdef PoolRow[::1] by_pool
    cdef SlotRow[::1] by_slot
    cdef readonly Log log
    cdef Preference preference
    cdef bint offers_unready
    cdef readonly int created
    cdef int used_slots, free_count, changes, resized_count
    cdef int64_t uses
    cdef int[::1] changed, resized, free_slots

    cdef inline int pool_of(self, int slot) noexcept
    cdef inline int machine_of(self, int slot) noexcept
    cdef inline int number_of(self, int slot) noexcept
    cdef inline int entry_of(self, int slot) noexcept
    cdef inline int tasks_in(self, int slot) noexcept
    cdef inline int64_t ready_at(self, int slot) noexcept
    cdef inline int64_t expected_ready_at(self, int slot) noexcept
    cdef inline int64_t last_used_at(self, int slot) noexcept
    cdef inline bint is_idle(self, int slot) noexcept
    cdef inline bint is_permanent(self, int slot) noexcept
    cdef inline bint is_retired(self, int slot) noexcept
    cdef inline bint is_setting_up(self, int slot) noexcept
    cdef inline bint is_bespoke(self, int slot) noexcept
    cdef inline bint is_lined_up(self, int slot) noexcept
    cdef inline int64_t memory_held(self, int slot) noexcept
    cdef inline int64_t memory_of(self, int pool) noexcept
    cdef inline int64_t setup_of(self, int pool) noexcept
    cdef inline int64_t concurrency_of(self, int pool) noexcept
    cdef inline int64_t minimum_of(self, int pool) noexcept
    cdef inline int64_t maximum_of(self, int pool) noexcept
    cdef inline int count_alive(self, int pool) noexcept
    cdef inline int count_retired(self, int pool) noexcept
    cdef inline int count_permanent(self, int pool) noexcept
    cdef inline bint is_ranked(self, int pool) noexcept
    cdef inline int64_t count_vacancy_changes(self, int pool) noexcept
    cdef inline int vacancy(self, int pool) noexcept
    cdef inline int other_vacancy(self, int pool, int slot) noexcept
    cdef inline int next_alive(self, int pool, int slot) noexcept
    cdef inline bint has_place(self, int slot) noexcept
    cdef inline bint is_full(self, int slot) noexcept
    cdef inline bint may_grow(self, int pool) noexcept
    cdef inline bint may_grow_on_demand(self, int pool) noexcept
    cdef inline int vacancy_on(self, int machine, int pool) noexcept
    cdef inline int list_idle(self, int machine, int[::1] into) noexcept
    cdef inline bint has_shared_vacancy(self, int machine) noexcept
    cdef inline list alive_on(self, int machine)
    cdef inline list alive_in(self, int pool)
    cdef inline int last_idle(self, int pool) noexcept

    @cython.locals(ranked=bint, is_limited=bint)
    cdef int reset(self, Preference preference, bint watch_all, bint on_demand, bint offers_unready) except -1
    cdef int next_resized(self) noexcept
    cdef int next_changed(self) noexcept
    cdef void take_token(self, int pool) noexcept
    cdef void set_minimum(self, int pool, int64_t minimum) noexcept
    cdef void mark_lined_up(self, int slot) noexcept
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
    cdef inline void _unlist(self, int slot) noexcept
    @cython.locals(had_none=bint, was_offered=bint, is_open=bint)
    cdef void _rerank(self, int slot, bint is_alive) noexcept
    cdef inline void _note_change(self, int pool) noexcept
