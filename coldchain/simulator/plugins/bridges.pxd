cimport cython
from libc.stdint cimport int64_t

from coldchain.simulator.plugins.controller cimport Controller
from coldchain.simulator.plugins.viewer cimport Viewer
from coldchain.simulator.schedulers.rules.eviction_plans cimport PlannedEviction
from coldchain.simulator.schedulers.rules.keep_alives cimport KeepAliveRule
from coldchain.simulator.schedulers.rules.orders cimport OrderRule
from coldchain.simulator.schedulers.rules.placements cimport PlacementRule
from coldchain.simulator.schedulers.rules.steering cimport RouterRule, ScalerRule

cdef int64_t NEVER, OK, SKIPPED
cdef object _EXACT

cdef class CustomOrder(OrderRule):
    cdef object user, ask
    cdef Viewer viewer
    cdef double[::1] as_float
    cdef int64_t[::1] as_bits

    cdef int ended(self, int task) except -1
    cdef int64_t key(self, int task) except? -1

cdef class CustomPlacement(PlacementRule):
    cdef object user
    cdef Viewer viewer

    cdef int choose(self, int family) except -1

cdef class CustomEviction(PlannedEviction):
    cdef object user
    cdef Viewer viewer

    cdef double rank(self, int slot) except? -1e300
    cdef double cost(self, int slot) except? -1

cdef class CustomKeepAlive(KeepAliveRule):
    cdef object user
    cdef Viewer viewer

    cdef int64_t lifetime(self, int slot, bint after_task) except -1

cdef class CustomRouter(RouterRule):
    cdef object user, controls
    cdef Viewer viewer

    cdef int route(self, int task) except -2
    cdef int _slot_for(self, int family, answer) except -1

cdef class CustomScaler(ScalerRule):
    cdef object user, controls
    cdef Viewer viewer
    cdef Controller controller
    cdef int64_t interval
    cdef bint hears_ends
    cdef set hears
    cdef list news

    cdef int reset(self) except -1
    cdef int joined(self, int task) except -1
    cdef int ended(self, int task) except -1
    cdef int dropped(self, int task, int state, int outcome) except -1
    cdef int started(self, int task) except -1
    cdef int set_up(self, int slot) except -1
    cdef int _tell(self, str method, int subject, int detail) except -1
    @cython.locals(is_due=bint)
    cdef int act(self) except -1
