from libc.stdint cimport int64_t

from coldchain.simulator.schedulers.placer cimport Placer
from coldchain.simulator.schedulers.rules.rule cimport Rule

cdef int64_t NEVER

cdef class ActingRule(Rule):
    cdef Placer placer
    cdef public str name

cdef class RouterRule(ActingRule):
    cdef bint sees_all, takes_unready, binds

    cdef int prepare(self) except -1
    cdef int bind(self, int task) except -1
    cdef int route(self, int task) except -2
    cdef int site_for(self, int task) except -2

cdef class ScalerRule(ActingRule):
    cdef bint on_demand, keeps_alive
    cdef int64_t alarm

    cdef int prepare(self) except -1
    cdef int act(self) except -1
    cdef bint winds_down(self) except -1

cdef class Usual(RouterRule):
    pass

cdef class OnDemand(ScalerRule):
    pass
