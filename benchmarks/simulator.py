"""The engine beside SimPy, SimFaaS and a plain C++ simulator."""

import contextlib
import io
import tempfile
from itertools import product
from pathlib import Path

import numpy as np
import pandas as pd
import simpy
from simfaas.ServerlessSimulator import ServerlessSimulator

import coldchain
from benchmarks.measuring import best_of, timed, traces
from tests.support.baseline import CLUSTERS, compile_baseline, run_baseline

SECOND = 1_000_000
CALLS, CLUSTER = 200_000, {"machines": 16, "capacity": "16GiB", "keep_alive": "600s"}


def poisson_calls(count, rate, family, duration, memory, setup, rng):
    columns = {"job": np.arange(count), "task": 0, "family": family, "memory": memory, "setup": round(setup * SECOND)}
    arrival = rng.exponential(SECOND / rate, count).cumsum().round()
    return pd.DataFrame(columns | {"arrival": arrival, "duration": np.ceil(duration * SECOND)})


def simpy_model(frame):
    """No machines: a call takes a warm container of its function if one has not expired, or else pays the setup."""
    clock, warm, latencies = simpy.Environment(), {family: [] for family in frame["family"].unique()}, []

    def call(family, duration, setup):
        arrived, idle_since = clock.now, warm[family]
        if not (idle_since and idle_since.pop() + 600 * SECOND > clock.now):
            idle_since.clear()
            yield clock.timeout(setup)
        yield clock.timeout(duration)
        idle_since.append(clock.now)
        latencies.append(clock.now - arrived)

    def arrivals():
        for arrival, *facts in zip(
            *(frame[c].tolist() for c in ("arrival", "family", "duration", "setup")), strict=True
        ):
            yield clock.timeout(arrival - clock.now)
            clock.process(call(*facts))

    clock.process(arrivals())
    clock.run()
    return np.mean(latencies)


def zipf_calls():
    rng, count = np.random.default_rng(0), CALLS
    popularity = 1 / np.arange(1, 201)
    family = rng.choice(200, count, p=popularity / popularity.sum())
    duration, memory = rng.lognormal(np.log(0.5) - 0.5, 1, count), rng.integers(128, 513, 200)[family]
    frame = poisson_calls(count, 100, family, duration, memory, 0.5, rng)
    return frame, coldchain.Instance.from_frame(frame, time_unit="us", memory_unit="MiB")


def beside_simpy():
    (frame, instance), count = zipf_calls(), CALLS

    def ours():
        return coldchain.simulate(instance, policies="fifo", **CLUSTER)

    times = best_of(5, ours=ours, simpy=lambda: simpy_model(frame))
    print(f"SimPy: {times['simpy'][0] / times['ours'][0]:.1f}× its speed", end=" ")
    print(
        f"({count / times['ours'][0] / 1e6:.2f} against {count / times['simpy'][0] / 1e6:.2f} million "
        "calls per CPU-second;",
        end=" ",
    )
    print(f"mean latency {ours()['mean'][0] / SECOND:.4f} s against {simpy_model(frame) / SECOND:.4f} s)")


def beside_simfaas(rate):
    """One function, Poisson calls and exponential times.

    Of several idle containers SimFaaS takes the newest, and we the last used. At a low rate there is seldom a choice.
    """
    warm, setup, keep_alive, count = 2.0, 0.01, 10, 300_000
    rng = np.random.default_rng(0)
    instance = coldchain.Instance.from_frame(
        poisson_calls(count, rate, "f", rng.exponential(warm, count), 1, setup, rng), time_unit="us"
    )

    def ours():
        return coldchain.simulate(instance, machines=1, capacity=1000, keep_alive=f"{keep_alive}s", policies="fifo")

    def simfaas():
        np.random.seed(0)
        peer = ServerlessSimulator(
            arrival_rate=rate,
            warm_service_rate=1 / warm,
            cold_service_rate=1 / (warm + setup),
            expiration_threshold=keep_alive,
            max_time=count / rate,
        )
        with contextlib.redirect_stdout(io.StringIO()):
            peer.generate_trace(debug_print=False, progress=False)
        return peer

    times = best_of(5, ours=ours, simfaas=simfaas)
    print(f"SimFaaS at {rate}/s: {times['simfaas'][0] / times['ours'][0]:.0f}× its speed;", end=" ")
    print(f"cold-start probability {ours()['cold_share'][0]:.4f} against {simfaas().get_cold_start_prob():.4f}")


def beside_baseline():
    """One instance of each of the paper's 72 kinds, on all 15 clusters, under all 90 policies."""
    policies, ours, theirs, worst = coldchain.Policy.paper()[:90], 0, 0, 0
    grid = list(
        product((10, 20, 50, 100, 200, 500), ("0", "10-20", "100-200", "1000-2000"), ("2-10", "10-20", "50-100"))
    )
    with tempfile.TemporaryDirectory() as folder:
        program = compile_baseline(traces(), Path(folder))
        for seed, (families, setup, length) in enumerate(grid):
            instance, results = coldchain.generate(families=families, setup=setup, length=length, seed=seed), []
            runs = (coldchain.simulate(instance, machines=m, capacity=q, policies=policies) for m, q in CLUSTERS)
            ours += timed(lambda: results.extend(runs))[0]  # noqa: B023  (called at once)
            means, speed = run_baseline(program, instance)
            theirs += len(means) * len(instance) / speed
            worst = max(worst, abs(pd.concat(results)["mean"] - means).max())
    tasks = len(grid) * len(CLUSTERS) * len(policies) * 1000 / 1e6
    print(f"baseline.cpp: {theirs / ours:.2f}× its speed", end=" ")
    print(
        f"({tasks / ours:.2f} against {tasks / theirs:.2f} million tasks per CPU-second; means differ by "
        f"{worst:.0e} at most)"
    )


if __name__ == "__main__":
    beside_simpy()
    beside_simfaas(0.1)
    beside_simfaas(0.9)
    beside_baseline()
