"""Build a function-scale instance from Google's trace, and check it against its source.

python realistic_instance.py [SOURCE]     # without one, parts 0-9 (22 MB) come from the public bucket
"""

import sys

import coldchain

profile = coldchain.ingest("google-2011", sys.argv[1] if len(sys.argv) > 1 else None, "google", parts="0-9")
instance = coldchain.generate(
    profile, draw="jobs", tasks=200_000, median_duration="500ms", arrivals="trace", rate="4/s"
)
instance.save("google.parquet")

print(coldchain.fidelity(instance, profile)[["field", "origin", "value", "source", "verdict"]])
results = coldchain.simulate(instance, machines=16, capacity="64GiB", warmup=0.1)
print(results.set_index("policy")[["mean", "p95"]] / 1e6)  # seconds
