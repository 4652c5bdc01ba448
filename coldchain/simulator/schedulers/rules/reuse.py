"""Which of a pool's environments with a free place takes a task. Compiled."""

from coldchain.simulator.cluster.vacancies import Preference

# A score holds 27 bits of places taken, which is more than there are tasks, above 35 of the order of use.
_MOST_TAKEN = (1 << 27) - 1


class Packed(Preference):
    """The most places taken, then the last used."""

    def score(self, taken: int, use_order: int, number: int) -> int:
        return taken << 35 | use_order


class Spread(Preference):
    """The fewest places taken, then the last used."""

    def score(self, taken: int, use_order: int, number: int) -> int:
        return (_MOST_TAKEN - taken) << 35 | use_order


class Newest(Preference):
    def __init__(self) -> None:
        self.follows_last_use = False

    def score(self, taken: int, use_order: int, number: int) -> int:
        return number


class Oldest(Preference):
    def __init__(self) -> None:
        self.follows_last_use = False

    def score(self, taken: int, use_order: int, number: int) -> int:
        return 2147483647 - number
