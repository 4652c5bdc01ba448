"""What a rule or a scheduler says of itself, so that no list of names has to."""

from typing import NamedTuple

from coldchain.arrays import NEVER


class Traits(NamedTuple):
    needs_machines: bool = False
    needs_real_time: str = ""  # why
    steers: bool = False  # it may leave a task waiting that could be placed, or start environments for none
    routes_by_load: bool = False  # on cores, and so it chooses each task's machine itself
    spreads: bool = False  # it uses all machines, where others fill one by memory before the next
    binds: bool = False  # it ties each task to one machine, so no task waits for a full environment
    waits: bool = False  # it assigns tasks to full environments
    looks_ahead: bool = False  # it lets tasks join the queue before their release
    sets_lifetimes: bool = False  # in place of the platform's keep-alive
    autoscales: bool = False  # it alone creates and removes environments
    keep_alive: int = NEVER  # in real time, for the families that the platform gives none
