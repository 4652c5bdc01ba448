from libc.stdint cimport int64_t

from coldchain.simulator.schedulers.rules.rule cimport Rule

cdef int64_t IN_LINE, NEVER

cdef class KeepAliveRule(Rule):
    cdef bint is_fixed
    cdef int64_t prewarm_after

    cdef int64_t lifetime(self, int slot, bint after_task) except -1

cdef class FixedKeepAlive(KeepAliveRule):
    pass

cdef class HistogramKeepAlive(KeepAliveRule):
    cdef int64_t bins, bin_width
    cdef int[::1] running
    cdef int64_t[::1] counts, samples, beyond, last_end
    cdef double[::1] squares

    cdef int reset(self) except -1
    cdef int assigned(self, int task) except -1
    cdef int dropped(self, int task, int state, int outcome) except -1
    cdef int ended(self, int task) except -1
    cdef int64_t lifetime(self, int slot, bint after_task) except -1
    cdef bint _has_pattern(self, int pool) noexcept
    cdef int64_t _bin_of_percentile(self, int pool, int percent) noexcept
