from coldchain.simulator.cluster.cluster cimport SimulatedCluster
from coldchain.simulator.cluster.environments cimport Environments
from coldchain.simulator.cluster.machines cimport Machines
from coldchain.simulator.kernel.tasks cimport Tasks
from coldchain.simulator.schedulers.knowledge cimport Knowledge

cdef class Rule:
    cdef SimulatedCluster cluster
    cdef Tasks tasks
    cdef Environments environments
    cdef Machines machines
    cdef Knowledge knowledge
    cdef bint steers, listens, hears_joins, reads_releases, reads_ahead, reads_loads

    cdef int prepare(self) except -1
    cdef int reset(self) except -1
    cdef int arrived(self, int job) except -1
    cdef int joined(self, int task) except -1
    cdef int assigned(self, int task) except -1
    cdef int ended(self, int task) except -1
    cdef int revealed(self, int task, int first) except -1
    cdef int dropped(self, int task, int state, int outcome) except -1
    cdef int started(self, int task) except -1
    cdef int set_up(self, int slot) except -1
    cdef int prewarmed(self, int slot) except -1
