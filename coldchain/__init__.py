"""coldchain: trace-driven workloads, and their replay under serverless schedulers.

profile = coldchain.ingest("google-2011", "traces/google-2011", "google", parts="0-9")
instance = coldchain.generate(profile, tasks=10_000, median_duration="500ms")
results = coldchain.simulate(instance, machines=16, capacity="64GiB")
"""

import lazy_loader

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
