"""Measured cold starts by runtime, each as a mixture of two lognormals fitted to seven quantiles.

Huawei: Joosen et al., Serverless Cold Starts and Where to Find Them, EuroSys 2025 (CC BY 4.0). At its published
quantiles, each mixture's distribution function is within 0.11 of theirs.
AWS Lambda: init times of empty functions in zip packages, from maxday/lambda-perf (Apache-2.0), 20 August 2026.
"""

import math
from dataclasses import dataclass

import numpy as np

from coldchain.arrays import Floats
from coldchain.units import MILLISECOND


@dataclass(frozen=True)
class Runtime:
    """`share` of its cold starts come from the first lognormal. Medians are in milliseconds."""

    functions: float  # its weight when no runtime is named
    share: float
    first: tuple[float, float]  # median, sigma
    second: tuple[float, float]


@dataclass(frozen=True)
class Provider:
    credit: str
    runtimes: dict[str, Runtime]


def _lognormal(mean: float, deviation: float) -> tuple[float, float]:
    variance = math.log1p((deviation / mean) ** 2)
    return mean * math.exp(-variance / 2), math.sqrt(variance)


PROVIDERS = {
    "huawei": Provider(
        "Huawei cold starts (CC BY 4.0): Joosen et al., Serverless Cold Starts and Where to Find Them, EuroSys 2025",
        {
            "python3": Runtime(1493, 0.94, (830, 0.79), (101, 0.8)),
            "java": Runtime(450, 0.91, (809, 0.52), (168, 0.028)),
            "node": Runtime(159, 0.81, (1230, 0.32), (168, 0.28)),
            "python2": Runtime(93, 0.95, (528, 0.41), (274, 0.8)),
            "http": Runtime(72, 0.91, (10722, 0.013), (213, 0.035)),
            "custom": Runtime(57, 0.71, (10979, 0.0087), (12457, 0.28)),
            "php": Runtime(38, 0.54, (439, 0.32), (376, 0.07)),
            "go": Runtime(21, 0.56, (674, 0.26), (609, 0.075)),
            "csharp": Runtime(4, 0.95, (711, 0.16), (1784, 0.8)),
            # The authors' own fit to all 11.9 million cold starts.
            "all": Runtime(0, 1, _lognormal(3240, 7100), (1, 0)),
        },
    ),
    "aws-lambda": Provider(
        "AWS Lambda init times (Apache-2.0): maxday/lambda-perf",
        {
            "python": Runtime(1, 0.59, (82.7, 0.17), (83, 0.02)),
            "node": Runtime(1, 0.51, (133, 0.16), (137, 0.039)),
            "java": Runtime(1, 0.53, (226, 0.15), (247, 0.036)),
            "go": Runtime(1, 0.73, (43, 0.14), (50.7, 0.024)),
            "dotnet": Runtime(1, 0.94, (269, 0.13), (528, 0.31)),
            "ruby": Runtime(1, 0.87, (233, 0.088), (299, 0.52)),
            "rust": Runtime(1, 0.85, (15.5, 0.12), (22.1, 0.098)),
        },
    ),
}


def draw_cold_starts(runtimes: list[Runtime], rng: np.random.Generator, count: int) -> Floats:
    """Microseconds."""
    weights = np.array([runtime.functions if len(runtimes) > 1 else 1 for runtime in runtimes], float)
    shares = np.array([(runtime.share, 1 - runtime.share) for runtime in runtimes]) * weights[:, None] / weights.sum()
    modes = np.array([mode for runtime in runtimes for mode in (runtime.first, runtime.second)])
    median, sigma = modes[rng.choice(len(modes), count, p=shares.ravel())].T
    return np.asarray(MILLISECOND * median * np.exp(sigma * rng.standard_normal(count)), np.float64)
