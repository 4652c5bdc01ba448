"""Predictions against latencies that were measured on AWS."""

import pytest

from tests.support.measurements import each_left_out, in_milliseconds, lambda_runs, step_functions

LAMBDA = {
    "04-24": (10_116, 56, 1980, 2029),
    "05-17": (5050, 37, 1970, 2014),
    "05-28": (186, 59, 2137, 2703),
    "06-06": (290, 43, 2039, 2660),
    "06-10": (428, 32, 1992, 2350),
    "06-18": (791, 28, 1987, 2056),
}


def test_lambda_is_predicted_from_other_days(traces, tmp_path):
    runs = lambda_runs(traces, tmp_path)
    results = each_left_out({day: runs[day] for day in LAMBDA})
    for day, (calls, cold, *latencies) in LAMBDA.items():
        result = results[day]
        assert (result.observed["jobs"], result.observed["cold_starts"]) == (calls, cold)
        assert in_milliseconds(result.observed) == pytest.approx(latencies, abs=1), day
        assert abs(result.errors["mean"]) < 0.04 and abs(result.errors["p95"]) < 0.12, day
        assert not any("same data" in note for note in result.notes)
    assert sum(result.predicted["cold_starts"] for result in results.values()) == pytest.approx(255, rel=0.1)


@pytest.mark.parametrize(
    ("application", "calls", "mean", "p95"),
    [("App8", 26_880, 2704, 3595), ("App10", 30_859, 2925, 3984), ("App12", 33_831, 3000, 4079)],
)
def test_step_functions_are_predicted_from_their_definitions(traces, tmp_path, application, calls, mean, p95):
    profile, result = step_functions(traces, application, tmp_path)
    assert (profile.metadata["totals"]["runs"], result.observed["jobs"]) == (calls, 3600)
    assert in_milliseconds(result.observed) == pytest.approx([mean, p95], abs=1)
    assert abs(result.errors["mean"]) < 0.02 and abs(result.errors["p95"]) < 0.03
    assert any("durations stand in" in note for note in result.notes)
