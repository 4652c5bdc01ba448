"""What limits, failures and shared setups cost per task, and whether a backlog or a retry storm stays linear."""

import coldchain
from benchmarks.measuring import best_of
from benchmarks.platforms import CORES, LOAD, workload
from tests.support.instances import markovian


def everything(machines, seconds, has_users):
    """Each limit is met now and then, and a tenth of the machines go down and another tenth slow."""
    tenth, calls = max(machines // 10, 1), round(LOAD * CORES * machines)
    events = [
        {"machines": list(range(tenth)), "down": True},
        {"machines": list(range(tenth, 2 * tenth)), "speed": 0.5},
        {"family": "0", "minimum": 2},
    ]
    return {
        "machines": [{"cores": CORES, "setup_lanes": 2}],
        "calls": {
            **{"limit": 2 * calls, "max_wait": "2s", "max_queue": 100 * machines, "timeout": "3s"},
            **{"error_rate": 0.01, "retries": 2, "backoff": "100ms", "jitter": 0.5},
        },
        "environments": {"concurrency": 4, "cores": 4, "scale_burst": 10 * machines, "scale_every": "10ms"},
        "clients": {"patience": "10s"} | ({"users": 2 * calls, "think": "0s-500ms"} if has_users else {}),
        "events": [event | {"from": f"{seconds // 3}s", "until": f"{seconds // 2}s"} for event in events],
    }


def switched_on(machines):
    instance = workload(machines)
    seconds = instance.census.span // 1_000_000

    def run(platform):
        cluster = {"machines": machines, "capacity": "8GiB", "keep_alive": "10min"}
        return coldchain.simulate(instance, platform=platform, policies="fifo", **cluster).iloc[0]

    for has_users in (False, True):
        busy = everything(machines, seconds, has_users)
        times, row = best_of(3, plain=lambda: run({}), busy=lambda busy=busy: run(busy)), run(busy)
        attempts = sum(row[name] for name in row.index if name.startswith("attempts_"))
        print(
            f"{machines:,} machines, {'closed' if has_users else 'open'} loop: "
            f"{times['busy'][0] / times['plain'][0]:.2f}× the plain cost, with {attempts / len(instance):.2f} attempts "
            f"a task and {row['failed']:.1%} of the jobs failed"
        )


STORMS = {
    "a backlog at the limit": ({"calls": {"limit": 8}}, "fifo"),
    "a backlog with deadlines": ({"calls": {"limit": 8, "max_wait": 10**7}, "clients": {"patience": 10**7}}, "fifo"),
    "a backlog for tokens": ({"environments": {"scale_burst": 1, "scale_every": 10**3, "keep_alive": 0}}, "fifo"),
    "a retry storm": ({"calls": {"limit": 8, "max_wait": 0, "retries": 10, "backoff": 100, "jitter": 1}}, "fifo"),
    "a backlog under round-robin": ({"machines": [{"count": 4, "memory": 2}]}, "round-robin"),
    "refusals under openwhisk": ({"machines": [{"count": 4, "memory": 2}], "calls": {"max_wait": 10**7}}, "openwhisk"),
}


def growth(name):
    platform, policy = STORMS[name]
    small, large = (markovian(jobs, 24, 1000, 0) for jobs in (100_000, 1_000_000))
    times = best_of(
        2,
        small=lambda: coldchain.simulate(small, platform=platform, policies=policy),
        large=lambda: coldchain.simulate(large, platform=platform, policies=policy),
    )
    print(f"Ten times the jobs in {name}: {times['large'][0] / times['small'][0]:.1f}× the time")


if __name__ == "__main__":
    for size in (16, 10_000):
        switched_on(size)
    for storm in STORMS:
        growth(storm)
