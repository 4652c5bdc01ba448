"""Tail curves: few enough points to store with a study."""

from collections.abc import Mapping

import numpy as np
import pandas as pd

from coldchain.arrays import Floats, Ints

_POINTS = 300


def tail_curves(latencies: Mapping[str, Ints | Floats], failed: Mapping[str, float] | None = None) -> pd.DataFrame:
    """Rows of `policy`, `latency` and the `share` of jobs from that one on, closer together in the tail.

    The latencies are of the jobs that ended well. If any did not, `failed` is a column too.
    """
    curves = []
    for policy, values in latencies.items():
        slower = np.unique(np.geomspace(1, max(len(values), 1), _POINTS).round().astype(int))[: len(values)]
        curve = {"policy": policy, "latency": np.sort(values)[-slower], "share": slower / max(len(values), 1)}
        curves.append(pd.DataFrame(curve | ({"failed": failed[policy]} if failed and any(failed.values()) else {})))
    return pd.concat(curves, ignore_index=True)
