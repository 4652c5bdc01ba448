"""The engine under peak load, from 100,000 tasks to ten million."""

import coldchain
from benchmarks.measuring import best_of, in_new_process, peak_bytes


def measure(tasks, policy):
    """CPU nanoseconds per task, and the peak bytes per task that the instance and the run add to the process."""
    coldchain.simulate(coldchain.generate(), machines=2, capacity=10)
    before = peak_bytes()
    instance = coldchain.generate(tasks=tasks, families=10_000)
    times = best_of(
        5 if tasks < 10**6 else 2, run=lambda: coldchain.simulate(instance, machines=1000, capacity=20, policies=policy)
    )
    return times["run"][0] / tasks * 1e9, (peak_bytes() - before) / tasks


if __name__ == "__main__":
    for policy in ("fifo", "ef+wait+start", "sw+min-time+wait+stbr", "thrifty", "ow"):
        (small, _), (large, memory) = (in_new_process("scale", "measure", tasks, policy) for tasks in (10**5, 10**7))
        print(
            f"{policy}: {large / small:.2f}× the time per task ({small:.0f} to {large:.0f} ns), "
            f"{memory:.0f} bytes per task"
        )
