"""What measuring costs. Give the folder of another checkout, built in place, to take turns with it."""

import json
import os
import subprocess
import sys
import tempfile
from pathlib import Path

import coldchain
from benchmarks.measuring import best_of, in_new_process, peak_bytes
from benchmarks.simulator import CLUSTER, zipf_calls

DETAILS = {"by": "family", "every": "1min"}
PLATFORMS = {
    "plain": {},
    "8 cores a machine": {"machines": [{"cores": 8}]},
    "and 4 calls an environment": {"machines": [{"cores": 8}], "environments": {"concurrency": 4, "cores": 4}},
}
_TIMING = """
import json, sys, timeit, time, warnings, coldchain
warnings.simplefilter("ignore")
instance, options = coldchain.Instance.load(sys.argv[1]), json.loads(sys.argv[2])
print(min(timeit.repeat(lambda: coldchain.simulate(instance, **options), timer=time.process_time, number=1, repeat=8)))
"""


def beside(checkout, path):
    for name, platform in PLATFORMS.items():
        arguments = [
            sys.executable,
            "-c",
            _TIMING,
            path,
            json.dumps(CLUSTER | {"platform": platform, "policies": "fifo"}),
        ]
        times = {Path(__file__).parents[1]: [], Path(checkout): []}
        for folder in [*times] * 3:
            done = subprocess.run(
                arguments, cwd=folder, env=os.environ | {"PYTHONPATH": str(folder)}, capture_output=True, check=True
            )
            times[folder].append(float(done.stdout))
        ours, theirs = map(min, times.values())
        print(f"{name}: {theirs / ours:.2f}× as fast as {checkout}")


def peak_with_details(path):
    coldchain.breakdown(path, policies="fifo", **CLUSTER, **DETAILS)
    return peak_bytes() / 2**20


if __name__ == "__main__":
    instance = zipf_calls()[1]
    times = best_of(
        15,
        plain=lambda: coldchain.simulate(instance, policies="fifo", **CLUSTER),
        detailed=lambda: coldchain.breakdown(instance, policies="fifo", **CLUSTER, **DETAILS),
    )
    print(f"By family and by the minute: {times['detailed'][0] / times['plain'][0]:.2f}× a plain run")
    with tempfile.TemporaryDirectory() as scratch:
        instance.save(path := f"{scratch}/calls.parquet")
        for checkout in sys.argv[1:]:
            beside(checkout, path)
        coldchain.generate("bundled:azure-2019", draw="jobs", tasks=10**7, rate="100/s").save(path)
        print(f"Ten million tasks with those: {in_new_process('details', 'peak_with_details', path):,.0f} MiB")
