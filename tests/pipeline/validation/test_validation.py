"""`calibrate` and `validate`, on logs that a known platform wrote."""

import tomllib

import numpy as np
import pandas as pd
import pytest

from coldchain import (
    ColdchainError,
    ColdchainWarning,
    Instance,
    Platform,
    calibrate,
    generate,
    ingest,
    schedule,
    validate,
)
from coldchain.profile.observations import Observations
from coldchain.units import MICROSECONDS, SECOND, TIME
from pipeline.validation.setups import fit_setups
from tests.support.command import command, command_json

OBSERVED = {"observed-latency": "latency:us", "cold": "cold", "environment": "environment"}
KNOWN = {
    "policy": "fifo",
    "calls": {"overhead": "40ms"},
    "environments": {"keep_alive": "20s", "max_age": "2min", "setup_spread": 0.3},
    "families": {"busy": {"setup": "800ms"}, "rare": {"setup": "2s"}},
}


def changed(policy="fifo", **keys):
    return KNOWN | {"policy": policy, "environments": KNOWN["environments"] | keys}


def log_of(platform, seed=0, calls=6000):
    rng = np.random.default_rng(seed)
    frame = pd.DataFrame(
        {
            "job": np.arange(calls),
            "task": 0,
            "family": rng.choice(["busy", "rare"], calls, p=[0.95, 0.05]),
            "arrival": rng.exponential(SECOND, calls).cumsum().round(),
            "duration": np.ceil(rng.gamma(3, SECOND / 2, calls)),
            "memory": 128,
            "setup": 0,
        }
    )
    run = schedule(Instance.from_frame(frame, time_unit="us", memory_unit="MiB"), platform=platform, seed=seed)
    log = frame[["family", "arrival", "duration"]].set_axis(["function", "time_us", "duration_us"], axis=1)
    return log.assign(latency=run.jobs["latency"], cold=run.tasks["cold"], environment=run.tasks["environment"])


def observed(log, folder, columns=OBSERVED):
    log.to_csv(folder.with_suffix(".csv"), index=False)
    return ingest("table", folder.with_suffix(".csv"), folder, columns=columns)


def seconds(text):
    return [TIME.parse(part, MICROSECONDS, "time") / SECOND for part in text.split("-")]


@pytest.fixture(scope="module")
def known(tmp_path_factory):
    return observed(log_of(KNOWN), tmp_path_factory.mktemp("known") / "profile")


@pytest.mark.parametrize(
    ("policy", "keep_alive", "concurrency"),
    [("fifo", "20s", 1), ("fifo+newest", "15s-30s", 1), ("fifo", "20s", 3), ("fifo+spread", "20s", 2)],
)
def test_a_known_platform_is_recovered_and_predicts_another_day(tmp_path, policy, keep_alive, concurrency):
    platform = changed(policy, keep_alive=keep_alive, concurrency=concurrency)
    fitted = calibrate(observed(log_of(platform), tmp_path / "monday"), tmp_path / "fitted.toml")
    keys = tomllib.loads((tmp_path / "fitted.toml").read_text())
    assert (keys["policy"], keys["calls"]["overhead"]) == (policy, "40ms")
    assert (keys["families"]["busy"] | keys["environments"])["concurrency"] == concurrency
    assert seconds(keys["environments"]["keep_alive"]) == pytest.approx(seconds(keep_alive), rel=0.12)
    assert seconds(keys["environments"]["max_age"]) == pytest.approx([120], rel=0.02)
    assert keys["environments"]["setup_spread"] == pytest.approx(0.3, abs=0.04)
    setups = [seconds(keys["families"][name]["setup"])[0] for name in ("busy", "rare")]
    assert setups == pytest.approx([0.8, 2], rel=0.1)
    result = validate(observed(log_of(platform, seed=1), tmp_path / "tuesday"), platform=fitted.platform)
    assert not result.far and abs(result.errors["mean"]) < 0.01 and abs(result.errors["cold_starts"]) < 0.1


@pytest.mark.parametrize(
    ("wrong", "far"),
    [
        (KNOWN, []),
        (changed(keep_alive="60s"), ["cold_starts"]),
        (KNOWN | {"calls": {"overhead": "1s"}}, ["mean", "p95"]),
    ],
)
def test_a_wrong_platform_is_flagged(known, wrong, far, recwarn):
    result = validate(known, platform=wrong)
    assert result.far == far
    assert any("does not describe" in str(warning.message) for warning in recwarn) == bool(far)


def test_the_prediction_uses_no_observation_but_the_warm_start(tmp_path):
    log = log_of(changed(warm=2))
    honest = validate(observed(log, tmp_path / "honest"), platform=KNOWN)
    late = log.index > 500
    log = log.assign(latency=log["latency"] * 3, cold=log["cold"] | late, environment=log["environment"].mask(late, -1))
    altered = validate(observed(log, tmp_path / "altered"), platform=KNOWN).predicted
    assert altered | {"throughput": None} == honest.predicted | {"throughput": None}  # that is over the log's span
    assert any("already warm" in note for note in honest.notes)


def test_environments_that_the_log_shows_were_warm_begin_warm(tmp_path):
    rows = [("f", 0, SECOND, SECOND, False, "a"), ("f", 10, SECOND, SECOND, False, "b")]
    rows.append(("f", 20, SECOND, 3 * SECOND, True, "c"))
    log = pd.DataFrame(rows, columns=["function", "time_us", "duration_us", "latency", "cold", "environment"])
    result = validate(observed(log, tmp_path / "p"), platform="aws-lambda", setup="2s")
    assert result.predicted == pytest.approx(result.observed | {"failed": 0}) and result.predicted["cold_starts"] == 1


def test_it_says_when_the_data_was_fitted_and_when_cpu_would_count_twice(known, tmp_path):
    calibrate(known, tmp_path / "fitted.toml")
    with pytest.warns(ColdchainWarning, match="fitted on the same data"):
        validate(known, platform={"extends": str(tmp_path / "fitted.toml")})
    with pytest.warns(ColdchainWarning, match="counted twice"):
        validate(known, platform=changed(concurrency=4, cores=3))


def test_what_the_data_cannot_tell_stays_as_in_the_base_and_is_named(tmp_path):
    profile = observed(log_of(KNOWN, calls=300), tmp_path / "p", {"observed-latency": "latency:us"})
    fitted = calibrate(profile, tmp_path / "fitted.toml", platform="aws-lambda")
    assert fitted.fitted == {"calls.overhead": "40ms"}
    assert fitted.platform.to_dict()["environments"]["keep_alive"] == "300s-350s"
    text = (tmp_path / "fitted.toml").read_text()
    assert "#   environments.keep_alive: no environments were observed" in text and "# Rests on: the median" in text
    with pytest.raises(ColdchainError, match="no observations to fit"):
        calibrate(observed(log_of(KNOWN, calls=9), tmp_path / "bare", {}))


def test_cold_calls_that_found_their_environment_set_up_do_not_shorten_the_setup(tmp_path):
    log = log_of(changed(setup_spread=0))
    ahead = log["cold"] & (log.index % 4 == 0)
    log.loc[ahead, "latency"] = log["duration_us"] + 40_000
    fitted = calibrate(observed(log, tmp_path / "p"))
    assert fitted.fitted["families.rare.setup"] == "2s" and "left out" in fitted.basis["families.rare.setup"]


def test_odd_names_stay_text_in_the_file(tmp_path):
    name = 'a"\n[prices]\ncall = 9 # é'
    log = log_of(KNOWN, calls=400).replace({"rare": name})
    keys = calibrate(observed(log, tmp_path / "p"), tmp_path / "fitted.toml").platform.to_dict()
    assert name in keys["families"] and "prices" not in keys


def test_the_commands(known, tmp_path):
    assert command_json(f"calibrate {known.path} -o {tmp_path / 'p.toml'}")["fitted"]["calls.overhead"] == "40ms"
    line = f"validate {known.path} --platform {tmp_path / 'p.toml'} -o {tmp_path / 'check'}"
    result = command_json(line)
    assert result["time_unit"] == "us"
    figures = ["jobs", "mean", "p50", "p95", "p99", "cold_starts", "throughput", "failed"]
    assert list(result["observed"]) == list(result["predicted"]) == figures
    assert "close to what was observed" in command(line).out
    assert "Predicted and observed" in (tmp_path / "check/report.html").read_text()
    assert "has no single calls" in command("validate bundled:google-2011 --platform aws-lambda").err


def test_an_error_is_above_zero_where_the_prediction_is_too_high(known):
    slower = validate(known, platform=KNOWN | {"calls": {"overhead": "1s"}})
    assert slower.errors["mean"] == pytest.approx(960_000 / slower.observed["mean"], rel=0.1)


def test_a_fitted_setup_is_the_median_that_gives_the_mean_seen(tmp_path):
    spread_out = changed(setup_spread=0.7, keep_alive="1s")  # its mean is 1.28× its median
    log = Observations.of(observed(log_of(spread_out), tmp_path / "log"))
    for by_quartiles in (False, True):
        fitted = {fit.key_path: fit.value for fit in fit_setups([log], Platform(), by_quartiles)}
        assert seconds(fitted["families", "busy", "setup"]) == pytest.approx([0.8], rel=0.08)


def test_p99_is_judged_where_there_are_enough_jobs(tmp_path):
    true = {
        "policy": "fifo",
        "environments": {"keep_alive": "30s"},
        "families": {"busy": {"setup": "1s"}, "rare": {"setup": "30s"}},
    }
    wrong = true | {"families": true["families"] | {"rare": {"setup": "42s"}}}
    log = observed(log_of(true), tmp_path / "log")
    assert "p99" in validate(log, platform=true).finding() and not validate(log, platform=true).far
    assert validate(log, platform=wrong).far == ["p99"]
    assert "p99" not in validate(observed(log_of(true, calls=900), tmp_path / "short"), platform=wrong).far


KNATIVE = {"extends": "knative", "environments": {"concurrency": 1}, "families": KNOWN["families"]}


@pytest.mark.parametrize("cold", ["waited", "first in its environment"])
def test_a_knative_platform_is_close_on_its_own_log(tmp_path, cold):
    log = log_of(KNATIVE)
    if cold != "waited":
        log["cold"] = ~log.duplicated("environment")
    result = validate(observed(log, tmp_path / "log"), platform=KNATIVE)
    assert result.far == [] and result.predicted["cold_starts"] == result.observed["cold_starts"] > 50


def test_a_knative_log_is_fitted_on_its_base_and_otherwise_said_to_be_missed(tmp_path):
    log = observed(log_of(KNATIVE), tmp_path / "log")
    fitted = calibrate(log, platform="knative").fitted
    assert [fitted[f"families.{name}.setup"] for name in ("busy", "rare")] == ["800ms", "2s"]
    with pytest.warns(ColdchainWarning, match="its own log"):
        calibrate(log, tmp_path / "fit.toml")
    assert "its own log" in (tmp_path / "fit.toml").read_text()


def test_the_oldest_first_is_found(tmp_path):
    assert calibrate(observed(log_of(changed("fifo+oldest")), tmp_path / "log")).fitted["policy"] == "fifo+oldest"


def test_a_minimum_is_not_taken_for_a_greatest_age(tmp_path):
    true = {"policy": "fifo", "environments": {"minimum": 1, "keep_alive": "30s"}, "families": KNOWN["families"]}
    log = log_of(true | {"policy": "fifo"}, calls=12000)
    fitted = calibrate(observed(log, tmp_path / "log")).fitted
    assert fitted["families.rare.minimum"] == 1 and "environments.max_age" not in fitted
    assert seconds(fitted["environments.keep_alive"]) == pytest.approx([30], rel=0.1)


def test_choices_that_no_rule_foretells_leave_the_policy_unfitted(tmp_path):
    rng = np.random.default_rng(0)
    log = pd.DataFrame({"function": "f", "time_us": np.arange(900) * SECOND, "duration_us": 1000, "latency": 2000})
    log = log.assign(cold=False, environment=rng.integers(10, size=900))
    assert "any order" in calibrate(observed(log, tmp_path / "log")).unknown["policy"]


def test_a_log_with_one_environment_is_not_asked_for_what_it_gave(tmp_path):
    log = pd.DataFrame({"function": "f", "time_us": np.arange(9) * SECOND, "duration_us": 1000, "environment": "a"})
    with pytest.raises(ColdchainError, match="has observations, but") as refusal:
        calibrate(observed(log, tmp_path / "log", {"environment": "environment"}))
    assert "--column" not in str(refusal.value)


def test_hundreds_of_families_give_a_short_file(tmp_path):
    log = log_of(KNOWN, calls=900).assign(function=[f"f{row % 300}" for row in range(900)], cold=False)
    log["environment"] = log["function"]
    calibrate(observed(log, tmp_path / "log"), tmp_path / "fit.toml")
    assert len((tmp_path / "fit.toml").read_text().splitlines()) < 40


def test_a_short_log_can_be_simulated_from_how_it_began(tmp_path):
    true = {"policy": "fifo", "environments": {"warm": 6}, "families": KNOWN["families"]}
    profile = observed(log_of(true, calls=60), tmp_path / "log")
    line = f"simulate {tmp_path}/w.parquet --platform aws-lambda"
    generate(profile, replay=True, setup="1s").save(tmp_path / "w.parquet")
    assert "where its log shows 0. To begin as the log did" in command(line).err
    assert command_json(f"{line} --warm-from {profile.path}")["results"][0]["cold_starts"] == 0
