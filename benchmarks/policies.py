"""thrifty beside the paper's best policies. It was developed on seeds 9000 to 9071, and none of those is used here."""

import tempfile

import numpy as np
import pandas as pd

import benchmarks.measuring  # noqa: F401  (silences warnings)
import coldchain
from pipeline.studies.paper import paper_definition

CASE = ["families", "setup", "length", "machines", "capacity", "seed"]


def on_the_papers_grid(folder):
    definition = paper_definition(False) | {"policies": ["paper", "thrifty"], "seeds": [100_000 + i for i in range(3)]}
    results = coldchain.study(definition, folder, report=False).results
    logs = {metric: np.log(results.pivot(index=CASE, columns="policy", values=metric)) for metric in ("mean", "p95")}
    fixed = logs["mean"].drop(columns=["ow", "thrifty"])
    best = fixed.mean().idxmin()
    gaps = pd.DataFrame({metric: table["thrifty"] - table[best] for metric, table in logs.items()})
    print(
        f"thrifty ÷ {best}, the best fixed policy, over {len(gaps):,} cases: {np.exp(gaps.mean()).round(3).to_dict()}"
    )
    print(
        f"Share of cases that it loses by over 1%: {(gaps > 0.01).mean().round(3).to_dict()}; worst: "
        f"{np.exp(gaps.max()).round(2).to_dict()}"
    )
    print(f"Its mean ÷ each case's best of the 90: {np.exp((logs['mean']['thrifty'] - fixed.min(axis=1)).mean()):.3f}")
    for parameter in CASE[:-1]:
        print(np.exp(gaps.groupby(parameter).mean()).round(2).T.to_string(), end="\n\n")


def on_google_dags(folder):
    summary = coldchain.study("examples/google_dags.toml", folder, report=False).summary()
    for metric in ("mean", "p95"):
        cells = (summary[metric] / 1e6).map("{:.1f}".format) + summary["saturated"].map({True: "*", False: ""})
        print(f"{metric} in seconds on Google-derived DAGs; * is saturated")
        print(
            summary.assign(cell=cells)
            .pivot(index="policy", columns=["knowledge", "load"], values="cell")
            .sort_index(axis=1)
        )


if __name__ == "__main__":
    for benchmark in (on_the_papers_grid, on_google_dags):
        with tempfile.TemporaryDirectory() as scratch:
            benchmark(scratch)
