"""Does running the most urgent task first lower p95 as load nears saturation?"""

import coldchain


class LeastSlack(coldchain.Order):
    """The task that must start soonest, if its job is to take no longer than any other, goes first."""

    def key(self, task):
        return task.arrival - task.remaining_path


STUDY = {
    "name": "LeastSlack against fifo",
    "workloads": {"profile": "bundled:google-2011", "tasks": 8000, "shape": "layered", "median_duration": "500ms"},
    "clusters": {"machines": 4, "capacity": "64GiB"},
    "loads": [0.4, 0.6, 0.8],
    "policies": ["fifo+wait", coldchain.Policy(LeastSlack, "wait")],
    "seeds": 8,
    "warmup": 0.1,
}

if __name__ == "__main__":  # a study's workers are processes, which import this file
    ratios = coldchain.study(STUDY, "least-slack").compare()
    print(ratios.query("policy != 'fifo+wait'")[["load", "policy", "p95", "p95_low", "p95_high", "saturated"]])
