"""The grid of Żuk and Rzadca's paper, and whether each of its claims holds on our results."""

from collections.abc import Iterator
from itertools import product
from typing import Any

import numpy as np
import pandas as pd

from coldchain.simulator.policy import Policy

LENGTHS = ["2-10", "10-20", "50-100"]
SETUPS = ["0", "10-20", "100-200", "1000-2000"]
FAMILIES = [10, 20, 50, 100, 200, 500]
CHOICES = {
    "order": ["fifo", "ef", "sjf", "sw", "rt"],
    "eviction": ["lru", "min-time", "min-family"],
    "waiting": ["nowait", "wait"],
    "dependencies": ["def", "start", "stbr"],
}
# The point of the grid that the paper's figures vary one thing from.
CENTRE = {"families": 50, "setup": "10-20", "length": "10-20", "machines": 20, "capacity": 10}
_QUICK_CLUSTERS = [(5, 20), (10, 10), (20, 10), (20, 20), (50, 10), (50, 50)]
_ALIKE = 0.05


def paper_definition(quick: bool) -> dict[str, Any]:
    clusters = _QUICK_CLUSTERS if quick else product((2, 5, 10, 20, 50), (10, 20, 50))
    return {
        "name": "Żuk and Rzadca's grid" + (", a quick slice" if quick else ""),
        "workloads": {"name": "paper", "tasks": 1000, "families": FAMILIES, "setup": SETUPS, "length": LENGTHS},
        "clusters": [{"machines": machines, "capacity": capacity} for machines, capacity in clusters],
        "policies": "paper",
        "seeds": 2 if quick else 20,
        "independent": True,
    }


class Grid:
    """One metric, with a row per instance and cluster and a column per policy."""

    def __init__(self, results: pd.DataFrame, metric: str) -> None:
        self.metric = metric
        self.table = results.pivot(index=[*CENTRE, "seed"], columns="policy", values=metric).dropna()
        names = [Policy(*parts).name for parts in product(*CHOICES.values())]
        # The 90 policies, with an axis for each decision.
        self.cube = self.table[names].to_numpy(float).reshape(-1, *map(len, CHOICES.values()))

    def where(self, **values: Any) -> np.ndarray:
        index = self.table.index
        matches = [index.get_level_values(key).isin(np.atleast_1d(value)) for key, value in values.items()]
        return np.asarray(np.all(matches, axis=0))

    def take(self, decision: str, choice: str) -> np.ndarray:
        return np.asarray(self.cube.take(CHOICES[decision].index(choice), axis=1 + list(CHOICES).index(decision)))

    def relative(self, decision: str) -> dict[str, np.ndarray]:
        """Each choice against the best one, with the case and the other decisions held."""
        best = self.cube.min(axis=1 + list(CHOICES).index(decision))
        return {choice: (self.take(decision, choice) / best).ravel() for choice in CHOICES[decision]}


def claims(results: pd.DataFrame) -> pd.DataFrame:
    """A row per claim and metric. The paper reports means, and says only that p95 agrees."""
    rows = [(metric, *claim) for metric in ("mean", "p95") for claim in _claims(Grid(results, metric), metric)]
    return pd.DataFrame(rows, columns=["metric", "claim", "holds", "found"]).astype({"holds": "boolean"})


def in_words(verdicts: pd.DataFrame) -> pd.DataFrame:
    return verdicts.assign(holds=verdicts["holds"].map({True: "holds", False: "differs"}).fillna(""))


def _claims(grid: Grid, metric: str) -> Iterator[tuple[str, bool | None, str]]:
    variants = ["ef", "ef+start", "ef+wait", "ef+wait+start"]
    medians = [grid.table[grid.where(**CENTRE | {"length": length})].median() for length in LENGTHS]
    gains = np.array([[median["ow"] / median[name] for name in variants] for median in medians])
    found = "; ".join(f"chains of {length}: {_listed(row)}" for length, row in zip(LENGTHS, gains, strict=True))
    holds = bool(gains.round(1).min() >= 1.3 and gains.mean(axis=1).argmax() == 0)
    yield "ef variants beat ow by 1.3–2.4×, most on short chains", holds, f"{', '.join(variants)} on {found}"

    if metric == "mean":
        means = [
            grid.table["ow"][grid.where(**CENTRE | {"length": length, "machines": 10})].mean() for length in LENGTHS
        ]
        yield "ow's means span 550–1600 on 10 machines of 10", all(550 <= m <= 1600 for m in means), _listed(means, 0)

    orders = {name: np.percentile(ratios, [50, 75]) for name, ratios in grid.relative("order").items()}
    ranked = sorted(orders, key=lambda name: orders[name][1])
    found = "Median and third quartile against the best order: " + "; ".join(
        f"{n} {_listed(orders[n])}" for n in ranked
    )
    yield "ef is the best order, and sjf is dominated", (ranked[0], ranked[-1]) == ("ef", "sjf"), found

    excess = np.percentile(np.concatenate(list(grid.relative("eviction").values())), [75, 95, 100])
    found = f"Third quartile {excess[0] - 1:.1%}, 95th percentile {excess[1] - 1:.1%}, worst {excess[2]:.1f}×"
    yield "Removal policies differ by at most 3.5%", bool(excess[2] <= 1.035), found

    alike = np.median(grid.take("dependencies", "stbr") / grid.take("dependencies", "start"), axis=(0, 2, 3))
    found = f"Median of stbr ÷ start under {', '.join(CHOICES['order'])}: {_listed(alike)}"
    yield "start and stbr are alike", bool(abs(alike.round(2) - 1).max() <= _ALIKE + 1e-9), found

    def without_setup(decision: str, one: str, other: str) -> np.ndarray:
        return np.asarray((grid.take(decision, one) / grid.take(decision, other))[grid.where(setup="0")])

    changed = float((without_setup("waiting", "wait", "nowait") != 1).mean())
    yield "With no setup, wait changes nothing", changed == 0, f"{changed:.1%} of runs change"
    ratio = float(np.median(without_setup("order", "ef", "fifo")))
    yield "With no setup, ef is like fifo", abs(ratio - 1) <= _ALIKE, f"Median ratio {ratio:.3f}"
    ratio = float(np.median(without_setup("dependencies", "start", "def")))
    yield "With no setup, start is worse than def", ratio > 1, f"Median ratio {ratio:.2f}"

    rows = grid.where(setup=SETUPS[2:], length="50-100", families=[200, 500], machines=[10, 20, 50])
    start, default = (
        pd.DataFrame(grid.take("dependencies", choice)[rows].reshape(rows.sum(), -1), grid.table.index[rows])
        .groupby(list(CENTRE))
        .median()
        for choice in ("start", "def")
    )
    wins = (start < default).to_numpy()
    claim = "With setup ≥ 100, chains ≥ 50, over 100 families and ≥ 10 machines, start always beats def"
    yield claim, bool(wins.all()), f"It does in {wins.sum():,} of {wins.size:,} cells"

    ninety = grid.table.drop(columns="ow")
    regret = np.exp(np.log(ninety.div(ninety.min(axis=1), axis=0)).mean())
    yield (
        "The best single policy (no claim of the paper's)",
        None,
        f"{regret.idxmin()}, at {regret.min():.3f}× each case's best",
    )


def _listed(values: Any, digits: int = 2) -> str:
    return ", ".join(f"{value:.{digits}f}" for value in values)
