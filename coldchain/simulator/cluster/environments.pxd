cimport cython
from libc.stdint cimport int64_t

from coldchain.simulator.cluster.environment_table cimport EnvironmentTable
from coldchain.simulator.cluster.vacancies cimport Preference

cdef int64_t NEVER, _MOST, _PERMANENT_BONUS

@cython.final
cdef class Environments(EnvironmentTable):
    cdef Preference preference
    cdef bint offers_unready
    cdef readonly int created
    cdef int used_slots, free_count, changes, resized_count
    cdef int64_t uses
    cdef int[::1] changed, resized, free_slots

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
