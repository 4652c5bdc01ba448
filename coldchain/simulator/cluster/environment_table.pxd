from libc.stdint cimport int64_t

from coldchain.simulator.cluster.log cimport Log
from coldchain.simulator.cluster.machines cimport Machines
from coldchain.simulator.cluster.vacancies cimport Vacancies
from coldchain.simulator.kernel.lists cimport Rings
from coldchain.simulator.kernel.tasks cimport Tasks

cdef int64_t NEVER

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

cdef class EnvironmentTable:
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
