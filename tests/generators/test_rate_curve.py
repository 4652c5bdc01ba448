"""Arrivals whose rate changes."""

import numpy as np
import pytest
from scipy import stats

import coldchain
from coldchain import ColdchainError, generate

AZURE, SECOND = "bundled:azure-2019", 1_000_000
SPIKE = "0s=5/s,10min=5/s,11min=50/s,12min=0/s,20min=0/s,20min=10/s,30min=10/s"


def arrivals(curve, **options):
    return generate(AZURE, draw="jobs", rate_curve=curve, **options).columns.arrival / SECOND


def test_the_rate_follows_the_lines_and_the_gaps_are_poisson():
    times = arrivals(SPIKE)
    counts = np.histogram(times, [0, 600, 630, 660, 690, 720, 1200, 1800])[0]
    wanted = np.array([3000, 487.5, 1162.5, 1125, 375, 0, 6000])
    assert (abs(counts - wanted) <= 4 * wanted**0.5).all() and counts.sum() == len(times)
    assert stats.kstest(np.diff(times[times > 1200]), "expon", args=(0, 0.1)).pvalue > 0.01


def test_bursty_arrivals_follow_it_too():
    times = arrivals("0s=0/s,1h=20/s", arrivals="bursty", cv=2)
    assert np.mean(times < 1800) == pytest.approx(0.25, abs=0.02)
    gaps = np.diff(times[times > 3300])
    assert gaps.std() / gaps.mean() == pytest.approx(2, rel=0.15)


@pytest.mark.parametrize(
    "text",
    [
        "time,rate\n0s,2/s\n1min,90/min\n2min,0\n",
        "time_min,rate_per_s\n0,2\n1,1.5\n2,0\n",
        "Time (s);Rate (per min)\r\n0;120\r\n\r\n60;90,0\r\n120;0\r\n",
        "\ufeffLoad test\nRATE\tTIME\n2/s\t0s\n1.5/s\t60s\n0/s\t120s\n",
    ],
)
def test_a_file_gives_the_same_arrivals_and_is_not_needed_to_remake_them(tmp_path, text):
    (path := tmp_path / "curve.csv").write_text(text, newline="")
    instance = generate(AZURE, draw="jobs", rate_curve=path)
    assert list(instance.columns.arrival / SECOND) == list(arrivals({"0s": "2/s", "1min": "1.5/s", "2min": 0}))
    path.unlink()
    assert coldchain.remake(instance, AZURE).hash == instance.hash


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"rate_curve": "0s=5/s"}, "two or more points"),
        ({"rate_curve": "1min=5/s,0s=5/s"}, "0s is earlier"),
        ({"rate_curve": "0s=0,1h=0"}, "not one job"),
        ({"rate_curve": "0s=1000000/s,100h=1000000/s"}, "Jobs under the rate-curve"),
        ({"rate_curve": "0s=-5/s,1h=5/s"}, "rate-curve"),
        ({"rate_curve": "nothing.csv"}, "is no file"),
        ({"rate_curve": SPIKE, "rate": "5/s"}, "takes no rate"),
        ({"rate_curve": SPIKE, "arrivals": "trace"}, "poisson or bursty"),
    ],
)
def test_a_bad_curve_is_refused(options, message):
    with pytest.raises(ColdchainError, match=message):
        generate(AZURE, **options)
