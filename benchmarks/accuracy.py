"""Predictions beside latencies measured on AWS. With a file's name, it also draws the manual's picture."""

import sys
import tempfile
from functools import partial
from pathlib import Path

import numpy as np

import coldchain
from benchmarks.measuring import traces
from pipeline.reports.axes import OURS, REAL, add_grid
from pipeline.reports.layout import Drawing
from tests.support.measurements import each_left_out, in_milliseconds, lambda_runs, step_functions

SEEDS = 5


def errors(results):
    mean, p95 = in_milliseconds(results[0].observed)
    spans = [sorted(result.errors[name] for result in results) for name in ("mean", "p95")]
    shown = [" to ".join(dict.fromkeys(f"{error:+.1%}" for error in (span[0], span[-1]))) for span in spans]
    return f"mean {mean:,.0f} ms ({shown[0]}), p95 {p95:,.0f} ms ({shown[1]})"


def draw(axes, name, result):
    shares = np.linspace(0.002, 0.998, 200)
    for side, label, look in (("observed", "measured on AWS", REAL), ("predicted", "predicted", OURS)):
        axes.plot(np.quantile(result.samples[side][0], shares) / 1e6, shares, label=label, **look)
    axes.set(title=f"Step Functions, {name}", xlabel="latency (s)", ylabel="share of executions")
    add_grid(axes)


def cloud_run(folder):
    """The calls at 2 a second, sent faster."""
    columns = {"function": "resource.labels.service_name", "time": "timestamp", "duration": "httpRequest.latency"}
    logs = {
        rate: coldchain.ingest("table", traces() / f"cloud-run/gcp_{rate}.json.gz", folder / str(rate), columns=columns)
        for rate in (2, 8, 20)
    }
    for rate in (8, 20):
        faster = coldchain.generate(logs[2], length="1", rate=f"{rate}/s", span="2min", setup="0")
        print(f"Cloud Run at {rate}/s: {errors([coldchain.validate(logs[rate], platform='knative', instance=faster)])}")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        for day, result in each_left_out(lambda_runs(traces(), Path(folder))).items():
            cold = f"{result.observed['cold_starts']} cold starts ({result.predicted['cold_starts']})"
            print(f"Lambda {day}, {result.observed['jobs']:,} calls: {errors([result])}, {cold}")
        cloud_run(Path(folder))
        firsts = {}
        for name in ("App8", "App10", "App12"):
            results = [step_functions(traces(), name, Path(folder), seed)[1] for seed in range(SEEDS)]
            print(f"{name}: {errors(results)}")
            firsts[name] = results[0]
    panels = [partial(draw, name=name, result=result) for name, result in firsts.items()]
    Drawing(panels, 2.6).save(*map(Path, sys.argv[1:]))
