"""A rule with a parameter, and a metric, for spike.toml."""

import math

import coldchain


class Spares(coldchain.Scaler):
    """Keeps more environments than there are calls in flight, by that share."""

    share = 1.0

    def joined(self, task, cluster):
        wanted = math.ceil(cluster.in_flight(task.family) * (1 + self.share))
        if len(cluster.environments(task.family)) < wanted:
            cluster.start(task.family)


def longest_wait_s(schedule):
    return (schedule.tasks["start"] - schedule.tasks["release"]).max() / 1e6
