"""A warm-up that would hide a spike is pointed out, and never recommended."""

import pytest

from coldchain import ColdchainWarning, generate, simulate, size
from coldchain.instance.stream import Stream
from coldchain.results import warm_up

SPIKE = "0s=5/s,4min=5/s,4min=200/s,5min=200/s,5min=5/s,10min=5/s"
CALLS = {"draw": "jobs", "families": 3, "median_duration": "500ms", "setup": "2s"}


@pytest.fixture(scope="module")
def spike():
    return generate("bundled:azure-2019", **CALLS, rate_curve=SPIKE)


@pytest.mark.parametrize("most_sampled", [1000, 100_000])
def test_only_a_warm_up_that_reaches_the_spike_has_a_burst(spike, monkeypatch, most_sampled):
    monkeypatch.setattr(warm_up, "_MOST_SAMPLED", most_sampled)
    windows = [window.columns for window in Stream.of(spike).windows(700)]
    in_pieces = Stream(lambda: windows, spike.header, len(spike))
    for workload in (spike, in_pieces):
        assert [warm_up.warm_up_has_burst(workload, share) for share in (0, 0.05, 0.2)] == [False, False, True]


@pytest.mark.parametrize("tasks", [3, 50, 20_000])
def test_steady_arrivals_have_none(tasks):
    assert not warm_up.warm_up_has_burst(generate("bundled:azure-2019", **CALLS, rate="5/s", tasks=tasks), 0.2)


def test_simulate_and_size_warn_of_it(spike):
    with pytest.warns(ColdchainWarning, match="first 20% of the jobs, and those include a burst"):
        simulate(spike, platform="aws-lambda", warmup=0.2)
    with pytest.warns(ColdchainWarning, match="include a burst"):
        size(spike, p95="1h", capacity="64GiB", max_machines=1, warmup=0.2)
