"""The cluster as users' routers and scalers see it, and what they can do to it."""

from datetime import timedelta
from typing import Any

from coldchain.simulator.plugins.views import Environment, Family, Machine, Task

Time = float | str | timedelta


class Cluster:
    """It shows how things stand when it is asked. A family can also be given by name."""

    def __init__(self, controller: Any) -> None:
        self._controller = controller

    @property
    def now(self) -> int:
        return int(self._controller.now())

    @property
    def machines(self) -> tuple[Machine, ...]:
        """By number. A platform with none shows one that never fills."""
        return tuple(self._controller.all_machines())

    @property
    def families(self) -> tuple[Family, ...]:
        return tuple(self._controller.all_families())

    def environments(self, family: Family | str) -> tuple[Environment, ...]:
        """The family's, oldest first, but for those that you have removed."""
        return tuple(self._controller.environments_of(family))

    def queue(self, family: Family | str | None = None) -> tuple[Task, ...]:
        """The tasks that wait for a place, in the order that they joined."""
        return tuple(self._controller.queued(family))

    def in_flight(self, family: Family | str) -> int:
        """Its tasks that have joined the queue and have not ended."""
        return int(self._controller.in_flight(family))

    def time(self, amount: Time) -> int:
        """`"10min"` or a timedelta, in the instance's unit."""
        return int(self._controller.time(amount))

    def wake_in(self, time: Time) -> None:
        """After that long, waiting tasks are routed again, and the scaler's `tick` is called."""
        self._controller.wake_in(time)

    def start(
        self, family: Family | str, machine: Machine | None = None, *, evict: bool = False, setup: Time | None = None
    ) -> Environment | None:
        """Returns None at the family's maximum or scaling rate, or with too little unused memory.

        With `evict`, idle environments make way. With no machine, the policy's placement chooses one. `setup` replaces
        the family's time for this one environment, such as where some of its layers are cached.
        """
        started: Environment | None = self._controller.start(family, machine, evict, setup)
        return started

    def convert(
        self, environment: Environment, family: Family | str, *, evict: bool = False, setup: Time | None = None
    ) -> Environment | None:
        """Turn an idle environment into one of that family's, on the same machine. It is no cold start.

        The rest is as for `start`, but the scaling rate does not apply.
        """
        converted: Environment | None = self._controller.convert(environment, family, evict, setup)
        return converted

    def remove(self, environment: Environment) -> None:
        """For scalers. If it is not idle, it takes no more tasks, and goes when it is."""
        self._controller.remove(environment)
