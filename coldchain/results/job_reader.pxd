cimport cython
from libc.stdint cimport int64_t

from coldchain.instance.graph cimport Graph
from coldchain.results.highest cimport Highest
from coldchain.results.records cimport Records
from coldchain.results.sums cimport Sum

cdef int64_t ABANDONED, NEVER, OK, SKIPPED, _EXACT

cdef int64_t _cold_wait(Records records, int task) noexcept
cdef int64_t _first_release(Records records, int task) noexcept
cdef void _add_to(Sum total, double value) noexcept

@cython.locals(count=double, total=double, squares=double, pace=double)
cpdef double fairness(double[::1] by_family, int waiting_family)

@cython.final
cdef class JobReader:
    cdef Graph graph
    cdef int[::1] job_start, job_tasks, family
    cdef int64_t[::1] duration, arrival, rank, path_length, counted_latency, stay
    cdef int waiting_family
    cdef unsigned char[::1] on_path
    cdef int64_t execution, cold_start, overhead, transfer, contention
    cdef readonly int64_t skipped, counted, last_end
    cdef readonly int64_t[::1] latency
    cdef readonly unsigned char[::1] is_cold, outcome
    cdef readonly object latencies

    @cython.locals(tasks=int64_t, cold_tasks=int64_t, counted_cold_tasks=int64_t, unhindered=int64_t, own=int64_t,
                   cold=int, ratio=double, is_counted=bint, is_simple=bint, has_outcomes=bint, counted=Py_ssize_t, size=int,
                   last=Py_ssize_t, last_end=int64_t, latency=int64_t, cold_start=int64_t, execution=int64_t,
                   overhead=int64_t, transfer=int64_t, contention=int64_t)
    cpdef dict read(self, Records records, double[::1] by_family, Highest slowdowns)
    @cython.locals(calls=int64_t[::1], failed=int64_t, counted_failed=int64_t, abandoned=int64_t, cold=int64_t,
                   counted_cold=int64_t, started=int64_t, is_counted=bint, has_started=bint, last_end=int64_t)
    cdef dict _read_failed(self, Records records)
    @cython.locals(slow=int64_t[::1], cell=Py_ssize_t, cells=int64_t[::1])
    cpdef split(self, Records records, int64_t floor, int64_t first_rank)
    @cython.locals(count=double, latency=double, cold_start=double, execution=double, overhead=double,
                   transfer=double, contention=double)
    cpdef list sums_from(self, Records records, int64_t floor)
    @cython.locals(ends=double[::1], bound=int64_t[::1], weight=double[::1], overdue=double[::1],
                   weighted_overdue=double[::1], first_batched=int64_t, weighted=double, total=Sum, batches=list)
    cpdef dict waits(self, unhindered, area, quarter_ends, batched, int64_t batch_size)
    @cython.locals(is_cold=bint)
    cdef inline bint _note_task(self, Records records, int task, bint is_counted, double[::1] by_family) noexcept
    cdef inline int _last_task(self, Records records, int job) noexcept
    @cython.locals(running=int64_t, cold_start=int64_t, overhead=int64_t, transfer=int64_t, contention=int64_t)
    cdef inline void _walk_back(self, Records records, int job, int task, bint marks) noexcept
