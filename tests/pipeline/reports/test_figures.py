"""Every panel shows its data: within its axes, large enough to see, and in the unit of its label."""

import re
from functools import cache
from tempfile import TemporaryDirectory

import numpy as np
import pandas as pd
import pytest
from matplotlib.figure import Figure

import coldchain
from coldchain import plots

UNITS = {"µs": 1, "ms": 1e3, "s": 1e6, "min": 6e7, "h": 3.6e9}
# Durations in µs, and the overheads that a study sweeps.
DATA = {
    "flat": ([31_600_000] * 40, ["1ms", "2ms"]),
    "single point": ([250_000], ["0ms", "1ms"]),
    "zero": ([1] * 40, ["0ms", "1us"]),
    "widely spread": (np.geomspace(100, 3e9, 40).round(), ["1ms", "5h"]),
}


@cache
def made_from(name):
    """A study, a schedule and a validation, none with a setup or a queue; and the folder of the log's profile."""
    (durations, overheads), folder = DATA[name], TemporaryDirectory()
    log = pd.DataFrame({"function": "f", "duration_us": durations, "seen_us": durations})
    log = log.assign(time_s=np.arange(len(log)) * 7, cold=np.arange(len(log)) == 0)
    columns = {"observed-latency": "seen_us", "cold": "cold"}
    profile = coldchain.ingest("table", log, f"{folder.name}/p", columns=columns)
    instance = coldchain.generate(profile, replay=True, setup="0")
    platform = {"calls": {"overhead": overheads}, "environments": {"keep_alive": "0s"}}
    definition = {"workloads": [instance], "platforms": [platform], "policies": ["fifo", "sjf"], "seeds": 2}
    study = coldchain.study(definition, f"{folder.name}/s", report=False)
    run, validation = coldchain.schedule(instance, platform={}), coldchain.validate(profile, platform={})
    return {"study": study, "run": run, "validation": validation, "log": (instance, profile), "folder": folder}


def drawn(plot, *arguments, **options):
    axes = plot(*arguments, ax=Figure().subplots(), **options)
    axes.figure.canvas.draw()
    return axes


def shown(axes, direction):
    """The values of the lines and bars, in µs if the label names a unit of time. They must lie within the axes."""
    axis, column = (axes.xaxis, 0) if direction == "x" else (axes.yaxis, 1)
    lines = [line.get_xydata()[:, column] for line in axes.lines if line.get_transform() == axes.transData]
    bars = [bar.get_bbox().get_points()[:, column] for bars in axes.containers for bar in bars]
    values = np.concatenate([*lines, *bars])
    low, high = sorted(axis.get_view_interval())
    assert low * (1 - 1e-9) <= values.min() and values.max() <= high * (1 + 1e-9)
    if axis.get_scale() == "log":
        assert high / low < 200 * values.max() / values.min()
    elif values.max() > 0:
        assert high - low < 4 * values.max()
    unit = re.search(r"\((\S+)\)$", axis.get_label_text())
    return values * UNITS.get(unit and unit[1], 1)


@pytest.mark.parametrize("name", DATA)
class TestEveryPanel:
    @pytest.mark.parametrize("metric", ["mean", "p95"])
    def test_sweep(self, name, metric):
        study = made_from(name)["study"]
        axes = drawn(plots.sweep, study, "calls.overhead", metric)
        values = shown(axes, "y")
        assert [values.min(), values.max()] == pytest.approx(study.results[metric].agg(["min", "max"]).tolist())
        assert len(set(shown(axes, "x"))) == 2

    def test_a_sweep_of_a_share(self, name):
        assert set(shown(drawn(plots.sweep, made_from(name)["study"], "calls.overhead", "cold_share"), "y")) == {0}

    def test_front(self, name):
        study = made_from(name)["study"]
        axes = drawn(plots.front, study)
        assert shown(axes, "y").min() == pytest.approx(study.results["p95"].min())
        assert set(shown(axes, "x")) == {0}

    def test_split(self, name):
        study = made_from(name)["study"]
        longest = shown(drawn(plots.split, study, "all"), "x").max()
        assert any(longest == pytest.approx(mean) for mean in study.results["mean"])

    @pytest.mark.parametrize("source", ["run", "validation"])
    def test_tail(self, name, source):
        axes = drawn(plots.tail, made_from(name)[source])
        assert shown(axes, "x").max() == pytest.approx(max(DATA[name][0]))
        assert shown(axes, "y").max() <= 1

    def test_gantt(self, name):
        run = made_from(name)["run"]
        axes = drawn(plots.gantt, run)
        assert shown(axes, "x").max() == pytest.approx(run.tasks["end"].max())
        assert np.ptp(shown(axes, "y")) == pytest.approx(len(run.environments) - 0.25)

    def test_cold_starts(self, name):
        validation = made_from(name)["validation"]
        axes = drawn(plots.cold_starts, validation)
        assert shown(axes, "y").max() == validation.predicted["cold_starts"]
        assert shown(axes, "x").max() == pytest.approx(max(validation.samples["predicted"][1].max(), 1))

    def test_distribution(self, name):
        axes = drawn(plots.distribution, *made_from(name)["log"])
        values = shown(axes, "x")
        assert [values.min(), values.max()] == pytest.approx([min(DATA[name][0]), max(DATA[name][0])])
        assert shown(axes, "y").max() == 1


@pytest.mark.parametrize("shape", ["chain", "layered"])
@pytest.mark.parametrize("length", [1, 40])
def test_a_job_shows_every_task(shape, length):
    axes = drawn(plots.job, next(coldchain.generate(shape=shape, length=length, tasks=length).graphs()))
    places = axes.transLimits.transform(axes.collections[0].get_offsets())
    assert len(np.unique(places, axis=0)) == length and ((places > 0) & (places < 1)).all()
